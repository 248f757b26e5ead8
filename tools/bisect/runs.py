"""Runs one test on any release, or finds the run that an earlier command made of it."""

import hashlib
import json
from pathlib import Path

from omh_lib.artifacts.locations import runs_of
from omh_lib.artifacts.models import Manifest
from omh_lib.artifacts.reader import Damaged, Run, open_run, read_manifest
from omh_lib.errors import RunError
from omh_lib.run import contents, manifests, registry, settings
from omh_lib.run.plan import plan, subject_name
from omh_lib.run.runner import Job, Runner
from omh_lib.run.spec import RunSpec


def folder_of(test: RunSpec, results: Path) -> Path:
    """Where a test's runs are kept. It is below the ordinary runs, so that `compare` doesn't come across them."""
    # The options hold each sequence's content. A quick hash of a secret setting would help to guess it.
    facts = test.model_dump(mode="json", exclude={"name", "version"})
    facts["config"] = settings.recorded(test.system, test.config)
    # A manifest's checksum of the code leaves out a plugin's driver.
    facts["driver"] = contents.code_sha256(registry.load_system(test.system, test.mapping))
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
    return results / "bisect" / f"{subject_name(test)}-{digest[:12]}"


def run_once(runner: Runner, spec: RunSpec, folder: Path) -> tuple[Run, bool]:
    """The run, and whether it had been made before. One that was cut off or ended in ERROR is carried on."""
    earlier = _earlier(spec, folder)
    try:
        if earlier and read_manifest(earlier).finished_at and (run := open_run(earlier)).verdict.status != "ERROR":
            run.require_records()
            return run, True
        return runner.run(Job(spec, folder, earlier)), False
    except Damaged:
        return runner.run(Job(spec, folder)), False


def _earlier(spec: RunSpec, folder: Path) -> Path | None:
    """The release's latest run, unless the build, the suites, their data or omh have changed since."""
    if not (runs := runs_of(folder / spec.name)):
        return None
    try:
        before = read_manifest(runs[-1])
        return runs[-1] if before.error or _same(before, manifests.install(plan(spec))) else None
    except (Damaged, RunError):  # the new run tries the install again, and records the cause
        return None


def _same(before: Manifest, now: Manifest) -> bool:
    same_code = before.harness.code_sha256 == now.harness.code_sha256
    return same_code and before.inputs == now.inputs and not manifests.difference(before, now)
