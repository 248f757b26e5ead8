"""Runs in the store's environment, under `bridge_child.py`. A namespace arrives as its one label."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from langgraph.store.base import InvalidNamespaceError
from langgraph.store.sqlite import SqliteStore

_ALL = 2**31  # `search` stops at 10 items unless it is given a limit


class Adapter:
    def __init__(self, folder: str, index: dict[str, Any], minilm: Callable[[str], list[float]]) -> None:
        self._folder = Path(folder)
        self._index = index | {"embed": lambda texts: [minilm(text) for text in texts]}
        self._opened = ExitStack()
        self._open()

    def _open(self) -> None:
        opening = SqliteStore.from_conn_string(str(self._folder / "store.db"), index=dict(self._index))
        self._store = self._opened.enter_context(opening)
        self._store.setup()

    def put(self, label: str, key: str, value: dict[str, str], index: list[str]) -> None:
        self._store.put((label,), key, value, index=index)

    def search(self, label: str, query: str | None = None, limit: int = _ALL) -> Any:
        return [item.dict() for item in self._store.search((label,), query=query, limit=limit)]

    def get(self, label: str, key: str) -> Any:
        item = self._store.get((label,), key)
        return item and item.dict()

    def delete(self, label: str, key: str) -> None:
        self._store.delete((label,), key)

    def count(self) -> int:
        return len(self._store.search((), limit=_ALL))

    def start_afresh(self) -> None:
        self.close()
        for file in self._folder.iterdir():
            file.unlink()
        self._open()

    def refuses(self, error: Exception) -> bool:
        return isinstance(error, InvalidNamespaceError)

    def close(self) -> None:
        self._opened.close()
