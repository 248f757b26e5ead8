"""Makes the smallest regression file that fails as a recorded case does."""

import threading
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from omh_lib.artifacts.models import moment
from omh_lib.artifacts.reader import Run
from omh_lib.instances.instance import Instance

from ...replay.recorded import Inexpressible, Recorded
from ...replay.tape import Playback
from ..formats.rules import Broken
from ..results import Json
from .artifact import Origin
from .causes import Cause, CauseFinder
from .shrinker import LARGEST_START, Shrinker

_MOST_CAUSES = 5


@dataclass(frozen=True)
class Extract:
    artifact: Json
    check: str
    memories_before: int
    trials: int


def extract(run: Run, recorded: Recorded) -> Extract:
    """Raises Inexpressible."""
    now, started = datetime.now(UTC).replace(microsecond=0), moment(run.manifest.started_at).astimezone(UTC)
    origin = Origin(recorded.system, recorded.suite, recorded.case.id, run.manifest.name, started, now)
    causes = _causes(recorded)
    with Instance(recorded.plan.system, recorded.plan.profile) as instance:
        instance.start()
        return _shrink(instance, causes, origin)


def _causes(recorded: Recorded) -> list[Cause]:
    if recorded.plan.system.chat_model:
        raise Inexpressible("its system has a model, whose wording and requests a file can't hold")
    for operation in recorded.recording.tape[recorded.start :]:
        if operation.thread != threading.get_ident():
            raise Inexpressible("it makes several calls at once")
        if operation.instance:
            raise Inexpressible("it needs a second instance")
        if operation.method in ("restart", "start_afresh", "kill", "scan"):
            raise Inexpressible("it restarts the system")
    with Playback(recorded.recording, recorded.case, recorded.start) as playback:
        finder = CauseFinder(playback)
        causes = list(islice((cause for check in recorded.failed for cause in finder.causes(check)), _MOST_CAUSES))
    if not causes:
        raise Inexpressible(
            f"its check {recorded.failed[0].name} doesn't come down to a recall that misses a stored memory, or that "
            "returns a deleted, archived, replaced, foreign or unrelated one"
        )
    return causes


def _shrink(instance: Instance, causes: list[Cause], origin: Origin) -> Extract:
    trials = 0
    for cause in causes:
        shrinker = Shrinker(instance, cause, origin)
        try:
            artifact = shrinker.smallest()
        except Broken as broken:
            raise Inexpressible(f"the file would not be valid ({broken})") from None
        trials += len(shrinker.trials)
        if artifact:
            return Extract(artifact, cause.check.name, len(cause.scenario.memories), trials)
    large = len(causes[0].scenario.memories) > LARGEST_START
    needs = (f"more than {LARGEST_START:,} memories, or " if large else "") + "a step that a file can't hold"
    raise Inexpressible(
        f"its check {causes[0].check.name} holds when the memories are only stored, so it needs {needs}"
    )
