"""The steps of action.yml that follow the install. ci/action starts them in the workspace, with no token."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from omh_lib.artifacts.locations import all_runs
from omh_lib.artifacts.reader import open_run
from omh_lib.errors import UsageError
from omh_lib.run.options import is_mapping

from . import job_summary
from .result_steps import attach


def gate() -> int:
    """Becomes `omh run`, whose exit code is the job's verdict."""
    os.execv(sys.executable, [sys.executable, "-P", "-m", "omh_lib", "run", *_options()])


def _options() -> Iterator[str]:
    """Each input stays within one word, so none can become another flag."""
    if not (system := _input("system")):
        raise UsageError("The input `system` is empty. Give a system's name, or the path of a mapping file.")
    yield f"--system={system}"
    if (source := _input("source") or ("none" if is_mapping(system) or "==" in system else ".")) != "none":
        yield f"--source={source}"
    yield from (f"--{name}={value}" for name in ("suites", "known-gaps") if (value := _input(name)))
    for name, flag in (("config", "config"), ("options", "option")):
        yield from (f"--{flag}={line.strip()}" for line in _input(name).split("\n") if line.strip())
    yield f"--results={_job_folder() / 'results'}"


def _input(name: str) -> str:
    return os.environ.get(f"OMH_INPUT_{name.upper().replace('-', '_')}", "").strip()


def _job_folder() -> Path:
    return Path(os.environ["OMH_JOB"])


def announce() -> int:
    """Prints the annotations, and leaves the summary and the artifact in the job's folder."""
    job = _job_folder()
    runs = all_runs(job / "results")
    try:
        if not runs:
            raise UsageError("omh stopped before it had a run. The log of the step before has the cause.")
        attach(runs[-1], "**/*", job / "artifact")
        run = open_run(runs[-1])
        if not run.manifest.error:
            (job / "installed").touch()
        remarks = job_summary.remarks(run)
        summary = job_summary.page(run)
    except UsageError as error:
        remarks = [job_summary.Remark("error", "omh gave no verdict", str(error))]
        summary = job_summary.listing("omh gave no verdict", remarks)
    (job / "summary.md").write_text(summary, "utf-8")
    for line in job_summary.annotations(remarks):
        print(line)
    return 0
