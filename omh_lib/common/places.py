"""Where fetched things go, and the pins that say what to fetch."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import entry_points
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, TypeVar

from platformdirs import user_cache_path
from pydantic import AfterValidator, BaseModel, ValidationError

from ..errors import UsageError, suggestion
from . import versions
from .files import first_problem, read_toml
from .text import typed_path

Pin = TypeVar("Pin", bound=BaseModel)


def _version(text: str) -> str:
    try:
        return versions.typed(text)
    except UsageError:
        raise ValueError(f"{text!r} is not a version") from None


PinnedVersion = Annotated[str, AfterValidator(_version)]


def checkout() -> Path | None:
    root = Path(__file__).resolve().parents[2]
    return root if (root / "data" / "manifest.lock").is_file() and (root / "noxfile.py").is_file() else None


def shipped(package: str) -> Path:
    return Path(str(files(package)))


def data_folder() -> Path:
    if chosen := os.environ.get("OMH_DATA"):
        return typed_path(chosen).resolve()
    root = checkout()
    return root / "data" if root else user_cache_path("omh")


def vendor_folder() -> Path:
    root = checkout()
    return root / "vendor" if root and not os.environ.get("OMH_DATA") else data_folder() / "vendor"


def pin(table: str, shape: type[Pin]) -> Pin:
    """One table of manifest.lock, with what the file in OMH_LOCK changes."""
    return _overridden(table, shape, read_toml(shipped("omh_data") / "manifest.lock").get(table, {}))


def system_pin(name: str, declared: Pin) -> Pin:
    """The pin on a system's class, with what the file in OMH_LOCK changes."""
    return _overridden(name, type(declared), declared.model_dump())


def _overridden(table: str, shape: type[Pin], values: Any) -> Pin:
    path = shipped("omh_data") / "manifest.lock"
    if chosen := os.environ.get("OMH_LOCK"):
        tables, path = [*read_toml(path), *_pinned_systems()], typed_path(chosen)
        overrides = read_toml(path)
        _refuse_unknown(overrides, dict.fromkeys([*tables, table]), f"{path} has no use for the table")
        override = overrides.get(table, {})
        values = values | override if isinstance(override, dict) else override
    if isinstance(values, dict):
        _refuse_unknown(values, shape.model_fields, f"{path}, table [{table}] has no use for the key")
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        raise UsageError(f"{path}, table [{table}]: {first_problem(error)}. Change or remove that value.") from error


@cache
def _pinned_systems() -> list[str]:
    names = []
    for point in entry_points(group="omh.systems"):
        with suppress(Exception):  # a broken plugin is reported when it is asked for
            if (system := point.load()).pin:
                names.append(system.name)
    return names


def _refuse_unknown(given: Iterable[str], known: Collection[str], problem: str) -> None:
    """Refuses a misspelt name, which would leave the shipped pin in force, and another version would be tested."""
    for name in given:
        if name not in known:
            raise UsageError(f"{problem} {name!r}.{suggestion(name, known)} It takes: {', '.join(known)}.")
