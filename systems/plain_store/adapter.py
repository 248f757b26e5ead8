"""Runs under `bridge_child.py`. Calls go to the store as they are."""

from typing import Any

from omh_systems.plain_store.faults import store_with
from omh_systems.plain_store.store import Refusal


class Adapter:
    def __init__(self, folder: str, faults: list[str]) -> None:
        self._store = store_with(faults)(folder)

    def __getattr__(self, method: str) -> Any:
        return getattr(self._store, method)

    def clear(self) -> None:
        folder = self._store._journal.parent
        self._store._journal.unlink()
        self._store._policy.unlink(missing_ok=True)
        self._store = type(self._store)(str(folder))

    def refuses(self, error: Exception) -> bool:
        return isinstance(error, Refusal)

    def close(self) -> None:
        pass
