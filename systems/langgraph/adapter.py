"""Runs in the store's environment, under `bridge_child.py`. A namespace arrives as its one label."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from langgraph.store.base import InvalidNamespaceError
from langgraph.store.sqlite import SqliteStore

_ALL = 2**31  # `search` stops at 10 items unless it is given a limit


class Adapter:
    def __init__(
        self, folder: str, index: dict[str, Any], ttl: dict[str, bool], minilm: Callable[[str], list[float]]
    ) -> None:
        self._folder, self._ttl = Path(folder), ttl
        self._index = index | {"embed": lambda texts: [minilm(text) for text in texts]}
        self._opened = ExitStack()
        self._open()

    def _open(self) -> None:
        opening = SqliteStore.from_conn_string(str(self._folder / "store.db"), index=dict(self._index), ttl=self._ttl)
        self._store = self._opened.enter_context(opening)
        self._store.setup()

    def put(self, label: str, key: str, value: dict[str, Any], **options: Any) -> None:
        self._store.put((label,), key, value, **options)

    def search(self, label: str, query: str | None = None, limit: int = _ALL, offset: int = 0) -> Any:
        return [item.dict() for item in self._store.search((label,), query=query, limit=limit, offset=offset)]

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
