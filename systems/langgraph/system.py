"""LangGraph's stores with their vector index. A scope is a namespace of one label."""

import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import NoneType
from typing import Any, ClassVar, Literal

from packaging.version import Version
from pydantic import BaseModel, ConfigDict, FiniteFloat, PositiveFloat, PositiveInt, StrictInt, TypeAdapter

from omh_lib.api import (
    Bridge,
    Build,
    Capability,
    Dump,
    Expiry,
    Hit,
    Outcome,
    PackagePin,
    Paging,
    PythonSystem,
    Refused,
    Request,
    Sandbox,
    Stored,
    Unindexed,
)

from .. import postgres

# Names the field that holds the text. The index's own `fields` key would, but the SQLite store ignores it.
_ARGUMENTS: dict[str, dict[str, Any]] = {"put": {"index": ["text"]}}
# Its documented way to hide an item once its time is up. Only items with a time to live are affected.
_TTL = {"omit_expired": True, "refresh_on_read": False}
_SETTINGS = {"index": {"dims": 384}, "ttl": _TTL, "minilm": "<model>"}


class _Value(BaseModel):
    text: str


class _Item(BaseModel):
    model_config = ConfigDict(extra="allow")

    namespace: list[str]
    key: str
    value: _Value
    score: FiniteFloat | None = None

    @property
    def handle(self) -> str:
        return _handle(self.namespace[0], self.key)


def _handle(scope: str, name: str) -> str:
    """The key that omh sees. It holds the scope, which `get` needs and isn't given. No label has a full stop."""
    return f"{scope}.{name}"


def _name(handle: str) -> str:
    return handle.partition(".")[2]


_ITEM = TypeAdapter[_Item | None](_Item | None)


class LangGraphDriver(Expiry, Paging, Unindexed):
    def __init__(self, bridge: Bridge) -> None:
        self._call = bridge.call

    def remember(self, text: str, scope: str) -> Outcome:
        return self._put(text, scope, uuid.uuid4().hex)

    def remember_for(self, text: str, scope: str, seconds: float) -> Outcome:
        return self._put(text, scope, uuid.uuid4().hex, ttl=seconds / 60)

    def put(self, text: str, scope: str, name: str) -> Outcome:
        return self._put(text, scope, name)

    def put_unindexed(self, text: str, scope: str, name: str) -> Outcome:
        return self._put(text, scope, name, index=False)

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._search(scope, query=query, limit=k)

    def page(self, query: str, scope: str, k: int, offset: int) -> list[Hit]:
        return self._search(scope, query=query, limit=k, offset=offset)

    def count(self) -> int:
        return self._call(StrictInt, "count", bulk=True)

    def clear(self) -> None:
        self._call(NoneType, "start_afresh")

    def get(self, keys: Sequence[str]) -> dict[str, Stored]:
        items = [self._call(_ITEM, "get", key.partition(".")[0], _name(key)) for key in keys]
        return {item.handle: Stored(item.value.text) for item in items if item}

    def update(self, key: str, text: str, scope: str) -> Outcome:
        return self._put(text, scope, _name(key))

    def forget(self, key: str, scope: str) -> Outcome:
        return self._change(None, "delete", scope, _name(key))

    def export(self, scopes: Sequence[str]) -> Dump:
        items = [item for scope in scopes for item in self._call(list[_Item], "search", scope, bulk=True)]
        return Dump({item.handle: item.model_dump_json() for item in items})

    def _put(self, text: str, scope: str, name: str, **options: Any) -> Outcome:
        return self._change(_handle(scope, name), "put", scope, name, {"text": text}, **_ARGUMENTS["put"] | options)

    def _search(self, scope: str, **options: Any) -> list[Hit]:
        items = self._call(list[_Item], "search", scope, **options)
        return [Hit(item.handle, item.value.text, item.score) for item in items]

    def _change(self, key: str | None, method: str, *args: object, **kwargs: Any) -> Outcome:
        try:
            self._call(NoneType, method, *args, **kwargs)
        except Refused as refused:
            return Outcome(refusal=refused.reason)
        return Outcome(key)


class LangGraph(PythonSystem):
    """LangGraph's SQLite store; ==VERSION picks a release of langgraph-checkpoint-sqlite."""

    name = "langgraph"
    repeatable = True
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
            Capability.SCOPE_CHECK,
            Capability.PAGING,
            Capability.EXPIRY,
            Capability.CHOSEN_KEYS,
            Capability.UNINDEXED,
        }
    )
    # sweep_ttl; and any other field of a value, which the caller has to put again with each update
    undriven = frozenset({Capability.MAINTENANCE, Capability.METADATA})
    promises: ClassVar = {
        Capability.SCOPES: "LangGraph's docstrings: a namespace defines “the collection in which this document resides”"
    }
    uses_sqlite = loads_sqlite_extensions = uses_model = True
    notes = ("LangGraph's store has no embedder of its own, so omh gives it all-MiniLM-L6-v2.",)
    switched_off = ("LangSmith tracing",)
    key_packages: ClassVar[tuple[str, ...]] = ("langgraph-checkpoint", "sqlite-vec", "onnxruntime", "tokenizers")
    settings: ClassVar[Mapping[str, object]] = {"folder": "<data>", **_SETTINGS}
    tunable: ClassVar[Mapping[str, Any]] = {
        "index.distance_type": Literal["cosine", "l2", "inner_product"],
        "ttl.omit_expired": bool,
        "ttl.refresh_on_read": bool,
        "ttl.default_ttl": PositiveFloat | None,
        "ttl.sweep_interval_minutes": PositiveFloat | None,
    }
    protected: ClassVar = {
        "index.dims": "it has to fit omh's embedder",
        "index.embed": "omh gives every system the same local embedder",
        "index.*fields": "the driver names the field in each put",
    }
    arguments = _ARGUMENTS
    variables: ClassVar = {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        # `omit_expired` came with langgraph-checkpoint 4.2.0, which earlier releases don't require.
        # With other settings, an item may rightly be served after its time.
        if self.release < Version("3.1.2") or not _TTL.items() <= self.chosen_settings["ttl"].items():
            self.capabilities -= {Capability.EXPIRY}
            self.undriven |= {Capability.EXPIRY}  # they delete an expired item only in a sweep

    def start(self, sandbox: Sandbox) -> LangGraphDriver:
        return LangGraphDriver(self.open_library(sandbox, Path(__file__).with_name("adapter.py")))


class LangGraphPostgres(LangGraph):
    """LangGraph's Postgres store, on pgvector; ==VERSION picks a release of langgraph-checkpoint-postgres."""

    name = "langgraph-postgres"
    repeatable = False
    pin = PackagePin(
        package="langgraph-checkpoint-postgres",
        version="3.3.0",
        requirements=["psycopg[binary,pool]==3.3.11", "onnxruntime", "tokenizers<1"],
    )
    oldest = "3.0.3"
    uses_sqlite = loads_sqlite_extensions = False
    key_packages = ("langgraph-checkpoint", "psycopg", "onnxruntime", "tokenizers")
    settings: ClassVar = {"database": "<postgres>", **_SETTINGS}
    tunable: ClassVar = {
        **LangGraph.tunable,
        "index.ann_index_config.kind": Literal["hnsw", "ivfflat", "flat"],
        "index.ann_index_config.vector_type": Literal["vector", "halfvec"],
        "index.ann_index_config.m": PositiveInt,
        "index.ann_index_config.ef_construction": PositiveInt,
        "index.ann_index_config.nlist": PositiveInt,
        "pipeline": bool,
        "pool_config.min_size": PositiveInt,
        "pool_config.max_size": PositiveInt,
    }

    def install(self) -> Build:
        return postgres.described(super().install)

    def start(self, sandbox: Sandbox) -> LangGraphDriver:
        postgres.start(sandbox)
        return super().start(sandbox)
