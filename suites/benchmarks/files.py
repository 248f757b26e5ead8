"""The benchmarks' data sets: one file each, at its pin in manifest.lock."""

from functools import cache
from pathlib import Path

from pydantic import BaseModel, Field

from omh_lib.api import RunError
from omh_lib.common import files
from omh_lib.common.places import data_folder, pin
from omh_lib.systems.installing.download import cache_entry, download


class _Pin(BaseModel):
    url: str = Field(min_length=1)
    bytes: int = Field(ge=0)
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")


def data_file(name: str) -> Path:
    """Where the file is, or will be. Each pin has a place of its own."""
    return data_folder() / "benchmarks" / f"{name}-{pin(name, _Pin).sha256[:12]}.json"


def is_fetched(name: str) -> bool:
    """A file that was damaged since, or a wrong one that was copied in, doesn't count."""
    pinned, path = pin(name, _Pin), data_file(name)
    try:
        found = path.stat()
        return found.st_size == pinned.bytes and _sha256(path, found.st_ctime_ns) == pinned.sha256
    except OSError:
        return False


def fetch(name: str) -> None:
    """Raises RunError."""
    if is_fetched(name):  # before the lock, so that a read-only cache will do
        return
    pinned, path = pin(name, _Pin), data_file(name)
    with cache_entry(path):
        if is_fetched(name):
            return
        download(pinned.url, path, pinned.sha256)
    if (size := path.stat().st_size) != pinned.bytes:
        raise RunError(
            f"{path} has the pinned checksum, but {size} bytes, not {pinned.bytes}. Correct the [{name}] pin."
        )


@cache
def _sha256(path: Path, changed_at: int) -> str:
    """Reading a large file takes a second, so it is done once for each state of it."""
    return files.sha256(path)
