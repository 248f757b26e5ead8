"""Calls a Python library that runs in a child process. `bridge_child.py` describes the protocol."""

import contextlib
import itertools
import json
import queue
import subprocess
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from ..common.files import first_problem
from ..errors import RunError
from .sandbox import Sandbox

T = TypeVar("T")

TIMING = "library calls in a child process, as JSON lines over a pipe"
_CHILD = Path(__file__).with_name("bridge_child.py")
_NOTHING = TypeAdapter[None](None)
_ANSWERS = ({"id", "result"}, {"id", "refusal"}, {"id", "crash"})
_LONGEST_LINE_BYTES = 256 * 2**20


class Refused(RunError):
    """The library said no. A driver catches this where a refusal is an observation; elsewhere it is an error."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class _Broken(Exception):
    """No more replies will come. The arguments are the problem and the line that shows it, if there is one."""


class Bridge:
    """Any number of threads may call at once."""

    def __init__(self, sandbox: Sandbox, python: Path, adapter: Path, **settings: object) -> None:
        """Starts the child, and returns when its `Adapter(**settings)` is made."""
        self._sandbox = sandbox
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._waiting: dict[int, Future[dict[str, Any]]] = {}
        self._broken: _Broken | None = None
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        # -I keeps our own folder, which has packages named like the libraries, off the child's path.
        self._child = sandbox.spawn([python, "-I", _CHILD, adapter], stdio=True)
        sandbox.at_stop(self._close)
        for pump in (self._write, self._read):
            threading.Thread(target=pump, daemon=True).start()
        self._call(_NOTHING, "open", (), settings, 4 * sandbox.timeout)

    def call(self, shape: TypeAdapter[T], method: str, /, *args: object, bulk: bool = False, **kwargs: object) -> T:
        """The result of the adapter's method, which has to have this shape. Raises Refused or another RunError."""
        return self._call(shape, method, args, kwargs, self._sandbox.timeout * (20 if bulk else 1))

    def _call(
        self, shape: TypeAdapter[T], method: str, args: tuple[object, ...], kwargs: dict[str, object], timeout: float
    ) -> T:
        shown = ", ".join([*map(repr, args), *(f"{name}={value!r}" for name, value in kwargs.items())])
        request, started, text = f"{method}({shown})", time.perf_counter(), "(no reply)"
        try:
            reply = self._send({"method": method, "args": args, "kwargs": kwargs}).result(timeout)
            text = json.dumps(reply["result"], ensure_ascii=False) if "result" in reply else _reason(reply)
        except TimeoutError:
            problem = f"No reply in {timeout:g} s. Raise OMH_TIMEOUT if the system is only slow."
            raise self._sandbox.failure(problem, request) from None
        except _Broken as broken:
            raise self._sandbox.failure(broken.args[0], request, broken.args[1]) from None
        finally:
            self._sandbox.trace.add(request, text, started)
        if "refusal" in reply:
            raise Refused(str(self._sandbox.failure("The library refused a call.", request, text)), text)
        if "crash" in reply:
            raise self._sandbox.failure("The library raised an unexpected exception.", request, text)
        try:
            return shape.validate_python(reply["result"])
        except ValidationError as error:
            problem = f"The driver can't read this reply ({first_problem(error)}). This version may need a new driver."
            raise self._sandbox.failure(problem, request, text) from None

    def _send(self, request: dict[str, object]) -> Future[dict[str, Any]]:
        reply: Future[dict[str, Any]] = Future()
        with self._lock:
            if self._broken:
                raise _Broken(*self._broken.args)
            number = next(self._ids)
            self._outbox.put(f"{json.dumps({'id': number, **request})}\n".encode())
            self._waiting[number] = reply
        return reply

    def _write(self) -> None:
        """On a thread, since a child that has stopped reading would block a caller beyond its timeout."""
        assert self._child.stdin
        with contextlib.suppress(OSError, ValueError), self._child.stdin as pipe:  # `_read` reports a dead child
            while line := self._outbox.get():
                pipe.write(line)
                pipe.flush()

    def _read(self) -> None:
        assert self._child.stdout
        with contextlib.suppress(OSError, ValueError):  # the sandbox closes the pipe when it ends the child
            while line := self._child.stdout.readline(_LONGEST_LINE_BYTES):
                if not self._deliver(line):
                    self._break("The child process sent something that answers no call.", line.decode(errors="replace"))
                    return
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(1)  # so that the error can give the exit code
        self._break("The child process has stopped. Its log should say why.")

    def _deliver(self, line: bytes) -> bool:
        try:
            reply = json.loads(line)
        except (ValueError, RecursionError):
            return False
        if not isinstance(reply, dict) or set(reply) not in _ANSWERS or type(reply["id"]) is not int:
            return False
        with self._lock:
            waiting = self._waiting.pop(reply["id"], None)
        if waiting:
            waiting.set_result(reply)
        return waiting is not None

    def _break(self, problem: str, line: str | None = None) -> None:
        with self._lock:
            self._broken = _Broken(problem, line)
            while self._waiting:
                self._waiting.popitem()[1].set_exception(_Broken(problem, line))

    def _close(self) -> None:
        """The end of its input makes the child close its stores. A stop that wasn't clean must not pass for one."""
        running = self._child.poll() is None
        self._outbox.put(None)
        if running:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._child.wait(self._sandbox.timeout)
            if self._child.poll() != 0:
                raise self._sandbox.failure("The library did not close its stores when asked to stop.")


def _reason(reply: dict[str, Any]) -> str:
    return str(reply.get("refusal", reply.get("crash")))
