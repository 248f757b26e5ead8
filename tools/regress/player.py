"""Plays a scenario on a running system, and turns its hits into an observation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

from omh_lib.instances.instance import Instance
from omh_lib.instances.memory import Capability, Hit, Outcome
from omh_lib.instances.system import Profile

from .formats import version1, version2
from .formats.decision_run import Memory
from .scenario import Planted, Retirement, Scenario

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
    """On an empty store."""
    stage, oldest_first = _Stage(instance, scenario.scope), sorted(scenario.memories, key=lambda m: -m.item.age_days)
    for remembered, group in groupby(oldest_first, key=lambda each: each.remembered):
        stage.store(list(group), remembered=remembered)
    for memory in oldest_first:
        if memory.retired and memory.id in stage.keys:
            stage.retire(memory, next((each for each in scenario.memories if each.id == memory.successor), None))
    hits = instance.memory.recall(scenario.query, scenario.scope, scenario.k)
    named: dict[str, Hit] = {}
    for number, hit in enumerate(hits[: scenario.depth], 1):
        if not any(getattr(hit, mark) for mark in scenario.ignored):
            named.setdefault(stage.identify(hit, scenario.memories) or f"unknown-hit-{number}", hit)
    return Recalled(named, bool(hits) or _finds_a_sentinel(instance, scenario.scope), stage.refusals)


def _finds_a_sentinel(instance: Instance, scope: str) -> bool:
    key = instance.memory.remember(_SENTINEL, scope).key
    return key is not None and instance.settle(key, _SENTINEL, scope)


@dataclass
class _Stage:
    instance: Instance
    scope: str
    keys: dict[str, str] = field(default_factory=dict)  # by id, of the memories that stand
    ids: dict[str, str] = field(default_factory=dict)  # by key, of all that were ever stored
    refusals: list[str] = field(default_factory=list)

    def store(self, memories: Sequence[Planted], *, remembered: bool) -> None:
        system, items = self.instance.memory, [each.item for each in memories]
        outcomes = [system.remember(i.text, i.scope or self.scope) for i in items] if remembered else system.load(items)
        for memory, outcome in zip(memories, outcomes, strict=True):
            self._written(memory, outcome)

    def _written(self, memory: Planted, outcome: Outcome) -> None:
        self._note(memory, outcome)
        if outcome.key:
            self.keys[memory.id], self.ids[outcome.key] = outcome.key, memory.id
            if self.instance.profile.settle_seconds:
                self.instance.settle(outcome.key, memory.item.text, memory.item.scope or self.scope)

    def _note(self, memory: Planted, outcome: Outcome) -> None:
        if outcome.refusal:
            self.refusals.append(f"{memory.id}: {outcome.refusal}")

    def retire(self, old: Planted, new: Planted | None) -> None:
        """Tells the system in its own way, as the contradiction suite does."""
        system, key, scope = self.instance.memory, self.keys.pop(old.id), old.item.scope or self.scope
        new = new if new and new.id in self.keys else None
        way = next(filter(self.instance.can, _ways(old, successor=new is not None)), None)
        if new and way is Capability.RESOLVE:
            if self.instance.can(Capability.LINK) and frozenset((key, self.keys[new.id])) not in system.link(
                scope, None
            ):
                system.link(scope, new.item.text)
            self._note(old, system.resolve(key, self.keys[new.id]))
        elif new and way is Capability.UPDATE:
            if self.instance.can(Capability.DELETE):  # or the update would leave the new statement there twice
                self._note(new, system.forget(self.keys[new.id], scope))
            self._written(new, system.update(key, new.item.text, scope))
        elif way:
            self._note(old, system.archive(key, scope) if way is Capability.ARCHIVE else system.forget(key, scope))

    def identify(self, hit: Hit, memories: Sequence[Planted]) -> str | None:
        """The text decides first: an updated key may still serve the old one. A fact stands for its source."""
        by_key, by_text = self.ids.get(hit.source or hit.key), [m.id for m in memories if m.item.text == hit.text]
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
