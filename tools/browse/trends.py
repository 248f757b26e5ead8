"""Each measure of a system, across its versions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from omh_lib.artifacts.reader import Run
from omh_lib.reports import findings, wording
from omh_lib.reports.compare import causes
from omh_lib.reports.compare.measures import numbers
from omh_lib.reports.tables import charted_groups

from .scoreboard import Result, Row, by_version, candidates


@dataclass(frozen=True)
class Step:
    """From one version to the next."""

    before: Run
    after: Run
    worse: list[findings.Shown]
    fixed: list[findings.Shown]


@dataclass(frozen=True)
class Trend:
    """One suite. Each list has an item for each version."""

    results: list[Result]
    shares: list[float | None]
    gates: dict[str, list[str | None]]
    measures: dict[str, list[float | None]]
    changes: list[str]  # why a step may not be the system's doing
    steps: list[Step]


@dataclass(frozen=True)
class Trends:
    """Of one system."""

    lines: list[Trend]
    left_out: list[str]  # the suites that ran on only one of its versions


def lines(runs: Iterable[Run]) -> dict[Row, dict[str, list[Result]]]:
    """By system and suite, the largest run of each version."""
    return {
        row: {suite: by_version(results, "largest") for suite, results in suites.items()}
        for row, suites in candidates(runs).items()
    }


def trends(runs: Iterable[Run]) -> dict[Row, Trends]:
    return {
        row: Trends(
            [_trend(line) for line in suites.values() if len(line) > 1],
            [suite for suite, line in suites.items() if len(line) < 2],
        )
        for row, suites in lines(runs).items()
    }


def _step(before: Result, after: Result) -> Step:
    if any(each.summary.status not in ("PASSED", "FAILED") for each in (before, after)):
        return Step(before.run, after.run, [], [])
    now, fixed = findings.between(before.run, after.run, suites=[after.summary.suite])
    return Step(before.run, after.run, [each for each in now if each.standing in ("new", "wider")], fixed)


def _trend(results: list[Result]) -> Trend:
    gates = [{gate.name: wording.gate_shown(gate) for gate in result.summary.gates} for result in results]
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
        [_step(*pair) for pair in pairwise(results)],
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
