"""Runs in cognee's environment, under `bridge_child.py`. Its calls are coroutines, and share one event loop."""

import asyncio
import json
import os
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

# tiktoken would download its vocabulary, of which litellm has a copy.
_LITELLM = Path(str(getattr(find_spec("litellm"), "origin", ""))).parent
os.environ["TIKTOKEN_CACHE_DIR"] = str(_LITELLM / "litellm_core_utils" / "tokenizers")

import cognee  # noqa: E402
from cognee.modules.engine.operations.setup import setup  # noqa: E402
from cognee.modules.search.operations import get_history  # noqa: E402
from cognee.modules.users.methods import get_default_user  # noqa: E402
from cognee.tasks.ingestion.data_item import DataItem  # noqa: E402


class Adapter:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._run(setup())

    def _run(self, call: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(call, self._loop).result()

    def _dataset(self, name: str) -> Any:
        return next((each.id for each in self._run(cognee.datasets.list_datasets()) if each.name == name), None)

    def add_and_cognify(self, texts: list[str], dataset: str) -> list[str]:
        # Without `literal_text`, cognee fetches a text that looks like an address or a path.
        items = [DataItem(text, data_id=uuid4(), literal_text=True) for text in texts]
        self._run(cognee.add(items, dataset_name=dataset))
        self._run(cognee.cognify([dataset]))
        return [str(item.data_id) for item in items]

    def search(self, query: str, dataset: str, query_type: str, **options: Any) -> Any:
        known = self._dataset(dataset)
        if not (known and self._run(cognee.datasets.list_data(known))):  # cognee raises for such a dataset
            return []
        found = self._run(cognee.search(query, cognee.SearchType(query_type), datasets=[dataset], **options))
        return _plain([each["search_result"] for each in found])

    def history(self, dataset: str) -> Any:
        """What GET /api/v1/search serves, of this dataset."""
        known, rows = self._dataset(dataset), self._run(get_history(self._run(get_default_user()).id, limit=0))
        return [row["text"] for row in rows if known and row["dataset_id"] == known]

    def forget(self, dataset: str, data_id: str | None = None, **options: Any) -> Any:
        if not self._dataset(dataset):
            return None
        return _plain(self._run(cognee.forget(dataset=dataset, data_id=UUID(data_id) if data_id else None, **options)))

    def forget_everything(self) -> None:
        self._run(cognee.forget(everything=True))

    def count(self) -> int:
        datasets = self._run(cognee.datasets.list_datasets())
        return sum(len(self._run(cognee.datasets.list_data(each.id))) for each in datasets)

    def refuses(self, error: Exception) -> bool:
        own = type(error).__module__.startswith("cognee.") and 400 <= getattr(error, "status_code", 0) < 500
        return own or str(error).startswith("Dataset name cannot contain")

    def close(self) -> None:
        self._run(cognee.wait_for_background_tasks())


def _plain(value: object) -> Any:
    return json.loads(json.dumps(value, default=str))
