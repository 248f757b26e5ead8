"""Runs an order from start to finish, or carries on with one that was cut off."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ..artifacts import totals
from ..artifacts.models import Manifest, Summary, Timing, now
from ..artifacts.reading import Run, read_manifest
from ..artifacts.writing import RunWriter
from ..errors import RunError, UsageError
from ..systems.processes import supervisor
from ..systems.sandbox import call_timeout
from ..systems.system import Build, Profile, System
from . import provenance, registry
from .baseline import BaselineLoader
from .driving import explain
from .enrichment import Proof, estimate
from .planning import Order, SuitePlan, plan_suites
from .recording import summarise
from .suite_runner import SuiteRunner

log = logging.getLogger("omh")


class Listener:
    """Hears how a run is going. All but `opened` are called from the suites' threads."""

    def opened(self, folder: Path, manifest: Manifest, plans: Sequence[SuitePlan]) -> None: ...

    def progressed(self, suite: str, done: int) -> None: ...

    def ended(self, summary: Summary) -> None: ...


@dataclass(frozen=True)
class _Prepared:
    system: System
    profile: Profile | None  # None if the system could not be installed
    plans: Sequence[SuitePlan]
    manifest: Manifest
    proof: Proof = field(default_factory=Proof)


@dataclass(frozen=True)
class Runner:
    jobs: int
    # Called before the manifest is finished, so that a finished run always has its reports.
    write_reports: Callable[[Run], object]
    listener: Listener = field(default_factory=Listener)
    # For several runs that start from one loaded baseline.
    loader: BaselineLoader | None = None

    def start(self, order: Order, results: Path) -> Run:
        prepared = self._prepare(order)
        with RunWriter.create(results, prepared.manifest) as writer:
            return self._finish(prepared, prepared.manifest, writer)

    def resume(self, folder: Path) -> Run:
        with RunWriter(folder) as writer:
            manifest = read_manifest(folder)
            prepared = self._prepare(order_of(manifest))
            if manifest.error:  # nothing ran, so there is nothing to differ from
                manifest = prepared.manifest.model_copy(update={"started_at": manifest.started_at})
            elif prepared.manifest.error:
                raise RunError(prepared.manifest.error)
            else:
                provenance.require_same(manifest, prepared.manifest)
                provenance.require_same_cases(writer, prepared.plans)
            if not all(writer.finished_summary(suite) for suite in manifest.suites):
                manifest.finished_at = None
                writer.write_manifest(manifest)
            writer.remove_drafts()
            return self._finish(prepared, manifest, writer)

    def _prepare(self, order: Order) -> _Prepared:
        call_timeout()  # refuses a bad OMH_TIMEOUT before anything is written
        system = order.system()
        plans = [SuitePlan(name, registry.load_suite(name)) for name in order.suites]
        timing = Timing(method=system.timing, jobs=min(self.jobs, len(plans)))
        profile = None
        try:
            profile = system.profile()
            if order.invocation.system == "omnimem" and not order.invocation.binary:
                _fetch_data(plans)
            plans = plan_suites(order, profile)
            build = _install(system, plans)
        except UsageError:
            raise
        except Exception as error:
            manifest = provenance.new_manifest(order, provenance.subject_of(order, profile, None), plans, timing, ())
            manifest.error = explain(error)
            return _Prepared(system, None, plans, manifest)
        subject = provenance.subject_of(order, profile, build)
        notes = [*profile.notes, *estimate(plans, profile)]
        return _Prepared(system, profile, plans, provenance.new_manifest(order, subject, plans, timing, notes))

    def _finish(self, prepared: _Prepared, manifest: Manifest, writer: RunWriter) -> Run:
        self.listener.opened(writer.folder, manifest, prepared.plans)
        loader = self.loader or BaselineLoader(shared=_baseline_users(prepared) > 1)
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                running = {
                    plan.name: pool.submit(self._run_suite, prepared, loader, writer, plan)
                    for plan in self._starting_order(prepared.plans)
                }
                summaries = [running[plan.name].result() for plan in prepared.plans]
            except BaseException:
                supervisor.abort()
                pool.shutdown(wait=False, cancel_futures=True)
                raise
        verdict = totals.verdict(summaries)
        writer.write_verdict(verdict)
        manifest.finished_at = manifest.finished_at or now()
        run = Run(writer.folder, manifest, verdict, {summary.suite: summary for summary in summaries})
        self.write_reports(run)
        writer.write_manifest(manifest)
        return run

    def _starting_order(self, plans: Sequence[SuitePlan]) -> list[SuitePlan]:
        """While the first suite loads the baseline, the other cores go to suites that don't wait for it."""
        return [*plans[:1], *sorted(plans[1:], key=lambda plan: self.jobs > 1 and plan.suite.store == "baseline")]

    def _run_suite(self, prepared: _Prepared, loader: BaselineLoader, writer: RunWriter, plan: SuitePlan) -> Summary:
        if prepared.profile is None:
            summary = summarise(plan, None, [], fixtures={}, extra={}, notes=[], error=prepared.manifest.error)
            writer.write_summary(summary)
        else:
            strict = bool(prepared.manifest.invocation and prepared.manifest.invocation.strict)
            progress = partial(self.listener.progressed, plan.name)
            runner = SuiteRunner(
                plan, prepared.system, prepared.profile, loader, writer, strict, progress, prepared.proof
            )
            summary = writer.finished_summary(plan.name) or runner.run()
        self.listener.ended(summary)
        return summary


def order_of(manifest: Manifest) -> Order:
    if manifest.invocation is None:
        raise UsageError(f"The run {manifest.name} was written by the original harness. Start a new run.")
    return Order(manifest.name, manifest.suites, manifest.invocation, manifest.config, manifest.enrichment)


def _baseline_users(prepared: _Prepared) -> int:
    profile = prepared.profile
    plans = [plan for plan in prepared.plans if plan.suite.store == "baseline"]
    return sum(bool(plan.runnable(profile, plan.cases)) for plan in plans) if profile else 0


def _fetch_data(plans: Sequence[SuitePlan]) -> None:
    """A run that downloads a release is online anyway, so it fetches its suites' data too."""
    for plan in plans:
        try:
            plan.suite.fetch()
        except RunError as error:
            log.warning("The data of %s could not be fetched. %s", plan.name, error)


def _install(system: System, plans: Sequence[SuitePlan]) -> Build:
    build = system.install()
    if older := next((plan.older for plan in plans if plan.older), None):
        origin = {"version": older.profile().version, "sha256": older.install().sha256}
        return replace(build, details={**build.details, "upgraded_from": origin})
    return build
