"""What a driver has to know of a store and can't ask its server: the scopes in use, and where each id was written."""

import hashlib
import json
import threading
from pathlib import Path


class Ledger:
    """A file beside the store, so that it is copied and deleted with it. An id may be a text, so it holds hashes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._scopes: dict[str, None] = {}
        self._homes: dict[str, list[str]] = {}
        for line in path.read_text().splitlines() if path.exists() else ():
            self._take(*json.loads(line))

    @property
    def scopes(self) -> list[str]:
        with self._lock:
            return list(self._scopes)

    def homes(self, identifier: str | int) -> list[str]:
        """The scopes in which a write gave this id, oldest first."""
        return list(self._homes.get(_hashed(identifier), ()))

    def add(self, scope: str, identifier: str | int | None = None) -> None:
        hashed = None if identifier is None else _hashed(identifier)
        with self._lock:
            if self._take(scope, hashed):
                with self._path.open("a") as file:
                    file.write(f"{json.dumps([scope, hashed])}\n")

    def clear(self) -> None:
        with self._lock:
            self._scopes, self._homes = {}, {}
            self._path.write_text("")

    def _take(self, scope: str, hashed: str | None) -> bool:
        """Whether it is news."""
        news, self._scopes[scope] = scope not in self._scopes, None
        if hashed and scope not in (homes := self._homes.setdefault(hashed, [])):
            homes.append(scope)
            return True
        return news


def _hashed(identifier: str | int) -> str:
    # An id may come back as a text where it was a number.
    return hashlib.sha256(json.dumps(str(identifier)).encode()).hexdigest()[:16]
