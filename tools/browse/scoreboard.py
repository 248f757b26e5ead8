"""Systems by suites: which runs count as a system's result, and the one that stands for each cell."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from omh_lib.artifacts.locations import SNAPSHOTS
from omh_lib.artifacts.models import Summary, moment
from omh_lib.artifacts.reader import Run
from omh_lib.reports import wording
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


@dataclass(frozen=True)
class Scoreboard:
    suites: dict[str, str | None]  # with their titles
    rows: dict[Row, dict[str, Result]]


def why_left_out(run: Run) -> str | None:
    if run.manifest.faults:
        return f"faulted: {', '.join(run.manifest.faults)}"
    return "partial" if run.manifest.partial else None


def scoreboard(runs: Iterable[Run], pick: Pick) -> Scoreboard:
    rows = {
        row: {suite: choose(results, pick) for suite, results in suites.items()}
        for row, suites in candidates(runs).items()
    }
    fullest_first = sorted(rows.values(), key=len, reverse=True)
    suites = {suite: result.summary.shown_title for cells in fullest_first for suite, result in cells.items()}
    return Scoreboard(suites, rows)


def choose(results: Iterable[Result], pick: Pick) -> Result:
    def rank(result: Result) -> tuple[object, ...]:
        manifest = result.run.manifest
        ended = moment(manifest.finished_at or manifest.started_at)
        return result.size if pick == "largest" else 0, ended, result.run.folder

    return max(results, key=rank)


def candidates(runs: Iterable[Run]) -> dict[Row, dict[str, list[Result]]]:
    """Every result that may stand for a cell, by row and suite. Suites are in the fullest run's order."""
    counted = sorted((run for run in runs if not why_left_out(run)), key=lambda run: -len(run.summaries))
    experiments: dict[tuple[Path | None, Row, str], set[str]] = defaultdict(set)
    for run in counted:
        if campaign := _campaign(run):
            for suite in run.summaries:
                experiments[campaign, _row(run), suite].add(run.folder.parents[1].name)
    found: dict[Row, dict[str, list[Result]]] = {}
    for run in counted:
        campaign = _campaign(run)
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


def _campaign(run: Run) -> Path | None:
    """The campaign's folder, for a run in <campaign>/<experiment>/<date>/<time>/."""
    return next((folder for folder in run.folder.parents[2:3] if any(folder.glob(SNAPSHOTS))), None)
