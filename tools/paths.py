"""The checks of an --output, and the search of a folder for inputs, that several commands share."""

import os
from pathlib import Path

from omh_lib.common.files import is_writable
from omh_lib.errors import UsageError


def require_folder_for(output: Path) -> None:
    """Refuses now what would only fail after the work is done."""
    if not (os.path.isdir(output.parent) and is_writable(output.parent)):
        raise UsageError(f"{output.parent} is not a folder that can be written. Make it, or choose another --output.")


def require_new(output: Path) -> None:
    if os.path.lexists(output):
        raise UsageError(f"{output} exists already. Choose another --output, or delete it first.")
    require_folder_for(output)


def files_below(folder: Path) -> tuple[list[Path], list[OSError]]:
    """The files at any depth and through links, and the errors of the folders that couldn't be read."""
    errors: list[OSError] = []
    files: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, onerror=errors.append, followlinks=True):
        visited.add(os.path.realpath(parent))  # a link may lead in a circle
        folders[:] = [name for name in folders if os.path.realpath(Path(parent, name)) not in visited]
        files += [Path(parent, name) for name in names]
    return files, errors
