"""Runs a batch of one suite's cases on a fresh instance. It writes nothing to the run folder."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..artifacts.models import CaseCalls, Record
from ..common.provider import SCRIPTED
from ..common.text import code
from ..errors import RunError
from ..instances.budget import Budget
from ..instances.instance import Instance
from ..instances.memory import Capability
from .attempts import Attempt, drive, explain
from .baseline import BaselineLoader
from .enrichment import EnrichmentCheck
from .evidence import calls_of
from .plan import Plan, SuitePlan
from .records import record_of
from .suite import Case

_ERRORS_IN_A_ROW = 3  # after which even a suite that carries on gives up
_CACHED = "Embeddings came from omh's cache, so times on the clock are lower than in real use. CPU times include them."

Deliver = Callable[[Record, CaseCalls], None]


@dataclass(frozen=True)
class Batch:
    suite: str
    case_ids: tuple[str, ...]
    fixtures_first: bool


@dataclass
class BatchOutcome:
    fixtures: dict[str, bool] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    error: str | None = None  # what ended it outside any case
    stopped_by: list[CaseCalls] = field(default_factory=list)  # of the fixtures or the set-up that went wrong
    log: str = ""
    undelivered: list[tuple[Record, CaseCalls]] = field(default_factory=list)  # from another process


@dataclass(frozen=True)
class BatchContext:
    """What the batches of one run share in one process."""

    plan: Plan
    loader: BaselineLoader
    run_folder: Path | None = None  # None on a cluster's worker
    enrichment: EnrichmentCheck = field(default_factory=EnrichmentCheck)


def run_batch(context: BatchContext, batch: Batch, budget: Budget, deliver: Deliver) -> BatchOutcome:
    plan, outcome, wanted = context.plan, BatchOutcome(), set(batch.case_ids)
    suite = plan.suite(batch.suite)
    cases = [case for case in suite.runnable(plan.profile) if case.id in wanted]
    spends = plan.system.chat_model not in (None, SCRIPTED) or (
        (estimate := suite.suite.estimate(cases)) and estimate.usd
    )
    if budget.stop and spends:
        return BatchOutcome(error=budget.stop)
    with Instance(plan.system, plan.profile) as instance:
        instance.older, instance.budget = plan.older if suite.suite.upgrades else None, budget
        instance.kept = context.run_folder and context.run_folder / "files" / suite.name
        try:
            try:
                if suite.suite.repeatable and not suite.suite.private:
                    instance.sandbox.cache_embeddings()
                _set_up(context, suite, instance, outcome)
                _add_cost(outcome, instance.trace.cost_usd)
                instance.trace.cost_usd = 0
                if batch.fixtures_first and all(outcome.fixtures.values()):
                    _run_fixtures(suite, instance, outcome)
                for attempt in _run_cases(suite, instance, cases) if all(outcome.fixtures.values()) else ():
                    record = record_of(attempt, suite.gaps, samples=suite.suite.samples)
                    deliver(record, calls_of(record.case_id, attempt.trace, with_operations=record.missed))
            finally:
                instance.sandbox.stop()
        except Exception as error:
            outcome.error = explain(error)
            if instance.trace.calls:
                outcome.stopped_by.append(calls_of("set-up", instance.trace))
        _add_cost(outcome, instance.trace.cost_usd)
        outcome.notes += [_CACHED] if instance.sandbox.spared_seconds() else []
        outcome.log = instance.sandbox.log_text()
    return outcome


def _add_cost(outcome: BatchOutcome, usd: float) -> None:
    """What was spent outside the cases: on the fixtures and on setting up."""
    if usd:
        outcome.extra["fixtures_cost_usd"] = outcome.extra.get("fixtures_cost_usd", 0) + usd


def _set_up(context: BatchContext, suite: SuitePlan, instance: Instance, outcome: BatchOutcome) -> None:
    if instance.can(Capability.ENRICHMENT):
        outcome.notes += context.enrichment.problems(instance)
        outcome.fixtures["enrichment"] = not outcome.notes
        if outcome.notes:
            return
    if suite.suite.store == "baseline":
        loaded = context.loader.start(instance)
        outcome.extra["baseline"] = loaded.facts
        outcome.notes += loaded.notes
        if not loaded.enough:
            outcome.fixtures["baseline"] = False
            outcome.stopped_by.append(calls_of("set-up", instance.trace))
    elif suite.suite.store != "none":
        instance.start()


def _run_fixtures(suite: SuitePlan, instance: Instance, outcome: BatchOutcome) -> None:
    """Runs the fixtures. A positive one must hold in every check; a negative one must fail one, with none unproven."""
    profile = instance.profile
    fixtures = suite.suite.fixtures(profile)
    positive, negative = (
        [case for case in suite.runnable(profile, given) if case.tests_judge or not profile.yardstick]
        for given in (fixtures.positive, fixtures.negative)
    )
    negative = [copy.copy(case) for case in negative]  # one case may be given as both
    for attempt in drive(instance, [*positive, *negative], empty_first=suite.suite.store == "empty-per-case"):
        _add_cost(outcome, attempt.trace.cost_usd)
        name = f"fixture {attempt.case.id}"
        if attempt.error:
            outcome.stopped_by.append(calls_of(name, attempt.trace))
            raise RunError(attempt.error)
        record = record_of(attempt, gaps=())
        states = set((record.checks or {}).values())
        if any(attempt.case is case for case in positive):
            kind, right = "positive", states == {"held"}
        else:
            kind, right = "negative", "failed" in states and "unproven" not in states
        outcome.fixtures[kind] = outcome.fixtures.get(kind, True) and right
        if not right:
            outcome.notes.append(_fixture_note(kind, record))
            outcome.stopped_by.append(calls_of(name, attempt.trace))


def _run_cases(suite: SuitePlan, instance: Instance, cases: Sequence[Case[Any]]) -> Iterator[Attempt]:
    """Yields each case's attempt. An error ends the batch, unless the cases are samples, which get a new instance."""
    waiting, errors = {case.id: case for case in cases}, 0
    while True:
        for attempt in drive(instance, list(waiting.values()), empty_first=suite.suite.store == "empty-per-case"):
            yield attempt
            del waiting[attempt.case.id]
            errors = errors + 1 if attempt.error else 0
            if attempt.over_budget:
                return
        if not (waiting and suite.suite.samples and errors < _ERRORS_IN_A_ROW):
            return
        if suite.suite.store != "none":
            instance.shared.clear()
            instance.trace.problem = None
            instance.start_afresh()


def _fixture_note(kind: str, record: Record) -> str:
    details = "; ".join(
        f"{each.check}: expected {code(each.expected)}, saw {code(each.seen)}" for each in record.evidence[:3]
    )
    duty = "pass" if kind == "positive" else "fail"
    return f"The {kind} fixture {record.case_id} has to {duty}, but was {record.label}, so no case ran. {details}"
