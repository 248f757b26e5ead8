"""Everything between an order and its first case: the plan, the installed system and the manifest."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..artifacts.models import Manifest, Timing
from ..common.secrets import conceal_urls_in_environment
from ..errors import RunError, UsageError
from ..instances.sandbox import call_timeout
from ..instances.system import Build, Profile, System
from . import enrichment, manifests, settings
from .attempts import explain
from .baseline import BaselineLoader
from .batch import Workbench
from .spec import Order, SuitePlan, lacking, plan_suites
from .suite import Suite

log = logging.getLogger("omh")


@dataclass(frozen=True)
class Prepared:
    system: System
    profile: Profile | None  # None if the system could not be installed
    plans: Sequence[SuitePlan]
    manifest: Manifest

    def workbench(self, profile: Profile, loader: BaselineLoader | None, folder: Path | None) -> Workbench:
        users = [plan for plan in self.plans if plan.suite.store == "baseline" and plan.runnable(profile, plan.cases)]
        plans = {plan.name: plan for plan in self.plans}
        return Workbench(self.system, profile, plans, loader or BaselineLoader(shared=len(users) > 1), folder)


def prepare(order: Order, *, jobs: int) -> Prepared:
    """Raises UsageError. A system that can't be installed gives a manifest with the error, for an ERROR run."""
    call_timeout()  # refuses a bad OMH_TIMEOUT before anything is written
    conceal_urls_in_environment()
    system = order.system()
    plans = [SuitePlan(name, suite) for name, suite in order.load_suites().items()]
    timing = Timing(method=system.timing, jobs=jobs if any(p.suite.samples for p in plans) else min(jobs, len(plans)))
    profile = None
    try:
        profile = system.profile()
        applicable = [plan for plan in plans if not lacking(plan.suite.needs, profile)]
        for plan in applicable:
            plan.suite.require(profile)
        # A run that downloads a release is online anyway, and a benchmark is nothing without its data.
        online = order.invocation.system == "omnimem" and not order.invocation.binary
        for plan in applicable:
            if online or plan.suite.samples:
                try_to_fetch(plan.name, plan.suite)
        plans = plan_suites(order, profile)
        build = _install(system, plans)
    except UsageError:
        raise
    except Exception as error:
        manifest = manifests.new_manifest(order, manifests.subject_of(order, profile, None), plans, timing, ())
        manifest.error = explain(error)
        return Prepared(system, None, plans, manifest)
    subject = manifests.subject_of(order, profile, build)
    notes = [
        *profile.notes,
        *settings.notices(order.invocation.system, order.config),
        *enrichment.notices(plans, profile),
    ]
    return Prepared(system, profile, plans, manifests.new_manifest(order, subject, plans, timing, notes))


def try_to_fetch(name: str, suite: Suite) -> None:
    """Without its data, the suite's cases say what is missing."""
    try:
        suite.fetch()
    except RunError as error:
        log.warning("The data of %s could not be fetched. %s", name, error)


def _install(system: System, plans: Sequence[SuitePlan]) -> Build:
    build = system.install()
    if older := next((plan.older for plan in plans if plan.older), None):
        origin = {"version": older.profile().version, "sha256": older.install().sha256}
        return replace(build, details={**build.details, "upgraded_from": origin})
    return build
