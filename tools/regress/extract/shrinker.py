"""Cuts the store of a cause down on the real system. Each trial is the file itself, read and run as any other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from omh_lib.instances.instance import Instance
from omh_lib.run.shrinker import shrink

from ...replay.recorded import Inexpressible
from ..player import play
from ..reader import artifact_of
from ..results import Json
from ..scenario import Planted, scenario_of
from .artifact import MOST_MEMORIES, Origin, artifact_for
from .causes import Cause

LARGEST_START = 2 * MOST_MEMORIES
_MOST_TRIALS = 500


@dataclass
class Shrinker:
    instance: Instance
    cause: Cause
    origin: Origin
    # For each set of ids that was tried: what the recall gave if it failed, or else None.
    trials: dict[frozenset[str], list[str] | None] = field(default_factory=dict)

    def smallest(self) -> Json | None:
        """The smallest file that fails. None if storing and recalling alone don't show the failure."""
        start = next((each for each in self._starts() if len(each) <= LARGEST_START and self._fails(each)), None)
        if start is None:
            return None
        memories = self._with_culprit(shrink(start, self._fails))
        if len(memories) > MOST_MEMORIES:
            raise Inexpressible(f"it takes {len(memories)} memories to fail, and a file holds {MOST_MEMORIES}")
        self.instance.start_afresh()  # an emptied store may keep traces of earlier trials
        retrieved = self._trial(memories)
        return None if retrieved is None else artifact_for(self.cause, memories, self.origin, retrieved)

    def _starts(self) -> Iterator[list[Planted]]:
        """Yields sets of memories to start from, the likeliest first, since a whole baseline takes long to load."""
        cause = self.cause
        others = [
            each for each in cause.scenario.memories if each.id not in (cause.culprit.id, cause.culprit.successor)
        ]
        yield []
        yield [each for each in others if each.id in cause.returned]
        yield [each for each in others if each.id in cause.returned or each.item.scope == cause.scenario.scope]
        yield others

    def _with_culprit(self, others: Sequence[Planted]) -> list[Planted]:
        ids = {self.cause.culprit.id, self.cause.culprit.successor, *(each.id for each in others)}
        return [each for each in self.cause.scenario.memories if each.id in ids]

    def _fails(self, others: Sequence[Planted]) -> bool:
        if (ids := frozenset(each.id for each in others)) not in self.trials:
            if len(self.trials) == _MOST_TRIALS:
                raise Inexpressible(f"it needs too many of its memories to be cut down in {_MOST_TRIALS} trials")
            self.instance.empty()
            self.trials[ids] = self._trial(self._with_culprit(others))
        return self.trials[ids] is not None

    def _trial(self, memories: Sequence[Planted]) -> list[str] | None:
        cause = self.cause
        artifact = artifact_of(artifact_for(cause, memories, self.origin))
        self.instance.trace.take()
        retrieved = list(play(scenario_of(artifact, 0, cause.scenario.scope), self.instance).hits)
        if cause.wanted:  # losing to a memory that the case never saw would be another failure
            return retrieved if cause.culprit.id not in retrieved and cause.returned.issuperset(retrieved) else None
        return retrieved if cause.culprit.id in retrieved else None
