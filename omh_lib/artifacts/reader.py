"""Opens a run folder, ours or the original harness's."""

import json
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from ..common.files import first_problem
from ..errors import UsageError
from . import original
from .models import FORMAT_VERSION, CaseCalls, Gates, Manifest, Model, Record, Summary

Shape = TypeVar("Shape", bound=Model)
# A further check of a JSON text, which returns what is wrong with it.
Check = Callable[[bytes], str | None]
LARGEST_LINE_BYTES = 64 * 2**20


class Damaged(UsageError):
    def __init__(self, place: object, cause: str) -> None:
        super().__init__(f"{place}: {cause}. Restore the file from a copy, or make a new run.")


class Unfinished(UsageError):
    pass


def records_path(folder: Path, suite: str) -> Path:
    return folder / f"{suite}.jsonl"


def file_path(folder: Path, suite: str, name: str) -> Path:
    return folder / "files" / suite / Path(name).name


def calls_path(folder: Path, suite: str) -> Path:
    return folder / "calls" / f"{suite}.jsonl"


def summary_path(folder: Path, suite: str) -> Path:
    return folder / f"{suite}.summary.json"


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise Damaged(path, error.strerror or str(error)) from None


def read_file(path: Path, shape: type[Shape]) -> Shape:
    try:
        return shape.model_validate_json(read_bytes(path))
    except ValidationError as error:
        raise Damaged(path, first_problem(error)) from None


def read_lines(
    path: Path, shape: type[Shape], *, torn_end: bool = False, check: Check | None = None
) -> Iterator[Shape]:
    """Yields each line as a model, or none if the file is missing. `torn_end` skips a last line that was cut off."""
    try:
        with path.open("rb") as file:
            for number, line in enumerate(iter(partial(file.readline, LARGEST_LINE_BYTES + 1), b""), 1):
                if len(line) > LARGEST_LINE_BYTES:
                    raise Damaged(f"{path}, line {number}", f"it is longer than {LARGEST_LINE_BYTES >> 20} MB")
                if not line.strip() or (torn_end and not line.endswith(b"\n")):
                    continue
                try:
                    model = shape.model_validate_json(line)
                except ValidationError as error:
                    raise Damaged(f"{path}, line {number}", first_problem(error)) from None
                if check and (problem := check(line)):
                    raise Damaged(f"{path}, line {number}", problem)
                yield model
    except FileNotFoundError:
        return
    except OSError as error:
        raise Damaged(path, error.strerror or str(error)) from None


def read_manifest(folder: Path) -> Manifest:
    path = folder / "manifest.json"
    if not path.exists():
        raise UsageError(f"{folder} is not a run folder: it has no manifest.json. Name a folder that `omh run` wrote.")
    try:
        written_as = json.loads(path.read_bytes())["format_version"]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        written_as = 0  # the model says what is wrong, if anything is
    if isinstance(written_as, int) and written_as > FORMAT_VERSION:
        raise UsageError(f"{path} has format {written_as}, and this omh reads up to {FORMAT_VERSION}. Upgrade omh.")
    manifest = read_file(path, original.Manifest)
    original.complete_manifest(manifest)
    return manifest


@dataclass(frozen=True)
class Run:
    """A finished run. Records stay on disk until they are asked for."""

    folder: Path
    manifest: Manifest
    verdict: Gates
    summaries: dict[str, Summary]  # in running order

    def __post_init__(self) -> None:
        for summary in self.summaries.values():
            original.complete_summary(summary)

    @property
    def record_shape(self) -> type[Record]:
        return Record if self.manifest.by_omh else original.Record

    def has_records(self, suite: str) -> bool:
        return records_path(self.folder, suite).exists()

    def unpublished(self, suite: str) -> bool:
        """Whether this is one of the suites whose records the original harness left out."""
        return not (self.manifest.by_omh or self.has_records(suite))

    def counts_records(self, suite: str) -> bool:
        """Whether the summary's totals have to follow from the folder's records."""
        return self.manifest.by_omh or (self.has_records(suite) and self.summaries[suite].ran_cases)

    def records(self, suite: str, check: Check | None = None) -> Iterator[Record]:
        return read_lines(records_path(self.folder, suite), self.record_shape, check=check)

    def require_records(self) -> None:
        """Raises Damaged if a records file was cut short or lost, which would read as cases that never ran."""
        for suite in filter(self.counts_records, self.summaries):
            path, counted = records_path(self.folder, suite), sum(self.summaries[suite].counts.values())
            if (found := sum(1 for _ in self.records(suite))) != counted:
                raise Damaged(path, f"it has {found} records, but {suite}.summary.json counts {counted}")

    def calls(self, suite: str, check: Check | None = None) -> Iterator[CaseCalls]:
        return read_lines(calls_path(self.folder, suite), CaseCalls, check=check)


def open_run(folder: Path) -> Run:
    manifest = read_manifest(folder)
    if manifest.finished_at is None:
        raise Unfinished(
            f"{folder / 'manifest.json'} has no finished_at: the run is still going or was cut off. "
            f"Wait for it, or finish it with `omh run --resume {shlex.quote(str(folder))}`."
        )
    shape = Summary if manifest.by_omh else original.Summary
    return Run(
        folder,
        manifest,
        read_file(folder / "gates.json", Gates),
        {suite: read_file(summary_path(folder, suite), shape) for suite in manifest.suites},
    )
