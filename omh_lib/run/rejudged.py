"""A run as it would have ended with another run's --known-gaps, so that a comparison sees only the system change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..artifacts import totals
from ..artifacts.models import Record, Summary
from ..artifacts.reader import Check, Run
from .gaps import Gap, own_gaps


@dataclass(frozen=True)
class _Rejudged(Run):
    had: Sequence[Gap]
    has: Sequence[Gap]

    def records(self, suite: str, check: Check | None = None) -> Iterator[Record]:
        had, has = ([gap for gap in gaps if gap.suite == suite] for gaps in (self.had, self.has))
        return (_record(each, had, has) for each in super().records(suite, check))


def with_gaps_of(candidate: Run, baseline: Run) -> Run:
    """The baseline itself, unless the two runs had different entries."""
    had, has = (own_gaps(run.manifest.invocation, run.manifest.subject.version) for run in (baseline, candidate))
    changed = {gap.suite for gap in set(had) ^ set(has)} & baseline.summaries.keys()
    if not changed or not baseline.manifest.by_omh:
        return baseline
    baseline.require_records()
    view = _Rejudged(baseline.folder, baseline.manifest, baseline.verdict, baseline.summaries, had, has)
    summaries = {
        suite: _summary(each, totals.Tally(view.records(suite))) if suite in changed else each
        for suite, each in baseline.summaries.items()
    }
    verdict = totals.verdict(list(summaries.values()))
    return _Rejudged(baseline.folder, baseline.manifest, verdict, summaries, had, has)


def _record(record: Record, had: Sequence[Gap], has: Sequence[Gap]) -> Record:
    states = dict(record.checks or {})
    for check, state in states.items():
        facts = record.case_id, check, record.defect
        if state == "failed" or (state == "gap" and any(gap.excuses(*facts) for gap in had)):
            states[check] = "gap" if any(gap.excuses(*facts) for gap in has) else "failed"
    if states == (record.checks or {}):
        return record
    failures, excused = ([name for name in states if states[name] == each] for each in ("failed", "gap"))
    if failures:
        label = record.label if record.failures else "FAIL"
    else:
        label = "UNPROVEN" if "unproven" in states.values() else "EXPECTED_GAP"
    return record.model_copy(update={"checks": states, "failures": failures, "expected_gaps": excused, "label": label})


def _summary(summary: Summary, tally: totals.Tally) -> Summary:
    gates = [
        gate.model_copy(update={"held": found.held, "detail": found.detail})
        if (found := tally.gate(gate.checks)).cases
        else gate
        for gate in summary.gates
    ]
    status = totals.suite_status(tally, gates, summary.fixtures, summary.error)
    changes = {"gates": gates, "status": status, "counts": dict(tally.counts), "failing_ids": tally.failing_ids}
    return summary.model_copy(update=changes | {"fail_labels": sorted({*summary.fail_labels, "FAIL"})})
