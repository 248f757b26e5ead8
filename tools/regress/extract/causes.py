"""Finds the recall and the memory behind a failed check, by asking the case's own judge "what if?"."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from omh_lib.instances.memory import Hit
from omh_lib.instances.trace import Operation
from omh_lib.run.oracle import Oracle, Retirement
from omh_lib.run.shrinker import shrink
from omh_lib.run.suite import Check

from ...replay.tape import Playback
from ..scenario import Planted, Scenario

_MARKS = ("weak", "outdated")
_RETIREMENTS: dict[object, Retirement] = {each: each for each in get_args(Retirement)}
_QUOTED = 80  # characters of a memory that a check may quote
_NEWEST_TRIED = 50


@dataclass(frozen=True)
class Cause:
    check: Check
    scenario: Scenario  # with all that the store held
    culprit: Planted
    wanted: bool  # it was missing, rather than wrongly there
    returned: frozenset[str]  # the ids that the recall gave


class _Recall:
    """A recall on the tape, with the memories that the store held at the time."""

    def __init__(self, tape: Sequence[Operation], place: int) -> None:
        self.place = place
        self.query, self.scope, self.k = tape[place].arguments
        self.hits: list[Hit] = tape[place].result
        # A file can't state that a whole scope was deleted.
        self._oracle = Oracle(each for each in tape[:place] if each.method != "forget_scope")
        ids = {entry: f"memory-{number}" for number, entry in enumerate(self._oracle.entries, 1)}
        self._keys = {name: entry.key or name for entry, name in ids.items()}
        self.memories = {
            entry: Planted(
                name,
                entry.item,
                remembered=entry.write.method not in ("load", "import_beside"),
                retired=_RETIREMENTS.get(entry.retired),
                successor=ids[entry.successor] if entry.successor else None,
            )
            for entry, name in ids.items()
        }

    def identify(self, hit: Hit) -> Planted | None:
        entry = self._oracle.identify(hit)
        return self.memories[entry] if entry else None

    def led_by(self, memories: Sequence[Planted]) -> list[Hit]:
        """The hits with these memories put first, cut or padded to k."""
        leaders = {(key := self._keys[m.id]): Hit(key, m.item.text, 1, 1) for m in memories}
        padding = [Hit(f"padding-{number}", "", 0, 0) for number in range(self.k)]
        return [*leaders.values(), *(each for each in self.hits if each.key not in leaders), *padding][: self.k]


class CauseFinder:
    def __init__(self, playback: Playback) -> None:
        self._playback, tape = playback, playback.tape
        self._recalls = [
            _Recall(tape, place)
            for place, operation in enumerate(tape)
            if operation.method == "recall" and not operation.error and place >= playback.start_place
        ]

    def causes(self, check: Check) -> Iterator[Cause]:
        if self._playback.holds(check, {}) is False:
            yield from self._intruders(check)
            for recall in self._recalls:
                yield from self._missing(check, recall)

    def _intruders(self, check: Check) -> Iterator[Cause]:
        """Finds each hit with which, as the only hit of any recall, the check fails, though it doesn't with none."""
        silence: dict[int, list[Hit]] = {each.place: [] for each in self._recalls}
        if self._playback.holds(check, silence) is False:
            return
        for recall in self._recalls:

            def fails_with(hit: Hit, place: int = recall.place) -> bool:
                return self._playback.holds(check, silence | {place: [hit]}) is False

            for hit in filter(fails_with, recall.hits):
                excuses = tuple(mark for mark in _MARKS if not fails_with(_marked(hit, mark)))
                memory = recall.identify(hit)
                # Without such a reason, the file would fail on a system that does everything right.
                if memory and (memory.retired or memory.item.scope != recall.scope or "weak" in excuses):
                    yield _cause(check, recall, memory, depth=None, ignored=excuses)

    def _missing(self, check: Check, recall: _Recall) -> Iterator[Cause]:
        """Finds each memory with which the check holds once it leads the hits, alone or with those that it quotes."""

        def holds(hits: list[Hit]) -> bool:
            return self._playback.holds(check, {recall.place: hits}) is True

        due = [each for each in recall.memories.values() if not each.retired and each.item.scope == recall.scope]
        quoted = [each for each in due if each.item.text[:_QUOTED] in check.expected]
        groups = [quoted, *([each] for each in reversed(due[-_NEWEST_TRIED:]))]
        group = next((each for each in groups if each and holds(recall.led_by(each))), [])
        needed = shrink(group, lambda part: holds(recall.led_by(part)))
        for place, memory in enumerate(needed):
            rest = recall.led_by(needed)
            hit = rest.pop(place)
            # A case may ask for five hits and look only at the first.
            last = next(n for n in reversed(range(len(rest) + 1)) if holds([*rest[:n], hit, *rest[n:]]))
            unfit = tuple(mark for mark in _MARKS if not holds([*rest[:last], _marked(hit, mark), *rest[last:]]))
            yield _cause(check, recall, memory, depth=last + 1, ignored=unfit)


def _marked(hit: Hit, mark: str) -> Hit:
    return replace(hit, weak=True) if mark == "weak" else replace(hit, outdated=True)


def _cause(check: Check, recall: _Recall, memory: Planted, *, depth: int | None, ignored: tuple[str, ...]) -> Cause:
    memories = tuple(recall.memories.values())
    scenario = Scenario(memories, recall.query, recall.query, recall.scope, recall.k, depth, ignored)
    returned = frozenset(each.id for each in map(recall.identify, recall.hits) if each)
    return Cause(check, scenario, memory, wanted=depth is not None, returned=returned)
