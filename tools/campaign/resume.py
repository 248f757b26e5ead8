"""What a resumed campaign needs of its files: that they are its own, and the values that it holds as digests."""

import os
from dataclasses import replace
from pathlib import Path

from omh_lib.common import secrets, yaml_files
from omh_lib.common.text import listed
from omh_lib.errors import UsageError
from omh_lib.run import settings

from .config import configure
from .folder import Experiment, Snapshot
from .memory_file import written_settings
from .tree import Tree


def require_own_file(snapshot: Snapshot, run_file: Path, folder: Path) -> None:
    """Refuses a run file that the campaign didn't begin with, for which its verdict would say nothing."""
    remedy = f"Leave --config out to resume the campaign in {folder}"
    if not os.path.isfile(run_file):
        raise UsageError(f"--config {run_file} is not a file. {remedy}, or correct the path.")
    if not _is_own(snapshot, run_file, folder):
        raise UsageError(
            f"--config {run_file} is not the file that this campaign began with, {snapshot.source_config_path}. "
            f"{remedy}, add --overwrite to replace it, or name another --output-dir."
        )


def _is_own(snapshot: Snapshot, run_file: Path, folder: Path) -> bool:
    then, now = Path(snapshot.source_config_path), run_file.resolve()
    moved_together = os.path.relpath(then, snapshot.results_dir) == os.path.relpath(now, folder.resolve())
    try:
        if os.path.exists(then):  # a copied checkout is told from another project by what it asks for
            return then.samefile(now) or (moved_together and _asks(configure(run_file, folder)[0]) == _asks(snapshot))
        if moved_together:
            return True
        name = yaml_files.read(run_file).at("run_name")
        return (now.name, name.typed or name.value) == (then.name, snapshot.run_name)
    except UsageError:
        return False


def _asks(snapshot: Snapshot) -> list[object]:
    return [
        (
            each.name,
            each.suites,
            each.invocation.model_dump(exclude={"campaign"}),
            settings.recorded(each.invocation.system, each.config),
        )
        for each in snapshot.experiments
    ]


def real_settings(experiment: Experiment, run_file: Path) -> dict[str, str]:
    """The experiment's settings, with each digest's value read again from its memory system's file."""
    if not (names := settings.withheld(experiment.config)):
        return experiment.config
    file = experiment.memory_system_config_file
    problem = f"Can't resume {experiment.name}: the snapshot holds only a digest of {listed(names)}."
    remedy = f"Give --config the campaign's run file, with the first values in memory_systems/{file}."
    try:
        tree = Tree(run_file)
        given = written_settings(tree.follow(replace(tree.run, value=file), "memory_systems"))
    except UsageError as error:
        raise UsageError(f"{problem} {error} {remedy}") from None
    for name in names:
        if name not in given or secrets.digest(name, given[name]) != experiment.config[name]:
            raise UsageError(f"{problem} {name} has since been changed or removed. {remedy}")
    return experiment.config | {name: given[name] for name in names}
