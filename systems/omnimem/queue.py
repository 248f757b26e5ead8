"""Waits for the facts that a server extracts in the background."""

import math
import threading
import time
from collections.abc import Callable

from omh_lib.api import Sandbox, Unsettled

# The worker may take a second to notice a job, and each look at the queue is kept as evidence.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5


class EnrichmentQueue:
    def __init__(self, sandbox: Sandbox, pending: Callable[[], int]) -> None:
        self._sandbox = sandbox
        self._pending = pending
        self._lock = threading.Lock()
        self._may_hold_jobs = True  # they outlive a restart

    def note_write(self) -> None:
        self._may_hold_jobs = True

    def wait(self) -> None:
        """Returns once the jobs of every write so far have ended. A long queue is fine as long as it shrinks."""
        with self._lock:
            if not self._may_hold_jobs:
                return
            self._may_hold_jobs = False  # first, so that another thread's write during the wait still counts
            try:
                self._poll()
            except BaseException:
                self._may_hold_jobs = True
                raise

    def _poll(self) -> None:
        patience = 20 * self._sandbox.timeout  # one job may make three tries of 120 s
        fewest, deadline, pause = math.inf, math.inf, _FIRST_PAUSE
        while pending := self._pending():
            if pending < fewest:
                fewest, deadline = pending, time.monotonic() + patience
            elif time.monotonic() > deadline:
                raise Unsettled(
                    f"The enrichment queue is stuck at {pending} after {patience:g} s. Raise OMH_TIMEOUT if the model "
                    "is only slow."
                )
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
