"""Writes a site as static files."""

import shutil
from pathlib import Path

from omh_lib.errors import UsageError

from .catalog import EXPORT_MARK
from .site import RUNS, Site


def check_target(target: Path, root: Path) -> None:
    remedy = "Give --export a new or empty folder."
    if target.exists() and not target.is_dir():
        raise UsageError(f"{target} is a file. {remedy}")
    if target.is_dir() and any(target.iterdir()) and not (target / EXPORT_MARK).exists():
        raise UsageError(f"{target} holds files, and is not an earlier export. {remedy}")
    if root.resolve().is_relative_to(target.resolve()):
        raise UsageError(f"{target} holds the runs that are to be shown. {remedy}")


def export(site: Site, target: Path) -> int:
    """Writes the site, and returns the number of files. Anything else in an earlier export, such as .git, stays."""
    try:
        target.mkdir(parents=True, exist_ok=True)
        (target / EXPORT_MARK).write_text(f"`omh browse --export` wrote this folder, and may replace {RUNS}/ in it.\n")
    except OSError as error:
        raise UsageError(f"Can't write in {target}: {error.strerror}. Give --export another folder.") from None
    if (target / RUNS).exists():
        shutil.rmtree(target / RUNS)
    written = 0
    for path in site.paths():
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        (target / path).write_bytes(site.file(path) or site.missing(path))
        written += 1
    return written
