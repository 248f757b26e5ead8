"""Batches on a Dask cluster. A batch's records come back when it ends, so one that is run again doubles nothing."""

import logging
import socket
import threading
from concurrent.futures import CancelledError, Executor, Future
from contextlib import suppress
from urllib.parse import urlsplit

from ..artifacts.models import Manifest
from ..errors import UsageError
from ..instances.budget import Budget
from .assignment import Assignment, work
from .batch import Batch, BatchOutcome, Workbench
from .suite_progress import SuiteRunner
from .workers import Submit, Workers

_CONNECT_SECONDS = 10
_WATCH_SECONDS = 2
_settling = threading.Lock()
log = logging.getLogger("omh")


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
            _knock(address)
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(
                f"No Dask scheduler answers at {address!r} ({error}). Give an address such as tcp://127.0.0.1:8786."
            ) from None
        super().__init__(max(sum(self._client.nthreads().values()), 1))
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

    def _new_executor(self) -> Executor:
        executor: Executor = self._client.get_executor(pure=False)
        return executor

    def submitter(self, bench: Workbench, manifest: Manifest, budget: Budget) -> Submit:
        assignment = Assignment.of(bench, manifest)
        unsent = {name: len(plan.cases) for name, plan in bench.plans.items() if plan.suite.samples}
        lent: dict[Future[BatchOutcome], float] = {}

        def settle(done: Future[BatchOutcome]) -> None:
            with _settling:
                if (allowance := lent.pop(done, None)) is not None:
                    budget.correct(allowance, _spent(done, allowance))

        def submit(suite: SuiteRunner, batch: Batch) -> Future[BatchOutcome]:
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


def _knock(address: str) -> None:
    """Dask retries a dead address until its timeout, and hangs at exit after a malformed one."""
    parts = urlsplit(address if "://" in address else f"tcp://{address}")
    if parts.scheme not in ("tcp", "tls") or not parts.hostname or not parts.port:
        raise ValueError("that is not tcp://HOST:PORT or tls://HOST:PORT")
    socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()


def _spent(future: Future[BatchOutcome], allowance: float) -> float:
    if future.cancelled() or future.exception():
        return allowance
    outcome = future.result()
    return sum((each.cost_usd or 0 for each, _ in outcome.undelivered), outcome.extra.get("fixtures_cost_usd", 0.0))
