"""The memory interface on a mapping's operations."""

import json
import re
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count, groupby
from typing import Any

from omh_lib.api import (
    Dump,
    Hit,
    Indeterminate,
    Item,
    Metadata,
    Outcome,
    Paging,
    Queue,
    Stored,
    ToolList,
    Traces,
    baseline,
)
from omh_lib.common.excerpts import clip

from . import replies, traits
from .connection import UNUSED_SCOPE, Connection
from .format import Listing, Load, MappingFile, Operation, Rows, Search, Write
from .ledger import Ledger
from .replies import Reply, Unreadable, has
from .templates import fill

_PAGE, _ONLY_PAGE = 100, 100_000
_MOST_CLEARED = 100  # with more, a new store is quicker
_COMMON_WORD = "the"
# Where an earlier instance's memories would be, if the server kept them outside its own.
_FIRST_SCOPES = ("smoke", "omh-alpha")


@dataclass(frozen=True)
class _Row:
    key: str
    text: str
    preview: bool
    whole: Any


class MappedDriver(Metadata, Paging, Queue, ToolList, Traces):
    def __init__(self, mapping: MappingFile, connection: Connection, ledger: Ledger) -> None:
        self.mapping, self.connection, self._ledger = mapping, connection, ledger
        self._keys, self._uses = traits.KeyForm(mapping), partial(traits.uses, mapping)
        self._spelling = partial(traits.spelling, mapping)
        self._created: set[str] = set()
        self._creating, self._settling = threading.Lock(), threading.Lock()
        # The scope of each memory that is there, for `clear`. None in a store that another driver has written to.
        self._held: dict[str, str] | None = None if ledger.scopes else {}
        self._last_write: tuple[str, str] | None = None  # its text and scope
        self._lingers = False  # a search still finds what `clear` deleted
        self._unsettled = dict.fromkeys(ledger.scopes)  # work may outlive a restart
        for name, search in mapping.searches.items():
            setattr(self, name, partial(self._search, name, search))

    # Changes

    def remember(self, text: str, scope: str) -> Outcome:
        return self._remember(text, scope, None)

    def remember_with(self, text: str, scope: str, metadata: Mapping[str, str]) -> Outcome:
        return self._remember(text, scope, dict(metadata))

    def update(self, key: str, text: str, scope: str) -> Outcome:
        assert self.mapping.update
        self.settle()
        return self._write("update", self.mapping.update, self._keys.split(key)[1], text=text, scope=scope)

    def forget(self, key: str, scope: str) -> Outcome:
        self.settle()
        return self.forget_now(key, scope)

    def forget_now(self, key: str, scope: str) -> Outcome:
        outcome = self._change("forget", self.mapping.forget, scope, id=self._keys.split(key)[1])
        if outcome.ok and self._held:
            self._held.pop(key, None)
        return outcome

    def forget_scope(self, scope: str) -> Outcome:
        self.settle()
        try:
            return self._change("forget_scope", self.mapping.forget_scope, scope, bulk=True)
        finally:
            self._created.clear()  # it may have taken the scope itself away, under any of its spellings

    def maintain(self, scope: str) -> Outcome:
        return self._change("maintain", self.mapping.maintain, scope, bulk=True)

    def load(self, items: Sequence[Item]) -> list[Outcome]:
        if not (load := self.mapping.load):
            return super().load(items)
        scopes = [(item.scope or "unscoped") if self._uses(load, "scope") else "unscoped" for item in items]
        outcomes: dict[int, Outcome] = {}
        for scope, group in groupby(sorted(range(len(items)), key=scopes.__getitem__), scopes.__getitem__):
            places = list(group)
            for batch in (places[start : start + load.size] for start in range(0, len(places), load.size)):
                outcomes |= zip(batch, self._load(load, [items[n].text for n in batch], scope), strict=True)
        return [outcomes[place] for place in range(len(items))]

    def clear(self) -> None:
        mapping, scopes = self.mapping, self._ledger.scopes
        if mapping.forget_scope:
            gone = {self.forget_scope(scope).ok for scope in scopes} <= {True}
        elif mapping.forget and self._held is not None and len(self._held) <= _MOST_CLEARED:
            for key, scope in list(self._held.items()):
                self.forget(key, scope)
            gone = not self._held
            # A delete that misses the index would leave a count of 0, and one case's memories to the next.
            self._lingers = bool(self._last_write and self._found(*self._last_write))
        else:
            return
        if (gone or mapping.count or mapping.listing) and not self._shown():
            self._ledger.clear()
            self._held = {}

    def _remember(self, text: str, scope: str, metadata: dict[str, str] | None) -> Outcome:
        remember = self.mapping.remember
        made = _new_id() if self._uses(remember, "id") else None
        return self._ready(scope) or self._write("remember", remember, made, text=text, scope=scope, metadata=metadata)

    def _write(self, name: str, operation: Write, known: str | int | None, **values: Any) -> Outcome:
        text, scope = values["text"], values["scope"]
        if refusal := self._illegal(scope):
            return refusal
        with self._maybe_written(scope):
            reply = self.connection.perform(name, operation, id=known, **values)
        if reply.kind != "ok":
            return _refusal(reply)
        self._ledger.add(scope)
        self._last_write = text, scope
        if has(operation, "id"):
            with self.connection.reading(name, reply):
                known = replies.identifier(replies.single(reply, operation.id, operation.pattern, "id"))
        elif not has(self.mapping.recall, "id"):
            known = text
        return self._stored(scope, self._look_up(text, scope, reply) if known is None else known, new=name != "update")

    def _stored(self, scope: str, identifier: str | int, *, new: bool = True) -> Outcome:
        if new or not self._ledger.homes(identifier):
            self._ledger.add(self._spelling(scope), identifier)
        key = self._key(scope, identifier)
        if self._held is not None:
            self._held[key] = scope
        return Outcome(key)

    def _look_up(self, text: str, scope: str, reply: Reply) -> str | int:
        """Finds the id of a memory whose write doesn't give it."""
        deadline = time.monotonic() + self.mapping.settle_seconds
        while True:
            for rows in (partial(self._found, text, scope), partial(self._listed, [scope])):
                ids = [self._keys.split(row.key)[1] for row in self._whole(rows()) if row.text == text]
                if ids:
                    return min(ids, key=lambda each: bool(self._ledger.homes(each)))
            if time.monotonic() >= deadline:
                raise self.connection.failure("The write gives no id, and no search or list shows its text.", reply)
            time.sleep(0.05)

    def _load(self, load: Load, texts: list[str], scope: str) -> list[Outcome]:
        if refusal := self._ready(scope):
            return [refusal] * len(texts)
        ids: Any = [_new_id() for _ in texts]
        given = [{"id": made, "text": text, "scope": scope} for made, text in zip(ids, texts, strict=True)]
        items = [fill(load.each, each) for each in given]
        with self._maybe_written(scope):
            reply = self.connection.perform("load", load, bulk=True, scope=scope, items=items, ids=ids, texts=texts)
        if reply.kind != "ok":  # one of them may be the cause
            return [self._remember(text, scope, None) for text in texts]
        self._last_write = texts[-1], scope
        with self.connection.reading("load", reply):
            ids = replies.at(load.id, reply.data) if load.id else ids if has(self.mapping.recall, "id") else texts
            if not isinstance(ids, list) or len(ids) != len(texts):
                raise Unreadable(f"`id` doesn't give a list of {len(texts)} ids")
            return [self._stored(scope, replies.identifier(each)) for each in ids]

    def _change(self, name: str, operation: Operation | None, scope: str, **values: Any) -> Outcome:
        assert operation
        if refusal := self._illegal(scope):
            return refusal
        with self._maybe_written(scope):
            reply = self.connection.perform(name, operation, scope=scope, **values)
        return Outcome() if reply.kind in ("ok", "empty") else _refusal(reply)

    def _ready(self, scope: str) -> Outcome | None:
        """Makes a scope ready for a write, or gives the refusal."""
        if not self.mapping.create_scope:
            return self._illegal(scope)
        with self._creating:
            if scope not in self._created:
                made = self._change("create_scope", self.mapping.create_scope, scope)
                if not (made.ok or made.duplicate):
                    return made
                self._created.add(scope)
        return None

    def _illegal(self, scope: str) -> Outcome | None:
        legal = self.mapping.limits.scope_names
        if legal and not re.fullmatch(legal.value, scope):
            return Outcome(refusal=f"{scope!r} is not a legal name for a scope, by {legal.source}")
        return None

    @contextmanager
    def _maybe_written(self, scope: str) -> Iterator[None]:
        """A change may leave work to do. One that is cut off may have made its scope, which then has to be counted."""
        try:
            yield
        except Indeterminate:
            self._ledger.add(scope)
            raise
        finally:
            self._unsettled[scope] = None

    # Reads

    def settle(self) -> None:
        if not (settle := self.mapping.settle):
            return
        with self._settling:
            scopes = list(self._unsettled)
            for scope in scopes:  # first, so that another thread's change during the wait still counts
                del self._unsettled[scope]
            try:
                for scope in scopes if self._uses(settle, "scope") else scopes[:1]:
                    self.connection.perform("settle", settle, bulk=True, scope=scope)
            except BaseException:
                self._unsettled |= dict.fromkeys(scopes)
                raise

    def traces(self, scope: str) -> dict[str, str]:
        self.settle()
        served = {name: self.connection.perform(name, each, scope=scope) for name, each in self.mapping.traces.items()}
        return {name: reply.text if reply.kind == "ok" else "" for name, reply in served.items()}

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._search("recall", self.mapping.recall, query, scope, k)

    def page(self, query: str, scope: str, k: int, offset: int) -> list[Hit]:
        return self._search("recall", self.mapping.recall, query, scope, k, offset)

    def get(self, keys: Sequence[str]) -> dict[str, Stored]:
        return {key: Stored(row.text) for key in keys if (row := self._get(key))}

    def metadata(self, key: str, scope: str) -> dict[str, object]:
        assert self.mapping.get
        reply, rows = self._read_key(key)
        with self.connection.reading("get", reply):
            found = replies.field_of(rows[0].whole, self.mapping.get, "metadata") if rows else None
        return found if isinstance(found, dict) else {}

    def history(self, key: str, scope: str) -> list[str]:
        assert self.mapping.history
        return [row.text for row in self._read("history", self.mapping.history, scope, id=self._keys.split(key)[1])[1]]

    def export(self, scopes: Sequence[str]) -> Dump:
        records: dict[str, list[object]] = {}  # a model may have made several rows of one write
        for row in self._whole(self._listed(scopes)):
            records.setdefault(row.key, []).append({"text": row.text, "row": row.whole})
        return Dump({key: json.dumps(rows, ensure_ascii=False) for key, rows in records.items()})

    def count(self) -> int:
        """A search shows too little to call a store empty that has been written to."""
        only_searches = not (self.mapping.count or self.mapping.listing)
        return self._shown() or int(self._lingers or (only_searches and bool(self._ledger.scopes)))

    def _shown(self) -> int:
        """With neither `count` nor a whole `list`, it is as many as a partial list or a search shows."""
        used = list(dict.fromkeys(map(self._spelling, self._ledger.scopes)))
        scopes = used or [*_FIRST_SCOPES, baseline().projects[0]]
        if self.mapping.count:
            return sum(map(self._count, scopes if self._uses(self.mapping.count, "scope") else [UNUSED_SCOPE]))
        if self.mapping.listing:
            return len({row.key for row in self._listed(scopes)})
        scopes = scopes if self._uses(self.mapping.recall, "scope") else scopes[:1]
        return len({row.key for scope in scopes for row in self._found(_COMMON_WORD, scope)})

    def tool_problems(self) -> dict[str, list[str]]:
        """Arguments are left to the calls: a server may take one that its schema lacks."""
        client = self.connection.mcp()
        listed = client.list_tools().schemas
        tools = {step.tool for each in traits.operations(self.mapping) for step in each.steps if step.tool}
        return client.tool_problems({tool: listed.get(tool, {}).get("properties") or () for tool in sorted(tools)})

    def _search(self, name: str, search: Search, query: str, scope: str, k: int, offset: int = 0) -> list[Hit]:
        reply, rows = self._read(name, search, scope, **self._asking(query, k), offset=offset)
        merged: Counter[str] = Counter()
        if search.preview or not has(search, "id"):  # pieces of one memory, or copies that nothing tells apart
            merged.update(row.key for row in rows)
            rows = list({row.key: row for row in reversed(rows)}.values())[::-1]
        # Only a server that wasn't told k is cut to it. From another, too many hits are a fault.
        rows = rows if self._uses(search, "k") else rows[:k]
        with self.connection.reading(name, reply):
            return [_hit(row, search, merged[row.key] or 1) for row in rows]

    def _asking(self, query: str, k: int) -> dict[str, Any]:
        """A search's values, within the server's limits."""
        longest, largest = self.mapping.limits.longest_query, self.mapping.limits.largest_k
        if longest and len(query) > longest.value:
            query = query[: longest.value + 1].rpartition(" ")[0] or query[: longest.value]
        return {"query": query, "k": min(k, largest.value) if largest else k}

    def _found(self, query: str, scope: str) -> list[_Row]:
        return self._read("recall", self.mapping.recall, scope, **self._asking(query, 10), offset=0)[1]

    def _get(self, key: str) -> _Row | None:
        return next(iter(self._read_key(key)[1]), None)

    def _read_key(self, key: str) -> tuple[Reply, list[_Row]]:
        assert self.mapping.get
        scope, identifier = self._keys.split(key)
        return self._read("get", self.mapping.get, scope or UNUSED_SCOPE, id=identifier)

    def _whole(self, rows: Sequence[_Row]) -> list[_Row]:
        read = [(row, self._get(row.key) if row.preview and self.mapping.get else None) for row in rows]
        return [_Row(row.key, got.text, False, row.whole) if got else row for row, got in read]

    def _count(self, scope: str) -> int:
        self.settle()
        operation = self.mapping.count
        assert operation
        if self._illegal(scope):
            return 0
        if (reply := self.connection.perform("count", operation, bulk=True, scope=scope)).kind != "ok":
            return 0
        with self.connection.reading("count", reply):
            return int(replies.number(replies.single(reply, operation.total, operation.pattern, "total"), "total"))

    def _listed(self, scopes: Sequence[str]) -> list[_Row]:
        if not (listing := self.mapping.listing):
            return []
        asked = scopes if self._uses(listing, "scope") else [UNUSED_SCOPE]
        return list({both: row for scope in asked for both, row in self._pages(listing, scope).items()}.values())

    def _pages(self, listing: Listing, scope: str) -> dict[tuple[str, str], _Row]:
        """Reads on until a page has nothing new, since a server may give fewer rows than it was asked for."""
        paged = any(self._uses(listing, each) for each in ("offset", "page", "cursor"))
        limit, found = listing.page_size or (_PAGE if paged else _ONLY_PAGE), dict[tuple[str, str], _Row]()
        offset, cursor = 0, None
        for page in count(listing.first_page):
            reply, rows = self._read(
                "list", listing, scope, bulk=True, limit=limit, offset=offset, page=page, cursor=cursor
            )
            news = {(row.key, row.text): row for row in rows if (row.key, row.text) not in found}
            found |= news
            if len(rows) >= limit and not (paged and news) and not listing.partial:
                problem = (
                    "The list doesn't go past this page. Correct the mapping's paging, or mark the list `partial`."
                )
                raise self.connection.failure(problem, reply)
            with self.connection.reading("list", reply):
                offset, cursor = offset + len(rows), listing.cursor and replies.at(listing.cursor, reply.data)
            if not (paged and news) or (listing.cursor and not replies.is_true(cursor)):
                break
        return found

    def _read(self, name: str, operation: Rows, scope: str, **values: Any) -> tuple[Reply, list[_Row]]:
        if self._uses(operation, "scope") and self._illegal(scope):
            return Reply(name, ""), []
        self.settle()
        reply = self.connection.perform(name, operation, scope=scope, **values)
        with self.connection.reading(name, reply):
            rows = replies.rows(reply, operation, one=name == "get") if reply.kind == "ok" else []
            return reply, [self._row(row, operation, scope) for row in rows]

    def _row(self, row: Any, operation: Rows, scope: str) -> _Row:
        named = has(operation, "id")
        has_text = has(operation, "text") or (isinstance(row, dict) and "text" in row)
        # The text of such a row is left to `get`.
        only_named = named and not has_text and self.mapping.get is not None and operation is not self.mapping.get
        text = "" if only_named else replies.text_of(row, operation)
        identifier = replies.identifier(replies.field_of(row, operation, "id")) if named else text
        cut = operation.preview is True or (operation.preview is not None and len(text) >= operation.preview)
        return _Row(self._key(scope, identifier), text, only_named or cut, row)

    def _key(self, asked: str, identifier: str | int) -> str:
        """A memory that shows in another scope than its own keeps its own key."""
        homes = self._ledger.homes(identifier)
        reached = [each for each in homes if traits.reaches(self.mapping, asked, each)]
        return self._keys.key(asked if asked in homes else next(iter(reached or homes), asked), identifier)


def _new_id() -> str:
    """A UUID, since some stores take nothing else."""
    return str(uuid.uuid4())


def _refusal(reply: Reply) -> Outcome:
    return Outcome(refusal=clip(reply.text, 500) or reply.kind, duplicate=reply.kind == "duplicate")


def _hit(row: _Row, search: Search, rows: int) -> Hit:
    score = None
    for name in ("score", "distance"):
        if has(search, name) and (value := replies.field_of(row.whole, search, name)) is not None:
            score = replies.number(value, name) if name == "score" else 1 / (1 + max(replies.number(value, name), 0))
    outdated = has(search, "outdated") and replies.is_true(replies.field_of(row.whole, search, "outdated"))
    return Hit(row.key, row.text, score, outdated=outdated, preview=row.preview, rows=rows)
