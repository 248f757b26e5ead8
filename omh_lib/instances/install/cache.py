"""The cache of everything that omh fetches or installs."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from ...errors import RunError

T = TypeVar("T")


def cached(path: Path, find: Callable[[], T | None], fill: Callable[[], T]) -> T:
    """Returns what `find` finds at `path`, or else what `fill` puts there. One harness at a time fills a path.

    `find` returns something false for an entry that is missing or damaged. A full cache may be read-only.
    """
    if found := find():
        return found
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f"{path.name}.lock")):
            return find() or fill()  # another harness may have filled it meanwhile
    except OSError as error:
        raise RunError(
            f"Can't write {path}: {error.strerror}. Free some space, or point OMH_DATA at a writable folder."
        ) from error
