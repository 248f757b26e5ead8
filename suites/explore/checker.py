"""Holds each answer against the oracle. It knows nothing of any ranking."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from omh_lib.api import Capability, Dump, Entry, Hit, Operation, Oracle, Profile, Stored

from .markers import as_written, markers
from .story import quoted

# Own texts are never ranked this far behind unrelated ones.
LEEWAY = 5
_WORDY = re.compile(r"[A-Za-z]{3,}\W+[A-Za-z]{3,}")
PLAIN = re.compile(r"[A-Za-z][A-Za-z .,-]*")  # nothing in such a text needs escaping
_WRITES = ("remember", "remember_with", "remember_for", "put", "put_unindexed", "update")
FAILING = ("500", "429", "prose", "silence")  # of a model's moods
_STALE = {
    "deleted": ("served:deleted", "was deleted"),
    "archived": ("served:deleted", "was archived"),
    "superseded": ("served:replaced", "was replaced"),
    "expired": ("served:expired", "has expired"),
    "refused": ("order:refused", "was refused"),
    "unwritten": ("order:one-way", "was not there before"),
}


@dataclass(frozen=True)
class Fact:
    """That these operations' replies held a text, or lacked it. A standalone script looks for the same."""

    operations: Sequence[Operation]
    text: str
    shown: bool
    entry: Entry | None = None


@dataclass(frozen=True)
class Leak:
    """That a word went to the model between two times. A standalone script looks for the same."""

    word: str
    since: float = 0
    until: float = math.inf
    beside: str | None = None  # then only in a chat, which had this too


@dataclass
class Violation(Exception):
    check: str
    problem: str  # what was seen, and what should have been
    facts: Sequence[Fact] = ()  # that can't all be so
    entry: Entry | None = None
    count: tuple[Operation, int, int] | None = None  # a count, and its least and greatest right answer
    missing: bool = False  # something wasn't there, rather than wrongly there
    leak: Leak | None = None


@dataclass
class Checker:
    profile: Profile
    oracle: Oracle = field(init=False)
    held: set[str] = field(default_factory=set)  # the checks that were put to the test
    allowed: Counter[str] = field(default_factory=Counter)  # by the source of what allows it
    right: list[Fact] = field(default_factory=list)  # what the latest step got right
    wrong: list[Violation] = field(default_factory=list)
    answers: dict[str, list[bool]] = field(default_factory=dict)  # whether each plain change of a live memory was taken
    model_fails: bool = False
    _while_failing: set[int] = field(default_factory=set)  # the ids of the operations that were acknowledged then
    _flux: set[Entry] = field(default_factory=set)
    _settled: bool = True
    _higher_is_better: set[bool] = field(default_factory=set)  # as the order of the hits has shown
    _decided_by: dict[Entry, list[Fact]] = field(default_factory=dict)
    _found_before: dict[tuple[str, str, str], tuple[int, dict[Entry, Hit]]] = field(default_factory=dict)
    _scores: dict[tuple[str, Entry], dict[str, Fact]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.oracle = Oracle(profile=self.profile)

    def take(self, operations: Sequence[Operation], *, together: bool = False, settled: bool = True) -> None:
        """Raises Violation. Until the store has `settled`, an answer may be out of date, so it ends no doubt."""
        self.right, self.wrong, self._settled = [], [], settled
        if self.model_fails:  # a search may need the model too, so only later answers count
            self._while_failing |= {id(each) for each in operations if each.status == "ok"}
        for group in [operations] if together else [[each] for each in operations]:
            before = {each: each.live for each in self.oracle.entries if each.certain} if together else {}
            if not (together or self.model_fails):
                self._note_answer(group[0])
            self.oracle.apply(*group)
            if self.model_fails:
                continue
            racing = self.oracle.entries if together else ()
            changed = {each for each in racing if each.doubt or before.get(each) != each.live}
            for operation in (each for each in group if not each.error and (settled or not together)):
                self._flux = changed | self._expiring(operation)
                try:
                    self._answer(operation, alone=not together)
                except Violation as violation:  # it reads on, since a script for a race needs what was right too
                    self.wrong.append(violation)
        if self.wrong:
            raise self.wrong[0]

    def _note_answer(self, operation: Operation) -> None:
        if operation.method in ("forget", "update") and not (operation.error or operation.result.duplicate):
            key, *text, scope = operation.arguments
            live = any(each.live and each.item.scope == scope for each in self.oracle.holders(key))
            if live and all(PLAIN.fullmatch(each) and len(each) < 100 for each in text):
                self.answers.setdefault(operation.method, []).append(operation.status == "ok")

    def _expiring(self, operation: Operation) -> set[Entry]:
        if Capability.EXPIRY not in self.profile.capabilities:
            return set()
        self.oracle.expire(operation.start)
        return {each for each in self.oracle.entries if each.expiry[0] < operation.end and each.possible}

    def _answer(self, operation: Operation, *, alone: bool) -> None:
        match operation.method, operation.arguments:
            case method, (query, scope, k) if method in self.profile.searches or method == "recall":
                hits = self._served(operation, scope, k)
                self._found(operation, query, scope, hits, k - _merged(operation))
            case "page", (_, scope, k, _):
                self._served(operation, scope, k)
            case "get", (keys,):
                for key in dict.fromkeys([*keys, *operation.result]):
                    self._got(operation, key, operation.result.get(key))
            case "export", (scopes,):
                self._exported(operation, scopes, operation.result)
            case "count", _ if self.profile.counts and Capability.ENRICHMENT not in self.profile.capabilities:
                self._counted(operation)
            case "metadata", (key, _):
                self._metadata(operation, key)
            case "restore", _ if operation.status == "refused" and not self.oracle.entries:
                fact = Fact([operation], operation.result.refusal[:20], True)
                raise Violation("kept:restore", f"refused: {quoted(operation.result.refusal)}", [fact], missing=True)
            case "restore", _:
                self._found_before = {}  # it may add to a scope
            case method, _ if method in _WRITES and operation.status == "refused" and alone and self._settled:
                self._refused(operation, self.oracle.entries[-1])

    def _agrees(self, operation: Operation, entry: Entry, *, live: bool) -> bool:
        """Tells the oracle what an answer showed of a memory."""
        fact = Fact([operation], entry.item.text, live, entry)
        if entry in self._flux or (entry.doubt and not self._settled):
            return True
        if doubt := entry.doubt:
            for each in doubt.entries:
                self._decided_by.setdefault(each, []).append(fact)
            return self.oracle.observe(entry, live)
        if entry.live == live:
            self.right.append(fact)
            self.held |= {"order:one-way"} if entry in self._decided_by else set()
        return entry.live == live

    def _wrong(self, operation: Operation, entry: Entry, check: str, problem: str, *, shown: bool) -> Violation:
        fact = Fact([operation], entry.item.text, shown, entry)
        earlier = self._decided_by.get(entry)
        if earlier and not (entry.retired_by and entry.retired_by.start > earlier[-1].operations[0].start):
            problem = f"{problem}, by what an earlier read showed"
            return Violation("order:one-way", problem, [*earlier, fact], entry, missing=not shown)
        return Violation(check, problem, [fact], entry, missing=not shown)

    def _stale(self, operation: Operation, entry: Entry) -> Violation:
        check, why = _STALE[entry.retired or "unwritten"]
        return self._wrong(operation, entry, check, f"gives {quoted(entry.item.text)}, which {why}", shown=True)

    def _drawn_from(self, operation: Operation, entry: Entry, piece: str, text: str) -> Violation:
        """A model's wording of a memory that is gone. The `piece` shows it."""
        check, why = _STALE[entry.retired or "unwritten"]
        problem = f"gives {quoted(text)}, from {quoted(entry.item.text)}, which {why}"
        return Violation(check, problem, [Fact([operation], piece, True, entry)], entry)

    def _foreign(self, operation: Operation, entry: Entry, piece: str, text: str) -> Violation:
        problem = f"gives {quoted(text)}, from {quoted(entry.item.scope)}"
        return Violation("served:foreign", problem, [Fact([operation], piece, True, entry)], entry)

    def _may_be_fact(self, hit: Hit) -> bool:
        if Capability.ENRICHMENT not in self.profile.capabilities or self.oracle.holders(hit.key):
            return False
        return not any(each.item.text == hit.text for each in self.oracle.holders(None))

    def _fact(self, operation: Operation, hit: Hit, scope: str) -> None:
        """An extracted fact goes with its source. Where a search doesn't name that, a marker word may."""
        words = markers(hit.text)
        marked = [each for each in self.oracle.entries if words & markers(each.item.text)]
        if not (sources := self.oracle.holders(hit.source) if hit.source else marked):
            return
        entry, scoped = sources[-1], Capability.SCOPES in self.profile.capabilities
        piece = as_written(min(words & markers(entry.item.text), default=hit.text), hit.text)
        if scoped and not any(self.oracle.reaches(scope, each.item.scope) for each in sources):
            raise self._foreign(operation, entry, piece, hit.text)
        stale = entry.retired == "deleted" or (entry.retired == "superseded" and not hit.outdated)
        if stale and not any(each.possible or each in self._flux for each in sources):
            raise self._drawn_from(operation, entry, piece, hit.text)

    def _despite_failure(self, entry: Entry) -> bool:
        """Whether its write was acknowledged while the model was failing."""
        write = entry.write
        return id(write) in self._while_failing and write.method != "update" and entry.retired != "refused"

    def _lost(self, operation: Operation, entry: Entry, check: str) -> Violation:
        if self._despite_failure(entry):
            problem = f"lacks {quoted(entry.item.text)}, whose write was acknowledged"
            return self._wrong(operation, entry, "kept:acknowledged", problem, shown=False)
        return self._wrong(operation, entry, check, f"lacks {quoted(entry.item.text)}, which is live", shown=False)

    def _with(self, key: str, text: str, scope: str | None = None) -> list[Entry]:
        """The memories that a key and a text may be, the likeliest first. A write that was cut off gave no key."""
        known = [each for each in reversed(self.oracle.holders(key)) if each.item.text == text]
        if not any(each.possible for each in known):
            known += [each for each in reversed(self.oracle.holders(None)) if each.item.text == text]
        foreign = {each for each in known if scope is not None and not self.oracle.reaches(scope, each.item.scope)}
        known.sort(key=lambda each: (each in foreign, not each.possible, each.item.scope != scope, _is_update(each)))
        if known and known[0].key is None and known[0].possible:
            self.oracle.name(known[0], key)
        return known

    def _unknown(self, operation: Operation, key: str, text: str) -> Violation:
        """A text that was never written under this key."""
        entry = next((each for each in reversed(self.oracle.holders(key)) if each.possible), None)
        if entry is None:
            return Violation(
                "served:unknown",
                f"gives {quoted(text)} under a key that no write of it gave",
                [Fact([operation], text, True)],
            )
        problem = f"gives {quoted(text)}, and should give {quoted(entry.item.text)}"
        # A text that was only cut short is still in the reply of a store that is right.
        fact = Fact([operation], entry.item.text, False) if text in entry.item.text else Fact([operation], text, True)
        return Violation("served:changed", problem, [fact], entry)

    def _previewed(self, hit: Hit, scope: str) -> list[Entry]:
        """The memories that a preview may be a piece of."""
        keyless = [each for each in self.oracle.holders(None) if self.oracle.reaches(scope, each.item.scope)]
        piece = " ".join(hit.text.strip(".… ").split())
        words = re.findall(r"\w+", piece)[1:-1]  # the outer two may be cut
        for entries in (self.oracle.holders(hit.key), keyless):
            exact = [each for each in entries if piece in " ".join(each.item.text.split())]
            # It may be several passages, or have marks in it.
            rough = [
                each for each in entries if 4 * sum(1 for word in words if word in each.item.text) > 3 * len(words)
            ]
            if any(each.possible for each in exact or rough):
                return exact or rough
        return [each for each in self.oracle.holders(hit.key) if piece in " ".join(each.item.text.split())]

    def _served(self, operation: Operation, scope: str, k: int) -> dict[Entry, Hit]:
        hits: dict[Entry, Hit] = {}
        for hit in operation.result:
            if hit.source or self._may_be_fact(hit):
                self._fact(operation, hit, scope)
                continue
            meant = self._previewed(hit, scope) if hit.preview else []
            if len(possible := [each for each in meant if each.possible]) > 1:
                hits |= dict.fromkeys(possible, replace(hit, score=None))  # it doesn't say which of them it is
                continue
            if not (known := self._with(hit.key, (possible or meant)[0].item.text if meant else hit.text, scope)):
                raise self._unknown(operation, hit.key, hit.text)
            entry = known[0]
            if entry.item.scope != scope and Capability.SCOPES in self.profile.capabilities:
                if not (reaches := self.profile.allowances.reaches) or not self.oracle.reaches(scope, entry.item.scope):
                    raise self._foreign(operation, entry, entry.item.text, entry.item.text)
                self.allowed[reaches.source] += 1
            if hit.outdated and entry.retired == "superseded":
                continue
            if not self._agrees(operation, entry, live=True):
                raise self._stale(operation, entry)
            if not entry.indexed:
                raise _unwanted(operation, entry, "served:unindexed", ", which was put with no index")
            if entry in hits and entry not in self._flux:
                raise _unwanted(operation, entry, "served:twice", " twice")
            hits[entry] = hit
        # No hit at all can be right too. The fixtures have shown that the search can find.
        self.held |= {"served:live"} if any(each.key for each in self.oracle.entries) else set()
        if len(operation.result) > k and not self.profile.yardstick:
            last = Fact([operation], operation.result[-1].text, True)
            raise Violation("served:limit", f"gives {len(operation.result)} hits", [last])
        return hits

    def _found(self, operation: Operation, query: str, scope: str, hits: dict[Entry, Hit], k: int) -> None:
        entries, floor = self.oracle.within(scope), self.profile.allowances.relevance_floor
        room = len(operation.result) < k
        for entry in self.due(query, scope, k, room=room):
            if entry in hits:
                self.held.add("kept:search")
            elif not self._agrees(operation, entry, live=False):
                raise self._lost(operation, entry, "kept:search")
        self.right += [
            Fact([operation], query, False, each) for each in entries if each.item.text == query and not each.possible
        ]
        asked = operation.method, query, scope
        size, before = self._found_before.get(asked, (0, {}))
        # Nothing has been added to the scope, so a match can't have become too weak, unless it was near the floor.
        for entry, hit in before.items() if room and size == len(entries) else ():
            nearness = hit.score if hit.similarity is None else hit.similarity
            if entry.live and entry not in self._flux and not (floor and (nearness or 0) < floor.value + 0.1):
                self.held.add("apart:search")
                if entry not in hits:
                    problem = f"lacks {quoted(entry.item.text)}, which the same search found before"
                    fact = Fact([operation], entry.item.text, False, entry)
                    raise Violation("apart:search", problem, [fact], entry, missing=True)
        scores = [hit.score for hit in operation.result if hit.score is not None]
        self._higher_is_better |= {scores[0] > scores[-1]} if scores and scores[0] != scores[-1] else set()
        own = {entry: hit for entry, hit in hits.items() if entry.item.scope == scope}
        binding = {entry: hit for entry, hit in own.items() if not self._may_match_old_text(entry, operation)}
        self._found_before[asked] = len(entries), (before if size == len(entries) else {}) | binding
        for entry, hit in own.items():
            self._scored(operation, query, entry, hit)

    def _may_match_old_text(self, entry: Entry, search: Operation) -> bool:
        """Until a change has settled, the index may find a key by the text that it had before."""
        late = self.profile.settle_seconds
        return bool(late) and entry.write.end + late > search.start and len(self.oracle.holders(entry.key)) > 1

    def due(self, query: str, scope: str, k: int, *, room: bool) -> Iterator[Entry]:
        """The memories that any search has to give, if they are live."""
        entries, floor = self.oracle.within(scope), self.profile.allowances.relevance_floor
        for entry in entries if _WORDY.search(query) else ():
            text = entry.item.text
            if not (entry.possible and entry.indexed and query in text):
                continue
            # A write that was cut off may have been merged with its like, whose key we know or not.
            if entry.key is None and any(each is not entry and each.item.text == text for each in entries):
                continue
            if text == query:
                rivals = (each for each in entries if each is not entry and each.possible and each.is_like(query))
                if room or sum(1 for _ in rivals) + LEEWAY <= k:
                    yield entry
            elif (
                room
                and text.startswith(query)
                and 3 * len(query) >= 2 * len(text)
                and not (floor and floor.value > 0.5)
            ):
                yield entry

    def _scored(self, operation: Operation, query: str, entry: Entry, hit: Hit) -> None:
        """A memory can't match an unrelated text that its key once had far better than it matches its own."""
        if hit.score is None or entry in self._flux:
            return
        scores = self._scores.setdefault((operation.method, entry), {})
        if query == entry.item.text:
            scores["own"] = Fact([operation], repr(hit.score), True, entry)
        elif not entry.is_like(query) and any(each.item.text == query for each in self.oracle.holders(entry.key)):
            scores["former"] = Fact([operation], repr(hit.score), True, entry)
        if len(scores) == 2 and (own := float(scores["own"].text)) < 0.7 * (former := float(scores["former"].text)):
            problem = f"scores {quoted(entry.item.text)} {former:.2f} for its key's old text, and {own:.2f} for its own"
            if former > 0 and self._settled and self._higher_is_better == {True}:
                raise Violation("served:old-index", problem, [*scores.values()], entry)

    def pages(self, whole: Operation, pages: Sequence[Operation]) -> None:
        """The pages hold as many memories as one search does, each once."""
        if whole.error or any(each.error for each in pages) or self._flux or _merged(whole):
            return
        keys = Counter(hit.key for page in pages for hit in page.result)
        self.held |= {"kept:pages"} if whole.result else set()
        sizes = ", ".join(str(len(page.result)) for page in pages)
        if twice := [hit for page in pages for hit in page.result if keys[hit.key] > 1]:
            raise Violation("kept:pages", f"gives {quoted(twice[0].text)} twice", [Fact(pages, twice[0].text, True)])
        if keys.total() < len(whole.result):
            lost = next(hit.text for hit in whole.result if hit.key not in keys)
            problem = f"pages of {sizes}, though one search gives {len(whole.result)}"
            raise Violation("kept:pages", problem, [Fact(pages, lost, False)], missing=True)

    def _got(self, operation: Operation, key: str, stored: Stored | None) -> None:
        holders = self.oracle.holders(key)
        known = self._with(key, stored.text) if stored else []
        if stored and not known:
            raise self._unknown(operation, key, stored.text)
        if stored and stored.state == "archived":
            known = []
        # Of several memories with this key and text, `get` doesn't say which it gave.
        if known and not any(each.lingers or each in self._flux for each in known):
            if not any(each.possible for each in known[1:]) and not self._agrees(operation, known[0], live=True):
                raise self._stale(operation, known[0])
        elif known and all(each.retired == "expired" and each.certain for each in known):
            raise self._stale(operation, known[0])
        for entry in holders:
            if entry not in known and not self._agrees(operation, entry, live=False):
                raise self._lost(operation, entry, "kept:get")
        self.held |= {"kept:get"} if holders else set()

    def _exported(self, operation: Operation, scopes: Sequence[str], dump: Dump) -> None:
        for key, record in dump.memories.items():
            if key in dump.sources:
                sources = self.oracle.holders(dump.sources[key])
                held = any(each.possible or each.lingers or each in self._flux for each in sources)
                if sources and not held and sources[-1].retired == "deleted":
                    text = sources[-1].item.text
                    raise self._drawn_from(
                        operation, sources[-1], as_written(min(markers(text), default=text), record), record
                    )
                continue
            texts = _texts(record)
            holders = [*self.oracle.holders(key)]
            if not any(each.possible or each.lingers or each in self._flux for each in holders):
                unnamed = [each for each in self.oracle.holders(None) if each.item.text in texts]
                if sum(1 for each in unnamed if each.possible) > 1:
                    continue  # a record doesn't say which of them it is
                holders = (
                    self._with(key, max(unnamed, key=lambda each: each.possible).item.text) if unnamed else holders
                )
                if not holders:
                    raise self._unknown(operation, key, max(texts, key=len) if len(texts) == 1 else key)
                if not any(each.possible or each.lingers for each in holders):
                    raise self._stale(operation, holders[-1] if holders[-1].key else holders[0])
            same = [each for each in holders if each.possible and each.item.text in texts]
            if len(same) == 1 and not any(each.lingers for each in holders):
                self._agrees(operation, same[0], live=True)
        for entry in (each for scope in scopes for each in self.oracle.within(scope) if each.key):
            if entry.key in dump.memories and _may_hold(dump.memories[entry.key], entry.item.text):
                self.held.add("kept:export")
            elif not self._agrees(operation, entry, live=False):
                raise self._lost(operation, entry, "kept:export")

    def _counted(self, operation: Operation) -> None:
        entries = self.oracle.entries
        keys = {each.key for each in entries if each.live and each.key and each not in self._flux}
        least, most = len(keys), sum(1 for each in entries if each.live or each.lingers or each in self._flux)
        for doubt in {each.doubt for each in entries if each.doubt and each not in self._flux}:
            least += min(len([e for e in world - self._flux if e.key and e.key not in keys]) for world in doubt.worlds)
            most += max(len([each for each in world if not each.lingers]) for world in doubt.worlds)
        self.held |= {"kept:count"} if entries else set()
        if not least <= operation.result <= most:
            low = operation.result < least
            right = least if least == most else f"at least {least}" if low else f"at most {most}"
            problem = f"{operation.result}, and should be {right}"
            raise Violation(
                "kept:count" if low else "served:count", problem, count=(operation, least, most), missing=low
            )

    def _metadata(self, operation: Operation, key: str) -> None:
        """Its own fields are there, and none that only other memories were given."""
        names = {name for each in self.oracle.entries for name in each.metadata or ()}
        for entry in self.oracle.holders(key):
            here = entry.live and entry not in self._flux and entry.item.scope == operation.arguments[1]
            for name in sorted(names) if here and entry.metadata is not None else ():
                self.held.add("kept:metadata")
                if (seen := operation.result.get(name)) != (right := (entry.metadata or {}).get(name)):
                    fact = Fact([operation], right or str(seen), right is None, entry)
                    problem = f"{name} is {_or_missing(seen)}, and should be {_or_missing(right)}"
                    raise Violation("kept:metadata", problem, [fact], entry, missing=True)

    def _refused(self, operation: Operation, refused: Entry) -> None:
        """A refusal is open, and so no fault, unless all that explains it is a deleted or a foreign copy."""
        (text, scope), allowances = (refused.item.text, refused.item.scope), self.profile.allowances
        self.held.add("order:refused")
        copies = [each for each in self.oracle.entries if each.key and each.item.text == text]
        held = [each for each in self.oracle.entries if each.possible or each.lingers]
        if any(self.oracle.reaches(scope, each.item.scope) and each.is_like(text) for each in held):
            return
        deleted = [each for each in copies if each.retired == "deleted" and each.item.scope == scope]
        if not operation.result.duplicate:  # a bulk load may have taken what no write would
            deleted = [each for each in deleted if each.write.method == operation.method]
        foreign = [each for each in copies if each.item.scope != scope] if operation.result.duplicate else []
        if operation.method == "update" and not operation.result.duplicate:
            return
        duplicates = allowances.duplicate_filter
        if duplicates and duplicates.value == "store" and any(each.is_like(text) for each in held):
            self.allowed[duplicates.source] += 1
        elif allowances.tombstones and any(each.retired == "deleted" for each in copies):
            self.allowed[allowances.tombstones.source] += 1
        elif culprit := next(iter(deleted or foreign), None):
            where = f"is in {quoted(culprit.item.scope)}" if culprit.possible else "was deleted"
            start = re.split(r"[\d\"\\]", operation.result.refusal.lstrip('{"'))[0][:40]
            problem = f"refused, though its only copy {where}: {quoted(operation.result.refusal)}"
            raise Violation("apart:refusal", problem, [Fact([operation], start, True)], culprit)


def _unwanted(operation: Operation, entry: Entry, check: str, why: str) -> Violation:
    text = entry.item.text
    return Violation(check, f"gives {quoted(text)}{why}", [Fact([operation], text, True, entry)], entry)


def _merged(search: Operation) -> int:
    """How many of the reply's places were taken by rows that the driver merged into another hit."""
    return sum(hit.rows - 1 for hit in search.result)


def _is_update(entry: Entry) -> bool:
    """Whether it is the less likely kind of memory with no key: most updates keep theirs."""
    return entry.key is None and entry.write.method == "update"


def _or_missing(value: object) -> str:
    return "missing" if value is None else quoted(value)


def _may_hold(record: str, text: str) -> bool:
    """A record that isn't JSON may escape an odd text in a way of its own."""
    texts = _texts(record)
    return any(text in each for each in texts) or (len(texts) == 1 and not PLAIN.fullmatch(text))


def _texts(record: str) -> list[str]:
    """Every text in an exported record, which is mostly JSON."""
    with suppress(ValueError):
        return [*texts_in(json.loads(record)), record]
    return [record]


def texts_in(value: object) -> Iterator[str]:
    match value:
        case str():
            yield value
        case dict():
            yield from (text for each in value.values() for text in texts_in(each))
        case list() | tuple() | set() | frozenset():
            yield from (text for each in value for text in texts_in(each))
        case _ if hasattr(value, "__dataclass_fields__"):
            yield from texts_in(vars(value))
