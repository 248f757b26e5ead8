"""Runs in mem0's environment, under `bridge_child.py`. Calls go to `mem0.Memory` as they are."""

import traceback
from functools import partialmethod
from typing import Any

import fastembed
import mem0


class Adapter:
    def __init__(self, config: dict[str, Any], embedding_threads: int) -> None:
        # mem0 has no setting for this. fastembed's default, a thread for each core, spins while others need the cores.
        fastembed.TextEmbedding.__init__ = partialmethod(fastembed.TextEmbedding.__init__, threads=embedding_threads)
        self._provider = config["vector_store"]["provider"]
        self._memory = mem0.Memory.from_config(config)

    def __getattr__(self, method: str) -> Any:
        return getattr(self._memory, method)

    def cache_embeddings(self, cached: Any) -> None:
        embed, name = fastembed.TextEmbedding.embed, f"fastembed {fastembed.__version__}"

        def from_cache(model: Any, texts: Any, *args: Any, **kwargs: Any) -> Any:
            one = cached(f"{name} {model.model_name}", lambda text: next(iter(embed(model, text, *args, **kwargs))))
            return map(one, [texts] if isinstance(texts, str) else texts)

        fastembed.TextEmbedding.embed = from_cache

    def count(self) -> Any:
        """mem0 lists one scope at a time, so only its vector store knows the total."""
        store = self._memory.vector_store
        if self._provider == "faiss":  # version 1 goes on counting the vector of a deleted memory
            return len(store.list(None, 2**31)[0])
        if self._provider == "chroma":
            return store.collection.count()
        return store.col_info()["count"] if self._provider == "pgvector" else store.col_info().points_count

    def refuses(self, error: Exception) -> bool:
        """mem0 says no with a plain ValueError. One from the store or NumPy below it is a crash."""
        *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
        kind = type(error)
        deliberate = kind is ValueError or (kind.__module__, kind.__name__) == ("mem0.exceptions", "ValidationError")
        return deliberate and frame.f_globals["__name__"].startswith("mem0.")

    def close(self) -> None:
        # `Memory.close` is missing in 1.0, and leaves Qdrant open in 2.
        self._memory.db.close()
        if self._provider == "qdrant":
            self._memory.vector_store.client.close()
        elif self._provider == "pgvector":
            self._memory.vector_store.connection_pool.close()
