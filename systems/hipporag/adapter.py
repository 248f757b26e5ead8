"""Runs in HippoRAG's environment, under `bridge_child.py`. A passage's key is the id that HippoRAG gives it."""

import shutil
import sys
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

# HippoRAG imports these for other models than OpenAI's, and they are not installed.
_UNUSED = ("vllm", "gritlm", "litellm", "boto3", "botocore", "botocore.exceptions")


class Adapter:
    def __init__(self, global_config: dict[str, Any] | None = None, **options: Any) -> None:
        self._global_config, self._options = global_config or {}, options
        self._open()

    def _open(self) -> None:
        import transformers  # noqa: F401 (first, since it looks for some of those)

        sys.modules.update(dict.fromkeys(_UNUSED, MagicMock()))
        from hipporag import HippoRAG
        from hipporag.utils.config_utils import BaseConfig

        self._rag = HippoRAG(BaseConfig(**self._global_config), **self._options)
        self._passages = self._rag.chunk_embedding_store

    def index(self, docs: list[str]) -> list[str]:
        try:
            self._rag.index(docs)
        finally:
            self._rag.ready_to_retrieve = False  # `index` leaves it set, and `retrieve` then fails an assertion
        return [self._passages.text_to_hash_id[doc] for doc in docs]

    def retrieve(self, method: str, query: str, k: int) -> Any:
        if not self.count():  # HippoRAG can't search an empty store
            return []
        [found] = getattr(self._rag, method)([query], num_to_retrieve=k)
        pairs = zip(found.docs, found.doc_scores.reshape(-1), strict=True)
        return [(self._passages.text_to_hash_id[doc], doc, float(score)) for doc, score in pairs]

    def delete(self, key: str) -> bool:
        if known := key in self._passages.get_all_ids():
            self._rag.delete([self._passages.get_row(key)["content"]])
        return known

    def count(self) -> int:
        return len(self._passages.get_all_ids())

    def start_afresh(self) -> None:
        shutil.rmtree(Path(self._options["save_dir"]))
        self._open()

    def refuses(self, error: Exception) -> bool:
        return False

    def close(self) -> None:
        """Each call has saved its own work."""
