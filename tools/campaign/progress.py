"""A campaign on the console: a bar for each running experiment on a terminal, and a line as each ends."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from rich.progress import MofNCompleteColumn, Progress, TaskID

from omh_lib.artifacts.models import Manifest
from omh_lib.cli.console import console, say
from omh_lib.reports import wording
from omh_lib.run.plan import SuitePlan
from omh_lib.run.runner import Listener

from .folder import Outcome


class _Bar(Listener):
    def __init__(self, bars: Progress, name: str) -> None:
        self._bars, self._name = bars, name
        self._done: dict[str, int] = {}
        self.task: TaskID = bars.add_task(name, total=None, visible=False)

    def opened(self, folder: Path, manifest: Manifest, plans: Sequence[SuitePlan]) -> None:
        self._done = {plan.name: 0 for plan in plans}
        self._bars.update(self.task, total=sum(len(plan.cases) for plan in plans), visible=True)
        if not self._bars.live.is_started:
            say(f"{self._name}: started")

    def progressed(self, suite: str, done: int) -> None:
        self._done[suite] = done
        self._bars.update(self.task, completed=sum(self._done.values()))


class CampaignProgress:
    def __init__(self) -> None:
        self.problems: dict[str, str] = {}
        self._bars = Progress(
            *Progress.get_default_columns()[:2], MofNCompleteColumn(), console=console, transient=True
        )
        self._running: dict[str, _Bar] = {}

    def __enter__(self) -> Self:
        if console.is_terminal and not console.is_dumb_terminal:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bars.live.is_started:
            self._bars.stop()

    def listener(self, name: str) -> Listener:
        self._running[name] = _Bar(self._bars, name)
        return self._running[name]

    def ended(self, outcome: Outcome) -> None:
        name = outcome.experiment.name
        self._bars.update(self._running[name].task, visible=False)
        if outcome.problem:
            self.problems[name] = outcome.problem
        run = outcome.run if outcome.status != "N/A" else None
        say(f"{name}: {wording.result(run) if run else outcome.status}")
