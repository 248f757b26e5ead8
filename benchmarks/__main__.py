"""`python -m benchmarks [NAME ...]`."""

import sys
import tempfile
from pathlib import Path

from . import call, core, explore, folders, mem0, regressions, startup

BENCHMARKS = {
    "startup": startup.measure,
    "call": call.measure,
    "folders": folders.measure,
    "regressions": regressions.measure,
    "core": core.measure,
    "mem0": mem0.measure,
    "explore": explore.measure,
}


def main(names: list[str]) -> None:
    if unknown := set(names) - BENCHMARKS.keys():
        raise SystemExit(f"There is no benchmark {min(unknown)!r}. Choose from: {', '.join(BENCHMARKS)}.")
    print("| Measure | Found | Target | Reached |\n|---|---|---|---|")
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="omh-bench-") as folder:
            for figure in BENCHMARKS[name](Path(folder)):
                reached = {True: "yes", False: "**no**", None: ""}[figure.reached]
                print(f"| {figure.measure} | {figure.found} | {figure.target} | {reached} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
