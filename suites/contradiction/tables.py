"""The table of what held after each correction."""

from collections.abc import Iterable, Iterator
from typing import Literal

from omh_lib.api import Record, Table

_CRITERIA = {
    "A": "A: answer is current",
    "B": "B: old value hidden",
    "C": "C: after maintenance",
    "reentry": "After re-entry",
    "D": "D: history knowable",
}


def criteria(records: Iterable[Record]) -> Iterator[Table]:
    answers = {
        record.case_id: [record.fields["resolve_status"] == "resolved", *map(record.fields.get, _CRITERIA)]
        for record in records
        if "resolve_status" in record.fields
    }
    if answers:
        yield Table(
            caption="What held after each correction.",
            header=["Case", "Accepted", *_CRITERIA.values()],
            rows=[[case_id, *map(_cell, row)] for case_id, row in answers.items()],
        )


def _cell(answer: object) -> tuple[str, Literal["good", "bad", "none"]]:
    if answer is None:
        return "N/A", "none"
    return ("yes", "good") if answer else ("no", "bad")
