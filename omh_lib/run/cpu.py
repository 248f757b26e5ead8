"""Measures CPU time, which a busy host changes far less than it changes the time on the clock."""

import threading
import time
from typing import NamedTuple

from ..instances.instance import Instance

_CALIBRATION_KEPT_SECONDS = 0.25
_latest = threading.local()


class Used(NamedTuple):
    processes_ms: float
    thread_ms: float

    def since(self, before: "Used") -> float:
        """The system's share: that of its processes or, if it has none, that of the thread that calls it."""
        return self.processes_ms - before.processes_ms if self.processes_ms else self.thread_ms - before.thread_ms


def used_ms(instance: Instance) -> Used:
    return Used(1000 * instance.sandbox.cpu_seconds(), 1000 * time.thread_time())


def calibration_ms() -> float:
    """The CPU time that a fixed piece of work takes now. A slower core, or a busy neighbour of this one, raises it."""
    if time.monotonic() >= getattr(_latest, "until", 0):
        started = time.thread_time()
        sorted({str(number * 7919): number for number in range(3000)})
        _latest.ms = 1000 * (time.thread_time() - started)
        _latest.until = time.monotonic() + _CALIBRATION_KEPT_SECONDS
    return float(_latest.ms)
