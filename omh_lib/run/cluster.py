"""Batches on a Dask cluster. A batch's records come back when it ends, so one that is run again doubles nothing."""

import logging
import socket
import threading
import uuid
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self
from urllib.parse import urlsplit

from ..artifacts.models import CaseCalls, Manifest, Record
from ..errors import RunError, UsageError
from ..instances.budget import Budget
from . import contents, manifests
from .attempts import explain
from .baseline import BaselineLoader
from .batch import Batch, BatchContext, BatchOutcome, run_batch
from .gaps import Gap
from .plan import Plan, make_suites, plan
from .spec import spec_of
from .suite_progress import SuiteProgress
from .workers import Submit, Workers

_CONNECT_SECONDS = 10
_WATCH_SECONDS = 2
_preparing = threading.Lock()
_settling = threading.Lock()
log = logging.getLogger("omh")


@dataclass(frozen=True)
class Assignment:
    """What a worker is told about a run."""

    manifest_json: str
    config: tuple[tuple[str, str], ...] = field(repr=False)  # the manifest has only digests of some values
    code_sha256: str
    gaps: tuple[Gap, ...]  # the run's own, since a worker's might excuse more
    with_data: tuple[str, ...]  # the suites that lack no data where the run began
    attempt: str = field(default_factory=lambda: uuid.uuid4().hex)  # a resumed run must not meet what failed last time

    @classmethod
    def of(cls, planned: Plan, manifest: Manifest) -> Self:
        suites = [suite for suite in planned.suites if suite.runnable(planned.profile)]
        gaps = tuple(gap for suite in suites for gap in suite.gaps)
        with_data = tuple(suite.name for suite in suites if not suite.missing_data)
        config = tuple(planned.spec.config.items())
        return cls(manifest.model_dump_json(), config, contents.code_sha256(), gaps, with_data)


def work(assignment: Assignment, batch: Batch, allowance: float) -> BatchOutcome:
    """Runs a batch on a worker."""
    found: list[tuple[Record, CaseCalls]] = []
    try:
        with _preparing:
            context = _context(assignment)
        _require_cases(context.plan, batch)
    except Exception as error:
        return BatchOutcome(error=f"A worker could not take part. {explain(error)}")
    outcome = run_batch(context, batch, Budget(allowance), lambda record, calls: found.append((record, calls)))
    outcome.undelivered = found
    return outcome


@lru_cache(maxsize=8)  # a campaign's experiments take turns
def _context(assignment: Assignment) -> BatchContext:
    """Installs the system on this worker, which has to end up with the same test."""
    if assignment.code_sha256 != contents.code_sha256():
        raise RunError("Its omh has other code than yours. Install the same on each machine, and restart the workers.")
    manifest = Manifest.model_validate_json(assignment.manifest_json)
    spec = spec_of(manifest, dict(assignment.config))
    for name, suite in make_suites(spec).items():
        if name in assignment.with_data:
            suite.fetch()
    planned = plan(spec)
    if difference := manifests.difference(manifest, manifests.install(planned)):
        raise RunError(f"Its test differs from the run's: {difference}. Give every machine the same files.")
    suites = [replace(each, gaps=[gap for gap in assignment.gaps if gap.suite == each.name]) for each in planned.suites]
    return BatchContext(replace(planned, suites=suites), BaselineLoader(shared=True))


def _require_cases(planned: Plan, batch: Batch) -> None:
    known = {case.id for each in planned.suites if each.name == batch.suite for case in each.runnable(planned.profile)}
    if unknown := [case_id for case_id in batch.case_ids if case_id not in known]:
        raise RunError(f"Its {batch.suite} has no case {unknown[0]}. Give every machine the same files.")


class Cluster(Workers):
    share_a_budget = False  # a run divides all the money that is left among its own batches

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise UsageError(
                "--scheduler needs Dask. Install omh's `cluster` extra; in a checkout, "
                "`.venv/bin/pip install -e '.[cluster]'`."
            ) from None
        for name in ("distributed", "distributed.client"):  # they log tracebacks of what the run reports
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            _probe_address(address)
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(
                f"No Dask scheduler answers at {address!r} ({error}). Give an address such as tcp://127.0.0.1:8786."
            ) from None
        super().__init__(max(sum(self._client.nthreads().values()), 1), self._client.get_executor(pure=False))
        self._closed = threading.Event()
        threading.Thread(target=self._watch, args=[address], daemon=True).start()

    def _watch(self, address: str) -> None:
        """Batches wait for a worker for as long as it takes, which must not happen in silence."""
        had_workers = True
        with suppress(Exception):  # the batches report a scheduler that has gone
            while not self._closed.is_set():
                if not (workers := self._client.nthreads()) and had_workers:
                    log.warning(
                        "The cluster has no worker, so the run waits. Start one with `dask worker %s`.", address
                    )
                had_workers = bool(workers)
                self._closed.wait(_WATCH_SECONDS)

    def submitter(self, context: BatchContext, manifest: Manifest, budget: Budget) -> Submit:
        assignment = Assignment.of(context.plan, manifest)
        has_model = context.plan.system.chat_model is not None
        unsent = {each.name: len(each.cases) for each in context.plan.suites if each.suite.samples or has_model}
        lent: dict[Future[BatchOutcome], float] = {}

        def settle(done: Future[BatchOutcome]) -> None:
            with _settling:
                if (allowance := lent.pop(done, None)) is not None:
                    budget.correct(allowance, _spent(done, allowance))

        def submit(suite: SuiteProgress, batch: Batch) -> Future[BatchOutcome]:
            """Workers can't share a budget, so each batch is lent its cases' part of what is left."""
            for done in filter(Future.done, list(lent)):  # its callback may not have run yet
                settle(done)
            if batch.fixtures_first and batch.suite in unsent:
                unsent[batch.suite] = suite.waiting
            allowance = 0.0
            if waiting := unsent.get(batch.suite):
                # The fixtures run before their suite's cases, and so may borrow all of those cases' part.
                allowance = (budget.limit - budget.committed) * (len(batch.case_ids) or waiting) / sum(unsent.values())
                unsent[batch.suite] -= len(batch.case_ids)
            budget.correct(0, allowance)
            suite.started()
            lent[future := self._send(assignment, batch, allowance)] = allowance
            future.add_done_callback(settle)
            return future

        return submit

    def _send(self, assignment: Assignment, batch: Batch, allowance: float) -> Future[BatchOutcome]:
        if self._client.status == "running":
            return self._executor.submit(work, assignment, batch, allowance)
        lost: Future[BatchOutcome] = Future()
        lost.set_exception(CancelledError())
        return lost

    def close(self) -> None:
        self._closed.set()
        super().close()
        self._client.close()


def _probe_address(address: str) -> None:
    """Connects once. Dask retries a dead address until its timeout, and hangs at exit after a malformed one."""
    parts = urlsplit(address if "://" in address else f"tcp://{address}")
    if parts.scheme not in ("tcp", "tls") or not parts.hostname or not parts.port:
        raise ValueError("that is not tcp://HOST:PORT or tls://HOST:PORT")
    socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()


def _spent(future: Future[BatchOutcome], allowance: float) -> float:
    if future.cancelled() or future.exception():
        return allowance
    outcome = future.result()
    return sum((each.cost_usd or 0 for each, _ in outcome.undelivered), outcome.extra.get("fixtures_cost_usd", 0.0))
