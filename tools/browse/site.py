"""Every file of the site, by its path. The server and the export both ask here, so they can't differ."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from omh_lib.artifacts.models import Call, moment
from omh_lib.artifacts.reader import Damaged, Run
from omh_lib.reports.examples import Example
from omh_lib.reports.html import pages, run_page
from omh_lib.reports.repeat_command import repeat_command
from omh_lib.reports.run_reports import DEFAULT_EXAMPLES, findings_in
from omh_lib.reports.tables import tables_of

from . import scoreboard
from .cases import CaseIndex
from .catalog import Catalog, Entry
from .trends import trends

RUNS = "runs"
_TEMPLATES = Path(__file__).with_name("templates")
_TABLES: dict[str, scoreboard.Pick] = {"index.html": "latest", "largest.html": "largest"}
_OVERVIEWS = (*_TABLES, "trends.html", "runs.html")
_ASSETS = {
    "site.css": lambda: str(pages.stylesheet()) + (_TEMPLATES / "browse/site.css").read_text("utf-8"),
    "search.js": lambda: (_TEMPLATES / "browse/search.js").read_text("utf-8"),
}
_CASE = re.compile(r"([1-9][0-9]{0,9})\.html")
_INDEXED_RUNS = 4


class Site:
    def __init__(self, root: Path) -> None:
        self.catalog = Catalog(root)
        self.entries = self.catalog.entries()
        self._index = lru_cache(_INDEXED_RUNS)(self._read_cases)
        self._report = lru_cache(_INDEXED_RUNS)(self._render_report)

    def refresh(self) -> None:
        self.entries = self.catalog.entries()

    def paths(self) -> Iterator[str]:
        yield from (*_ASSETS, *_OVERVIEWS)
        for place, entry in self.entries.items():
            yield f"{RUNS}/{place}/index.html"
            if entry.run:
                yield from (f"{RUNS}/{place}/cases.{kind}" for kind in ("html", "js"))
                for suite, index in self._index(entry).suites.items():
                    yield from (f"{RUNS}/{place}/{suite}/{n}.html" for n in range(1, len(index.offsets) + 1))

    def file(self, path: str) -> bytes | None:
        """The content at an address. The path is looked up among the known names, and never joined to a folder."""
        text = (
            _ASSETS[path]() if path in _ASSETS else self._overview(path) if path in _OVERVIEWS else self._of_run(path)
        )
        return None if text is None else text.encode()

    def missing(self, path: str) -> bytes:
        return self._page("missing", path).encode()

    def _page(self, template: str, path: str, **context: object) -> str:
        top = "../" * path.count("/")

        def home(place: str) -> str:
            return f"{top}{RUNS}/{quote(place, errors='surrogateescape')}/"

        return pages.render(
            f"browse/{template}.html", _TEMPLATES, top=top, home=home, folder=self.catalog.root.name, **context
        )

    def _overview(self, path: str) -> str:
        places = {entry.run.folder: place for place, entry in self.entries.items() if entry.run}
        runs = [entry.run for entry in self.entries.values() if entry.run]
        runs.sort(key=lambda run: moment(run.manifest.started_at), reverse=True)
        known = {
            "places": places,
            "counted": [run for run in runs if not scoreboard.why_left_out(run)],
            "left_out": [(run, why) for run in runs if (why := scoreboard.why_left_out(run))],
            "unreadable": [entry for entry in self.entries.values() if not entry.run],
        }
        if path == "runs.html":
            return self._page("runs", path, **known)
        if path == "trends.html":
            return self._page("trends", path, trends=trends(runs), **known)
        board = scoreboard.scoreboard(runs, _TABLES[path])
        return self._page("table", path, board=board, pick=_TABLES[path], sources=_sources(board), **known)

    def _of_run(self, path: str) -> str | None:
        if not path.startswith(f"{RUNS}/"):
            return None
        place, name = posixpath.split(path.removeprefix(f"{RUNS}/"))
        place, suite = posixpath.split(place) if (case := _CASE.fullmatch(name)) else (place, "")
        if (entry := self.entries.get(place)) is None:
            return None
        if entry.run is None:
            return self._page("unreadable", path, entry=entry) if name.endswith(".html") else None
        if name == "index.html":
            return self._report(entry)
        if name == "cases.html":
            return self._page("cases", path, run=entry.run, place=place, index=self._index(entry))
        if name == "cases.js":
            return self._index(entry).script
        return self._case(path, entry, suite, int(case[1])) if case else None

    def _read_cases(self, entry: Entry) -> CaseIndex:
        return CaseIndex(_run(entry))

    def _render_report(self, entry: Entry) -> str:
        run, damage = _run(entry), ""
        try:
            sections = run_page.sections(run, detailed=False, max_examples=DEFAULT_EXAMPLES)
        except Damaged as error:  # only the calls can be, and the verdicts don't rest on them
            sections, damage = run_page.sections(run, detailed=False, max_examples=0), self.catalog.without_root(error)
        path = f"{RUNS}/{entry.place}/index.html"
        return self._page(
            "run", path, run=run, findings=findings_in(run), sections=sections, index=self._index(entry), damage=damage
        )

    def _case(self, path: str, entry: Entry, suite: str, number: int) -> str | None:
        run, index = _run(entry), self._index(entry)
        if suite not in index.suites or number > (total := len(index.suites[suite].offsets)):
            return None
        record, damage = index.record(suite, number), ""
        calls: list[Call] = []
        try:
            calls = index.calls(suite, record.case_id)
        except Damaged as error:
            damage = self.catalog.without_root(error)
        example = Example(record, calls, repeat_command(run.manifest, suite, record.case_id, run.summaries[suite]))
        tables = tables_of(suite, [record])
        replaced = {name for table in tables for name in table.replaces}
        found = {"case": example, "tables": tables, "replaced": replaced, "damage": damage}
        return self._page("case", path, run=run, suite=suite, number=number, total=total, **found)


def _run(entry: Entry) -> Run:
    assert entry.run is not None
    return entry.run


def _sources(board: scoreboard.Scoreboard) -> list[tuple[Run, list[str]]]:
    """Each run that the table uses, with the suites that it is used for."""
    found: dict[Path, tuple[Run, list[str]]] = {}
    for cells in board.rows.values():
        for suite, result in cells.items():
            found.setdefault(result.run.folder, (result.run, []))[1].append(suite)
    return list(found.values())
