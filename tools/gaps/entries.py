"""The entries that excuse a run's failures, and nothing else."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from textwrap import shorten

from omh_lib.artifacts.models import Record
from omh_lib.artifacts.reader import Run
from omh_lib.run.gaps import Gap, own_gaps


@dataclass(frozen=True)
class Failure:
    suite: str
    record: Record
    check: str
    gated: bool

    def excuse(self, gaps: Sequence[Gap]) -> Gap | None:
        facts = self.record.case_id, self.check, self.record.defect
        return next((gap for gap in gaps if gap.suite == self.suite and gap.excuses(*facts)), None)


def failures(run: Run) -> Iterator[Failure]:
    """Each failed check, also if the run's --known-gaps excused it. The system's own gaps need no second entry."""
    own = own_gaps(run.manifest.invocation, run.manifest.subject.version)
    for suite, summary in run.summaries.items():
        patterns = [pattern for gate in summary.gates for pattern in gate.checks]
        for record in run.records(suite):
            for check, state in (record.checks or {}).items():
                if state in ("failed", "gap"):
                    failure = Failure(suite, record, check, any(fnmatchcase(check, each) for each in patterns))
                    if state == "failed" or failure.excuse(own):
                        yield failure


def entries(run: Run, found: Sequence[Failure]) -> list[Gap]:
    """One entry for each check, with its cases, and one for each defect that generated cases found."""
    own = own_gaps(run.manifest.invocation, run.manifest.subject.version)
    gaps: dict[tuple[object, ...], Gap] = {}
    for failure in found:
        earlier, defect, case_id = failure.excuse(own), failure.record.defect, failure.record.case_id
        told = earlier.model_dump(include={"reason", "source", "intermittent"}) if earlier else {}
        about = {"suite": failure.suite, "reason": _reason(run, failure)} | told
        key: tuple[object, ...]
        if defect and (defect.exact or defect.intermittent):
            about |= {"intermittent": True} if defect.intermittent else {"seen_in": case_id}
            key = failure.suite, defect.kind, tuple(defect.needs)
            gaps.setdefault(key, Gap(defect=defect.kind, needs=tuple(defect.needs), **about))
        else:  # also a defect that wasn't shrunk to its cause, which is known only by its case
            key = failure.suite, failure.check, earlier
            cases = (*(gaps[key].patterns if key in gaps else ()), _literal(case_id))
            gap = gaps.get(key) or Gap(check=failure.check, **about)
            gaps[key] = gap.model_copy(update={"cases": cases})
    return list(gaps.values())


def _literal(case_id: str) -> str:
    """A glob that matches this id alone. White space at its ends is bracketed too, or reading would strip it."""
    return re.sub(r"[*?[]|\A\s|\s\Z", r"[\g<0>]", case_id)


def _reason(run: Run, failure: Failure) -> str:
    summary, record = run.summaries[failure.suite], failure.record
    titles = [
        f"{each.title}."
        for each in summary.findings
        if record.case_id in each.cases and failure.check in each.checks and (not each.evidence or each.decided)
    ]
    expected = [f"Expected {each.expected}." for each in record.evidence if each.check == failure.check]
    return shorten(next(iter(titles + expected), "It fails."), 200, placeholder=" …")
