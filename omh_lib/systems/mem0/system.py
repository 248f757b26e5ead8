"""mem0 as a system: the `mem0ai` package on a local Qdrant, with no LLM and no network."""

import json
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.version import Version

from ...common import versions
from ...common.places import pin
from ...errors import UsageError
from .. import bridge, environments
from ..memory import Capability
from ..model import fetch_model
from ..sandbox import Sandbox
from ..system import Build, Profile, Request, System
from .driver import Mem0Driver

_OLDEST = Version("1.0.1")
_CAPABILITIES = frozenset(
    {
        Capability.SCOPES,
        Capability.PERSISTENT,
        Capability.GET,
        Capability.DELETE,
        Capability.DELETE_SCOPE,
        Capability.UPDATE,
        Capability.HISTORY,
        Capability.AUDIT,
        Capability.EXPORT,
    }
)
_KEY_PACKAGES = ("mem0ai", "qdrant-client", "fastembed", "onnxruntime", "tokenizers")
_ENVIRONMENT = {"MEM0_TELEMETRY": "False", "HF_HUB_OFFLINE": "1"}
_NO_LLM = "mem0 runs without its LLM extraction (infer=False): it stores each text as given, and reconciles nothing."
_NO_BM25 = (
    "mem0 runs without its BM25 model and spaCy, so it ranks by vector alone. That is not its full hybrid search."
)


class Mem0(System):
    """mem0ai from the package index, without its LLM; ==VERSION picks a release."""

    timing = bridge.TIMING

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        pinned = pin("mem0", environments.PackagePin)
        self._pin = pinned.model_copy(update={"version": request.version or pinned.version})
        release = versions.order(self._pin.version)
        if release is None or release < _OLDEST:
            raise UsageError(f"The driver can't run mem0 {self._pin.version}. Ask for {_OLDEST} or later.")
        self._major = release.major
        self._hybrid = release.major >= 2

    @cached_property
    def _environment(self) -> environments.Environment:
        return environments.ensure(self._pin)

    def profile(self) -> Profile:
        notes = (_NO_LLM, _NO_BM25) if self._hybrid else (_NO_LLM,)
        return Profile(version=self._pin.version, capabilities=_CAPABILITIES, notes=notes)

    def install(self) -> Build:
        build = self._environment.build(
            _KEY_PACKAGES,
            settings=_config(Path("<data>")),
            environment=_ENVIRONMENT,
            switched_off=["LLM extraction", "telemetry", *(["BM25", "spaCy entities"] if self._hybrid else [])],
        )
        fetch_model()
        return build

    def start(self, sandbox: Sandbox) -> Mem0Driver:
        # It needs no network, and its unused OpenAI client fails to build on some proxy settings.
        sandbox.env = {name: value for name, value in sandbox.env.items() if not name.lower().endswith("_proxy")}
        sandbox.env |= _ENVIRONMENT | {
            "MEM0_DIR": str(sandbox.data / "mem0"),
            "FASTEMBED_CACHE_PATH": str(_fastembed_cache(sandbox.folder / "fastembed")),
        }
        adapter = Path(__file__).with_name("adapter.py")
        child = bridge.Bridge(sandbox, self._environment.python, adapter, config=_config(sandbox.data))
        return Mem0Driver(child, self._major)


def _config(data: Path) -> dict[str, Any]:
    qdrant = {"path": str(data / "qdrant"), "embedding_model_dims": 384, "on_disk": True}
    return {
        # mem0 always builds an LLM client. This one has an address that nothing can connect to.
        "llm": {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "unused://no-llm"}},
        "embedder": {"provider": "fastembed", "config": {"model": "sentence-transformers/all-MiniLM-L6-v2"}},
        "vector_store": {"provider": "qdrant", "config": qdrant},
        "history_db_path": str(data / "history.db"),
    }


def _fastembed_cache(cache: Path) -> Path:
    """fastembed would fetch another export of MiniLM. Offline, it takes ours from a folder of this name."""
    source, folder = fetch_model(), cache / "fast-all-MiniLM-L6-v2"
    shutil.rmtree(cache, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "model.onnx").symlink_to(source / "onnx" / "model.onnx")
    (folder / "tokenizer.json").symlink_to(source / "tokenizer.json")
    # All that fastembed reads from the model's published file of this name.
    (folder / "tokenizer_config.json").write_text(json.dumps({"model_max_length": 512}))
    return cache
