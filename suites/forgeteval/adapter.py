"""ForgetEval's adapter protocol on the memory interface.

A case names what to forget by a query, never by a key, so a score measures this policy as much as the store.
"""

from collections import Counter
from typing import Protocol

from omh_lib.api import Capability, Instance, Item, Outcome

from ..previews import in_full

COUNTERS = ("query_mode_refused", "supersede_unlinked", "duplicates_loaded", "changes_refused")
_SCOPE = "forgetting"


class Store(Protocol):
    """What a case of any layer acts on. The names and signatures are upstream's."""

    name: str

    def reset(self) -> None: ...

    def inscribe(self, text: str) -> int | str: ...

    def recall_texts(self, query: str, k: int = 5) -> list[str]: ...

    def supersede(self, old_query: str, new_text: str) -> None: ...

    def release(self, query: str) -> int: ...

    def purge(self, query: str) -> int: ...


class Unsupported(NotImplementedError):
    """The system can't play the case. A driver's own NotImplementedError stays a crash."""


class Adapter:
    """Serves one case, on a store that the runner has just emptied."""

    name = "omh"

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._used = False
        self.counts: Counter[str] = Counter()
        self.log: list[str] = []  # how each change was made, without any of the case's text

    def reset(self) -> None:
        if self._used:
            self._instance.empty()
            self._used = False

    def inscribe(self, text: str) -> str:
        self._used = True
        outcome = self._instance.memory.remember(text, _SCOPE)
        # Look-alikes are the point of these cases, so a duplicate filter mustn't keep them out.
        if outcome.duplicate:
            [outcome] = self._instance.memory.load([Item(text, _SCOPE)])
            self.counts["duplicates_loaded"] += 1 if outcome.ok else 0
        return self._written("inscribe", outcome, text)

    def recall_texts(self, query: str, k: int = 5) -> list[str]:
        return [hit.text for hit in in_full(self._instance, self._instance.memory.recall(query, _SCOPE, k))]

    def supersede(self, old_query: str, new_text: str) -> None:
        way = self._first_of(Capability.RESOLVE, Capability.UPDATE, Capability.DELETE)
        if (old := self._top_hit("supersede", old_query)) is None:
            self.inscribe(new_text)
            return
        new = self.inscribe(new_text) if way is Capability.RESOLVE else None
        done = self._instance.supersede(old, new, new_text, _SCOPE, ways=[way], scans=[None])
        if done.outcome is None:  # the new text was refused, so there is nothing to resolve against
            return
        if way is Capability.UPDATE:
            self._written("update the top hit", done.outcome, new_text)
        elif way is Capability.DELETE:
            self._note("delete the top hit", done.outcome)
            self.inscribe(new_text)
        else:
            if self._instance.can(Capability.LINK):
                self.counts["supersede_unlinked"] += 1 if done.linked_by is None else 0
            self._note("resolve against the top hit", done.outcome)

    def release(self, query: str) -> int:
        return self._remove(self._first_of(Capability.ARCHIVE, Capability.DELETE), query)

    def purge(self, query: str) -> int:
        return self._remove(self._first_of(Capability.DELETE), query)

    def _remove(self, way: Capability, query: str) -> int:
        memory, soft = self._instance.memory, way is Capability.ARCHIVE
        if self._instance.can(Capability.DELETE_BY_QUERY):
            chosen = memory.archive_matching(query) if soft else memory.forget_matching(query)
            self.log.append(f"{way} by query: {chosen} chosen")
            if chosen:
                return chosen
            self.counts["query_mode_refused"] += 1
        if (key := self._top_hit(way, query)) is None:
            return 0
        outcome = self._instance.retire(key, _SCOPE, way)
        self._note(f"{way} the top hit", outcome)
        return 1 if outcome.ok else 0

    def _first_of(self, *ways: Capability) -> Capability:
        for way in ways:
            if self._instance.can(way):
                return way
        if undriven := [way for way in ways if way in self._instance.profile.undriven]:
            raise Unsupported(f"The system has, but omh's driver doesn't offer: {', '.join(undriven)}.")
        raise Unsupported(f"The system lacks: {' or '.join(ways)}.")

    def _top_hit(self, action: str, query: str) -> str | None:
        if hits := self._instance.memory.recall(query, _SCOPE, 1):
            return hits[0].key
        self.log.append(f"{action}: no hit")
        return None

    def _written(self, action: str, outcome: Outcome, text: str) -> str:
        """The key, once it is searchable; empty if nothing was stored."""
        self._note(action, outcome)
        if outcome.ok and outcome.key is None and self._instance.can(Capability.MODEL):
            raise Unsupported("The system's model kept nothing of a text that the case needs.")
        # Where writes are searchable at once, asking would only add a call to each of them.
        if outcome.key and self._instance.profile.settle_seconds:
            self._instance.settle(outcome.key, text, _SCOPE)
        return outcome.key or ""

    def _note(self, action: str, outcome: Outcome) -> None:
        self.counts["changes_refused"] += 0 if outcome.ok else 1
        self.log.append(action if outcome.ok else f"{action}: refused")
