"""Turns the command that a user would type into a mapping's `name`, `install` and `start`."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from omh_lib.api import NodeSystem, PythonSystem, UsageError
from omh_lib.common import versions
from omh_lib.instances.packaged import package_in
from omh_systems.mapped.launch import is_script

Keys = dict[str, Any]

_FETCHERS = {
    "npx": ("npx", "bunx", "pnpx", "pnpm dlx", "yarn dlx", "npm exec"),
    "uvx": ("uvx", "uv tool run", "pipx run"),
    "uv run": ("uv run",),
}
# The fetchers' flags that take a value.
_VALUED = ("--from", "--spec", "--with", "-w", "--python", "-p", "--package", "--directory", "--project", "--extra")
_FLAGS = ("-y", "--yes", "-q", "--quiet", "--silent", "--no-cache", "--refresh", "--isolated", "--frozen", "--locked")
_OWN_PORT = re.compile(r"(?:--[\w-]*port[ =]|\b\w*PORT=)(\d+)\b")
_NO_PORT = re.compile(r"(?<![a-z])(re|sup|im|ex|trans)port", re.IGNORECASE)


def understand(command: str, here: Path) -> Keys:
    """`here` is the mapping's folder. `start.command` is a list, whose program is "" where the package has to say."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"The command can't be read: {error}. Close the quote.") from None
    if port := _OWN_PORT.search(_NO_PORT.sub("", " ".join(words))):
        raise UsageError(f"omh chooses the server's port. Write {{port}} in place of {port[1]}.")
    env = {}
    words = words[words[:1] == ["env"] :]
    while words and (variable := re.fullmatch(r"([A-Za-z_]\w*)=(.*)", words[0], re.DOTALL)):
        env[variable[1]] = variable[2]
        del words[0]
    if not (words and words[0]):
        raise UsageError("The command names no program. Give one such as 'npx -y my-memory-server'.")
    install, (program, *rest) = _installed(words, here)
    if "-m" in rest[:1] and rest[1:] and not install and _is_local_module(rest[1]):
        env.setdefault("PYTHONPATH", f"{{here}}/{os.path.relpath('.', here)}")
    scripts = [each for each in rest if is_script(each) and os.path.isfile(os.path.expanduser(each))]
    label = (
        install.get("pypi")
        or install.get("npm")
        or Path([*scripts, *rest[1:2] * (rest[:1] == ["-m"]), program][0]).stem
    )
    program = _relative(program, here) if "/" in program else program
    rest = [_relative(each, here) if each in scripts else each for each in rest]
    return {
        "name": re.sub(r"[^a-z0-9._-]+", "-", label.rpartition("/")[2].lower()).strip("._-")[:50] or "server",
        **({"install": install} if install else {}),
        "start": {"command": [program, *rest], "env": env},
    }


def _is_local_module(name: str) -> bool:
    top = name.partition(".")[0]
    return os.path.isdir(top) or os.path.isfile(f"{top}.py")


def _relative(path: str, here: Path) -> str:
    """A path stays absolute only if it was, and lies outside the mapping's folder."""
    path = os.path.expanduser(path)
    if Path(path).is_absolute() and not Path(path).is_relative_to(here):
        return path
    found = os.path.relpath(path, here)
    return found if found.startswith(".") and "/" in found else f"./{found}".removesuffix("/.")


def _installed(words: list[str], here: Path) -> tuple[Keys, list[str]]:
    if os.path.isdir(words[0]) and ("/" in words[0] or words[0] == "."):
        return _source(words[0], here), ["", *words[1:]]
    if words[:2] == ["uv", "--directory"] and words[3:4] == ["run"]:
        words = ["uv", "run", *words[1:3], *words[4:]]
    if Path(words[0]).name in ("docker", "podman"):
        raise UsageError("omh can't isolate or stop a container. Give the command that runs inside it.")
    for kind, spellings in _FETCHERS.items():
        for spelling in map(str.split, spellings):
            if [Path(words[0]).name, *words[1 : len(spelling)]] == spelling:
                flags, rest = _flags(words[len(spelling) :], " ".join(spelling))
                return {"npx": _npx, "uvx": _uvx, "uv run": _uv_run}[kind](flags, rest, here)
    return {}, words


def _flags(words: list[str], fetcher: str) -> tuple[dict[str, list[str]], list[str]]:
    flags: dict[str, list[str]] = {name: [] for name in _VALUED}
    while words and words[0].startswith("-"):
        name, equals, value = words.pop(0).partition("=")
        if name in _VALUED and (equals or words):
            flags[name].append(value if equals else words.pop(0))
        elif name not in (*_FLAGS, "--"):
            raise UsageError(f"omh installs the package itself, and doesn't know {fetcher}'s {name}. Leave it out.")
    if not words:
        raise UsageError(f"Nothing follows {fetcher}. Name the server's package.")
    return flags, words


def _is_path(word: str) -> bool:
    return word.startswith((".", "/", "~"))


def _source(path: str, here: Path) -> Keys:
    base, package = package_in(Path(os.path.expanduser(path)).absolute())
    return {"npm" if base is NodeSystem else "pypi": package, "source": _relative(path, here)}


def _npx(flags: dict[str, list[str]], words: list[str], here: Path) -> tuple[Keys, list[str]]:
    named = flags["-p"] + flags["--package"]
    wanted, command = (named[0], words) if named else (words[0], ["", *words[1:]])
    command = command[:1] + command[1 + (command[1:2] == ["--"]) :]
    if _is_path(wanted):
        return _source(wanted, here), command
    if not (found := re.fullmatch(r"((?:@[\w.-]+/)?\w[\w.-]*)(?:@(?:latest|v?(\d+\.\d+\.\d\S*)))?", wanted)):
        raise UsageError(f"{wanted!r} is no release on npm. Write NAME, NAME@1.2.3 or the path of a folder.")
    install = {"npm": found[1], "version": found[2] or NodeSystem.newest_version(found[1])}
    return install | ({"requirements": named[1:]} if named[1:] else {}), command


def _uvx(flags: dict[str, list[str]], words: list[str], here: Path) -> tuple[Keys, list[str]]:
    named = flags["--from"] + flags["--spec"]
    wanted, command = (named[0], words) if named else (words[0], ["", *words[1:]])
    return (_source(wanted, here) if _is_path(wanted) else _release(wanted)) | _python_keys(flags), command


def _release(wanted: str) -> Keys:
    try:
        asked = Requirement(re.sub(r"@(?=\d)", "==", wanted.removesuffix("@latest")))
    except InvalidRequirement:
        asked = None
    if not asked or asked.url:
        raise UsageError(f"{wanted!r} is no release on PyPI. Write NAME, NAME==1.2.3 or the path of a folder.")
    exact = [each.version for each in asked.specifier if each.operator == "==" and versions.order(each.version)]
    version = exact[0] if exact else PythonSystem.newest_version(f"{asked.name}{asked.specifier}")
    return {"pypi": asked.name, "version": version} | ({"extras": sorted(asked.extras)} if asked.extras else {})


def _python_keys(flags: dict[str, list[str]]) -> Keys:
    python = re.search(r"3\.(1[2-9]|[2-9]\d)", " ".join(flags["--python"] + flags["-p"]))
    given = flags["--with"] + flags["-w"]
    beside = [each.strip() for text in given for each in re.split(r",(?=\s*[A-Za-z])(?![^\[]*\])", text)]
    keys = {"extras": flags["--extra"], "requirements": beside, "python": python and python[0]}
    return {name: value for name, value in keys.items() if value}


def _uv_run(flags: dict[str, list[str]], words: list[str], here: Path) -> tuple[Keys, list[str]]:
    """A project's own program runs from its working tree. A script runs in the project's environment."""
    project, keys = Path([*flags["--directory"], *flags["--project"], "."][0]).expanduser(), _python_keys(flags)
    if flags["--directory"]:
        words = [str(project / each) if is_script(each) else each for each in words]
    words = ["python", *words] if is_script(words[0]) else words
    if words[0] == "python" and not keys and (project / ".venv/bin/python").exists():
        return {}, [str(project / ".venv/bin/python"), *words[1:]]
    if (project / "pyproject.toml").exists():
        return _source(str(project), here) | keys, words
    if beside := keys.pop("requirements", None):
        return _release(beside[0]) | keys | ({"requirements": beside[1:]} if beside[1:] else {}), words
    raise UsageError(f"{project.absolute()} has no pyproject.toml. Name the script's packages with --with.")
