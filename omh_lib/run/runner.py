"""Runs an order from start to finish, or carries on with one that was cut off."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ..artifacts import totals
from ..artifacts.models import Manifest, Resume, Summary, now
from ..artifacts.reader import Run, read_manifest
from ..artifacts.writer import RunWriter, as_stored
from ..errors import RunError
from ..instances.budget import Budget
from ..instances.system import Profile
from . import enrichment, manifests
from .baseline import BaselineLoader
from .plan import Prepared, prepare
from .records import summarise
from .spec import Order, SuitePlan, estimates, order_of
from .suite import Estimate
from .suite_progress import SuiteRunner
from .workers import Workers, aborting, run_suites


def costs(
    plans: Sequence[SuitePlan], profile: Profile, done: Callable[[str], Collection[str]] = lambda _: ()
) -> dict[str, Estimate]:
    """Everything that the cases still to run will spend: by suite, and on enrichment."""
    enriched = enrichment.estimate(plans, profile, done)
    return estimates(plans, profile, done) | ({"Enrichment": enriched} if enriched else {})


class Listener:
    """Hears how a run is going. `progressed` is called from the suites' threads."""

    def opened(self, folder: Path, manifest: Manifest, plans: Sequence[SuitePlan]) -> None: ...

    def progressed(self, suite: str, done: int) -> None: ...

    def ended(self, summary: Summary) -> None: ...


@dataclass(frozen=True)
class Runner:
    workers: Workers
    # Called before the manifest is finished, so that a finished run always has its reports.
    write_reports: Callable[[Run], object]
    listener: Listener = field(default_factory=Listener)
    # For several runs that start from one loaded baseline.
    loader: BaselineLoader | None = None
    # Is shown each suite's estimate before anything is written, and says what may be spent.
    consent: Callable[[Mapping[str, Estimate]], Budget] = field(default=lambda _: Budget())
    # Other runs use the workers too, so even a single suite is timed on shared cores.
    crowded: bool = False

    def start(self, order: Order, results: Path) -> Run:
        prepared = prepare(order, jobs=self.workers.count)
        budget = self._budget(prepared, order.suites, lambda _: ())
        with RunWriter.create(results, prepared.manifest) as writer:
            return self._finish(prepared, prepared.manifest, writer, budget)

    def resume(self, folder: Path, config: Mapping[str, str] | None = None) -> Run:
        """`config` gives the values again that the manifest holds as digests."""
        with RunWriter(folder) as writer:
            manifest = read_manifest(folder)
            prepared = prepare(order_of(manifest, config), jobs=self.workers.count)
            unfinished = [suite for suite in manifest.suites if not writer.finished_summary(suite)]
            errors = {suite: error for suite in unfinished if (error := writer.error_of(suite) or manifest.error)}
            if manifest.error:  # nothing ran, so there is nothing to differ from
                kept = {"started_at": manifest.started_at, "resumes": manifest.resumes}
                manifest = prepared.manifest.model_copy(update=kept)
            elif prepared.manifest.error:
                raise RunError(prepared.manifest.error)
            else:
                manifests.require_same(manifest, prepared.manifest)
                manifests.require_same_cases(writer, prepared.plans)
            budget = self._budget(prepared, unfinished, lambda suite: {each.case_id for each in writer.standing(suite)})
            if unfinished:
                manifest.finished_at = None
                manifest.resumes = [*manifest.resumes, Resume(at=now(), errors=errors)]
                if manifest.inputs is not None:
                    fetched = prepared.manifest.inputs or {}
                    manifest.inputs |= {suite: fetched[suite] for suite in unfinished if suite in fetched}
                writer.write_manifest(manifest)
            writer.remove_drafts()
            return self._finish(prepared, manifest, writer, budget)

    def _budget(self, prepared: Prepared, suites: Sequence[str], done: Callable[[str], Collection[str]]) -> Budget:
        if prepared.profile is None:
            return self.consent({})
        return self.consent(costs([plan for plan in prepared.plans if plan.name in suites], prepared.profile, done))

    def _finish(self, prepared: Prepared, manifest: Manifest, writer: RunWriter, budget: Budget) -> Run:
        if self.crowded and manifest.timing:
            manifest.timing.jobs = self.workers.count
        self.listener.opened(writer.folder, manifest, prepared.plans)
        ended = {}
        with aborting():
            for summary in self._summaries(prepared, manifest, writer, budget):
                self.listener.ended(summary)
                ended[summary.suite] = summary
        summaries = {plan.name: as_stored(ended[plan.name]) for plan in prepared.plans}
        verdict = totals.verdict(list(summaries.values()))
        writer.write_verdict(verdict)
        manifest.finished_at = manifest.finished_at or now()
        run = Run(writer.folder, as_stored(manifest), verdict, summaries)
        self.write_reports(run)
        writer.write_manifest(manifest)
        return run

    def _summaries(
        self, prepared: Prepared, manifest: Manifest, writer: RunWriter, budget: Budget
    ) -> Iterator[Summary]:
        if (profile := prepared.profile) is None:
            for plan in prepared.plans:
                summary = summarise(plan, None, [], fixtures={}, extra={}, notes=[], error=prepared.manifest.error)
                writer.write_summary(summary)
                yield summary
            return
        finished = {plan.name: writer.finished_summary(plan.name) for plan in prepared.plans}
        yield from filter(None, finished.values())
        strict = bool(manifest.invocation and manifest.invocation.strict)
        left = replace(prepared, plans=[plan for plan in prepared.plans if not finished[plan.name]])
        suites = [
            SuiteRunner(plan, profile, writer, strict, partial(self.listener.progressed, plan.name))
            for plan in self._starting_order(left.plans)
        ]
        bench = left.workbench(profile, self.loader, writer.folder)
        yield from run_suites(suites, self.workers.submitter(bench, manifest, budget))

    def _starting_order(self, plans: Sequence[SuitePlan]) -> list[SuitePlan]:
        """While one suite loads the baseline, the other cores go to suites that don't wait for it."""
        if self.workers.count == 1:
            return list(plans)
        loading = [plan for plan in plans if plan.suite.store == "baseline"]
        return [*loading[:1], *(plan for plan in plans if plan.suite.store != "baseline"), *loading[1:]]
