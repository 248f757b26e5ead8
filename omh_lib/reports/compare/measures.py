"""Every number of a suite in both runs, and whether a time has moved beyond the noise."""

import math
from collections.abc import Iterator, Sequence
from statistics import median

from ...artifacts.comparison import Direction, Measure
from ...artifacts.models import Summary
from .. import wording

CASE_TIME = "case time p50, ms"
_FAILING = "failing cases"
# Two runs can't show how much a host's speed wanders, so only a large and consistent move counts.
_FACTOR_ALONE, _FACTOR_SHARED = 1.5, 2.0
_LEAST_MS = 5
_SIGMAS = 2.58  # the sign test, at 1%
_FEWEST_CASES = 8


def numbers(summary: Summary | None) -> dict[str, float]:
    if summary is None:
        return {}
    found: dict[str, float] = {}
    if summary.latency_ms:
        found[_FAILING] = wording.failed_count(summary) + summary.counts.get("BY_DESIGN", 0)
    found |= {
        f"labelled {label}" if summary.latency_ms else label: count
        for label, count in summary.counts.items()
        if label not in (*summary.fail_labels, "BY_DESIGN")
    }
    found |= {name: value for name, value in summary.extra.items() if type(value) in (int, float)}
    for title, times in (("case time", summary.latency_ms), ("settle time", summary.settle_ms)):
        found |= {f"{title} {name}, ms": round(times[name], 1) for name in ("p50", "p95") if name in times}
    return found


def measures(
    suite: str, before: Summary | None, after: Summary | None, time: tuple[Direction, str]
) -> Iterator[Measure]:
    old, new = numbers(before), numbers(after)
    for name in sorted({**new, **old}, key=lambda name: name.endswith(", ms")):
        # A label that a run doesn't count didn't occur in it.
        baseline, candidate = (
            found.get(name, 0 if summary and name.startswith("labelled ") else None)
            for found, summary in ((old, before), (new, after))
        )
        direction: Direction = "same" if baseline == candidate or name.endswith(", ms") else "changed"
        remark = ""
        if name == CASE_TIME and before and after:
            direction, remark = time
        yield Measure(
            suite=suite, name=name, baseline=baseline, candidate=candidate, direction=direction, remark=remark
        )


def time_verdict(pairs: Sequence[tuple[float, float]], *, shared_cores: bool) -> tuple[Direction, str]:
    """`pairs` are the times of the cases that ended alike in both runs."""
    if len(pairs) < _FEWEST_CASES:
        return "same", "too few cases to tell"
    ratio = median(new / old for old, new in pairs)
    slower = sum(new > old for old, new in pairs)
    consistent = abs(slower - len(pairs) / 2) >= _SIGMAS * math.sqrt(len(pairs)) / 2
    large = max(ratio, 1 / ratio) >= (_FACTOR_SHARED if shared_cores else _FACTOR_ALONE)
    if not (consistent and large and abs(median(new - old for old, new in pairs)) >= _LEAST_MS):
        return "same", "within the noise"
    if ratio > 1:
        return "worse", f"{ratio:.1f} times as slow; slower in {slower} of {len(pairs)} cases"
    return "better", f"{1 / ratio:.1f} times as fast; faster in {len(pairs) - slower} of {len(pairs)} cases"
