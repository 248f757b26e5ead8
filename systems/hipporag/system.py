"""HippoRAG 2 from the package index. It has no scopes, and a memory is a passage."""

from collections.abc import Sequence
from pathlib import Path
from types import NoneType
from typing import Annotated, ClassVar, Literal

from pydantic import Field, FiniteFloat, NonNegativeFloat, PositiveInt, StrictBool, StrictInt

from omh_lib.api import (
    Allowances,
    Bridge,
    Capability,
    Documented,
    Hit,
    Item,
    Memory,
    Outcome,
    PackagePin,
    PythonSystem,
    Request,
    Sandbox,
)

from .. import embedding

_Share = Annotated[float, Field(ge=0, le=1)]
# The fields of HippoRAG's BaseConfig that name no model and no place.
_GLOBAL_CONFIG = {
    "openie_mode": Literal["online"],  # offline needs vllm and a GPU
    "temperature": NonNegativeFloat,
    "seed": int,
    **dict.fromkeys(("damping", "passage_node_weight", "synonymy_edge_sim_threshold"), _Share),
    **dict.fromkeys(("max_new_tokens", "max_retry_attempts", "embedding_batch_size"), PositiveInt),
    **dict.fromkeys(("linking_top_k", "retrieval_top_k", "qa_top_k", "synonymy_edge_topk"), PositiveInt),
}


class HippoRagDriver(Memory):
    def __init__(self, bridge: Bridge) -> None:
        self._call = bridge.call

    def remember(self, text: str, scope: str) -> Outcome:
        return self.load([Item(text, scope)])[0]

    def load(self, items: Sequence[Item]) -> list[Outcome]:
        texts = [item.text for item in items]
        return [Outcome(key) for key in self._call(list[str], "index", texts, bulk=True)] if texts else []

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._retrieve("retrieve", query, k)

    def dense(self, query: str, scope: str, k: int) -> list[Hit]:
        return self._retrieve("retrieve_dpr", query, k)

    def count(self) -> int:
        return self._call(StrictInt, "count")

    def clear(self) -> None:
        self._call(NoneType, "start_afresh")

    def forget(self, key: str, scope: str) -> Outcome:
        return Outcome() if self._call(StrictBool, "delete", key, bulk=True) else Outcome(refusal="no such passage")

    def _retrieve(self, method: str, query: str, k: int) -> list[Hit]:
        found = self._call(list[tuple[str, str, FiniteFloat]], "retrieve", method, query, k, bulk=True)
        return [Hit(*each) for each in found]


class HippoRag(PythonSystem):
    """HippoRAG 2, with a scripted model unless --model names another. It installs torch."""

    name = "hipporag"
    pin = PackagePin(
        package="hipporag",
        version="2.0.0a4",
        # Its own pins bring vllm and a CUDA build of torch.
        without_dependencies=True,
        requirements=[
            *("torch==2.13.0", "transformers==5.27.1", "openai==3.76.1", "igraph==1.0.0", "pandas==3.1.2"),
            *("httpx", "pyarrow", "tenacity", "tokenizers<1"),
        ],
        warning=(
            "hipporag needs torch. Unless uv's cache or a folder in pip's settings has it, that is a download of about "
            "3 GB on Linux, for the CUDA build. With UV_TORCH_BACKEND=cpu it is about 200 MB, and all that omh needs."
        ),
    )
    oldest = "2.0.0a3"
    capabilities = frozenset({Capability.PERSISTENT, Capability.QUESTIONS, Capability.DELETE, Capability.MODEL})
    searches = ("recall", "dense")
    allowances = Allowances(
        duplicate_filter=Documented("store", "HippoRAG's EmbeddingStore: a passage's id is the hash of its text")
    )
    promises: ClassVar = {
        Capability.DELETE: "HippoRAG's docstring of delete: “Deletes the given documents from all data structures”"
    }
    accepts = frozenset({"--model"})
    script = Path(__file__).with_name("script.py")
    needs_model = loads_by_model = embeds_by_gateway = True
    tokens_of_write = (1500, 600)
    notes: tuple[str, ...] = (
        "HippoRAG is installed without its own pins, and placeholders stand for vllm, gritlm, litellm and boto3.",
        "After each `index`, the driver sets `ready_to_retrieve` to False. Without that, the next `retrieve` raises.",
        "HippoRAG raises on a search of an empty store, so the driver answers that one itself.",
        "HippoRAG's default embedder needs a GPU, so omh gives it all-MiniLM-L6-v2 under an OpenAI model's name.",
    )
    key_packages = ("torch", "transformers", "openai", "igraph")
    settings: ClassVar = {
        "save_dir": "<data>/hipporag",
        "llm_base_url": "<gateway>/v1",
        "embedding_base_url": "<gateway>/v1",
        "embedding_model_name": "text-embedding-3-small",  # the name chooses its client
    }
    tunable: ClassVar = {f"global_config.{name}": kind for name, kind in _GLOBAL_CONFIG.items()} | embedding.TUNABLE
    protected: ClassVar = {
        "llm*": "--model chooses HippoRAG's model",
        "embedding*": "omh gives every system the same local embedder, unless embedding_model names another",
    }
    variables: ClassVar = {
        "OPENAI_API_KEY": "<gateway-key>",
        "HF_HUB_OFFLINE": "1",
        "OMP_NUM_THREADS": "1",
        "TQDM_DISABLE": "1",
    }

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.chosen_settings["llm_model_name"] = self.model_name("gpt-4o-mini")
        self.embedding_model = embedding.taken_from(self.chosen_settings)
        if self.embedding_model:
            self.notes = self.notes[:-1]

    def start(self, sandbox: Sandbox) -> HippoRagDriver:
        return HippoRagDriver(self.open_library(sandbox, Path(__file__).with_name("adapter.py")))
