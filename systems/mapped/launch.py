"""Lays out an instance's folder for a mapped server, and starts it there."""

import mmap
import os
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from omh_lib.api import Sandbox, SetupRequired, fetch_model

from .. import postgres
from .connection import Connection
from .format import MappingFile, words
from .templates import fill_text, names

PLACES = ("data", "home", "here", "port", "model", "postgres", "token", "gateway", "gateway_key", "model_name")
_TOKEN = secrets.token_hex(16)  # one for all instances, since a store may remember it and be copied
_NOTES = (".log", ".lock", ".pid")  # a server goes by no path in these
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".jar", ".sh", ".rb")


def placeholders(mapping: MappingFile, env: Mapping[str, str]) -> set[str]:
    """Those that a run has to fill. Of `model`, only the variables count, which `env` has if there is a model."""
    unfilled = {"description", "notes", "limits", "promises", "known_gaps", "model"}
    return {*names([mapping.model_dump(exclude=unfilled), *env.values()])}


def is_script(word: str) -> bool:
    return word.endswith(_SCRIPTS)


def resolved(command: list[str], here: Path, programs: Path | None) -> list[str]:
    """A program or a script may be named relative to the mapping. Any other relative path is in the instance."""
    first, *rest = [str(here / each) if is_script(each) and os.path.isfile(here / each) else each for each in command]
    path = os.pathsep.join([*([str(programs)] if programs else []), *os.get_exec_path()])
    if not (found := shutil.which(here / first) if "/" in first else shutil.which(first, path=path)):
        own = sorted(each.name for each in programs.iterdir()) if programs and programs.is_dir() else []
        hint = f" The package's environment has: {', '.join(own[:60])}." if own else ""
        raise SetupRequired(f"The mapping's command {first!r} is no program here. Correct it, or install it.{hint}")
    return [os.path.normpath(Path(found).absolute()), *rest]


def launch(
    sandbox: Sandbox,
    mapping: MappingFile,
    here: Path,
    programs: Path | None,
    *,
    settings: Mapping[str, Any],
    env: Mapping[str, str],
    variables: Mapping[str, str],
    http: bool,
) -> Connection:
    """`env` has the mapping's templates. `settings` and `variables` have what --config gave."""
    start, origin = mapping.start, sandbox.data / "origin"
    is_new = not origin.exists()
    if not is_new:
        _require_movable(sandbox, origin.read_text())
    origin.write_text(str(sandbox.folder))
    values = {**settings, **_places(sandbox, placeholders(mapping, env), here)}
    # Whatever the server keeps under its home or its working folder is part of its store.
    sandbox.cwd = Path(values["data"])
    sandbox.env |= {"HOME": values["home"], "XDG_DATA_HOME": f"{values['home']}/.local/share"}
    if programs:
        sandbox.env["PATH"] = os.pathsep.join([str(programs), *os.get_exec_path()])
    sandbox.env |= {name: fill_text(value, values) for name, value in env.items()} | dict(variables)
    try:
        _lay_out(sandbox, mapping, values)
    except OSError as error:
        raise sandbox.failure(f"The mapping's `folders`, `links` and `files` can't be laid out: {error}.") from None

    def argv(command: str | list[str]) -> list[str]:
        return resolved([fill_text(word, values) for word in words(command)], here, programs)

    for command in start.setup if is_new else ():
        if (done := sandbox.run(argv(command), timeout=4 * sandbox.timeout)).returncode:
            raise sandbox.failure("A command in `start.setup` failed.", str(command), done.stdout + done.stderr)
    return Connection(sandbox, mapping, argv(start.command), values, http)


def _places(sandbox: Sandbox, needed: set[str], here: Path) -> dict[str, Any]:
    places: dict[str, Any] = {"data": str(sandbox.data / "store"), "home": str(sandbox.data / "home")}
    for folder in places.values():
        Path(folder).mkdir(exist_ok=True)
    places |= {"here": str(here), "token": _TOKEN}
    places |= {"gateway": sandbox.places.get("<gateway>"), "gateway_key": sandbox.places.get("<gateway-key>")}
    places |= {"port": sandbox.port()} if "port" in needed else {}
    places |= {"model": _model(sandbox)} if "model" in needed else {}
    return places | ({"postgres": postgres.start(sandbox)} if "postgres" in needed else {})


def _model(sandbox: Sandbox) -> str:
    """MiniLM's files in one folder. Some libraries want model.onnx beside the rest, and some below onnx/."""
    source, folder = fetch_model(whole=True), sandbox.folder / "model"
    for file in (each for each in source.rglob("*") if each.is_file()):
        for place in {folder / file.name, folder / file.relative_to(source)}:
            _link(place, str(file))
    return str(folder)


def _lay_out(sandbox: Sandbox, mapping: MappingFile, values: Mapping[str, Any]) -> None:
    def place(template: str) -> Path:
        path = Path(os.path.normpath(sandbox.cwd / fill_text(template, values)))
        if not path.parent.resolve().is_relative_to(sandbox.folder):
            raise sandbox.failure(f"The mapping would write {path}, outside the instance. Put it under {{data}}.")
        return path

    for folder in mapping.start.folders:
        place(folder).mkdir(parents=True, exist_ok=True)
    for link, target in mapping.start.links.items():
        _link(place(link), fill_text(target, values))
    for name, text in mapping.start.files.items():
        (path := place(name)).parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_text(fill_text(text, values))


def _link(path: Path, target: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def _require_movable(sandbox: Sandbox, origin: str) -> None:
    """Refuses a copy of a store that names the folder it was made in, since the server would go back there."""
    if origin == str(sandbox.folder):
        return
    for path in (each for name in ("store", "home") for each in (sandbox.data / name).rglob("*")):
        if path.is_file() and not path.is_symlink() and path.suffix not in _NOTES and path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if content.find(origin.encode()) >= 0:
                    raise sandbox.failure(f"The store can't be copied: {path.name} names the folder that it was in.")
