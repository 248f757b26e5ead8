"""The workflow steps that lead to a run. Each has a container of its own, and returns its exit code."""

import os
from pathlib import Path

from omh_lib.errors import UsageError

from .remote import without_tokens
from .trigger import read_job

_NOXFILE = Path(__file__).resolve().parents[2] / "noxfile.py"


def plan() -> int:
    """Prints the step's outputs, by which the workflow decides whether the next step gets the API key."""
    job = read_job(os.environ)
    print(f"name={job.name}\nenrich={str(job.enrich).lower()}")
    return 0


def test() -> int:
    job = read_job(os.environ)
    if not _NOXFILE.is_file():
        raise UsageError("The workflows need omh installed from a checkout. Build the image from ci/Dockerfile.")
    if job.enrich and not os.environ.get("ANTHROPIC_API_KEY", "").strip():
        raise UsageError("Enrichment needs the secret ANTHROPIC_API_KEY. Add it to the repository's secrets.")
    # The options' own --suites replaces the session's.
    command = ["nox", "--noxfile", str(_NOXFILE), "--session", "core", "--", *job.options]
    os.execvpe("nox", command, without_tokens())
