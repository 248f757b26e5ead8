"""The count, mean and percentiles of some times."""

import math
from collections.abc import Sequence


def distribution(values: Sequence[float]) -> dict[str, int | float]:
    """Percentiles are nearest-rank, as the original harness's are."""
    if not values:
        return {}
    ordered = sorted(values)
    percentiles = {f"p{p}": ordered[math.ceil(p * len(ordered) / 100) - 1] for p in (50, 95, 99)}
    return {"count": len(ordered), "max": ordered[-1], "mean": sum(ordered) / len(ordered), **percentiles}
