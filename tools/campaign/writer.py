"""Claims a campaign's folder, and starts one in it so that SIGKILL leaves the old campaign or the new, never both."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from omh_lib.artifacts.locations import NEXT_SNAPSHOT, runs_of
from omh_lib.artifacts.writer import RunWriter, lock, point_latest
from omh_lib.common import files, yaml_files
from omh_lib.errors import UsageError

from .cleanup import DRAFTS, remove, remove_run, tidy
from .folder import REPORTS, SNAPSHOT_LIMITS, Snapshot, read_snapshot, run_folder, standing_snapshot

_HEADING = "# Written by omh, which resumes the campaign from this file. Don't edit it.\n"


class CampaignWriter:
    """The one writer of a campaign's folder. It changes nothing before `begin` or `settle`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._held = ExitStack()
        self._found = os.path.lexists(folder)

    def __enter__(self) -> Self:
        if self._found:
            self._lock()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def _lock(self) -> None:
        if not self.folder.is_dir():
            raise UsageError(f"{self.folder} is not a folder. Give --output-dir a new or empty one.")
        try:
            self._held.callback(os.close, lock(self.folder))
        except PermissionError as error:
            raise self._unwritable(error.strerror) from None

    def _unwritable(self, cause: str | None) -> UsageError:
        return UsageError(f"Can't write in {self.folder}: {cause}. Name another folder with --output-dir.")

    @property
    def replacing(self) -> bool:
        """Whether the runs in the folder are those of a campaign that `settle` has yet to remove."""
        return (self.folder / NEXT_SNAPSHOT).exists()

    def snapshot(self) -> Snapshot | None:
        """None for a missing or empty folder. Refuses one that isn't a campaign's."""
        if not self._found:
            return None
        standing = standing_snapshot(self.folder)
        found = read_snapshot(self.folder / NEXT_SNAPSHOT) if self.replacing else standing
        if found is None and (others := sorted({*self.folder.iterdir()} - {*self._drafts()})):
            raise UsageError(
                f"{self.folder} is not a campaign's folder: it holds {others[0].name} and no run_config.*.yaml. "
                "Nothing in it was touched. Give --output-dir a new or empty one."
            )
        for name in _experiments(standing):
            if (home := self.folder / name).is_symlink() or home.is_file():
                raise UsageError(f"{home} should be an experiment's own folder, not a link or a file. Move it away.")
        return found

    def require_room(self, snapshot: Snapshot) -> None:
        """What the user has put beside a campaign stays, so no new experiment may take its name."""
        standing = standing_snapshot(self.folder) if self._found else None
        old = _experiments(standing)
        for name in _experiments(snapshot):
            place = self.folder / name
            of_runs = runs_of(place) and not place.is_symlink()  # such as those that an overwrite has spared
            if name not in old and os.path.lexists(place) and not (of_runs or self._among(place, old)):
                raise UsageError(f"{place} is not part of the old campaign. Move it, or rename the experiment {name}.")
        for run in filter(None, (run_folder(self.folder, each) for each in standing.experiments) if standing else ()):
            with RunWriter(run):  # refuses a run that `omh run --resume` is writing
                pass

    def _among(self, place: Path, names: list[str]) -> bool:
        """Some file systems don't tell capitals from small letters."""
        return any(os.path.lexists(old := self.folder / name) and old.lstat() == place.lstat() for name in names)

    def begin(self, snapshot: Snapshot) -> None:
        """From here on the folder is this campaign's. `settle` clears it."""
        text = _HEADING + yaml_files.dump(snapshot.model_dump(mode="json"))
        if len(text.encode()) > SNAPSHOT_LIMITS.kilobytes * 1024:
            raise UsageError(f"The campaign's snapshot would pass {SNAPSHOT_LIMITS.kilobytes} KB. Split the campaign.")
        try:
            if not self._found:
                self.folder.mkdir(parents=True, exist_ok=True)
                self._lock()
                self._found = True
                if self.snapshot():
                    raise UsageError(
                        f"Another process has just begun a campaign in {self.folder}. Name another folder."
                    )
            self._require_writable()
            files.replace(self.folder / NEXT_SNAPSHOT, text)
        except OSError as error:
            raise self._unwritable(error.strerror) from None

    def settle(self, snapshot: Snapshot) -> None:
        """Finishes whatever a kill cut short. The old snapshot goes last, since it says what else is to go."""
        self._require_writable()
        if self.replacing:
            if old := standing_snapshot(self.folder):
                for name in REPORTS:
                    (self.folder / name).unlink(missing_ok=True)
                for experiment in old.experiments:
                    remove_run(self.folder, experiment)
                (self.folder / old.file_name).unlink()
                for name in _experiments(old):
                    tidy(self.folder / name)
            (self.folder / NEXT_SNAPSHOT).rename(self.folder / snapshot.file_name)
        homes = [self.folder / name for name in _experiments(snapshot)]
        for draft in [*self._drafts(), *(draft for home in homes for draft in home.glob(DRAFTS))]:
            remove(draft)
        for home in filter(runs_of, homes):
            point_latest(home)

    def _require_writable(self) -> None:
        if not files.is_writable(self.folder):
            raise self._unwritable("it is read-only")

    def _drafts(self) -> list[Path]:
        return [draft for name in (NEXT_SNAPSHOT, *REPORTS) for draft in self.folder.glob(f".{name}.*.tmp")]


def _experiments(snapshot: Snapshot | None) -> list[str]:
    return [each.name for each in snapshot.experiments] if snapshot else []
