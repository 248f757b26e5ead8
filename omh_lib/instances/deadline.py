"""How long a call may take, and a limit on a whole HTTP exchange."""

import contextlib
import os
import re
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from ..errors import UsageError

_TICK_SECONDS = 0.1
_lock = threading.Lock()
_watched: dict[socket.socket, "Deadline"] = {}


def call_timeout() -> float:
    """Seconds for one call. A start gets 4 times as long, and bulk work 20 times."""
    text = os.environ.get("OMH_TIMEOUT") or "30"
    if not re.fullmatch(r"\d{1,5}(\.\d+)?", text) or float(text) == 0:
        raise UsageError(f"OMH_TIMEOUT is {text!r}. Set it to a number of seconds, such as 30.")
    return float(text)


class Deadline:
    """A time by which one or more httpx requests have to be over, with their replies read.

    httpx times each read and write alone, which a server that drips its reply satisfies for ever.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.renew()

    def renew(self) -> None:
        self._end = time.monotonic() + self.seconds

    @property
    def left(self) -> float:
        return max(0, self._end - time.monotonic())

    @property
    def passed(self) -> bool:
        return self.left == 0

    @contextlib.contextmanager
    def enforced(self) -> Iterator[dict[str, Any]]:
        """The `extensions` for a request, whose connection is cut when the time is up. Raises TimeoutError then."""
        with contextlib.ExitStack() as stack:

            def note(event: str, details: Mapping[str, Any]) -> None:
                if event.endswith(".connect_tcp.started") and self.passed:
                    raise TimeoutError
                if event.endswith(".connect_tcp.complete"):
                    # A copy, since TLS takes the original over.
                    stack.enter_context(_watching(details["return_value"].get_extra_info("socket").dup(), self))

            try:
                yield {"timeout": dict.fromkeys(("connect", "read", "write", "pool"), self.seconds), "trace": note}
            except Exception:
                if not self.passed:
                    raise
            if self.passed:  # a cut can look like any other failure, or like the end of a body
                raise TimeoutError


@contextlib.contextmanager
def _watching(connection: socket.socket, deadline: Deadline) -> Iterator[None]:
    with _lock:
        _start_watching()
        _watched[connection] = deadline
    try:
        yield
    finally:
        with _lock, connection:
            del _watched[connection]


@cache
def _start_watching() -> None:
    """One thread for all, since starting one for each call would add to the times that are measured."""
    threading.Thread(target=_watch, daemon=True).start()


def _watch() -> None:
    while True:
        time.sleep(_TICK_SECONDS)
        with _lock:
            for connection, deadline in _watched.items():
                if deadline.passed:
                    with contextlib.suppress(OSError):
                        connection.shutdown(socket.SHUT_RDWR)
