"""Writes a run folder so that SIGKILL at any moment leaves one that can be resumed."""

import contextlib
import errno
import fcntl
import json
import math
import os
import shutil
import time
import uuid
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import Self

from ..common import files
from ..common.secrets import redact, redact_data, redact_json
from ..common.text import encodable_data
from ..errors import RunError, UsageError
from .locations import PLACE_FORMAT, runs_of
from .models import CaseCalls, Gates, Manifest, Model, Record, Summary, moment
from .reader import LARGEST_LINE_BYTES, Shape, calls_path, file_path, read_file, read_lines, records_path, summary_path

_ABANDONED_SECONDS = 10
# The fields that quote a server or a program. A suite's own fields may too; ids, names and options stay exact.
_FREE_TEXT = frozenset(
    {
        "reason",
        "evidence",
        "calls",
        "operations",
        "notes",
        "error",
        "extra",
        "tables",
        "urgent_notes",
        "pins",
        "findings",
    }
)


def _text(model: Model, indent: int | None = None) -> str:
    """The model as JSON with no secret in it, validated as a reader will validate it."""
    data = model.model_dump(mode="json", exclude_unset=True)
    for name in data.keys() & {*_FREE_TEXT, *(model.model_extra or ())}:
        data[name] = redact_data(data[name])
    for resume in data.get("resumes", ()) if isinstance(model, Manifest) else ():  # not its time, which 12:30 may match
        resume["errors"] = redact_data(resume["errors"])
    text = json.dumps(encodable_data(data), sort_keys=True, indent=indent)
    type(model).model_validate_json(text)
    return text + "\n"


def as_stored(model: Shape) -> Shape:
    """The model as it will be read back."""
    return type(model).model_validate_json(_text(model))


def _later_half(line: CaseCalls) -> CaseCalls:
    """The line without the first half of its calls and of its operations."""
    cut = math.ceil(len(line.calls) / 2)
    half = CaseCalls(case_id=line.case_id, calls=line.calls[cut:])
    if line.operations:
        half.operations = [
            each.model_copy(update={"calls": [place - cut for place in each.calls if place >= cut]})
            for each in line.operations[math.ceil(len(line.operations) / 2) :]
        ]
    return half


def lock(folder: Path) -> int:
    """The folder is this process's until the descriptor is closed, or the process dies."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise UsageError(f"Another process is writing {folder}. Wait for it to end, or stop it.") from None
    return descriptor


def point_latest(home: Path) -> None:
    if (home / "latest").is_dir() and not (home / "latest").is_symlink():
        return  # a copy turned the link into a folder, which isn't ours to delete
    link = home / f".{uuid.uuid4().hex}.tmp"
    try:
        link.symlink_to(runs_of(home)[-1].relative_to(home))
        link.replace(home / "latest")
    finally:
        link.unlink(missing_ok=True)


def _remove_abandoned_drafts(home: Path) -> None:
    """Removes the drafts of run folders that SIGKILL left. One that is being made is locked, or is new."""
    for draft in home.glob(f".{'[0-9a-f]' * 32}.tmp"):
        with contextlib.suppress(OSError, UsageError):
            if time.time() - draft.lstat().st_mtime < _ABANDONED_SECONDS:
                continue
            if draft.is_symlink():
                draft.unlink()
            else:
                with RunWriter(draft):
                    shutil.rmtree(draft)


class RunWriter:
    """The one writer of a run folder. Each suite's files are written by one thread at a time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = lock(folder)

    @classmethod
    def create(cls, results: Path, manifest: Manifest) -> Self:
        """The folder appears with its manifest already in it."""
        draft = results / manifest.name / f".{uuid.uuid4().hex}.tmp"
        try:
            _remove_abandoned_drafts(draft.parent)
            draft.mkdir(parents=True)
            writer = cls(draft)
            writer.write_manifest(manifest)
            writer._take_place(manifest)
        except OSError as error:
            raise UsageError(
                f"Can't write in {results}: {error.strerror}. Name another folder with --results."
            ) from None
        finally:  # a signal may come at any point
            shutil.rmtree(draft, ignore_errors=True)
        return writer

    def _take_place(self, manifest: Manifest) -> None:
        home, started = self.folder.parent, moment(manifest.started_at)
        while True:
            place = home / started.strftime(PLACE_FORMAT)
            place.parent.mkdir(exist_ok=True)
            try:
                self.folder = self.folder.rename(place)
                break
            except OSError as error:
                if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                    raise
                started += timedelta(seconds=1)  # another run began in the same second
        point_latest(home)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._lock)

    def write_manifest(self, manifest: Manifest) -> None:
        files.replace(self.folder / "manifest.json", _text(manifest, 2))

    def write_summary(self, summary: Summary) -> None:
        files.replace(summary_path(self.folder, summary.suite), _text(summary, 2))

    def write_file(self, suite: str, name: str, text: str) -> None:
        path = file_path(self.folder, suite, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        files.replace(path, redact_json(text) if path.suffix == ".json" else redact(text))

    def write_verdict(self, verdict: Gates) -> None:
        files.replace(self.folder / "gates.json", _text(verdict, 2))

    def add_case(self, suite: str, record: Record, calls: CaseCalls) -> None:
        # The record goes last: once it is there, the case counts as done.
        if len(line := _text(record)) > LARGEST_LINE_BYTES:
            raise RunError(
                f"The record of {record.case_id} is over {LARGEST_LINE_BYTES >> 20} MB. Give it fewer fields."
            )
        self.add_calls(suite, calls)
        self._append(records_path(self.folder, suite), line)

    def add_calls(self, suite: str, calls: CaseCalls) -> None:
        while len(evidence := _text(calls)) > LARGEST_LINE_BYTES:
            calls = _later_half(calls)
        if calls.calls or calls.operations:
            self._append(calls_path(self.folder, suite), evidence)

    def add_log(self, suite: str, text: str) -> None:
        if text:
            self._append(self.folder / "logs" / f"{suite}.log", redact(text))

    def _append(self, path: Path, text: str) -> None:
        path.parent.mkdir(exist_ok=True)
        size = path.stat().st_size if path.exists() else 0
        try:
            with path.open("ab") as file:
                file.write(text.encode(errors="backslashreplace"))
        except OSError:
            with contextlib.suppress(OSError):  # if space comes free, another batch would write after half a line
                os.truncate(path, size)
            raise

    def finished_summary(self, suite: str) -> Summary | None:
        """The suite's summary, or None if it has yet to end, or ended in ERROR and gets another try."""
        path = summary_path(self.folder, suite)
        summary = read_file(path, Summary) if path.exists() else None
        # A wrong API key fails the enrichment fixture, and may since have been put right.
        return summary if summary and summary.status != "ERROR" and summary.fixtures.get("enrichment", True) else None

    def error_of(self, suite: str) -> str | None:
        """Why a suite that gets another try had stopped, if it wasn't simply cut off."""
        path = summary_path(self.folder, suite)
        if path.exists():
            summary = read_file(path, Summary)
            return summary.error or " ".join(summary.notes[:1])
        records = read_lines(records_path(self.folder, suite), Record, torn_end=True)
        return next((record.reason for record in records if record.label == "ERROR"), None)

    def standing(self, suite: str) -> list[Record]:
        """The records that a resume keeps. A torn last line, an ERROR and a skipped case get another try."""
        records = read_lines(records_path(self.folder, suite), Record, torn_end=True)
        return [record for record in records if record.label != "ERROR" and record.elapsed_ms is not None]

    def reopen(self, suite: str) -> list[Record]:
        """Leaves only the records that stand, and returns them."""
        path, kept = records_path(self.folder, suite), self.standing(suite)
        done = {record.case_id for record in kept}
        evidence = read_lines(calls_path(self.folder, suite), CaseCalls, torn_end=True)
        self._rewrite(calls_path(self.folder, suite), (calls for calls in evidence if calls.case_id in done))
        self._rewrite(path, kept)
        return kept

    def _rewrite(self, path: Path, lines: Iterable[Model]) -> None:
        if path.exists():
            files.replace(path, "".join(map(_text, lines)))

    def remove_drafts(self) -> None:
        for draft in self.folder.rglob(".*.tmp"):
            draft.unlink()
