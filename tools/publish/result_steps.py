"""The workflow steps that compare and publish. Each has a container of its own, and returns its exit code."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from omh_lib.artifacts.locations import all_runs, find_run
from omh_lib.artifacts.reader import open_run
from omh_lib.common.secrets import redact
from omh_lib.common.text import inert
from omh_lib.errors import RunError, UsageError
from omh_lib.reports import wording

from . import publisher
from .branch import BRANCH, results_branch
from .remote import Remote, find_remote, job_server, without_tokens
from .trigger import read_comparison

_RESULTS = Path("results")  # the one folder that a job's containers share
_ARTIFACT = Path("artifact")


def publish() -> int:
    """Compares, publishes and attaches, each even if the one before failed. The verdict is the test step's."""
    if not (runs := all_runs(_RESULTS)):
        raise RunError("There is nothing to publish: the run stopped before it had a folder. See the step before.")
    folder = runs[-1].resolve()
    try:
        run, remote = open_run(folder), _job_remote()
        _say(f"{run.manifest.name}: {wording.result(run)}")
        try:
            # Fetched after the run, so that a version which was published meanwhile counts.
            with _published_runs(remote) as results:
                code = _compare("auto", folder, results)
        except RunError as error:
            _say(f"No comparison was made. {error}")
            code = error.exit_code
        _say(publisher.publish(folder, remote))
    finally:
        attach(folder, "**/*")
    return code


def compare() -> int:
    (baseline, candidate), remote = read_comparison(os.environ), _job_remote()
    with _published_runs(remote) as results:
        if not all_runs(results):
            raise UsageError(f"{remote.public} has no runs on a branch {BRANCH}. Push a test-* tag first.")
        folder = find_run(candidate, results)
        for earlier in folder.glob("compare-*"):  # they stay on the branch; only the new one is to be attached
            earlier.unlink()
        code = _compare(baseline, folder, results)
        attach(folder, "compare-*")
        if any(folder.glob("compare-*")):
            _say(publisher.publish(folder, remote))
    return code


def _say(line: object) -> None:
    print(inert(redact(str(line))), flush=True)


def _job_remote() -> Remote:
    if not (job_server() and (repository := os.environ.get("GITHUB_REPOSITORY"))):
        raise UsageError("GITHUB_SERVER_URL or GITHUB_REPOSITORY is unset. Outside a workflow, use `omh publish`.")
    return find_remote(f"{job_server()}/{repository}.git")


@contextmanager
def _published_runs(remote: Remote) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="omh-published-") as scratch:
        (results := Path(scratch, publisher.ROOT)).mkdir()
        with results_branch(remote) as branch:
            branch.fetch()
            branch.copy_to(Path(scratch))
        yield results


def _compare(baseline: str, candidate: Path, results: Path) -> int:
    options = [f"--baseline={baseline}", f"--candidate={candidate}", f"--results={results}"]
    command = [sys.executable, "-P", "-m", "omh_lib", "compare", *options]
    return subprocess.run(command, env=without_tokens()).returncode


def attach(folder: Path, pattern: str, artifact: Path = _ARTIFACT) -> None:
    """Copies files to the CI artifact under name/date/time, so that it unpacks to a results folder."""
    for path in folder.glob(pattern):
        if path.is_file() and not path.is_symlink():
            copy = artifact / path.relative_to(folder.parents[2])
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
