"""Every total, from the records. The runner writes these and `validate` recomputes them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from ..common.text import plural
from .models import EXIT_CODES, Breakdown, CheckState, GateResult, Gates, Record, Status, Summary

SEVERITY: tuple[Status, ...] = ("N/A", "PASSED", "INVALID", "FAILED", "ERROR")


@dataclass
class GateTally:
    cases: int = 0
    states: Counter[CheckState] = field(default_factory=Counter)  # cases, by their worst matching check
    failed_checks: Counter[str] = field(default_factory=Counter)

    @property
    def held(self) -> bool | None:
        if self.states["failed"]:
            return False
        return None if self.states["unproven"] or not self.cases else True

    @property
    def detail(self) -> str:
        cases = plural(self.cases, "case")
        if self.held is False:
            checks = f"{'checks' if len(self.failed_checks) > 1 else 'check'} {', '.join(self.failed_checks)}"
            return f"broken in {self.states['failed']} of {cases}, by the {checks}"
        if self.held:
            return cases + (f", {self.states['gap']} with a known gap" if self.states["gap"] else "")
        return f"not proven in {self.states['unproven']} of {cases}"


class Tally:
    """The totals of a suite's records, read one at a time so that a large suite needs little memory."""

    def __init__(self, records: Iterable[Record]) -> None:
        self.counts: Counter[str] = Counter()
        self.failing_ids: list[str] = []
        self.elapsed_ms: list[float] = []
        self.settle_ms: list[float] = []
        self._outcomes: Counter[tuple[tuple[str, CheckState], ...]] = Counter()
        for record in records:
            self.counts[record.label] += 1
            if record.failed:
                self.failing_ids.append(record.case_id)
            if record.elapsed_ms is not None:
                self.elapsed_ms.append(record.elapsed_ms)
            self.settle_ms += record.settle_ms
            self._outcomes[tuple((record.checks or {}).items())] += 1

    def gate(self, patterns: Sequence[str]) -> GateTally:
        tally = GateTally()
        for checks, cases in self._outcomes.items():
            matching = {name: state for name, state in checks if any(fnmatchcase(name, p) for p in patterns)}
            worst_first: tuple[CheckState, ...] = ("failed", "unproven", "gap", "held")
            if worst := next((state for state in worst_first if state in matching.values()), None):
                tally.cases += cases
                tally.states[worst] += cases
                tally.failed_checks.update({name: cases for name, state in matching.items() if state == "failed"})
        return tally

    @property
    def unproven(self) -> bool:
        return any(state == "unproven" for checks in self._outcomes for _, state in checks)


def passes_by(records: Iterable[Record], *fields: str) -> dict[str, dict[str, int]]:
    """Passes and totals of the cases that ran, for each `field/field` value."""
    passed, total = Counter[str](), Counter[str]()
    for record in records:
        if record.judged:
            values = record.fields | {"category": record.category}
            group = "/".join(str(values.get(name)) for name in fields)
            total[group] += 1
            if record.label == "PASS":
                passed[group] += 1
    # Format 1 keeps the original's `by_design`, a kind of miss that omh doesn't have.
    return {group: {"passed": passed[group], "by_design": 0, "total": count} for group, count in total.items()}


def breakdown_counts(breakdowns: Iterable[Breakdown], records: Sequence[Record]) -> dict[str, object]:
    """What a suite's breakdowns add to its summary's `extra`."""
    return {each.key: groups for each in breakdowns if (groups := passes_by(records, *each.fields))}


def suite_status(tally: Tally, gates: Sequence[GateResult], fixtures: Mapping[str, bool], error: str | None) -> Status:
    if error or tally.counts["ERROR"]:
        return "ERROR"
    if not all(fixtures.values()):
        return "INVALID"
    if any(gate.held is False for gate in gates):  # a proved failure stands, whatever else is unproven
        return "FAILED"
    if tally.unproven:
        return "INVALID"
    tested = any(gate.held for gate in gates) if gates else tally.counts.total() > tally.counts["N/A"]
    return "PASSED" if tested else "N/A"


def worst(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=SEVERITY.index, default="N/A")


def overall_status(summaries: Sequence[Summary]) -> Status:
    """The worst status of any suite, or ERROR if no gate was tested and no case judged."""
    if all(summary.status_rules == 1 for summary in summaries):  # which ranked statuses by their exit codes
        tested: list[Status] = [summary.status for summary in summaries if summary.status != "N/A"]
        return max(tested, key=EXIT_CODES.__getitem__, default="ERROR")
    status = worst(summary.status for summary in summaries)
    return "ERROR" if status == "N/A" and not any(summary.judged for summary in summaries) else status


def verdict(summaries: Sequence[Summary]) -> Gates:
    return Gates(
        status=overall_status(summaries),
        suites={summary.suite: summary.status for summary in summaries},
        gates=[gate for summary in summaries for gate in summary.gates],
    )
