"""Where runs live: results/<name>/<YYYY-MM-DD>/<HHMMSS>/."""

import os
import re
from pathlib import Path

from ..errors import UsageError, suggestion

PLACE_FORMAT = "%Y-%m-%d/%H%M%S"
PLACE = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]/[0-9][0-9][0-9][0-9][0-9][0-9]"
_NAME = re.compile(r"\w[\w.+-]{0,99}")
NAME_RULE = "Use up to 100 letters, digits, '.', '_', '+' and '-', starting with a letter or a digit, and not 'auto'."
SNAPSHOTS = "run_config.*.yaml"  # what makes a folder a campaign's
NEXT_SNAPSHOT = ".run_config.next.yaml"  # a new snapshot waits under this name until the old campaign is gone


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and len(name.encode()) <= 200 and name != "auto"


def check_name(name: str) -> None:
    if not is_name(name):
        raise UsageError(f"{name!r} can't name a folder of runs. {NAME_RULE}", field="name")


def runs_of(instance_folder: Path) -> list[Path]:
    """The runs under one name, oldest first."""
    return sorted(path for path in instance_folder.glob(PLACE) if path.is_dir())


def all_runs(results: Path) -> list[Path]:
    return sorted(path for path in results.glob(f"*/{PLACE}") if path.is_dir())


def campaign_of(run: Path) -> Path | None:
    """The campaign's folder, for a run in <campaign>/<experiment>/<date>/<time>/."""
    return next((folder for folder in run.parents[2:3] if any(folder.glob(SNAPSHOTS))), None)


def find_campaign(reference: str, results: Path) -> Path | None:
    for place in [Path(reference), results / reference] if reference.strip() else []:
        if os.path.isdir(place) and (any(place.glob(SNAPSHOTS)) or (place / NEXT_SNAPSHOT).exists()):
            return place
    return None


def find_run(reference: str, results: Path) -> Path:
    """Finds a run by its folder, by an instance name (its latest run) or by name/date/time."""
    places = [Path(reference), results / reference] if reference.strip() else []
    for place in places:
        if os.path.exists(place / "manifest.json"):
            return place.resolve()
    for place in places:
        # `latest` is a symbolic link, which a copy or an archive may have dropped.
        instance_folder = place.parent if place.name == "latest" else place
        if os.path.isdir(instance_folder) and (runs := runs_of(instance_folder)):
            return runs[-1].resolve()
    for place in places:
        if os.path.exists(place):
            if any(place.glob(SNAPSHOTS)):
                raise UsageError(f"{place} is a campaign, not a run. Name one of its experiments: {place}/NAME.")
            raise UsageError(f"{place} is not a run folder: it has no manifest.json. Name one that `omh run` wrote.")
    names = {run.parents[1].name for run in all_runs(results)}
    raise UsageError(
        f"There is no run {reference!r}, here or in {results}.{suggestion(reference, names)} "
        "Give a run folder, an instance name or name/date/time, and --results if runs live elsewhere."
    )
