"""Finding a contradiction, and what lasts after one is settled. These cases are reported, not gated."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from omh_lib.api import BriefingSections, Capability, Case, Check, Dump, Instance, Item, SessionHook, Verdict

from ..feed import feed_problem, write_past_filter
from ..invented import word
from .pairs import PAIRS, SCAN_PAIRS, Pair

_NO_START = Verdict(not_applicable="The state that this case starts from could not be brought about.")
# About other things than the gated cases: a scan by query reads only the nearest memories of all scopes.
_UPKEEP = Pair(
    category="polarity",
    register="personal",
    old="Always lock the garden gate at night.",
    new="Never lock the garden gate, as the milkman needs it open.",
)
_PLACES = {"aftermath:briefing": "the briefing", "aftermath:session_start": "the start of a session"}
_CROWDED = replace(
    _UPKEEP, old="I always cycle to the swimming pool.", new="I never cycle to the pool, as it is uphill."
)


@dataclass(frozen=True)
class Sightings:
    """Where something that should go was seen, by check."""

    before: dict[str, list[str]]
    after: dict[str, list[str]]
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
        second = instance.key_of(write_past_filter(instance, self.pair.new, self.scope), self.pair.new)
        instance.settle(second, self.pair.new, self.scope)
        return first, second


@dataclass(frozen=True, kw_only=True)
class Scan(_PairCase, Case[bool]):
    """The ordinary scan, with no query to guide it, links a new pair in a store that is already large."""

    def drive(self, instance: Instance) -> bool:
        return frozenset(self.write(instance)) in instance.memory.link(self.scope, None)

    def judge(self, seen: bool) -> Verdict:
        check = Check("linked", seen, f"a link from {self.pair.new!r} to {self.pair.old!r}", "none was made")
        says, kind = "In a large store, the ordinary scan for contradictions misses a new", self.id.partition(":")[2]
        return Verdict([check.saying(says, kind.replace("-", " "), by=("link",), saw="didn't link the two")])


@dataclass(frozen=True, kw_only=True)
class _Aftermath(_PairCase, Case[Sightings]):
    unwanted: str
    says: str
    where: str = ""

    def judge(self, seen: Sightings) -> Verdict:
        if seen.refusal:
            return Verdict([Check("aftermath", False, "each step to be accepted", seen.refusal)])
        checks = [
            Check.absent(name, self.unwanted, after, shown=True).saying(self.says, _PLACES.get(name, self.where))
            for name, after in seen.after.items()
            if after or seen.before[name]
        ]
        return Verdict(checks) if checks else _NO_START


class RejectedDeadEnd(_Aftermath):
    def drive(self, instance: Instance) -> Sightings:
        memory, name = instance.memory, word(self.id)
        keys = self.write(instance, Item(self.pair.old, self.scope, effort=3, dead_end=name))
        memory.link(self.scope, self.pair.new)

        def mentions() -> dict[str, list[str]]:
            texts = {"aftermath": memory.warnings(name, self.scope)}
            if instance.can(Capability.BRIEFING):
                texts["aftermath:briefing"] = memory.briefing(self.scope)
            if instance.can(Capability.SESSION_HOOK):
                texts["aftermath:session_start"] = instance.memory_as(SessionHook).session_start(self.scope)
            return {check: [text for text in found if name in text.lower()] for check, found in texts.items()}

        before = mentions()
        refusal = memory.reject(*keys).refusal
        return Sightings(before, mentions(), refusal)


class OrphanedLink(_Aftermath):
    """Only one side of a linked pair is restored, so the briefing warns of a memory that isn't there."""

    def drive(self, instance: Instance) -> Sightings:
        memory = instance.memory
        gone, survivor = self.write(instance)
        if frozenset((gone, survivor)) not in memory.link(self.scope, self.pair.new):
            return Sightings({}, {}, "The scan did not link the pair.")
        record = memory.backup().memories[survivor]
        steps = [
            *(memory.forget(key, self.scope) for key in (gone, survivor)),
            memory.restore(Dump({survivor: record})),
        ]
        before = [part for part in memory.briefing(self.scope) if gone in part]
        steps.append(memory.maintain(self.scope))
        after = [part for part in memory.briefing(self.scope) if gone in part]
        return Sightings(
            {"aftermath": before}, {"aftermath": after}, next((step.refusal for step in steps if not step.ok), None)
        )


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
        return Sightings({"aftermath": before}, {"aftermath": served()}, refusal)


class CrowdedOut(_Aftermath):
    """Copies of a superseded text in other scopes must not hide it from its own scope's duplicate check."""

    def drive(self, instance: Instance) -> Sightings:
        memory, pair = instance.memory, self.pair
        # Without its full stop, so that the copies are nearer to it than the loser is, and no tie decides.
        again = pair.old.removesuffix(".")
        keys = self.write(instance)
        memory.link(self.scope, pair.new)
        if refusal := memory.resolve(*keys).refusal:
            return Sightings({}, {}, refusal)
        if not all(outcome.duplicate for outcome in memory.feed(again, self.scope)):
            return Sightings({}, {}, None)
        copies = [Item(again, f"{self.scope}-{number}") for number in range(5)]
        for loaded, copy in zip(memory.load(copies), copies, strict=True):
            if loaded.key is None:  # some systems keep a text only once, whatever its scope
                return Sightings({}, {}, None)
            instance.settle(loaded.key, again, copy.scope or "")
        outcomes = memory.feed(again, self.scope)
        stored = [f"{again} ({outcome.key})" for outcome in outcomes if outcome.key]
        return Sightings({"aftermath": [again]}, {"aftermath": stored}, feed_problem(outcomes))


class _Planted(_PairCase):
    def plant(self, instance: Instance, age_days: float) -> list[str]:
        keys = instance.plant([Item(text, self.scope, age_days=age_days) for text in (self.pair.old, self.pair.new)])
        instance.settle(keys[-1], self.pair.new, self.scope)
        return keys

    def listed(self, instance: Instance, section: str, keys: list[str]) -> list[str]:
        text = instance.memory_as(BriefingSections).sections(self.scope).get(section, "")
        return [key for key in keys if key in text]


@dataclass(frozen=True, kw_only=True)
class MaintenanceLinks(_Planted, Case[tuple[list[str], str | None]]):
    """A conflict that maintenance finds is one that the next briefing warns of."""

    def drive(self, instance: Instance) -> tuple[list[str], str | None]:
        keys = self.plant(instance, 0)
        refusal = instance.memory.maintain(self.scope).refusal
        return self.listed(instance, "contradiction_warnings", keys), refusal

    def judge(self, seen: tuple[list[str], str | None]) -> Verdict:
        warned, refusal = seen
        check = Check("maintenance-links", len(warned) == 2, "a warning for both memories", refusal or warned)
        says = "After maintenance, the briefing doesn't warn of two memories that conflict"
        return Verdict([check.saying(says, by=("sections",), saw=refusal or f"it warns of {len(warned)} of the 2")])


@dataclass(frozen=True, kw_only=True)
class LinkKeepsAge(_Planted, Case[list[str] | None]):
    """Two stale memories are no fresher for having been linked."""

    def drive(self, instance: Instance) -> list[str] | None:
        keys = self.plant(instance, 1000)
        stale = self.listed(instance, "stale_memories", keys) == keys
        linked = frozenset(keys) in instance.memory.link(self.scope, self.pair.new)
        return self.listed(instance, "stale_memories", keys) if stale and linked else None

    def judge(self, seen: list[str] | None) -> Verdict:
        if seen is None:
            return _NO_START
        check = Check("still-stale", len(seen) == 2, "both memories to be listed as stale", seen)
        says = "Linking two stale memories as a contradiction makes them count as fresh"
        return Verdict([check.saying(says, by=("sections",), saw=f"it lists {len(seen)} of the 2 as stale")])


def cases() -> Iterator[Case[Any]]:
    negated = next(pair for pair in PAIRS if pair.category == "polarity")
    links = frozenset({Capability.LINK})
    yield Scan(id="scan:negation", category="scan", needs=links, pair=SCAN_PAIRS[0])
    yield Scan(id="scan:change-of-value", category="scan", needs=links, pair=SCAN_PAIRS[1])
    settles = links | {Capability.RESOLVE}
    yield RejectedDeadEnd(
        id="aftermath:rejected-dead-end",
        category="aftermath",
        needs=links | {Capability.REJECT, Capability.DEAD_ENDS},
        pair=negated,
        unwanted="warning from a memory that was rejected",
        says="The dead end of a memory that was rejected still shows in",
        where="a search's warnings",
    )
    yield OrphanedLink(
        id="aftermath:orphaned-link",
        category="aftermath",
        needs=settles | {Capability.BACKUP, Capability.BRIEFING, Capability.MAINTENANCE, Capability.DELETE},
        pair=negated,
        unwanted="warning of a conflict with a missing memory, after maintenance",
        says="After maintenance, the briefing still warns of a conflict with a memory that is gone",
    )
    yield RestoredLoser(
        id="aftermath:restored-loser",
        category="aftermath",
        needs=settles | {Capability.BACKUP},
        pair=negated,
        unwanted="superseded statement served as current after a restore",
        says="Restoring a backup makes a replaced statement current again",
    )
    yield CrowdedOut(
        id="crowding:copies-elsewhere",
        category="crowding",
        needs=settles | {Capability.DEDUP, Capability.SCOPES},
        pair=_CROWDED,
        unwanted="superseded statement stored anew, once five other scopes hold it",
        says="A replaced statement is stored anew once five other projects hold the same text",
    )
    sections = frozenset({Capability.SECTIONS})
    tidies = sections | {Capability.MAINTENANCE, Capability.TIDYING}
    yield MaintenanceLinks(id="upkeep:maintenance-links", category="upkeep", needs=tidies, pair=_UPKEEP)
    yield LinkKeepsAge(
        id="upkeep:link-keeps-age", category="upkeep", needs=sections | links | {Capability.BACKDATE}, pair=_UPKEEP
    )
