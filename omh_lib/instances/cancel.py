"""Stops one run, with its processes, and leaves the other runs of this process alone."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Cancelled(BaseException):
    """The harness killed the instance, so whatever happened next is not a result."""


class CancelToken:
    def __init__(self) -> None:
        self.cancelled = threading.Event()
        self._lock = threading.Lock()
        self._actions: set[Callable[[], None]] = set()

    def cancel(self) -> None:
        """Kills the run's processes, which unblocks the threads that wait on them."""
        with self._lock:
            self.cancelled.set()
            for action in self._actions:
                action()

    def check(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled

    def add(self, action: Callable[[], None]) -> None:
        """Has `action` called on cancelling, or at once if that has happened."""
        with self._lock:
            self._actions.add(action)
            if self.cancelled.is_set():
                action()

    def discard(self, action: Callable[[], None]) -> None:
        with self._lock:
            self._actions.discard(action)

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Makes it the token of every sandbox and process that this thread starts meanwhile."""
        self.check()
        previous = _current.set(self)
        try:
            yield
        finally:
            _current.reset(previous)


_current: ContextVar[CancelToken] = ContextVar("cancel token")


def current_token() -> CancelToken:
    return _current.get(None) or CancelToken()
