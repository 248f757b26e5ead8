"""Where batches run: in threads of this process, or on a Dask cluster. Either way, this process alone writes."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass

from ..artifacts.models import Manifest, Summary
from ..systems.budget import Budget
from ..systems.processes import supervisor
from .driving import explain
from .suite_runner import SuiteRunner
from .workbench import Batch, BatchOutcome, Workbench

Submit = Callable[[SuiteRunner, Batch], Future[BatchOutcome]]


@dataclass(frozen=True)
class Workers:
    """Threads, for `--jobs`."""

    count: int

    def executor(self) -> Executor:
        return ThreadPoolExecutor(self.count)

    def submitter(self, executor: Executor, bench: Workbench, manifest: Manifest, budget: Budget) -> Submit:
        def work(suite: SuiteRunner, batch: Batch) -> BatchOutcome:
            suite.started()
            return bench.run(batch, budget, suite.deliver)

        return lambda suite, batch: executor.submit(work, suite, batch)

    def close(self) -> None:
        pass


@contextmanager
def interruptible(executor: Executor) -> Iterator[Executor]:
    """Whatever ends the block early also ends the children that the executor's threads wait on."""
    try:
        yield executor
    except BaseException:
        supervisor.abort()
        if isinstance(executor, ThreadPoolExecutor):  # Dask's has no such argument, and always cancels
            executor.shutdown(wait=False, cancel_futures=True)
        else:
            executor.shutdown(wait=False)
        raise
    executor.shutdown()


def run_suites(suites: Sequence[SuiteRunner], submit: Submit) -> Iterator[Summary]:
    """Yields each suite's summary as its last batch ends."""
    running: dict[Future[BatchOutcome], SuiteRunner] = {}
    unfinished: Counter[str] = Counter()

    def launch(suite: SuiteRunner, batches: Sequence[Batch]) -> Iterator[Summary]:
        running.update({submit(suite, batch): suite for batch in batches})
        unfinished[suite.plan.name] += len(batches)
        if not unfinished[suite.plan.name]:
            suite.started()
            yield suite.summary()

    try:
        for suite in suites:
            yield from launch(suite, suite.first_batches())
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                suite = running.pop(future)
                unfinished[suite.plan.name] -= 1
                yield from launch(suite, suite.next_batches(_outcome(future)))
    finally:
        for future in running:
            future.cancel()


def _outcome(future: Future[BatchOutcome]) -> BatchOutcome:
    try:
        return future.result()
    except Exception as error:  # no folder for the instance, say, or a cluster that has gone
        return BatchOutcome(error=explain(error))
