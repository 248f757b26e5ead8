"""Where fetched things go, and the pins that say what to fetch."""

import os
from importlib.resources import files
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path
from pydantic import BaseModel, ValidationError

from ..errors import UsageError
from .files import first_problem, read_toml

Pin = TypeVar("Pin", bound=BaseModel)


def checkout() -> Path | None:
    root = Path(__file__).resolve().parents[2]
    return root if (root / "data" / "manifest.lock").is_file() and (root / "noxfile.py").is_file() else None


def shipped(package: str) -> Path:
    return Path(str(files(package)))


def data_folder() -> Path:
    if chosen := os.environ.get("OMH_DATA"):
        return Path(chosen).expanduser().resolve()
    root = checkout()
    return root / "data" if root else user_cache_path("omh")


def vendor_folder() -> Path:
    root = checkout()
    return root / "vendor" if root and not os.environ.get("OMH_DATA") else data_folder() / "vendor"


def pin(table: str, shape: type[Pin]) -> Pin:
    """One table of manifest.lock. What the file in OMH_LOCK leaves out keeps its shipped value."""
    path = shipped("omh_data") / "manifest.lock"
    values = read_toml(path).get(table, {})
    if chosen := os.environ.get("OMH_LOCK"):
        path = Path(chosen)
        override = read_toml(path).get(table, {})
        values = values | override if isinstance(override, dict) else override
    try:
        return shape.model_validate(values)
    except ValidationError as error:
        raise UsageError(f"{path}, table [{table}]: {first_problem(error)}. Correct that pin.") from error
