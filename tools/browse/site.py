"""Every file of the site, by its path. The server and the export both ask here, so they can't differ."""

import posixpath
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from omh_lib.artifacts.locations import campaign_of
from omh_lib.artifacts.models import moment
from omh_lib.artifacts.reader import Run
from omh_lib.errors import UsageError
from omh_lib.reports.html import pages

from ..campaign import report as campaign_report
from ..campaign.folder import open_campaign
from ..campaign.tables import standings
from . import pairs, scoreboard
from .catalog import Catalog, Entry
from .run_pages import RunPages
from .trends import trends

RUNS = "runs"
_CAMPAIGN = "campaign.html"
_TEMPLATES = Path(__file__).with_name("templates")
_TABLES: dict[str, scoreboard.Pick] = {"index.html": "latest", "largest.html": "largest"}
_OVERVIEWS = (*_TABLES, "trends.html", "runs.html")
_ASSETS = ("site.css", "page.js", "filter.js", "search.js", "case.js")
_INDEXED_RUNS = 4


class Site:
    def __init__(self, root: Path, *, exported: bool = False) -> None:
        self.catalog = Catalog(root)
        self._exported = exported
        self._pages = lru_cache(_INDEXED_RUNS)(self._open)
        self.refresh()

    def refresh(self) -> None:
        self.entries = self.catalog.entries()
        runs = [(place, entry.run) for place, entry in self.entries.items() if entry.run]
        self._runs = dict(sorted(runs, key=lambda each: moment(each[1].manifest.started_at), reverse=True))
        self._places = {run.folder: place for place, run in runs}
        self._every_pair = not self._exported or pairs.few([*self._runs.values()])

    def paths(self) -> Iterator[str]:
        yield from (*_ASSETS, *_OVERVIEWS)
        yield from (f"{RUNS}/{place}/{_CAMPAIGN}" for place in self._campaigns())
        for place, entry in self.entries.items():
            names = ["index.html"]
            if entry.run:
                runs = [*self._runs.values()]
                baselines = runs if self._every_pair else pairs.suggested(entry.run, runs)
                names += [pairs.page_name(self._places[run.folder]) for run in baselines if run is not entry.run]
                names += self._pages(entry).case_names()
            yield from (f"{RUNS}/{place}/{name}" for name in names)

    def file(self, path: str) -> bytes | None:
        """The content at an address. The path is looked up among the known names, and never joined to a folder."""
        text = _asset(path) if path in _ASSETS else self._overview(path) if path in _OVERVIEWS else self._of_run(path)
        return None if text is None else text.encode()

    def missing(self, path: str) -> bytes:
        return self._page("missing", path).encode()

    def _page(self, template: str, path: str, **context: object) -> str:
        top = "../" * path.count("/")

        def home(place: str) -> str:
            return f"{top}{RUNS}/{quote(place, errors='surrogateescape')}/"

        def run_link(run: Run) -> str:
            return f"{home(self._places[run.folder])}index.html"

        def case_link(run: Run, suite: str, case_id: str) -> str | None:
            index = self._pages(self.entries[place := self._places[run.folder]]).index.suites[suite]
            return f"{home(place)}{suite}/{index.address(index.numbers[case_id])}" if case_id in index.numbers else None

        def compare_link(baseline: Run, candidate: Run) -> str:
            return home(self._places[candidate.folder]) + pairs.page_name(self._places[baseline.folder])

        links = {"top": top, "home": home, "run_link": run_link, "case_link": case_link, "compare_link": compare_link}
        folders = (_TEMPLATES, *campaign_report.TEMPLATES)
        return pages.render(f"browse/{template}.html", *folders, folder=self.catalog.root.name, **links | context)

    def _overview(self, path: str) -> str:
        runs = [*self._runs.values()]
        known = {
            "places": self._places,
            "campaigns": [*self._campaigns()],
            "counted": [run for run in runs if not scoreboard.why_left_out(run)],
            "left_out": [(run, why) for run in runs if (why := scoreboard.why_left_out(run))],
            "unreadable": [entry for entry in self.entries.values() if not entry.run],
        }
        if path == "runs.html":
            return self._page("runs", path, **known)
        if path == "trends.html":
            return self._page("trends", path, trends=trends(runs), **known)
        board = scoreboard.scoreboard(runs, _TABLES[path])
        return self._page(
            "table", path, board=board, newest=scoreboard.scoreboard(runs, "latest"), pick=_TABLES[path], **known
        )

    def _campaigns(self) -> dict[str, Path]:
        """By place, those in which the catalog has refused nothing."""
        refused = [self.catalog.root / each.place for each in self.entries.values() if each.refused]
        found = {campaign_of(run.folder) for run in self._runs.values()}
        return {
            self.catalog.place(folder): folder
            for folder in sorted(filter(None, found))
            if self.catalog.may_read_campaign(folder) and not any(each.is_relative_to(folder) for each in refused)
        }

    def _campaign(self, path: str, folder: Path) -> str:
        try:
            campaign = open_campaign(folder)
        except UsageError as error:
            return self._page("unreadable", path, entry=Entry(folder.name, problem=self.catalog.without_root(error)))
        return self.catalog.without_root(
            self._page("campaign", path, **campaign_report.contents(campaign, standings(campaign)))
        )

    def _of_run(self, path: str) -> str | None:
        if not path.startswith(f"{RUNS}/"):
            return None
        place, name = posixpath.split(path.removeprefix(f"{RUNS}/"))
        if name == _CAMPAIGN and (folder := self._campaigns().get(place)):
            return self._campaign(path, folder)
        place, suite = (place, "") if place in self.entries else posixpath.split(place)
        if (entry := self.entries.get(place)) is None:
            return None
        if entry.run is None:
            return self._page("unreadable", path, entry=entry) if name.endswith(".html") else None
        own = self._pages(entry)
        if suite or name in ("cases.html", "cases.js"):
            return own.of_cases(suite, name)
        if name == "index.html":
            return own.report(self._runs, every_pair=self._every_pair)
        baseline = next((each for each in self._runs if pairs.page_name(each) == name and each != place), None)
        return None if baseline is None else own.comparison(baseline, self._runs)

    def _open(self, entry: Entry) -> RunPages:
        run = entry.run
        assert run is not None

        def render(template: str, name: str, /, **context: object) -> str:
            campaigns = self._campaigns() if template == "run" else {}
            campaign = next((place for place, each in campaigns.items() if each == campaign_of(run.folder)), None)
            own = {"run": run, "place": entry.place, "campaign_place": campaign}
            return self._page(template, f"{RUNS}/{entry.place}/{name}", **own | context)

        return RunPages(run, entry.place, render, self.catalog.without_root)


def _asset(name: str) -> str:
    if name == "page.js":
        return str(pages.script())
    return (str(pages.stylesheet()) if name == "site.css" else "") + (_TEMPLATES / "browse" / name).read_text("utf-8")
