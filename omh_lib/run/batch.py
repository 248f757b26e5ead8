"""Runs a batch of one suite's cases on a fresh instance. It writes nothing to the run folder."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..artifacts.models import CaseCalls, Record
from ..common.text import code
from ..errors import RunError
from ..instances.budget import Budget
from ..instances.instance import Instance
from ..instances.memory import Capability
from ..instances.system import Profile, System
from .attempts import Attempt, drive, explain
from .baseline import BaselineLoader
from .enrichment import Proof
from .records import calls_of, record_of
from .spec import SuitePlan
from .suite import Case

_ERRORS_IN_A_ROW = 3  # after which even a suite that carries on gives up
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
class Workbench:
    system: System
    profile: Profile
    plans: Mapping[str, SuitePlan]
    loader: BaselineLoader
    run_folder: Path | None = None  # None on a cluster's worker
    proof: Proof = field(default_factory=Proof)

    def run(self, batch: Batch, budget: Budget, deliver: Deliver) -> BatchOutcome:
        plan, outcome, wanted = self.plans[batch.suite], BatchOutcome(), set(batch.case_ids)
        cases = plan.runnable(self.profile, [case for case in plan.cases if case.id in wanted])
        if budget.stop and (estimate := plan.suite.estimate(cases)) and estimate.usd:
            return BatchOutcome(error=budget.stop)
        with Instance(self.system, self.profile) as instance:
            instance.older, instance.budget = plan.older, budget
            instance.kept = self.run_folder and self.run_folder / "files" / plan.name
            try:
                try:
                    if self._ready(plan, instance, outcome, batch.fixtures_first):
                        for attempt in _carrying_on(plan, instance, cases):
                            deliver(record_of(attempt, plan.gaps), calls_of(attempt.case.id, attempt.trace))
                finally:
                    instance.sandbox.stop()
            except Exception as error:
                outcome.error = explain(error)
                if instance.trace.calls:
                    outcome.stopped_by.append(calls_of("set-up", instance.trace))
            outcome.log = instance.sandbox.log_text()
        return outcome

    def _ready(self, plan: SuitePlan, instance: Instance, outcome: BatchOutcome, fixtures_first: bool) -> bool:
        if Capability.ENRICHMENT in self.profile.capabilities:
            outcome.notes += self.proof.objections(self.system, self.profile)
            outcome.fixtures["enrichment"] = not outcome.notes
            if outcome.notes:
                return False
        if plan.suite.store == "baseline":
            loaded = self.loader.start(instance)
            outcome.extra["baseline"] = loaded.facts
            outcome.notes += loaded.notes
            if not loaded.enough:
                outcome.fixtures["baseline"] = False
                outcome.stopped_by.append(calls_of("set-up", instance.trace))
                return False
        elif plan.suite.store != "none":
            instance.start()
        if fixtures_first:
            self._run_fixtures(plan, instance, outcome)
        return all(outcome.fixtures.values())

    def _run_fixtures(self, plan: SuitePlan, instance: Instance, outcome: BatchOutcome) -> None:
        fixtures = plan.suite.fixtures(self.profile)
        positive, negative = (
            [case for case in plan.runnable(self.profile, given) if case.tests_judge or not self.profile.yardstick]
            for given in (fixtures.positive, fixtures.negative)
        )
        for attempt in _drive(plan, instance, [*positive, *negative]):
            if attempt.trace.cost_usd:
                outcome.extra["fixtures_cost_usd"] = outcome.extra.get("fixtures_cost_usd", 0) + attempt.trace.cost_usd
            calls = calls_of(f"fixture {attempt.case.id}", attempt.trace)
            if attempt.error:
                outcome.stopped_by.append(calls)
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
                outcome.stopped_by.append(calls)


def _drive(plan: SuitePlan, instance: Instance, cases: Sequence[Case[Any]]) -> Iterator[Attempt]:
    return drive(instance, cases, empty_first=plan.suite.store == "empty-per-case")


def _carrying_on(plan: SuitePlan, instance: Instance, cases: Sequence[Case[Any]]) -> Iterator[Attempt]:
    """An error ends the batch, unless the suite's cases are samples that can go on with a new instance."""
    waiting, errors = {case.id: case for case in cases}, 0
    while True:
        for attempt in _drive(plan, instance, list(waiting.values())):
            yield attempt
            del waiting[attempt.case.id]
            errors = errors + 1 if attempt.error else 0
            if attempt.over_budget:
                return
        if not (waiting and plan.suite.samples and errors < _ERRORS_IN_A_ROW):
            return
        if plan.suite.store != "none":
            instance.shared.clear()
            instance.start_afresh()


def _fixture_note(kind: str, record: Record) -> str:
    details = "; ".join(
        f"{each.check}: expected {code(each.expected)}, saw {code(each.seen)}" for each in record.evidence[:3]
    )
    duty = "pass" if kind == "positive" else "fail"
    return f"The {kind} fixture {record.case_id} has to {duty}, but was {record.label}, so no case ran. {details}"
