"""Lethe as a library. It has no scopes, so every call ignores the scope."""

from collections.abc import Sequence
from pathlib import Path
from types import NoneType
from typing import Annotated, ClassVar

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, StrictInt

from omh_lib.api import AuditRow, Bridge, Capability, Hit, Memory, Outcome, PackagePin, PythonSystem, Sandbox


class _Memory(BaseModel):
    id: int
    text: str


class _Recalled(BaseModel):
    memory: _Memory
    score: FiniteFloat  # its `similarity` is left out: it is not the cosine that it is said to be


class _Event(BaseModel):
    model_config = ConfigDict(extra="allow")

    memory_id: int
    kind: str


class LetheDriver(Memory):
    def __init__(self, bridge: Bridge) -> None:
        self._call = bridge.call

    def remember(self, text: str, scope: str) -> Outcome:
        return Outcome(str(self._call(StrictInt, "inscribe", text)))

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._recall(query, k=k)

    def lexical(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._recall(query, k=k, lexical=True)

    def count(self) -> int:
        return self._call(StrictInt, "count")

    def clear(self) -> None:
        self._call(NoneType, "start_afresh")

    def forget(self, key: str, scope: str) -> Outcome:
        self._call(StrictInt, "surrender", int(key), mode="purge")
        return Outcome()

    def archive(self, key: str, scope: str, reason: str | None = None) -> Outcome:
        self._call(StrictInt, "surrender", int(key), mode="release")
        return Outcome(key)

    def update(self, key: str, text: str, scope: str) -> Outcome:
        return Outcome(str(self._call(StrictInt, "surrender", {"old": int(key), "new": text}, mode="supersede")))

    def audit(self, keys: Sequence[str]) -> dict[str, list[AuditRow]]:
        rows: dict[str, list[AuditRow]] = {key: [] for key in keys}
        for event in self._call(list[_Event], "log", [int(key) for key in keys], bulk=True):
            rows[str(event.memory_id)].append(AuditRow(event.model_dump_json(), event.kind == "purge"))
        return rows

    def maintain(self, scope: str) -> Outcome:
        self._call(NoneType, "consolidate", bulk=True)
        return Outcome()

    def _recall(self, query: str, **options: int) -> list[Hit]:
        found = self._call(list[_Recalled], "recall", query, bulk=False, **options)
        return [Hit(str(each.memory.id), each.memory.text, each.score) for each in found]


class Lethe(PythonSystem):
    """pylethe from the package index; ==VERSION picks a release."""

    name = "lethe"
    repeatable = True
    pin = PackagePin(package="pylethe", version="1.0.0a0", requirements=["onnxruntime", "tokenizers<1"])
    oldest = "1.0.0a0"
    capabilities = frozenset(
        {
            Capability.QUESTIONS,
            Capability.PERSISTENT,
            Capability.DELETE,
            Capability.ERASURE,
            Capability.ARCHIVE,
            Capability.UPDATE,
            Capability.AUDIT,
            Capability.MAINTENANCE,
        }
    )
    undriven = frozenset({Capability.HISTORY})  # recall(at=...) and blame, which take a query and no key
    promises: ClassVar = {
        Capability.ERASURE: "Lethe's README: a purged memory is “erased from disk”",
        Capability.ARCHIVE: "Lethe's README: a released memory is “present but mute”",
    }
    uses_sqlite = loads_sqlite_extensions = uses_model = True
    searches = ("recall", "lexical")
    notes = ("Lethe takes its embedder from the caller, so omh gives it all-MiniLM-L6-v2.",)
    key_packages = ("sqlite-vec", "onnxruntime", "tokenizers")
    settings: ClassVar = {"folder": "<data>", "vector_dim": 384, "minilm": "<model>"}
    # From the model's size to sqlite-vec's limit.
    tunable: ClassVar = {"vector_dim": Annotated[int, Field(ge=384, le=8192)]}
    protected: ClassVar = {
        "embedder*": "omh gives every system the same local embedder",
        "llm": "omh runs Lethe without an LLM, which could be a paid one",
        "signing_key": "the driver asks for no receipts",
    }

    def start(self, sandbox: Sandbox) -> LetheDriver:
        return LetheDriver(self.open_library(sandbox, Path(__file__).with_name("adapter.py")))
