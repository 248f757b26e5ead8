"""Adds a run folder to the results branch, as results/<name>/<YYYY-MM-DD>/<HHMMSS>/."""

import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from omh_lib.artifacts import validator
from omh_lib.artifacts.locations import PLACE_FORMAT, check_name
from omh_lib.artifacts.models import moment
from omh_lib.artifacts.reader import Damaged, Run, open_run
from omh_lib.common import secrets
from omh_lib.errors import UsageError
from omh_lib.reports import wording
from omh_lib.run import settings

from ..private import confirm_sharing
from .branch import BRANCH, REMOVED, Branch, Entry, GitFailed, results_branch
from .remote import Remote

ROOT = "results"
_IN_SLOT = re.compile(r"(\d{4}-\d\d-\d\d/\d{6})/")
# What a run observed. The other files are made from these, and may be made again.
_EVIDENCE = re.compile(r"(?!compare-)(manifest\.json|gates\.json|[^/]+\.summary\.json|[^/]+\.jsonl)")
_HIDDEN_LOGIN = f"{secrets.REDACTED}@"
_MOST_PUSHES = 50
_MOST_REFUSALS = 3


@dataclass(frozen=True)
class Published:
    place: str  # on the branch
    url: str
    commit: str | None  # None if the branch already held it all

    def __str__(self) -> str:
        if self.commit is None:
            return f"{self.place} is already on the branch {BRANCH} of {self.url}."
        return f"Published {self.place} to the branch {BRANCH} of {self.url} ({self.commit[:10]})."


def publish(folder: Path, remote: Remote, *, share_data: bool = False) -> Published:
    run = _checked_run(folder)
    confirm_sharing([run.manifest], f"to the branch {BRANCH}, and stay in its history", confirmed=share_data)
    paths = _checked_files(folder)
    with results_branch(remote) as branch:
        names = [path.relative_to(folder).as_posix() for path in paths]
        files = dict(zip(names, branch.store_files(paths), strict=True))
        branch.fetch()
        pushes = refusals = 0
        while True:
            try:
                return _add(branch, run, files)
            except GitFailed:
                # A rival's push moves the tip. If it stays put, ours was refused or met a lock that is still held.
                pushes, before = pushes + 1, branch.tip
                time.sleep(random.uniform(0.02, 0.1) * min(pushes, 5) ** 2)
                branch.fetch()
                refusals = refusals + 1 if branch.tip == before else 0
                if refusals == _MOST_REFUSALS or pushes == _MOST_PUSHES:
                    raise


def _checked_run(folder: Path) -> Run:
    run = open_run(folder)
    try:
        check_name(run.manifest.name)
    except UsageError:
        raise Damaged(folder / "manifest.json", f"{run.manifest.name!r} is not an instance name") from None
    if problems := validator.problems(run):
        raise UsageError(
            f"{folder} was changed after the run, so it isn't published: {problems[0]}. "
            "`omh validate` lists it all. Restore the files, or make a new run."
        )
    for name, value in settings.recorded_in(run.manifest).items():
        if value != str(run.manifest.config[name]):
            raise UsageError(
                f"{folder / 'manifest.json'} holds the value of the setting {name}, which isn't known to be harmless. "
                "Make the run again: this omh stores a digest in its place."
            )
    url = str(run.manifest.subject.details.get("url", ""))
    if secrets.public_url(url, "the address of the download", path_is_public=True) != url.replace(_HIDDEN_LOGIN, ""):
        raise UsageError(
            f"{folder / 'manifest.json'} holds a download's address with a login or a query. "
            "Make the run again: this omh stores it without them."
        )
    return run


def _checked_files(folder: Path) -> list[Path]:
    """The files to publish, without hidden ones. A branch never forgets, so a doubtful file stops the push."""
    secrets.conceal_urls_in_environment()
    found = []
    for path in sorted(folder.rglob("*")):
        if any(part.startswith(".") for part in path.relative_to(folder).parts):
            continue
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            raise UsageError(f"{path} is a link or a device, which no run writes. Remove it and publish again.")
        if path.is_file():
            if name := secrets.found_in(path.read_text(errors="replace")):
                raise UsageError(f"{path} holds the value of {name}. Remove it from the file and publish again.")
            found.append(path)
    return found


def _add(branch: Branch, run: Run, files: Mapping[str, Entry]) -> Published:
    """Adds the run on top of the branch's tip, so that there is never a merge and `latest` can't conflict."""
    home = f"{ROOT}/{run.manifest.name}/"
    there = _under(home, branch.files(home))
    slot = _slot(run, files, there)
    wanted = {f"{slot}/{name}": entry for name, entry in files.items()}
    if not _under("latest/", there):  # a copy turned the link into a folder, which isn't ours to delete
        slots = {match[1] for path in there if (match := _IN_SLOT.match(path))}
        wanted["latest"] = branch.store_link(max({slot, *slots}))
    changes = {path: entry for path, entry in wanted.items() if there.get(path) != entry}
    for pdf in [path.removesuffix(".html") + ".pdf" for path in changes if path.endswith(".html")]:
        if pdf in there and pdf not in wanted:  # printed from the page that is being replaced
            changes[pdf] = REMOVED
    if not changes:
        return Published(home + slot, branch.remote.public, None)
    verb = "Update" if f"{slot}/manifest.json" in there else "Add"
    message = f"{verb} {run.manifest.name}/{slot}: {wording.result(run)}\n"
    commit = branch.commit({home + path: entry for path, entry in changes.items()}, message)
    branch.push(commit)
    return Published(home + slot, branch.remote.public, commit)


def _slot(run: Run, files: Mapping[str, Entry], there: Mapping[str, Entry]) -> str:
    """The run's own date and time, or the next second if another run has those: evidence is never overwritten."""
    try:
        started = datetime.strptime("/".join(run.folder.parts[-2:]), PLACE_FORMAT)
    except ValueError:  # the folder was moved
        started = moment(run.manifest.started_at).astimezone(UTC)
    while True:
        slot = started.strftime(PLACE_FORMAT)
        taken = _under(f"{slot}/", there)
        if not taken or _evidence(taken) == _evidence(files):
            return slot
        started += timedelta(seconds=1)


def _under(prefix: str, files: Mapping[str, Entry]) -> dict[str, Entry]:
    return {path.removeprefix(prefix): entry for path, entry in files.items() if path.startswith(prefix)}


def _evidence(files: Mapping[str, Entry]) -> dict[str, str]:
    return {name: entry.blob for name, entry in files.items() if _EVIDENCE.fullmatch(name)}
