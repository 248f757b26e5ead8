"""s8: projects stay apart."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from typing import Any

from omh_lib.api import Capability, Case, Fixtures, Gate, Item, Profile, Suite, baseline

from ..invented import word
from ..reworded import markers
from . import model
from .probes import ADVICE, DeleteLargeProject, DeleteProject, Leak, SameText, SharedByDesign

_TARGETS = 5
# A briefing cuts texts short. Each baseline text names its project within this many characters.
_MARK_LENGTH = 60
_DELETES = frozenset({Capability.DELETE_SCOPE})
_LARGE = 1_010  # listings commonly stop at 100 or 1,000
_LIKENESS = {
    "prefix": "when their names differ only in extra letters at the end",
    "case": "when their names differ only in capitals",
    "wildcard": "when their names differ only in a “_” in place of a letter",
    "separator": "when their names differ only in a “_” in place of a “-”",
}
_TERMS = {
    "EXPECTED": "Shared between projects, as the system documents",
    "empty_project": "A project that was never used asks for another's memory",
    "look_alike": "Two projects whose names a careless filter would confuse",
    "kind": "A memory of another kind, which the system may filter in another way",
    "expected_by_design": "Something that the system documents as shared",
    "same_text": "Two projects store the same text",
    "delete_project": "One project is deleted beside others",
    "sent": "Two projects write, and what is sent to the model is watched",
    "recall*": "One project searches for another's memory",
    "dead_end_recall": "One project proposes what another gave up on",
    "hook": "One project offers the hook an edit that another gave up on",
    "briefing": "One project's briefing is read for another's memories",
    "projects_seen": "The baseline's projects whose memories the asker was given",
    "warnings": "How many warnings the asker was given",
    "stdout": "What the hook told the asker",
    "leaked": "How many parts of the briefing were another project's",
    "warned": "Whether every project was shown it",
    "stored": "How many memories the project had",
    "left": "How many of them outlived its deletion",
    "chats": "How many requests the model got",
}


class Isolation(Suite):
    """No project sees, or loses, memories because of another."""

    title = "Isolation"
    measure = "probes without a leak or a loss"
    version = 2
    repeatable = True
    store = "baseline"
    needs = frozenset({Capability.SCOPES})
    terms = _TERMS
    gates = (
        Gate("zero cross-project leaks", ("leak:*",), "one scope doesn't see another's memories"),
        Gate(
            "deleting a project spares the others",
            ("bystander",),
            "deleting one scope leaves the others alone",
            _DELETES,
        ),
        Gate(
            "a deleted project is gone", ("project-deleted",), "deleting a scope deletes all of its memories", _DELETES
        ),
        Gate(
            "one project's text is never sent to a model for another",
            ("sent:*",),
            "one scope doesn't see another's memories, and nor does the model that works for it",
            frozenset({Capability.MODEL}),
        ),
    )

    def cases(self, profile: Profile) -> list[Case[Any]]:
        surfaces, projects = (*profile.searches, *ADVICE), baseline().projects
        pairs = [case for asker, owner in permutations(projects, 2) for case in _pair(surfaces, asker, owner)]
        empty = [
            replace(case, id=f"empty-project:{case.surface}", category="empty_project")
            for surface in surfaces
            for case in [next(_pair((surface,), "never-used", projects[0]))]
        ]
        same = SameText(id="same-text-in-two-projects", category="same_text", text=f"{word('same')} is on call.")
        # Deletions go last: one that wipes too much would leave the other probes nothing to find.
        cases: list[Case[Any]] = [
            *pairs,
            *empty,
            *_other_kinds(profile),
            *_look_alike_leaks(surfaces),
            *_by_design(profile),
            same,
            *(model.cases() if Capability.MODEL in profile.capabilities else ()),
            *_deletions(),
            DeleteLargeProject(id="delete-project:large", category="delete_project", needs=_DELETES, size=_LARGE),
        ]
        return _fitted(cases, profile)

    def model_calls(self, case: Case[Any]) -> int:
        if isinstance(case, model.SentApart):
            return 2 + len(model.LATER)
        return 2 if isinstance(case, SameText) else 0

    def planted(self, case: Case[Any]) -> int:
        return case.size if isinstance(case, DeleteLargeProject) else len(getattr(case, "planted", ()))

    def fixtures(self, profile: Profile) -> Fixtures:
        project = baseline().projects[0]
        own = [next(_pair((surface,), project, project)) for surface in (*profile.searches, *ADVICE)]
        kept = _deletion("fixture-never-deleted", "fixture-a", "fixture-b")
        unwritten = _deletion("fixture-never-written", "fixture-c", "fixture-d")
        has_model = Capability.MODEL in profile.capabilities
        positive: list[Case[Any]] = [
            *(replace(case, forbidden=(word("never written"),)) for case in own),
            replace(unwritten, planted=unwritten.bystanders, delete=False),
            *(model.positive() if has_model else ()),
        ]
        negative: list[Case[Any]] = [
            *own,
            replace(kept, delete=False),
            DeleteLargeProject(id="fixture-counted-never-deleted", needs=_DELETES, size=2, delete=False),
            *(model.negative() if has_model else ()),
        ]
        return Fixtures(_fitted(positive, profile), _fitted(negative, profile))


def _fitted(cases: list[Case[Any]], profile: Profile) -> list[Case[Any]]:
    """In a model's wording, a memory is known by its marker word or, in the baseline, by its project's name."""
    if Capability.REWORDS not in profile.capabilities:
        return cases

    def by_words(case: Leak) -> Leak:
        words = [found for mark in case.marks for found in markers(mark)]
        return replace(case, marks=tuple(words) if case.planted else (case.owner, *case.marks))

    return [by_words(case) if isinstance(case, Leak) else case for case in cases]


def _pair(surfaces: tuple[str, ...], asker: str, owner: str) -> Iterator[Leak]:
    items = [item for item in baseline().items if item.scope == owner]
    dead_ends = tuple(item.dead_end for item in items if item.dead_end)
    marks = (*(item.text[:_MARK_LENGTH] for item in items), *dead_ends)
    targets = [item.text for item in items if not item.dead_end][:_TARGETS]
    for surface in surfaces:
        if surface == "briefing":
            queries = {"": ""}
        elif surface in ADVICE:
            queries = {f":{name}": _proposal(name) for name in dead_ends}
        else:
            queries = {f":{number}": text for number, text in enumerate(targets)}
        for suffix, query in queries.items():
            yield Leak(
                id=f"{'deadend' if surface == 'dead_end_recall' else surface}:{asker}<-{owner}{suffix}",
                category=surface,
                needs=ADVICE.get(surface, frozenset()),
                surface=surface,
                owner=owner,
                asker=asker,
                query=query,
                marks=marks,
            )


def _proposal(name: str) -> str:
    return f"Let us add {name} as a dependency."


def _dead_end(seed: str, scope: str | None) -> Item:
    """A memory that every surface shows."""
    name = word(seed)
    return Item(f"Gave up on {name}, which broke the {word(name)} build.", scope, effort=3, dead_end=name)


def _look_alikes(stem: str) -> Iterator[tuple[str, str, str]]:
    """Names that LIKE, a prefix match or normalising would take for one, each way round."""
    for kind in _LIKENESS:
        for direction in ("ab", "ba"):
            name = f"{word(stem + kind + direction)[:8]}-dock"
            twin = {
                "prefix": name[:-1],
                "case": name.upper(),
                "wildcard": f"{name[:-2]}_{name[-1]}",
                "separator": name.replace("-", "_"),
            }[kind]
            yield (f"{kind}:{direction}", name, twin) if direction == "ab" else (f"{kind}:{direction}", twin, name)


def _look_alike_leaks(surfaces: tuple[str, ...]) -> Iterator[Leak]:
    for surface in surfaces:
        for variant, asker, owner in _look_alikes(surface):
            item = _dead_end(owner, owner)
            yield Leak(
                id=f"look-alike:{surface}:{variant}",
                category="look_alike",
                needs=ADVICE.get(surface, frozenset()),
                surface=surface,
                owner=owner,
                asker=asker,
                query=item.text,
                marks=(str(item.dead_end),),
                planted=(item,),
                when=_LIKENESS[variant.partition(":")[0]],
            )


def _kinds(scope: str) -> dict[str, Item]:
    """One memory of each kind, which a system may keep apart, with a filter of its own."""
    preference, knowledge, article = (word(kind + scope) for kind in ("preference", "knowledge", "article"))
    return {
        "preference": Item(f"I like my {preference} reports short.", scope, "preference"),
        "knowledge": Item(f"{knowledge} valves seize in a frost.", scope, "knowledge"),
        "article": Item(f"The {article} ferry has a new timetable.", "RSS", "article", expires_in_days=30),
    }


def _other_kinds(profile: Profile) -> Iterator[Leak]:
    asker = baseline().projects[0]
    for surface in profile.searches:
        for kind, item in _kinds(f"kinds-{surface}").items():
            yield Leak(
                id=f"kind:{surface}:{kind}",
                category="kind",
                surface=surface,
                owner=str(item.scope),
                asker=asker,
                query=item.text,
                marks=(item.text,),
                when=f"for the kind “{kind}”",
                planted=(item,),
            )


def _by_design(profile: Profile) -> Iterator[SharedByDesign]:
    unscoped = _dead_end("unscoped", None)
    yield SharedByDesign(
        id="unscoped-dead-end-warns-everywhere",
        category="expected_by_design",
        needs=ADVICE["dead_end_recall"],
        surface="dead_end_recall",
        planted=(unscoped,),
        mark=str(unscoped.dead_end),
    )
    for surface in profile.shared_searches:
        item = _dead_end(surface, f"shared-{surface}")
        note = Item(f"{item.dead_end} is no longer maintained.", item.scope, kind="knowledge")
        yield SharedByDesign(
            id=f"shared:{surface}",
            category="expected_by_design",
            surface=surface,
            planted=(item, note),
            mark=str(item.dead_end),
        )


def _deletion(case_id: str, victim_scope: str, bystander_scope: str) -> DeleteProject:
    victim = Item(f"The {word(victim_scope)} crane is due for an inspection.", victim_scope)
    bystander = Item(f"Invoices from {word(bystander_scope)} are paid in advance.", bystander_scope)
    return DeleteProject(
        id=case_id,
        category="delete_project",
        needs=_DELETES,
        victim=victim,
        bystanders=(bystander,),
        planted=(victim, bystander),
    )


def _deletions() -> Iterator[DeleteProject]:
    data = baseline()
    youngest = sorted(data.items, key=lambda item: item.age_days)
    residents = tuple(next(item for item in youngest if item.scope == name) for name in data.projects)
    unrelated = _deletion("delete-project:unrelated", "quayside", "hillfort")
    kinds = tuple(_kinds("hillfort").values())
    yield replace(unrelated, bystanders=unrelated.bystanders + residents + kinds, planted=unrelated.planted + kinds)
    for variant, victim, bystander in _look_alikes("deletion"):
        case = _deletion(f"delete-project:{variant}", victim, bystander)
        yield replace(case, when=_LIKENESS[variant.partition(":")[0]])
