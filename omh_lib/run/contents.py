"""Checksums of the code that a run tests, and of the code that tests it."""

import hashlib
import inspect
import os
import re
from functools import cache
from pathlib import Path

from ..common import files
from ..common.places import shipped

_PACKAGES = ("omh_lib", "omh_suites", "omh_systems", "omh_tools")
_DECIDING_SUFFIXES = (".py", ".mjs", ".jinja", ".toml", ".yaml")  # also questions, mappings and known gaps
_COMPILED = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")  # Linux, macOS, and macOS for several processors
_SOURCE_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh", ".jar")
_LONGEST_LAUNCHER = 2**16


@cache
def code_sha256(*plugins: type) -> str:
    """A checksum of omh's files and of these classes' modules. Many commits share a version, and a wheel knows none."""
    digests = [files.folder_digest(shipped(each), lambda path: path.suffix in _DECIDING_SUFFIXES) for each in _PACKAGES]
    outside = {inspect.getfile(each) for each in plugins if each.__module__.partition(".")[0] not in _PACKAGES}
    digests += [files.sha256(Path(path)) for path in sorted(outside)]
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def is_compiled(program: Path) -> bool:
    with program.open("rb") as file:
        return file.read(4) in _COMPILED


def named_programs(launcher: Path) -> dict[str, str]:
    """The checksum of each program or source file whose path a launcher script holds. Those may load yet more."""
    with launcher.open(errors="replace") as file:
        words = set(re.findall(r"[\w~./+@-]*/[\w./+@-]+", file.read(_LONGEST_LAUNCHER)))
    # In `"$(dirname "$0")/server.py"` the path starts with a slash, but is relative to the launcher.
    paths = {path for word in words for path in (os.path.expanduser(word), f"{launcher.parent}/{word.lstrip('/')}")}
    return {
        os.path.normpath(path): files.sha256(Path(path))
        for path in sorted(paths)
        if path.startswith("/")
        and os.path.isfile(path)
        and os.access(path, os.R_OK)
        and (path.endswith(_SOURCE_SUFFIXES) or os.access(path, os.X_OK))
    }
