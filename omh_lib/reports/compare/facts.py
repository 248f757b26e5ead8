"""Works out a comparison from two run folders."""

from collections.abc import Iterator

from ...artifacts.comparison import (
    Comparison,
    Direction,
    FamilyChange,
    FindingChange,
    GateChange,
    Measure,
    Share,
    Side,
    SuiteChange,
)
from ...artifacts.models import Summary
from ...artifacts.reader import Run
from ...artifacts.totals import SEVERITY
from .. import findings, wording
from ..tables import charted_groups
from . import causes, sentences
from .cases import CaseChanges, case_changes
from .measures import clock_time, cpu_time, measures


def compare(baseline: Run, candidate: Run) -> Comparison:
    baseline.require_records()
    candidate.require_records()
    suites: list[SuiteChange] = []
    numbers: list[Measure] = []
    slower: list[Measure] = []
    slower_by_clock: list[Measure] = []
    compared = in_all = 0
    for name in {**candidate.summaries, **baseline.summaries}:
        before, after = baseline.summaries.get(name), candidate.summaries.get(name)
        if before and after:
            cases = case_changes(baseline, candidate, name)
        else:
            cases = CaseChanges(in_all=sum(summary.judged for summary in (before, after) if summary))
        compared, in_all = compared + cases.compared, in_all + cases.in_all
        suites.append(suite := _suite(baseline, candidate, name, cases))
        numbers += measures(name, before, after)
        if cases.alike and not (suite.test_changes or causes.timing_change(baseline, candidate)):
            clock, cpu = clock_time(name, cases.alike), cpu_time(name, cases.alike)
            numbers += [clock, cpu]
            if cpu.direction == "worse":
                slower.append(cpu)
            elif clock.direction == "changed" and (clock.candidate or 0) > (clock.baseline or 0):
                slower_by_clock.append(clock)
    gates = list(_gates(baseline, candidate))
    # A suite that judged no case in one run, as when a release wouldn't start, gives nothing to hold the other to.
    shared = [suite for suite in suites if _has_results(baseline, suite.suite) and _has_results(candidate, suite.suite)]
    worse = sentences.worsenings(suites, gates, slower)
    sides = [
        _side(run, label)
        for run, label in zip((baseline, candidate), sentences.labels(baseline, candidate), strict=True)
    ]
    one_system = baseline.manifest.subject.name == candidate.manifest.subject.name
    lede = sentences.lede(sides[0], sides[1], suites, gates, worse, comparable=bool(shared), one_system=one_system)
    if shared and compared < in_all:
        lede = f"{compared} of {in_all} cases have a result in both runs. {lede}"
    return Comparison(
        title=sentences.title(baseline, candidate),
        verdict="worse" if worse else "not worse" if shared else "nothing shared",
        lede=lede,
        attribution=causes.attribution(baseline, candidate, shared, took_longer=bool(slower_by_clock)),
        baseline=sides[0],
        candidate=sides[1],
        suites=suites,
        gates=gates,
        families=[family for suite in suites for family in _families(baseline, candidate, suite.suite)],
        measures=numbers,
        slower=slower,
        slower_by_clock=slower_by_clock,
        findings=list(_findings(baseline, candidate)),
        cases_compared=compared,
        cases_in_all=in_all,
    )


def _findings(baseline: Run, candidate: Run) -> Iterator[FindingChange]:
    now, fixed = findings.between(baseline, candidate)
    for each in (*now, *fixed):
        yield FindingChange(
            suite=each.suite,
            title=each.finding.title,
            weight=each.finding.weight,
            cases=len(each.finding.cases),
            standing="fixed" if each.run is baseline else each.standing or "untested",
        )


def _has_results(run: Run, suite: str) -> bool:
    return suite in run.summaries and run.summaries[suite].judged > 0


def _side(run: Run, label: str) -> Side:
    held = [gate.held for gate in run.verdict.gates if gate.held is not None]
    return Side(
        name=run.manifest.name,
        run=wording.run_reference(run),
        subject=wording.subject(run.manifest),
        label=label,
        status=run.verdict.status,
        enrichment=run.manifest.enrichment,
        scored=[suite for suite, each in run.summaries.items() if wording.status(each) == wording.SCORED],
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
        title=next((summary.shown_title for summary in known if summary.shown_title), None),
        measure=next((summary.measure for summary in known if summary.measure), "cases that held"),
        baseline=before.status if before else None,
        candidate=after.status if after else None,
        direction=_direction(before, after, partial=_fewer_cases(baseline, candidate))
        if before and after
        else "changed",
        baseline_headline=_headline(before),
        candidate_headline=_headline(after),
        test_changes=causes.test_changes(baseline, candidate, name) if before and after else [],
        newly_failing=cases.newly_failing,
        newly_fixed=cases.newly_fixed,
        new_and_failing=cases.new_and_failing,
        not_repeated=cases.not_repeated,
        notes=wording.remarks(after) if after else [],
        chart=next((summary.chart for summary in known if summary.chart), None),
    )


def _fewer_cases(baseline: Run, candidate: Run) -> bool:
    """Whether the candidate was asked for only some cases, and not for the same ones as the baseline."""
    before, after = (run.manifest.invocation and run.manifest.invocation.only for run in (baseline, candidate))
    return candidate.manifest.partial and before != after


def _direction(before: Summary, after: Summary, *, partial: bool) -> Direction:
    old, new = before.status, after.status
    if old == new:
        return "same"
    if new == "N/A":  # a partial run leaves gates untested by choice
        return "worse" if wording.status(before) == "PASSED" and not partial else "changed"
    if new == "PASSED":
        return "changed" if old == "N/A" or partial else "better"
    return "worse" if SEVERITY.index(new) > SEVERITY.index(old) or (old, new) == ("FAILED", "INVALID") else "changed"


def _headline(summary: Summary | None) -> Share | None:
    found = wording.headline(summary) if summary else None
    return Share(passed=found[0], total=found[1]) if found else None


def _gates(baseline: Run, candidate: Run) -> Iterator[GateChange]:
    before, after = ({(gate.suite, gate.name): gate for gate in run.verdict.gates} for run in (baseline, candidate))
    for key in {**after, **before}:
        old, new = wording.gate_state(before.get(key)), wording.gate_state(after.get(key))
        direction: Direction = "same" if old == new else "changed"
        # A partial run leaves gates untested by choice.
        if old == "held" and (new == "broken" or (new == "N/A" and not _fewer_cases(baseline, candidate))):
            direction = "worse"
        elif (old, new) == ("broken", "held") and not _fewer_cases(baseline, candidate):
            direction = "better"
        detail = (after.get(key) or before[key]).detail
        change = GateChange(suite=key[0], name=key[1], baseline=old, candidate=new, direction=direction, detail=detail)
        change.excused += ["baseline"] if wording.gate_shown(before.get(key)) == "excused" else []
        change.excused += ["candidate"] if wording.gate_shown(after.get(key)) == "excused" else []
        yield change


def _families(baseline: Run, candidate: Run, suite: str) -> Iterator[FamilyChange]:
    before, after = (
        {name: Share(passed=passed, total=total) for name, (passed, total) in charted_groups(summary).items()}
        for summary in (baseline.summaries.get(suite), candidate.summaries.get(suite))
    )
    for family in sorted({*before, *after}):
        yield FamilyChange(suite=suite, family=family, baseline=before.get(family), candidate=after.get(family))
