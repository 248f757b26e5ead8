"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from omh_lib.artifacts.reader import open_run

OMH = Path(sys.executable).with_name("omh")


@dataclass(frozen=True)
class Figure:
    measure: str
    found: str
    target: str = ""
    reached: bool | None = None


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float


def cost_of(*argv: str | Path) -> Cost:
    """Runs a command that has to succeed."""
    started = time.perf_counter()
    process = subprocess.Popen(argv, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(map(str, argv))} exited with {process.returncode}.")
    return Cost(time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def labels_of(folder: Path) -> dict[tuple[str, str], str]:
    """Those of the latest run in an instance's folder, by suite and case."""
    run = open_run(folder / "latest")
    return {(suite, record.case_id): record.label for suite in run.summaries for record in run.records(suite)}
