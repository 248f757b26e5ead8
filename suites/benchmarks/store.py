"""A history in a memory system. Questions on the same history share it, and each finds it as it was loaded."""

import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from omh_lib.api import Capability, Hit, Instance, Outcome

from ..agents.notebook import Notebook
from ..disk import store_bytes
from .samples import Turn

FIXTURE = "fixture"
_RETIRING = (Capability.ARCHIVE, Capability.DELETE)


@dataclass
class Store:
    history: str
    notebook: Notebook
    turns: dict[str, int] = field(default_factory=dict)  # positions, by key
    replaced: dict[str, int] = field(default_factory=dict)  # positions, by text, since a key may pass to the correction
    refused: set[int] = field(default_factory=set)  # positions
    count: int = 0  # as the system counts it
    costs: dict[str, float] = field(default_factory=dict)  # of loading, until a case takes them for its record
    name: str = field(default_factory=lambda: f"omh-{uuid.uuid4().hex[:12]}")

    @classmethod
    def holding(cls, instance: Instance, history: str, turns: Iterable[tuple[Turn, str]], top_k: int) -> "Store":
        """A store that holds the turns, each as this text. One with an empty text isn't stored."""
        last: Store | None = instance.shared.pop(cls, None)
        if last and last.history == history and last._undo():
            instance.shared[cls] = last
            return last
        # Histories share texts, and an emptied store may still know what it once held.
        if last and last.history != FIXTURE:
            instance.start_afresh()
        elif last:
            instance.empty()
        instance.shared[cls] = store = cls(history, Notebook(instance, "", top_k))
        # The two refer to each other, which would keep an in-process system's data until a full collection.
        instance.sandbox.at_stop(instance.shared.clear)
        store._load(turns)
        return store

    def scope(self, number: int) -> str:
        return f"{self.name}-{number:05}" if number else f"{self.name}-first"  # none begins with another

    def position(self, hit: Hit) -> int | None:
        """The turn that a hit stands for. A fact that the system extracted stands for the turn that it came from."""
        return self.replaced.get(hit.text, self.turns.get(hit.source or hit.key))

    def _load(self, turns: Iterable[tuple[Turn, str]]) -> None:
        instance, started, empty = self.notebook.instance, time.perf_counter(), store_bytes(self.notebook.instance)
        mark, newest, writes = instance.trace.mark(), None, 0
        written: dict[int | None, list[tuple[str, str]]] = {}  # by position, the key and the text of each piece
        for position, (turn, text) in enumerate(turns):
            for piece in _pieces(text, instance.profile.longest_text):
                instance.trace.rewind(mark)  # all of them would make the evidence as large as the data set
                scope, writes = self.scope(turn.scope), writes + 1
                old = written.pop(turn.replaces, None)
                if key := (self._correct(old, piece, scope) if old else instance.memory.remember(piece, scope)).key:
                    self.turns.setdefault(key, position)
                    written.setdefault(position, []).append((key, piece))
                    newest = key, piece, scope
                else:
                    self.refused.add(position)
        instance.trace.add("remember the history", f"{len(self.turns)} stored, {len(self.refused)} refused", started)
        if newest and instance.profile.settle_seconds:
            instance.settle(*newest)
        self.count = instance.memory.count()
        self.costs = {"writes": writes, "load_ms": round((time.perf_counter() - started) * 1000, 1)}
        if instance.can(Capability.PERSISTENT):
            self.costs["store_bytes"] = max(store_bytes(instance) - empty, 0)

    def _correct(self, old: list[tuple[str, str]], text: str, scope: str) -> Outcome:
        """As an application would: by an update or, failing that, by retiring the old memory and writing the new."""
        instance = self.notebook.instance
        self.replaced |= {piece: self.turns[key] for key, piece in old if key in self.turns}
        key, *further = dict(old)
        for each in further:
            instance.supersede(each, None, text, scope, ways=_RETIRING)
        done = instance.supersede(key, None, text, scope, ways=(Capability.UPDATE, *_RETIRING))
        if done.way is not Capability.UPDATE or not (done.outcome and done.outcome.key):
            return instance.memory.remember(text, scope)
        if done.outcome.key == key:
            self.turns.pop(key, None)
        return done.outcome

    def _undo(self) -> bool:
        """Takes back what an agent wrote. False if only loading the history again will do."""
        notebook = self.notebook
        if not (notebook.written or notebook.deleted):
            return True
        if notebook.deleted or not notebook.instance.can(Capability.DELETE):
            return False
        memory = notebook.instance.memory
        while notebook.written:
            if (key := notebook.written.pop()) in self.turns or not memory.forget(key, notebook.scope).ok:
                return False
        return memory.count() == self.count

    def search(self, query: str, k: int) -> list[Hit]:
        """Searches the history, and cuts the hits at k, so that a system gains nothing by returning more."""
        return self.notebook.instance.memory.recall(query, self.notebook.scope, k)[:k]


def _pieces(text: str, longest: int | None) -> Iterator[str]:
    step = longest or len(text) or 1
    return (piece for start in range(0, len(text), step) if (piece := text[start : start + step]).strip())
