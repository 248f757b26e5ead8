"""Starts the harness's programs, and ends them with all their descendants, even after the harness gets SIGKILL.

Run as a script with the scratch folder as its argument, and `adopt` where Linux can hand it orphans. Standard input
is a socket. For each program it brings a link and three streams, and the guardian forks a keeper for them.

On the link the harness sends (argv, env, cwd), and the keeper answers (its pid, the program's pid) or an exception.
Then the keeper sends the program's exit code and, when the last descendant is gone, their CPU seconds.
Any further message from the harness asks for SIGTERM. The end of the link, as at the harness's death, means SIGKILL.
"""

import contextlib
import ctypes
import os
import resource
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from multiprocessing.connection import Connection, wait

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_MARK = "OMH_KEEPER"
_DYING_SECONDS = 5
_TICK_SECONDS = 0.2
_LARGEST_LOG_BYTES = 2**30
# The shell reports a program that can't be run, and runs a script that has no #! line.
_SHELL = ("/bin/sh", "-c", 'exec "$@"', "sh")


class _Family:
    """Everything that descends from this process."""

    def __init__(self, adopt: bool) -> None:
        # An adopted orphan stays a descendant, whatever it does. Otherwise its session or a variable has to tell.
        self.adopts = (
            adopt and ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
        )
        self.mark = {} if self.adopts else {_MARK: os.urandom(16).hex()}
        self.codes: dict[int, int] = {}
        self._seen: set[psutil.Process] = set()

    def is_alive(self) -> bool:
        """Whether any descendant is left. Also collects the exit codes of children."""
        try:
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                self.codes.setdefault(child[0], os.waitstatus_to_exitcode(child[1]))
        except ChildProcessError:
            return not self.adopts and bool(self._members())
        return True

    def send(self, number: signal.Signals) -> None:
        for member in self._members():
            with contextlib.suppress(psutil.Error):
                member.send_signal(number)  # psutil checks that the pid hasn't passed to another process

    def kill(self) -> None:
        deadline = time.monotonic() + _DYING_SECONDS
        while self.is_alive() and time.monotonic() < deadline:
            self.send(signal.SIGKILL)  # again and again, since a member may just have forked
            time.sleep(0.002)

    def _members(self) -> list[psutil.Process]:
        """The descendants, parents first, so that a server hears of a stop before it sees its workers die."""
        keeper = psutil.Process()
        if self.adopts:
            return keeper.children(recursive=True)
        found = set()
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process != keeper and process.create_time() >= keeper.create_time() and self._is_ours(process):
                    found |= {process, *process.children(recursive=True)}
        self._seen = found
        return sorted(found, key=lambda member: (member.create_time(), member.pid))

    def _is_ours(self, process: psutil.Process) -> bool:
        return process.status() != psutil.STATUS_ZOMBIE and (
            process in self._seen
            or process.ppid() == os.getpid()
            or os.getsid(process.pid) == os.getpid()
            or self.mark.items() <= process.environ().items()
        )


def _keep(link: Connection, streams: list[int], adopt: bool) -> None:
    os.setsid()
    family = _Family(adopt)
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    argv, env, cwd = link.recv()
    try:
        stdin, stdout, stderr = streams
        program = subprocess.Popen(
            [*_SHELL, *argv], stdin=stdin, stdout=stdout, stderr=stderr, env=env | family.mark, cwd=cwd, process_group=0
        )
    except (OSError, ValueError) as error:
        link.send(error)
        return
    try:
        log = os.dup(stderr) if stat.S_ISREG(os.fstat(stderr).st_mode) else None
        for stream in streams:
            os.close(stream)
        link.send((os.getpid(), program.pid))
        reported = _attend(link, woken, family, program.pid, log)
    finally:
        family.kill()
    if not reported:
        link.send(family.codes.get(program.pid, -signal.SIGKILL))
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    link.send(used.ru_utime + used.ru_stime)


def _attend(link: Connection, woken: socket.socket, family: _Family, pid: int, log: int | None) -> bool:
    """Returns when the family or the link has ended. True if the program's exit code has been sent by then."""
    reported = False
    with contextlib.suppress(EOFError, ConnectionError):
        while family.is_alive():
            if pid in family.codes and not reported:
                link.send(family.codes[pid])
                reported = True
            if log is not None and os.fstat(log).st_size > _LARGEST_LOG_BYTES:
                os.ftruncate(log, 0)  # only its end is ever read, and it would fill the disk
            ready = wait([link, woken], _TICK_SECONDS)  # no signal tells of the end of an orphan that wasn't adopted
            if woken in ready:
                woken.recv(4096)
            if link in ready:
                link.recv()
                family.send(signal.SIGTERM)
    return reported


def _serve(adopt: bool) -> None:
    keepers: set[int] = set()
    with socket.socket(fileno=0) as harness, contextlib.suppress(ConnectionError):
        while descriptors := socket.recv_fds(harness, 1, 4)[1]:
            keepers = {pid for pid in keepers if not os.waitpid(pid, os.WNOHANG)[0]}
            with contextlib.suppress(OSError):  # the harness sees the link close
                if pid := os.fork():
                    keepers.add(pid)
                else:
                    try:
                        harness.close()
                        _keep(Connection(descriptors[0]), descriptors[1:], adopt)
                    finally:
                        os._exit(0)
            for descriptor in descriptors:
                os.close(descriptor)
    for pid in keepers:
        os.waitpid(pid, 0)


def guard(scratch: str, adopt: bool) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # a signal to everything named omh must leave someone to clean up
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    family = _Family(adopt)
    _serve(adopt)
    family.kill()  # what a keeper has left that was itself killed
    # A dying server can still create a file while its folder is being removed.
    for _ in range(50):
        shutil.rmtree(scratch, ignore_errors=True)
        if not os.access(scratch, os.F_OK):
            break
        time.sleep(0.1)


if __name__ == "__main__":
    guard(sys.argv[1], "adopt" in sys.argv[2:])
