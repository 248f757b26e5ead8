"""An instance: one running copy of a system, which a case acts on."""

import mmap
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

from ..errors import NothingKept, Refused, RunError
from .budget import Bill, Budget
from .features import Queue
from .gateway.server import Gateway, ModelCall, Mood
from .memory import Capability, Hit, Item, Memory, Outcome
from .operations import perform, record_calls
from .sandbox import Sandbox
from .system import Profile, System
from .trace import Trace, ms_since

_Feature = TypeVar("_Feature", bound=Memory)
_Given = ParamSpec("_Given")
_Result = TypeVar("_Result")


@dataclass
class Superseded:
    """What `Instance.supersede` did."""

    way: Capability | None = None  # None if the system has none of the ways
    outcome: Outcome | None = None
    linked_by: int | None = None  # the place of the scan that linked the pair
    confirmed: bool | None = None  # None if the system's model wasn't asked


def _operation(
    method: Callable[Concatenate["Instance", _Given], _Result],
) -> Callable[Concatenate["Instance", _Given], _Result]:
    """Records each call of a method of Instance as an operation."""

    @wraps(method)
    def recorded(self: "Instance", /, *given: _Given.args, **named: _Given.kwargs) -> _Result:
        action = partial(method, self)
        return cast(_Result, perform(self.trace, self._number, method.__name__, action, *given, **named))

    return recorded


class Instance:
    """One running copy of a system, as a case sees it."""

    memory: Memory

    def __init__(self, system: System, profile: Profile, trace: Trace | None = None) -> None:
        self.system = system
        self.profile = profile
        self.older: System | None = None  # the version that --upgrade-from names
        self.budget = Budget()
        # A folder of the run, not yet made, for files that a resumed suite needs. None on a cluster's worker.
        self.kept: Path | None = None
        self.trace = trace or Trace()
        self._number = self.trace.instances
        self.trace.instances += 1
        self._stop_recording: Callable[[], None] = lambda: None
        self.sandbox = Sandbox(self.trace)
        self.cancelled = self.sandbox.token.cancelled  # set when the run is stopped, for a case that waits
        # Where the cases of a suite keep what they share.
        self.shared: dict[object, Any] = {}
        self.gateway = Gateway(self.sandbox, lambda: self.system, self.paying) if system.uses_gateway else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # The wrappers and the driver refer to each other, which would keep its data in memory.
        self._stop_recording()
        self.sandbox.close()
        if self.gateway:
            self.gateway.close()

    def can(self, capability: Capability) -> bool:
        return capability in self.profile.capabilities

    def memory_as(self, feature: Callable[..., _Feature]) -> _Feature:
        """The memory as a subclass of Memory, such as Router. Raises RunError if the driver doesn't derive from it."""
        if not isinstance(self.memory, cast(type, feature)):
            name = feature.__name__
            raise RunError(f"The system declares a feature, but its Memory is no {name}. Derive it from {name}.")
        return cast(_Feature, self.memory)

    def wording(self, question: str, phrase: str) -> str:
        """The question or, for a system that only matches pieces of text, a phrase that its answers hold."""
        return question if self.can(Capability.QUESTIONS) else phrase

    @_operation
    def start(self) -> None:
        self._launch()
        if count := self.memory.count():
            raise self.sandbox.failure(
                f"The store is not empty: it holds {count} memories, so nothing was written to it. "
                "Make the system keep its data where the harness tells it to, or give it an empty database."
            )

    @_operation
    def start_from(self, store: Path, count: int) -> None:
        """Starts on a copy of a stopped instance's store."""
        # SQLite needs its -wal file, but rebuilds the -shm one.
        ignored = shutil.ignore_patterns("*-shm")
        shutil.copytree(store, self.sandbox.data, symlinks=True, dirs_exist_ok=True, ignore=ignored)
        self._launch()
        if (found := self.memory.count()) != count:
            raise self.sandbox.failure(
                f"A copy of a cleanly stopped store holds {found} memories, not {count}. "
                "The system loses data when it stops, or keeps it outside its data folder."
            )

    @_operation
    def restart(self, *, kill: bool = False, system: System | None = None) -> None:
        """Stops the system, with SIGKILL if `kill`, and starts it, or another version of it, on the same store."""
        self._stop_for(system, kill)
        self._launch()

    @_operation
    def start_afresh(self, system: System | None = None) -> None:
        """Starts the system, or another version of it, on a new store."""
        self._stop_for(system, kill=True)
        shutil.rmtree(self.sandbox.data)
        self.sandbox.data.mkdir()
        self.start()

    @_operation
    def kill(self) -> None:
        """Sends the system SIGKILL, also while other threads are calling it."""
        self.sandbox.kill()

    @_operation
    def scan(self, texts: Sequence[str]) -> dict[str, list[str]]:
        """Stops the system, finds the files that hold each text, and starts it again.

        It reads bytes, not rows, so it sees free pages, journals and indexes too. Links lead out of the instance.
        """
        self.sandbox.stop()
        found: dict[str, list[str]] = {text: [] for text in texts}
        for path in sorted(self.sandbox.folder.rglob("*")):
            if path.is_file() and not path.is_symlink() and path.stat().st_size:
                with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                    for text, files in found.items():
                        if any(content.find(text.encode(encoding)) >= 0 for encoding in ("utf-8", "utf-16-le")):
                            files.append(path.relative_to(self.sandbox.folder).as_posix())
        self._launch()
        return found

    @_operation
    def set_model(self, mood: Mood) -> None:
        """From now on, the system's model answers in this way. The end of the case makes it "normal" again."""
        if self.gateway:
            self.gateway.set_mood(mood)

    def model_calls(self, since: float = 0) -> list[ModelCall]:
        """What the system has sent to its model since a time by `time.perf_counter`, once it has settled."""
        if self.can(Capability.QUEUE):
            self.memory_as(Queue).settle()
        return [call for call in self.gateway.calls if call.at >= since] if self.gateway else []

    def _launch(self) -> None:
        self.memory = self.system.start(self.sandbox)
        self._stop_recording()
        searches = (*self.profile.searches, *self.profile.shared_searches)
        self._stop_recording = record_calls(self.memory, searches, self.trace, self._number)

    def _stop_for(self, system: System | None, kill: bool) -> None:
        self.sandbox.stop(kill=kill)
        if system:
            self.system, self.profile = system, system.profile()

    def another(self, system: System | None = None) -> "Instance":
        """A second instance, not yet started, whose calls join this one's evidence. Use it in a `with`."""
        other = Instance(system or self.system, self.profile, self.trace)
        other.budget = self.budget
        return other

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

    def supersede(
        self,
        old: str,
        new: str | None,
        text: str,
        scope: str,
        *,
        ways: Sequence[Capability],
        scans: Sequence[str | None] = (),
        confirm: bool = False,
    ) -> Superseded:
        """Tells the system that `text` replaces the memory `old`, in the first of these ways that it has.

        The ways are RESOLVE, UPDATE, ARCHIVE and DELETE. `new` is the key of `text`, if that is stored already, and
        RESOLVE needs it. First, each of `scans` is given to `link`, until one links the pair. With `confirm`, an
        enriched system's model is then asked about it.
        """
        memory, done = self.memory, Superseded()
        if new and self.can(Capability.LINK):
            pair = frozenset((old, new))
            done.linked_by = next((n for n, query in enumerate(scans) if pair in memory.link(scope, query)), None)
            # Only for a pair that is already linked does the model's answer leave both sides' trust alone.
            if confirm and done.linked_by is not None and self.can(Capability.ENRICHMENT):
                done.confirmed = pair in memory.confirm(scope, scans[done.linked_by])
        done.way = next((way for way in ways if self.can(way) and (new or way is not Capability.RESOLVE)), None)
        if new and done.way is Capability.RESOLVE:
            done.outcome = memory.resolve(old, new)
        elif done.way is Capability.UPDATE:
            if new and new != old and self.can(Capability.DELETE):  # or the text would be there twice
                memory.forget(new, scope)
            done.outcome = memory.update(old, text, scope)
        elif done.way:
            done.outcome = self.retire(old, scope, done.way)
        return done

    def retire(self, key: str, scope: str, way: Capability) -> Outcome:
        """Takes a memory out of use, by ARCHIVE or by DELETE."""
        return self.memory.archive(key, scope) if way is Capability.ARCHIVE else self.memory.forget(key, scope)

    def key_of(self, outcome: Outcome, text: str) -> str:
        if outcome.key is None and outcome.ok and self.can(Capability.MODEL):
            raise NothingKept(f"The system's model kept nothing of {text[:100]!r}, which the case needs.")
        if outcome.key is None:
            why = outcome.refusal or "it stored nothing"
            raise Refused(str(self.sandbox.failure(f"The case can't be set up: {text!r} was refused ({why}).")), why)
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
