"""A campaign's folder: its snapshot, and below it one ordinary run for each experiment."""

import os
import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from omh_lib.artifacts import totals
from omh_lib.artifacts.locations import NAME_RULE, NEXT_SNAPSHOT, PLACE_FORMAT, SNAPSHOTS, is_name, runs_of
from omh_lib.artifacts.models import Invocation, Manifest, Model, Status, SuiteName, Timestamp
from omh_lib.artifacts.reader import Damaged, Run, Unfinished, open_run, read_manifest
from omh_lib.common import secrets, yaml_files, yaml_shapes
from omh_lib.errors import UsageError

CAMPAIGN_FORMAT = 1
REPORTS = MARKDOWN, PAGE, SUBMETRICS = "report.md", "report.html", "submetrics.csv"
SNAPSHOT_LIMITS = yaml_files.Limits(kilobytes=16 * 1024, depth=32)


def _folder_name(name: str) -> str:
    if not is_name(name):
        raise ValueError(f"{name!r} can't name a folder. {NAME_RULE}")
    if name.lower() in ("latest", *REPORTS) or name.lower().endswith((".yaml", ".json")):
        raise ValueError(f"A campaign's folder has another use for the name {name!r}. Choose a different one")
    return name


ExperimentName = Annotated[str, AfterValidator(_folder_name)]


class Experiment(Model):
    name: ExperimentName
    """Also its folder."""
    agent_config_file: str | None = None
    memory_system_config_file: str
    benchmark_config_file: str
    memory_system: str
    """What reports call it."""
    benchmark: str
    suites: list[SuiteName]
    invocation: Invocation
    config: dict[str, str] = Field(default_factory=dict)
    """The system's settings. A value that isn't known to be harmless is a digest."""

    def made(self, manifest: Manifest) -> bool:
        asked = manifest.invocation.model_dump() if manifest.invocation else None
        return asked == self.invocation.model_dump() and _same_settings(self.config, manifest.config)


def _same_settings(ours: Mapping[str, str], theirs: Mapping[str, object]) -> bool:
    """Either side may have a value where the other has its digest."""

    def digest(name: str, value: object) -> str:
        return text if secrets.is_digest(text := str(value)) else secrets.digest(name, text)

    return ours.keys() == theirs.keys() and all(
        value == theirs[name] or digest(name, value) == digest(name, theirs[name]) for name, value in ours.items()
    )


class Snapshot(Model):
    """run_config.<run_id>.yaml: all that a campaign needs of its configuration files."""

    format_version: int
    run_id: Annotated[str, Field(pattern=r"^[0-9]{8}-[0-9]{6}-[0-9a-f]{8}$")]
    executed_at: Timestamp
    source_config_path: str
    run_name: str
    results_dir: str
    """Where it began. The folder may move."""
    experiments: Annotated[list[Experiment], Field(min_length=1)]

    @property
    def file_name(self) -> str:
        return f"run_config.{self.run_id}.yaml"

    def mark_runs(self) -> None:
        """Has every experiment's manifest name this campaign, so that no other run can pass for it."""
        for each in self.experiments:
            each.invocation.campaign = self.run_id


def read_snapshot(path: Path) -> Snapshot:
    root = yaml_files.read(path, SNAPSHOT_LIMITS)
    if "format_version" not in root.entries:
        raise UsageError(f"{path} has no format_version, so another program wrote it. Name another folder.")
    if isinstance(written_as := root.at("format_version").value, int) and written_as > CAMPAIGN_FORMAT:
        raise UsageError(f"{path} has format {written_as}, and this omh reads up to {CAMPAIGN_FORMAT}. Upgrade omh.")
    snapshot = yaml_shapes.parse(root, Snapshot)
    if path.name not in (snapshot.file_name, NEXT_SNAPSHOT):
        raise Damaged(path, f"its run_id is {snapshot.run_id}, which is not the one in its name")
    [(name, count)] = Counter(each.name.casefold() for each in snapshot.experiments).most_common(1)
    if count > 1:
        raise Damaged(path, f"{count} experiments are named {name}")
    if any(each.invocation.campaign not in (None, snapshot.run_id) for each in snapshot.experiments):
        raise Damaged(path, "an experiment in it is marked as another campaign's")
    return snapshot


def standing_snapshot(folder: Path) -> Snapshot | None:
    """The one whose experiments are in the folder."""
    paths = sorted(folder.glob(SNAPSHOTS))
    if paths[1:]:
        raise UsageError(f"{folder} has both {paths[0].name} and {paths[1].name}. Remove the one that doesn't belong.")
    return read_snapshot(paths[0]) if paths else None


def run_folder(folder: Path, experiment: Experiment) -> Path | None:
    """The run that the campaign made, which may be damaged. None before it has begun.

    Other runs under the experiment's name are somebody's own.
    """
    damaged, mark = [], experiment.invocation.campaign
    for run in runs_of(folder / experiment.name):
        try:
            if experiment.made(read_manifest(run)):
                return run
        except UsageError:
            if mark is None:
                return run  # the first release marked no runs, and took the first
            began = datetime.strptime(mark[:15], "%Y%m%d-%H%M%S").strftime(PLACE_FORMAT)
            if (run / "manifest.json").exists() and f"{run.parent.name}/{run.name}" >= began:
                damaged.append(run)
    return next(iter(damaged), None)


@dataclass(frozen=True)
class Outcome:
    experiment: Experiment
    run: Run | None = None
    problem: str = ""  # why there is no finished run

    @property
    def status(self) -> Status:
        """A system that lacks what the benchmark needs is no error in a campaign over many."""
        if self.run is None:
            return "ERROR"
        return "N/A" if set(self.run.verdict.suites.values()) == {"N/A"} else self.run.verdict.status


@dataclass(frozen=True)
class Campaign:
    folder: Path
    snapshot: Snapshot
    outcomes: list[Outcome]

    @property
    def runs(self) -> list[Run]:
        return [each.run for each in self.outcomes if each.run]

    @property
    def status(self) -> Status:
        """The worst experiment's. A campaign that judged no case is an ERROR."""
        status = totals.worst(each.status for each in self.outcomes)
        judged = any(summary.judged for run in self.runs for summary in run.summaries.values())
        return "ERROR" if status == "N/A" and not judged else status


def resume_command(folder: Path) -> str:
    return shlex.join(["omh", "campaign", "--output-dir", str(folder)])


def open_campaign(folder: Path) -> Campaign:
    """One experiment that is unfinished or damaged doesn't hide the others."""
    if (folder / NEXT_SNAPSHOT).exists() or (snapshot := standing_snapshot(folder)) is None:
        raise Unfinished(f"{folder} was cut off as its campaign began. Finish it with `{resume_command(folder)}`.")
    return Campaign(folder, snapshot, [_outcome(folder, each) for each in snapshot.experiments])


def _outcome(folder: Path, experiment: Experiment) -> Outcome:
    try:
        if (place := run_folder(folder, experiment)) is None:
            return Outcome(experiment, problem="It has not begun.")
        run = open_run(place)
        run.require_records()
    except Unfinished:
        return Outcome(experiment, problem="It is still going, or was cut off.")
    except UsageError as error:
        return Outcome(experiment, problem=str(error).replace(f"{folder}{os.sep}", ""))
    return Outcome(experiment, run)
