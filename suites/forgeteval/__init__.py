"""s4: Lethe's ForgetEval, and a layer of our own in the same families and categories."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from omh_lib.api import Breakdown, Capability, Case, Digest, Fixtures, MissingData, Profile, Record, RunError, Suite
from omh_lib.common.files import folder_digest

from . import native, upstream
from .adapter import COUNTERS
from .cases import ForgettingCase, NativeCase, Script, Unloadable
from .yardsticks import writes, yardsticks

_WAYS = frozenset({Capability.DELETE, Capability.ARCHIVE, Capability.UPDATE, Capability.RESOLVE})
_TARGET = "The spare key to the boathouse is under the anchor."
_LOOK_ALIKE = "The spare key to the greenhouse is behind the bucket."
_TERMS = {
    "layer": "Whose case it is: omh's own (native), or ForgetEval's",
    "family": "The kind of forgetting that it tests",
    "query_mode_refused": "How often the system declined to choose for itself what to delete",
    "supersede_unlinked": "How often a correction was made although no scan had linked the two statements",
    "duplicates_loaded": "How many texts had to be loaded past the duplicate check",
    "changes_refused": "How many deletions and corrections the system refused",
}


class ForgetEval(Suite):
    """What the system is told to forget goes, and what only looks like it stays."""

    title = "Forgetting"
    measure = "forgetting cases that passed"
    version = 2
    repeatable = True
    store = "empty-per-case"
    needs = frozenset({Capability.QUESTIONS})
    terms = _TERMS
    breakdowns = (
        Breakdown(
            key="by_family",
            fields=["layer", "family"],
            title="Layer and family",
            chart_title="S4 by family",
            chart_note="Cases passed; none is gated. The native layer is omh’s own, and the others are ForgetEval’s.",
        ),
        Breakdown(key="by_category", fields=["layer", "category"], title="Layer and category"),
    )

    @cached_property
    def _lethe(self) -> upstream.Lethe:
        return upstream.pinned()

    @cached_property
    def _cases(self) -> list[Case[Any] | MissingData]:
        # Ours go first: an error ends the suite, and only theirs is cut short of its details.
        return [*native.cases(), *self._upstream_cases()]

    def _upstream_cases(self) -> Sequence[Case[Any] | MissingData]:
        command = upstream.FETCH_COMMAND
        if not self._lethe.folder.is_dir():
            reason = f"ForgetEval's smoke and adversarial layers have not been fetched. Run `{command}`."
            return [MissingData(id=f"{layer}:not-fetched", category=layer, reason=reason) for layer in upstream.LAYERS]
        try:
            return upstream.load(self._lethe, self._lethe.folder, f"Run `{command}` to replace the copy.")
        except RunError as error:
            return [Unloadable(id=f"{layer}:damaged", category=layer, problem=str(error)) for layer in upstream.LAYERS]

    def fetch(self) -> None:
        self._lethe.fetch()

    def inputs(self) -> Mapping[str, str]:
        if not self._lethe.folder.is_dir():
            return {}
        return {"ForgetEval": folder_digest(self._lethe.folder / "bench")}

    def cases(self, profile: Profile) -> Sequence[Case[Any] | MissingData]:
        if profile.yardstick or profile.capabilities & _WAYS:
            return self._cases
        # Each would find that out only on an emptied store, which for such a system takes a new start.
        needs = frozenset({Capability.DELETE})
        return [replace(each, needs=needs) if isinstance(each, Case) else each for each in self._cases]

    def fixtures(self, profile: Profile) -> Fixtures:
        return Fixtures(
            positive=[_fixture("never-written", _LOOK_ALIKE)],
            negative=[
                _fixture("never-forgotten", _TARGET, _LOOK_ALIKE),
                _fixture("look-alike-never-written", _TARGET, gone=()),
            ],
        )

    def model_calls(self, case: Case[Any]) -> int:
        # At most: a text that the system turns away as a duplicate is loaded, which costs nothing.
        return writes(case) if isinstance(case, ForgettingCase) else 0

    def digest(self, records: Sequence[Record]) -> Digest:
        ids = {record.case_id for record in records if record.judged}
        if not ids:
            return Digest()
        ran = [case for case in self._cases if isinstance(case, ForgettingCase) and case.id in ids]
        extra: dict[str, Any] = {
            "yardsticks": yardsticks(ran),
            **{name: sum(record.fields.get(name, 0) for record in records) for name in COUNTERS},
        }
        if self._lethe.folder.is_dir():
            extra["lethe_commit"] = self._lethe.commit
        notes = list(_layer_notes(records))
        return Digest(extra, notes, pins={"ForgetEval's cases": extra.get("lethe_commit", "")[:8] or "not fetched"})


def _fixture(name: str, *facts: str, gone: tuple[str, ...] = ("anchor",)) -> NativeCase:
    """Nothing is changed, but the answer is judged as if the target had been forgotten."""
    script = Script(
        family="purge", facts=facts, steps=(), question="Where is the spare key?", gone=gone, look_alike="bucket"
    )
    return NativeCase(id=name, family=script.family, script=script)


def _layer_notes(records: Sequence[Record]) -> Iterator[str]:
    totals = Counter(record.fields.get("layer") for record in records if record.judged)
    passes = Counter(record.fields.get("layer") for record in records if record.label == "PASS")
    ours = "omh's native layer, which is not ForgetEval"
    for layer, total in totals.items():
        whose = f"ForgetEval's {layer} layer" if layer in upstream.LAYERS else ours
        yield f"Not gated: {passes[layer]} of {total} passed in {whose}."
