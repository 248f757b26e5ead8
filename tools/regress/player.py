"""Plays a scenario on a running system, and turns its hits into an observation."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby

from omh_lib.instances.instance import Instance
from omh_lib.instances.memory import Capability, Hit
from omh_lib.instances.system import Profile
from omh_lib.run.oracle import Entry, Oracle, Retirement

from .formats import version1, version2
from .formats.decision_run import Memory
from .scenario import Planted, Scenario

_SENTINEL = "The sentinel lantern hangs at gate vorbeka7."
# The first of these that a system has is used.
_WAYS: dict[Retirement, tuple[Capability, ...]] = {
    "superseded": (Capability.RESOLVE, Capability.UPDATE, Capability.ARCHIVE, Capability.DELETE),
    "archived": (Capability.ARCHIVE, Capability.DELETE),
    "deleted": (Capability.DELETE,),
}


@dataclass(frozen=True)
class Recalled:
    hits: dict[str, Hit]  # by the id of the memory, best first
    shown: bool  # the search gave something, so what it left out is really absent
    refusals: list[str]


def obstacle(scenario: Scenario, profile: Profile) -> str | None:
    for each in scenario.memories:
        if each.retired and not profile.capabilities.intersection(_ways(each, successor=each.successor is not None)):
            return f"The system has no way to be told that a memory is {each.retired}."
    return None


def _ways(memory: Planted, *, successor: bool) -> tuple[Capability, ...]:
    assert memory.retired
    return _WAYS["archived" if memory.retired == "superseded" and not successor else memory.retired]


def play(scenario: Scenario, instance: Instance) -> Recalled:
    """Stores and retires the scenario's memories in an empty store, and makes its recall."""
    player, oldest_first = _Player(instance, scenario.scope), sorted(scenario.memories, key=lambda m: -m.item.age_days)
    for remembered, group in groupby(oldest_first, key=lambda each: each.remembered):
        player.store(list(group), remembered=remembered)
    stored = {name for entry, name in player.ids.items() if entry.key}
    standing = {each.id: each for each in oldest_first if each.id in stored}
    for memory in oldest_first:
        if memory.retired and standing.pop(memory.id, None):
            player.retire(memory, standing.get(memory.successor or ""))
    hits = instance.memory.recall(scenario.query, scenario.scope, scenario.k)
    named: dict[str, Hit] = {}
    for number, hit in enumerate(hits[: scenario.depth], 1):
        if not any(getattr(hit, mark) for mark in scenario.ignored):
            named.setdefault(player.identify(hit, scenario.memories) or f"unknown-hit-{number}", hit)
    return Recalled(named, bool(hits) or _finds_a_sentinel(instance, scenario.scope), player.refusals())


def _finds_a_sentinel(instance: Instance, scope: str) -> bool:
    key = instance.memory.remember(_SENTINEL, scope).key
    return key is not None and instance.settle(key, _SENTINEL, scope)


@dataclass
class _Player:
    instance: Instance
    scope: str
    oracle: Oracle = field(default_factory=Oracle)
    ids: dict[Entry, str] = field(default_factory=dict)  # the scenario's id for each of the oracle's entries

    def store(self, memories: Sequence[Planted], *, remembered: bool) -> None:
        with self._writing(memories):
            if remembered:
                for each in memories:
                    self.instance.memory.remember(each.item.text, each.item.scope or self.scope)
            else:
                self.instance.memory.load([each.item for each in memories])

    def retire(self, old: Planted, new: Planted | None) -> None:
        """Tells the system in its own way, as the contradiction suite does."""
        key, scope, ways = self.key(old), old.item.scope or self.scope, _ways(old, successor=new is not None)
        way = next(filter(self.instance.can, ways), None)
        with self._writing([new] if new and way is Capability.UPDATE else []):
            if new and way:
                scans = (None, new.item.text) if way is Capability.RESOLVE else ()
                self.instance.supersede(key, self.key(new), new.item.text, scope, ways=[way], scans=scans)
            elif way:
                self.instance.retire(key, scope, way)

    @contextmanager
    def _writing(self, memories: Sequence[Planted]) -> Iterator[None]:
        """Gives the block's operations to the oracle, and waits until the memories that it writes are searchable."""
        trace, known = self.instance.trace, len(self.oracle.entries)
        first = len(trace.operations)
        yield
        for operation in trace.operations[first:]:
            self.oracle.apply(operation)
        for entry, memory in zip(self.oracle.entries[known:], memories, strict=True):
            self.ids[entry] = memory.id
            if entry.key and self.instance.profile.settle_seconds:
                self.instance.settle(entry.key, memory.item.text, memory.item.scope or self.scope)

    def key(self, memory: Planted) -> str:
        """The key that it was last stored under."""
        return next(each.key for each, name in reversed(self.ids.items()) if name == memory.id and each.key)

    def refusals(self) -> list[str]:
        return [f"{self.ids[entry]}: {refusal}" for entry, refusal in self.oracle.unacknowledged if refusal]

    def identify(self, hit: Hit, memories: Sequence[Planted]) -> str | None:
        """The id of the memory that a hit shows. The text decides first, and a fact stands for its source."""
        holder = self.oracle.holder(hit.source or hit.key)
        by_key, by_text = self.ids[holder] if holder else None, [m.id for m in memories if m.item.text == hit.text]
        return by_text[0] if by_text and by_key not in by_text else by_key


def version1_observation(recalled: Recalled, answer: str) -> version1.Observation:
    return {"answer": answer, "retrievedMemoryIds": list(recalled.hits), "loadedMemoryIds": list(recalled.hits)}


def version2_observation(recalled: Recalled, answer: str, scenario: Scenario, variant: str) -> version2.Observation:
    declared = {each.id: each.declared for each in scenario.memories}
    return {
        "variantId": variant,
        "memories": [_as_seen(name, hit, declared.get(name)) for name, hit in recalled.hits.items()],
        "selectedMemoryIds": list(recalled.hits),
        "loadedMemoryIds": list(recalled.hits),
        "forcedMemoryIds": [],
        "answer": answer,
    }


def _as_seen(name: str, hit: Hit, declared: Memory | None) -> Memory:
    memory = Memory(
        id=name,
        content=hit.text,
        value=hit.text,
        status="unknown",
        tier="unknown",
        scope="unknown",
        evidence="observed",
    )
    if declared:
        memory = declared.copy()
        memory["evidence"] = "mapped"
    if hit.outdated:
        memory["status"] = "superseded"
    return memory
