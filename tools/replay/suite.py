"""The suite behind `omh replay`: one case for each sequence file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from omh_lib.api import (
    Capability,
    Case,
    Check,
    Digest,
    Finding,
    Fixtures,
    Gate,
    Instance,
    MissingData,
    Options,
    Profile,
    Record,
    Suite,
    UsageError,
    Verdict,
)
from omh_suites.explore import oracle_fixtures
from omh_suites.explore.findings import Failure, repeat
from omh_suites.explore.steps import Call, Search, SequenceFile, flat, texts_loaded, texts_written

from .calls import interface_of, needs_of

NAME = "replay"


class Files(Options):
    sequences: dict[str, SequenceFile] = {}  # noqa: RUF012 (by their path)


@dataclass(frozen=True, kw_only=True)
class Replayed(Case[tuple[Failure | None, set[str]]]):
    file: SequenceFile
    why_unproven: str

    def drive(self, instance: Instance) -> tuple[Failure | None, set[str]]:
        with instance.another() as fresh:
            failure, held = repeat(fresh, self.file.steps, self.file.rounds)
        if failure:
            failure.leave_as_evidence(instance)
        return failure, held

    def judge(self, seen: tuple[Failure | None, set[str]]) -> Verdict:
        failure, held = seen
        if failure is None:
            proved = True if held else None
            return Verdict(
                [Check("replay", proved, "an answer to judge", self.why_unproven)],
                {"rounds": self.file.rounds},
            )
        did, came = failure.story[-1]
        fields = {"rounds": self.file.rounds, "showed": (failure.shown or (0,))[0], "rule": failure.check}
        about = {"title": failure.title, "story": failure.story, "note": failure.note, "script": failure.script}
        return Verdict([Check("replay", False, f"a right answer to: {did}", came)], fields | about)


def _case(path: str, file: SequenceFile, profile: Profile) -> Replayed | MissingData:
    calls = [step.method for step in flat(file.steps) if isinstance(step, Call)]
    searches = [
        *(step.via for step in flat(file.steps) if isinstance(step, Search)),
        *(each for each in calls if not interface_of(each)),
    ]
    if lacking := [each for each in searches if each not in ("recall", *profile.searches, *profile.shared_searches)]:
        return MissingData(id=path, category="sequence", reason=f"The system has no search or call `{lacking[0]}`.")
    needs = file.all_needs.union(*map(needs_of, calls))
    why = "no read had an acknowledged memory to show"
    if Capability.REWORDS in profile.capabilities:
        why += ". Where a model rewords, counts, pages and metadata aren't judged, and a kept text needs a marker word"
    return Replayed(id=path, category="sequence", needs=needs, file=file, why_unproven=why)


class Replay(Suite):
    """Saved sequences of operations give no wrong answer. Start it with `omh replay`."""

    title = "Replay"
    measure = "sequences with no wrong answer"
    store = "empty-per-case"
    samples = fixed = True
    takes = Files
    options: Files
    gates = (Gate("each saved sequence gets right answers", ("replay",), "the sequence files, and the oracle"),)

    def cases(self, profile: Profile) -> Sequence[Case[Any] | MissingData]:
        files = self.options.sequences.items()
        return [_case(path, file, profile) for path, file in files]

    def require(self, profile: Profile) -> None:
        if not self.options.sequences:
            raise UsageError("The replay suite needs files. Start it with `omh replay FILE`.")

    def fixtures(self, profile: Profile) -> Fixtures:
        return oracle_fixtures(profile)

    def model_calls(self, case: Case[Any]) -> int:
        return texts_written(case.file.steps) * case.file.rounds if isinstance(case, Replayed) else 1

    def planted(self, case: Case[Any]) -> int:
        return texts_loaded(case.file.steps) * case.file.rounds if isinstance(case, Replayed) else 0

    def digest(self, records: Sequence[Record]) -> Digest:
        findings, files = [], dict[str, str]()
        for number, record in enumerate((each for each in records if "story" in each.fields), 1):
            fields, script = record.fields, f"finding-{number}.py" if record.fields["script"] else None
            files |= {script: fields["script"]} if script else {}
            steps = [(did, came) for did, came in fields["story"]]
            title = f"{record.case_id}: {fields['title']}"
            findings.append(
                Finding(title=title, cases=[record.case_id], steps=steps, note=fields["note"], script=script)
            )
        return Digest(findings=findings, files=files)

    @classmethod
    def repeat_words(cls, options: Mapping[str, Any], case_id: str) -> list[str] | None:
        return ["replay", case_id]
