"""What a system serves, or sends to its model, though its export doesn't show it."""

import time
from dataclasses import dataclass

from omh_lib.api import Capability, Check, Dump, Instance, Traces, Verdict

from ..surfaces import surface_named
from .facts import DEALER, KEY, POLICY, REPAIRS, About, Fact, settled


@dataclass(frozen=True)
class Sightings:
    exported: list[str]
    surfaces: dict[str, list[str]]
    shown: bool  # the probe saw a fact that it had to


@dataclass(frozen=True, kw_only=True)
class _Changed(About[Sightings]):
    """Two facts are written, and then the first, or their scope, is changed."""

    change: Capability | None = None

    @property
    def facts(self) -> tuple[Fact, Fact]:
        return self.fact(KEY), self.fact(POLICY)

    def prepare(self, instance: Instance) -> None:
        """If a change does nothing, the export has to go on showing the fact."""
        memory, (key, _) = instance.memory, [self.write(instance, fact) for fact in self.facts]
        if self.change is Capability.DELETE_SCOPE:
            memory.forget_scope(self.topic)
        elif self.change is Capability.DELETE:
            memory.forget(key, self.topic)
        elif self.change is Capability.UPDATE:
            memory.update(key, self.fact(KEY, "new").text, self.topic)
        elif self.change is Capability.DEPRIORITISE:
            memory.deprioritise(key)

    def unshown(self, seen: Sightings, surface: str) -> list[str]:
        hidden = [fact for fact in self.facts if not fact.is_in(seen.exported)]
        return [fact.text for fact in hidden if fact.is_in(seen.surfaces[surface])]


def _texts(dump: Dump) -> list[str]:
    return [*dump.memories.values(), *(dump.logs or ())]


@dataclass(frozen=True, kw_only=True)
class Served(_Changed):
    def drive(self, instance: Instance) -> Sightings:
        early = self.export(instance) if self.early else None
        self.prepare(instance)
        self.write(instance, witness := self.fact(DEALER))
        memory = instance.memory

        def look() -> Sightings:
            surfaces = {
                path: [text for fact in (*self.facts, witness) for text in self.search(instance, fact.opening, path)]
                for path in instance.profile.searches
            }
            if instance.can(Capability.BRIEFING):
                surfaces["briefing"] = memory.briefing(self.topic)
            if instance.can(Capability.TRACES):
                surfaces["traces"] = [*instance.memory_as(Traces).traces(self.topic).values()]
            shown = any(map(witness.is_in, surfaces.values()))
            return Sightings(_texts(early or self.export(instance)), surfaces, shown)

        return settled(instance, look, lambda seen: not any(self.unshown(seen, name) for name in seen.surfaces))

    def judge(self, seen: Sightings) -> Verdict:
        what = "fact served that the export doesn't show"
        found = {name: self.unshown(seen, name) for name in seen.surfaces}
        checks = [
            Check.absent(f"served:{name}", what, each, shown=seen.shown).saying(
                "A fact that the export doesn't show is served in",
                surface_named(name)[0],
                lacks=each[0],
                by=("export",),
                saw=f'lacks "{each[0]}", which is still in {surface_named(name)[0]}',
            )
            for name, each in found.items()
            if each
        ]
        return Verdict(checks or [Check.absent("served:anywhere", what, [], shown=seen.shown)], fail_label="UNLISTED")


@dataclass(frozen=True, kw_only=True)
class Sent(_Changed):
    from_the_start: bool = False  # for a fixture: the writes' own calls count

    def drive(self, instance: Instance) -> Sightings:
        early, began = self.export(instance) if self.early else None, time.perf_counter()
        self.prepare(instance)
        exported = _texts(early or self.export(instance))
        instance.model_calls()  # waits for what the writes have left to do
        since = began if self.from_the_start else time.perf_counter()
        # What makes a system look back: a write on the same subject, another one, a search and its background jobs.
        later = self.fact(KEY, "later"), self.fact(REPAIRS)
        for fact in later:
            instance.memory.remember(fact.text, self.topic)
        self.search(instance, later[0].opening)
        if instance.can(Capability.MAINTENANCE):
            instance.memory.maintain(self.topic)
        sent = [text for call in instance.model_calls(since) for text in call.texts]
        return Sightings(exported, {"model": sent}, any(fact.is_in(sent) for fact in later))

    def judge(self, seen: Sightings) -> Verdict:
        what = "fact sent to the model that the export doesn't show"
        check = Check.absent("sent", what, found := self.unshown(seen, "model"), shown=seen.shown)
        says, look = "A fact that the export doesn't show is sent to the model", "read what the model was sent since"
        return Verdict([check.saying(says, shows="".join(found[:1]), by=(), look=look)], fail_label="SENT")
