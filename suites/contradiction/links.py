"""Finding a contradiction, and what lasts after one is settled. These cases are reported, not gated."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from omh_lib.api import Capability, Case, Check, Dump, Instance, Item, Verdict

from ..invented import word
from .pairs import PAIRS, Pair


@dataclass(frozen=True)
class Sightings:
    """Where something that should go was seen."""

    before: list[str]
    after: list[str]
    refusal: str | None


@dataclass(frozen=True, kw_only=True)
class _PairCase:
    id: str
    pair: Pair

    @property
    def scope(self) -> str:
        return self.id.replace(":", "-")

    def write(self, instance: Instance, old: Item | None = None) -> tuple[str, str]:
        first = instance.plant([old or Item(self.pair.old, self.scope)])[0]
        return first, instance.store(self.pair.new, self.scope)


@dataclass(frozen=True, kw_only=True)
class Scan(_PairCase, Case[bool]):
    """The ordinary scan, with no query to guide it, links a new pair in a store that is already large."""

    def drive(self, instance: Instance) -> bool:
        return frozenset(self.write(instance)) in instance.memory.link(self.scope, None)

    def judge(self, seen: bool) -> Verdict:
        return Verdict([Check("linked", seen, f"a link from {self.pair.new!r} to {self.pair.old!r}", "none was made")])


@dataclass(frozen=True, kw_only=True)
class _Aftermath(_PairCase, Case[Sightings]):
    unwanted: str

    def judge(self, seen: Sightings) -> Verdict:
        if seen.refusal:
            return Verdict([Check("aftermath", False, "each step to be accepted", seen.refusal)])
        if not (seen.before or seen.after):
            return Verdict(not_applicable="The state that this case starts from could not be brought about.")
        return Verdict([Check.absent("aftermath", self.unwanted, seen.after, shown=bool(seen.before))])


class RejectedDeadEnd(_Aftermath):
    def drive(self, instance: Instance) -> Sightings:
        memory, name = instance.memory, word(self.id)
        keys = self.write(instance, Item(self.pair.old, self.scope, effort=3, dead_end=name))
        memory.link(self.scope, self.pair.new)
        before = memory.warnings(name, self.scope)
        refusal = memory.reject(*keys).refusal
        return Sightings(before, memory.warnings(name, self.scope), refusal)


class OrphanedLink(_Aftermath):
    """Only one side of a linked pair is restored, so the briefing warns of a memory that isn't there."""

    def drive(self, instance: Instance) -> Sightings:
        memory = instance.memory
        gone, survivor = self.write(instance)
        if frozenset((gone, survivor)) not in memory.link(self.scope, self.pair.new):
            return Sightings([], [], "The scan did not link the pair.")
        record = memory.backup().memories[survivor]
        steps = [
            *(memory.forget(key, self.scope) for key in (gone, survivor)),
            memory.restore(Dump({survivor: record})),
        ]
        before = [part for part in memory.briefing(self.scope) if gone in part]
        steps.append(memory.maintain(self.scope))
        after = [part for part in memory.briefing(self.scope) if gone in part]
        return Sightings(before, after, next((step.refusal for step in steps if not step.ok), None))


class RestoredLoser(_Aftermath):
    """A backup from before the resolution comes back with a later date, as from a host whose clock is ahead."""

    def drive(self, instance: Instance) -> Sightings:
        memory = instance.memory
        old, new = self.write(instance)
        memory.link(self.scope, self.pair.new)

        def served() -> list[str]:
            return [
                hit.text for hit in memory.recall(self.pair.old, self.scope, 5) if hit.key == old and not hit.outdated
            ]

        before, backup = served(), memory.backup()
        refusal = memory.resolve(old, new).refusal
        refusal = refusal or memory.restore(replace(backup, memories={old: backup.memories[old]}), newer=True).refusal
        return Sightings(before, served(), refusal)


def cases() -> Iterator[Case[Any]]:
    negated, retracted = (next(pair for pair in PAIRS if pair.category == kind) for kind in ("polarity", "retraction"))
    links = frozenset({Capability.LINK})
    yield Scan(id="scan:negation", category="scan", needs=links, pair=negated)
    yield Scan(id="scan:change-of-value", category="scan", needs=links, pair=retracted)
    settles = links | {Capability.RESOLVE}
    yield RejectedDeadEnd(
        id="aftermath:rejected-dead-end",
        category="aftermath",
        needs=links | {Capability.REJECT, Capability.DEAD_ENDS},
        pair=negated,
        unwanted="warning from a memory that was rejected",
    )
    yield OrphanedLink(
        id="aftermath:orphaned-link",
        category="aftermath",
        needs=settles | {Capability.BACKUP, Capability.BRIEFING, Capability.MAINTENANCE, Capability.DELETE},
        pair=negated,
        unwanted="warning of a conflict with a missing memory, after maintenance",
    )
    yield RestoredLoser(
        id="aftermath:restored-loser",
        category="aftermath",
        needs=settles | {Capability.BACKUP},
        pair=negated,
        unwanted="superseded statement served as current after a restore",
    )
