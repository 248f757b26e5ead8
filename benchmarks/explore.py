"""The default `explore` on mem0, with its shrinking, against `core` on mem0."""

import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from omh_lib.artifacts.reader import open_run

from .measuring import OMH, Figure


def measure(folder: Path) -> Iterator[Figure]:
    subprocess.run([OMH, "fetch", "--system", "mem0"], check=True, stdout=subprocess.DEVNULL)
    seconds = {}
    for suites in ("core", "explore"):
        options = ["--system", "mem0", "--suites", suites, "--jobs", "2", "--name", suites, "--results", str(folder)]
        started = time.perf_counter()
        if subprocess.run([OMH, "run", *options], stdout=subprocess.DEVNULL).returncode not in (0, 1):
            raise SystemExit(f"{suites} on mem0 gave no verdict.")
        seconds[suites] = time.perf_counter() - started
    summary, ours = open_run(folder / "explore" / "latest").summaries["explore"], seconds["explore"]
    found = f"{summary.extra['operations']:,} operations, {len(summary.failing_ids)} failures shrunk"
    ratio = f"{ours / seconds['core']:.1f}x ({ours:.0f} s against {seconds['core']:.0f} s), {found}"
    yield Figure("explore on mem0, against core on mem0", ratio, "under 120 s", ours < 120)
