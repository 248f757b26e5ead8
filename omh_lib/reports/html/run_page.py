"""report.html."""

from dataclasses import dataclass

from ...artifacts.models import CaseCalls, Record, Summary
from ...artifacts.reader import Run
from ..breakdowns import figures
from ..examples import Example, examples, stops
from . import pages
from .matrices import Matrix, matrices


@dataclass(frozen=True)
class Section:
    summary: Summary
    stops: list[CaseCalls]
    matrices: list[Matrix]
    breakdowns: list[tuple[list[str], list[list[object]]]]
    examples: list[Example]
    cases: list[Record]


def sections(run: Run, *, detailed: bool, max_examples: int) -> list[Section]:
    return [
        Section(
            summary,
            stops(run, summary),
            list(matrices(run.records(suite))),
            list(figures(run, summary)),
            examples(run, suite, max_examples),
            list(run.records(suite)) if detailed else [],
        )
        for suite, summary in run.summaries.items()
    ]


def render(run: Run, *, detailed: bool, max_examples: int) -> str:
    return pages.render("report.html", run=run, sections=sections(run, detailed=detailed, max_examples=max_examples))
