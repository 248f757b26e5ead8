"""Numbered requests and their answers, as lines of JSON over a child's standard input and output."""

import contextlib
import itertools
import json
import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from ..deadline import Deadline
from ..sandbox import Sandbox

Message = dict[str, Any]

_LONGEST_LINE_BYTES = 256 * 2**20


class _Broken(Exception):
    """No more answers will come. The arguments are the problem and the line that shows it, if there is one."""


class Channel(ABC):
    """Any number of threads may ask at once, and no request waits for another's answer."""

    def __init__(self, sandbox: Sandbox, argv: Sequence[str | Path]) -> None:
        self.sandbox = sandbox
        self._ids = itertools.count(1)
        self._lock = threading.Lock()
        self._waiting: dict[int, Future[Message]] = {}
        self._broken: _Broken | None = None
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._child = sandbox.spawn(argv, stdio=True)
        assert self._child.stdout
        self._answers = self._child.stdout
        sandbox.at_stop(self._close)
        for pump in (self._write, self._read):
            threading.Thread(target=pump, daemon=True).start()

    @abstractmethod
    def _receive(self, message: Message) -> bool:
        """Passes an answer to `_deliver`. False for a message that the protocol has no place for."""

    @abstractmethod
    def _await_stop(self) -> None:
        """Called once the child's input has ended. A stop that wasn't clean must not pass for one."""

    def _exchange(self, message: Message, request: str, deadline: Deadline) -> Message:
        """Sends a message and returns its answer. `request` is how errors show the message. Raises RunError."""
        try:
            return self._expect(message).result(deadline.left)
        except TimeoutError:
            problem = f"No reply in {deadline.seconds:g} s. Raise OMH_TIMEOUT if it is only slow."
            raise self.sandbox.no_answer(problem, request) from None
        except _Broken as broken:
            problem, line = broken.args
            error = self.sandbox.no_answer if line is None else self.sandbox.failure
            raise error(problem, request, line) from None

    def _tell(self, message: Message) -> None:
        self._outbox.put(f"{json.dumps(message)}\n".encode())

    def _deliver(self, answer: Message) -> bool:
        with self._lock:
            waiting = self._waiting.pop(answer["id"], None) if type(answer.get("id")) is int else None
        if waiting:
            waiting.set_result(answer)
        return waiting is not None

    def _expect(self, message: Message) -> Future[Message]:
        answer: Future[Message] = Future()
        with self._lock:
            if self._broken:
                raise _Broken(*self._broken.args)
            number = next(self._ids)
            self._tell({"id": number, **message})
            self._waiting[number] = answer
        return answer

    def _write(self) -> None:
        """On a thread, since a child that has stopped reading would block a caller beyond its timeout."""
        assert self._child.stdin
        # `_read` reports a dead child.
        with contextlib.suppress(OSError, ValueError), self._child.stdin as pipe:
            while line := self._outbox.get():
                pipe.write(line)
                pipe.flush()

    def _read(self) -> None:
        with contextlib.suppress(OSError, ValueError):  # the sandbox closes the pipe when it ends the child
            while line := self._answers.readline(_LONGEST_LINE_BYTES):
                if line.isspace() or self._understood(line):
                    continue
                if line.endswith(b"\n") or self._child.exit_code(1) is None:  # a death may cut an answer short
                    self._break("The child process sent something that answers no call.", line.decode(errors="replace"))
                    return
        self._child.exit_code(1)  # so that the error can give it
        self._break("The child process has stopped. Its log should say why.")

    def _understood(self, line: bytes) -> bool:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return False
        return isinstance(message, dict) and self._receive(message)

    def _break(self, problem: str, line: str | None = None) -> None:
        with self._lock:
            self._broken = _Broken(problem, line)
            while self._waiting:
                self._waiting.popitem()[1].set_exception(_Broken(problem, line))

    def _close(self) -> None:
        running = self._child.poll() is None
        self._outbox.put(None)
        if running:
            self._await_stop()
