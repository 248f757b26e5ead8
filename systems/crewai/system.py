"""CrewAI's Memory on LanceDB, with its defaults. The scope `alpha` is the path `/alpha`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, NonNegativeInt, PositiveInt, StrictInt, TypeAdapter

from omh_lib.api import (
    Allowances,
    Bridge,
    Capability,
    Documented,
    Dump,
    Hit,
    Item,
    Metadata,
    Outcome,
    PackagePin,
    PythonSystem,
    Refused,
    Request,
    Sandbox,
    Stored,
)
from omh_lib.common.provider import SCRIPTED

_Share = Annotated[float, Field(ge=0, le=1)]


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow")

    id: str
    content: str
    metadata: dict[str, object]
    score: FiniteFloat | None = None


_RECORD = TypeAdapter[_Record | None](_Record | None)


class CrewAiDriver(Metadata):
    def __init__(self, bridge: Bridge) -> None:
        self._call = bridge.call

    def remember(self, text: str, scope: str) -> Outcome:
        return self._write("remember", text, scope=f"/{scope}")

    def remember_with(self, text: str, scope: str, metadata: Mapping[str, str]) -> Outcome:
        return self._write("remember", text, scope=f"/{scope}", metadata=dict(metadata))

    def load(self, items: Sequence[Item]) -> list[Outcome]:
        pairs = [(item.text, f"/{item.scope or 'unscoped'}") for item in items]
        return [Outcome(key) for key in self._call(list[str], "save", pairs, bulk=True)]

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._recall(query, scope=f"/{scope}", limit=k)

    def shallow(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._recall(query, scope=f"/{scope}", limit=k, depth="shallow")

    def count(self) -> int:
        return self._call(StrictInt, "count")

    def clear(self) -> None:
        self._call(NoneType, "reset")

    def get(self, keys: Sequence[str]) -> dict[str, Stored]:
        return {key: Stored(record.content) for key in keys if (record := self._call(_RECORD, "get_record", key))}

    def metadata(self, key: str, scope: str) -> dict[str, object]:
        record = self._call(_RECORD, "get_record", key)
        return record.metadata if record else {}

    def update(self, key: str, text: str, scope: str) -> Outcome:
        return self._write("update", key, text)

    def forget(self, key: str, scope: str) -> Outcome:
        deleted = self._call(StrictInt, "forget", record_ids=[key])
        return Outcome() if deleted else Outcome(refusal="CrewAI deleted 0 records")

    def forget_scope(self, scope: str) -> Outcome:
        self._call(StrictInt, "forget", scope=f"/{scope}", bulk=True)
        return Outcome()

    def export(self, scopes: Sequence[str]) -> Dump:
        pages = [self._call(list[_Record], "list_records", f"/{scope}", bulk=True) for scope in scopes]
        return Dump({record.id: record.model_dump_json() for page in pages for record in page})

    def _write(self, method: str, *args: str, **kwargs: Any) -> Outcome:
        try:
            record = self._call(_RECORD, method, *args, **kwargs, bulk=True)
        except Refused as refused:
            return Outcome(refusal=refused.reason)
        return Outcome(record.id if record else None)

    def _recall(self, query: str, **options: Any) -> list[Hit]:
        matches = self._call(list[_Record], "recall", query, **options, bulk=True)
        return [Hit(each.id, each.content, each.score) for each in matches]


class CrewAi(PythonSystem):
    """CrewAI's Memory on LanceDB, with a scripted model unless --model names another; ==VERSION picks a release."""

    name = "crewai"
    pin = PackagePin(
        package="crewai",
        version="1.15.44",
        requirements=["lancedb==0.42.1", "openai==2.54.0", "onnxruntime", "tokenizers<1"],
    )
    oldest = "1.15.0"
    capabilities = frozenset(
        {
            Capability.SCOPES,
            Capability.PERSISTENT,
            Capability.QUESTIONS,
            Capability.GET,
            Capability.DELETE,
            Capability.DELETE_SCOPE,
            Capability.UPDATE,
            Capability.EXPORT,
            Capability.METADATA,
            Capability.MODEL,
        }
    )
    undriven = frozenset({Capability.QUEUE})  # remember_many
    searches = ("recall", "shallow")
    promises: ClassVar = {
        Capability.SCOPES: "CrewAI's docstrings: a scope is a “Hierarchical path organizing the memory”",
        Capability.DELETE: "CrewAI's docstring of forget: “Specific record IDs to delete”",
        Capability.DELETE_SCOPE: "CrewAI's docstring of forget: “Scope to delete from”",
        Capability.UPDATE: "CrewAI's docstring of update: “Update an existing memory record by ID”",
    }
    accepts = frozenset({"--model"})
    script = Path(__file__).with_name("script.py")
    needs_model = uses_model = True
    tokens_of_write = (1500, 500)
    notes = (
        "CrewAI's model reads each write. The memories that a case starts from are saved straight to its storage.",
        "CrewAI's default embedder is a paid one, so omh gives it all-MiniLM-L6-v2.",
    )
    switched_off = ("telemetry", "tracing", "the version check")
    key_packages = ("lancedb", "openai", "onnxruntime", "tokenizers")
    settings: ClassVar = {
        "folder": "<data>/lancedb",
        "llm": {"base_url": "<gateway>/v1", "api_key": "<gateway-key>"},
        "minilm": "<model>",
    }
    tunable: ClassVar = {
        **dict.fromkeys(("recency_weight", "semantic_weight", "importance_weight", "consolidation_threshold"), _Share),
        "consolidation_limit": PositiveInt,
        "exploration_budget": NonNegativeInt,
        "query_analysis_threshold": NonNegativeInt,
    }
    protected: ClassVar = {
        "llm*": "--model chooses CrewAI's model",
        "embedder*": "omh gives every system the same local embedder",
    }
    variables: ClassVar = {
        "CREWAI_STORAGE_DIR": "<data>/crewai",
        "CREWAI_DISABLE_TELEMETRY": "true",
        "CREWAI_DISABLE_TRACKING": "true",
        "CREWAI_DISABLE_VERSION_CHECK": "true",
        "CREWAI_TRACING_ENABLED": "false",
        "OTEL_SDK_DISABLED": "true",
        "ANONYMIZED_TELEMETRY": "False",
    }

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        # The gateway speaks OpenAI's protocol for every model.
        self.chosen_settings["llm"] |= {"provider": "openai", "model": self.model_name("gpt-4o-mini")}
        if self.chat_model != SCRIPTED:  # the script merges nothing
            source = "CrewAI's consolidation_threshold: “Similarity above which consolidation is triggered on save”"
            self.allowances = Allowances(duplicate_filter=Documented("scope", source))

    def start(self, sandbox: Sandbox) -> CrewAiDriver:
        return CrewAiDriver(self.open_library(sandbox, Path(__file__).with_name("adapter.py")))
