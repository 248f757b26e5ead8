"""Tries each release or commit at most once in a command, and shows how that went."""

from dataclasses import dataclass, field
from pathlib import Path

from omh_lib.artifacts.reader import Run
from omh_lib.cli.console import say, shown
from omh_lib.common.excerpts import clip
from omh_lib.common.text import plural
from omh_lib.errors import RunError, UsageError
from omh_lib.reports import wording
from omh_lib.run.plan import plan, subject_name
from omh_lib.run.runner import Runner

from .history import History
from .outcome import Outcome
from .runs import run_once
from .spending import Spending


def check_plan(history: History, version: str) -> None:
    """Raises UsageError if the driver refuses this release, or the test has no meaning for it."""
    try:
        plan(history.at(version), fetch=False)
    except RunError:  # its run records the cause
        return


@dataclass(frozen=True)
class Trials:
    history: History
    runs: int  # that a pass takes
    folder: Path
    runner: Runner
    spending: Spending
    _outcomes: dict[str, Outcome] = field(default_factory=dict)

    def outcome(self, version: str) -> Outcome:
        if version not in self._outcomes:
            outcome = self._outcomes[version] = self._try(version)
            if outcome.problem:
                say(f"{version}: no verdict. {clip(' '.join(outcome.problem.split()), 300)}", "yellow")
        return self._outcomes[version]

    def _try(self, version: str) -> Outcome:
        try:
            spec = self.history.at(version)
            check_plan(self.history, version)
        except (UsageError, RunError) as error:
            return Outcome(refusal=str(error))
        outcome = Outcome()
        for number in range(1, self.runs + 1):
            name = f"{subject_name(spec)}-{version}{f'-run{number}' if number > 1 else ''}"
            run, reused = run_once(self.runner, spec.but(name=name), self.folder)
            say(f"{version}: {_result(run)}{', from an earlier run' if reused else ''}  {shown(run.folder)}")
            self.spending.require_room()
            outcome = Outcome([*outcome.runs, run])
            if outcome.problem or not any(map(outcome.passes, outcome.checks)):
                break  # only a pass needs repeating
        return outcome


def _result(run: Run) -> str:
    """The status alone would hide known gaps, and failures that no gate rests on."""
    alone = Outcome([run])
    failed = f", {len(alone.failed_cases)} of {plural(len(alone.cases), 'case')} failed" if alone.failed_cases else ""
    return wording.run_status(run) + failed
