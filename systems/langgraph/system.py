"""LangGraph's SQLite store with its vector index. A scope is a namespace of one label."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from types import NoneType
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, FiniteFloat, StrictInt, TypeAdapter

from omh_lib.api import (
    Bridge,
    Capability,
    Dump,
    Hit,
    Memory,
    Outcome,
    PackagePin,
    PythonSystem,
    Refused,
    Sandbox,
    Stored,
)

# Names the field that holds the text. The index's own `fields` key would, but the SQLite store ignores it.
_ARGUMENTS: dict[str, dict[str, Any]] = {"put": {"index": ["text"]}}


class _Value(BaseModel):
    text: str


class _Item(BaseModel):
    model_config = ConfigDict(extra="allow")

    key: str
    value: _Value
    score: FiniteFloat | None = None


_ITEM = TypeAdapter[_Item | None](_Item | None)


class LangGraphDriver(Memory):
    def __init__(self, bridge: Bridge) -> None:
        self._call = bridge.call

    def remember(self, text: str, scope: str) -> Outcome:
        # The caller picks the key. Ours starts with the scope, which `get` needs and isn't given.
        return self.update(f"{scope}/{uuid.uuid4().hex}", text, scope)

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        items = self._call(list[_Item], "search", scope, query=query, limit=k)
        return [Hit(item.key, item.value.text, item.score) for item in items]

    def count(self) -> int:
        return self._call(StrictInt, "count", bulk=True)

    def clear(self) -> None:
        self._call(NoneType, "start_afresh")

    def get(self, keys: Sequence[str]) -> dict[str, Stored]:
        items = [self._call(_ITEM, "get", key.rpartition("/")[0], key) for key in keys]
        return {item.key: Stored(item.value.text) for item in items if item}

    def update(self, key: str, text: str, scope: str) -> Outcome:
        return self._change(key, "put", scope, key, {"text": text}, **_ARGUMENTS["put"])

    def forget(self, key: str, scope: str) -> Outcome:
        return self._change(None, "delete", scope, key)

    def export(self, scopes: Sequence[str]) -> Dump:
        items = [item for scope in scopes for item in self._call(list[_Item], "search", scope, bulk=True)]
        return Dump({item.key: item.model_dump_json() for item in items})

    def _change(self, key: str | None, method: str, *args: object, **kwargs: Any) -> Outcome:
        try:
            self._call(NoneType, method, *args, **kwargs)
        except Refused as refused:
            return Outcome(refusal=refused.reason)
        return Outcome(key)


class LangGraph(PythonSystem):
    """LangGraph's SQLite store; ==VERSION picks a release of langgraph-checkpoint-sqlite."""

    name = "langgraph"
    pin = PackagePin(
        package="langgraph-checkpoint-sqlite",
        version="3.1.2",
        # The store imports orjson without declaring it. The rest is for the embedder.
        requirements=["orjson", "onnxruntime", "tokenizers<1"],
    )
    oldest = "3.0.3"
    capabilities = frozenset(
        {
            Capability.SCOPES,
            Capability.PERSISTENT,
            Capability.QUESTIONS,
            Capability.GET,
            Capability.DELETE,
            Capability.UPDATE,
            Capability.EXPORT,
        }
    )
    undriven = frozenset({Capability.MAINTENANCE})  # sweep_ttl, for items that were given a time to live
    promises: ClassVar = {
        Capability.SCOPES: "LangGraph's docstrings: a namespace defines “the collection in which this document resides”"
    }
    uses_sqlite = loads_sqlite_extensions = uses_model = True
    notes = ("LangGraph's store has no embedder of its own, so omh gives it all-MiniLM-L6-v2.",)
    switched_off = ("LangSmith tracing",)
    key_packages = ("langgraph-checkpoint", "sqlite-vec", "onnxruntime", "tokenizers")
    settings: ClassVar = {"folder": "<data>", "index": {"dims": 384}, "minilm": "<model>"}
    arguments = _ARGUMENTS
    variables: ClassVar = {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}

    def start(self, sandbox: Sandbox) -> LangGraphDriver:
        return LangGraphDriver(self.open_library(sandbox, Path(__file__).with_name("adapter.py")))
