"""Child processes and scratch folders that can't outlive the harness. `guardian.py` is the other side."""

import atexit
import contextlib
import math
import os
import selectors
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO

import psutil

from ..common.excerpts import clip
from ..errors import Indeterminate, RunError
from .cancel import CancelToken, current_token
from .cpu import CpuMeter
from .deadline import Deadline

Output = int | IO[bytes]  # subprocess.PIPE, or a file

_DYING_SECONDS = 10
_LARGEST_OUTPUT_BYTES = 64 * 2**20
_QUIET_SECONDS = 0.25


class Process:
    """A program with all that descends from it. Plugins use it as they would a `subprocess.Popen`."""

    def __init__(
        self, args: Sequence[str], link: Connection, keeper: int, pid: int, pipes: Sequence[IO[bytes] | None]
    ) -> None:
        self.args = args
        self.keeper = keeper  # the pid of the ancestor of them all
        self.pid = pid
        self.stdin, self.stdout, self.stderr = pipes
        self.gone = threading.Event()  # set when no descendant is left
        self._link = link
        self._lock = threading.Lock()
        self.returncode: int | None = None
        self._exited = threading.Event()
        self._meter = CpuMeter(keeper)
        self._cpu_seconds = 0.0
        threading.Thread(target=self._listen, daemon=True).start()

    def poll(self) -> int | None:
        """The program's own exit code, once it has one."""
        return self.returncode

    def wait(self, timeout: float | None = None) -> int:
        if (code := self.exit_code(timeout)) is None:
            raise subprocess.TimeoutExpired(self.args, timeout or 0)
        return code

    def exit_code(self, seconds: float | None) -> int | None:
        """Waits for the exit code. None if there is none after so long."""
        self._exited.wait(seconds)
        return self.returncode

    def communicate(self, input: bytes | None = None, timeout: float | None = None) -> tuple[bytes, bytes]:
        deadline = Deadline(math.inf if timeout is None else timeout)
        out, err = _communicate(self, input or b"", deadline)
        self.wait(None if timeout is None else deadline.left)
        return bytes(out), bytes(err)

    def cpu_seconds(self) -> float:
        """User and system time so far, with that of the descendants. It never goes down."""
        with self._lock:
            if not self.gone.is_set():
                self._cpu_seconds = max(self._cpu_seconds, self._meter.read())
            return self._cpu_seconds

    def send_signal(self, number: int) -> None:
        """Signals the program alone. `terminate` and `kill` reach its descendants too."""
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._link.send(signal.SIGTERM)

    def kill(self) -> None:
        with self._lock, contextlib.suppress(OSError), socket.socket(fileno=os.dup(self._link.fileno())) as link:
            link.shutdown(socket.SHUT_WR)

    def _listen(self) -> None:
        code, used = -signal.SIGKILL.value, 0.0  # for a keeper that has been killed itself
        with contextlib.suppress(EOFError, OSError):
            code = self.returncode = self._link.recv()
            self._exited.set()
            used = self._link.recv()
        with self._lock:
            self.returncode, self._cpu_seconds = code, max(self._cpu_seconds, used)
            self._link.close()
            self._exited.set()
            self.gone.set()


class _Supervisor:
    def __init__(self, *, adopt: bool = sys.platform == "linux") -> None:
        self._adopt = adopt
        self._lock = threading.RLock()
        self._processes: dict[Process, CancelToken] = {}
        self._guarded: tuple[socket.socket, Path] | None = None

    def _guardian(self) -> tuple[socket.socket, Path]:
        with self._lock:
            if self._guarded is None:
                scratch = Path(tempfile.mkdtemp(prefix="omh-")).resolve()
                script = [Path(__file__).with_name("guardian.py"), scratch, "adopt" if self._adopt else "search"]
                # Some builds of Python find their own library only through this.
                env = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
                ours, theirs = socket.socketpair()
                with theirs:
                    guardian = subprocess.Popen(
                        [sys.executable, "-P", "-S", *script],
                        stdin=theirs.fileno(),
                        stdout=subprocess.DEVNULL,
                        stderr=subprocess.DEVNULL,
                        env=env | {"PYTHONPATH": str(Path(psutil.__file__).parents[1])},
                        start_new_session=True,
                    )
                atexit.register(self._dismiss, guardian, ours)
                self._guarded = ours, scratch
            return self._guarded

    def _dismiss(self, guardian: subprocess.Popen[bytes], line: socket.socket) -> None:
        with self._lock:
            for process in self._processes:
                process.kill()
        line.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            guardian.wait(2 * _DYING_SECONDS)

    def scratch_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._guardian()[1]))

    def spawn(
        self, argv: Sequence[str | Path], env: Mapping[str, str], cwd: Path, stdout: Output, stderr: Output
    ) -> Process:
        """Starts a program in a process group of its own. Its standard input is a pipe."""
        with self._lock, contextlib.ExitStack() as theirs, contextlib.ExitStack() as unless_started:
            if (token := current_token()).cancelled.is_set():
                raise RunError("The run was interrupted.")
            args = [*map(str, argv)]
            near, far = socket.socketpair()
            link = unless_started.enter_context(Connection(near.detach()))
            descriptors, pipes = [theirs.enter_context(far).fileno()], list[IO[bytes] | None]()
            for stream, mode in ((subprocess.PIPE, "w"), (stdout, "r"), (stderr, "r")):
                if isinstance(stream, int):
                    ours, other = os.pipe() if mode == "r" else reversed(os.pipe())
                    pipes.append(unless_started.enter_context(os.fdopen(ours, f"{mode}b")))
                    theirs.callback(os.close, other)
                    descriptors.append(other)
                else:
                    pipes.append(None)
                    descriptors.append(stream.fileno())
            try:
                socket.send_fds(self._guardian()[0], [b"+"], descriptors)
                far.close()
                link.send((args, dict(env), str(cwd.absolute())))
                started = link.recv()
            except (EOFError, ConnectionError):
                raise RunError(f"Can't start {argv[0]}. Check the free memory and the limit on processes.") from None
            if isinstance(started, Exception):
                raise started
            process = Process(args, link, started[0], started[1], pipes)
            unless_started.pop_all()
            self._processes[process] = token
            token.add(process.kill)
        return process

    def end(self, process: Process, grace_seconds: float = 0) -> None:
        """Ends the process and its descendants: politely first if there is a grace period."""
        if grace_seconds:
            process.terminate()
            process.gone.wait(grace_seconds)
        process.kill()
        process.gone.wait(_DYING_SECONDS)
        with self._lock:
            if token := self._processes.pop(process, None):
                token.discard(process.kill)
        for pipe in filter(None, (process.stdin, process.stdout, process.stderr)):
            with contextlib.suppress(OSError):  # what a dead program left unread
                pipe.close()


supervisor = _Supervisor()


def run_program(
    argv: Sequence[str | Path],
    env: Mapping[str, str],
    cwd: Path,
    timeout: float,
    stdin: str = "",
    started: Callable[[Process], None] = lambda _: None,
) -> subprocess.CompletedProcess[str]:
    """Runs a program to its end, whatever its exit code, and kills what it leaves behind."""
    command, deadline = clip(" ".join(map(str, argv))), Deadline(timeout)
    process = supervisor.spawn(argv, env, cwd, subprocess.PIPE, subprocess.PIPE)
    try:
        started(process)
        out, err = _communicate(process, stdin.encode(errors="backslashreplace"), deadline)
        if len(out) + len(err) > _LARGEST_OUTPUT_BYTES:
            raise RunError(
                f"`{command}` printed more than {_LARGEST_OUTPUT_BYTES >> 20} MB, and was stopped. "
                f"Check that it is the right program. It began: {(out or err)[:40].decode(errors='replace')!r}"
            )
        if (code := process.exit_code(deadline.left)) is None:
            raise Indeterminate(f"`{command}` did not finish in {timeout:g} s. Raise OMH_TIMEOUT if it is only slow.")
    finally:
        supervisor.end(process)
    return subprocess.CompletedProcess(argv, code, out.decode(errors="replace"), err.decode(errors="replace"))


def _communicate(process: Process, feed: bytes, deadline: Deadline) -> tuple[bytearray, bytearray]:
    """Feeds the program and reads its output and errors, until they end, are too long, or the time is up."""
    assert process.stdin
    out, err = bytearray(), bytearray()
    with selectors.PollSelector() as pipes:
        if not process.stdin.closed:
            process.stdin.flush()
            os.set_blocking(process.stdin.fileno(), False)
            pipes.register(process.stdin, selectors.EVENT_WRITE)
        for stream, received in ((process.stdout, out), (process.stderr, err)):
            if stream:
                pipes.register(stream, selectors.EVENT_READ, received)
        while pipes.get_map() and not deadline.passed and len(out) + len(err) <= _LARGEST_OUTPUT_BYTES:
            exited = process.poll() is not None
            ready = pipes.select(min(_QUIET_SECONDS, deadline.left))
            if exited and not ready:  # a daemon that it left behind holds the pipes
                break
            for pipe, _ in ready:
                if pipe.fileobj is process.stdin:
                    try:
                        feed = feed[os.write(pipe.fd, feed) :]
                    except BrokenPipeError:
                        feed = b""
                    if not feed:
                        pipes.unregister(pipe.fd)
                        process.stdin.close()
                elif chunk := os.read(pipe.fd, 2**16):
                    pipe.data.extend(chunk)
                else:
                    pipes.unregister(pipe.fd)
    return out, err
