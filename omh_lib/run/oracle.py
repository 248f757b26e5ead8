"""The oracle: what a correct store could hold after some operations."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations, permutations
from typing import Any, Literal

from ..instances.memory import Capability, Hit, Item, Outcome
from ..instances.system import Profile
from ..instances.trace import Operation

Retirement = Literal["superseded", "archived", "deleted"]
World = frozenset["Entry"]  # some entries that may be live together

_MOST_ORDERED = 6  # overlapping changes of one key. With more, each of their memories may be there or not
_MOST_WORLDS = 500
_CLOCK_SECONDS = 1  # a store may keep times to the second


@dataclass(eq=False)
class Doubt:
    """Entries of which the store holds exactly one of these sets."""

    entries: World
    worlds: set[World]


@dataclass(eq=False)
class Entry:
    """One memory that was written, or may have been."""

    item: Item
    key: str | None  # None if its write wasn't acknowledged
    write: Operation
    retired: Retirement | Literal["expired", "refused", "unwritten"] | None = None  # in doubt: what it may have been
    retired_by: Operation | None = None
    successor: "Entry | None" = None
    doubt: Doubt | None = None
    lingers: bool = False  # out of use, it may still be counted, exported and got, as an old version is
    metadata: Mapping[str, str] | None = None
    indexed: bool = True
    expiry: tuple[float, float] = (math.inf, math.inf)  # the earliest and the latest, by the operations' clock

    @property
    def certain(self) -> bool:
        return self.doubt is None

    @property
    def live(self) -> bool:
        return self.certain and not self.retired

    @property
    def possible(self) -> bool:
        return not (self.certain and self.retired)

    def is_like(self, text: str) -> bool:
        """Whether a duplicate filter or a ranking might confuse the two texts. In doubt, it might."""
        own, other = _words(self.item.text), _words(text)
        fewer = min(len(own), len(other))
        return fewer < 2 or len(own & other) >= 0.6 * fewer or self.item.text[:200] == text[:200]


@lru_cache(maxsize=2**14)
def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z]{3,}", text.casefold()))


@dataclass(frozen=True)
class _Change:
    operation: Operation
    key: str | None
    names: Callable[[Entry], bool]  # which of that key's memories it takes away
    how: Retirement = "superseded"
    adds: Entry | None = None
    sure: bool = True
    or_adds: Entry | None = None


class Oracle:
    """Follows the changes of one store. A refusal changes nothing, and an error leaves both ways open."""

    def __init__(self, operations: Iterable[Operation] = (), profile: Profile | None = None) -> None:
        self.profile = profile or Profile(version="")
        self.entries: list[Entry] = []  # oldest write first
        self.unacknowledged: list[tuple[Entry, str | None]] = []  # each with its refusal or error, if it had one
        self._by_key: dict[str | None, list[Entry]] = {}
        self._by_scope: dict[str | None, list[Entry]] = {}
        self._chosen: dict[tuple[str, str], list[Entry]] = {}  # by scope and the caller's name
        self._backups: list[tuple[object, dict[Entry, Entry]]] = []  # each dump, and its entries as they were
        self._updates_need_a_memory = False
        for overlapping in _in_groups(operations):
            self.apply(*overlapping)

    def apply(self, *operations: Operation) -> None:
        """Takes in one operation, or several that overlapped. Those on one key happened in some serial order."""
        known, by_key = len(self.entries), dict[object, list[_Change]]()
        started = sorted(operations, key=lambda each: each.start)
        for change in [each for one in started for each in self._changes(one, alone=len(operations) == 1)]:
            key = change.key or (change.adds.key if change.adds else None)  # another of them may have given it one
            by_key.setdefault(key or change.adds, []).append(replace(change, key=key))
        for changes in by_key.values():
            self._order(changes)
        for operation in operations:
            self._sweep(operation, set(self.entries[known:]))

    def observe(self, entry: Entry, live: bool) -> bool:
        """Takes in that a memory was seen to be live, or not. False if no correct store could be so."""
        if doubt := entry.doubt:
            _settle(doubt.entries, {world for world in doubt.worlds if (entry in world) == live})
        return entry.live == live

    def name(self, entry: Entry, key: str) -> None:
        """Takes in the key of a memory whose write gave none."""
        self._by_key[None].remove(entry)
        entry.key = key
        self._by_key.setdefault(key, []).append(entry)

    def holders(self, key: str | None) -> Sequence[Entry]:
        """Every memory that has had this key. A system may use a key again, or in two scopes."""
        return self._by_key.get(key, ())

    def holder(self, key: str, at: Operation | None = None) -> Entry | None:
        """The memory that has this key, or had it when an operation began."""
        return next((each for each in reversed(self.holders(key)) if at is None or each.write.end <= at.start), None)

    def within(self, scope: str | None) -> Sequence[Entry]:
        return self._by_scope.get(scope, ())

    def reaches(self, asked: str | None, scope: str | None) -> bool:
        """Whether a call that names one scope may act on the other."""
        allowed = self.profile.allowances.reaches
        return asked == scope or bool(allowed and asked and scope and allowed.value(asked, scope))

    def identify(self, hit: Hit) -> Entry | None:
        """The memory that a hit shows. The text decides first, since an updated key may still serve the old one."""
        by_key = self.holder(hit.key)
        if by_key and by_key.item.text == hit.text:
            return by_key
        return next((each for each in reversed(self.entries) if each.item.text == hit.text), by_key)

    def expire(self, now: float) -> None:
        for entry in self.entries:
            if entry.expiry[1] < now and entry.possible:
                entry.lingers = True  # until the store sweeps
                _retire(entry, "expired", None, sure=True)

    def _changes(self, operation: Operation, *, alone: bool) -> Iterator[_Change]:
        result = None if operation.error else operation.result
        match operation.method, operation.arguments:
            case "remember" | "remember_with" | "remember_for", (text, scope, *_):
                yield from self._write(operation, Item(text, scope), result)
            case "load" | "import_beside", (items,):
                for item, outcome in _with_outcomes(items, result):
                    yield from self._write(operation, item, outcome)
            case "feed", (document, scope):
                for text, outcome in _with_outcomes(document.split("\n\n"), result):
                    if outcome is None or outcome.key:  # the other paragraphs were skipped
                        yield from self._write(operation, Item(text, scope), outcome)
            case "put" | "put_unindexed", (text, scope, name):
                yield from self._put(operation, Item(text, scope), self._chosen.setdefault((scope, name), []), result)
            case "update", (key, text, scope):
                yield from self._update(operation, key, Item(text, scope), result, alone=alone)
            case "forget" | "forget_now", (key, scope):
                yield from self._take(operation, key, scope, "deleted", result)
            case "archive", (key, scope, *_):
                yield from self._take(operation, key, scope, "archived", result)
            case "resolve", (loser, winner):
                if old := self.holder(loser, operation):
                    old.successor = self.holder(winner, operation)
                    yield from self._take(operation, loser, old.item.scope, "superseded", result)

    def _add(self, operation: Operation, item: Item, outcome: Outcome | None) -> Entry:
        """A new entry, which isn't live until its change is made."""
        refused = outcome is not None and not outcome.ok
        entry = Entry(item, outcome.key if outcome else None, operation, "refused" if refused else "unwritten")
        if entry.key is None:
            self.unacknowledged.append((entry, outcome.refusal if outcome else operation.error))
        return self._keep(entry)

    def _keep(self, entry: Entry) -> Entry:
        self.entries.append(entry)
        self._by_key.setdefault(entry.key, []).append(entry)
        self._by_scope.setdefault(entry.item.scope, []).append(entry)
        return entry

    def _write(self, operation: Operation, item: Item, outcome: Outcome | None) -> Iterator[_Change]:
        new, merges = self._add(operation, item, outcome), self.profile.allowances.duplicate_filter is not None

        def is_twin(other: Entry) -> bool:
            """With the key of a memory that has its text, it is that memory. A filter may also keep the older text."""
            alike = other.item.text == item.text or (merges and other.is_like(item.text))
            return other is not new and alike and self.reaches(item.scope, other.item.scope)

        holders = self.holders(new.key) if new.key else ()
        twins = [each for each in holders if is_twin(each) and (each.possible or each.retired == "unwritten")]
        if not twins:
            new.metadata = operation.arguments[2] if operation.method == "remember_with" else {}
        if operation.method == "remember_for":
            seconds = operation.arguments[2]
            new.expiry = operation.start + seconds - _CLOCK_SECONDS, operation.end + seconds + _CLOCK_SECONDS
        _inherit_expiry(new, twins)
        if new.retired != "refused":
            sure = new.key is not None and all(each.item.text == item.text for each in twins)
            yield _Change(operation, new.key, is_twin, adds=new, sure=sure)

    def _put(self, operation: Operation, item: Item, named: list[Entry], outcome: Outcome | None) -> Iterator[_Change]:
        """`named` has the earlier memories of this name. One that has a key gives it to those that were cut off."""
        new = self._add(operation, item, outcome)
        new.indexed, sure = operation.method == "put", new.key is not None
        if new.retired != "refused":
            named.append(new)
            key = next((each.key for each in reversed(named) if each.key), None)
            for entry in (each for each in named if each.key is None):
                if key:
                    self.name(entry, key)
            yield _Change(operation, key, self._in(item.scope), adds=new, sure=sure)

    def _update(
        self, operation: Operation, key: str, item: Item, outcome: Outcome | None, *, alone: bool
    ) -> Iterator[_Change]:
        names = self._named(key, item.scope)
        olds = [each for each in self.holders(key) if names(each)]
        new = self._add(operation, item, outcome)
        if outcome and not outcome.ok:
            missing = alone and olds and not any(each.possible for each in olds)
            self._updates_need_a_memory |= bool(missing) and not outcome.duplicate
            return
        _inherit_expiry(new, olds)
        twins = [each for each in self.holders(new.key) if each.possible and each not in olds]
        twins = [each for each in twins if each.item.text == item.text and self.reaches(item.scope, each.item.scope)]
        for old in olds:
            if old.possible or old.retired == "unwritten":  # its write may be among the overlapping ones
                old.successor, old.lingers = new, old.lingers or new.key != key
                new.metadata = old.metadata if old.live and alone and not twins else None
        # With no answer, the text may be under the old key or under a new one.
        in_place = self._keep(replace(new, key=key)) if outcome is None else None
        yield _Change(operation, key, names, adds=new, sure=new.key is not None, or_adds=in_place)
        if new.key and twins:  # a key that is made from the text
            yield _Change(operation, new.key, twins.__contains__)

    def _take(
        self, operation: Operation, key: str, scope: str | None, how: Retirement, outcome: Outcome | None
    ) -> Iterator[_Change]:
        names = self._named(key, scope)
        for entry in filter(names, self.holders(key)):
            if outcome is None or not outcome.ok:
                self.unacknowledged.append((entry, outcome.refusal if outcome else operation.error))
            if how != "deleted":
                entry.lingers = True
            elif outcome and outcome.ok and entry.retired == "superseded" and entry.certain:
                entry.lingers = False
        if outcome is None or outcome.ok:
            yield _Change(operation, key, names, how, sure=outcome is not None)

    def _in(self, scope: str | None) -> Callable[[Entry], bool]:
        return lambda entry: self.reaches(scope, entry.item.scope)

    def _named(self, key: str, scope: str | None) -> Callable[[Entry], bool]:
        """Which memories a key and a scope name. Unless the system checks the scope, the key is enough."""
        checked = Capability.SCOPE_CHECK in self.profile.capabilities
        if checked or any(each.item.scope == scope for each in self.holders(key)):
            return lambda entry: entry.item.scope == scope
        return lambda _: True

    def _order(self, changes: Sequence[_Change]) -> None:
        """Makes the changes of one key in every order that their times allow."""
        key, added = changes[0].key, [new for each in changes for new in (each.adds, each.or_adds) if new]
        holders = [each for each in (self.holders(key) if key else ()) if each.possible]
        members, before = _worlds([*holders, *added])
        for entry in added:
            entry.retired = None
        for change in changes:
            for entry in members:
                mine = (
                    entry.key == key
                    and entry.write is not change.operation
                    and entry.write.start <= change.operation.end
                )
                if mine and change.names(entry):
                    entry.retired, entry.retired_by = change.how, change.operation
        if len(changes) > _MOST_ORDERED or len(before) > _MOST_WORLDS:
            for entry in members:
                _settle({entry}, {frozenset(), frozenset({entry})})
            return
        orders = [
            order
            for order in permutations(changes)
            if not any(later.operation.end < first.operation.start for first, later in combinations(order, 2))
        ]
        strict = self._updates_need_a_memory and len(changes) > 1
        after = {world for order in orders for world in _after(order, before, strict=strict)}
        _settle(members, after or {world for order in orders for world in _after(order, before, strict=False)})

    def _sweep(self, operation: Operation, overlapping: set[Entry]) -> None:
        """Takes in an operation that names no key."""
        if operation.status == "refused" or getattr(operation.result, "refusal", None):
            return
        match operation.method, operation.arguments:
            case "forget_scope", (scope,):
                for entry in filter(self._in(scope), self.entries):
                    sure = not operation.error and entry.item.scope == scope and entry not in overlapping
                    entry.lingers = entry.lingers and not sure
                    _retire(entry, "deleted", operation, sure=sure)
            case "forget_matching" | "archive_matching", _ if operation.result != 0:
                for entry in self.entries:  # the system doesn't say which it chose
                    entry.lingers = entry.lingers or operation.method == "archive_matching"
                    _retire(entry, None, operation, sure=False)
            case "maintain", _ if Capability.TIDYING in self.profile.capabilities:
                for entries in self._by_scope.values():
                    held = [each for each in entries if each.possible]
                    for entry in held:
                        if any(other is not entry and other.is_like(entry.item.text) for other in held):
                            entry.lingers = True
                            _retire(entry, "archived", operation, sure=False)
            case "backup", _:
                self._backups.append((operation.result, {each: replace(each) for each in self.entries}))
            case "restore", (dump,):
                self._restore(next((entries for made, entries in self._backups if made is dump), {}), operation)
            case "clear" | "start_afresh", _:
                self.entries, self._by_key, self._by_scope, self._chosen = [], {}, {}, {}

    def _restore(self, saved: Mapping[Entry, Entry], operation: Operation) -> None:
        """An empty store gets what was saved. Another keeps what it has, and may take back what has gone since."""
        present, empty = set(self.entries), not self.entries
        for entry, then in saved.items():
            if entry not in present:
                entry = self._keep(replace(then, doubt=None, retired=then.retired or "unwritten"))
            entry.lingers = entry.lingers or then.lingers
            if then.possible and not entry.live:
                sure, why = empty and then.live and not operation.error, entry.retired
                self._order([_Change(operation, entry.key, self._in(entry.item.scope), adds=entry, sure=sure)])
                entry.retired = None if entry.live else why


def _in_groups(operations: Iterable[Operation]) -> list[list[Operation]]:
    """Operations in the order that they ended, with those that overlapped together."""
    groups: list[list[Operation]] = []
    for operation in operations:
        group = [operation]
        while groups and operation.start < groups[-1][-1].end:
            group = groups.pop() + group
        groups.append(group)
    return groups


def _with_outcomes(parts: Sequence[Any], outcomes: Sequence[Outcome] | None) -> Iterable[tuple[Any, Outcome | None]]:
    return zip(parts, [None] * len(parts) if outcomes is None else outcomes, strict=False)


def _inherit_expiry(new: Entry, olds: Sequence[Entry]) -> None:
    """Nothing says whether a memory that is changed keeps its time to live."""
    if olds and (earliest := min(each.expiry[0] for each in (new, *olds))) < math.inf:
        new.expiry, new.lingers = (earliest, math.inf), True


def _after(order: Sequence[_Change], worlds: set[World], *, strict: bool) -> set[World]:
    for change in order:
        worlds = {after for world in worlds for after in _outcomes(change, world, strict=strict)}
    return worlds


def _outcomes(change: _Change, world: World, *, strict: bool) -> Iterator[World]:
    gone = {each for each in world if change.key and each.key == change.key and change.names(each)}
    # An update that finds no memory may make one or do nothing, unless the system is known to refuse it.
    blind = change.operation.method == "update" and change.adds is not None and not gone
    if not change.sure or (blind and not strict):
        yield world
    if not (blind and strict):
        yield world - gone | ({change.adds} if change.adds else set())
        yield from [world - gone | {change.or_adds}] if change.or_adds else []


def _worlds(entries: Iterable[Entry]) -> tuple[set[Entry], set[World]]:
    """These entries and those that they are in doubt with, and each set of them that may be live."""
    members, worlds = set[Entry](), {frozenset[Entry]()}
    for entry in entries:
        if entry not in members:
            doubt = entry.doubt or Doubt(frozenset({entry}), {frozenset({entry} if entry.live else ())})
            members |= doubt.entries
            if len(worlds) <= _MOST_WORLDS:
                worlds = {world | more for world in worlds for more in doubt.worlds}
    return members, worlds


def _settle(entries: Iterable[Entry], worlds: set[World]) -> None:
    some, every = frozenset[Entry]().union(*worlds), frozenset.intersection(*worlds)
    doubt = Doubt(some - every, {world - every for world in worlds})
    for entry in entries:
        entry.doubt = doubt if entry in doubt.entries else None
        if entry.certain:
            entry.retired = None if entry in every else entry.retired or "unwritten"


def _retire(entry: Entry, how: Retirement | Literal["expired"] | None, by: Operation | None, *, sure: bool) -> None:
    if entry.possible:
        members, worlds = _worlds([entry])
        entry.retired, entry.retired_by = how, by
        _settle(members, {world - {entry} for world in worlds} | (set() if sure else worlds))
