"""The tables of a suite's section: those that it declares, or a benchmark's scores."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..artifacts.models import Breakdown, Record, Summary, Table
from ..artifacts.reader import Run
from ..errors import UsageError
from .scores import Scores


def tables(run: Run, summary: Summary) -> Iterator[Table]:
    yield from tables_of(summary.suite, run.records(summary.suite)) if summary.tables is None else summary.tables
    if not summary.sampled:
        yield from (table for each in summary.breakdowns if (table := _breakdown_table(summary, each)).rows)
    elif summary.counts:
        yield from Scores(run, summary).tables()


def tables_of(suite: str, records: Iterable[Record]) -> list[Table]:
    """The installed suite's tables of these records: for one case, or a folder from before tables were stored."""
    from ..run import registry  # slow to import

    try:
        return list(registry.suite_class(suite).tables(records))
    except UsageError:  # it isn't installed here
        return []


def groups(summary: Summary, breakdown: Breakdown) -> dict[str, tuple[int, int]]:
    """Passed and total, by group. `extra` is free-form, so anything of another shape is left out."""
    return {
        name: (group["passed"], group["total"])
        for name, group in _mapping(summary.extra.get(breakdown.key)).items()
        if all(isinstance(_mapping(group).get(key), int) for key in ("passed", "total"))
    }


def charted_groups(summary: Summary | None) -> dict[str, tuple[int, int]]:
    return groups(summary, summary.chart) if summary and summary.chart else {}


def _breakdown_table(summary: Summary, breakdown: Breakdown) -> Table:
    yardsticks = _mapping(summary.extra.get("yardsticks"))
    scores = [_mapping(_mapping(kinds).get(breakdown.key)) for kinds in yardsticks.values()]
    return Table(
        header=[breakdown.title, "Cases", "Passed", *(f"A {store} store" for store in yardsticks)],
        rows=[
            [name, total, passed, *(str(score.get(name, "")) for score in scores)]
            for name, (passed, total) in sorted(groups(summary, breakdown).items())
        ],
    )


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
