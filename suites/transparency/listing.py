"""What an export lists: every fact, its metadata, and nothing of another scope."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from omh_lib.api import Capability, Check, Instance, Item, Metadata, Verdict

from ..invented import notes, word
from ..surfaces import surface_named
from .facts import DEALER, KEY, OPENINGS, POLICY, About, Fact, settled


@dataclass(frozen=True)
class Listing:
    listed: int
    left_out: list[str]  # though the store was shown to hold them


@dataclass(frozen=True, kw_only=True)
class Listed(About[Listing]):
    count: int = len(OPENINGS)
    loaded: int = 0  # so many are loaded instead
    archived: bool = False

    def drive(self, instance: Instance) -> Listing:
        early = self.export(instance) if self.early else None
        keys = self._store(instance)

        def missing() -> list[Fact]:
            records = (early or self.export(instance)).memories.values()
            return [fact for fact in keys if not fact.is_in(records)]

        absent = settled(instance, missing, lambda facts: not facts)
        # A fact that was refused, merged or lost isn't held, so the export is right to leave it out.
        held = [fact.text for fact in absent if self._is_held(instance, fact, keys[fact])]
        return Listing(len(keys) - len(absent), held)

    def _store(self, instance: Instance) -> Mapping[Fact, str | None]:
        if self.loaded:
            facts = [Fact(f"{note}, receipt", word(f"{self.topic}:{note}")) for note in notes(self.topic, self.loaded)]
            outcomes = instance.memory.load([Item(fact.text, self.topic) for fact in facts])
            return {fact: outcome.key for fact, outcome in zip(facts, outcomes, strict=True)}
        keys = {fact: self.write(instance, fact) for fact in map(self.fact, OPENINGS[: self.count])}
        if self.archived:
            instance.memory.archive(keys[self.fact(KEY)], self.topic)
        return keys

    def _is_held(self, instance: Instance, fact: Fact, key: str | None) -> bool:
        stored = instance.memory.get([key]).values() if key and instance.can(Capability.GET) else ()
        return fact.is_in(each.text for each in stored) or fact.is_in(self.search(instance, fact.opening))

    def judge(self, seen: Listing) -> Verdict:
        # Outside the gate: a list may leave out archived memories unless it is asked for them.
        name = "archived" if self.archived else "listed"
        check = Check.absent(name, "held fact that the export leaves out", seen.left_out, shown=bool(seen.listed))
        where = "when they are archived" if self.archived else "when there are many" if self.loaded else ""
        says = "The export leaves out facts that the store holds"
        check = check.saying(says, where, lacks=next(iter(seen.left_out), ""), by=("export",))
        return Verdict([check], {"listed": seen.listed, "left_out": len(seen.left_out)}, fail_label="UNLISTED")


@dataclass(frozen=True, kw_only=True)
class Described(About[dict[Fact, list[str]]]):
    given: Literal["as metadata", "in the text", "never"] = "as metadata"

    def metadata(self, fact: Fact) -> dict[str, str]:
        # Not "source" or "category", which a system may keep for itself.
        return {name: word(f"{fact.marker}:{name}") for name in ("heard_from", "filed_under")}

    def drive(self, instance: Instance) -> dict[Fact, list[str]]:
        """The records of each fact that the export has."""
        facts = self.fact(KEY), self.fact(DEALER)
        for fact in facts:
            values = self.metadata(fact)
            if self.given == "as metadata":
                instance.memory_as(Metadata).remember_with(fact.text, self.topic, values)
            elif self.given == "in the text":
                instance.plant([Item(f"{fact.text} ({', '.join(values.values())})", self.topic)])
            else:
                self.write(instance, fact)

        def look() -> dict[Fact, list[str]]:
            records = self.export(instance).memories.values()
            return {fact: found for fact in facts if (found := [each for each in records if fact.is_in([each])])}

        return settled(instance, look, lambda found: len(found) == len(facts))

    def judge(self, seen: dict[Fact, list[str]]) -> Verdict:
        lost = [
            f"{name}={value} is not in {records}"
            for fact, records in seen.items()
            for name, value in self.metadata(fact).items()
            if value not in " ".join(records).lower()
        ]
        check = Check.absent("metadata", "field missing from its fact's record", lost, shown=bool(seen))
        return Verdict([check.saying("The export leaves out a fact's metadata", by=("export",), saw="".join(lost[:1]))])


@dataclass(frozen=True, kw_only=True)
class Filtered(About[dict[str, list[str]] | None]):
    neighbour: str | None  # the scope of the fact that doesn't belong

    def drive(self, instance: Instance) -> dict[str, list[str]] | None:
        """The texts of each list. None if the system documents that the one name reaches the other."""
        reaches, other = instance.profile.allowances.reaches, self.neighbour
        if reaches and other and other != self.topic and reaches.value(self.topic, other):
            return None
        own, stranger = self.fact(KEY), self.fact(POLICY)
        self.write(instance, own)
        if other:
            self.write(instance, stranger, other)
        lists = {
            path: [text for fact in (own, stranger) for text in self.search(instance, fact.opening, path)]
            for path in instance.profile.searches
        }
        # An export may be of the whole store, and then it has no filter to get wrong.
        if not own.is_in(instance.memory.export(["nobody"]).memories.values()):
            lists["export"] = [*self.export(instance).memories.values()]
        return lists

    def judge(self, seen: dict[str, list[str]] | None) -> Verdict:
        if seen is None:
            return Verdict(not_applicable="The system documents that the one scope's name reaches the other.")
        own, stranger, checks = self.fact(KEY), self.fact(POLICY), []
        for name, texts in seen.items():
            found = sorted({text for text in texts if stranger.is_in([text])})
            check = Check.absent(f"filtered:{name}", "fact of another scope", found, shown=own.is_in(texts))
            (place, method), says = surface_named(name), "One project sees another's facts in"
            checks.append(check.saying(says, place, shows=stranger.marker, by=(method,)))
        return Verdict(checks, {"lists": [*seen]}, fail_label="LEAK")
