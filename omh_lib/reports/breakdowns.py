"""Tables of passes by family and by category, beside what trivial stores score on the same cases."""

from collections.abc import Iterator
from typing import Any

from ..artifacts.models import Summary
from ..artifacts.reader import Run
from .scores import Scores, by_cut_off

_KINDS = {"by_family": "Layer and family", "by_category": "Layer and category"}


def groups(summary: Summary, kind: str) -> dict[str, tuple[int, int]]:
    """Passed and total, by group. `extra` is free-form, so anything of another shape is left out."""
    return {
        name: (group["passed"], group["total"])
        for name, group in _mapping(summary.extra.get(kind)).items()
        if all(isinstance(_mapping(group).get(key), int) for key in ("passed", "total"))
    }


def breakdowns(summary: Summary) -> Iterator[tuple[list[str], list[list[object]]]]:
    """A header and rows for each. `extra.yardsticks` is store, then kind, then group, then passes."""
    yardsticks = _mapping(summary.extra.get("yardsticks"))
    for kind, title in _KINDS.items():
        if found := groups(summary, kind):
            scores = [_mapping(_mapping(kinds).get(kind)) for kinds in yardsticks.values()]
            rows: list[list[object]] = [
                [name, total, passed, *(score.get(name, "") for score in scores)]
                for name, (passed, total) in sorted(found.items())
            ]
            yield [title, "Cases", "Passed", *(f"A {store} store" for store in yardsticks)], rows


def figures(run: Run, summary: Summary) -> Iterator[tuple[list[str], list[list[object]]]]:
    """Every table of a suite's section. A benchmark's shares have intervals."""
    if not summary.sampled:
        yield from breakdowns(summary)
    elif summary.counts:
        scores = Scores(run, summary)
        cells = {name: value for name, value in scores.cells().items() if value or name == "Errors"}
        yield list(cells), [list(cells.values())]
        if len(scores.by_category) > 1:
            yield ["Question type", "Passed", "Share", "95% interval"], scores.category_rows()
        if names := sorted(scores.measures, key=by_cut_off):
            yield ["Retrieval", "Mean", "Samples"], [[n, scores.mean(n), len(scores.measures[n])] for n in names]


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
