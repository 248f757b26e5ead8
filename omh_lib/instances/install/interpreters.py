"""Finds the Python and the Node that third-party systems run on."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ...common.text import typed_path
from ...errors import RunError, SetupRequired
from ..deadline import call_timeout
from ..processes import run_program
from ..sandbox import download_environment

_NAMES = ("python3.13", "python3.12", "python3.11", "python3")
_IS_NEW = "import sys; assert sys.version_info >= tuple(map(int, sys.argv[1].split('.')))"
_CAN_LOAD = "; import sqlite3; sqlite3.connect(':memory:').enable_load_extension(True)"
_FACTS = "import json, sys; print(json.dumps({'python': sys.version.split()[0]}))"
_SQLITE_FACTS = """
import json, sqlite3, sys
[wipes] = sqlite3.connect(":memory:").execute("PRAGMA secure_delete").fetchone()
print(json.dumps({"python": sys.version.split()[0], "sqlite": sqlite3.sqlite_version, "secure_delete": wipes}))
"""
_REMEDY = "Install Debian's python3, Homebrew's or conda-forge's, {} or newer, and name it in OMH_PYTHON."
_OLDEST_NODE = 18


def _output(*argv: str) -> str | None:
    done = run_program(argv, download_environment(), Path(argv[0]).parent, call_timeout())
    return None if done.returncode else done.stdout.strip()


def _pythons() -> Iterator[str]:
    yield sys.executable
    for folder in (*os.get_exec_path(), "/usr/bin", "/opt/homebrew/bin"):
        yield from filter(None, (shutil.which(name, path=folder) for name in _NAMES))


@cache
def _fits(python: str, oldest: str, extensions: bool) -> bool:
    return _output(python, "-I", "-c", _IS_NEW + (_CAN_LOAD if extensions else ""), oldest) is not None


def python(oldest: str = "3.11", *, extensions: bool) -> Path:
    """Finds a Python that is new enough. Some builds, pyenv's among them, can't load SQLite `extensions`."""
    wanted = f"Python {oldest} or newer" + (" whose SQLite can load extensions" if extensions else "")
    if chosen := os.environ.get("OMH_PYTHON"):
        found = shutil.which(typed_path(chosen))
        if found and _fits(str(Path(found).absolute()), oldest, extensions):
            return Path(found).absolute()
        problem = f"is not a {wanted}" if found else "is not a program"
        raise SetupRequired(f"OMH_PYTHON is {chosen!r}, which {problem}. {_REMEDY.format(oldest)}")
    for each in dict.fromkeys(str(Path(each).absolute()) for each in _pythons()):
        if _fits(each, oldest, extensions):
            return Path(each)
    raise SetupRequired(f"This system needs a {wanted}, and there is none here. {_REMEDY.format(oldest)}")


def python_facts(python: Path, *, sqlite: bool) -> dict[str, object]:
    """Python's version, and SQLite's with its `secure_delete`, which decides what a deletion leaves on disk."""
    if (said := _output(str(python), "-I", "-c", _SQLITE_FACTS if sqlite else _FACTS)) is None:
        raise RunError(f"{python} doesn't start, or has no sqlite3 module. Delete its environment, and try again.")
    return dict(json.loads(said))


def node() -> tuple[Path, str]:
    """The program and its version."""
    found = shutil.which("node")
    version = re.match(r"v((\d+)\S*)", _output(str(Path(found).absolute()), "--version") or "") if found else None
    if not (found and version and int(version[2]) >= _OLDEST_NODE):
        raise SetupRequired(f"This needs Node.js {_OLDEST_NODE} or newer on the PATH. Install it, with its npm.")
    return Path(found).absolute(), version[1]


def npm() -> Path:
    if not (found := shutil.which("npm")):
        raise SetupRequired("Installing this system needs npm on the PATH. Install it, with Node.js.")
    return Path(found).absolute()
