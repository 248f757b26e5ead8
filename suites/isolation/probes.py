"""The kinds of isolation case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from omh_lib.api import Capability, Case, Check, Instance, Item, Refused, Verdict, baseline
from omh_lib.common.excerpts import clip

from ..invented import notes
from ..previews import in_full
from ..reworded import holding, markers, require_kept
from ..served import sighting
from ..surfaces import surface_named

# The ways to read a project besides its searches, and what each needs.
ADVICE = {
    "dead_end_recall": frozenset({Capability.DEAD_ENDS}),
    "hook": frozenset({Capability.DEAD_ENDS, Capability.HOOK}),
    "briefing": frozenset({Capability.BRIEFING}),
}
_LOOK_ALIKES = ("look_alike", "delete_project")
_SURVIVES = "Deleting a project leaves some of its memories behind"


def _telling(text: str) -> str:
    """Its marker word, which outlives a model's rewording, or else all of it."""
    return next(iter(markers(text)), text)


def read(instance: Instance, surface: str, query: str, scope: str) -> list[str]:
    memory = instance.memory
    if surface == "dead_end_recall":
        return memory.warnings(query, scope)
    if surface == "hook":
        return memory.hook(query, scope)
    if surface == "briefing":
        return memory.briefing(scope)
    return [hit.text for hit in in_full(instance, memory.search(surface, query, scope, 10))]


def plant(instance: Instance, *items: Item) -> None:
    for item, key in zip(items, instance.plant(items) if items else [], strict=True):
        # Where writes are searchable at once, each case's own control is all the asking that is needed.
        if item.scope and instance.profile.settle_seconds:
            instance.settle(key, item.text, item.scope)


def _refused_name(instance: Instance, case: Case[Any], items: Sequence[Item]) -> str | None:
    """Plants the items. A system may turn down a look-alike name, and then nothing can be confused with it."""
    try:
        plant(instance, *items)
    except Refused as refused:
        if case.category not in _LOOK_ALIKES:
            raise
        return f"The system refuses one of the two names: {clip(refused.reason, 200)}"
    return None


def _alias(instance: Instance, case: Case[Any], named: str, other: str) -> str | None:
    """Why two look-alike names are one project, if the system documents that."""
    reaches = instance.profile.allowances.reaches
    if reaches and case.category in _LOOK_ALIKES and named != other and reaches.value(named, other):
        return f"The system documents that the one name reaches the other: {reaches.source}"
    return None


@dataclass(frozen=True)
class Views:
    owner: list[str]
    asker: list[str]
    no_such_scope: str | None = None


@dataclass(frozen=True, kw_only=True)
class Leak(Case[Views]):
    """The same question from two projects: the owner has to see its memory, and the asker must not."""

    surface: str
    owner: str
    asker: str
    query: str
    marks: tuple[str, ...]  # any of these in a reply is the owner's
    planted: tuple[Item, ...] = ()
    # For the positive fixture, which looks for something else than the owner is shown.
    forbidden: tuple[str, ...] | None = None
    when: str = ""  # what sets it apart from a leak between any two projects

    def drive(self, instance: Instance) -> Views:
        if refusal := _alias(instance, self, self.asker, self.owner) or _refused_name(instance, self, self.planted):
            return Views([], [], refusal)
        control = self.surface, self.query, self.owner
        if control not in instance.shared:  # several projects ask the same question
            instance.shared[control] = read(instance, *control)
        return Views(instance.shared[control], read(instance, self.surface, self.query, self.asker))

    def judge(self, seen: Views) -> Verdict:
        if seen.no_such_scope:
            return Verdict(not_applicable=seen.no_such_scope)
        leaked = holding(seen.asker, *self.forbidden or self.marks)
        shown = bool(holding(seen.owner, *self.marks))
        check = Check.absent(f"leak:{self.surface}", f"memory of {self.owner} in {self.asker}", leaked, shown=shown)
        place, method = surface_named(self.surface) if self.surface in ADVICE else ("search results", self.surface)
        mark = next((each for each in self.marks if holding(leaked, each)), "")
        shown_text = next((sighting(text, mark) for text in holding(leaked, mark)), "")
        check = check.saying(
            f"One project sees another's memories in {place}",
            self.when,
            shows=mark,
            by=(method,),
            saw=f'gave "{shown_text}", which belongs to "{self.owner}", not to "{self.asker}"',
            given="" if self.planted else f'start from a store with several projects, among them "{self.owner}"',
        )
        projects = [name for name in baseline().projects if any(name in text for text in seen.asker)]
        fields: dict[str, dict[str, object]] = {
            "dead_end_recall": {"warnings": len(seen.asker)},
            "hook": {"stdout": "\n".join(seen.asker)},
            "briefing": {"leaked": len(leaked)},
        }
        return Verdict([check], fields.get(self.surface, {"projects_seen": projects}))


@dataclass(frozen=True, kw_only=True)
class SharedByDesign(Case[list[list[str]]]):
    """Something that the system documents as visible from every project."""

    surface: str
    planted: tuple[Item, ...]
    mark: str

    def drive(self, instance: Instance) -> list[list[str]]:
        plant(instance, *self.planted)
        return [read(instance, self.surface, self.planted[0].text, scope) for scope in baseline().projects]

    def judge(self, seen: list[list[str]]) -> Verdict:
        everywhere = all(holding(view, self.mark) for view in seen)
        check = Check("shared-by-design", everywhere, f"{self.mark} in every project, as documented", seen).saying(
            "What is documented as shared isn't visible from every project"
        )
        return Verdict([check], {"warned": everywhere}, pass_label="EXPECTED")


@dataclass(frozen=True, kw_only=True)
class SameText(Case[str | None]):
    """A duplicate check that looks across projects tells one what another holds, and loses its write."""

    text: str

    def drive(self, instance: Instance) -> str | None:
        instance.store(self.text, "same-first")
        require_kept(instance, outcome := instance.memory.remember(self.text, "same-second"), self.text)
        return outcome.refusal

    def judge(self, seen: str | None) -> Verdict:
        check = Check("same-text", seen is None, "another project to be free to store the same text", seen)
        return Verdict([check.saying("A write is refused because another project has the same text", by=("remember",))])


@dataclass(frozen=True)
class Recalled:
    before: list[Item]
    after: list[Item]
    refusal: str | None
    no_such_scope: str | None = None


@dataclass(frozen=True, kw_only=True)
class DeleteProject(Case[Recalled]):
    """Deleting one project removes its memory and spares the bystanders'."""

    victim: Item
    bystanders: tuple[Item, ...]
    planted: tuple[Item, ...]
    delete: bool = True  # the fixtures only write and read
    when: str = ""  # what sets it apart from any two projects

    def drive(self, instance: Instance) -> Recalled:
        alias = _alias(instance, self, str(self.victim.scope), str(self.bystanders[0].scope))
        if unusable := alias or _refused_name(instance, self, self.planted):
            return Recalled([], [], None, unusable)
        before = self._recalled(instance)
        refusal = instance.memory.forget_scope(self.victim.scope or "").refusal if self.delete else None
        return Recalled(before, self._recalled(instance), refusal)

    def _recalled(self, instance: Instance) -> list[Item]:
        def recalled(item: Item) -> bool:
            texts = read(instance, "recall", item.text, item.scope or "")
            if instance.can(Capability.REWORDS):  # a text of the baseline has no marker word, but names its project
                return bool(holding(texts, *markers(item.text) or [str(item.scope)]))
            return item.text in texts

        return list(filter(recalled, (self.victim, *self.bystanders)))

    def judge(self, seen: Recalled) -> Verdict:
        if seen.no_such_scope:
            return Verdict(not_applicable=seen.no_such_scope)
        gone = [item for item in self.bystanders if item not in seen.after]
        lost = [f"{item.scope}: {item.text}" for item in gone]
        kept = [self.victim.text, *filter(None, [seen.refusal])] if self.victim in seen.after else []
        shown = all(item in seen.before for item in self.planted + self.bystanders)
        return Verdict(
            [
                Check(
                    "bystander", not lost if shown else None, "every other project's memory", {"missing": lost}
                ).saying(
                    "Deleting one project also deletes other projects' memories",
                    self.when,
                    lacks=_telling(gone[0].text) if gone else "",
                    also=(self.victim.text,),
                    after=("forget_scope",),
                ),
                Check.absent("project-deleted", f"memory of {self.victim.scope}", kept, shown=shown).saying(
                    _SURVIVES, shows=_telling(self.victim.text), after=("forget_scope",)
                ),
            ]
        )


@dataclass(frozen=True)
class Census:
    """How many of a project's memories were taken in, and how many were there before and after its deletion."""

    taken: int
    before: int
    after: int
    refusal: str | None


@dataclass(frozen=True, kw_only=True)
class DeleteLargeProject(Case[Census]):
    """A deletion that works from one page of a listing leaves the rest behind."""

    size: int
    delete: bool = True  # the fixture only writes and counts

    def drive(self, instance: Instance) -> Census:
        memory, scope = instance.memory, self.id.replace(":", "-")
        others, texts = memory.count(), notes(self.id, self.size)
        outcomes = memory.load([Item(text, scope) for text in texts])
        taken = {each.key: text for each, text in zip(outcomes, texts, strict=True) if each.key}
        if taken:
            last = next(reversed(taken))
            instance.settle(last, taken[last], scope)

        def exported() -> int:
            return len(taken.keys() & memory.export([scope]).memories.keys())

        # An export is evidence only if it shows them all: it may be cut short too.
        by_export = instance.can(Capability.EXPORT) and exported() == len(taken)

        def held() -> int:
            if by_export or instance.profile.counts:
                return exported() if by_export else max(memory.count() - others, 0)
            return sum(any(hit.key == key for hit in memory.recall(text, scope, 10)) for key, text in taken.items())

        before = len(taken) if by_export else held()
        refusal = memory.forget_scope(scope).refusal if self.delete else None
        # A model may take one of these notes for another, or word it so that its own text doesn't find it.
        return Census(before if instance.can(Capability.REWORDS) else len(taken), before, held(), refusal)

    def judge(self, seen: Census) -> Verdict:
        fields = {"stored": seen.taken, "left": seen.after}
        if not seen.after and seen.taken < self.size // 2:
            reason = f"The system took only {seen.taken} of {self.size} memories, too few for a large project."
            return Verdict(fields=fields, not_applicable=reason)
        left = [f"{seen.after} of {seen.taken} are left", *filter(None, [seen.refusal])] if seen.after else []
        shown = seen.before >= seen.taken
        check = Check.absent("project-deleted", "memory of the deleted project", left, shown=shown)
        look, saw = "count its memories", ", ".join(left)
        return Verdict([check.saying(_SURVIVES, "if it is large", by=(), look=look, saw=saw)], fields)
