"""What the manifest says about a run, and whether a resumed run is still the same one."""

import platform
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from ..artifacts import original
from ..artifacts.models import FORMAT_VERSION, Harness, Manifest, Subject, Timing, now
from ..common.places import checkout
from ..common.secrets import redact_data
from ..errors import UsageError
from ..instances.install.trees import git_output
from ..instances.system import Build, Profile
from . import contents, registry, settings
from .baseline import baseline
from .estimates import enrichment_notices
from .plan import Done, Plan, SuitePlan, subject_name
from .spec import RunSpec


def install(plan: Plan) -> Manifest:
    """Installs the plan's system, and returns the manifest of a run on it."""
    build = plan.system.install()
    if plan.older:
        origin = {"version": plan.older.profile().version, "sha256": plan.older.install().sha256}
        build = replace(build, details={**build.details, "upgraded_from": origin})
    manifest = _manifest(plan.spec, _subject(plan.spec, plan.profile, build), plan.suites)
    manifest.subject.embedder = plan.system.embedder
    manifest.model = plan.system.chat_model
    manifest.enrichment |= manifest.model is not None
    manifest.notes = [*plan.profile.notes, *notices(plan)]
    return manifest


def not_installed(spec: RunSpec, profile: Profile | None, suites: Sequence[SuitePlan], error: str) -> Manifest:
    manifest = _manifest(spec, _subject(spec, profile, None), suites)
    manifest.error = error
    return manifest


def notices(plan: Plan) -> list[str]:
    """What the user should know of a plan before it runs."""
    return [*settings.notices(plan.spec.system, plan.spec.config, plan.spec.mapping), *enrichment_notices(plan)]


def _subject(spec: RunSpec, profile: Profile | None, build: Build | None) -> Subject:
    subject = Subject(
        name=subject_name(spec),
        version=profile.version if profile else spec.version,
        capabilities=sorted(map(str, profile.capabilities)) if profile else [],
        source=build.source if build else None,
        sha256=build.sha256 if build else None,
        details=redact_data(dict(build.details)) if build else {},
        yardstick=bool(profile and profile.yardstick),
        keeps_nothing=bool(profile and profile.keeps_nothing),
    )
    system = registry.load_system(spec.system, spec.mapping)
    subject.title = system.display_name or subject.name
    if stand_in := system.stand_in(str(subject.details.get("reported_version", subject.version))):
        subject.title, subject.stand_in = stand_in
    if build and spec.binary:
        subject.self_contained = contents.is_compiled(binary := Path(spec.binary))
        if not subject.self_contained:
            subject.details["named_programs"] = contents.named_programs(binary)
    return subject


def _manifest(spec: RunSpec, subject: Subject, plans: Sequence[SuitePlan]) -> Manifest:
    manifest = original.Manifest(
        format_version=FORMAT_VERSION,
        name=spec.name,
        started_at=now(),
        suites=[plan.name for plan in plans],
        suite_versions={plan.name: plan.suite.version for plan in plans},
        baseline_sha256=baseline().sha256,
        inputs={plan.name: dict(plan.suite.inputs()) for plan in plans if plan.cases},
        config=settings.recorded(spec.system, spec.config),
        enrichment=spec.enrichment or spec.model is not None,
        model=spec.model,
        invocation=spec.invocation,
        private=[plan.name for plan in plans if plan.suite.private],
        partial=spec.only is not None,
        system=subject,
        timing=Timing(method=registry.load_system(spec.system, spec.mapping).timing, jobs=1),
        harness=_harness(plans),
        host={"arch": platform.machine(), "os": platform.system(), "python": platform.python_version()},
    )
    original.add_omnimem_key(manifest)
    return manifest


def _harness(plans: Sequence[SuitePlan]) -> Harness:
    root = checkout()
    commit = (root and git_output(root, "rev-parse", "HEAD")) or "unknown"
    code = contents.code_sha256(*(type(plan.suite) for plan in plans))
    dirty = bool(root and git_output(root, "status", "--porcelain", "-uno"))
    return Harness(commit=commit, dirty=dirty, version=version("omh"), code_sha256=code)


def require_same(before: Manifest, after: Manifest) -> None:
    if changed := difference(before, after):
        raise UsageError(f"Can't resume: {changed}. Put back what the run began with, or start a new run.")


def difference(before: Manifest, after: Manifest) -> str | None:
    """The first difference that keeps two manifests' records from sharing a folder, if there is one."""
    facts: dict[str, tuple[object, object]] = {
        "the system's version": (before.subject.version, after.subject.version),
        "the source's checksum": (_source_checksum(before), _source_checksum(after)),
        "the binary's checksum": (before.subject.sha256, after.subject.sha256),
        "the older version": (before.subject.details.get("upgraded_from"), after.subject.details.get("upgraded_from")),
        "the suites' versions": (before.suite_versions, after.suite_versions),
        "the baseline's checksum": (before.baseline_sha256, after.baseline_sha256),
    }
    # Data that was missing at first may have been fetched since.
    for suite, inputs in (before.inputs or {}).items():
        now = (after.inputs or {}).get(suite, {})
        facts |= {f"the checksum of {suite}'s {name}": (old, now.get(name, "missing")) for name, old in inputs.items()}
    named = after.subject.details.get("named_programs", {})
    for path, old in before.subject.details.get("named_programs", {}).items():
        facts[f"the checksum of {path}, which the launcher names,"] = old, named.get(path, "missing")
    return next((f"{name} was {old} and is now {new}" for name, (old, new) in facts.items() if old != new), None)


def _source_checksum(manifest: Manifest) -> object:
    source = manifest.subject.details.get("source")
    return source.get("sha256") if isinstance(source, dict) else None


def require_same_cases(plans: Sequence[SuitePlan], done: Done) -> None:
    for plan in plans:
        if gone := sorted({*done(plan.name)} - {case.id for case in plan.cases}):
            raise UsageError(
                f"Can't resume: {plan.name} no longer has the case {gone[0]}. Fetch its data again, or start a new run."
            )
