"""Every number of a suite in both runs, and whether a time has moved beyond the noise."""

import math
from collections.abc import Iterator, Sequence
from statistics import median

from ...artifacts.comparison import Direction, Measure
from ...artifacts.models import Summary
from .. import wording
from .cases import Result

_FAILING = "failing cases"
# Two runs can't show how much a host's speed wanders, so only a large and consistent move counts.
_CLOCK_FACTOR, _CPU_FACTOR = 1.5, 2.0
_LEAST_MS = 5
_SIGMAS = 2.58  # the sign test, at 1%
_FEWEST_CASES = 8


def numbers(summary: Summary | None) -> dict[str, float]:
    if summary is None:
        return {}
    found: dict[str, float] = {}
    if summary.ran_cases:
        found[_FAILING] = wording.failed_count(summary) + summary.misses
    found |= {
        f"labelled {label}" if summary.ran_cases else label: count
        for label, count in summary.counts.items()
        if label not in summary.bad_labels
    }
    found |= {name: value for name, value in summary.extra.items() if type(value) in (int, float)}
    for title, times in (("case time", summary.latency_ms), ("settle time", summary.settle_ms)):
        found |= {f"{title} {name}, ms": round(times[name], 1) for name in ("p50", "p95") if name in times}
    return found


def measures(suite: str, before: Summary | None, after: Summary | None) -> Iterator[Measure]:
    old, new = numbers(before), numbers(after)
    for name in sorted({**new, **old}, key=lambda name: name.endswith(", ms")):
        # A label that a run doesn't count didn't occur in it.
        baseline, candidate = (
            found.get(name, 0 if summary and name.startswith("labelled ") else None)
            for found, summary in ((old, before), (new, after))
        )
        direction: Direction = "same" if baseline == candidate or name.endswith(", ms") else "changed"
        yield Measure(suite=suite, name=name, baseline=baseline, candidate=candidate, direction=direction)


def clock_time(suite: str, alike: Sequence[tuple[Result, Result]]) -> Measure:
    """Whether cases took longer. Load alone can do that, so the direction is never `worse` or `better`."""
    pairs = [(old.ms, new.ms) for old, new in alike if old.ms and new.ms]
    measure = _medians(suite, "time on the clock, median ms", pairs)
    if len(pairs) >= _FEWEST_CASES and (ratio := _move(pairs, _CLOCK_FACTOR)):
        measure.direction = "changed"
        measure.remark = (
            f"took {ratio:.1f} times as long" if ratio > 1 else f"ran {1 / ratio:.1f} times as fast"
        ) + " by the clock, which the host's load can explain"
    return measure


def cpu_time(suite: str, alike: Sequence[tuple[Result, Result]]) -> Measure:
    """Whether the system did more work. Its CPU time has to move both as measured and against the calibration."""
    timed = [(old.cpu, new.cpu) for old, new in alike if old.cpu and new.cpu]
    pairs = [(old, new) for (old, _), (new, _) in timed]
    measure = _medians(suite, "the system's CPU time, median ms", pairs)
    if len(pairs) < _FEWEST_CASES:
        return measure
    host = median(new for _, (_, new) in timed) / median(old for (_, old), _ in timed)
    measured, calibrated = _move(pairs, _CPU_FACTOR), _move([(old, new / host) for old, new in pairs], _CPU_FACTOR)
    if measured and calibrated and min(measured, calibrated) > 1:
        measure.direction = "worse"
        measure.remark = f"used {calibrated:.1f} times the CPU time, allowing for the host's speed"
    elif measured and calibrated and max(measured, calibrated) < 1:
        measure.direction = "better"
        measure.remark = f"used {calibrated:.0%} of the CPU time, allowing for the host's speed"
    return measure


def _medians(suite: str, name: str, pairs: Sequence[tuple[float, float]]) -> Measure:
    before, after = (round(median(side), 1) for side in zip(*pairs, strict=True)) if pairs else (None, None)
    remark = "too few cases to tell" if len(pairs) < _FEWEST_CASES else "within the noise"
    return Measure(suite=suite, name=name, baseline=before, candidate=after, direction="same", remark=remark)


def _move(pairs: Sequence[tuple[float, float]], factor: float) -> float | None:
    """The median ratio of new to old, if it is large and consistent."""
    ratio = median(new / old for old, new in pairs)
    slower = sum(new > old for old, new in pairs)
    consistent = abs(slower - len(pairs) / 2) >= _SIGMAS * math.sqrt(len(pairs)) / 2
    large = max(ratio, 1 / ratio) >= factor and abs(median(new - old for old, new in pairs)) >= _LEAST_MS
    return ratio if consistent and large else None
