"""Works out a comparison from two run folders."""

from collections.abc import Iterator

from ...artifacts.comparison import Comparison, Direction, FamilyChange, GateChange, Measure, Share, Side, SuiteChange
from ...artifacts.models import EXIT_CODES, Status, Summary
from ...artifacts.reading import Run
from .. import wording
from ..breakdowns import groups
from . import causes, phrasing
from .cases import CaseChanges, case_changes
from .measures import CASE_TIME, measures, time_verdict


def compare(baseline: Run, candidate: Run) -> Comparison:
    baseline.require_records()
    candidate.require_records()
    suites: list[SuiteChange] = []
    numbers: list[Measure] = []
    for name in {**candidate.summaries, **baseline.summaries}:
        before, after = baseline.summaries.get(name), candidate.summaries.get(name)
        cases = case_changes(baseline, candidate, name) if before and after else CaseChanges()
        suites.append(suite := _suite(baseline, candidate, name, cases))
        numbers += measures(name, before, after, _time(baseline, candidate, suite, cases))
    gates = list(_gates(baseline, candidate))
    slower = [each for each in numbers if each.name == CASE_TIME and each.direction == "worse"]
    # A suite that judged no case in one run, as when a release wouldn't start, gives nothing to hold the other to.
    shared = [suite for suite in suites if _has_results(baseline, suite.suite) and _has_results(candidate, suite.suite)]
    worse = phrasing.worsenings(suites, gates, slower)
    sides = [
        _side(run, label)
        for run, label in zip((baseline, candidate), phrasing.labels(baseline, candidate), strict=True)
    ]
    one_system = baseline.manifest.subject.name == candidate.manifest.subject.name
    return Comparison(
        title=phrasing.title(baseline, candidate),
        verdict="worse" if worse else "not worse" if shared else "nothing shared",
        lede=phrasing.lede(sides[0], sides[1], suites, gates, worse, comparable=bool(shared), one_system=one_system),
        attribution=causes.attribution(baseline, candidate, shared),
        baseline=sides[0],
        candidate=sides[1],
        suites=suites,
        gates=gates,
        families=[family for suite in suites for family in _families(baseline, candidate, suite.suite)],
        measures=numbers,
        slower=slower,
    )


def _has_results(run: Run, suite: str) -> bool:
    return suite in run.summaries and wording.judged(run.summaries[suite]) > 0


def _side(run: Run, label: str) -> Side:
    held = [gate.held for gate in run.verdict.gates if gate.held is not None]
    return Side(
        name=run.manifest.name,
        run=wording.run_reference(run),
        subject=wording.subject(run.manifest),
        label=label,
        status=run.verdict.status,
        enrichment=run.manifest.enrichment,
        gates_held=sum(held),
        gates_tested=len(held),
        notices=wording.notices(run.manifest) + wording.errors(run),
        provenance=wording.provenance(run),
    )


def _suite(baseline: Run, candidate: Run, name: str, cases: CaseChanges) -> SuiteChange:
    before, after = baseline.summaries.get(name), candidate.summaries.get(name)
    known = [summary for summary in (after, before) if summary]
    return SuiteChange(
        suite=name,
        title=next(filter(None, map(wording.title, known)), None),
        measure=next((summary.measure for summary in known if summary.measure), "cases that held"),
        baseline=before.status if before else None,
        candidate=after.status if after else None,
        direction=_direction(before.status, after.status) if before and after else "changed",
        baseline_headline=_headline(before),
        candidate_headline=_headline(after),
        test_changes=causes.test_changes(baseline, candidate, name) if before and after else [],
        newly_failing=cases.newly_failing,
        newly_fixed=cases.newly_fixed,
        new_and_failing=cases.new_and_failing,
        not_repeated=cases.not_repeated,
        notes=wording.remarks(after) if after else [],
    )


def _direction(before: Status, after: Status) -> Direction:
    if before == after:
        return "same"
    if after == "N/A":
        return "worse" if before == "PASSED" else "changed"
    if after == "PASSED":
        return "changed" if before == "N/A" else "better"
    return "worse" if EXIT_CODES[after] > EXIT_CODES.get(before, 0) else "changed"


def _headline(summary: Summary | None) -> Share | None:
    found = wording.headline(summary) if summary else None
    return Share(passed=found[0], total=found[1]) if found else None


def _time(baseline: Run, candidate: Run, suite: SuiteChange, cases: CaseChanges) -> tuple[Direction, str]:
    if why_not := causes.timing_change(baseline, candidate) or ("the test changed" if suite.test_changes else None):
        return "same", f"not compared: {why_not}"
    timing = candidate.manifest.timing
    return time_verdict(cases.paired_ms, shared_cores=bool(timing and timing.jobs > 1))


def _gates(baseline: Run, candidate: Run) -> Iterator[GateChange]:
    before, after = ({(gate.suite, gate.name): gate for gate in run.verdict.gates} for run in (baseline, candidate))
    for key in {**after, **before}:
        old, new = wording.gate_state(before.get(key)), wording.gate_state(after.get(key))
        direction: Direction = "same" if old == new else "changed"
        # A partial run leaves gates untested by choice.
        if old == "held" and (new == "broken" or (new == "N/A" and not candidate.manifest.partial)):
            direction = "worse"
        elif (old, new) == ("broken", "held"):
            direction = "better"
        detail = (after.get(key) or before[key]).detail
        yield GateChange(suite=key[0], name=key[1], baseline=old, candidate=new, direction=direction, detail=detail)


def _families(baseline: Run, candidate: Run, suite: str) -> Iterator[FamilyChange]:
    before, after = (
        {name: Share(passed=passed, total=total) for name, (passed, total) in groups(summary, "by_family").items()}
        if (summary := run.summaries.get(suite))
        else {}
        for run in (baseline, candidate)
    )
    for family in sorted({*before, *after}):
        yield FamilyChange(suite=suite, family=family, baseline=before.get(family), candidate=after.get(family))
