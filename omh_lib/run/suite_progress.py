"""Tracks which of a suite's batches are still to run, and writes what they find."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..artifacts.models import CaseCalls, Record, Summary
from ..artifacts.writer import RunWriter
from ..common.text import plural
from ..instances.cancel import CancelToken
from ..instances.system import Profile
from .batch import Batch, BatchOutcome
from .plan import SuitePlan
from .records import summarise
from .suite import Case, MissingData


@dataclass
class SuiteProgress:
    plan: SuitePlan
    profile: Profile
    writer: RunWriter
    strict: bool
    token: CancelToken
    on_progress: Callable[[int], None]
    _records: list[Record] = field(default_factory=list)
    _held_back: list[Batch] = field(default_factory=list)
    _outcome: BatchOutcome = field(default_factory=BatchOutcome)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def waiting(self) -> int:
        return len(self.plan.cases) - len(self._records)

    def first_batches(self) -> list[Batch]:
        self._records = self.writer.reopen(self.plan.name)
        done = {record.case_id for record in self._records}
        waiting = [case for case in self.plan.cases if case.id not in done]
        for case in waiting:
            if reason := self.plan.why_not(case, self.profile):
                self._skip(case, reason)
        # Even with every record on disk, the summary needs the fixtures' answers.
        if not self.plan.runnable(self.profile):
            return []
        groups = self.plan.suite.batches(self.plan.runnable(self.profile, waiting))
        ids = [tuple(case.id for case in group) for group in groups if group]
        if len(ids) > 1:  # the fixtures run once, and alone, so that no batch waits for another's cases
            self._held_back = [Batch(self.plan.name, each, fixtures_first=False) for each in ids]
        return [Batch(self.plan.name, ids[0] if len(ids) == 1 else (), fixtures_first=True)]

    def next_batches(self, outcome: BatchOutcome) -> list[Batch]:
        """Takes in what one batch found, and returns those that were waiting for it."""
        for record, calls in outcome.undelivered:
            self.deliver(record, calls)
        self.writer.add_log(self.plan.name, outcome.log)
        total = self._outcome
        for calls in outcome.stopped_by:
            if calls.case_id not in (each.case_id for each in total.stopped_by):
                with self._lock:
                    self.writer.add_calls(self.plan.name, calls)
                total.stopped_by.append(calls)
        # Each batch loads its own baseline, and one that failed to must not be hidden by the next.
        total.fixtures |= {name: right and total.fixtures.get(name, True) for name, right in outcome.fixtures.items()}
        spent = sum(each.extra.get("fixtures_cost_usd", 0) for each in (total, outcome))
        total.extra |= outcome.extra | ({"fixtures_cost_usd": spent} if spent else {})
        total.notes += [note for note in outcome.notes if note not in total.notes]
        total.error = total.error or outcome.error
        released, self._held_back = self._held_back, []
        return released if total.error is None and all(total.fixtures.values()) else []

    def started(self) -> None:
        self.on_progress(len(self._records))

    def deliver(self, record: Record, calls: CaseCalls) -> None:
        self._add(record, calls)
        self.on_progress(len(self._records))

    def summary(self) -> Summary:
        found = self._outcome
        summary = summarise(
            self.plan,
            self.profile,
            self._records,
            fixtures=found.fixtures,
            extra=found.extra,
            notes=found.notes,
            error=found.error or self._shortfall(),
            stopped_by=[calls.case_id for calls in found.stopped_by],
            keep=partial(self.writer.write_file, self.plan.name),
        )
        self.token.check()
        self.writer.write_summary(summary)
        return summary

    def _shortfall(self) -> str | None:
        """The error for cases that have no record, unless an earlier error or a failed fixture explains them."""
        recorded = {record.case_id for record in self._records}
        missing = [case.id for case in self.plan.cases if case.id not in recorded]
        if not missing or not all(self._outcome.fixtures.values()) or any(r.label == "ERROR" for r in self._records):
            return None
        return (
            f"{plural(len(missing), 'planned case')} never ran, such as {missing[0]}. "
            "The suite's `batches` has to return every case that it is given."
        )

    def _skip(self, case: Case[Any] | MissingData, reason: str) -> None:
        required = self.strict and isinstance(case, MissingData) and not self.profile.lacks(self.plan.suite.needs)
        label = "ERROR" if required else "N/A"
        record = Record(case_id=case.id, category=case.category, label=label, checks={}, reason=reason)
        self._add(record, CaseCalls(case_id=case.id, calls=[]))

    def _add(self, record: Record, calls: CaseCalls) -> None:
        with self._lock:
            self.token.check()
            self.writer.add_case(self.plan.name, record, calls)
            self._records.append(record)
