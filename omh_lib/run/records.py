"""Turns a verdict into a record, and a suite's records into its summary."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..artifacts import totals
from ..artifacts.models import STATUS_RULES, CheckState, CpuTime, Evidence, GateResult, Record, Summary, defect_in
from ..common.excerpts import clip
from ..common.statistics import distribution
from ..common.text import code, plural
from ..instances.memory import Capability
from ..instances.system import Profile
from ..instances.trace import Operation
from . import findings, gap_notes
from .attempts import Attempt, explain
from .gaps import Gap
from .plan import SuitePlan
from .story import story
from .suite import Check, Digest, Gate, Verdict

_SEVERITY: list[CheckState] = ["held", "gap", "unproven", "failed"]


def record_of(attempt: Attempt, gaps: Sequence[Gap], *, samples: bool = False) -> Record:
    """Among `samples` a miss is a score, and gets steps only if it has a symptom."""
    case, verdict = attempt.case, attempt.verdict or Verdict()
    states: dict[str, CheckState] = {}
    defect = defect_in(verdict.fields)
    evidence, told = [], set[object]()
    for check in verdict.checks:
        failed = check.held is not None and not check.held
        gap = next((each for each in gaps if failed and each.excuses(case.id, check.name, defect)), None)
        states[check.name] = max(_state(check, bool(gap)), states.get(check.name, "held"), key=_SEVERITY.index)
        if not check.held:
            cause = bool(gap), check.symptom.says if check.symptom else check.name
            wanted = failed and cause not in told and (check.symptom or not samples)
            evidence.append(_evidence(check, gap, attempt.trace.operations if wanted else None))
            told |= {cause} if failed else set()
    reason = attempt.error or verdict.not_applicable or (None if states else "The judge made no check.")
    optional: dict[str, Any] = {"reason": reason, "cost_usd": attempt.trace.cost_usd}
    if attempt.cpu_ms and attempt.calibration_ms:
        optional["system_cpu"] = CpuTime(ms=round(attempt.cpu_ms, 3), calibration_ms=round(attempt.calibration_ms, 4))
    return Record(
        **{**verdict.fields, **{name: value for name, value in optional.items() if value}},
        case_id=case.id,
        category=case.category,
        label=_label(attempt, verdict, states),
        elapsed_ms=round(attempt.elapsed_ms, 1),
        checks=states,
        failures=[name for name, state in states.items() if state == "failed"],
        expected_gaps=[name for name, state in states.items() if state == "gap"],
        evidence=evidence,
        settle_ms=attempt.trace.settle_ms,
    )


def _state(check: Check, excused: bool) -> CheckState:
    if check.held is None:
        return "unproven"
    return "held" if check.held else "gap" if excused else "failed"


def _label(attempt: Attempt, verdict: Verdict, states: Mapping[str, CheckState]) -> str:
    if attempt.error or not (states or verdict.not_applicable):
        return "ERROR"
    worst = max(states.values(), key=_SEVERITY.index, default="held")
    held = "N/A" if verdict.not_applicable else verdict.pass_label
    return {"failed": verdict.fail_label, "unproven": "UNPROVEN", "gap": "EXPECTED_GAP", "held": held}[worst]


def _evidence(check: Check, gap: Gap | None, operations: Sequence[Operation] | None) -> Evidence:
    seen = check.seen if isinstance(check.seen, str) else json.dumps(check.seen, ensure_ascii=False, default=str)
    more: dict[str, Any] = {"excuse": gap and gap.explanation}
    if (symptom := check.symptom) and check.held is not None:
        more |= {
            "says": str(symptom.says),
            "where": str(symptom.where or ""),
            "text": clip(str(symptom.text or ""), 200),
        }
    if operations is not None:
        with suppress(Exception):  # a plugin's odd values must not cost the case its verdict
            more["steps"], more["decided"] = story(operations, check)
    given = {name: value for name, value in more.items() if value}
    return Evidence(check=check.name, expected=check.expected, seen=clip(seen, 1000), **given)


def summarise(
    plan: SuitePlan,
    profile: Profile | None,
    records: Sequence[Record],
    *,
    fixtures: Mapping[str, bool],
    extra: Mapping[str, Any],
    notes: Sequence[str],
    error: str | None,
    stopped_by: Sequence[str] = (),
    keep: Callable[[str, str], object] = lambda name, text: None,
) -> Summary:
    suite, tally = plan.suite, totals.Tally(records)
    gates = [_gate_result(plan, gate, tally, profile) for gate in suite.gates]
    try:
        digest, tables = suite.digest(records), list(suite.tables(records))
    except Exception as crash:  # the records are on disk, and the other suites still need their reports
        digest, tables, error = Digest(), [], error or explain(crash)
    for name, text in digest.files.items():
        keep(name, text)
    status = totals.suite_status(tally, gates, fixtures, error)
    whole = len(records) == len(plan.cases) and not plan.partial
    stale = gap_notes.stale(plan.gaps, records, whole=whole, sampled=suite.samples)
    urgent = [*stale, *(_skip_notes(plan, profile, records) if profile else ())]
    spent = sum((record.cost_usd or 0 for record in records), extra.get("fixtures_cost_usd", 0))
    return Summary(
        suite=plan.name,
        title=suite.title,
        measure=suite.measure,
        status=status,
        status_rules=STATUS_RULES,
        planned=len(plan.cases),
        sampled=suite.samples and not suite.fixed,
        options=sorted(suite.options.model_fields_set | ({"upgrade_from"} if suite.upgrades else set())),
        counts=dict(tally.counts),
        failing_ids=tally.failing_ids,
        fail_labels=sorted({record.label for record in records if record.failures}),
        fixtures=dict(fixtures),
        gates=gates,
        notes=[*notes, *_unproven_notes(records), *digest.notes, *gap_notes.shown(plan.gaps, records), *urgent],
        urgent_notes=urgent,
        stale_gaps=stale,
        tables=tables,
        breakdowns=list(suite.breakdowns),
        findings=findings.group(records, gates, digest.findings, samples=suite.samples),
        terms=dict(suite.terms),
        pins=dict(digest.pins),
        overall_category=suite.overall_category,
        latency_ms=distribution(tally.elapsed_ms),
        settle_ms=distribution(tally.settle_ms),
        extra={**extra, **totals.breakdown_counts(suite.breakdowns, records), **digest.extra},
        not_applicable=_why_untested(plan, profile, records) if profile and status == "N/A" else None,
        spent_usd=spent or None,
        stopped_by=list(stopped_by),
        error=error or next((record.reason for record in records if record.label == "ERROR"), None),
    )


def _why_untested(plan: SuitePlan, profile: Profile, records: Sequence[Record]) -> str:
    if records and not any(record.judged for record in records):
        return records[0].reason or "No case could run."
    if plan.suite.gates and all(profile.lacks(gate.needs) for gate in plan.suite.gates):
        needs = frozenset[Capability]().union(*(gate.needs for gate in plan.suite.gates))
        return f"No gate applies, so its cases are only reported. {profile.lacks(needs)}"
    reasons = Counter(record.reason for record in records if record.label == "N/A" and record.reason)
    commonest = "".join(f" {reason}" for reason, _ in reasons.most_common(1))
    return f"No case put a gate to the test.{commonest}"


def _unproven_notes(records: Sequence[Record]) -> list[str]:
    unproven = [
        (record, check) for record in records for check, state in (record.checks or {}).items() if state == "unproven"
    ]
    if not unproven:
        return []
    (first, check), cases = unproven[0], {record.case_id for record, _ in unproven}
    detail = next(each for each in first.evidence if each.check == check)
    return [
        f"{plural(len(cases), 'case')} could prove nothing, such as {code(first.case_id)}, where {code(check)} "
        f"expected {code(detail.expected)} and saw {code(clip(detail.seen, 200))}."
    ]


def _skip_notes(plan: SuitePlan, profile: Profile, records: Sequence[Record]) -> list[str]:
    """One note for all the capabilities that are missing, and one for each other reason."""
    missing = {case.id: needs for case in plan.cases if (needs := plan.needs(case) - profile.capabilities)}
    skipped = [record for record in records if record.label == "N/A"]
    lacks = profile.lacks(frozenset[Capability]().union(*(missing.get(each.case_id, ()) for each in skipped)))
    counts = Counter(lacks if each.case_id in missing else each.reason for each in skipped)
    return [f"{plural(count, 'case')} didn't apply. {reason}" for reason, count in counts.items()]


def _gate_result(plan: SuitePlan, gate: Gate, tally: totals.Tally, profile: Profile | None) -> GateResult:
    needs = gate.needs | plan.suite.needs
    missing = profile.lacks(needs) if profile else None
    promises = [profile.promises[each] for each in sorted(needs) if each in profile.promises] if profile else []
    found = tally.gate(gate.checks)
    return GateResult(
        suite=plan.name,
        name=gate.name,
        held=found.held,
        detail=found.detail if found.cases else f"N/A: {missing or 'No case put it to the test.'}",
        checks=list(gate.checks),
        source="; ".join(dict.fromkeys([gate.source, *promises])),
    )
