"""mcp-memory-service as a system: its SQLite backend, with its own ONNX embedder."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from packaging.version import Version
from pydantic import Field, NonNegativeInt

from omh_lib.api import (
    Allowances,
    Capability,
    Documented,
    McpClient,
    PackagePin,
    PythonSystem,
    Request,
    Sandbox,
    fetch_model,
)

from .driver import ARGUMENTS, McpMemoryDriver

_MODEL_FOLDER = ".cache/mcp_memory/onnx_models/all-MiniLM-L6-v2/onnx"
_Share = Annotated[float, Field(ge=0, le=1)]


class McpMemoryService(PythonSystem):
    """mcp-memory-service from the package index, on SQLite; ==VERSION picks a release."""

    name = "mcp-memory-service"
    repeatable = True
    # With tokenizers 1 every write fails.
    pin = PackagePin(package="mcp-memory-service", version="12.4.0", extras=["sqlite"], requirements=["tokenizers<1"])
    oldest = "11.0.0"  # 10 has no stores, and requires PyTorch
    uses_sqlite = loads_sqlite_extensions = uses_model = True
    timing = McpClient.STDIO_TIMING
    capabilities = frozenset(
        {
            Capability.SCOPES,
            Capability.QUESTIONS,
            Capability.PERSISTENT,
            Capability.DELETE,
            Capability.DELETE_SCOPE,
            Capability.UPDATE,
            Capability.LINK,
            Capability.RESOLVE,
            Capability.DEDUP,
            Capability.HISTORY,
            Capability.EXPORT,
            Capability.TOOL_LIST,
            Capability.METADATA,
        }
    )
    undriven = frozenset(
        {
            Capability.MAINTENANCE,  # memory_quality and memory_consolidate
            Capability.DEPRIORITISE,  # a rating by memory_quality
            Capability.BACKDATE,  # created_at in memory_update
            Capability.DEAD_ENDS,  # mistake notes
            Capability.BRIEFING,  # get_bootstrap_profile
            Capability.ENRICHMENT,  # memory_distill
            Capability.BACKUP,  # its HTTP server's
        }
    )
    promises: ClassVar = {
        Capability.SCOPES: "mcp-memory-service's tool list: a store is a “partition”",
        Capability.DELETE: "mcp-memory-service's memory_delete: “Delete single memory by hash”",
        Capability.DELETE_SCOPE: "mcp-memory-service's memory_delete: “Delete memories in time range”, in one store",
        Capability.DEDUP: "mcp-memory-service's memory_store: “Exact duplicate hashes are still rejected”",
    }
    allowances = Allowances(
        duplicate_filter=Documented("store", "its memory_store: “Exact duplicate hashes are still rejected”"),
        tombstones=Documented(True, "its memory_store: “re-sending deleted content is refused”"),
        largest_k=Documented(100, "its memory_search: the maximum of `limit`"),
        reaches=Documented(lambda asked, scope: asked == "all", "its tool list: “'all' for cross-store search”"),
    )
    # Its fourth mode, `exact`, takes no question.
    searches = ("recall", "hybrid", "ranked")
    notes: tuple[str, ...] = (
        "mcp-memory-service refuses a near-duplicate, as by default. Only prepared memories are loaded past that.",
    )
    switched_off = ("mDNS", "hash embeddings as a fallback")
    key_packages = ("mcp", "sqlite-vec", "onnxruntime", "tokenizers")
    arguments = ARGUMENTS
    variables: ClassVar = {
        "MCP_MEMORY_BASE_DIR": "<data>",
        "MCP_MEMORY_USE_ONNX": "1",
        "MCP_MEMORY_ONNX_ALLOW_DOWNLOAD": "0",
        "MCP_MEMORY_ALLOW_HASH_EMBEDDINGS": "0",  # or a model that fails to load would pass for bad ranking
        "MCP_MDNS_ENABLED": "false",
        "ORT_INTRA_OP_NUM_THREADS": str(PythonSystem.embedding_threads),
        "HF_HUB_OFFLINE": "1",
    }
    tunable: ClassVar = {
        "MCP_SEMANTIC_DEDUP_ENABLED": bool,
        "MCP_SEMANTIC_DEDUP_THRESHOLD": _Share,
        "MCP_SEMANTIC_DEDUP_TIME_WINDOW_HOURS": NonNegativeInt,
        "MCP_HYBRID_SEARCH_ENABLED": bool,
        "MCP_HYBRID_FUSION_METHOD": Literal["weighted_average", "rrf"],
        "MCP_HYBRID_KEYWORD_WEIGHT": _Share,
        "MCP_HYBRID_SEMANTIC_WEIGHT": _Share,
        "MCP_QUALITY_BOOST_ENABLED": bool,
        "MCP_QUALITY_BOOST_WEIGHT": _Share,
        "MCP_CONTRADICTION_ON_STORE": bool,
        "MCP_MEMORY_SQLITE_PRAGMAS": str,
        "LOG_LEVEL": Literal["DEBUG", "INFO", "WARNING", "ERROR"],  # the driver needs to see errors
    }
    protected: ClassVar = {
        **dict.fromkeys(
            ("MCP_MEMORY_*ONNX*", "MCP_*EMBEDDING*", "ORT_*"), "omh gives every system the same local embedder"
        ),
        **dict.fromkeys(
            ("MCP_*HTTP*", "MCP_SSE_*", "MCP_STANDALONE_MODE", "MCP_SYNC_*", "MCP_MILVUS_*", "CLOUDFLARE_*"),
            "omh runs the server on standard input and output, with no other server",
        ),
    }

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        if self.chosen_variables.get("MCP_SEMANTIC_DEDUP_ENABLED") == "false":
            self.notes = ()
        if self.release < Version("12.4.0"):
            self.allowances = replace(self.allowances, tombstones=None)

    def start(self, sandbox: Sandbox) -> McpMemoryDriver:
        self.prepare(sandbox)
        # It reads the first .env that it finds, and would go on to look above its environment, among the user's files.
        (sandbox.folder / ".env").touch()
        _lend_model(Path(sandbox.env["HOME"], _MODEL_FOLDER))
        driver = McpMemoryDriver(McpClient.stdio(sandbox, [*self.command("memory"), "server"]))
        if self.release < Version("11.8.0"):  # which may ignore MCP_MEMORY_ALLOW_HASH_EMBEDDINGS
            driver.count()  # the first call loads the model
            if "using hash embeddings" in sandbox.log_text():
                raise sandbox.failure("The server could not load its model, and fell back to hash embeddings.")
        return driver


def _lend_model(folder: Path) -> None:
    """Links omh's MiniLM to where the server looks. It would otherwise fetch an archive of its own."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("onnx/model.onnx", "tokenizer.json"):
        link = folder / Path(name).name
        link.unlink(missing_ok=True)
        link.symlink_to(fetch_model() / name)
