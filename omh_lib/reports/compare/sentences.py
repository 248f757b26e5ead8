"""A comparison's title and opening sentences."""

from collections.abc import Sequence

from ...artifacts.comparison import GateChange, Measure, Side, SuiteChange
from ...artifacts.reader import Run
from ...common.text import listed, plural
from .. import wording


def _enriched(enrichment: bool) -> str:
    return "enriched" if enrichment else "not enriched"


def labels(baseline: Run, candidate: Run) -> tuple[str, str]:
    """Labels that tell two runs apart: their versions, else their enrichment, else their names."""
    one_system = wording.system_name(baseline.manifest) == wording.system_name(candidate.manifest)
    before, after = (
        (
            wording.version(run.manifest) if one_system else wording.subject(run.manifest),
            _enriched(run.manifest.enrichment),
            wording.model_kind(run.manifest) or "",
            run.manifest.name,
        )
        for run in (baseline, candidate)
    )
    return next((pair for pair in zip(before, after, strict=True) if pair[0] != pair[1]), ("baseline", "candidate"))


def title(baseline: Run, candidate: Run) -> str:
    old, new = baseline.manifest, candidate.manifest
    first, second = labels(baseline, candidate)
    if wording.subject(old) == wording.subject(new):
        both = f", {_enriched(new.enrichment)}" if old.enrichment == new.enrichment else ""
        return f"{wording.subject(new)}: {first} vs {second}{both}"
    if old.enrichment == new.enrichment:
        return f"{wording.subject(old)} vs {second}, {_enriched(new.enrichment)}"
    return f"{wording.subject(old)} ({_enriched(old.enrichment)}) vs {second} ({_enriched(new.enrichment)})"


def _counts(*items: tuple[int, str, str, str]) -> list[str]:
    return [f"{plural(count, noun)} {one if count == 1 else many}" for count, noun, one, many in items if count]


def worsenings(suites: Sequence[SuiteChange], gates: Sequence[GateChange], slower: Sequence[Measure]) -> list[str]:
    lost = [gate.candidate for gate in gates if gate.direction == "worse"]
    again = [case.baseline == case.candidate for suite in suites for case in suite.newly_failing]
    return _counts(
        (sum(suite.direction == "worse" for suite in suites), "suite", "has a worse status", "have a worse status"),
        (lost.count("broken"), "gate", "broke", "broke"),
        (lost.count("N/A"), "gate", "could no longer be tested", "could no longer be tested"),
        (again.count(False), "case", "newly fails", "newly fail"),
        (again.count(True), "case", "fails a further check", "fail a further check"),
        (len(slower), "suite", "needs more CPU time", "need more CPU time"),
    )


def lede(
    baseline: Side,
    candidate: Side,
    suites: Sequence[SuiteChange],
    gates: Sequence[GateChange],
    worse: Sequence[str],
    *,
    comparable: bool,
    one_system: bool,
) -> str:
    fixed = ("is fixed", "are fixed") if one_system else ("no longer fails", "no longer fail")
    better = _counts(
        (sum(gate.direction == "better" for gate in gates), "gate", "now holds", "now hold"),
        (sum(len(suite.newly_fixed) for suite in suites), "case", *fixed),
    )
    untried = sum(len(suite.new_and_failing) for suite in suites)
    sentences = [f"{listed(phrases)}." for phrases in (worse, better) if phrases]
    if not comparable:
        sentences.append("No suite has results in both runs.")
    elif not sentences:
        sentences.append("No shared case began or ceased to fail.")
    elif worse and candidate.status == "PASSED" and candidate.gates_tested:
        sentences.append("No gate broke, so the result is PASSED.")
    if comparable and (alone := [suite.suite for suite in suites if not (suite.baseline and suite.candidate)]):
        sentences.append(f"Only one run has {listed(alone)}.")
    if untried:
        sentences.append(f"{plural(untried, 'failing case')} had no result before.")
    if not worse and candidate.status != "PASSED":
        sentences.append(f"The result is {'still ' if baseline.status == candidate.status else ''}{candidate.status}.")
    if baseline.enrichment == candidate.enrichment:
        sentences.append("Both runs were enriched." if candidate.enrichment else "Neither run was enriched.")
    else:
        sentences.append(f"Only the {'candidate' if candidate.enrichment else 'baseline'} was enriched.")
    return " ".join(sentences)
