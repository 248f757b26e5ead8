"""Child processes and scratch folders that can't outlive the harness."""

import atexit
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

import psutil

from ..errors import RunError

Process = subprocess.Popen[bytes]
Output = int | IO[bytes]

# The child waits for one line before it becomes the program. If the harness dies before the
# guardian has heard of the child, that line never comes and the child exits.
_GATE = ("/bin/sh", "-c", 'read go && exec "$@"', "sh")
_DYING_SECONDS = 5


class TimedOut(RunError):
    pass


class _Supervisor:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._groups: set[int] = set()
        self._guarded: tuple[Process, Path] | None = None
        self.aborted = threading.Event()

    def _guardian(self) -> tuple[Process, Path]:
        with self._lock:
            if self._guarded is None:
                scratch = Path(tempfile.mkdtemp(prefix="omh-")).resolve()
                guardian = subprocess.Popen(
                    [sys.executable, "-I", "-S", Path(__file__).with_name("guardian.py"), scratch],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    bufsize=0,
                    # Some builds of Python find their own library only through this.
                    env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
                    start_new_session=True,
                )
                atexit.register(guardian.communicate)
                self._guarded = guardian, scratch
            return self._guarded

    def scratch_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._guardian()[1]))

    def spawn(
        self, argv: Sequence[str | Path], env: Mapping[str, str], cwd: Path, stdout: Output, stderr: Output
    ) -> Process:
        """Starts a program in a process group of its own. Its standard input is a pipe."""
        with self._lock:
            if self.aborted.is_set():
                raise RunError("The run was interrupted.")
            process = subprocess.Popen(
                [*_GATE, *argv],
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                env=env,
                cwd=cwd,
                start_new_session=True,
            )
            self._groups.add(process.pid)
            _send(self._guardian()[0], f"+{process.pid}\n")
        _send(process, "\n")
        return process

    def end(self, process: Process, grace_seconds: float = 0) -> None:
        """Ends the process and its group: politely first if there is a grace period."""
        # A launcher script dies at once. It is the server behind it that needs the time, and holds the port.
        family = _family(process)
        if grace_seconds:
            self._signal(process.pid, signal.SIGTERM, family)
            _outlast(family, grace_seconds)
        self._signal(process.pid, signal.SIGKILL, family)
        _outlast(family, _DYING_SECONDS)
        process.wait()
        with self._lock:
            if process.pid in self._groups:
                self._groups.remove(process.pid)
                _send(self._guardian()[0], f"-{process.pid}\n")
        for pipe in (process.stdin, process.stdout, process.stderr):
            if pipe:
                with contextlib.suppress(OSError):
                    pipe.close()

    def abort(self) -> None:
        """Kills every child and refuses new ones, which unblocks the threads that wait on them."""
        with self._lock:
            self.aborted.set()
            for group in self._groups:
                self._signal(group, signal.SIGKILL)

    def _signal(self, group: int, number: signal.Signals, family: Sequence[psutil.Process] = ()) -> None:
        with self._lock, contextlib.suppress(ProcessLookupError, PermissionError):
            if group in self._groups:
                os.killpg(group, number)
        for member in family:
            with contextlib.suppress(psutil.Error, OSError):
                if os.getpgid(member.pid) != group:  # `timeout` and `setsid` leave the group
                    member.send_signal(number)


def _family(process: Process) -> list[psutil.Process]:
    if process.poll() is not None:  # its number may be someone else's by now
        return []
    try:
        root = psutil.Process(process.pid)
        return [root, *root.children(recursive=True)]
    except psutil.Error:
        return []


def _outlast(family: Sequence[psutil.Process], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for member in family:
        with contextlib.suppress(psutil.Error):
            while member.is_running() and not _is_spent(member) and time.monotonic() < deadline:
                time.sleep(0.005)


def _is_spent(member: psutil.Process) -> bool:
    # A process shows as a zombie as soon as its first thread ends, while the others still hold its files.
    return member.status() == psutil.STATUS_ZOMBIE and member.num_threads() <= 1


def _send(process: Process, line: str) -> None:
    assert process.stdin
    with contextlib.suppress(BrokenPipeError):
        os.write(process.stdin.fileno(), line.encode())


supervisor = _Supervisor()


def ending(code: int) -> str:
    return f"was killed by signal {-code}" if code < 0 else f"exited with {code}"


def run_program(
    argv: Sequence[str | Path], env: Mapping[str, str], cwd: Path, timeout: float, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    """Runs a program to its end, whatever its exit code."""
    process = supervisor.spawn(argv, env, cwd, subprocess.PIPE, subprocess.PIPE)
    try:
        out, err = process.communicate(stdin.encode(), timeout)
    except subprocess.TimeoutExpired:
        command = " ".join(map(str, argv))
        raise TimedOut(f"`{command}` did not finish in {timeout:g} s. Raise OMH_TIMEOUT if it is only slow.") from None
    finally:
        supervisor.end(process)
    return subprocess.CompletedProcess(
        argv, process.returncode, out.decode(errors="replace"), err.decode(errors="replace")
    )
