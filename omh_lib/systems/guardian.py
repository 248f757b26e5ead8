"""Outlives the harness just long enough to clean up after it, even after SIGKILL.

Run as a script with the scratch folder as its argument. Standard input brings `+GROUP` for each
process group started and `-GROUP` for each one ended, and closes when the harness dies.
"""

import contextlib
import os
import shutil
import signal
import sys
import time


def guard(scratch: str) -> None:
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line.startswith("+") else groups.discard)(int(line[1:]))
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    # A dying server can still create a file while its folder is being removed.
    for _ in range(50):
        shutil.rmtree(scratch, ignore_errors=True)
        if not os.access(scratch, os.F_OK):
            break
        time.sleep(0.1)


if __name__ == "__main__":
    guard(sys.argv[1])
