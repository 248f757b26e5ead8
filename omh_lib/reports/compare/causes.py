"""Tells a changed system from a changed test."""

import json
import zlib
from collections.abc import Sequence

from ...artifacts.comparison import SuiteChange
from ...artifacts.models import Manifest
from ...artifacts.reader import Run
from .. import wording


def test_changes(baseline: Run, candidate: Run, suite: str) -> list[str]:
    before, after = _test(baseline, suite), _test(candidate, suite)
    if baseline.manifest.subject.name == candidate.manifest.subject.name:
        before |= _set_up(baseline)
        after |= _set_up(candidate)
    return [
        f"{name} ({before[name]}, then {value})"
        for name, value in after.items()
        if before.get(name) not in (value, None) and value is not None
    ]


def _test(run: Run, suite: str) -> dict[str, str | None]:
    """Everything but the system that decides a suite's results. None: the run doesn't say."""
    manifest, extra = run.manifest, run.summaries[suite].extra
    data = extra["baseline"].get("fixture_sha256") if isinstance(extra.get("baseline"), dict) else None
    return {
        "the harness": "omh" if manifest.by_omh else "the original",
        "the suite's version": str(manifest.suite_versions[suite]) if suite in manifest.suite_versions else None,
        "the baseline data": str(data)[:8] if data else None,
        **run.summaries[suite].pins,
        "the settings": wording.config(manifest),
        "enrichment": "on" if manifest.enrichment else "off",
        "the model": wording.model_kind(manifest),
        "the cases chosen": (manifest.invocation and manifest.invocation.only) or "all",
        "the suite's options": _options(run, suite),
        "the suite's data": _inputs(run, suite),
    }


def _inputs(run: Run, suite: str) -> str | None:
    if run.manifest.inputs is None:
        return None
    inputs = sorted(run.manifest.inputs.get(suite, {}).items())
    return _short(", ".join(f"{name} {checksum[:12]}" for name, checksum in inputs), 100) or "none"


def _set_up(run: Run) -> dict[str, str | None]:
    """What a driver set for its system, and what that ran on."""
    details = run.manifest.subject.details
    parts = {
        "settings": "the driver's settings",
        "environment": "the driver's variables",
        "arguments": "the driver's arguments",
        "runtime": "the runtime",
        "mapping_sha256": "the mapping",
    }
    return {name: _short(json.dumps(details[key], sort_keys=True)) for key, name in parts.items() if key in details}


def _short(text: str, longest: int = 40) -> str:
    return text if len(text) <= longest else f"#{zlib.crc32(text.encode()):08x}"


def _options(run: Run, suite: str) -> str | None:
    if (asked := run.manifest.invocation) is None:
        return None
    given = asked.options | {"upgrade_from": asked.upgrade_from}
    texts = {name: json.dumps(given.get(name), sort_keys=True) for name in run.summaries[suite].options or ()}
    return ", ".join(f"{name} {_short(text)}" for name, text in texts.items()) or "defaults"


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


def attribution(baseline: Run, candidate: Run, shared: Sequence[SuiteChange], *, took_longer: bool) -> str:
    """Says who is behind the differences. It calls two things the same only where their checksums show it."""
    if not shared:
        return ""
    same_build = _same_build(baseline.manifest, candidate.manifest)
    doubt = _doubt(baseline, candidate, shared)
    if changed := ", ".join(suite.suite for suite in shared if suite.test_changes):
        if same_build:
            said = f"Both runs tested the same build, but the test changed in {changed}."
        else:
            said = f"The test changed too, in {changed}, so a difference there may not be the system's doing."
    elif same_build is None:
        said = "No checksum covers all the code that was tested, so omh can't tell whether the build changed. " + (
            f"Also, {doubt}." if doubt else "The tests, data and settings didn't."
        )
    elif doubt:
        build = "Both runs tested the same build" if same_build else "The builds differ"
        said = f"{build}, but {doubt}, so a difference may not be the system's doing."
    elif same_build:
        said = "Both runs tested the same build in the same way, so any difference is chance."
    elif "ERROR" in (baseline.verdict.status, candidate.verdict.status):
        said = "Both runs used the same tests, data and settings, but an error may be the host's doing."
    elif took_longer:
        said = "Both runs used the same tests, data and settings, but times on the clock may be the host's doing."
    else:
        said = "Both runs used the same tests, data and settings, so the differences are the system's."
    timing = timing_change(baseline, candidate)
    return f"{said} Times are not compared, because {timing}." if timing else said


def _doubt(baseline: Run, candidate: Run, shared: Sequence[SuiteChange]) -> str | None:
    """Why the test may have changed although nothing that the runs name did."""
    runs = (baseline, candidate)
    if any(run.manifest.inputs is None and run.summaries[each.suite].sampled for run in runs for each in shared):
        return "a run doesn't record which data it used"
    before, after = (run.manifest.harness for run in runs)
    if before.code_sha256 and after.code_sha256:
        return None if before.code_sha256 == after.code_sha256 else "the harness's code changed"
    one_commit = before.commit == after.commit != "unknown" and not (before.dirty or after.dirty)
    return None if one_commit else "the harness's code may have changed"


def _same_build(before: Manifest, after: Manifest) -> bool | None:
    """Whether two runs tested the same build, or None where no checksum covers all of it."""
    if _build(before) != _build(after):
        return False
    subjects = (before.subject, after.subject)
    return all(each.sha256 and (each.source != "binary" or each.self_contained) for each in subjects) or None


def _build(manifest: Manifest) -> tuple[object, ...]:
    subject = manifest.subject
    named = sorted(subject.details.get("named_programs", {}).values())
    return subject.name, subject.version, subject.sha256, named, manifest.faults
