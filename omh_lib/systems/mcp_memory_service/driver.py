"""The memory interface on mcp-memory-service's tools. A scope is a `store`.

Most replies are prose, and many errors come as ordinary replies, so only a reply of a known form counts as success.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter

from ..memory import Dump, Hit, Memory, Outcome
from ..transports.mcp_stdio import McpStdioClient

_HASH = "(?P<key>[0-9a-f]{64})"
_STORED = re.compile(rf"Memory stored successfully \(hash: {_HASH}\)")
_UPDATED = re.compile(rf"Versioned update successful\. New hash: {_HASH}")
_DELETED = re.compile(r"Successfully deleted ")
_KNOWN = re.compile(r"Duplicate content detected|^Not stored: this content was deleted")
_REFUSED = re.compile(r"^Content is required|Invalid memory data|Memory (with hash )?\S+ not found|requires 'content'")
_HIT = re.compile(rf"\n\n\d+\. (?P<text>.*?)\n   Hash: {_HASH}\n   Created: [^\n]*", re.DOTALL)
_STORAGE_ERROR = b"ERROR:mcp_memory_service.storage"
_EVERY_STORE = "all"


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow")

    content_hash: str
    content: str


class _Page(BaseModel):
    memories: list[_Record]
    total: int
    has_more: bool


_PAGE = TypeAdapter(_Page)


class McpMemoryDriver(Memory):
    def __init__(self, client: McpStdioClient) -> None:
        self._client = client

    def remember(self, text: str, scope: str) -> Outcome:
        return self._change(_STORED, "memory_store", content=text, store=scope)

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._search(query, scope, k, "semantic")

    def hybrid(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._search(query, scope, k, "hybrid")

    def ranked(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._search(query, scope, k, "ranked")

    def count(self) -> int:
        return self._page(_EVERY_STORE, 1, 1).total

    def clear(self) -> None:
        self._client.text("memory_delete", {"before": "2999-01-01", "store": _EVERY_STORE}, bulk=True)

    def forget(self, key: str, scope: str) -> Outcome:
        return self._change(_DELETED, "memory_delete", content_hash=key, store=scope)

    def update(self, key: str, text: str, scope: str) -> Outcome:
        return self._change(_UPDATED, "memory_update", content_hash=key, updates={"content": text}, versioned=True)

    def history(self, key: str, scope: str) -> list[str]:
        return [record.content for record in self._records(scope) if record.content_hash == key]

    def export(self, scopes: Sequence[str]) -> Dump:
        return Dump({each.content_hash: each.model_dump_json() for scope in scopes for each in self._records(scope)})

    def _change(self, success: re.Pattern[str], tool: str, **arguments: Any) -> Outcome:
        reply = self._client.call(tool, arguments)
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
            return self._client.parsed(_PAGE, "memory_list", {"store": scope, "page": number, "page_size": size})

    @contextmanager
    def _watching_the_log(self, action: str) -> Iterator[None]:
        """When a read fails in its storage layer, the server logs that and replies that it found nothing."""
        with self._client.sandbox.log.open("rb") as log:
            log.seek(0, 2)
            yield
            if _STORAGE_ERROR in log.read():
                raise self._client.sandbox.failure(f"The server logged a storage error during {action}.")
