"""The table of where a deleted value could still be seen, by surface and step."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

from omh_lib.api import Record, Table

_STEPS = {"4": "deleted", "6": "fed again", "8": "maintained"}
_ARMS = {"F": "Forget", "FS": "Forget and suppress"}


def sightings(records: Iterable[Record]) -> Iterator[Table]:
    seen: dict[str, dict[tuple[str, str], Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for record in filter(_has_matrix, records):
        for step, row in record.fields["matrix"].items():
            for surface, found in row.items():
                check = "audit:clean" if surface == "audit" else f"{'gone' if step == '4' else 'suppressed'}:{surface}"
                state = _worst_state(record, check) if found else "absent"
                seen[surface][str(record.category), step][state] += 1
    if places := sorted({place for cells in seen.values() for place in cells}):
        yield Table(
            caption="Where the value could still be seen after each step. Only a cross breaks a gate.",
            spans=[(_ARMS.get(arm, arm), span) for arm, span in Counter(arm for arm, _ in places).items()],
            header=["Surface", *(f"{step}: {_STEPS.get(step, 'step')}" for _, step in places)],
            rows=[[surface, *(_cell(cells[place]) for place in places)] for surface, cells in sorted(seen.items())],
            replaces=["matrix"],
        )


def _has_matrix(record: Record) -> bool:
    matrix = record.fields.get("matrix")
    return isinstance(matrix, dict) and all(isinstance(row, dict) for row in matrix.values())


def _worst_state(record: Record, check: str) -> str:
    """A surface may have a check for each of its parts, such as `suppressed:briefing:stale`."""
    states = {state for name, state in (record.checks or {}).items() if f"{name}:".startswith(f"{check}:")}
    return next((state for state in ("failed", "gap") if state in states), "held")


def _cell(states: Counter[str]) -> tuple[str, Literal["good", "bad", "gap", "noted", "none"]]:
    found = states.total() - states["absent"]
    if not found:
        return ("absent", "good") if states else ("N/A", "none")
    if states["gap"] and not states["failed"]:
        return f"gap {found}/{states.total()}", "gap"
    return f"found {found}/{states.total()}", "bad" if states["failed"] else "noted"
