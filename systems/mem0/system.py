"""mem0 as a system: the `mem0ai` package on a local Qdrant, with no LLM and no network."""

import json
import shutil
from pathlib import Path
from typing import ClassVar

from packaging.version import Version

from omh_lib.api import Allowances, Capability, Documented, PackagePin, PythonSystem, Request, Sandbox, fetch_model

from .driver import ARGUMENTS, Mem0Driver

_NO_LLM = "mem0 runs without its LLM extraction (infer=False): it stores each text as given, and reconciles nothing."
_NO_BM25 = (
    "mem0 runs without its BM25 model and spaCy, so it ranks by vector alone. That is not its full hybrid search."
)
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
    """mem0ai from the package index, without its LLM; ==VERSION picks a release."""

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
    undriven = frozenset({Capability.ENRICHMENT, Capability.DEDUP})  # its LLM's work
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
    key_packages = ("qdrant-client", "fastembed", "onnxruntime", "tokenizers")
    settings: ClassVar = {"config": _CONFIG, "embedding_threads": PythonSystem.embedding_threads}
    arguments = ARGUMENTS
    variables: ClassVar = {
        "MEM0_TELEMETRY": "False",
        "MEM0_DIR": "<data>/mem0",
        "HF_HUB_OFFLINE": "1",
        "FASTEMBED_CACHE_PATH": "<instance>/fastembed",
    }

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if self.release.major >= 2:
            self.notes += (_NO_BM25,)
            self.switched_off += ("BM25", "spaCy entities")
        else:
            self.allowances = _ALLOWANCES_OF_1
        if self.release >= Version("2.0.10"):
            self.undriven |= {Capability.EXPIRY}  # in whole days

    def start(self, sandbox: Sandbox) -> Mem0Driver:
        _lend_model(sandbox.folder / "fastembed")
        return Mem0Driver(self.open_library(sandbox, Path(__file__).with_name("adapter.py")), self.release.major)


def _lend_model(cache: Path) -> None:
    """Links omh's MiniLM to where fastembed looks when offline. It would otherwise fetch another export."""
    source, folder = fetch_model(), cache / "fast-all-MiniLM-L6-v2"
    shutil.rmtree(cache, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "model.onnx").symlink_to(source / "onnx" / "model.onnx")
    (folder / "tokenizer.json").symlink_to(source / "tokenizer.json")
    # All that fastembed reads from the model's published file of this name.
    (folder / "tokenizer_config.json").write_text(json.dumps({"model_max_length": 512}))
