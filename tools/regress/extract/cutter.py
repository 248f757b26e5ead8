"""Cuts a blamed store down on the real system. Each trial is the file itself, read and run as any other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from omh_lib.instances.instance import Instance
from omh_lib.run.shrinker import shrink

from ..player import play
from ..reader import artifact_of
from ..results import Json
from ..scenario import Planted, scenario_of
from . import Inexpressible
from .artifact import MOST_MEMORIES, Origin, artifact_for
from .blame import Blame

LARGEST_START = 2 * MOST_MEMORIES
_MOST_TRIALS = 500


@dataclass
class Cutter:
    instance: Instance
    blame: Blame
    origin: Origin
    # For each set of ids that was tried: what the recall gave if it failed, or else None.
    trials: dict[frozenset[str], list[str] | None] = field(default_factory=dict)

    def cut(self) -> Json | None:
        """None if the failure doesn't show with storing and recalling alone."""
        start = next((each for each in self._starts() if len(each) <= LARGEST_START and self._fails(each)), None)
        if start is None:
            return None
        memories = self._with_culprit(shrink(start, self._fails))
        if len(memories) > MOST_MEMORIES:
            raise Inexpressible(f"it takes {len(memories)} memories to fail, and a file holds {MOST_MEMORIES}")
        self.instance.start_afresh()  # an emptied store may keep traces of earlier trials
        retrieved = self._trial(memories)
        return None if retrieved is None else artifact_for(self.blame, memories, self.origin, retrieved)

    def _starts(self) -> Iterator[list[Planted]]:
        """Likely parts first, since a whole baseline takes long to load."""
        blame = self.blame
        others = [
            each for each in blame.scenario.memories if each.id not in (blame.culprit.id, blame.culprit.successor)
        ]
        yield []
        yield [each for each in others if each.id in blame.returned]
        yield [each for each in others if each.id in blame.returned or each.item.scope == blame.scenario.scope]
        yield others

    def _with_culprit(self, others: Sequence[Planted]) -> list[Planted]:
        ids = {self.blame.culprit.id, self.blame.culprit.successor, *(each.id for each in others)}
        return [each for each in self.blame.scenario.memories if each.id in ids]

    def _fails(self, others: Sequence[Planted]) -> bool:
        if (ids := frozenset(each.id for each in others)) not in self.trials:
            if len(self.trials) == _MOST_TRIALS:
                raise Inexpressible(f"it needs too many of its memories to be cut down in {_MOST_TRIALS} trials")
            self.instance.empty()
            self.trials[ids] = self._trial(self._with_culprit(others))
        return self.trials[ids] is not None

    def _trial(self, memories: Sequence[Planted]) -> list[str] | None:
        blame = self.blame
        artifact = artifact_of(artifact_for(blame, memories, self.origin))
        self.instance.trace.take()
        retrieved = list(play(scenario_of(artifact, 0, blame.scenario.scope), self.instance).hits)
        if blame.wanted:  # losing to a memory that the case never saw would be another failure
            return retrieved if blame.culprit.id not in retrieved and blame.returned.issuperset(retrieved) else None
        return retrieved if blame.culprit.id in retrieved else None
