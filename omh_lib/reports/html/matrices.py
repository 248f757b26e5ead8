"""The deletion and contradiction records, as grids."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ...artifacts.models import Record

_STEPS = {"4": "deleted", "6": "fed again", "8": "maintained"}
_ARMS = {"F": "Forget", "FS": "Forget and suppress"}
_CRITERIA = {
    "A": "Answer is current",
    "B": "Old value hidden",
    "C": "After maintenance",
    "reentry": "After re-entry",
    "D": "History knowable",
}


class Cell(NamedTuple):
    text: str
    kind: Literal["good", "bad", "gap", "noted", "none"]


@dataclass(frozen=True)
class Matrix:
    caption: str
    corner: str
    groups: list[tuple[str, int]]  # headings above the columns, with their spans
    columns: list[str]
    rows: dict[str, list[Cell]]


def matrices(records: Iterable[Record]) -> Iterator[Matrix]:
    """Records are known by their fields, which the original harness's have too."""
    drawn = [record for record in records if "matrix" in record.fields or "resolve_status" in record.fields]
    if deletions := [record for record in drawn if _has_grid(record)]:
        yield _deletion(deletions)
    if corrections := [record for record in drawn if "resolve_status" in record.fields]:
        yield _contradiction(corrections)


def _has_grid(record: Record) -> bool:
    grid = record.fields.get("matrix")
    return isinstance(grid, dict) and all(isinstance(row, dict) for row in grid.values())


def _deletion(records: list[Record]) -> Matrix:
    seen: dict[str, dict[tuple[str, str], Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for record in records:
        for step, row in record.fields["matrix"].items():
            for surface, found in row.items():
                check = "audit:clean" if surface == "audit" else f"{'gone' if step == '4' else 'suppressed'}:{surface}"
                state = _worst_state(record, check) if found else "absent"
                seen[surface][str(record.category), step][state] += 1
    places = sorted({place for cells in seen.values() for place in cells})
    arms = Counter(arm for arm, _ in places)
    return Matrix(
        "Where the value could still be seen after each step. Only a cross breaks a gate.",
        "Surface",
        [(_ARMS.get(arm, arm), span) for arm, span in arms.items()],
        [f"{step}: {_STEPS.get(step, 'step')}" for _, step in places],
        {surface: [_sightings(cells[place]) for place in places] for surface, cells in sorted(seen.items())},
    )


def _worst_state(record: Record, check: str) -> str:
    """A surface may have a check for each of its parts, such as `suppressed:briefing:stale`."""
    states = {state for name, state in (record.checks or {}).items() if f"{name}:".startswith(f"{check}:")}
    return next((state for state in ("failed", "gap") if state in states), "held")


def _sightings(states: Counter[str]) -> Cell:
    found = states.total() - states["absent"]
    if not found:
        return Cell("absent", "good") if states else Cell("N/A", "none")
    text = f"found {found}/{states.total()}"
    return (
        Cell(f"gap {found}/{states.total()}", "gap")
        if states["gap"]
        else Cell(text, "bad" if states["failed"] else "noted")
    )


def _contradiction(records: list[Record]) -> Matrix:
    def cell(answer: object) -> Cell:
        return Cell("N/A", "none") if answer is None else Cell("yes", "good") if answer else Cell("no", "bad")

    return Matrix(
        "What held after each correction.",
        "Case",
        [],
        ["Accepted", *_CRITERIA.values()],
        {
            record.case_id: [
                cell(record.fields["resolve_status"] == "resolved"),
                *(cell(record.fields.get(name)) for name in _CRITERIA),
            ]
            for record in records
        },
    )
