"""What became of each case of a suite between two runs."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from ...artifacts import original
from ...artifacts.comparison import CaseChange
from ...artifacts.models import Record
from ...artifacts.reader import Run

_UNLISTED = "not failing"


class State(IntEnum):
    SKIPPED = 0
    CLEAN = 1
    GAP = 2
    FAILING = 3


class Result(NamedTuple):
    """The parts of a record that a comparison uses."""

    state: State
    label: str
    bad_checks: tuple[str, ...] = ()
    ms: float | None = None
    cpu: tuple[float, float] | None = None  # ms, and the calibration's


@dataclass
class CaseChanges:
    newly_failing: list[CaseChange] = field(default_factory=list)
    newly_fixed: list[CaseChange] = field(default_factory=list)
    new_and_failing: list[CaseChange] = field(default_factory=list)
    not_repeated: int = 0
    compared: int = 0
    in_all: int = 0
    alike: list[tuple[Result, Result]] = field(default_factory=list)  # timed cases that ended alike in both runs


def _result(record: Record) -> Result:
    if record.label == "EXPECTED_GAP":
        state = State.GAP
    elif record.missed:
        state = State.FAILING
    else:
        state = State.SKIPPED if record.label == "N/A" else State.CLEAN
    bad = tuple(name for name, each in (record.checks or {}).items() if each != "held")
    cpu = (record.system_cpu.ms, record.system_cpu.calibration_ms) if record.system_cpu else None
    return Result(state, record.label, bad, record.elapsed_ms, cpu)


def _results(run: Run, suite: str) -> dict[str, Result]:
    """Each case's result, by id. Where the original harness repeats an id, the worst one."""
    if run.unpublished(suite):
        return dict.fromkeys(run.summaries[suite].failing_ids, Result(State.FAILING, "FAIL"))
    results: dict[str, Result] = {}
    for record in run.records(suite):
        result = _result(record)
        if record.case_id not in results or result.state > results[record.case_id].state:
            results[record.case_id] = result
    return results


def case_changes(baseline: Run, candidate: Run, suite: str) -> CaseChanges:
    before, after = _results(baseline, suite), _results(candidate, suite)
    for run, results, other in ((baseline, before, candidate), (candidate, after, baseline)):
        if run.unpublished(suite):
            for case_id in original.unlisted_passes(run.summaries[suite], other.summaries[suite], other.records(suite)):
                results.setdefault(case_id, Result(State.CLEAN, _UNLISTED))
    then, now = ({key for key, each in results.items() if each.state != State.SKIPPED} for results in (before, after))
    changes = CaseChanges(compared=len(then & now), in_all=len(then | now))
    failing_now: dict[str, CaseChange] = {}
    failing_then: dict[str, CaseChange] = {}
    for case_id, new in after.items():
        old = before.get(case_id)
        if old is None or old.state == State.SKIPPED:
            if new.state == State.FAILING:
                changes.new_and_failing.append(failing_now.setdefault(case_id, _change(case_id, old, new, new, old)))
        elif _worse(old, new):
            changes.newly_failing.append(failing_now.setdefault(case_id, _change(case_id, old, new, new, old)))
        elif _fixed(old, new):
            changes.newly_fixed.append(failing_then.setdefault(case_id, _change(case_id, old, new, old, new)))
        elif new.state == State.SKIPPED:
            changes.not_repeated += 1
        elif old.label == new.label and old.ms and new.ms:
            changes.alike.append((old, new))
    changes.not_repeated += sum(case_id not in after and old.state != State.SKIPPED for case_id, old in before.items())
    _add_evidence(candidate, suite, failing_now)
    _add_evidence(baseline, suite, failing_then)
    return changes


def _worse(old: Result, new: Result) -> bool:
    if new.state == State.SKIPPED:
        return old.state == State.CLEAN
    # A case that already failed one check can still break another.
    broke_more = bool(old.bad_checks) and (new.label == "ERROR" or not set(new.bad_checks) <= set(old.bad_checks))
    return new.state > old.state or broke_more


def _fixed(old: Result, new: Result) -> bool:
    """Whether a case is fixed. A failure that has merely been listed as a known gap is not."""
    if new.state == State.GAP:
        return old.state == State.FAILING and set(new.bad_checks) < set(old.bad_checks)
    return new.state == State.CLEAN and old.state > State.CLEAN


def _change(case_id: str, old: Result | None, new: Result, failing: Result, other: Result | None) -> CaseChange:
    return CaseChange(
        case_id=case_id,
        baseline=old.label if old else None,
        candidate=new.label,
        checks=[name for name in failing.bad_checks if other is None or name not in other.bad_checks],
        evidence=[],
        reason=None,
    )


def _add_evidence(run: Run, suite: str, changes: dict[str, CaseChange]) -> None:
    for record in run.records(suite) if changes else ():
        if change := changes.get(record.case_id):
            evidence = [each for each in record.evidence if each.check in change.checks] or record.evidence
            change.evidence = sorted(evidence, key=lambda each: each.check in record.expected_gaps)
            change.reason = record.reason
