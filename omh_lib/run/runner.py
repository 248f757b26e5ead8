"""Takes a spec to a finished run folder: a new run, one that was cut off, or many side by side."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ..artifacts import totals
from ..artifacts.models import Manifest, Resume, Summary, now
from ..artifacts.reader import Run, read_manifest
from ..artifacts.writer import RunWriter, as_stored
from ..errors import RunError, UsageError
from ..instances.budget import Budget
from ..instances.cancel import CancelToken
from . import manifests
from .attempts import explain
from .baseline import BaselineLoader
from .batch import Batch, BatchContext, BatchOutcome
from .estimates import estimates
from .kept_stores import place_for
from .plan import Done, Plan, SuitePlan, make_suites, make_system, plan
from .records import summarise
from .spec import RunSpec
from .suite import Estimate
from .suite_progress import SuiteProgress
from .workers import Submit, Workers

# A Ctrl-C that lands on another thread doesn't wake the main one, which alone can act on it.
_WAKE_SECONDS = 0.2


class Listener:
    """Hears how a run is going. `progressed` is called from the suites' threads."""

    def opened(self, folder: Path, manifest: Manifest, suites: Sequence[SuitePlan]) -> None: ...

    def progressed(self, suite: str, done: int) -> None: ...

    def ended(self, summary: Summary) -> None: ...


@dataclass(frozen=True, eq=False)
class Job:
    spec: RunSpec
    results: Path  # where a new run's folder is made
    resume: Path | None = None  # the folder of the run to carry on
    listener: Listener = field(default_factory=Listener)
    alone: bool = False  # it never overlaps another such job, as when both need one fixed port
    token: CancelToken = field(default_factory=CancelToken)


@dataclass(frozen=True)
class _Prepared:
    plan: Plan | None  # None if the system could not be installed; the manifest then has the error
    suites: Sequence[SuitePlan]
    manifest: Manifest


@dataclass(frozen=True)
class Runner:
    workers: Workers
    # Called before the manifest is finished, so that a finished run always has its reports.
    write_reports: Callable[[Run], object]
    # Is shown the estimates before anything is written, and says what may be spent.
    consent: Callable[[Mapping[str, Estimate]], Budget] = field(default=lambda _: Budget())
    loader: BaselineLoader | None = None  # for several runs that start from one loaded baseline
    shares_cores: bool = False  # with other runs, so that even a single suite is timed beside others

    def run(self, job: Job) -> Run:
        """Whatever ends it early also ends its processes, and no other run's."""
        try:
            with job.token.in_force():
                return self._resume(job, job.resume) if job.resume else self._start(job)
        except BaseException:
            job.token.cancel()
            raise

    def run_many(
        self, jobs: Sequence[Job], ended: Callable[[Job, Run | Exception], object], *, at_once: int | None = None
    ) -> None:
        """Runs jobs side by side, and calls `ended` in this thread with each one's run or error."""
        at_once, turn = at_once or self.workers.count, threading.Lock()
        runner = replace(self, shares_cores=at_once > 1 and len(jobs) > 1)

        def run(job: Job) -> Run | Exception:
            try:
                with turn if job.alone else nullcontext():
                    return runner.run(job)
            except Exception as error:
                return error

        # Here, where Ctrl-C can stop a download, and before anything is timed.
        builds = {(each.spec.system, each.spec.version, each.spec.binary, each.spec.source): each for each in jobs}
        for job in builds.values():
            with suppress(Exception):  # the run tries again, and records the cause
                make_system(job.spec).install()
        pool = ThreadPoolExecutor(at_once)
        try:
            running = {pool.submit(run, job): job for job in jobs}
            while running:
                for future in wait(running, _WAKE_SECONDS, FIRST_COMPLETED).done:
                    ended(running.pop(future), future.result())
        finally:
            for job in jobs:
                job.token.cancel()
            pool.shutdown(wait=False, cancel_futures=True)

    def _prepare(self, spec: RunSpec) -> _Prepared:
        """Raises UsageError. Any other error becomes an ERROR run."""
        planned = None
        try:
            planned = plan(spec)
            prepared = _Prepared(planned, planned.suites, manifests.install(planned))
        except UsageError:
            raise
        except Exception as error:
            suites = planned.suites if planned else [SuitePlan(*each) for each in make_suites(spec).items()]
            profile = planned.profile if planned else None
            prepared = _Prepared(None, suites, manifests.not_installed(spec, profile, suites, explain(error)))
        if timing := prepared.manifest.timing:
            spread = self.shares_cores or any(each.suite.samples for each in prepared.suites)
            timing.jobs = self.workers.count if spread else min(self.workers.count, len(spec.suites))
        return prepared

    def _start(self, job: Job) -> Run:
        prepared = self._prepare(job.spec)
        budget = self.consent(estimates(prepared.plan) if prepared.plan else {})
        job.token.check()
        with RunWriter.create(job.results, prepared.manifest) as writer:
            return self._finish(job, prepared, writer, budget)

    def _resume(self, job: Job, folder: Path) -> Run:
        with RunWriter(folder) as writer:
            before, prepared = read_manifest(folder), self._prepare(job.spec)
            unfinished = [suite for suite in before.suites if not writer.finished_summary(suite)]
            errors = {suite: error for suite in unfinished if (error := writer.error_of(suite) or before.error)}
            done: Done = partial(_recorded_ids, writer)
            if before.error:  # nothing ran, so there is nothing to differ from
                manifest = prepared.manifest.model_copy(
                    update={"started_at": before.started_at, "resumes": before.resumes}
                )
            elif prepared.manifest.error:
                raise RunError(prepared.manifest.error)
            else:
                manifests.require_same(before, prepared.manifest)
                manifests.require_same_cases([each for each in prepared.suites if each.name in unfinished], done)
                manifest = before
            left = prepared.plan and replace(prepared.plan, suites=[s for s in prepared.suites if s.name in unfinished])
            budget = self.consent(estimates(left, done) if left else {})
            job.token.check()
            if unfinished:
                manifest.finished_at = None
                manifest.resumes = [*manifest.resumes, Resume(at=now(), errors=errors)]
                if manifest.inputs is not None:  # data that was missing may have been fetched since
                    fetched = prepared.manifest.inputs or {}
                    manifest.inputs |= {suite: fetched[suite] for suite in unfinished if suite in fetched}
                writer.write_manifest(manifest)
            writer.remove_drafts()
            return self._finish(job, _Prepared(left, prepared.suites, manifest), writer, budget)

    def _finish(self, job: Job, prepared: _Prepared, writer: RunWriter, budget: Budget) -> Run:
        manifest, ended = prepared.manifest, {}
        job.listener.opened(writer.folder, manifest, prepared.suites)
        for summary in self._summaries(job, prepared, writer, budget):
            job.listener.ended(summary)
            ended[summary.suite] = as_stored(summary)
        summaries = {suite.name: ended[suite.name] for suite in prepared.suites}
        verdict = totals.verdict(list(summaries.values()))
        writer.write_verdict(verdict)
        manifest.finished_at = manifest.finished_at or now()
        run = Run(writer.folder, as_stored(manifest), verdict, summaries)
        self.write_reports(run)
        writer.write_manifest(manifest)
        return run

    def _summaries(self, job: Job, prepared: _Prepared, writer: RunWriter, budget: Budget) -> Iterator[Summary]:
        if (planned := prepared.plan) is None:
            for suite in prepared.suites:
                summary = summarise(suite, None, [], fixtures={}, extra={}, notes=[], error=prepared.manifest.error)
                writer.write_summary(summary)
                yield summary
            return
        yield from filter(None, [writer.finished_summary(suite.name) for suite in prepared.suites])
        loading = [suite for suite in planned.suites if suite.suite.store == "baseline"]
        order = list(planned.suites)
        if self.workers.count > 1:  # while one suite loads the baseline, the other cores go to those that don't wait
            order = [*loading[:1], *(suite for suite in order if suite.suite.store != "baseline"), *loading[1:]]
        shared = len([each for each in loading if each.runnable(planned.profile)]) > 1
        loader = self.loader or BaselineLoader(shared=shared, kept=place_for(planned.system, prepared.manifest))
        submit = self.workers.submitter(BatchContext(planned, loader, writer.folder), prepared.manifest, budget)
        progress = [
            SuiteProgress(
                suite, planned.profile, writer, job.spec.strict, job.token, partial(job.listener.progressed, suite.name)
            )
            for suite in order
        ]
        yield from _run_suites(progress, submit)


def _recorded_ids(writer: RunWriter, suite: str) -> set[str]:
    return {record.case_id for record in writer.standing(suite)}


def _run_suites(suites: Sequence[SuiteProgress], submit: Submit) -> Iterator[Summary]:
    """Yields each suite's summary as its last batch ends."""
    running: dict[Future[BatchOutcome], SuiteProgress] = {}

    def launch(suite: SuiteProgress, batches: Sequence[Batch]) -> Iterator[Summary]:
        running.update({submit(suite, batch): suite for batch in batches})
        if not any(each is suite for each in running.values()):
            suite.started()
            yield suite.summary()

    try:
        for suite in suites:
            yield from launch(suite, suite.first_batches())
        while running:
            for future in wait(running, _WAKE_SECONDS, FIRST_COMPLETED).done:
                suite = running.pop(future)
                yield from launch(suite, suite.next_batches(_outcome(future)))
    finally:
        for future in running:
            future.cancel()


def _outcome(future: Future[BatchOutcome]) -> BatchOutcome:
    try:
        return future.result()
    except CancelledError:  # by Dask
        return BatchOutcome(error="The cluster's scheduler has gone. Start it again, and carry on with --resume.")
    except Exception as error:  # no folder for the instance, say
        return BatchOutcome(error=explain(error))
