"""Runs under `bridge_child.py`, and lets one call at a time reach the store."""

import threading
from pathlib import Path
from typing import Any

from omh_systems.milamem.model import Model
from omh_systems.milamem.store import Store


class Adapter:
    def __init__(self, folder: str, model: dict[str, str], **settings: Any) -> None:
        self._store = Store(Path(folder), Model(**model), settings)
        self._lock = threading.Lock()

    def write(self, texts: list[str], metadata: dict[str, str]) -> list[str | None]:
        with self._lock:
            return self._store.write(texts, metadata)

    def recall(self, query: str, k: int) -> list[tuple[str, str, float]]:
        with self._lock:
            return [(record.key, record.text, score) for record, score in self._store.recall(query, k)]

    def delete(self, request: str) -> int:
        with self._lock:
            return self._store.delete(request)

    def consolidate(self) -> int:
        with self._lock:
            return self._store.consolidate()

    def records(self, keys: list[str] | None = None) -> list[dict[str, Any]]:
        """The canonical records that aren't marked as deleted: all, or those named."""
        with self._lock:
            held = self._store.records
            named = held.values() if keys is None else [held[key] for key in keys if key in held]
            return [dict(vars(each)) for each in named if each.state != "deleted"]

    def count(self) -> int:
        return len(self.records())

    def refuses(self, error: Exception) -> bool:
        return False

    def close(self) -> None:
        pass
