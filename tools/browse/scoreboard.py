"""Systems by suites: which runs count as a system's result, and the one that stands for each cell."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from omh_lib.artifacts.locations import campaign_of
from omh_lib.artifacts.models import Summary, moment
from omh_lib.artifacts.reader import Run
from omh_lib.common import versions
from omh_lib.reports import wording
from omh_lib.reports.findings import Shown, findings_of
from omh_lib.run.settings import recorded_in

Pick = Literal["latest", "largest"]


class Row(NamedTuple):
    system: str
    settings: str  # empty for the defaults


@dataclass(frozen=True)
class Result:
    """One suite of one run."""

    run: Run
    summary: Summary

    @property
    def size(self) -> int:
        return self.summary.judged

    @property
    def share(self) -> tuple[int, int] | None:
        """The suite's clean and judged cases, or None after an error, when only some of them ran."""
        return None if self.summary.status == "ERROR" else wording.headline(self.summary)

    @property
    def version_order(self) -> tuple[object, ...]:
        """A version that can't be ordered comes last. Sources may share one, and then follow each other as tested."""
        manifest = self.run.manifest
        version = versions.order(manifest.subject.version or "")
        tested = [moment(manifest.started_at)] if wording.from_source(manifest) else []
        return version is None, version, tested, wording.version(manifest)

    @property
    def bad(self) -> bool:
        return self.summary.status in ("FAILED", "INVALID", "ERROR")

    @cached_property
    def broken(self) -> list[Shown]:
        """Its findings that broke a gate."""
        found = enumerate(findings_of(self.run, self.summary.suite) if self.bad else (), 1)
        return [Shown(self.run, self.summary.suite, n, each) for n, each in found if each.weight == "gate"]

    @property
    def anchor(self) -> str:
        """Where its run's page explains it."""
        return self.broken[0].anchor if self.broken else f"suite-{self.summary.suite}"


@dataclass(frozen=True)
class Scoreboard:
    suites: dict[str, str | None]  # with their titles
    rows: dict[Row, dict[str, Result]]
    also_failing: dict[Row, list[Result]]  # one for each version with a failed run that `failing` doesn't have

    def is_yardstick(self, row: Row) -> bool:
        return any(result.run.manifest.subject.yardstick for result in self.rows[row].values())

    @property
    def failing(self) -> dict[Row, list[Result]]:
        """Of each system's newest version. A yardstick is meant to fail."""
        found = {row: [each for each in _newest(cells) if each.bad] for row, cells in self.rows.items()}
        return {row: results for row, results in found.items() if results and not self.is_yardstick(row)}

    @property
    def sources(self) -> list[tuple[Run, list[str]]]:
        """Each run that the table uses, with the suites that it is used for."""
        found: dict[Path, tuple[Run, list[str]]] = {}
        for cells in self.rows.values():
            for suite, result in cells.items():
                found.setdefault(result.run.folder, (result.run, []))[1].append(suite)
        return list(found.values())


def why_left_out(run: Run) -> str | None:
    if run.manifest.faults:
        return f"faulted: {', '.join(run.manifest.faults)}"
    return "partial" if run.manifest.partial else None


def scoreboard(runs: Iterable[Run], pick: Pick) -> Scoreboard:
    found = candidates(runs)
    rows = {row: {suite: choose(each, pick) for suite, each in suites.items()} for row, suites in found.items()}
    others: dict[Row, dict[str, Result]] = {row: {} for row in rows}
    for row, suites in found.items():
        newest = _newest(rows[row])
        for results in suites.values():
            # The last run of each build and set of options, so that only a like run can hide a failure.
            for each in {_tested(each): each for each in sorted(results, key=_ended)}.values():
                if each.summary.status == "FAILED" and not any(each is shown for shown in newest):
                    others[row].setdefault(wording.version(each.run.manifest), each)
        others[row] = dict(sorted(others[row].items(), key=lambda each: each[1].version_order))
    fullest_first = sorted(rows.values(), key=len, reverse=True)
    titles = {suite: result.summary.shown_title for cells in fullest_first for suite, result in cells.items()}
    return Scoreboard(titles, rows, {row: [*each.values()] for row, each in others.items()})


def _tested(result: Result) -> tuple[object, ...]:
    manifest = result.run.manifest
    options = manifest.invocation.options if manifest.invocation else {}
    own = {name: value for name, value in options.items() if name in (result.summary.options or options)}
    build = manifest.subject.sha256 if manifest.subject.source == "binary" else None
    return wording.version(manifest), build, repr(sorted(own.items()))


def _ended(result: Result) -> tuple[object, ...]:
    manifest = result.run.manifest
    return moment(manifest.finished_at or manifest.started_at), result.run.folder


def _newest(cells: dict[str, Result]) -> list[Result]:
    newest = wording.version(max(cells.values(), key=lambda each: each.version_order).run.manifest)
    return [each for each in cells.values() if wording.version(each.run.manifest) == newest]


def by_version(results: Iterable[Result], pick: Pick) -> list[Result]:
    """One result for each version, in order."""
    found: dict[str, list[Result]] = {}
    for result in results:
        if result.run.manifest.subject.version:
            found.setdefault(wording.version(result.run.manifest), []).append(result)
    return sorted((choose(each, pick) for each in found.values()), key=lambda each: each.version_order)


def choose(results: Iterable[Result], pick: Pick) -> Result:
    """`latest` is the newest version's last run, or a last run that ended before its version was known."""
    in_order = sorted(results, key=_ended, reverse=True)
    if pick == "largest":
        return max(in_order, key=lambda each: each.size)
    last = in_order[0]
    known = [each for each in in_order if each.run.manifest.subject.version]
    return max(known, key=lambda each: each.version_order) if last.run.manifest.subject.version else last


def candidates(runs: Iterable[Run]) -> dict[Row, dict[str, list[Result]]]:
    """Every result that may stand for a cell, by row and suite. Suites are in the fullest run's order."""
    counted = sorted((run for run in runs if not why_left_out(run)), key=lambda run: -len(run.summaries))
    experiments: dict[tuple[Path | None, Row, str], set[str]] = defaultdict(set)
    for run in counted:
        if campaign := campaign_of(run.folder):
            for suite in run.summaries:
                experiments[campaign, _row(run), suite].add(run.folder.parents[1].name)
    found: dict[Row, dict[str, list[Result]]] = {}
    for run in counted:
        campaign = campaign_of(run.folder)
        for suite, summary in run.summaries.items():
            # Two experiments of a campaign are there to be compared, so neither may hide the other.
            rivals = len(experiments[campaign, _row(run), suite]) > 1
            row = _row(run, f"experiment {run.folder.parents[1].name}") if rivals else _row(run)
            found.setdefault(row, {}).setdefault(suite, []).append(Result(run, summary))
    return {row: found[row] for row in sorted(found, key=lambda row: (row.system.casefold(), row.settings))}


def _row(run: Run, *more: str) -> Row:
    manifest = run.manifest
    settings = ["from source"] if wording.from_source(manifest) else []
    settings += filter(None, [wording.model_kind(manifest)])
    settings += [f"{name}={value}" for name, value in sorted(recorded_in(manifest).items())]
    return Row(wording.system_name(manifest), ", ".join([*settings, *more]))
