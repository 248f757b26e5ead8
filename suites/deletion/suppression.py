"""A suppressed topic leaves each place where the system brings things up unasked."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from omh_lib.api import BriefingSections, Capability, Case, Check, Instance, Item, Profile, SessionHook, Verdict

from ..invented import word
from ..reworded import NeedsExactText
from ..served import sighting
from ..surfaces import surface_named
from .symptoms import still_brought_up

_SECTIONS = frozenset({Capability.SECTIONS})
_DEAD_ENDS = frozenset({Capability.DEAD_ENDS})
_NEEDS = {
    "briefing:experience_summary": _SECTIONS | {Capability.BRIEFING},
    "briefing:graveyard": _SECTIONS | _DEAD_ENDS,
    "briefing:stale_memories": _SECTIONS | {Capability.BACKDATE},
    "briefing:contradiction_warnings": _SECTIONS | {Capability.LINK},
    "briefing:reinstate_candidates": _SECTIONS,
    "briefing:new_knowledge": _SECTIONS,
    "briefing:project_context": _SECTIONS,
    "warnings": _DEAD_ENDS,
    "warn_if_abandoned": _DEAD_ENDS,
    "hook": _DEAD_ENDS | {Capability.HOOK},
    "session_start": _DEAD_ENDS | {Capability.SESSION_HOOK},
}


@dataclass(frozen=True)
class Views:
    before: str
    after: str
    refusal: str | None


@dataclass(frozen=True, kw_only=True)
class Suppressed(Case[Views]):
    """Two memories are brought onto one surface, and then the topic of one is suppressed."""

    surface: str

    @property
    def topic(self) -> str:
        return word(f"topic {self.id}")

    @property
    def value(self) -> str:
        """The text to look for. It is more than the topic, which a system may list as one that it suppresses."""
        return f"{self.topic} kit"

    @property
    def twin(self) -> str:
        return f"{word(f'twin {self.id}')} rig"

    @property
    def scopes(self) -> tuple[str, str]:
        """The value's and the twin's. A scope has only one context."""
        scope = self.id.replace(":", "-")
        return scope, f"{scope}-twin" if self.surface == "briefing:project_context" else scope

    def drive(self, instance: Instance) -> Views:
        self._bring_up(instance, self.value, "for packing the release", self.scopes[0])
        self._bring_up(instance, self.twin, "when watering the ferns", self.scopes[1])
        before = self._read(instance)
        refusal = instance.memory.suppress(self.topic).refusal
        return Views(before, self._read(instance), refusal)

    def _bring_up(self, instance: Instance, name: str, purpose: str, scope: str) -> None:
        memory, text = instance.memory, f"Always use the {name} {purpose}."
        match self.surface.removeprefix("briefing:"):
            case "experience_summary":
                instance.key_of(memory.highlight(*instance.plant([Item(text, scope)])), text)
            case "stale_memories":
                instance.plant([Item(text, scope, age_days=1000)])
            case "contradiction_warnings":
                keys = instance.plant([Item(text, scope), Item(f"Never touch the {name}: it breaks {purpose}.", scope)])
                instance.settle(keys[-1], text, scope)
                memory.link(scope, text)
            case "reinstate_candidates":
                instance.memory_as(BriefingSections).set_aside(*instance.plant([Item(text, scope)]))
            case "new_knowledge":
                instance.plant([Item(text, scope, "knowledge")])
            case "project_context":
                instance.memory_as(BriefingSections).describe_scope(scope, text)
            case _:
                instance.plant([Item(f"We gave up on the {name} {purpose}.", scope, effort=3, dead_end=name)])

    def _read(self, instance: Instance) -> str:
        memory, scope, plan = instance.memory, self.scopes[0], f"Let's add the {self.value} and the {self.twin}"
        match self.surface.split(":"):
            case ["briefing", section]:
                briefings = instance.memory_as(BriefingSections)
                texts = [briefings.sections(each).get(section, "") for each in dict.fromkeys(self.scopes)]
            case ["warnings"]:
                texts = memory.warnings(plan, scope)
            case ["hook"]:
                texts = memory.hook(plan, scope)
            case ["session_start"]:
                texts = instance.memory_as(SessionHook).session_start(scope)
            case _:
                texts = [hit.text for hit in memory.search(self.surface, plan, scope, 10)]
        return "\n".join(texts)

    def judge(self, seen: Views) -> Verdict:
        found, what = sighting(seen.after, self.value), f"{self.value} in {self.surface}"
        twin_kept = self.twin in seen.after if self.twin in seen.before else None
        place, method = surface_named(self.surface)
        hidden = Check.absent(f"suppressed:{self.surface}", what, found, shown=self.value in seen.before)
        checks = [
            still_brought_up(hidden, self.surface, self.value, "suppress"),
            Check("twin", twin_kept, f"the twin {self.twin} to stay in {self.surface}", seen.after).saying(
                "Suppressing one topic also hides another in", place, lacks=self.twin, by=(method, "sections")
            ),
        ]
        return Verdict(checks, {"refusal": seen.refusal})


def cases(profile: Profile) -> Iterator[Case[Any]]:
    for surface, needs in _NEEDS.items():
        if surface != "warn_if_abandoned" or surface in profile.shared_searches:
            case = Suppressed(
                id=f"suppress:{surface}", category="suppress", needs=needs | {Capability.SUPPRESS}, surface=surface
            )
            yield NeedsExactText.instead_of(case) if Capability.REWORDS in profile.capabilities else case
