"""The money that one command may spend on models."""

import threading
from dataclasses import dataclass, field

from ..errors import RunError


class OverBudget(RunError):
    """The budget has no room for the next paid call."""


@dataclass
class Bill:
    usd: float = 0


@dataclass
class Budget:
    """A call reserves its highest possible price first, so that calls in flight can't pass the limit together."""

    limit: float = 0
    committed: float = 0
    stop: str | None = None  # why nothing more is spent
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def reserve(self, usd: float) -> None:
        with self._lock:
            if usd and self.committed + usd > self.limit:
                self.stop = (
                    f"Stopped at the limit of ${self.limit:.2f}: ${self.committed:.4f} is spent or promised, "
                    f"and the next step may cost ${usd:.4f}. Resume with --max-cost to allow more."
                )
                raise OverBudget(self.stop)
            self.committed += usd

    def correct(self, reserved: float, paid: float) -> None:
        with self._lock:
            self.committed += paid - reserved
