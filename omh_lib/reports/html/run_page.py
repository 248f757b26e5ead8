"""report.html."""

from dataclasses import dataclass

from ...artifacts.models import CaseCalls, Record, Summary, Table
from ...artifacts.reader import Run
from ..examples import Example, examples, stops
from ..findings import Shown
from ..tables import tables
from . import pages


@dataclass(frozen=True)
class Section:
    summary: Summary
    stops: list[CaseCalls]
    tables: list[Table]
    examples: list[Example]
    cases: list[Record]

    @property
    def names(self) -> list[str]:
        """The categories and figures that its examples show."""
        return [name for each in self.examples for name in (each.record.category or "", *each.figures)]

    @property
    def scored(self) -> bool:
        """Whether its cases are questions, which are all that there is to read about it."""
        return any("question" in each.record.fields for each in self.examples)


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


def render(run: Run, findings: list[Shown], *, detailed: bool, max_examples: int) -> str:
    shown = sections(run, detailed=detailed, max_examples=max_examples)
    return pages.render("report.html", run=run, findings=findings, sections=shown)
