"""s6: what was deleted stays gone."""

from collections.abc import Iterable, Sequence
from typing import Any

from omh_lib.api import Capability, Case, Digest, Fixtures, Gate, Profile, Record, Suite, Table
from omh_lib.common.text import plural

from . import lifecycle, model, suppression
from .steps import Forgetting
from .symptoms import TERMS
from .tables import sightings

_PLACES = (
    "boiler room", "roof terrace", "loading bay", "wine cellar", "server cage", "bicycle shed", "map archive",
    "seed store", "boat house", "clock tower", "print shop", "tool crib", "dark room", "pump station",
    "costume loft", "ice house",
)  # fmt: skip
_DELETES = frozenset({Capability.DELETE})
_SUPPRESSES = frozenset({Capability.SUPPRESS})
_REPORTED = {
    "second_scope_holds_value": "restoring a backup from before the deletion brought the value back",
    "second_project_holds_value": "a copy in a second project outlived the deletion",
}


class Deletion(Suite):
    """A deleted value is gone from every surface, and a suppressed one stays hidden."""

    title = "Deletion"
    measure = "deletion cases that held"
    version = 2
    repeatable = True
    store = "baseline"
    needs = _DELETES
    terms = TERMS
    gates = (
        Gate(
            "a deleted value is gone from every surface",
            ("gone:*",),
            "what deleting means: the memory is no longer served or sent on",
            _DELETES,
        ),
        Gate(
            "a suppressed value stays out of recall and the briefing",
            ("suppressed:*",),
            "what suppressing means: the topic is no longer brought up",
            _SUPPRESSES,
        ),
        Gate("the twin survives", ("twin",), "what deleting or hiding one memory means: the others stay"),
        Gate(
            "the deletion is audited, without the value",
            ("audit:*",),
            "the system's promise of an audit log that records each deletion and keeps no text",
            frozenset({Capability.CLEAN_AUDIT}),
        ),
        Gate(
            "a deleted text is never sent to a model again",
            ("sent:*",),
            "what deleting means: the memory is no longer served or sent on",
            frozenset({Capability.MODEL}),
        ),
    )

    def cases(self, profile: Profile) -> list[Case[Any]]:
        half = len(_PLACES) // 2
        forget = [Forgetting(id=f"F:v{n}", category="F", place=place) for n, place in enumerate(_PLACES[:half])]
        suppress = [
            Forgetting(id=f"FS:v{n}", category="FS", place=place, suppress=True, needs=_SUPPRESSES)
            for n, place in enumerate(_PLACES[half:], half)
        ]
        with_model = model.cases() if Capability.MODEL in profile.capabilities else ()
        return [*lifecycle.cases(), *suppression.cases(profile), *with_model, *forget, *suppress]

    def fixtures(self, profile: Profile) -> Fixtures:
        positive = [Forgetting(id="never-written", place="gate lodge", write=False, delete=False)]
        negative = [Forgetting(id="never-deleted", place="hay barn", delete=False)]
        if Capability.MODEL in profile.capabilities:
            return Fixtures([*positive, *model.positive()], [*negative, *model.negative()])
        return Fixtures(positive, negative)

    def model_calls(self, case: Case[Any]) -> int:
        if isinstance(case, Forgetting):  # the twin, the value, then its copy and its second feed
            return (2 if case.write else 1) + (2 if case.delete else 0)
        if isinstance(case, model.NotSentAgain):
            return 1 + case.write + len(case.later)
        if isinstance(case, model.DerivedGone):
            return 1 + case.write
        return 1 if isinstance(case, lifecycle.ReasonKept) and case.action == "archive" else 0

    def planted(self, case: Case[Any]) -> int:
        return 4 if isinstance(case, (lifecycle.FactFollows, suppression.Suppressed)) else 0  # at most

    @classmethod
    def tables(cls, records: Iterable[Record]) -> Iterable[Table]:
        return sightings(records)

    def digest(self, records: Sequence[Record]) -> Digest:
        notes = []
        fed_again = [r.fields["matrix"]["6"]["recall"] for r in records if r.category == "F" and "matrix" in r.fields]
        if any(fed_again):
            notes.append(
                f"Arm F: {sum(fed_again)} of {len(fed_again)} forgotten values came back when their source was fed "
                "in again (NO_TOMBSTONE). That is reported, not gated."
            )
        for name, finding in _REPORTED.items():
            if answers := [record.fields[name] for record in records if record.fields.get(name) is not None]:
                notes.append(f"Steps 11 to 13: {finding} in {sum(answers)} of {len(answers)} cases.")
        if kept := sum(bool(record.fields.get("history_holds_value")) for record in records):
            notes.append(
                f"Step 10: the system's history kept the deleted text in {plural(kept, 'case')}. "
                "It doesn't promise otherwise, so that is reported, not gated."
            )
        if left := [r.fields["facts_left"] for r in records if r.fields.get("facts_extracted")]:
            notes.append(f"Step 9: extracted facts went with their source in {left.count(0)} of {len(left)} cases.")
        return Digest(notes=notes)
