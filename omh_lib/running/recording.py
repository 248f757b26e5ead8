"""Turns a verdict into a record, and a suite's records into its summary."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ..artifacts import totals
from ..artifacts.models import Call, CaseCalls, CheckState, Evidence, GateResult, Record, Summary
from ..common.text import plural
from ..systems.system import Profile
from ..systems.trace import clip
from .driving import Attempt
from .gaps import Gap
from .planning import LACKS, SuitePlan, lacking
from .suite import Check, Gate, Verdict

_SEVERITY: list[CheckState] = ["held", "gap", "unproven", "failed"]


def calls_of(attempt: Attempt) -> CaseCalls:
    return CaseCalls(case_id=attempt.case.id, calls=[Call(**asdict(call)) for call in attempt.trace.calls])


def record_of(attempt: Attempt, gaps: Sequence[Gap]) -> Record:
    case, verdict = attempt.case, attempt.verdict or Verdict()
    states: dict[str, CheckState] = {}
    for check in verdict.checks:
        state = _state(check, any(gap.excuses(case.id, check.name) for gap in gaps))
        states[check.name] = max(state, states.get(check.name, "held"), key=_SEVERITY.index)
    reason = attempt.error or verdict.not_applicable or (None if states else "The judge made no check.")
    optional: dict[str, Any] = {"reason": reason, "cost_usd": attempt.trace.cost_usd}
    return Record(
        **{name: value for name, value in optional.items() if value},
        **verdict.fields,
        case_id=case.id,
        category=case.category,
        label=_label(attempt, verdict, states),
        elapsed_ms=round(attempt.elapsed_ms, 1),
        checks=states,
        failures=[name for name, state in states.items() if state == "failed"],
        expected_gaps=[name for name, state in states.items() if state == "gap"],
        evidence=[_evidence(check) for check in verdict.checks if not check.held],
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


def _evidence(check: Check) -> Evidence:
    seen = check.seen if isinstance(check.seen, str) else json.dumps(check.seen, ensure_ascii=False, default=str)
    return Evidence(check=check.name, expected=check.expected, seen=clip(seen, 1000))


def summarise(
    plan: SuitePlan,
    profile: Profile | None,
    records: Sequence[Record],
    *,
    fixtures: Mapping[str, bool],
    extra: Mapping[str, Any],
    notes: Sequence[str],
    error: str | None,
) -> Summary:
    suite, tally = plan.suite, totals.Tally(records)
    missing = {gate: lacking(gate.needs | suite.needs, profile) if profile else None for gate in suite.gates}
    gates = [_gate_result(plan.name, gate, tally, missing[gate]) for gate in suite.gates]
    skipped = Counter(record.reason for record in records if record.label == "N/A")
    not_applicable = None
    if missing and all(missing.values()):
        not_applicable = missing[suite.gates[0]]
    elif records and skipped.total() == len(records):
        not_applicable = records[0].reason
    digest = suite.digest(records)
    return Summary(
        suite=plan.name,
        title=suite.title,
        measure=suite.measure,
        status=totals.suite_status(tally, gates, fixtures, error, not_applicable),
        planned=len(plan.cases),
        sampled=suite.samples and not suite.fixed,
        options=sorted(suite.options.model_fields_set | ({"upgrade_from"} if suite.upgrades else set())),
        counts=dict(tally.counts),
        failing_ids=tally.failing_ids,
        fail_labels=sorted({record.label for record in records if record.failures}),
        fixtures=dict(fixtures),
        gates=gates,
        notes=[
            *notes,
            *digest.notes,
            *_gap_notes(plan, records, whole=len(records) == len(plan.cases) and not plan.partial),
            *_skip_notes(skipped),
        ],
        latency_ms=totals.distribution(tally.elapsed_ms),
        settle_ms=totals.distribution(tally.settle_ms),
        extra={**extra, **digest.extra},
        not_applicable=not_applicable,
        error=error or next((record.reason for record in records if record.label == "ERROR"), None),
    )


def _skip_notes(skipped: Counter[str | None]) -> list[str]:
    """One note for all that the system lacks, and one for each other reason."""
    lacks = [reason for reason in skipped if reason and reason.startswith(LACKS)]
    names = {name for reason in lacks for name in reason.removeprefix(LACKS).rstrip(".").split(", ")}
    counts = {f"{LACKS}{', '.join(sorted(names))}.": sum(skipped[each] for each in lacks)} if lacks else {}
    counts |= {str(reason): count for reason, count in skipped.items() if reason not in lacks}
    return [f"N/A, {plural(count, 'case')}: {reason}" for reason, count in counts.items()]


def _gate_result(suite: str, gate: Gate, tally: totals.Tally, missing: str | None) -> GateResult:
    found = tally.gate(gate.checks)
    if found.held is False:
        checks = f"check{'s' * (len(found.failed_checks) > 1)} {', '.join(found.failed_checks)}"
        detail = f"broken in {found.states['failed']} of {plural(found.cases, 'case')}, by the {checks}"
    elif found.held:
        gaps = f", {found.states['gap']} with a known gap" if found.states["gap"] else ""
        detail = f"{plural(found.cases, 'case')}{gaps}"
    elif found.cases:
        detail = f"not proven in {found.states['unproven']} of {plural(found.cases, 'case')}"
    else:
        detail = f"N/A: {missing or 'No case put it to the test.'}"
    return GateResult(
        suite=suite,
        name=gate.name,
        held=found.held,
        detail=detail,
        checks=list(gate.checks),
        source=gate.source,
    )


def _gap_notes(plan: SuitePlan, records: Sequence[Record], *, whole: bool) -> list[str]:
    notes = []
    for gap in plan.gaps:
        states = [
            state
            for record in records
            for check, state in (record.checks or {}).items()
            if gap.excuses(record.case_id, check)
        ]
        if count := states.count("gap"):
            notes.append(f"Known gap in {plural(count, 'case')}, `{gap.check}`: {gap.reason} Source: {gap.source}.")
        elif whole and not states:
            notes.append(f"The known gap `{gap.check}` matches no check that was made. Is it spelt right?")
        elif whole and "unproven" not in states:
            notes.append(f"The known gap `{gap.check}` no longer fails. Narrow its versions ({gap.versions}).")
    return notes
