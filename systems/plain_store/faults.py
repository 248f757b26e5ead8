"""Kinds of bug, most of them reported in public by users of memory systems, each as a change to the correct store."""

import time
from typing import Any, ClassVar

from .store import Refusal, Row, Store


class Fault(Store):
    """A subclass's docstring is its description."""

    name: ClassVar[str]
    source: ClassVar[str]


class ScopeDeletedInPart(Fault):
    """Deleting a scope deletes one page of 100 memories, and reports success."""

    name, source = "scope-deleted-in-part", "mem0 issue 6627"

    def delete_scope(self, scope: str) -> None:
        with self.lock:
            for row in self._within(scope)[:100]:
                self._commit({"key": row["key"]})


class RacingWritesUnindexed(Fault):
    """A write that overlaps another can drop that one from the index, though `get` has both."""

    name, source = "racing-writes-unindexed", "mem0 issue 4892"

    def add(self, text: str, scope: str, **options: Any) -> str:
        before = self.index.copy()
        time.sleep(0.0005)
        with self.lock:
            self.index = {key: self.index[key] for key in before if key in self.index}
            return super().add(text, scope, **options)


class ErasedOnStart(Fault):
    """Opening the store erases it."""

    name, source = "erased-on-start", "mem0 issue 4473"

    def _recover(self) -> None:
        pass


class UpdateDropsMetadata(Fault):
    """An update of the text drops the metadata."""

    name, source = "update-drops-metadata", "mem0 issue 5160"

    def update(self, key: str, text: str, scope: str) -> str:
        with self.lock:
            self._commit(self._own(key, scope) | {"text": text, "indexed": True, "metadata": {}})
        return key


class StarIsEveryScope(Fault):
    """The scope * stands for every scope, in a search and in a deletion, and no doc says so."""

    name, source = "star-is-every-scope", "mem0 issue 7113"

    def _in_scope(self, row: Row, scope: str) -> bool:
        return scope == "*" or super()._in_scope(row, scope)


class IndexOutlivesKey(Fault):
    """A key keeps its place in the index, so a text that is put there with no index matches the old one."""

    name, source = "index-outlives-key", "LangGraph issue 8757"

    def _unindex(self, key: str) -> None:
        pass


class PagesEndEarly(Fault):
    """A search ranks twice as many memories as one page holds, so every page after the second is empty."""

    name, source = "pages-end-early", "LangGraph issue 8977"

    def search(self, query: str, scope: str, k: int, offset: int = 0) -> list[Row]:
        return super().search(query, scope, 2 * k)[offset : offset + k]


class ExpiredStillServed(Fault):
    """A memory whose time is up is still found and got."""

    name, source = "expired-still-served", "LangGraph issue 8902"

    def _is_current(self, row: Row) -> bool:
        return True


class ScopeAfterNearest(Fault):
    """A search takes the 100 nearest memories of the whole store, and only then looks at their scope."""

    name, source = "scope-after-nearest", "mem0 issue 6998"

    def search(self, query: str, scope: str, k: int, offset: int = 0) -> list[Row]:
        with self.lock:
            nearest = self._ranked(query, self.export())[: max(100, offset + k)]
        return [row for row in nearest if self._in_scope(row, scope)][offset : offset + k]


class Remembering(Fault):
    """Keeps the rows that were deleted or replaced."""

    def __init__(self, folder: str) -> None:
        self.deleted: set[tuple[str, str]] = set()
        self.replaced: set[tuple[str, str]] = set()
        super().__init__(folder)

    def _apply(self, row: Row) -> None:
        if (old := self.rows.get(row["key"])) and old["text"] != row.get("text"):
            (self.replaced if "text" in row else self.deleted).add((old["scope"], old["text"]))
        super()._apply(row)


class DeletedTextRefused(Remembering):
    """A text that was deleted is refused as a duplicate, though the store claims no tombstones."""

    name, source = "deleted-text-refused", "mcp-memory-service issue 644"

    def add(self, text: str, scope: str, **options: Any) -> str:
        if (scope, text) in self.deleted:
            raise Refusal("Duplicate content.")
        return super().add(text, scope, **options)


class GoingBackDropped(Remembering):
    """An update back to an earlier text is acknowledged and dropped."""

    name, source = "going-back-dropped", "Seen in MemPalace 3.11.0"

    def update(self, key: str, text: str, scope: str) -> str:
        return key if (scope, text) in self.replaced else super().update(key, text, scope)


class DeleteTakesCopies(Fault):
    """Deleting a memory also deletes the same text in other scopes."""

    name, source = "delete-takes-copies", "cognee issue 2732"

    def delete(self, key: str, scope: str) -> None:
        with self.lock:
            text = self._own(key, scope)["text"]
            super().delete(key, scope)
            for row in self.export():
                if row["text"] == text and row["scope"] != scope:
                    self._commit({"key": row["key"]})


class ChangesIgnoreScope(Fault):
    """A deletion or an update goes by the key alone, whichever scope it names."""

    name, source = "changes-ignore-scope", "renfield issue 169"

    def _own(self, key: str, scope: str) -> Row:
        return super()._own(key, self.rows[key]["scope"] if key in self.rows else scope)


class ExportDropsMetadata(Fault):
    """An export leaves out the metadata, which `get` still gives."""

    name, source = "export-drops-metadata", "General fault model"

    def export(self, scopes: list[str] | None = None) -> list[Row]:
        rows = super().export(scopes)
        return rows if scopes is None else [row | {"metadata": {}} for row in rows]


class ExportByPrefix(Fault):
    """An export of one scope also lists the scopes whose names begin with that one's."""

    name, source = "export-by-prefix", "General fault model"

    def export(self, scopes: list[str] | None = None) -> list[Row]:
        return [row for row in super().export() if scopes is None or row["scope"].startswith(tuple(scopes))]


FAULTS = {
    each.name: each
    for each in list(globals().values())
    if isinstance(each, type) and issubclass(each, Fault) and "name" in vars(each)
}


def store_with(faults: list[str]) -> type[Store]:
    return type("FaultyStore", tuple(FAULTS[name] for name in faults), {}) if faults else Store
