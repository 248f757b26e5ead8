"""Removes what a campaign wrote in an experiment's folder, and nothing else."""

import shutil
from contextlib import suppress
from pathlib import Path

from omh_lib.artifacts.locations import PLACE, runs_of
from omh_lib.artifacts.reader import calls_path, records_path, summary_path
from omh_lib.artifacts.writer import point_latest

from .folder import Experiment, run_folder

_RUN_FILES = ("gates.json", "report.md", "report.html", "junit.xml")
DRAFTS = f".*{'[0-9a-f]' * 32}.tmp"


def remove_run(folder: Path, experiment: Experiment) -> None:
    """It can be cut off and called again: the manifest, which tells whose run it is, goes last."""
    home, run = folder / experiment.name, run_folder(folder, experiment)
    for draft in home.glob(DRAFTS):
        remove(draft)
    if run and not (run.is_symlink() or run.parent.is_symlink()):
        parts = [run / name for name in ("calls", "logs", "files")]
        own = [run, *(part for part in parts if not part.is_symlink())]
        paths = [*(draft for each in own for draft in each.glob(DRAFTS)), *(run / name for name in _RUN_FILES)]
        for suite in experiment.suites:
            paths += [records_path(run, suite), summary_path(run, suite), calls_path(run, suite)]
            paths += [run / "logs" / f"{suite}.log", run / "files" / suite]
        for path in paths:
            if path.parent in own and path.parent.is_dir():
                remove(path)
        _remove_if_empty(*parts)
        (run / "manifest.json").unlink(missing_ok=True)
    # Where runs have no mark, the emptied folder keeps the next one from passing for the campaign's.
    if experiment.invocation.campaign or not _holds_a_run(home):
        tidy(home)


def tidy(home: Path) -> None:
    """Removes the folders that `remove_run` emptied, and points `latest` at what is left."""
    _remove_if_empty(*runs_of(home), *home.glob(PLACE.partition("/")[0]))
    if _holds_a_run(home):
        point_latest(home)
    elif (home / "latest").is_symlink():
        (home / "latest").unlink()
    _remove_if_empty(home)


def _holds_a_run(home: Path) -> bool:
    return any((run / "manifest.json").exists() for run in runs_of(home))


def _remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
