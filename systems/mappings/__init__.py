"""The built-in systems that are only a mapping file. An entry point names one as an attribute of this package."""

from pathlib import Path

from omh_lib.api import System
from omh_lib.common.files import read_text

from ..mapped.system import described


def __getattr__(name: str) -> type[System]:
    if not (path := Path(__file__).with_name(f"{name.replace('_', '-')}.yaml")).is_file():
        raise AttributeError(name)
    return described(path, read_text(path))
