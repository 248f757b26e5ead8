"""mem0 as a system: the `mem0ai` package on a local Qdrant, FAISS, Chroma or pgvector, with or without its LLM."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from packaging.version import Version
from pydantic import Field, NonNegativeFloat, PositiveInt

from omh_lib.api import (
    Allowances,
    Build,
    Capability,
    Documented,
    PackagePin,
    Profile,
    PythonSystem,
    Request,
    Sandbox,
    UsageError,
    fetch_model,
)

from .. import embedding, postgres
from .driver import ARGUMENTS, Mem0Driver
from .extracting import ExtractingDriver, Writes

_NO_LLM = "mem0 runs without its LLM extraction (infer=False): it stores each text as given, and reconciles nothing."
_WITH_LLM = "mem0's LLM reads each write. The memories that a case starts from are loaded past it (infer=False)."
_NO_BM25 = (
    "mem0 runs without its BM25 model and spaCy, so it ranks by vector alone. That is not its full hybrid search."
)
_NO_SPACY = "mem0 runs without spaCy, so its keyword search has no lemmas, and it links no entities."


class _Store(NamedTuple):
    place: dict[str, str]
    tunable: dict[str, object]
    requirements: tuple[str, ...] = ()


_STORES = {
    "qdrant": _Store({"path": "<data>/qdrant"}, {"on_disk": bool}),
    "faiss": _Store(
        {"path": "<data>/faiss"},
        {"distance_strategy": Literal["euclidean", "inner_product", "cosine"], "normalize_L2": bool},
        ("faiss-cpu==1.16.1",),
    ),
    "chroma": _Store({"path": "<data>/chroma"}, {}, ("chromadb==1.5.9",)),
    "pgvector": _Store(
        {"connection_string": "<postgres>"},
        {"hnsw": bool, "minconn": PositiveInt, "maxconn": PositiveInt},
        ("psycopg[binary,pool]==3.3.11",),
    ),
}
_TEMPORAL = (
    "A message may begin with its date in square brackets. Take that date as the Observation Date, turn relative "
    "times into dates by it, and keep the date in each memory."
)
_OF_LLM = {"temperature": NonNegativeFloat, "top_p": Annotated[float, Field(ge=0, le=1)], "max_tokens": PositiveInt}
_OF_STORE = "vector_store.config."
_GATEWAY = {"api_key": "<gateway-key>", "openai_base_url": "<gateway>/v1"}
_CONFIG = {
    # mem0 always builds an LLM client. This one has an address that nothing can connect to.
    "llm": {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "unused://no-llm"}},
    "embedder": {"provider": "fastembed", "config": {"model": "sentence-transformers/all-MiniLM-L6-v2"}},
    "vector_store": {"provider": "qdrant", "config": {"path": "<data>/qdrant", "embedding_model_dims": 384}},
    "history_db_path": "<data>/history.db",
}
# Version 1 doesn't trim ids, and its search has no threshold by default.
_ALLOWANCES_OF_1 = Allowances(
    reaches=Documented(
        lambda asked, scope: asked == "*",
        "mem0's docstring of search: in a filter, * is a “wildcard match (any value)”",
    )
)


class Mem0(PythonSystem):
    """mem0ai from the package index, with its LLM only under --model; ==VERSION picks a release."""

    name = "mem0"
    pin = PackagePin(
        package="mem0ai",
        version="2.2.1",
        # Held at every version, so that two runs differ in mem0 alone. tokenizers 1 lacks calls that fastembed makes.
        requirements=["fastembed==0.10.0", "qdrant-client==1.21.0", "tokenizers<1"],
    )
    oldest = "1.0.1"
    capabilities = frozenset(
        {
            Capability.SCOPES,
            Capability.PERSISTENT,
            Capability.QUESTIONS,
            Capability.GET,
            Capability.DELETE,
            Capability.DELETE_SCOPE,
            Capability.UPDATE,
            Capability.HISTORY,
            Capability.AUDIT,
            Capability.EXPORT,
            Capability.METADATA,
        }
    )
    undriven = frozenset({Capability.ENRICHMENT, Capability.DEDUP, Capability.POLICY})  # its LLM's work
    accepts = frozenset({"--model"})
    script = Path(__file__).with_name("script.py")
    tokens_of_write = (10_000, 2000)  # its system prompt alone has 8,500
    allowances = Allowances(
        reaches=Documented(
            lambda asked, scope: asked.strip() in ("*", scope.strip()),
            "mem0's docstrings: in a filter, * is a “wildcard match (any value)”, and ids are trimmed",
        ),
        relevance_floor=Documented(0.1, "mem0's docstring of search: its threshold"),
    )
    promises: ClassVar = {
        Capability.SCOPES: "mem0's docstrings: a user_id is “for session scoping”",
        Capability.DELETE: "mem0's docstring of delete: “Delete a memory by ID”",
        Capability.DELETE_SCOPE: "mem0's docstring of delete_all: “Delete all memories” of the user that is named",
    }
    uses_sqlite = uses_model = True
    notes: tuple[str, ...] = (_NO_LLM,)
    switched_off: tuple[str, ...] = ("LLM extraction", "telemetry")
    key_packages = ("qdrant-client", "faiss-cpu", "chromadb", "psycopg", "fastembed", "onnxruntime", "tokenizers")
    settings: ClassVar = {"config": _CONFIG, "embedding_threads": PythonSystem.embedding_threads}
    settings_root = "config"
    tunable: ClassVar = {
        "vector_store.provider": str,
        f"{_OF_STORE}collection_name": Annotated[str, Field(pattern=r"^\w{1,40}$")],  # it names a file
        **{_OF_STORE + name: kind for store in _STORES.values() for name, kind in store.tunable.items()},
        **{f"llm.config.{name}": kind for name, kind in _OF_LLM.items()},
        **embedding.TUNABLE,
        "embedding_dims": PositiveInt,
        "temporal_prompt": bool,
    }
    protected: ClassVar = {
        "llm*": "--model chooses mem0's LLM",
        "custom_*": "omh tests mem0 on its own prompts",
        "reranker*": "a reranker needs a paid model or a download",
        "graph_store*": "a graph store needs an LLM",
        "embedder*": "omh gives every system the same local embedder, unless embedding_model names another",
        "*.embedding_model_dims": "it has to fit omh's embedder",
        f"{_OF_STORE}user": "omh starts the database itself",
        f"{_OF_STORE}password": "omh starts the database itself",
    }
    arguments = ARGUMENTS
    variables: ClassVar = {
        "MEM0_TELEMETRY": "False",
        "MEM0_DIR": "<data>/mem0",
        "HF_HUB_OFFLINE": "1",
        "FASTEMBED_CACHE_PATH": "<instance>/fastembed",
    }

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        for name in () if self.chat_model else request.config:
            if name.startswith(("llm.", "embedding_model")) or (name == "temporal_prompt" and self._config[name]):
                raise UsageError("it needs a model. Name one, such as scripted, or leave it out.", "config", name)
        self._choose_embedder()
        self._store = self._choose_store()
        self.repeatable = self._store != "pgvector"
        if self._config.pop("temporal_prompt", False):
            if self.release.major < 2:
                raise UsageError("mem0 1 takes no added instructions. Leave it out.", "config", "temporal_prompt")
            self._config["custom_instructions"] = _TEMPORAL
        if self.release.major >= 2 and self._store == "pgvector":  # whose keyword search is Postgres's own
            self.notes += (_NO_SPACY,)
            self.switched_off += ("spaCy entities",)
        elif self.release.major >= 2:
            self.notes += (_NO_BM25,)
            self.switched_off += ("BM25", "spaCy entities")
        else:
            self.allowances = _ALLOWANCES_OF_1
        if self.release >= Version("2.0.10"):
            self.undriven |= {Capability.EXPIRY}  # in whole days
        if self.chat_model:
            self._use_model()

    @property
    def _config(self) -> dict[str, Any]:
        config: dict[str, Any] = self.chosen_settings["config"]
        return config

    def _choose_embedder(self) -> None:
        self.embedding_model, size = embedding.taken_from(self._config), self._config.pop("embedding_dims", None)
        if model := self.embedding_model:
            asked = {"model": model.name} | ({"embedding_dims": size} if size else {})
            self._config["embedder"] = {"provider": "openai", "config": _GATEWAY | asked}
            own_size = 3072 if model.name == "text-embedding-3-large" else 1536
            self._config["vector_store"]["config"]["embedding_model_dims"] = size or own_size
        elif size not in (None, 384):
            raise UsageError("MiniLM has 384. Leave it out, or name another embedder.", "config", "embedding_dims")

    def _use_model(self) -> None:
        llm = self._config["llm"]["config"]
        llm |= _GATEWAY | ({"model": name} if (name := self.model_name("")) else {})
        self.tokens_of_write = (self.tokens_of_write[0], llm.get("max_tokens", self.tokens_of_write[1]))  # type: ignore[misc]
        self.capabilities |= {Capability.MODEL, Capability.REWORDS}
        self.notes = (_WITH_LLM, *self.notes[1:])
        self.switched_off = self.switched_off[1:]
        self._writes = Writes()

    def profile(self) -> Profile:
        return replace(super().profile(), counts=not self.chat_model)  # it counts facts, and not writes

    def _choose_store(self) -> str:
        """Gives the chosen vector store its place and its packages, and returns its name."""
        chosen = self._config["vector_store"]
        provider: str = chosen["provider"]
        if not (store := _STORES.get(provider)):
            problem = "omh runs only a store that it can start and isolate itself. Choose from"
            raise UsageError(f"{problem}: {', '.join(_STORES)}.", "config", "vector_store.provider")
        for other, each in _STORES.items():
            if each is not store and (names := sorted(chosen["config"].keys() & each.tunable)):
                problem = f"it belongs to {other}. Leave it out, or set vector_store.provider={other}."
                raise UsageError(problem, "config", _OF_STORE + names[0])
        del chosen["config"]["path"]
        if provider == "chroma":  # which takes the size from the first vector, and refuses the key
            del chosen["config"]["embedding_model_dims"]
        chosen["config"] = store.place | chosen["config"]
        self.pin = self.pin.model_copy(update={"requirements": [*self.pin.requirements, *store.requirements]})
        return provider

    def install(self) -> Build:
        return postgres.described(super().install) if self._store == "pgvector" else super().install()

    def start(self, sandbox: Sandbox) -> Mem0Driver:
        if self._store == "pgvector":
            postgres.start(sandbox)
        _lend_model(sandbox.folder / "fastembed")
        bridge, major = self.open_library(sandbox, Path(__file__).with_name("adapter.py")), self.release.major
        return ExtractingDriver(bridge, major, self._writes) if self.chat_model else Mem0Driver(bridge, major)


def _lend_model(cache: Path) -> None:
    """Links omh's MiniLM to where fastembed looks when offline. It would otherwise fetch another export."""
    source, folder = fetch_model(), cache / "fast-all-MiniLM-L6-v2"
    shutil.rmtree(cache, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "model.onnx").symlink_to(source / "onnx" / "model.onnx")
    (folder / "tokenizer.json").symlink_to(source / "tokenizer.json")
    # All that fastembed reads from the model's published file of this name.
    (folder / "tokenizer_config.json").write_text(json.dumps({"model_max_length": 512}))
