"""What went over the wire during a case, kept as its evidence."""

import time
from dataclasses import dataclass, field

from ..common.excerpts import clip as clip
from ..common.excerpts import tail as tail


@dataclass(frozen=True)
class Exchange:
    request: str
    reply: str
    ms: float


@dataclass
class Trace:
    calls: list[Exchange] = field(default_factory=list)
    settle_ms: list[float] = field(default_factory=list)
    cost_usd: float = 0

    def add(self, request: str, reply: str, started: float) -> None:
        """`started` is from time.perf_counter."""
        self.calls.append(Exchange(clip(request), clip(reply), round(ms_since(started), 1)))

    def take(self) -> "Trace":
        taken = Trace(self.calls, self.settle_ms, self.cost_usd)
        self.calls, self.settle_ms, self.cost_usd = [], [], 0
        return taken


def ms_since(started: float) -> float:
    return (time.perf_counter() - started) * 1000
