"""Tells a changed system from a changed test."""

import json
import zlib
from collections.abc import Sequence

from ...artifacts.comparison import SuiteChange
from ...artifacts.reading import Run
from .. import wording


def test_changes(baseline: Run, candidate: Run, suite: str) -> list[str]:
    before, after = _test(baseline, suite), _test(candidate, suite)
    return [
        f"{name} ({before[name]}, then {value})"
        for name, value in after.items()
        if before[name] != value and None not in (before[name], value)
    ]


def _test(run: Run, suite: str) -> dict[str, str | None]:
    """Everything but the system that decides a suite's results. None: the run doesn't say."""
    manifest, extra = run.manifest, run.summaries[suite].extra
    data = extra["baseline"].get("fixture_sha256") if isinstance(extra.get("baseline"), dict) else None
    forgeteval = str(extra.get("lethe_commit", ""))[:8] or "not fetched"
    return {
        "the harness": "omh" if manifest.format_version else "the original",
        "the suite's version": str(manifest.suite_versions[suite]) if suite in manifest.suite_versions else None,
        "the baseline data": str(data)[:8] if data else None,
        "ForgetEval's cases": forgeteval if "supersede_unlinked" in extra else None,
        "the settings": wording.config(manifest),
        "enrichment": "on" if manifest.enrichment else "off",
        "the cases chosen": (manifest.invocation and manifest.invocation.only) or "all",
        "the suite's options": _options(run, suite),
    }


def _options(run: Run, suite: str) -> str | None:
    if (asked := run.manifest.invocation) is None:
        return None
    given = asked.options | {"upgrade_from": asked.upgrade_from}
    texts = {name: json.dumps(given.get(name), sort_keys=True) for name in run.summaries[suite].options or ()}
    short = {name: text if len(text) <= 40 else f"#{zlib.crc32(text.encode()):08x}" for name, text in texts.items()}
    return ", ".join(f"{name} {text}" for name, text in short.items()) or "defaults"


def timing_change(baseline: Run, candidate: Run) -> str | None:
    before, after = baseline.manifest, candidate.manifest
    if before.timing and after.timing and before.timing.method == after.timing.method:
        if before.timing.jobs != after.timing.jobs:
            return f"suites ran {before.timing.jobs} at a time, then {after.timing.jobs}"
    elif before.timing != after.timing:
        same_system = before.subject.name == after.subject.name
        return "the timing method changed" if same_system else "the two systems are called in different ways"
    if any(before.host.get(name) != after.host.get(name) for name in ("arch", "os")):
        return "the hosts differ"
    return None


def attribution(baseline: Run, candidate: Run, shared: Sequence[SuiteChange]) -> str:
    if not shared:
        return ""
    same_build = _build(baseline) == _build(candidate)
    if changed := ", ".join(suite.suite for suite in shared if suite.test_changes):
        if same_build:
            said = f"Both runs tested the same build, but the test changed in {changed}."
        else:
            said = f"The test changed too, in {changed}, so a difference there may not be the system's doing."
    elif same_build:
        said = "Both runs tested the same build in the same way, so any difference is chance."
    elif "ERROR" in (baseline.verdict.status, candidate.verdict.status):
        said = "Both runs used the same tests, data and settings, but an error may be the host's doing."
    else:
        said = "Both runs used the same tests, data and settings, so the differences are the system's."
    timing = timing_change(baseline, candidate)
    return f"{said} Times are not compared, because {timing}." if timing else said


def _build(run: Run) -> tuple[object, ...]:
    subject = run.manifest.subject
    return subject.name, subject.version, subject.sha256, run.manifest.faults
