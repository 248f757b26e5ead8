"""Runs a campaign's experiments side by side, each through the ordinary runner, on one set of workers."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import as_completed
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from omh_lib.artifacts.reader import Run
from omh_lib.instances.budget import Budget
from omh_lib.instances.processes import supervisor
from omh_lib.run.attempts import explain
from omh_lib.run.runner import Listener, Runner
from omh_lib.run.suite_progress import Interrupted
from omh_lib.run.workers import Workers, side_by_side

from .folder import Outcome, run_folder
from .steps import Step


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
            self.workers.drain()

    def _round(self, steps: Sequence[Step]) -> list[Step]:
        """Returns those that were cut off."""
        at_once = 1 if self.budget.limit and not self.workers.share_a_budget else self.workers.count
        with side_by_side(at_once) as runs:
            futures = [runs.submit(self._in_turn, step, crowded=at_once > 1 and len(steps) > 1) for step in steps]
            for future in as_completed(futures):
                if outcome := future.result():
                    self.ended(outcome)
        return [step for step, future in zip(steps, futures, strict=True) if future.result() is None]

    def _in_turn(self, step: Step, *, crowded: bool) -> Outcome | None:
        with self._turn if step.takes_turns else nullcontext():
            return self._one(step, crowded)

    def _one(self, step: Step, crowded: bool) -> Outcome | None:
        """None if it was cut off."""
        experiment = step.experiment
        if supervisor.aborted.is_set():
            return None
        listener = self.listener(experiment.name)
        runner = Runner(self.workers, self.write_reports, listener, consent=lambda _: self.budget, crowded=crowded)
        try:
            begun = run_folder(self.folder, experiment)
            run = runner.resume(begun, step.config) if begun else runner.start(step.order, self.folder)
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
