"""One checksum for all that a folder holds."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

from .files import sha256


def folder_digest(folder: Path, counts: Callable[[Path], bool] = lambda _: True) -> str:
    """Hashes the name and content of each file that `counts`, except Python's bytecode, which comes and goes."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    found = {str(name): sha256(folder / name) for name in names if "__pycache__" not in name.parts and counts(name)}
    return hashlib.sha256(json.dumps(found, sort_keys=True).encode()).hexdigest()
