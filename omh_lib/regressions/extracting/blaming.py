"""Finds the recall and the memory behind a failed check, by asking the case's own judge "what if?"."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...running.suite import Check
from ...systems.memory import Hit
from ..scenario import Planted, Scenario
from .ledger import Ledger
from .shrinking import shrink
from .tape import Playback, Replies

_MARKS = ("weak", "outdated")
_QUOTED = 80  # characters of a memory that a check may quote
_NEWEST_TRIED = 50


@dataclass(frozen=True)
class Blame:
    check: Check
    scenario: Scenario  # with all that the store held
    culprit: Planted
    wanted: bool  # it was missing, rather than wrongly there
    returned: frozenset[str]  # the ids that the recall gave


@dataclass(frozen=True)
class _Recall:
    place: int
    query: str
    scope: str
    k: int
    hits: list[Hit]
    ledger: Ledger


class Inquiry:
    def __init__(self, playback: Playback) -> None:
        self._playback, tape = playback, playback.tape
        self._recalls = [
            _Recall(place, call.arguments[0], call.arguments[1], call.arguments[2], call.reply, Ledger(tape[:place]))
            for place, call in enumerate(tape)
            if call.method == "recall" and place >= playback.start_place
        ]

    def blames(self, check: Check) -> Iterator[Blame]:
        if self._outcome(check, {}) is False:
            yield from self._intruders(check)
            for recall in self._recalls:
                yield from self._missing(check, recall)

    def _outcome(self, check: Check, replies: Replies) -> bool | None:
        found = [
            each.held
            for each in self._playback.checks(replies)
            if (each.name, each.expected) == (check.name, check.expected)
        ]
        return False if False in found else True if True in found else None

    def _intruders(self, check: Check) -> Iterator[Blame]:
        """A hit is to blame if the check fails with it as the only hit of any recall, and not with none."""
        silence: dict[int, list[Hit]] = {each.place: [] for each in self._recalls}
        if self._outcome(check, silence) is False:
            return
        for recall in self._recalls:

            def fails_with(hit: Hit, place: int = recall.place) -> bool:
                return self._outcome(check, silence | {place: [hit]}) is False

            for hit in filter(fails_with, recall.hits):
                excuses = tuple(mark for mark in _MARKS if not fails_with(_marked(hit, mark)))
                memory = recall.ledger.identify(hit)
                # Without such a reason, the file would fail on a system that does everything right.
                if memory and (memory.retired or memory.item.scope != recall.scope or "weak" in excuses):
                    yield _blame(check, recall, memory, wanted=False, k=recall.k, ignored=excuses)

    def _missing(self, check: Check, recall: _Recall) -> Iterator[Blame]:
        """A memory is to blame if the check holds once it leads the hits."""

        def holds_with(leaders: Sequence[Hit]) -> bool:
            keys = {each.key for each in leaders}
            hits = [*leaders, *(each for each in recall.hits if each.key not in keys)]
            return self._outcome(check, {recall.place: hits[: max(recall.k, len(recall.hits))]}) is True

        ledger = recall.ledger
        due = [each for each in ledger.memories.values() if not each.retired and each.item.scope == recall.scope]
        hits = {each.id: Hit(ledger.keys.get(each.id, each.id), each.item.text, 1, 1) for each in due}
        quoted = [each for each in due if each.item.text[:_QUOTED] in check.expected]
        for group in filter(None, [quoted, *([each] for each in reversed(due[-_NEWEST_TRIED:]))]):
            if not holds_with([hits[each.id] for each in group]):
                continue
            needed = shrink(group, lambda part: holds_with([hits[each.id] for each in part]))
            for memory in needed:
                hit, others = hits[memory.id], [hits[each.id] for each in needed if each is not memory]
                # A case may ask for five hits and look only at the first.
                padding = [Hit(f"padding-{n}", "") for n in range(recall.k - len(needed))]
                room = next((n for n in range(len(padding), 0, -1) if holds_with([*others, *padding[:n], hit])), 0)
                depth = len(needed) + room
                unfit = tuple(mark for mark in _MARKS if not holds_with([*others, _marked(hit, mark)]))
                yield _blame(check, recall, memory, wanted=True, k=depth, ignored=unfit)
            return


def _marked(hit: Hit, mark: str) -> Hit:
    return replace(hit, weak=True) if mark == "weak" else replace(hit, outdated=True)


def _blame(check: Check, recall: _Recall, memory: Planted, *, wanted: bool, k: int, ignored: tuple[str, ...]) -> Blame:
    scenario = Scenario(tuple(recall.ledger.memories.values()), recall.query, recall.query, recall.scope, k, ignored)
    returned = frozenset(each.id for each in map(recall.ledger.identify, recall.hits) if each)
    return Blame(check, scenario, memory, wanted, returned)
