"""The memory interface on mem0's own calls. A scope is a `user_id`."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, FiniteFloat, StrictInt, TypeAdapter

from omh_lib.api import AuditRow, Bridge, Dump, Hit, Metadata, Outcome, Refused, Stored

# `get_all` stops at 20 or 100 memories unless it is given a limit.
_ALL = 1_000_000
ARGUMENTS: dict[str, dict[str, Any]] = {"add": {"infer": False}}


class _Whole(BaseModel):
    """Keeps the fields that we don't read, since a deleted value may hide in any of them."""

    model_config = ConfigDict(extra="allow")


class _Record(_Whole):
    id: str
    memory: str
    metadata: dict[str, object] | None = None


class _Scored(_Record):
    score: FiniteFloat


class _Change(_Whole):
    event: str
    old_memory: str | None
    new_memory: str | None


class Records(BaseModel):
    results: list[_Record]


class _Hits(BaseModel):
    results: list[_Scored]


class _Done(BaseModel):
    message: str


_RECORD = TypeAdapter[_Record | None](_Record | None)


class Mem0Driver(Metadata):
    def __init__(self, bridge: Bridge, major_version: int) -> None:
        self._call = bridge.call
        self._major_version = major_version

    def remember(self, text: str, scope: str) -> Outcome:
        return self._add(text, user_id=scope)

    def remember_with(self, text: str, scope: str, metadata: Mapping[str, str]) -> Outcome:
        return self._add(text, user_id=scope, metadata=dict(metadata))

    def metadata(self, key: str, scope: str) -> dict[str, object]:
        record = self._call(_RECORD, "get", key)
        return (record.metadata if record else None) or {}

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        hits = self._call(_Hits, "search", query, **self._within(scope, k)).results
        return [Hit(hit.id, hit.memory, hit.score) for hit in hits]

    def count(self) -> int:
        return self._call(StrictInt, "count")

    def clear(self) -> None:
        self._call(object, "reset", bulk=True)

    def get(self, keys: Sequence[str]) -> dict[str, Stored]:
        return {key: Stored(record.memory) for key in keys if (record := self._call(_RECORD, "get", key))}

    def forget(self, key: str, scope: str) -> Outcome:
        return self._change(None, "delete", key)

    def forget_scope(self, scope: str) -> Outcome:
        return self._change(None, "delete_all", user_id=scope, bulk=True)

    def update(self, key: str, text: str, scope: str) -> Outcome:
        return self._change(key, "update", key, text)

    def history(self, key: str, scope: str) -> list[str]:
        rows = self._call(list[_Change], "history", key)
        return [text for row in rows for text in (row.old_memory, row.new_memory) if text]

    def audit(self, keys: Sequence[str]) -> dict[str, list[AuditRow]]:
        rows = {key: self._call(list[_Change], "history", key) for key in keys}
        return {key: [AuditRow(row.model_dump_json(), row.event == "DELETE") for row in rows[key]] for key in keys}

    def export(self, scopes: Sequence[str]) -> Dump:
        pages = [self._call(Records, "get_all", bulk=True, **self._within(scope, _ALL)) for scope in scopes]
        return Dump({record.id: record.model_dump_json() for page in pages for record in page.results})

    def _add(self, text: str, **kwargs: Any) -> Outcome:
        try:
            added = self._call(Records, "add", text, **kwargs, **ARGUMENTS["add"]).results
        except Refused as refused:
            return Outcome(refusal=refused.reason)
        return Outcome(added[0].id) if added else Outcome(refusal="mem0 stored nothing")

    def _within(self, scope: str, limit: int) -> dict[str, Any]:
        if self._major_version < 2:
            return {"user_id": scope, "limit": limit}
        return {"filters": {"user_id": scope}, "top_k": limit}

    def _change(self, key: str | None, method: str, *args: str, **kwargs: Any) -> Outcome:
        try:
            self._call(_Done, method, *args, **kwargs)
        except Refused as refused:
            return Outcome(refusal=refused.reason)
        return Outcome(key)
