"""Reading files that people edit, and replacing files without a torn moment."""

import codecs
import hashlib
import os
import tomllib
import uuid
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..errors import UsageError

_LARGEST_TEXT_MB = 16


def typed_path(text: str) -> Path:
    """Expands `~` as a shell does: a name such as ~draft, which is nobody's home, stays as it is."""
    return Path(os.path.expanduser(text))


def read_text(path: Path) -> str:
    """The text of a file, however a Windows editor saved it."""
    try:
        with path.open("rb") as file:
            raw = file.read(_LARGEST_TEXT_MB * 2**20 + 1)
        if len(raw) > _LARGEST_TEXT_MB * 2**20:
            raise UsageError(f"{path} is larger than {_LARGEST_TEXT_MB} MB. Check that it is the right file.")
        wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return raw.decode("utf-16" if wide else "utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise UsageError(f"Can't read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Correct that line.") from error
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be read. Check that it is the right file.") from None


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


def is_writable(folder: Path) -> bool:
    """Root too respects a folder that was made read-only."""
    return os.access(folder, os.W_OK) and bool(folder.stat().st_mode & 0o222)
