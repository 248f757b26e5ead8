"""The memory interface on mcp-memory-service's tools. A scope is a `store`.

Most replies are prose, and many errors come as ordinary replies, so only a reply of a known form counts as success.
"""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, ConfigDict

from omh_lib.api import Dump, Hit, Item, McpClient, Metadata, Outcome, ToolList

ARGUMENTS: dict[str, dict[str, Any]] = {
    "memory_store, to load": {"conversation_id": "omh-prepared"},  # its documented way past the near-duplicate check
    "memory_update": {"versioned": True},  # its only way to change a text
}
_USED = {
    "memory_store": ("content", "store", "conversation_id", "metadata"),
    "memory_search": ("query", "store", "limit", "mode"),
    "memory_list": ("store", "page", "page_size"),
    "memory_delete": ("content_hash", "before", "store"),
    "memory_update": ("content_hash", "updates", "versioned"),
    "memory_conflicts": (),
    "memory_resolve": ("winner_hash", "loser_hash"),
}

_HASH = "(?P<key>[0-9a-f]{64})"
_STORED = re.compile(rf"Memory stored successfully \(hash: {_HASH}\)")
_UPDATED = re.compile(rf"Versioned update successful\. New hash: {_HASH}")
_DELETED = re.compile(r"Successfully deleted ")
_DELETED_ALL = re.compile(r"Successfully deleted |No memories found")
_RESOLVED = re.compile(r"Conflict resolved: ")
_CONFLICTS = re.compile(r"Found (?P<count>\d+) conflict\(s\):|No unresolved conflicts found\.")
_CONFLICT = re.compile(r"^- ([0-9a-f]{12}) vs ([0-9a-f]{12}) \(similarity: ", re.MULTILINE)
_KNOWN = re.compile(r"Duplicate content detected|^Not stored: this content was deleted")
_REFUSED = re.compile(
    r"^Content is required|Invalid memory data|[Mm]emory (with hash )?\S+ not found|requires 'content'"
)
_HIT = re.compile(rf"\n\n\d+\. (?P<text>.*?)\n   Hash: {_HASH}\n   Created: [^\n]*", re.DOTALL)
_STORAGE_ERROR = b"ERROR:mcp_memory_service.storage"
_MOST_LOG_BYTES = 2**24
_EVERY_STORE = "all"
_ANY_TIME = {"before": "2999-01-01"}  # a deletion has to have a filter


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow")

    content_hash: str
    content: str
    metadata: dict[str, object] | None = None


class _Page(BaseModel):
    memories: list[_Record]
    total: int
    has_more: bool


class McpMemoryDriver(Metadata, ToolList):
    def __init__(self, client: McpClient) -> None:
        self._client = client

    def remember(self, text: str, scope: str) -> Outcome:
        return self._change(_STORED, "memory_store", content=text, store=scope)

    def remember_with(self, text: str, scope: str, metadata: Mapping[str, str]) -> Outcome:
        return self._change(_STORED, "memory_store", content=text, store=scope, metadata=dict(metadata))

    def metadata(self, key: str, scope: str) -> dict[str, object]:
        return next((each.metadata for each in self._records(scope) if each.content_hash == key), None) or {}

    def load(self, items: Sequence[Item]) -> list[Outcome]:
        unfiltered = ARGUMENTS["memory_store, to load"]
        return [
            self._change(_STORED, "memory_store", content=item.text, store=item.scope or "unscoped", **unfiltered)
            for item in items
        ]

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._search(query, scope, k, "semantic")

    def hybrid(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._search(query, scope, k, "hybrid")

    def ranked(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._search(query, scope, k, "ranked")

    def count(self) -> int:
        return self._page(_EVERY_STORE, 1, 1).total

    def clear(self) -> None:
        self._client.text("memory_delete", {**_ANY_TIME, "store": _EVERY_STORE}, bulk=True)

    def forget(self, key: str, scope: str) -> Outcome:
        return self._change(_DELETED, "memory_delete", content_hash=key, store=scope)

    def forget_scope(self, scope: str) -> Outcome:
        return self._change(_DELETED_ALL, "memory_delete", bulk=True, store=scope, **_ANY_TIME)

    def update(self, key: str, text: str, scope: str) -> Outcome:
        return self._change(
            _UPDATED, "memory_update", content_hash=key, updates={"content": text}, **ARGUMENTS["memory_update"]
        )

    def link(self, scope: str, query: str | None) -> list[frozenset[str]]:
        """The server looks for conflicts at each write, and lists them for all stores by the start of each key."""
        with self._watching_the_log("listing the conflicts"):
            text = self._client.text("memory_conflicts", {})
        heading, pairs = _CONFLICTS.match(text), _CONFLICT.findall(text)
        if not heading or len(pairs) < int(heading["count"] or 0):
            raise self._client.failure("memory_conflicts", {}, text)
        keys = {each.content_hash[:12]: each.content_hash for each in self._records(scope)} if pairs else {}
        return [frozenset((keys[one], keys[other])) for one, other in pairs if one in keys and other in keys]

    def resolve(self, loser: str, winner: str) -> Outcome:
        return self._change(_RESOLVED, "memory_resolve", winner_hash=winner, loser_hash=loser)

    def history(self, key: str, scope: str) -> list[str]:
        return [record.content for record in self._records(scope) if record.content_hash == key]

    def export(self, scopes: Sequence[str]) -> Dump:
        return Dump({each.content_hash: each.model_dump_json() for scope in scopes for each in self._records(scope)})

    def tool_problems(self) -> dict[str, list[str]]:
        return self._client.tool_problems(_USED)

    def _change(self, success: re.Pattern[str], tool: str, *, bulk: bool = False, **arguments: Any) -> Outcome:
        reply = self._client.call(tool, arguments, bulk=bulk)
        if not reply.is_error and (done := success.match(reply.text)):
            return Outcome(done.groupdict().get("key"))
        if (known := _KNOWN.search(reply.text)) or _REFUSED.search(reply.text):
            return Outcome(refusal=reply.text, duplicate=bool(known))
        raise self._client.failure(tool, arguments, reply.text)

    def _search(self, query: str, scope: str, k: int, mode: str) -> list[Hit]:
        arguments = {"query": query, "store": scope, "limit": k, "mode": mode}
        with self._watching_the_log(f"a search for {query!r}"):
            text = self._client.text("memory_search", arguments)
        asked = f" for query: '{query}'" if query else ""
        if text == f"No memories found{asked}":
            return []
        # The query may itself look like a list of hits, so they are read only from where it ends.
        hits = list(_HIT.finditer(text, text.find(asked) + len(asked)))
        if text != f"Found {len(hits)} memories (mode: {mode}){asked}{''.join(hit[0] for hit in hits)}":
            raise self._client.failure("memory_search", arguments, text)
        return [Hit(hit["key"], hit["text"]) for hit in hits]

    def _records(self, scope: str) -> Iterator[_Record]:
        for number in itertools.count(1):
            page = self._page(scope, number, 100)
            yield from page.memories
            if not page.has_more:
                return

    def _page(self, scope: str, number: int, size: int) -> _Page:
        with self._watching_the_log(f"listing the store {scope!r}"):
            return self._client.parsed(_Page, "memory_list", {"store": scope, "page": number, "page_size": size})

    @contextmanager
    def _watching_the_log(self, action: str) -> Iterator[None]:
        """Raises if the server logs a storage error meanwhile, since its reply is then that it found nothing."""
        with self._client.sandbox.log.open("rb") as log:
            log.seek(0, 2)
            yield
            if _STORAGE_ERROR in log.read(_MOST_LOG_BYTES):
                raise self._client.sandbox.failure(f"The server logged a storage error during {action}.")
