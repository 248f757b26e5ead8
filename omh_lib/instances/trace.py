"""A case's evidence: its operations, and the calls that went over the wire."""

import threading
import time
from dataclasses import dataclass, field
from typing import Any, Literal

from ..common.excerpts import clip


@dataclass(frozen=True)
class Exchange:
    request: str
    reply: str
    ms: float


@dataclass(slots=True)
class Wire:
    """One thing that a driver did to its system, in full, so that a script can do it again."""

    kind: Literal["spawn", "adapter", "connect", "await", "library", "tool", "request", "command", "write", "read"]
    target: str  # a method, a tool, a URL or a path
    sent: Any = None
    reply: Any = None  # None if there was none, or the call failed
    failed: bool = False  # the reply is marked as an error, which a driver may take for an answer


@dataclass(slots=True)
class Operation:
    """One call of the memory interface, or a start, restart or kill. It refers to its values, and copies none."""

    method: str
    arguments: tuple[Any, ...] = ()
    result: Any = None
    status: Literal["ok", "refused", "indeterminate", "error"] = "ok"
    error: str | None = None
    keywords: dict[str, Any] = field(default_factory=dict)  # the arguments that can only be given by name
    instance: int = 0
    thread: int = 0
    start: float = 0  # from time.perf_counter
    end: float = 0
    calls: list[Exchange] = field(default_factory=list)
    wire: list[Wire] = field(default_factory=list)  # only if the trace is `wired`


@dataclass
class Trace:
    calls: list[Exchange] = field(default_factory=list)
    settle_ms: list[float] = field(default_factory=list)
    cost_usd: float = 0
    operations: list[Operation] = field(default_factory=list)  # in the order that they ended
    running: dict[int, Operation] = field(default_factory=dict)  # by thread
    instances: int = 0  # how many have shared this trace
    problem: Exception | None = None  # one that no call has raised, such as a prompt that the script doesn't know
    wired: bool = False  # whether operations keep their `wire`, which takes much memory

    def add(self, request: str, reply: str, started: float) -> None:
        """Keeps a wire call, also below the operation that this thread is in. `started` is from time.perf_counter."""
        call = Exchange(clip(request), clip(reply), round(ms_since(started), 1))
        self.calls.append(call)
        if operation := self._current():
            operation.calls.append(call)

    def add_wire(self, wire: Wire) -> Wire:
        """Returns what it is given, for the caller to fill in the reply."""
        if self.wired and (operation := self._current()):
            operation.wire.append(wire)
        return wire

    def _current(self) -> Operation | None:
        running = self.running.copy()
        # A driver may call from a thread of its own.
        return running.popitem()[1] if len(running) == 1 else running.get(threading.get_ident())

    def add_operation(self, operation: Operation) -> None:
        self.operations.append(operation)

    def raise_problem(self) -> None:
        if self.problem:
            raise self.problem

    def mark(self) -> tuple[int, int]:
        """The present place, for `rewind`."""
        return len(self.calls), len(self.operations)

    def rewind(self, mark: tuple[int, int] = (0, 0)) -> None:
        """Drops the calls and operations since the mark, or all of them."""
        del self.calls[mark[0] :], self.operations[mark[1] :]

    def take(self) -> "Trace":
        """Returns what was kept so far, and starts again."""
        taken = Trace(self.calls, self.settle_ms, self.cost_usd, self.operations)
        self.calls, self.settle_ms, self.cost_usd, self.operations = [], [], 0, []
        return taken


def ms_since(started: float) -> float:
    return (time.perf_counter() - started) * 1000
