"""What the manifest says about a run, and whether a resumed run is still the same one."""

import platform
import subprocess
from collections.abc import Sequence
from importlib.metadata import version

from ..artifacts.models import FORMAT_VERSION, Harness, Manifest, Subject, Timing, now
from ..artifacts.writing import RunWriter
from ..common.places import checkout
from ..errors import UsageError
from ..systems.system import Build, Profile
from .baseline import baseline
from .planning import Order, SuitePlan


def subject_of(order: Order, profile: Profile | None, build: Build | None) -> Subject:
    return Subject(
        name=order.subject_name(),
        version=profile.version if profile else order.invocation.version,
        capabilities=sorted(map(str, profile.capabilities)) if profile else [],
        source=build.source if build else None,
        sha256=build.sha256 if build else None,
        details=dict(build.details) if build else {},
    )


def new_manifest(
    order: Order, subject: Subject, plans: Sequence[SuitePlan], timing: Timing, notes: Sequence[str]
) -> Manifest:
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        name=order.name,
        started_at=now(),
        suites=[plan.name for plan in plans],
        suite_versions={plan.name: plan.suite.version for plan in plans},
        baseline_sha256=baseline().sha256,
        config=order.config,
        enrichment=order.enrichment,
        invocation=order.invocation,
        partial=order.invocation.only is not None,
        system=subject,
        timing=timing,
        harness=_harness(),
        host={"arch": platform.machine(), "os": platform.system(), "python": platform.python_version()},
        notes=list(notes),
    )
    if subject.name == "omnimem":
        known = {
            "source": subject.source,
            "version": subject.version,
            "sha256": subject.sha256,
            **subject.details,
        }
        manifest.omnimem = {name: value for name, value in known.items() if isinstance(value, str)}
    return manifest


def _harness() -> Harness:
    def git(*arguments: str) -> str:
        if (root := checkout()) is None:
            return ""
        try:
            command = ["git", "--no-optional-locks", "-C", str(root), *arguments]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
        except (OSError, subprocess.CalledProcessError):
            return ""

    commit = git("rev-parse", "HEAD") or "unknown"
    return Harness(commit=commit, dirty=bool(git("status", "--porcelain", "-uno")), version=version("omh"))


def require_same(before: Manifest, after: Manifest) -> None:
    if changed := difference(before, after):
        raise UsageError(f"Can't resume: {changed}. Put back what the run began with, or start a new run.")


def difference(before: Manifest, after: Manifest) -> str | None:
    """Records from two different tests must not end up in one folder."""
    facts = {
        "the system's version": (before.subject.version, after.subject.version),
        "the binary's checksum": (before.subject.sha256, after.subject.sha256),
        "the older version": (before.subject.details.get("upgraded_from"), after.subject.details.get("upgraded_from")),
        "the suites' versions": (before.suite_versions, after.suite_versions),
        "the baseline's checksum": (before.baseline_sha256, after.baseline_sha256),
    }
    return next((f"{name} was {old} and is now {new}" for name, (old, new) in facts.items() if old != new), None)


def require_same_cases(writer: RunWriter, plans: Sequence[SuitePlan]) -> None:
    for plan in plans:
        recorded = set() if writer.finished_summary(plan.name) else {r.case_id for r in writer.standing(plan.name)}
        if gone := sorted(recorded - {case.id for case in plan.cases}):
            raise UsageError(
                f"Can't resume: {plan.name} no longer has the case {gone[0]}. Fetch its data again, or start a new run."
            )
