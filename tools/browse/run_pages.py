"""The pages of one run: its report, its cases and its comparisons."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from omh_lib.artifacts.models import Call
from omh_lib.artifacts.reader import Damaged, Run
from omh_lib.reports import findings
from omh_lib.reports.compare import facts, page
from omh_lib.reports.compare.selection import release_before
from omh_lib.reports.examples import Example
from omh_lib.reports.html import run_page
from omh_lib.reports.repeat_command import repeat_command
from omh_lib.reports.run_reports import DEFAULT_EXAMPLES
from omh_lib.reports.tables import tables_of
from omh_lib.run.rejudged import with_gaps_of

from ..side_by_side import command as side_by_side
from . import pairs
from .cases import CHUNK, CaseIndex

_NUMBERED = re.compile(r"(?P<page>[1-9][0-9]{0,9})\.html|chunk-(?P<chunk>[1-9][0-9]{0,9})\.js")
_PLACEHOLDER = "THE-CASE-ID"


class Render(Protocol):
    def __call__(self, template: str, name: str, /, **context: object) -> str: ...


@dataclass
class RunPages:
    run: Run
    place: str
    render: Render  # takes the page's name in the run's folder
    without_root: Callable[[Exception], str]

    @cached_property
    def index(self) -> CaseIndex:
        return CaseIndex(self.run)

    def case_names(self) -> Iterator[str]:
        yield from ("cases.html", "cases.js")
        for suite, index in self.index.suites.items():
            yield from (f"{suite}/{number}.html" for number in sorted(index.pages))
            if index.chunks:
                yield from (f"{suite}/case.html", *(f"{suite}/chunk-{n + 1}.js" for n in range(index.chunks)))

    def report(self, others: Mapping[str, Run], *, every_pair: bool) -> str:
        """`others` has the site's runs, by place."""
        sections, damage = self._sections
        runs = [*others.values()]
        suggested = {run.folder for run in pairs.suggested(self.run, runs)}
        baselines = [(place, run, run.folder in suggested) for place, run in others.items() if run is not self.run]
        found = {"sections": sections, "damage": damage, "baselines": baselines, "every_pair": every_pair}
        shown = findings.shown(self.run, release_before(self.run, runs))
        return self.render("run", "index.html", findings=shown, index=self.index, **found)

    @cached_property
    def _sections(self) -> tuple[list[run_page.Section], str]:
        try:
            return run_page.sections(self.run, detailed=False, max_examples=DEFAULT_EXAMPLES), ""
        except Damaged as error:  # only the calls can be, and the verdicts don't rest on them
            return run_page.sections(self.run, detailed=False, max_examples=0), self.without_root(error)

    def comparison(self, place: str, others: Mapping[str, Run]) -> str:
        """With the run at that place as the baseline."""
        baseline, name = others[place], pairs.page_name(place)
        if baseline.manifest.subject.name != self.run.manifest.subject.name:
            beside = side_by_side.contents([baseline, self.run], [*others.values()])
            return self.render("side_by_side", name, **beside)
        baseline = with_gaps_of(self.run, baseline)
        contents = page.contents(facts.compare(baseline, self.run), baseline, self.run, calls=False)
        return self.render("compare", name, places=[place, self.place], **contents)

    def of_cases(self, suite: str, name: str) -> str | None:
        """The list of cases, or a file in a suite's folder."""
        if not suite:
            return self.index.script if name == "cases.js" else self.render("cases", name, index=self.index)
        if (index := self.index.suites.get(suite)) is None:
            return None
        if name == "case.html" and index.chunks:
            found = {"command": self._command(suite, _PLACEHOLDER), "placeholder": _PLACEHOLDER, "chunk": CHUNK}
            return self.render("plain_case", f"{suite}/{name}", suite=suite, damage=self._damage(suite), **found)
        if not (numbered := _NUMBERED.fullmatch(name)):
            return None
        if numbered["chunk"]:
            number = int(numbered["chunk"])
            return self.index.chunk(suite, number, calls=not self._damage(suite)) if number <= index.chunks else None
        return self._case(suite, int(numbered["page"])) if int(numbered["page"]) in index.pages else None

    def _command(self, suite: str, case_id: str) -> str:
        return repeat_command(self.run.manifest, suite, case_id, self.run.summaries[suite])

    def _damage(self, suite: str) -> str:
        try:
            self.index.call_offsets(suite)
        except Damaged as error:
            return self.without_root(error)
        return ""

    def _case(self, suite: str, number: int) -> str:
        record, damage = self.index.record(suite, number), self._damage(suite)
        calls: list[Call] = [] if damage else self.index.calls(suite, record.case_id)
        tables = tables_of(suite, [record])
        return self.render(
            "case",
            f"{suite}/{number}.html",
            suite=suite,
            number=number,
            index=self.index.suites[suite],
            case=Example(record, calls, self._command(suite, record.case_id)),
            tables=tables,
            replaced={name for table in tables for name in table.replaces},
            damage=damage,
        )
