"""Finds the files to check: those named, or those of engram.config.json."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal, NotRequired

from pydantic import AfterValidator

from omh_lib.errors import UsageError

from ..paths import files_below
from .formats.rules import Characters, One, Open, blaming, checked, entries, require, require_distinct
from .reader import read_json
from .slips import refuse_near_misses

CONFIG = Path("engram.config.json")
ENDING = ".engram-test.json"
# What a regression may be saved as by mistake. A copy that ends in .bak or .disabled is left out on purpose.
_LIKELY_SUFFIXES = (".json", ".jsonc", ".json5", ".txt", ".engram-test")


def _inside_project(text: str) -> str:
    path = os.path.normpath(PureWindowsPath(text).as_posix())
    leaves = PureWindowsPath(text).anchor or path.split("/")[0] == ".." or "\0" in path
    require(not leaves, "must be a relative path that stays inside the project")
    return path


ProjectPath = Annotated[str, Characters(trimmed=True), AfterValidator(_inside_project)]


class Config(Open):
    version: One
    framework: Literal["langgraph", "mem0", "custom"]
    executor: NotRequired[ProjectPath]
    regressions: Annotated[list[ProjectPath], entries(1, 20)]


@dataclass(frozen=True)
class Found:
    path: Path
    within: Path  # its path below the folder that was named, or just its name
    problem: str | None = None

    def checked_path(self) -> Path:
        if self.problem:
            raise UsageError(self.problem)
        return self.path

    def observation_in(self, folder: Path) -> Path:
        name = self.within.name
        stem = (name[: -len(ENDING)] if has_ending(self.within) else name).removesuffix(".json")
        return folder / self.within.parent / f"{stem}.observation.json"


def has_ending(path: Path) -> bool:
    return path.name.lower().endswith(ENDING)


def read_config() -> Config | None:
    if not os.path.lexists(CONFIG):
        return None
    with blaming(CONFIG):
        config: Config = checked(Config, data := read_json(CONFIG))
        refuse_near_misses(data, Config.__annotations__)
        require_distinct(config["regressions"], "regressions")
    return config


def named(paths: Sequence[Path]) -> list[Found]:
    """Finds the files at these paths. A folder with nothing to check is a problem, so that it can't pass."""
    found = []
    for path in paths:
        if os.path.isdir(path):
            found += list(_below(path)) or [Found(path, path, f"{path} holds no *{ENDING} file. Check the path.")]
        else:
            found.append(Found(path, Path(path.name)))
    return _once_each(found)


def configured(config: Config | None) -> list[Found]:
    found, paths = [], config["regressions"] if config else ["regressions"]
    for path in map(Path, paths):
        if os.path.isdir(path):
            found += list(_below(path))
        elif os.path.lexists(path):
            found.append(Found(path, Path(path.name)))
        elif config:
            found.append(Found(path, path, f"{CONFIG} names {path}, which doesn't exist. Correct or remove it there."))
    if not found:
        raise UsageError(f"There is no *{ENDING} file in {', '.join(paths)}. Name a file, or list it in {CONFIG}.")
    return _once_each(sorted(found, key=lambda each: str(each.path)))


def _below(folder: Path) -> Iterator[Found]:
    files, errors = files_below(folder)
    for path in sorted(files, key=str):
        if has_ending(path):
            yield Found(path, path.relative_to(folder))
        elif _is_regression(path):
            yield Found(path, path, f"{path} is a regression that would be skipped. End its name in {ENDING}.")
        elif not (path.suffix or path.name.startswith(".") or os.path.exists(path)):
            yield Found(path, path, f"{path} is a link to nothing, perhaps to a folder of regressions. Mend it.")
    for error in errors:
        yield Found(
            Path(error.filename), Path(), f"Can't read {error.filename}: {error.strerror}. Check its permissions."
        )


def _is_regression(path: Path) -> bool:
    if path.suffix.lower() not in _LIKELY_SUFFIXES or not os.path.isfile(path):
        return False
    try:
        data = read_json(path)
    except UsageError:
        return ENDING in path.name.lower()
    return isinstance(data, dict) and "engram.memory-regression" in (data.get("kind"), data.get("format"))


def _once_each(found: Sequence[Found]) -> list[Found]:
    """Drops the repeats. A misnamed file is no problem if it is also named by itself."""
    first: dict[str, Found] = {}
    for each in found:
        if first.setdefault(place := os.path.realpath(each.path), each).problem:
            first[place] = each
    return list(first.values())
