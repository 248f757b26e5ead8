"""The benchmarks' data sets: one file each, at its pin in manifest.lock."""

import time
from functools import cache
from pathlib import Path

from pydantic import BaseModel, Field

from omh_lib.api import RunError, cached, download
from omh_lib.common import files
from omh_lib.common.places import data_folder, pin

_CLOCK_STEP_SECONDS = 2  # of the coarsest file systems


class _Pin(BaseModel):
    url: str = Field(min_length=1)
    bytes: int = Field(ge=0)
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")


def data_file(name: str) -> Path:
    """Where the file is, or will be. Each pin has a place of its own."""
    return data_folder() / "benchmarks" / f"{name}-{pin(name, _Pin).sha256[:12]}.json"


def is_fetched(name: str) -> bool:
    """Whether the file is there and matches its pin."""
    pinned, path = pin(name, _Pin), data_file(name)
    try:
        return path.stat().st_size == pinned.bytes and checksum(path) == pinned.sha256
    except OSError:
        return False


def inputs(name: str) -> dict[str, str]:
    """The checksum of the data set, for `Suite.inputs`. A file that doesn't match its pin is never read."""
    return {name: pin(name, _Pin).sha256} if is_fetched(name) else {}


def fetch(name: str) -> None:
    """Downloads the file, unless it is there. Raises RunError."""
    pinned, path = pin(name, _Pin), data_file(name)
    cached(path, lambda: is_fetched(name), lambda: download(pinned.url, path, pinned.sha256))
    if (size := path.stat().st_size) != pinned.bytes:
        raise RunError(f"{path} has the pinned checksum, but {size} bytes, not {pinned.bytes}. Edit the [{name}] pin.")


def checksum(path: Path) -> str:
    """The file's sha256. Reading a large file takes a second, so it is done once for each state of it."""
    found = path.stat()
    if abs(time.time() - found.st_ctime) < _CLOCK_STEP_SECONDS:  # another write now might leave the same time
        return files.sha256(path)
    return _sha256(path, (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))


@cache
def _sha256(path: Path, state: tuple[int, ...]) -> str:
    return files.sha256(path)
