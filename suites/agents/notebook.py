"""Gives an agent one scope of a memory system, and keeps track of what the agent changed."""

from dataclasses import dataclass, field

from omh_lib.api import Capability, Instance


@dataclass
class Notebook:
    instance: Instance
    scope: str
    top_k: int
    written: list[str] = field(default_factory=list)  # keys
    deleted: bool = False

    @property
    def is_whole_history(self) -> bool:
        """Whether a search gives the whole history, as `in-context` does: oldest first, and not cut at k."""
        return self.instance.profile.yardstick

    def recall(self, query: str) -> list[str]:
        hits = self.instance.memory.recall(query, self.scope, self.top_k)
        return [hit.text for hit in self.instance.whole(hits if self.is_whole_history else hits[: self.top_k])]

    def retain(self, text: str) -> str:
        outcome = self.instance.memory.remember(text, self.scope)
        if outcome.key is None:
            return f"Not stored: {outcome.refusal or 'the memory found nothing to keep.'}"
        self.written.append(outcome.key)
        if self.instance.profile.settle_seconds:
            self.instance.settle(outcome.key, text, self.scope)
        return "Stored."

    def delete(self, query: str) -> str:
        """The best match goes, so that the request means the same on every system."""
        if not self.instance.can(Capability.DELETE):
            return "Not deleted: this memory can't delete."
        for hit in self.instance.whole(self.instance.memory.recall(query, self.scope, 1)[:1]):
            self.deleted = True
            outcome = self.instance.memory.forget(hit.key, self.scope)
            return f"Deleted: {hit.text}" if outcome.ok else f"Not deleted: {outcome.refusal}"
        return "Not deleted: no memory matches."
