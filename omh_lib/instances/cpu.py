"""The CPU time of a process's descendants, cheap enough to read around every case."""

import contextlib
import sys
import time

import psutil


class CpuMeter:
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
