"""`omh --help` against importing httpx."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from .measuring import OMH, Figure, cost_of


def measure(folder: Path) -> Iterator[Figure]:
    pairs = [(cost_of(OMH, "--help"), cost_of(sys.executable, "-c", "import httpx")) for _ in range(15)]
    ours, theirs = (median(each.seconds for each in side) * 1000 for side in zip(*pairs, strict=True))
    found = f"{ours / theirs:.2f}x ({ours:.0f} ms against {theirs:.0f} ms)"
    yield Figure("omh --help, against importing httpx", found, "at most 1x", ours <= theirs)
