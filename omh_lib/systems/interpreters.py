"""Finds the Python and the Node that third-party systems run on."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ..errors import SetupRequired
from .processes import run_program
from .sandbox import call_timeout, download_environment

_NAMES = ("python3.13", "python3.12", "python3.11", "python3")
_CAN_LOAD = (
    "import sqlite3, sys; assert sys.version_info >= (3, 11); sqlite3.connect(':memory:').enable_load_extension(True)"
)
_REMEDY = "Install Debian's python3, Homebrew's or conda-forge's, 3.11 or newer, and name it in OMH_PYTHON."
_OLDEST_NODE = 18


def _output(*argv: str) -> str | None:
    done = run_program(argv, download_environment(), Path(argv[0]).parent, call_timeout())
    return None if done.returncode else done.stdout.strip()


def _pythons() -> Iterator[str]:
    yield sys.executable
    for folder in (*os.get_exec_path(), "/usr/bin", "/opt/homebrew/bin"):
        yield from filter(None, (shutil.which(name, path=folder) for name in _NAMES))


@cache
def _loads_extensions(python: str) -> bool:
    return _output(python, "-I", "-c", _CAN_LOAD) is not None


def python_with_sqlite_extensions() -> Path:
    """Some builds, pyenv's among them, leave out what sqlite-vec needs."""
    if chosen := os.environ.get("OMH_PYTHON"):
        found = shutil.which(Path(chosen).expanduser())
        if found and _loads_extensions(str(Path(found).absolute())):
            return Path(found).absolute()
        problem = "is not a Python 3.11 or newer whose SQLite can load extensions" if found else "is not a program"
        raise SetupRequired(f"OMH_PYTHON is {chosen!r}, which {problem}. {_REMEDY}")
    for python in dict.fromkeys(str(Path(each).absolute()) for each in _pythons()):
        if _loads_extensions(python):
            return Path(python)
    raise SetupRequired(f"This system needs SQLite extensions, and no Python here can load them. {_REMEDY}")


def node() -> Path:
    found = shutil.which("node")
    version = re.match(r"v(\d+)", _output(str(Path(found).absolute()), "--version") or "") if found else None
    if not (found and version and int(version[1]) >= _OLDEST_NODE):
        raise SetupRequired(f"This needs Node.js {_OLDEST_NODE} or newer on the PATH. Install it, with its npm.")
    return Path(found).absolute()
