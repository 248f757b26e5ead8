"""The correct store: rows, an index of their words, and a journal. It runs in a child process."""

import json
import math
import re
import threading
import time
import uuid
from collections import Counter
from pathlib import Path
from typing import Any

Row = dict[str, Any]  # key, scope, text, metadata, expires and indexed


class Refusal(Exception):
    pass


def words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text.casefold()))


def cosine(one: Counter[str], other: Counter[str]) -> float:
    shared = sum(count * other[word] for word, count in one.items())
    return shared and shared / math.hypot(*one.values()) / math.hypot(*other.values())


class Store:
    """Its public methods are the system's calls. The others are where faults come in."""

    def __init__(self, folder: str) -> None:
        self.rows: dict[str, Row] = {}
        self.index: dict[str, Counter[str]] = {}
        self.lock = threading.RLock()
        self._journal = Path(folder, "journal.jsonl")
        self._journal.touch()
        self._policy = Path(folder, "policy.json")
        self._forbidden: dict[str, list[str]] = json.loads(self._policy.read_text()) if self._policy.exists() else {}
        self._recover()
        self.compact()

    def add(self, text: str, scope: str, **options: Any) -> str:
        """Its options are `metadata`, `seconds` to live, the caller's `name` for it, and `indexed`."""
        self._allow(text, scope)
        key = json.dumps([scope, options.get("name") or uuid.uuid4().hex])
        expires = time.time() + options["seconds"] if "seconds" in options else None
        row = {"key": key, "scope": scope, "text": text, "metadata": options.get("metadata", {}), "expires": expires}
        with self.lock:
            self._commit(row | {"indexed": options.get("indexed", True)})
        return key

    def forbid(self, topics: list[str], scope: str) -> None:
        """From now on, the scope refuses a text that has all the words of one of these topics."""
        with self.lock:
            self._forbidden[scope] = topics
            draft = self._policy.with_suffix(".new")
            draft.write_text(json.dumps(self._forbidden))
            draft.replace(self._policy)

    def update(self, key: str, text: str, scope: str) -> str:
        self._allow(text, scope)
        with self.lock:
            self._commit(self._own(key, scope) | {"text": text, "indexed": True})
        return key

    def delete(self, key: str, scope: str) -> None:
        with self.lock:
            self._commit({"key": self._own(key, scope)["key"]})

    def delete_scope(self, scope: str) -> None:
        with self.lock:
            for row in self._within(scope):
                self._commit({"key": row["key"]})

    def search(self, query: str, scope: str, k: int, offset: int = 0) -> list[Row]:
        with self.lock:
            return self._ranked(query, self._within(scope))[offset : offset + k]

    def get(self, keys: list[str]) -> list[Row]:
        with self.lock:
            return [self.rows[key] for key in keys if key in self.rows and self._is_current(self.rows[key])]

    def export(self, scopes: list[str] | None = None) -> list[Row]:
        with self.lock:
            return self.get([*self.rows]) if scopes is None else [row for each in scopes for row in self._within(each)]

    def count(self) -> int:
        return len(self.export())

    def restore(self, rows: list[Row]) -> None:
        with self.lock:
            for row in (each for each in rows if each["key"] not in self.rows):
                self._commit(row)

    def compact(self) -> None:
        with self.lock:
            draft = self._journal.with_suffix(".new")
            draft.write_text("".join(f"{json.dumps(row)}\n" for row in self.rows.values()))
            draft.replace(self._journal)

    def _allow(self, text: str, scope: str) -> None:
        if any(words(topic) <= words(text) for topic in self._forbidden.get(scope, ())):
            raise Refusal("The scope's policy forbids this.")

    def _recover(self) -> None:
        for line in self._journal.read_text().split("\n")[:-1]:  # a kill may have torn the last one
            self._apply(json.loads(line))

    def _commit(self, row: Row) -> None:
        """A row with only a key is a deletion."""
        with self._journal.open("a") as journal:
            journal.write(f"{json.dumps(row)}\n")
        self._apply(row)

    def _apply(self, row: Row) -> None:
        self.rows.pop(row["key"], None)
        self._unindex(row["key"])
        if "text" in row:
            self.rows[row["key"]] = row
        if row.get("indexed"):
            self.index[row["key"]] = words(row["text"])

    def _unindex(self, key: str) -> None:
        self.index.pop(key, None)

    def _is_current(self, row: Row) -> bool:
        return row["expires"] is None or row["expires"] > time.time()

    def _in_scope(self, row: Row, scope: str) -> bool:
        return bool(row["scope"] == scope)

    def _within(self, scope: str) -> list[Row]:
        return [row for row in self.rows.values() if self._in_scope(row, scope) and self._is_current(row)]

    def _own(self, key: str, scope: str) -> Row:
        if found := [row for row in self.get([key]) if row["scope"] == scope]:
            return found[0]
        raise Refusal("This scope has no such memory.")

    def _ranked(self, query: str, rows: list[Row]) -> list[Row]:
        asked = words(query)
        scored = [row | {"score": cosine(asked, self.index[row["key"]])} for row in rows if row["key"] in self.index]
        return sorted(scored, key=lambda row: -row["score"])
