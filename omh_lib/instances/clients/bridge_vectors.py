"""Keeps embeddings between runs, by text. It runs in a system's own environment, under `bridge_child.py`."""

import hashlib
import sqlite3
import sys
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

_LARGEST_BYTES = 200 * 2**20
_TABLE = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, type TEXT, vector BLOB, sum INTEGER, ms INTEGER)"


class Vectors:
    """Whatever goes wrong with the file only costs time.

    `spared` grows by a byte for each millisecond that the file saves. omh adds that to the system's CPU time, so that a
    run with a full cache can be compared with one that filled it.
    """

    def __init__(self, file: str, spared: str) -> None:
        self._file, self._spared = Path(file), Path(spared).open("ab", buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None

    def cached(self, embedder: str, embed: Callable[[str], Any]) -> Callable[[str], Any]:
        """`embed` gives a NumPy array, and `embedder` names all that decides it but the text."""

        runtime = [getattr(sys.modules.get(name), "__version__", "") for name in ("onnxruntime", "tokenizers", "numpy")]

        def look_up(text: str) -> Any:
            key = hashlib.sha256(ascii((embedder, runtime, text)).encode()).digest()
            for kind, vector, checksum, ms in self._run("SELECT type, vector, sum, ms FROM vectors WHERE key = ?", key):
                with suppress(TypeError):
                    if zlib.crc32(vector, zlib.crc32(f"{kind} {ms}".encode())) == checksum:
                        self._spared.write(bytes(ms))
                        return np.frombuffer(vector, kind).copy()
            started = time.thread_time()
            made = embed(text)
            kind, vector, ms = made.dtype.str, made.tobytes(), round(1000 * (time.thread_time() - started))
            checksum = zlib.crc32(vector, zlib.crc32(f"{kind} {ms}".encode()))
            self._run("REPLACE INTO vectors VALUES (?, ?, ?, ?, ?)", key, kind, vector, checksum, ms)
            return made

        return look_up

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                self._database = self._database or self._open()
                return self._database.execute(statement, values).fetchall()
            except (OSError, sqlite3.OperationalError):  # busy, full or read-only
                return []
            except sqlite3.DatabaseError:  # damaged
                self._database = None
                self._discard()
                return []

    def _open(self) -> sqlite3.Connection:
        if self._file.exists() and self._file.stat().st_size > _LARGEST_BYTES:
            self._discard()
        database = sqlite3.connect(self._file, timeout=1, isolation_level=None, check_same_thread=False)
        database.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; {_TABLE}")
        return database

    def _discard(self) -> None:
        for suffix in ("", "-wal", "-shm"):
            with suppress(OSError):
                Path(f"{self._file}{suffix}").unlink()
