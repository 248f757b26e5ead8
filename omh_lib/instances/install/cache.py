"""The cache of everything that omh fetches or installs."""

import fcntl
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from ...errors import RunError

T = TypeVar("T")
LOCK, USED = ".lock", ".used"  # files beside an entry
RECEIPT = "omh-receipt.json"  # written last into an entry, to vouch for the rest
_held: dict[Path, int] = {}


def mark_used(path: Path) -> None:
    """Dates the entry, and keeps `omh cache` from removing it until this process ends."""
    with suppress(OSError):  # the cache may be read-only
        mark = path.with_name(path.name + USED)
        if path not in _held:
            _held[path] = os.open(mark, os.O_RDWR | os.O_CREAT, 0o666)
            fcntl.flock(_held[path], fcntl.LOCK_SH)
        os.utime(mark)


def cached(path: Path, find: Callable[[], T | None], fill: Callable[[], T]) -> T:
    """Returns what `find` finds at `path`, or else what `fill` puts there. One harness at a time fills a path.

    `find` returns something false for an entry that is missing or damaged. A full cache may be read-only.
    """
    mark_used(path)
    if found := find():
        return found
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        mark_used(path)
        with FileLock(path.with_name(path.name + LOCK)):
            return find() or fill()  # another harness may have filled it meanwhile
    except OSError as error:
        raise RunError(
            f"Can't write {path}: {error.strerror}. Free some space, or point OMH_DATA at a writable folder."
        ) from error
