"""The plain store as a system. Its driver shows every optional feature of the memory interface."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from omh_lib.api import (
    Bridge,
    Capability,
    Dump,
    Expiry,
    Hit,
    Metadata,
    Outcome,
    Paging,
    Policies,
    Profile,
    PythonSystem,
    Refused,
    Request,
    Sandbox,
    Stored,
    System,
    Unindexed,
    UsageError,
)

from .faults import FAULTS

_Rows = list[dict[str, Any]]
_CAPABILITIES = """questions scopes persistent get delete delete-scope update export backup maintenance
    scope-check metadata paging expiry chosen-keys unindexed policy"""


class PlainDriver(Metadata, Paging, Expiry, Unindexed, Policies):
    def __init__(self, bridge: Bridge) -> None:
        self._call = bridge.call

    def remember(self, text: str, scope: str) -> Outcome:
        return self._change("add", text, scope)

    def remember_with(self, text: str, scope: str, metadata: Mapping[str, str]) -> Outcome:
        return self._change("add", text, scope, metadata=dict(metadata))

    def remember_for(self, text: str, scope: str, seconds: float) -> Outcome:
        return self._change("add", text, scope, seconds=seconds)

    def put(self, text: str, scope: str, name: str) -> Outcome:
        return self._change("add", text, scope, name=name)

    def put_unindexed(self, text: str, scope: str, name: str) -> Outcome:
        return self._change("add", text, scope, name=name, indexed=False)

    def set_policy(self, policy: str, topics: Sequence[str], scope: str) -> Outcome:
        return self._change("forbid", topics, scope)

    def update(self, key: str, text: str, scope: str) -> Outcome:
        return self._change("update", key, text, scope)

    def forget(self, key: str, scope: str) -> Outcome:
        return self._change("delete", key, scope)

    def forget_scope(self, scope: str) -> Outcome:
        return self._change("delete_scope", scope)

    def maintain(self, scope: str) -> Outcome:
        return self._change("compact")

    def clear(self) -> None:
        self._change("clear")

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        return _hits(self._call(_Rows, "search", query, scope, k))

    def page(self, query: str, scope: str, k: int, offset: int) -> list[Hit]:
        return _hits(self._call(_Rows, "search", query, scope, k, offset))

    def count(self) -> int:
        return self._call(int, "count")

    def get(self, keys: Sequence[str]) -> dict[str, Stored]:
        return {row["key"]: Stored(row["text"]) for row in self._call(_Rows, "get", keys)}

    def metadata(self, key: str, scope: str) -> dict[str, object]:
        return next((dict(row["metadata"]) for row in self._call(_Rows, "get", [key])), {})

    def export(self, scopes: Sequence[str]) -> Dump:
        return Dump({row["key"]: json.dumps(row) for row in self._call(_Rows, "export", scopes)})

    def backup(self) -> Dump:
        rows = self._call(_Rows, "export")
        return Dump({row["key"]: json.dumps(row) for row in rows}, file=json.dumps(rows).encode())

    def restore(self, backup: Dump, *, newer: bool = False) -> Outcome:
        return self._change("restore", json.loads(backup.file or f"[{','.join(backup.memories.values())}]"))

    def _change(self, method: str, *args: object, **options: Any) -> Outcome:
        try:
            key = self._call(object, method, *args, **options)
        except Refused as refused:
            return Outcome(refusal=refused.reason)
        return Outcome(key if isinstance(key, str) else None)


def _hits(rows: _Rows) -> list[Hit]:
    return [Hit(row["key"], row["text"], row["score"]) for row in rows]


class PlainStore(System):
    """A small store that ships with omh, with all that `explore` can ask for, and faults that can be switched on."""

    name = "plain-store"
    accepts = frozenset({"--fault"})
    timing = PythonSystem.timing

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        for fault in (each for each in request.faults if each not in FAULTS):
            raise UsageError(f"the plain store has no such fault. Choose from: {', '.join(FAULTS)}.", "faults", fault)

    def profile(self) -> Profile:
        notes = ("The plain store is omh's own, and is there to test the harness.",)
        return Profile(version="1", capabilities=frozenset(map(Capability, _CAPABILITIES.split())), notes=notes)

    def start(self, sandbox: Sandbox) -> PlainDriver:
        adapter, faults = Path(__file__).with_name("adapter.py"), [*self.request.faults]
        return PlainDriver(Bridge(sandbox, Path(sys.executable), adapter, folder=str(sandbox.data), faults=faults))
