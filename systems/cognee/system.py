"""cognee on its embedded stores. A memory is a document, and a scope is a dataset."""

import json
from collections.abc import Sequence
from pathlib import Path
from types import NoneType
from typing import Any, ClassVar

from pydantic import BaseModel, FiniteFloat, StrictInt

from omh_lib.api import (
    Bridge,
    Capability,
    Hit,
    Item,
    Outcome,
    PackagePin,
    PythonSystem,
    Refused,
    Request,
    Sandbox,
    Traces,
)

# Its docstring: by default, “a document forget keeps history”.
_ARGUMENTS: dict[str, dict[str, Any]] = {"forget": {"clean_history": True}, "DataItem": {"literal_text": True}}


class _Found(BaseModel):
    id: str
    text: str
    document_id: str | None = None
    score: FiniteFloat | None = None  # a distance

    @property
    def hit(self) -> Hit:
        return Hit(self.document_id or self.id, self.text, None if self.score is None else 1 - self.score)


class CogneeDriver(Traces):
    def __init__(self, bridge: Bridge) -> None:
        self._call = bridge.call

    def remember(self, text: str, scope: str) -> Outcome:
        return self._add([text], scope)[0]

    def load(self, items: Sequence[Item]) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        for scope in dict.fromkeys(item.scope for item in items):
            texts = {place: item.text for place, item in enumerate(items) if item.scope == scope}
            outcomes.update(zip(texts, self._add([*texts.values()], scope or "unscoped"), strict=True))
        return [outcomes[place] for place in range(len(items))]

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._search("CHUNKS", query, scope, k)

    def summaries(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._search("SUMMARIES", query, scope, k)

    def context(self, query: str, scope: str, k: int) -> list[Hit]:
        """What its default search would give a model, with entities and edges. It is one text, of many memories."""
        found = self._call(
            list[object], "search", query, scope, "HYBRID_COMPLETION", top_k=k, only_context=True, bulk=True
        )
        return [Hit("context", each if isinstance(each, str) else json.dumps(each)) for each in found if each]

    def traces(self, scope: str) -> dict[str, str]:
        return {"search-history": "\n".join(self._call(list[str], "history", scope))}

    def count(self) -> int:
        return self._call(StrictInt, "count", bulk=True)

    def clear(self) -> None:
        self._call(NoneType, "forget_everything", bulk=True)

    def forget(self, key: str, scope: str) -> Outcome:
        return self._forget(scope, key, **_ARGUMENTS["forget"])

    def forget_scope(self, scope: str) -> Outcome:
        return self._forget(scope)

    def _add(self, texts: list[str], scope: str) -> list[Outcome]:
        try:
            return [Outcome(key) for key in self._call(list[str], "add_and_cognify", texts, scope, bulk=True)]
        except Refused as refused:
            return [Outcome(refusal=refused.reason)] * len(texts)

    def _search(self, kind: str, query: str, scope: str, k: int) -> list[Hit]:
        datasets = self._call(list[list[_Found]], "search", query, scope, kind, top_k=k, bulk=True)
        return [each.hit for found in datasets for each in found]

    def _forget(self, *args: str, **options: Any) -> Outcome:
        try:
            receipt = self._call(object, "forget", *args, **options, bulk=True)
        except Refused as refused:
            return Outcome(refusal=refused.reason)
        return Outcome() if receipt else Outcome(refusal="no such dataset")


class Cognee(PythonSystem):
    """cognee on its embedded stores, with a scripted model unless --model names another; ==VERSION picks a release."""

    name = "cognee"
    pin = PackagePin(
        package="cognee",
        version="1.6.6",
        requirements=["lancedb==0.39.0", "litellm==1.115.1", "openai==2.54.0", "tokenizers<1"],
    )
    oldest = "1.6.6"
    capabilities = frozenset(
        {
            Capability.SCOPES,
            Capability.PERSISTENT,
            Capability.QUESTIONS,
            Capability.DELETE,
            Capability.DELETE_SCOPE,
            Capability.MODEL,
            Capability.TRACES,
        }
    )
    undriven = frozenset({Capability.UPDATE, Capability.GET, Capability.EXPORT, Capability.METADATA})
    searches = ("recall", "summaries", "context")
    promises: ClassVar = {
        Capability.SCOPES: "cognee's docstring of search: `datasets` names those “to search within”",
        Capability.DELETE: "cognee's docstring of forget: “Every mode removes the records and the memory it names”",
        Capability.DELETE_SCOPE: "cognee's docstring of forget: “all data + graph nodes + vector entries”",
    }
    accepts = frozenset({"--model"})
    script = Path(__file__).with_name("script.py")
    needs_model = loads_by_model = embeds_by_gateway = uses_sqlite = True
    tokens_of_write = (2000, 1000)
    notes = (
        "A write is cognee's `add` and then `cognify`. A recall searches its chunks, and no model writes an answer.",
        "cognee raises on a search of an unknown or empty dataset, so the driver answers that one itself.",
    )
    switched_off = ("telemetry", "the test of its model at start", "fetching addresses")
    key_packages = ("lancedb", "ladybug", "litellm", "openai")
    arguments = _ARGUMENTS
    protected: ClassVar = {
        "LLM_*": "--model chooses cognee's model",
        "EMBEDDING_*": "omh gives every system the same local embedder",
        "GRAPH_EXTRACTOR": "the other extractors download torch and a model",
        "GLINER_*": "it downloads torch and a model",
    }
    variables: ClassVar = {
        "DATA_ROOT_DIRECTORY": "<data>/data",
        "SYSTEM_ROOT_DIRECTORY": "<data>/system",
        "CACHE_ROOT_DIRECTORY": "<data>/cache",
        "COGNEE_LOGS_DIR": "<instance>/logs",
        "LLM_PROVIDER": "custom",
        "LLM_ENDPOINT": "<gateway>/v1",
        "LLM_API_KEY": "<gateway-key>",
        "EMBEDDING_PROVIDER": "openai_compatible",
        "EMBEDDING_ENDPOINT": "<gateway>/v1",
        "EMBEDDING_API_KEY": "<gateway-key>",
        "EMBEDDING_MODEL": "all-MiniLM-L6-v2",
        "EMBEDDING_DIMENSIONS": "384",
        "GRAPH_EXTRACTOR": "llm",
        "GLINER_AUTO_INSTALL": "false",
        "TELEMETRY_DISABLED": "1",
        "COGNEE_SKIP_CONNECTION_TEST": "true",
        "ALLOW_HTTP_REQUESTS": "false",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "HF_HUB_OFFLINE": "1",
    }

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.chosen_variables["LLM_MODEL"] = f"openai/{self.model_name('gpt-4o-mini')}"

    def start(self, sandbox: Sandbox) -> CogneeDriver:
        return CogneeDriver(self.open_library(sandbox, Path(__file__).with_name("adapter.py")))
