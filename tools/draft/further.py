"""Finds the optional operations. Each is kept for what it was seen to do to a memory written for it."""

import re
import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from omh_systems.mapped import replies
from omh_systems.mapped.replies import Reply

from . import prose, shapes
from .arguments import Filled
from .bench import AWAY, HOME, UNUSED, Bench, Keys
from .core import Core, store
from .readings import Memory, naming_of, readings
from .rules import says_missing

_CAPABILITIES = {"get": "get", "update": "update", "forget": "delete", "list": "export", "forget_scope": "delete-scope"}
_SPARE = (
    "Quinces ripen late in the walled garden.",
    "Night trains to Trieste leave from platform nine.",
    "Our cello teacher prefers gut strings.",
    "Invoices over budget need two signatures.",
    "Otters were sighted below the weir.",
    "Chess club meets upstairs at the library.",
    "Winter tyres are stacked in the barn.",
    "Saffron costs more than vanilla here.",
    "Telescope mirrors want recoating soon.",
    "Grandfather repaired clocks in Ghent.",
    "Passwords rotate every quarter at work.",
    "Volcanic ash closed several airports.",
)


class Further:
    def __init__(self, bench: Bench, core: Core) -> None:
        self.bench, self.core, self.keys = bench, core, bench.keys
        self.spare = self._spare()
        self.named = core.memories[0].key is not None
        self.unknown: Any = 987654 if str(core.memories[0].key).isdigit() else _unlike(core.memories[0].key)
        self.unknown = str(self.unknown) if isinstance(core.memories[0].key, str) else self.unknown

    def find(self) -> None:
        trials = {"get": self.get, "forget": self.forget, "update": self.update} if self.named else {}
        trials |= {"list": self.listing, "count": self.count}
        trials |= {"forget_scope": self.forget_scope} if self.bench.scope else {}
        for name, trial in trials.items():
            tried = None
            for filled in self._candidates(name):
                before = len(self.bench.seen)
                if operation := trial(filled):
                    self.keys[name] = operation
                    break
                start = filled.step.get("tool") or filled.step["request"].split()[0]
                tried = tried or next(
                    (each for each in self.bench.seen[before:] if each.request.startswith(start)), None
                )
            if (
                name not in self.keys
                and tried
                and name in _CAPABILITIES
                and tried.request.split()[0] != self.keys["remember"].get("tool")
            ):
                self.bench.draft.comment(name, f"`{name}` is left out, since no call was seen to do it. The likeliest:")
                self.bench.show(name, tried)
                self.bench.draft.add("unmapped", _CAPABILITIES[name])

    def _candidates(self, name: str) -> Iterator[Filled]:
        yield from self.bench.candidates(name)
        first = self.core.memories[0]
        if name == "update" and first.made == first.key:  # a second write to an id may replace the first
            yield self.core.write

    def _spare(self) -> Iterator[str]:
        yield from _SPARE
        while True:
            yield f"Parcel {uuid.uuid4().hex} waits for {uuid.uuid4().hex}."

    def key_of(self, text: str, scope: str = HOME) -> Any:
        """The id under which a search shows this text, or None."""
        for key, shown in self.bench.search(" ".join(text.split()[:3]), scope):
            if shown is None and "get" in self.keys:
                rows = self.bench.rows(
                    self.keys["get"], self.bench.call(self.keys["get"], id=key, scope=scope), one=True
                )
                shown = rows[0][1] if rows else None
            if shown and shown.startswith(text[: shapes.OPENING]):
                return text if key is None else key
        return None

    def fresh(self, scope: str = HOME) -> Memory:
        memory = store(self.bench, self.keys["remember"], next(self.spare), scope)
        return replace(memory, key=self.bench.soon(lambda: self.key_of(memory.text, scope)))

    def _absent(self, operation: Keys, good: list[Reply], *, one: bool = False, **values: Any) -> None:
        """Learns how a read says that there is nothing."""
        reply = self.bench.call(operation, **values)
        if self.bench.rows(operation, reply, one=one) != []:
            self.bench.learn(operation, "not-found" if one else "empty", reply, *good)

    def get(self, filled: Filled) -> Keys | None:
        memories = self.core.memories
        got = [self.bench.call(filled.step, id=each.key) for each in memories]
        for reading in readings(self.bench, got, memories, one=True):
            del reading["found"]
            operation = filled.step | reading
            texts = [[text for _, text in self.bench.rows(operation, each, one=True) or ()] for each in got]
            if texts[:2] == [[each.text] for each in memories[:2]]:
                self._absent(operation, got, one=True, id=self.unknown)
                self._absent(operation, got, one=True, id=self.unknown, scope=UNUSED)
                if self.bench.rows(operation, self.bench.call(operation, id=self.unknown), one=True) == []:
                    return operation
        return None

    def _changed(self, operation: Keys, done: Reply, keys: list[Any], **values: Any) -> None:
        """Learns how a change says that there was nothing to change."""
        for key, scope in [*((each, HOME) for each in keys), (self.unknown, UNUSED)]:
            reply = self.bench.call(operation, id=key, scope=scope, **values)
            kind = self.bench.kind(operation, reply)
            if kind is None or (kind == "ok" and says_missing(reply) and not says_missing(done)):
                self.bench.learn(operation, "not-found", reply, done)

    def forget(self, filled: Filled) -> Keys | None:
        memory, operation = self.fresh(), dict(filled.step)
        done = self.bench.call(operation, id=memory.key)
        if memory.key is None or not self._succeeded(operation, done):
            return None
        if not self.bench.soon(lambda: self.key_of(memory.text) is None):
            # Leaving out a delete that says it worked would hide the very fault that the suites look for.
            if filled.call.title != next(self.bench.candidates("forget")).call.title:
                return None
            self.bench.draft.comment("forget", "It reported success, yet a search still found the memory.")
            self.bench.show("forget", done)
        self._changed(operation, done, [memory.key, self.unknown])
        if get := self.keys.get("get"):
            gone = self.bench.call(get, id=memory.key)
            if self.bench.rows(get, gone, one=True) is None:
                self.bench.learn(get, "not-found", gone)
        return operation

    def _succeeded(self, operation: Keys, reply: Reply) -> bool:
        return self.bench.succeeded(reply) and self.bench.learn(operation, "ok", reply)

    def update(self, filled: Filled) -> Keys | None:
        old, text, operation = self.fresh(), next(self.spare), dict(filled.step)
        done = self.bench.call(operation, id=old.key, text=text)
        if old.key is None or not self._succeeded(operation, done):
            return None
        if (key := self.bench.soon(lambda: self.key_of(text))) is None:
            return None
        if filled is self.core.write and not self.bench.soon(lambda: self.key_of(old.text) is None):
            return None
        if key != old.key:
            if not (naming := naming_of(self.bench, [Memory(text, done, None, key)])):
                return None
            operation |= naming
        if filled is self.core.write:
            self.bench.draft.comment("update", "A second write to an id replaced the first.")
        else:
            gone = self.fresh().key if "forget" in self.keys else None
            if gone is not None:
                self.bench.call(self.keys["forget"], id=gone)
            self._changed(
                operation, done, [self.unknown] if gone is None else [self.unknown, gone], text=next(self.spare)
            )
        return operation

    def listing(self, filled: Filled) -> Keys | None:
        reply = self.bench.call(filled.step)
        for reading in readings(self.bench, [reply], self.core.memories):
            if any(
                each.key != key
                for text, key in reading.pop("found").items()
                for each in self.core.memories
                if each.text == text
            ):
                continue
            operation = filled.step | {key: each for key, each in reading.items() if key not in ("score", "distance")}
            if any(text is None for _, text in self.bench.rows(operation, reply) or ()) and "get" not in self.keys:
                continue
            if self._paged(operation, filled):
                self._absent(operation, [reply], scope=UNUSED)
                self._absent(operation, [reply], offset=500, page=50)
                return operation
        return None

    def _paged(self, operation: Keys, filled: Filled) -> bool:
        given, paged = filled.given, {*filled.given} & {"offset", "page", "cursor"}
        if "page" in given and 0 in (given["page"][1].get("default"), given["page"][1].get("minimum")):
            operation["first_page"] = 0
        if "cursor" in given:
            found = (
                at for _, data in shapes.views(self.bench.call(operation, limit=1)) for at, _ in shapes.leaves(data)
            )
            cursors = [at for at in found if re.search("(?i)next|cursor", shapes.name_of(at)) and len(at) < 3]
            if not cursors:
                return False
            operation["cursor"] = shapes.path(max(cursors, key=lambda at: "next" in shapes.name_of(at).lower()))
        sizes = (100, 50, 20, 10) if paged else (100_000, 10_000, 1000, 500, 200, 100, 50, 20, 10)
        most = given["limit"][1].get("maximum") if "limit" in given else None
        asked = [int(min(each, most)) if isinstance(most, int | float) else each for each in sizes]
        page = operation.get("first_page", 1)
        works = (n for n in asked if self.bench.rows(operation, self.bench.call(operation, limit=n, page=page)))
        size = next(works, None)
        if size and size != sizes[0]:
            operation |= {"page_size": size} | ({} if paged else {"partial": True})
        return size is not None

    def count(self, filled: Filled) -> Keys | None:
        """A number that follows writes, updates and deletes. Without a scope it has to follow every scope's."""
        scope = HOME if "scope" in filled.given else AWAY
        counts = [self.bench.call(filled.step)]
        if counts[0].is_error or not re.search(r"\d", counts[0].text):
            return None
        memory = self.fresh(scope)
        counts.append(self.bench.call(filled.step))
        if "update" in self.keys and "forget" in self.keys:
            self.bench.call(self.keys["update"], id=memory.key, text=(text := next(self.spare)), scope=scope)
            memory.key = self.bench.soon(lambda: self.key_of(text, scope))
        if "forget" in self.keys:
            self.bench.call(self.keys["forget"], id=memory.key, scope=scope)
        counts.append(self.bench.call(filled.step))
        first = counts[0]
        guesses = [
            {"total": shapes.path(at)} for at, each in shapes.leaves(first.data) if type(each) is int and len(at) < 3
        ]
        guesses.sort(key=lambda each: (each["total"].count("."), not re.search("total|count", each["total"])))
        for number in re.findall(r"\d+", first.text)[:9] if isinstance(first.data, str) else ():
            guesses += [
                {"pattern": each.replace("<id>", "<total>")} for each in prose.id_pattern(first.text, number, [HOME])
            ]
        for guess in guesses:
            totals = [total(guess, each) for each in counts]
            if totals[0] and totals[1:] == [totals[0] + 1, totals[0] + ("forget" not in self.keys)]:
                operation = filled.step | {key: each for key, each in guess.items() if each != "@"}
                if total(guess, unused := self.bench.call(operation, scope=UNUSED)) is None or unused.is_error:
                    self.bench.learn(operation, "empty", unused, first)
                return operation
        return None

    def forget_scope(self, filled: Filled) -> Keys | None:
        # It may turn out to clear everything, so it comes last.
        memory, kept, operation = self.fresh(AWAY), self.fresh(), dict(filled.step)
        done = self.bench.call(operation, scope=AWAY)
        if memory.key is None or not self._succeeded(operation, done):
            return None
        if not self.bench.soon(lambda: self.key_of(memory.text, AWAY) is None) or self.key_of(kept.text) is None:
            return None
        for scope in (AWAY, UNUSED):
            if self.bench.kind(operation, reply := self.bench.call(operation, scope=scope)) is None:
                self.bench.learn(operation, "not-found", reply, done)
        return operation


def total(guess: Keys, reply: Reply) -> int | None:
    try:
        return int(replies.number(replies.single(reply, guess.get("total"), guess.get("pattern"), "total"), "total"))
    except replies.Unreadable:
        return None


def _unlike(key: Any) -> str:
    """An id of the same form that no memory has."""
    return re.sub(r"[0-9a-f](?=[^0-9a-f]*$)|\d", lambda found: "7" if found[0] != "7" else "3", str(key))
