"""The comparisons that a site offers."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from omh_lib.artifacts.comparison import Comparison
from omh_lib.artifacts.reader import Run, read_file
from omh_lib.errors import UsageError
from omh_lib.reports.compare.selection import release_before

from .trends import lines

# Up to here an export has every pair. Beyond it, their number would make it slow.
_MOST_RUNS = 6
_MOST_CASES = 10_000


def page_name(baseline_place: str) -> str:
    """The comparison's file, in the candidate's folder."""
    return f"compare-{hashlib.sha256(os.fsencode(baseline_place)).hexdigest()[:12]}.html"


def few(runs: Sequence[Run]) -> bool:
    cases = sum(sum(summary.counts.values()) for run in runs for summary in run.summaries.values())
    return len(runs) <= _MOST_RUNS and cases <= _MOST_CASES


def suggested(candidate: Run, runs: Sequence[Run]) -> list[Run]:
    """The release before it, the baselines of its stored comparisons, and what comes before it in a trend."""
    stored = tuple(f"/{reference}" for reference in _stored(candidate))
    found = [release_before(candidate, runs), *(run for run in runs if run.folder.as_posix().endswith(stored))]
    found += [
        before.run
        for suites in lines(runs).values()
        for line in suites.values()
        for before, after in pairwise(line)
        if after.run is candidate
    ]
    return list({run.folder: run for run in found if run and run is not candidate}.values())


def _stored(run: Run) -> Iterator[str]:
    for path in run.folder.glob("compare-*.json"):
        with suppress(UsageError):  # `validate` reports that
            yield read_file(path, Comparison).baseline.run
