"""A history in a memory system. Questions on the same history share it, and each finds it as it was loaded."""

import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from omh_lib.api import Capability, Hit, Instance

from ..agents.notebook import Notebook

FIXTURE = "fixture"


@dataclass
class Store:
    history: str
    notebook: Notebook
    turns: dict[str, int] = field(default_factory=dict)  # positions, by key
    refused: set[int] = field(default_factory=set)  # positions
    count: int = 0  # as the system counts it

    @classmethod
    def holding(cls, instance: Instance, history: str, texts: Sequence[str], top_k: int) -> "Store":
        """A store that holds `texts`: one for each turn, and an empty one for a turn that isn't to be stored."""
        last: Store | None = instance.shared.pop(cls, None)
        if last and last.history == history and last._undo():
            instance.shared[cls] = last
            return last
        # Histories share texts, and an emptied store may still know what it once held.
        if last and last.history != FIXTURE:
            instance.start_afresh()
        elif last:
            instance.empty()
        instance.shared[cls] = store = cls(history, Notebook(instance, f"omh-{uuid.uuid4().hex[:12]}", top_k))
        # The two refer to each other, which would keep an in-process system's data until a full collection.
        instance.sandbox.at_stop(instance.shared.clear)
        store._load(texts)
        return store

    def _load(self, texts: Sequence[str]) -> None:
        instance, scope = self.notebook.instance, self.notebook.scope
        started, mark, newest = time.perf_counter(), instance.trace.mark(), None
        for position, text in enumerate(texts):
            for piece in _pieces(text, instance.profile.longest_text):
                instance.trace.rewind(mark)  # all of them would make the evidence as large as the data set
                if key := instance.memory.remember(piece, scope).key:
                    self.turns.setdefault(key, position)
                    newest = key, piece
                else:
                    self.refused.add(position)
        instance.trace.add("remember the history", f"{len(self.turns)} stored, {len(self.refused)} refused", started)
        if newest and instance.profile.settle_seconds:
            instance.settle(*newest, scope)
        self.count = instance.memory.count()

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
