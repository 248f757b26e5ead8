"""Reading files that people edit, replacing files without a torn moment, and checksums."""

import hashlib
import json
import os
import re
import tomllib
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..errors import UsageError

_LARGEST_TEXT_KB = 1024
# The time and memory that tomllib needs grow with the square of a key's parts.
_KEY_PARTS = 32
_LONG_DOTTED_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+){{{_KEY_PARTS}}}""")


def read_bytes(path: Path, kilobytes: int) -> bytes:
    """The content of a file that may have at most that size."""
    try:
        with path.open("rb") as file:
            raw = file.read(kilobytes * 1024 + 1)
    except OSError as error:
        raise UsageError(f"Can't read {path}: {error.strerror}. Check the path.") from error
    if len(raw) > kilobytes * 1024:
        size = f"{kilobytes} KB" if kilobytes < 1024 else f"{kilobytes // 1024} MiB"
        raise UsageError(f"{path} is larger than {size}. Check that it is the right file.")
    return raw


def require_binary(path: Path, what: str) -> None:
    """Refuses a --binary that is not a file. `what` says which file is wanted."""
    if not path.is_file():
        problem = "it is a folder" if path.is_dir() else "there is no such file"
        raise UsageError(f"{problem}. Give the path of {what}.", field="binary", item=str(path))


def read_text(path: Path, kilobytes: int = _LARGEST_TEXT_KB) -> str:
    """The text of a UTF-8 file, with or without a byte-order mark and with any line ending."""
    raw = read_bytes(path, kilobytes)
    if b"\0" in raw:
        raise UsageError(
            f"{path} is not UTF-8 text: it has NUL bytes, as the UTF-16 that Windows PowerShell's > and >> write does. "
            "Save it as UTF-8, and type again any line that was added that way."
        )
    try:
        return raw.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path} is not UTF-8 text (byte {error.start}, on line {line}). Save it as UTF-8.") from error


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    if _LONG_DOTTED_KEY.search(text):
        raise UsageError(f"{path} has a key of more than {_KEY_PARTS} dotted parts. Check that it is the right file.")
    try:
        tables = tomllib.loads(text)
        repr(tables)  # Python reads a hexadecimal number of any length, but can't print it
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Edit that line.") from error
    except ValueError:
        raise UsageError(f"{path} has a number with thousands of digits. Shorten it.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be read. Check that it is the right file.") from None
    return tables


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    return f"{place}: {problem['msg']}" if place else problem["msg"]


def replace(path: Path, content: str | bytes) -> None:
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_digest(folder: Path, counts: Callable[[Path], bool] = lambda _: True) -> str:
    """Hashes the name and content of each file that `counts`, except Python's bytecode, which comes and goes."""
    found: dict[str, str] = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        below = Path(parent).relative_to(folder)
        found |= {
            str(name): sha256(path)
            for name in map(below.joinpath, names)
            if counts(name) and (path := folder / name).is_file()
        }
    return hashlib.sha256(json.dumps(found, sort_keys=True).encode()).hexdigest()


def is_writable(folder: Path) -> bool:
    """Whether the folder may be written to. One that was made read-only may not, even by root."""
    return os.access(folder, os.W_OK) and bool(folder.stat().st_mode & 0o222)
