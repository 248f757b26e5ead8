"""Runs a campaign's experiments side by side, each through the ordinary runner, on one set of workers."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...artifacts.campaigns import Outcome, run_folder
from ...artifacts.models import Manifest
from ...artifacts.reading import Run
from ...systems.budget import Budget
from ...systems.processes import supervisor
from ..driving import explain
from ..runner import Listener, Runner
from ..suite_runner import Interrupted
from ..workbench import Workbench
from ..workers import Submit, Workers, interruptible
from .planning import Step


@dataclass(frozen=True)
class _Shared(Workers):
    """Every experiment's batches go to one executor, so --jobs limits the instances of the whole campaign."""

    workers: Workers
    pool: Executor
    crowded: bool

    def submitter(self, executor: Executor, bench: Workbench, manifest: Manifest, budget: Budget) -> Submit:
        if self.crowded and manifest.timing:
            manifest.timing.jobs = self.count  # the other experiments share the cores too
        return self.workers.submitter(self.pool, bench, manifest, budget)


@dataclass(frozen=True)
class Conductor:
    folder: Path
    workers: Workers
    budget: Budget
    write_reports: Callable[[Run], object]
    listener: Callable[[str], Listener]  # for the experiment of that name
    ended: Callable[[Outcome], object]
    _turn: threading.Lock = field(default_factory=threading.Lock)

    def conduct(self, steps: Sequence[Step]) -> None:
        _install(steps)
        while steps:
            # A runner that fails outside its cases ends every child of this process, and so cuts off the other
            # experiments. By the next round nothing of them is running, and they resume.
            supervisor.aborted.clear()
            steps = self._round(steps)

    def _round(self, steps: Sequence[Step]) -> list[Step]:
        """Returns those that were cut off."""
        # On a cluster, a run divides all the money that is left among its own batches.
        at_once = 1 if self.budget.limit and type(self.workers) is not Workers else self.workers.count
        with interruptible(self.workers.executor()) as pool, interruptible(ThreadPoolExecutor(at_once)) as runs:
            shared = _Shared(self.workers.count, self.workers, pool, crowded=at_once > 1 and len(steps) > 1)
            futures = [runs.submit(self._in_turn, step, shared) for step in steps]
            for future in as_completed(futures):
                if outcome := future.result():
                    self.ended(outcome)
        return [step for step, future in zip(steps, futures, strict=True) if future.result() is None]

    def _in_turn(self, step: Step, workers: Workers) -> Outcome | None:
        with self._turn if step.takes_turns else nullcontext():
            return self._one(step, workers)

    def _one(self, step: Step, workers: Workers) -> Outcome | None:
        """None if it was cut off."""
        experiment = step.experiment
        if supervisor.aborted.is_set():
            return None
        runner = Runner(workers, self.write_reports, self.listener(experiment.name), consent=lambda _: self.budget)
        try:
            begun = run_folder(self.folder, experiment)
            run = runner.resume(begun) if begun else runner.start(step.order, self.folder)
        except Interrupted:
            return None
        except Exception as error:
            return Outcome(experiment, problem=explain(error))
        # Cut off while it was being prepared, it has ended in an ERROR that isn't its own.
        return None if run.manifest.error and supervisor.aborted.is_set() else Outcome(experiment, run)


def _install(steps: Sequence[Step]) -> None:
    """In this thread, where Ctrl-C can stop a download, and before anything is timed."""
    targets = {(each.system, each.version, each.binary): step for step in steps for each in [step.order.invocation]}
    for step in targets.values():
        with suppress(Exception):  # the runner tries again, and writes the cause into the run
            step.order.system().install()
