"""Each measure of a system, across its versions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from omh_lib.artifacts.models import moment
from omh_lib.artifacts.reader import Run
from omh_lib.common import versions
from omh_lib.reports import wording
from omh_lib.reports.compare import causes
from omh_lib.reports.compare.measures import numbers
from omh_lib.reports.tables import charted_groups

from .scoreboard import Result, Row, candidates, choose


@dataclass(frozen=True)
class Trend:
    """One suite. Each list has an item for each version."""

    results: list[Result]
    shares: list[float | None]
    gates: dict[str, list[str | None]]
    measures: dict[str, list[float | None]]
    changes: list[str]  # why a step may not be the system's doing


def trends(runs: Iterable[Run]) -> dict[Row, list[Trend]]:
    """Each system's trends, for the suites that ran on several of its versions."""
    return {
        row: [_trend(line) for results in suites.values() if len(line := _by_version(results)) > 1]
        for row, suites in candidates(runs).items()
    }


def _by_version(results: list[Result]) -> list[Result]:
    """One result for each version, in order. A version that can't be ordered comes last."""
    found: dict[str, list[Result]] = {}
    for result in results:
        if result.run.manifest.subject.version:
            found.setdefault(wording.version(result.run.manifest), []).append(result)
    return sorted((choose(each, "largest") for each in found.values()), key=_order)


def _order(result: Result) -> tuple[object, ...]:
    """Sources may share a version, and then follow each other as they were tested."""
    manifest = result.run.manifest
    version = versions.order(manifest.subject.version or "")
    tested = [moment(manifest.started_at)] if wording.from_source(manifest) else []
    return version is None, version, tested, wording.version(manifest)


def _trend(results: list[Result]) -> Trend:
    gates = [{gate.name: wording.gate_state(gate) for gate in result.summary.gates} for result in results]
    figures = [_figures(result) for result in results]
    names = dict.fromkeys(name for each in reversed(figures) for name in each)
    return Trend(
        results,
        [share[0] / share[1] if (share := result.share) else None for result in results],
        {name: [each.get(name) for each in gates] for latest in reversed(gates) for name in latest},
        {
            # A label that a run doesn't count didn't occur in it.
            name: [each.get(name, 0 if each and name.startswith("labelled ") else None) for each in figures]
            for name in sorted(names, key=lambda name: name.endswith(", ms"))
        },
        [change for before, after in pairwise(results) for change in _changes(before, after)],
    )


def _figures(result: Result) -> dict[str, float]:
    if result.summary.status not in ("PASSED", "FAILED"):
        return {}
    families = charted_groups(result.summary)
    return numbers(result.summary) | {f"passed in {name}": passed for name, (passed, _) in families.items()}


def _changes(before: Result, after: Result) -> Iterator[str]:
    step = f"From {wording.version(before.run.manifest)} to {wording.version(after.run.manifest)}"
    if changed := causes.test_changes(before.run, after.run, after.summary.suite):
        yield f"{step} the test changed: {'; '.join(changed)}."
    if timing := causes.timing_change(before.run, after.run):
        yield f"{step} times can’t be compared, because {timing}."
