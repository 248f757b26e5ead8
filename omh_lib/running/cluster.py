"""Batches on a Dask cluster. A batch's records come back when it ends, so one that is run again doubles nothing."""

import logging
import socket
import threading
import uuid
from concurrent.futures import Executor, Future
from functools import lru_cache
from importlib.metadata import version
from urllib.parse import urlsplit

from ..artifacts.models import CaseCalls, Manifest, Record
from ..errors import RunError, UsageError
from ..systems.budget import Budget
from . import provenance
from .baseline import BaselineLoader
from .driving import explain
from .planning import order_of
from .preparing import prepare
from .suite_runner import SuiteRunner
from .workbench import Batch, BatchOutcome, Workbench
from .workers import Submit, Workers

_CONNECT_SECONDS = 10
_preparing, _settling = threading.Lock(), threading.Lock()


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
        try:
            _knock(address)
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(
                f"No Dask scheduler answers at {address!r} ({error}). Give an address such as tcp://127.0.0.1:8786."
            ) from None
        if not (threads := sum(self._client.nthreads().values())):
            logging.getLogger("omh").warning("The cluster has no worker yet. Start one with `dask worker %s`.", address)
        super().__init__(max(threads, 1))

    def _new_executor(self) -> Executor:
        executor: Executor = self._client.get_executor(pure=False)
        return executor

    def submitter(self, bench: Workbench, manifest: Manifest, budget: Budget) -> Submit:
        order = manifest.model_dump_json(), uuid.uuid4().hex  # a resumed run must not meet what failed last time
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
            lent[future := self._executor.submit(_work, order, batch, allowance)] = allowance
            future.add_done_callback(settle)
            return future

        return submit

    def close(self) -> None:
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


def _work(order: tuple[str, str], batch: Batch, allowance: float) -> BatchOutcome:
    """Runs on a worker."""
    found: list[tuple[Record, CaseCalls]] = []
    try:
        with _preparing:
            bench = _workbench(*order)
    except Exception as error:
        return BatchOutcome(error=f"A worker could not take part. {explain(error)}")
    outcome = bench.run(batch, Budget(allowance), lambda record, calls: found.append((record, calls)))
    outcome.undelivered = found
    return outcome


@lru_cache(maxsize=8)  # a campaign's experiments take turns
def _workbench(manifest_json: str, attempt: str) -> Workbench:
    """Each worker installs the system for itself, and has to end up with the same one."""
    manifest = Manifest.model_validate_json(manifest_json)
    if manifest.harness.version != version("omh"):
        raise RunError(f"It has omh {version('omh')}, not {manifest.harness.version}. Install the same on each.")
    prepared = prepare(order_of(manifest), jobs=1)
    if prepared.profile is None:
        raise RunError(prepared.manifest.error or "")
    if difference := provenance.difference(manifest, prepared.manifest):
        raise RunError(f"On it, {difference}. Give every machine the same files.")
    return prepared.workbench(prepared.profile, BaselineLoader(shared=True), None)
