"""Turns a failed sequence into a finding: shrunk, confirmed on a new instance, and grouped with others of its cause."""

import json
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from omh_lib.api import Capability, Finding, Instance, Record, RunError
from omh_lib.common.text import listed

from . import script
from . import steps as s
from .generator import ROUNDS
from .player import Player, reset
from .script_places import Unscriptable
from .shrinking import ODDITIES, Shrinking, Steps, traits
from .story import describe, outcome

_TRIAL_SECONDS = 0.5  # after which a race that is slow to play gets fewer rounds
_MEASURING_SECONDS = 4
_SYMPTOMS = {
    "served:deleted": "A deleted memory is still served",
    "served:replaced": "A replaced text is still served",
    "served:expired": "An expired memory is still served",
    "served:foreign": "A search gives another scope's memory",
    "served:unknown": "A memory is served that no write made",
    "served:changed": "A memory comes back with another text",
    "served:unindexed": "A search finds a memory that was put with no index",
    "served:old-index": "A memory is still indexed by its key's old text",
    "served:twice": "A search gives one memory twice",
    "served:limit": "A search gives more hits than it was asked for",
    "served:count": "The store holds more memories than it should",
    "kept:acknowledged": "A write is acknowledged and lost when the model fails",
    "kept:search": "A search doesn't find a live memory",
    "kept:get": "`get` doesn't give a live memory",
    "kept:export": "An export lacks a live memory",
    "kept:count": "The store holds fewer memories than it should",
    "kept:metadata": "A memory has the wrong metadata",
    "kept:pages": "The pages of a search skip or repeat hits",
    "kept:restore": "A backup can't be restored",
    "kept:answers": "The store stops answering",
    "apart:search": "A search no longer finds what it found",
    "apart:refusal": "A write is refused for a copy that is deleted or in another scope",
    "order:refused": "A refused write is stored",
    "order:one-way": "Reads show a store that no order of the changes would leave",
    "sent:deleted": "A text is still sent to the model",
    "sent:foreign": "One scope's text is sent to the model for another",
    "sent:traced": "A trace still shows a text",
    "sent:traced-foreign": "A trace shows another scope's text",
    "expected": "An answer is not what its case expects",
}
_AFTER = {
    "update": "an update",
    "delete": "a deletion",
    "delete-scope": "deleting a scope",
    "maintain": "maintenance",
    "restore": "a restore",
    "restart": "a restart",
    "kill": "SIGKILL",
    "burst": "overlapping calls",
    "load": "a bulk load",
}
# Checks that see the same loss, or the same leftover, by different reads.
_ONE_SIGHT = (
    *("kept:search", "kept:get", "kept:export", "kept:count", "kept:answers", "apart:search"),
    *("served:deleted", "served:replaced", "served:count", "order:one-way"),
)


@dataclass(frozen=True)
class Cause:
    sight: str  # the kind of wrong answer
    traits: Sequence[str]  # what it takes to get there
    minimal: bool

    def explains(self, other: "Cause") -> bool:
        """Whether another failure looks like this one again. Until one is fully shrunk, its oddities may not matter."""
        needed = {each for each in self.traits if self.minimal or each not in ODDITIES}
        takes_more = other.minimal and other.traits and not self.traits
        return self.sight == other.sight and needed <= set(other.traits) and not takes_more


@dataclass
class Failure:
    """A sequence that failed, as far as it was played."""

    player: Player
    shown: tuple[int, int] | None = None  # on a new instance, in how many rounds of how many
    minimal: bool | None = None  # None if no shrinking was tried
    script: str | None = None
    why_no_script: str = ""

    @property
    def steps(self) -> Steps:
        return [turn.step for turn in self.player.turns]

    @property
    def check(self) -> str:
        assert self.player.violation
        return self.player.violation.check

    @property
    def cause(self) -> Cause:
        lost = (self.player.violation and self.player.violation.missing) or self.check == "served:changed"
        one_sight = self.check in _ONE_SIGHT or s.races(self.steps)  # a race does different harm each time
        sight = ("lost" if lost else "left") if one_sight else self.check
        return Cause(sight, traits(self.steps), bool(self.minimal))

    @property
    def defect(self) -> dict[str, Any]:
        """By which a known gap recognises it in any sequence. What else a race keeps after shrinking is chance."""
        cause, racing = self.cause, s.races(self.steps)
        needs = [each for each in cause.traits if not racing or each in ("burst", "kill", "restart")]
        return {"kind": cause.sight, "needs": needs, "exact": cause.minimal, "intermittent": racing}

    def is_repeated_by(self, player: Player) -> bool:
        if player.violation and s.races(self.steps):
            return Failure(player).cause.sight == self.cause.sight
        return player.violation is not None and player.violation.check == self.check

    @property
    def title(self) -> str:
        kinds = dict.fromkeys(step.kind for step in self.steps)
        causes = [_AFTER[kind] for kind in (["burst"] if self.cause.traits == ["burst"] else kinds) if kind in _AFTER]
        return _SYMPTOMS[self.check] + (f" after {listed(causes)}" if 0 < len(causes) <= 3 else "")

    @property
    def story(self) -> list[tuple[str, str]]:
        assert self.player.violation
        named = {name for step in s.flat(self.steps) for name in s.used_by(step)}
        lines = [(describe(turn.step, named), outcome(turn.operations)) for turn in self.player.turns]
        return [*lines[:-1], (lines[-1][0], self.player.violation.problem)]

    @property
    def note(self) -> str:
        shown, rounds = self.shown or (1, 1)
        remarks = [
            f"It showed in {shown} of {rounds} rounds." if rounds > 1 and shown else "",
            "" if shown else "It didn't show again on a new instance.",
            "The time for shrinking it ran out." if self.minimal is False else "",
            self.why_no_script,
        ]
        return " ".join(filter(None, remarks))

    def leave_as_evidence(self, instance: Instance) -> None:
        """Makes these operations the case's, in place of all the trials."""
        instance.trace.operations = [operation for turn in self.player.turns for operation in turn.operations]
        instance.trace.calls = [call for operation in instance.trace.operations for call in operation.calls]

    def file(self, found: str, needs: Sequence[Capability] = ()) -> s.SequenceFile:
        steps = self.steps
        if not any(step.reads or step.expect for step in s.flat(steps)):  # a refusal or a restart was what went wrong
            steps.append(s.Count())
        return s.SequenceFile(
            format="omh-sequence-1", title=self.title, found=found, needs=[*needs], rounds=self.rounds, steps=steps
        )

    @property
    def rounds(self) -> int:
        """Enough to show it in 19 replays of 20, should it be half as common as it seemed."""
        shown, rounds = self.shown or (1, 3)
        share = max(shown, 0.5) / rounds / 2
        return min(max(math.ceil(math.log(0.05, 1 - share)), ROUNDS), s.MOST_ROUNDS) if s.races(self.steps) else 1

    def fields(self, found: str) -> dict[str, Any]:
        """For the record. A cluster's workers write no files, so it carries their contents."""
        about: dict[str, Any] = {"title": self.title, "story": self.story, "note": self.note}
        about |= {"cause": asdict(self.cause), "confirmed": bool(self.shown and self.shown[0])}
        return {"finding": about, "defect": self.defect, "sequence": self.file(found).data(), "script": self.script}


def rounds_of(steps: Sequence[s.Step]) -> int:
    """A kill takes a restart, which is too slow to repeat."""
    return ROUNDS if any(step.kind == "burst" for step in steps) else 1


def investigate(
    instance: Instance, failed: Player, seconds: float, *, pinned: bool = False, known: Sequence[Cause] = ()
) -> Failure:
    """Shrinks for about so many seconds, and confirms the result on a new instance, unless its cause is `known`."""
    original = Failure(failed)
    try:
        # An emptied store may keep traces of earlier trials. If the result rests on those, each gets a new store.
        for afresh in (False, True):
            small = _shrunk(instance, original, seconds, afresh=afresh, pinned=pinned)
            if any(each.explains(small.cause) for each in known):
                return small
            if confirmed := _confirmed(instance, small):
                return replace(confirmed, minimal=small.minimal)
            if small.steps == original.steps or not (confirmed := _confirmed(instance, original)):
                return replace(original, shown=(0, 1))
            original = confirmed
            if s.races(original.steps):
                break
        return original
    finally:
        reset(instance)


def _shrunk(instance: Instance, failure: Failure, seconds: float, *, afresh: bool, pinned: bool) -> Failure:
    deadline, smallest = time.monotonic() + seconds, failure.player

    def fails(steps: Steps) -> Steps | None:
        nonlocal smallest
        # A race has to show twice, or it would be shrunk until it hardly ever does.
        rounds, shown, started = rounds_of(steps), 0, time.monotonic()
        for played in range(1, rounds + 1):
            instance.start_afresh() if afresh else reset(instance)
            with suppress(RunError):
                player = Player(instance).play(steps)
                shown += 1 if failure.is_repeated_by(player) else 0
            if shown == min(rounds, 2):
                smallest = player
                return [turn.step for turn in player.turns]
            too_rare = played >= 3 + shown and time.monotonic() > started + _TRIAL_SECONDS
            if too_rare or time.monotonic() > deadline or instance.cancelled.is_set():
                break
        return None

    shrinking = Shrinking(failure.steps, fails, deadline, failure.player.culprits(), pinned)
    shrinking.run()
    return Failure(smallest, minimal=shrinking.finished)


def _confirmed(instance: Instance, failure: Failure) -> Failure | None:
    with instance.another() as fresh:
        return repeat(fresh, failure.steps, ROUNDS if s.races(failure.steps) else 1, failure)[0]


def repeat(
    fresh: Instance, steps: Steps, rounds: int, earlier: Failure | None = None
) -> tuple[Failure | None, set[str]]:
    """Starts an instance, plays the rounds, and makes the script of the first that fails. Also gives what held.

    With an `earlier` failure, only its like counts, and an error is just a round that didn't show it.
    """
    trace, failure, shown, held = fresh.trace, None, 0, set[str]()
    trace.rewind()
    trace.wired = True
    try:
        fresh.start()
        start = trace.operations[-1]
        for number in range(rounds):
            if earlier and failure and time.perf_counter() > start.end + _MEASURING_SECONDS:
                rounds = number
                break
            if number:
                reset(fresh)
            with suppress(*[RunError] if earlier else []):
                player = Player(fresh).play(steps)
                held |= player.checker.held
                if earlier.is_repeated_by(player) if earlier else player.violation:
                    shown += 1
                    if failure is None:
                        failure, trace.wired = Failure(player), False
        if failure:
            failure.shown = shown, rounds
            try:
                failure.script = script.standalone(
                    fresh, start, failure.player, failure.title, failure.story, failure.rounds
                )
            except Unscriptable as why:
                failure.why_no_script = f"There is no standalone script: {why}."
        return failure, held
    finally:
        trace.wired = False


def grouped(records: Sequence[Record]) -> tuple[list[Finding], dict[str, str]]:
    """One finding for each cause, told by its shortest case, and their files by name."""

    def cause(record: Record) -> Cause:
        return Cause(**record.fields["finding"]["cause"])

    def clearest(record: Record) -> tuple[object, ...]:
        size = len(cause(record).traits), len(json.dumps(record.fields["sequence"]["steps"]))
        return not record.fields["finding"]["confirmed"], not cause(record).minimal, *size, record.case_id

    groups: list[list[Record]] = []
    for record in sorted((each for each in records if "finding" in each.fields), key=clearest):
        if home := next((group for group in groups if cause(group[0]).explains(cause(record))), None):
            home.append(record)
        else:
            groups.append([record])
    findings, files = [], {}
    for number, group in enumerate(groups, 1):
        fields, name = group[0].fields, f"finding-{number}"
        files[f"{name}.json"] = s.SequenceFile.model_validate(fields["sequence"]).text()
        files |= {f"{name}.py": fields["script"]} if fields.get("script") else {}
        findings.append(
            Finding(
                title=fields["finding"]["title"],
                cases=[group[0].case_id, *sorted(each.case_id for each in group[1:])],
                steps=[(did, came) for did, came in fields["finding"]["story"]],
                note=fields["finding"]["note"],
                sequence=f"{name}.json",
                script=f"{name}.py" if fields.get("script") else None,
            )
        )
    return findings, files
