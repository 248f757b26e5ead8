"""An instance: one running copy of a system, which a case acts on."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from .budget import Budget
from .memory import Capability, Hit, Item, Memory, Outcome
from .sandbox import Sandbox
from .system import Profile, System
from .trace import Trace, ms_since


@dataclass
class Bill:
    usd: float = 0


class Instance:
    memory: Memory

    def __init__(self, system: System, profile: Profile, trace: Trace | None = None) -> None:
        self.system = system
        self.profile = profile
        self.older: System | None = None  # the version that --upgrade-from names
        self.budget = Budget()
        # A folder of the run, not yet made, for files that a resumed suite needs. None on a cluster's worker.
        self.kept: Path | None = None
        self.trace = trace or Trace()
        self.sandbox = Sandbox(self.trace)
        self.cancelled = self.sandbox.token.cancelled  # set when the run is stopped, for a case that waits
        # Where the cases of a suite keep what they share.
        self.shared: dict[object, Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.sandbox.close()

    def can(self, capability: Capability) -> bool:
        return capability in self.profile.capabilities

    def wording(self, question: str, phrase: str) -> str:
        """The question or, for a system that only matches pieces of text, a phrase that its answers hold."""
        return question if self.can(Capability.QUESTIONS) else phrase

    def start(self) -> None:
        self.memory = self.system.start(self.sandbox)
        if count := self.memory.count():
            raise self.sandbox.failure(
                f"The store is not empty: it holds {count} memories, so nothing was written to it. "
                "Make the system keep its data where the harness tells it to, or give it an empty database."
            )

    def start_from(self, store: Path, count: int) -> None:
        """Starts on a copy of a stopped instance's store."""
        # SQLite needs its -wal file, but rebuilds the -shm one.
        shutil.copytree(store, self.sandbox.data, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*-shm"))
        self.memory = self.system.start(self.sandbox)
        if (found := self.memory.count()) != count:
            raise self.sandbox.failure(
                f"A copy of a cleanly stopped store holds {found} memories, not {count}. "
                "The system loses data when it stops, or keeps it outside its data folder."
            )

    def restart(self, *, kill: bool = False, system: System | None = None) -> None:
        """Stops the system, with SIGKILL if `kill`, and starts it, or another version of it, on the same store."""
        self._stop_for(system, kill)
        self.memory = self.system.start(self.sandbox)

    def start_afresh(self, system: System | None = None) -> None:
        """Starts the system, or another version of it, on a new store."""
        self._stop_for(system, kill=True)
        shutil.rmtree(self.sandbox.data)
        self.sandbox.data.mkdir()
        self.start()

    def _stop_for(self, system: System | None, kill: bool) -> None:
        self.sandbox.stop(kill=kill)
        if system:
            self.system, self.profile = system, system.profile()

    def another(self) -> "Instance":
        """A second instance, not yet started, whose calls join this one's evidence. Use it in a `with`."""
        return Instance(self.system, self.profile, self.trace)

    def empty(self) -> None:
        """Leaves a store that is really empty, by starting afresh if clearing it doesn't."""
        self.memory.clear()
        if self.memory.count():
            self.start_afresh()

    def plant(self, items: Sequence[Item]) -> list[str]:
        """Loads what a case can't do without, and returns the keys."""
        outcomes = self.memory.load(items)
        return [self.key_of(outcome, item.text) for item, outcome in zip(items, outcomes, strict=True)]

    def store(self, text: str, scope: str) -> str:
        """Remembers what a case can't do without, waits until it is searchable, and returns the key."""
        key = self.key_of(self.memory.remember(text, scope), text)
        self.settle(key, text, scope)
        return key

    def key_of(self, outcome: Outcome, text: str) -> str:
        if outcome.key is None:
            raise self.sandbox.failure(f"The case can't be set up: {text!r} was refused ({outcome.refusal}).")
        return outcome.key

    def settle(self, key: str, query: str, scope: str) -> bool:
        """Recalls until the memory shows, for as long as the system may take, and times the wait."""
        started = time.perf_counter()
        while not any(hit.key == key for hit in self.memory.recall(query, scope, 10)):
            if time.perf_counter() - started >= self.profile.settle_seconds:
                return False
            time.sleep(0.02)
        self.trace.settle_ms.append(round(ms_since(started), 1))
        return True

    def whole(self, hits: Sequence[Hit]) -> list[Hit]:
        """Gives each preview its full text, read by `get`. One that `get` doesn't give stays a preview."""
        keys = [hit.key for hit in hits if hit.preview]
        stored = self.memory.get(keys) if keys and self.can(Capability.GET) else {}
        return [
            replace(hit, text=stored[hit.key].text, preview=False) if hit.preview and hit.key in stored else hit
            for hit in hits
        ]

    @contextmanager
    def paying(self, at_most: float) -> Iterator[Bill]:
        """Raises RunError unless the budget has room for `at_most`. The block puts what it really paid on the bill."""
        self.budget.reserve(at_most)
        bill = Bill()
        try:
            yield bill
        finally:
            self.budget.correct(at_most, bill.usd)
            self.trace.cost_usd += bill.usd
