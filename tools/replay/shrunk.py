"""Turns a recorded case into the smallest sequence that still fails."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from omh_lib.api import Capability, Instance, RunError
from omh_suites.explore import steps as s
from omh_suites.explore.findings import Failure, investigate
from omh_suites.explore.generator import ROUNDS
from omh_suites.explore.player import Player, reset

from .blame import blames
from .recorded import Inexpressible, Recorded
from .tape import Playback
from .transcript import Transcript

_MOST_BLAMES = 4


def shrunk(recorded: Recorded, seconds: float) -> tuple[Failure, s.SequenceFile]:
    """Raises Inexpressible."""
    with Instance(recorded.plan.system, recorded.plan.profile) as instance:
        instance.budget = recorded.recording.budget
        instance.start()
        for steps in _candidates(recorded):
            if player := _failing(instance, steps):
                expected = steps[-1].expect
                failure = investigate(instance, player, seconds, pinned=bool(expected and expected.hides is None))
                needs = sorted(_loading(failure.steps, instance))
                file = failure.file(f"{recorded.system}, {recorded.suite} {recorded.case.id}", needs)
                check = recorded.failed[0]
                return failure, file.but(title=f"Expected {check.expected}"[:200]) if expected else file
    raise Inexpressible(
        f"its check {recorded.failed[0].name} doesn't come down to an answer that the oracle can judge, that shows a "
        "memory which it shouldn't, or that lacks a live one"
    )


def _loading(steps: list[s.Step], instance: Instance) -> set[Capability]:
    """What the system needs in order to heed the fields of the loaded items, of all that this one has."""
    fields = {
        "age_days": Capability.BACKDATE,
        "dead_end": Capability.DEAD_ENDS,
        "derived_from": Capability.DERIVED,
        "expires_in_days": Capability.ARTICLES,
    }
    items = [item for step in steps if isinstance(step, s.Load) for item in step.items or ()]
    return {need for name, need in fields.items() if instance.can(need) and any(getattr(each, name) for each in items)}


def _candidates(recorded: Recorded) -> Iterator[list[s.Step]]:
    """First the steps up to each answer that the case's judge blames. Then all of them, for the oracle to judge."""
    tape, profile = recorded.recording.tape, recorded.plan.profile
    found, racing = [], len({(each.thread, each.instance) for each in tape}) > 1
    # A case that sets the model's mood watches the gateway as it goes, which a tape can't play back.
    if not racing and all(each.method != "set_model" for each in tape):
        with Playback(recorded.recording, recorded.case, recorded.start) as playback:
            found = list(islice((each for check in recorded.failed for each in blames(playback, check)), _MOST_BLAMES))
    for blame in found:
        # Without what the suite began with, which is slow to load, and then with it.
        for first in dict.fromkeys((recorded.start, 0)):
            transcript = Transcript(tape[first : blame.place + 1], profile, {blame.key or ""})
            *steps, last = transcript.steps()
            if blame.key is None or blame.key in transcript.names:
                expect = blame.expect.but(memory=transcript.names.get(blame.key or ""))
                if isinstance(last, s.Get):  # of several, each in a step of its own
                    steps, last = [*steps, last], s.Get(memory=expect.memory or "")
                yield [*steps, s.Scan(expect=expect) if tape[blame.place].method == "scan" else last.but(expect=expect)]
    for first in dict.fromkeys(() if recorded.only_check and not racing else (recorded.start, 0)):
        transcript = Transcript(tape[first:], profile, set())
        steps = transcript.steps()
        steps = [each for each in steps if not isinstance(each, s.Call) or each.method in s.KNOWN_CALLS]
        # The oracle holds a search to a memory's own text, and the case may have asked in other words.
        if any(isinstance(each, s.Model) for each in steps):
            finds = [s.Find(memory=each.name) for each in steps if isinstance(each, s.Write)]
            steps += [s.Model(mood="normal"), *finds]
        yield steps


def _failing(instance: Instance, steps: list[s.Step]) -> Player | None:
    for _ in range(2 * ROUNDS if s.races(steps) else 1):
        reset(instance)
        with suppress(RunError):
            if (player := Player(instance).play(steps)).violation:
                return player
        instance.trace.raise_problem()
    return None
