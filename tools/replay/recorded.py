"""Finds a failed case in its run, and runs it again with all of its operations kept."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from omh_lib.artifacts.models import Manifest, Record
from omh_lib.artifacts.reader import Run
from omh_lib.common.provider import SCRIPTED
from omh_lib.errors import RunError, UsageError, suggestion
from omh_lib.instances.budget import Budget
from omh_lib.instances.memory import Capability
from omh_lib.reports import wording
from omh_lib.run import manifests, registry
from omh_lib.run.attempts import drive
from omh_lib.run.baseline import BaselineLoader
from omh_lib.run.plan import Plan, plan
from omh_lib.run.spec import spec_of
from omh_lib.run.suite import Case, Check

from .tape import Recording

_TRIES = 8  # of a case whose calls overlap

log = logging.getLogger("omh")


class Inexpressible(UsageError):
    def __init__(self, why: str) -> None:
        super().__init__(f"No file can express this case: {why}. Repeat the case with `omh run --only` instead.")
        self.why = why


@dataclass(frozen=True)
class Recorded:
    plan: Plan
    system: str  # with its version
    suite: str
    case: Case[Any]
    recording: Recording  # stopped
    start: int  # the place on its tape of the case's first operation
    failed: list[Check]
    only_check: bool  # the case also fails for other causes, which the oracle might find in its place


def record(
    run: Run,
    case_id: str,
    config: Mapping[str, str],
    model: str | None = None,
    max_cost: float | None = None,
    check: str | None = None,
) -> Recorded:
    """`config` gives again the settings that the run holds as digests. `model` takes the place of the run's."""
    suite, names = _failure(run, case_id)
    if check is not None and check not in names:
        raise UsageError(f"{case_id} didn't fail the check {check!r}. Name one of: {', '.join(names)}.")
    names = [check] if check else names
    prepared, manifest = _prepare(run.manifest, suite, case_id, config, model, paid=max_cost is not None)
    budget = Budget(max_cost or 0)
    [planned] = prepared.suites
    cases = [each for each in planned.runnable(prepared.profile) if each.id == case_id]
    if not cases:
        raise UsageError(f"The case {case_id} can't run any more. Fetch the data of {suite}, or make a new run.")
    if (estimate := planned.suite.estimate(cases)) and estimate.usd:
        raise Inexpressible("it is judged by a model")
    if planned.suite.store == "none" or Capability.ROUTING in planned.suite.needs:
        raise Inexpressible("it doesn't rest on storing and recalling")
    log.info("Running %s again on %s.", case_id, wording.subject(manifest))
    for _ in range(_TRIES):
        with Recording(prepared.system, prepared.profile) as recording:
            recording.budget = budget
            BaselineLoader(shared=False).start(recording) if planned.suite.store == "baseline" else recording.start()
            start = len(recording.tape)
            [attempt] = drive(recording, cases, empty_first=False)
        checks = attempt.verdict.checks if attempt.verdict else ()
        if failed := [each for each in checks if each.held is False and each.name in names]:
            causes = {each.symptom.says if each.symptom else each.name for each in checks if each.held is False}
            found = failed, bool(check) and len(causes) > 1
            return Recorded(prepared, wording.subject(manifest), suite, cases[0], recording, start, *found)
        if len({each.thread for each in recording.tape}) == 1:
            break
    if attempt.verdict is None:
        raise RunError(f"Run again by itself, {case_id} ended in an error. {attempt.error}")
    raise UsageError(f"Run again by itself, {case_id} no longer fails {', '.join(names)}. Make a new run.")


def _failure(run: Run, case_id: str) -> tuple[str, list[str]]:
    """The suite, and the checks that failed."""
    if not run.manifest.by_omh:
        raise UsageError(f"The run {run.manifest.name} was written by the original harness. Start a new run.")
    found = [(suite, each) for suite in run.summaries for each in run.records(suite) if each.case_id == case_id]
    for suite, record in found:
        _require_unshrunk(run, suite, record)
        if checks := [*record.failures, *record.expected_gaps]:
            return suite, checks
    failing = [each for summary in run.summaries.values() for each in summary.failing_ids if each != case_id]
    others = f"Name one that did, such as {failing[0]!r}." if failing else "No other case did, so name another run."
    if found:
        raise UsageError(f"The case {case_id} is {found[0][1].label} in that run: it failed no check. {others}")
    raise UsageError(f"No case {case_id!r} failed in {run.folder}.{suggestion(case_id, failing)} {others}")


def _require_unshrunk(run: Run, suite: str, record: Record) -> None:
    for finding in (
        each for each in run.summaries[suite].findings if record.case_id in each.cases and not each.evidence
    ):
        file = run.folder / "files" / suite / finding.sequence if finding.sequence else record.case_id
        raise UsageError(f"That case is a sequence already. Use {file}.")


def _prepare(
    manifest: Manifest, suite: str, case_id: str, config: Mapping[str, str], model: str | None, *, paid: bool
) -> tuple[Plan, Manifest]:
    spec, kind = spec_of(manifest, config), registry.suite_class(suite)
    spec = spec.but(model=model, enrichment=False) if model else spec
    if (spec.enrichment or spec.model not in (None, SCRIPTED)) and not paid:
        raise UsageError(
            "Every trial would call a real model, which costs money. Use `omh shrink` with --model scripted, or allow "
            "a sum with its --max-cost."
        )
    if kind.upgrades:
        raise Inexpressible("it needs two versions of the system")
    options = {name: value for name, value in spec.options.items() if name in kind.takes.model_fields}
    if options.get("agent"):
        raise Inexpressible("a model answered in its run, and would have to be paid for every trial")
    prepared = plan(spec.but(suites=[suite], only=case_id, options=options, upgrade_from=None))
    now = manifests.install(prepared)
    then = manifest.model_copy(update={"suite_versions": {suite: manifest.suite_versions.get(suite)}})
    if changed := manifests.difference(then, now):
        log.warning("Since that run, something has changed: %s.", changed)
    return prepared, now
