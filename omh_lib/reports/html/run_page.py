"""report.html."""

from dataclasses import dataclass

from ...artifacts.models import CaseCalls, Record, Summary, Table
from ...artifacts.reader import Run
from ..examples import Example, examples, stops
from ..tables import tables
from . import pages


@dataclass(frozen=True)
class Section:
    summary: Summary
    stops: list[CaseCalls]
    tables: list[Table]
    examples: list[Example]
    cases: list[Record]


def sections(run: Run, *, detailed: bool, max_examples: int) -> list[Section]:
    return [
        Section(
            summary,
            stops(run, summary),
            list(tables(run, summary)),
            examples(run, suite, max_examples),
            list(run.records(suite)) if detailed else [],
        )
        for suite, summary in run.summaries.items()
    ]


def render(run: Run, *, detailed: bool, max_examples: int) -> str:
    return pages.render("report.html", run=run, sections=sections(run, detailed=detailed, max_examples=max_examples))
