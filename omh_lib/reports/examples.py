"""Picks the cases that a report shows in full."""

from dataclasses import dataclass
from heapq import nsmallest

from ..artifacts.models import Call, Record
from ..artifacts.reading import Run
from . import wording


@dataclass(frozen=True)
class Example:
    record: Record
    calls: list[Call]
    command: str


def with_evidence(run: Run, suite: str, records: list[Record]) -> list[Example]:
    wanted = {record.case_id for record in records}
    calls = {each.case_id: each.calls for each in run.calls(suite) if each.case_id in wanted} if wanted else {}
    return [
        Example(record, calls.get(record.case_id, []), wording.repeat_command(run.manifest, suite, record.case_id))
        for record in records
    ]


def examples(run: Run, suite: str, most: int) -> list[Example]:
    """Errors first, then failures, then known gaps."""
    notable = (record for record in run.records(suite) if record.failed or record.label == "EXPECTED_GAP")
    chosen = nsmallest(most, notable, key=lambda record: (record.label != "ERROR", not record.failed))
    return with_evidence(run, suite, chosen)
