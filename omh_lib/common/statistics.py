"""Percentiles of times, the interval of a sampled score, and whether two scores on the same samples differ."""

import math
from collections.abc import Sequence
from statistics import NormalDist

_Z = NormalDist().inv_cdf(0.975)


def wilson(passed: int, total: int) -> tuple[float, float]:
    """The 95% Wilson score interval of a share. With no samples, the share could be anything."""
    if not total:
        return 0.0, 1.0
    centre = passed + _Z**2 / 2
    reach = _Z * math.sqrt(passed * (total - passed) / total + _Z**2 / 4)
    low, high = ((centre + sign * reach) / (total + _Z**2) for sign in (-1, 1))
    # Rounding would leave the ends a hair off 0 and 1.
    return low if passed else 0.0, high if passed < total else 1.0


def mcnemar(only_first: int, only_second: int) -> float:
    """The two-sided p-value of McNemar's exact test, from the samples that just one of two sides passed."""
    differing = only_first + only_second
    tail = sum(math.comb(differing, count) for count in range(min(only_first, only_second) + 1))
    return min(1.0, 2 * tail / (1 << differing))


def distribution(values: Sequence[float]) -> dict[str, int | float]:
    """The count, mean and percentiles of some times. Percentiles are nearest-rank, as the original harness's are."""
    if not values:
        return {}
    ordered = sorted(values)
    percentiles = {f"p{p}": ordered[math.ceil(p * len(ordered) / 100) - 1] for p in (50, 95, 99)}
    return {"count": len(ordered), "max": ordered[-1], "mean": sum(ordered) / len(ordered), **percentiles}
