"""Runs in Lethe's environment, under `bridge_child.py`. Calls go to `lethe.Lethe` as they are."""

import sqlite3
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from lethe import Lethe


class Adapter:
    def __init__(self, folder: str, vector_dim: int, minilm: Callable[[str], list[float]]) -> None:
        self._folder = Path(folder)

        def embed(text: str) -> list[float]:
            vector = minilm(text)
            return vector + [0.0] * (vector_dim - len(vector))  # zeros change no distance

        self._open = partial(Lethe, self._folder / "lethe.db", vector_dim=vector_dim, embedder=embed)
        self._lethe = self._open()

    def __getattr__(self, method: str) -> Any:
        return getattr(self._lethe, method)

    def recall(self, query: str, **options: Any) -> Any:
        return [asdict(hit) for hit in self._lethe.recall(query, **options)]

    def log(self, ids: list[int]) -> Any:
        return [asdict(event) for event in self._lethe.log() if event.memory_id in ids]

    def consolidate(self) -> None:
        self._lethe.consolidate()

    def count(self) -> Any:
        """Lethe can neither list nor count, so this asks its database."""
        return self._lethe.conn.execute("SELECT count(*) FROM memory").fetchone()[0]

    def start_afresh(self) -> None:
        self._lethe.close()
        for file in self._folder.iterdir():
            file.unlink()
        self._lethe = self._open()

    def refuses(self, error: Exception) -> bool:
        return isinstance(error, sqlite3.OperationalError) and str(error).startswith("fts5:")
