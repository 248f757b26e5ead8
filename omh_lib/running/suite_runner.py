"""Runs one suite on a fresh instance: fixtures first, then each case that has no record yet."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..artifacts.models import CaseCalls, Record, Summary
from ..artifacts.writing import RunWriter
from ..common.text import code
from ..errors import RunError
from ..systems.instance import Instance
from ..systems.memory import Capability
from ..systems.processes import supervisor
from ..systems.system import Profile, System
from .baseline import BaselineLoader
from .driving import Attempt, drive, explain
from .enrichment import Proof
from .planning import SuitePlan, lacking
from .recording import calls_of, record_of, summarise
from .suite import Case, MissingData


class Interrupted(BaseException):
    """The harness killed the instance, so whatever happened next is not a result."""


@dataclass
class SuiteRunner:
    plan: SuitePlan
    system: System
    profile: Profile
    loader: BaselineLoader
    writer: RunWriter
    strict: bool
    on_progress: Callable[[int], None]
    proof: Proof = field(default_factory=Proof)
    _records: list[Record] = field(default_factory=list)
    _fixtures: dict[str, bool] = field(default_factory=dict)
    _extra: dict[str, Any] = field(default_factory=dict)
    _notes: list[str] = field(default_factory=list)

    def run(self) -> Summary:
        self._records = self.writer.reopen(self.plan.name)
        done = {record.case_id for record in self._records}
        self.on_progress(len(done))
        waiting = [case for case in self.plan.cases if case.id not in done]
        for case in waiting:
            if reason := self.plan.why_not(case, self.profile):
                self._skip(case, reason)
        error = None
        # Even with every record on disk, the summary needs the fixtures' answers.
        if self.plan.runnable(self.profile, self.plan.cases):
            error = self._run_cases(self.plan.runnable(self.profile, waiting))
        summary = summarise(
            self.plan,
            self.profile,
            self._records,
            fixtures=self._fixtures,
            extra=self._extra,
            notes=self._notes,
            error=error,
        )
        _check_interrupt()
        self.writer.write_summary(summary)
        return summary

    def _skip(self, case: Case[Any] | MissingData, reason: str) -> None:
        required = self.strict and isinstance(case, MissingData) and not lacking(self.plan.suite.needs, self.profile)
        label = "ERROR" if required else "N/A"
        record = Record(case_id=case.id, category=case.category, label=label, checks={}, reason=reason)
        self._add(record, CaseCalls(case_id=case.id, calls=[]))

    def _add(self, record: Record, calls: CaseCalls) -> None:
        _check_interrupt()
        self.writer.add_case(self.plan.name, record, calls)
        self._records.append(record)
        self.on_progress(len(self._records))

    def _run_cases(self, cases: Sequence[Case[Any]]) -> str | None:
        """Returns the error that ended the suite outside any case."""
        with Instance(self.system, self.profile, self.plan.older) as instance:
            try:
                if not self._enrichment_works():
                    return None
                if self.plan.suite.store == "baseline":
                    self._load_baseline(instance)
                else:
                    instance.start()
                if self.profile.yardstick or self._fixtures_hold(instance):
                    for attempt in self._drive(instance, cases):
                        self._add(record_of(attempt, self.plan.gaps), calls_of(attempt))
            except Exception as error:
                return explain(error)
            finally:
                instance.sandbox.stop()
                self.writer.add_log(self.plan.name, instance.sandbox.log_text())
        return None

    def _enrichment_works(self) -> bool:
        if Capability.ENRICHMENT not in self.profile.capabilities:
            return True
        objections = self.proof.objections(self.system, self.profile)
        self._notes += objections
        self._fixtures["enrichment"] = not objections
        return not objections

    def _load_baseline(self, instance: Instance) -> None:
        self._extra["baseline"] = facts = self.loader.start(instance)
        if facts["refused"]:
            self._notes.append(f"The system refused {facts['refused']} of the baseline's records.")

    def _drive(self, instance: Instance, cases: Sequence[Case[Any]]) -> Iterator[Attempt]:
        return drive(instance, cases, empty_first=self.plan.suite.store == "empty-per-case")

    def _fixtures_hold(self, instance: Instance) -> bool:
        fixtures = self.plan.suite.fixtures(self.profile)
        positive = self.plan.runnable(self.profile, fixtures.positive)
        negative = self.plan.runnable(self.profile, fixtures.negative)
        for attempt in self._drive(instance, [*positive, *negative]):
            if attempt.error:
                raise RunError(attempt.error)
            record = record_of(attempt, gaps=())
            states = set((record.checks or {}).values())
            if any(attempt.case is case for case in positive):
                kind, right = "positive", states == {"held"}
            else:
                kind, right = "negative", "failed" in states and "unproven" not in states
            self._fixtures[kind] = self._fixtures.get(kind, True) and right
            if not right:
                self._notes.append(_fixture_note(kind, record))
        return all(self._fixtures.values())


def _fixture_note(kind: str, record: Record) -> str:
    details = "; ".join(
        f"{each.check}: expected {code(each.expected)}, saw {code(each.seen)}" for each in record.evidence[:3]
    )
    duty = "pass" if kind == "positive" else "fail"
    return f"The {kind} fixture {record.case_id} has to {duty}, but was {record.label}, so no case ran. {details}"


def _check_interrupt() -> None:
    if supervisor.aborted.is_set():
        raise Interrupted
