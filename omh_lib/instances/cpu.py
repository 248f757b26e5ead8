"""Measures CPU time, which a busy host changes far less than it changes the time on the clock."""

import contextlib
import sys
import threading
import time
from typing import NamedTuple

import psutil

_CALIBRATION_KEPT_SECONDS = 0.25
_latest = threading.local()


class CpuMeter:
    """The CPU time of a process's descendants, cheap enough to read around every case."""

    def __init__(self, ancestor: int) -> None:
        self._ancestor = ancestor
        self._known: set[int] = set()
        self._members: dict[int, psutil.Process] = {}  # parents before their children

    def read(self) -> float:
        """Seconds used by the descendants, living or waited for. One that is just ending may be missed."""
        self._find_members()
        seconds = 0.0
        # Parents first: a child that is waited for in between would otherwise count twice.
        for pid, member in self._members.items():
            with contextlib.suppress(psutil.Error, OSError):
                if member.is_running():
                    times = member.cpu_times()
                    seconds += times.children_user + times.children_system
                    if pid != self._ancestor:
                        seconds += _cpu_clock(pid) if sys.platform == "linux" else times.user + times.system
        return seconds

    def _find_members(self) -> None:
        """Looks only at the processes that have appeared since the last time."""
        pids, parents = set(psutil.pids()), {}
        for pid in sorted(pids - self._known):
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                parents[process] = process.ppid()
        self._known = pids
        self._members = {pid: member for pid, member in self._members.items() if pid in pids}
        while found := [each for each in parents if each.pid == self._ancestor or parents[each] in self._members]:
            for process in found:
                self._members[process.pid] = process
                del parents[process]


def _cpu_clock(pid: int) -> float:
    """In nanoseconds, where /proc has ticks of 10 ms. The clock's number is what clock_getcpuclockid(3) gives."""
    return time.clock_gettime(~pid << 3 | 2)


class Used(NamedTuple):
    processes_ms: float
    thread_ms: float

    def since(self, before: "Used") -> float:
        """The system's share: that of its processes or, if it has none, that of the thread that calls it."""
        return self.processes_ms - before.processes_ms if self.processes_ms else self.thread_ms - before.thread_ms


def used_ms(processes_seconds: float) -> Used:
    return Used(1000 * processes_seconds, 1000 * time.thread_time())


def calibration_ms() -> float:
    """The CPU time that a fixed piece of work takes now. A slower core, or a busy neighbour of this one, raises it."""
    if time.monotonic() >= getattr(_latest, "until", 0):
        started = time.thread_time()
        sorted({str(number * 7919): number for number in range(3000)})
        _latest.ms = 1000 * (time.thread_time() - started)
        _latest.until = time.monotonic() + _CALIBRATION_KEPT_SECONDS
    return float(_latest.ms)
