"""Runs in CrewAI's environment, under `bridge_child.py`. Calls go to `crewai.Memory`, and records come back as JSON."""

from collections.abc import Callable
from typing import Any

from crewai import LLM, Memory
from crewai.memory.storage.lancedb_storage import LanceDBStorage
from crewai.memory.types import MemoryRecord

_ALL = 2**31 - 1  # `list_records` stops at 200 unless it is given a limit


class Adapter:
    def __init__(self, minilm: Callable[[str], list[float]], folder: str, llm: dict[str, Any], **options: Any) -> None:
        self._minilm, self._storage = minilm, LanceDBStorage(folder)
        self._memory = Memory(llm=LLM(**llm), storage=self._storage, embedder=self._embed, **options)

    def _embed(self, texts: list[str]) -> list[list[float]]:
        return [self._minilm(text) for text in texts]

    def remember(self, content: str, **options: Any) -> Any:
        return _plain(self._memory.remember(content, **options))

    def save(self, items: list[tuple[str, str]]) -> list[str]:
        records = [MemoryRecord(content=text, scope=scope, embedding=self._minilm(text)) for text, scope in items]
        self._storage.save(records)
        return [record.id for record in records]

    def recall(self, query: str, **options: Any) -> Any:
        return [_plain(match.record) | {"score": match.score} for match in self._memory.recall(query, **options)]

    def get_record(self, record_id: str) -> Any:
        return _plain(self._storage.get_record(record_id))

    def list_records(self, scope: str) -> Any:
        return [_plain(record) for record in self._memory.list_records(scope, limit=_ALL)]

    def update(self, record_id: str, content: str) -> Any:
        return _plain(self._memory.update(record_id, content=content))

    def forget(self, **criteria: Any) -> Any:
        return self._memory.forget(**criteria)

    def count(self) -> Any:
        return self._storage.count()

    def reset(self) -> None:
        self._memory.reset()

    def refuses(self, error: Exception) -> bool:
        return isinstance(error, ValueError) and str(error).startswith("Record not found")

    def close(self) -> None:
        self._memory.close()


def _plain(record: Any) -> Any:
    return record and record.model_dump(mode="json", exclude={"embedding"})
