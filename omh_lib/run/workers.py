"""Where batches run: in threads of this process. `cluster.py` has the other kind."""

from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import ClassVar

from ..artifacts.models import Manifest
from ..instances.budget import Budget
from .batch import Batch, BatchContext, BatchOutcome, run_batch
from .suite_progress import SuiteProgress

Submit = Callable[[SuiteProgress, Batch], Future[BatchOutcome]]


class Workers:
    """Threads, for `--jobs`. However many runs use them at once, no more than `count` batches do."""

    share_a_budget: ClassVar[bool] = True

    def __init__(self, count: int, executor: Executor | None = None) -> None:
        self.count = count
        self._executor = executor or ThreadPoolExecutor(count)

    def submitter(self, context: BatchContext, manifest: Manifest, budget: Budget) -> Submit:
        """How to start a batch of one run."""

        def work(suite: SuiteProgress, batch: Batch) -> BatchOutcome:
            with suite.token.in_force():
                suite.started()
                return run_batch(context, batch, budget, suite.deliver)

        return lambda suite, batch: self._executor.submit(work, suite, batch)

    def close(self) -> None:
        # Not `cancel_futures`, after which `wait` in another thread would never return.
        self._executor.shutdown(wait=False)
