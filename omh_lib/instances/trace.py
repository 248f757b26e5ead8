"""What went over the wire during a case, kept as its evidence."""

import time
from dataclasses import dataclass, field

from ..common.secrets import redact
from ..common.text import encodable

_LONGEST_KEPT = 2000


def clip(text: str, limit: int = _LONGEST_KEPT) -> str:
    # Redact first: a cut through a secret would leave a part that no longer matches.
    text = encodable(redact(text))
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text):,} characters in all)"


def tail(log: str) -> str:
    return "\n".join(f"  {clip(line, 300)}" for line in log.splitlines()[-15:])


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
