"""Runs in the store's environment, under `bridge_child.py`. A namespace arrives as its one label."""

from collections.abc import Callable
from contextlib import ExitStack
from copy import deepcopy
from pathlib import Path
from typing import Any

from langgraph.store.base import InvalidNamespaceError

_ALL = 2**31  # `search` stops at 10 items unless it is given a limit


class Adapter:
    def __init__(
        self, minilm: Callable[[str], list[float]], folder: str = "", database: str = "", **options: Any
    ) -> None:
        """The store is SQLite's in `folder`, or Postgres's at the URL `database`."""
        self._folder, self._database, self._options = Path(folder), database, options
        self._index = options.pop("index") | {"embed": lambda texts: [minilm(text) for text in texts]}
        self._opened = ExitStack()
        self._open()

    def _open(self) -> None:
        if self._database:
            from langgraph.store.postgres import PostgresStore as Store
        else:
            from langgraph.store.sqlite import SqliteStore as Store
        place = self._database or str(self._folder / "store.db")
        opening = Store.from_conn_string(place, index=deepcopy(self._index), **self._options)
        self._store = self._opened.enter_context(opening)
        self._store.setup()
        if self._options["ttl"].get("sweep_interval_minutes"):
            self._store.start_ttl_sweeper()
            self._opened.callback(self._store.stop_ttl_sweeper)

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
        if self._database:
            import psycopg

            with psycopg.connect(self._database, autocommit=True) as connection:
                connection.execute("DROP TABLE store, store_vectors, store_migrations, vector_migrations")
        else:
            for file in self._folder.iterdir():
                file.unlink()
        self._open()

    def refuses(self, error: Exception) -> bool:
        return isinstance(error, InvalidNamespaceError)

    def close(self) -> None:
        self._opened.close()
