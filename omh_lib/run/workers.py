"""Where batches run: in threads of this process, or on a Dask cluster. Either way, this process alone writes."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import ClassVar

from ..artifacts.models import Manifest, Summary
from ..instances.budget import Budget
from ..instances.processes import supervisor
from .attempts import explain
from .batch import Batch, BatchOutcome, Workbench
from .suite_progress import SuiteRunner, check_interrupt

Submit = Callable[[SuiteRunner, Batch], Future[BatchOutcome]]


class Workers:
    """Threads, for `--jobs`. However many runs use them at once, no more than `count` batches do."""

    share_a_budget: ClassVar[bool] = True

    def __init__(self, count: int) -> None:
        self.count = count
        self._executor = self._new_executor()

    def _new_executor(self) -> Executor:
        return ThreadPoolExecutor(self.count)

    def submitter(self, bench: Workbench, manifest: Manifest, budget: Budget) -> Submit:
        def work(suite: SuiteRunner, batch: Batch) -> BatchOutcome:
            check_interrupt()
            suite.started()
            return bench.run(batch, budget, suite.deliver)

        return lambda suite, batch: self._executor.submit(work, suite, batch)

    def drain(self) -> None:
        """Returns when no batch is running."""
        self._executor.shutdown()
        self._executor = self._new_executor()

    def close(self) -> None:
        # Not `cancel_futures`, after which `wait` in another thread would never return.
        self._executor.shutdown(wait=False)


@contextmanager
def aborting() -> Iterator[None]:
    """Whatever ends the block early also ends the children that other threads wait on."""
    try:
        yield
    except BaseException:
        supervisor.abort()
        raise


@contextmanager
def side_by_side(count: int) -> Iterator[Executor]:
    """Threads for whole runs."""
    executor = ThreadPoolExecutor(count)
    try:
        with aborting():
            yield executor
    finally:
        executor.shutdown(wait=False, cancel_futures=True)


def run_suites(suites: Sequence[SuiteRunner], submit: Submit) -> Iterator[Summary]:
    """Yields each suite's summary as its last batch ends."""
    running: dict[Future[BatchOutcome], SuiteRunner] = {}

    def launch(suite: SuiteRunner, batches: Sequence[Batch]) -> Iterator[Summary]:
        running.update({submit(suite, batch): suite for batch in batches})
        if not any(each is suite for each in running.values()):
            suite.started()
            yield suite.summary()

    try:
        for suite in suites:
            yield from launch(suite, suite.first_batches())
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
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
