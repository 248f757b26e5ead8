"""A run on the console: live bars on a terminal, plain lines in a log, then the verdict."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from ..artifacts.locations import runs_of
from ..artifacts.models import Manifest, Summary, moment
from ..artifacts.reader import Run, read_manifest
from ..common.text import duration, plural
from ..errors import UsageError
from ..reports import terms, wording
from ..reports.run_reports import findings_in
from ..run.plan import SuitePlan
from ..run.runner import Listener
from .console import console, say, say_status, shown, table
from .findings import show_findings

_LONG_SECONDS = 90
_QUIET_SECONDS = 30
_MOST_EARLIER = 20


class RunProgress(Listener):
    def __init__(self) -> None:
        self.folder: Path | None = None
        self._began: dict[str, float] = {}
        self._said: dict[str, float] = {}
        self._totals: dict[str, int] = {}
        self._tasks: dict[str, TaskID] = {}
        self._live = console.is_terminal and not console.is_dumb_terminal
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[state]}"),
            console=console,
            transient=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bars.live.is_started:
            self._bars.stop()

    @property
    def idle(self) -> bool:
        return not self._began

    def opened(self, folder: Path, manifest: Manifest, plans: Sequence[SuitePlan]) -> None:
        self.folder = folder
        say(f"Testing {wording.subject(manifest)} as {manifest.name}", "bold")
        for notice in wording.notices(manifest):
            say(notice)
        if (seconds := _time_before(folder, manifest)) >= _LONG_SECONDS:
            say(f"The last run like this one took {duration(seconds)}.")
        for plan in plans:
            self._totals[plan.name] = len(plan.cases)
            self._tasks[plan.name] = self._bars.add_task(
                wording.suite_name(plan.name, plan.suite.title), total=len(plan.cases), start=False, state="waiting"
            )
        if self._live:
            self._bars.start()

    def progressed(self, suite: str, done: int) -> None:
        if suite not in self._began:
            self._began[suite] = time.monotonic()
            self._bars.start_task(self._tasks[suite])
            if not self._live:
                say(f"{suite}: started")
        elif not self._live and time.monotonic() - self._said.get(suite, self._began[suite]) >= _QUIET_SECONDS:
            self._said[suite] = time.monotonic()
            say(f"{suite}: {done} of {plural(self._totals[suite], 'case')}")
        self._bars.update(self._tasks[suite], completed=done, state="running" if done else "starting")

    def ended(self, summary: Summary) -> None:
        done = sum(summary.counts.values())
        self._bars.update(self._tasks[summary.suite], completed=done, state=wording.status(summary))
        self._bars.stop_task(self._tasks[summary.suite])
        if not self._live and summary.suite in self._began:
            seconds = time.monotonic() - self._began[summary.suite]
            say(f"{summary.suite}: {wording.status(summary)}, {plural(done, 'case')} in {seconds:.1f} s")


def _time_before(folder: Path, manifest: Manifest) -> float:
    """The seconds of the latest whole run with this name, these suites and these options, or 0."""

    def asked(each: Manifest) -> object:
        return each.suites, each.model, each.invocation and (each.invocation.only, each.invocation.options)

    for earlier in runs_of(folder.parents[1])[::-1][:_MOST_EARLIER]:
        with suppress(UsageError):
            before = read_manifest(earlier)
            if before.finished_at and not before.resumes and asked(before) == asked(manifest):
                return (moment(before.finished_at) - moment(before.started_at)).total_seconds()
    return 0


def show_verdict(run: Run, baseline: Run | None = None) -> None:
    say()
    show_findings(findings_in(run, baseline))
    summaries = run.summaries.values()
    table(
        ["Suite", "Status", "Clean", "Failed", "Other"],
        [
            [
                wording.suite_name(each.suite, each.title),
                wording.status(each),
                "{} of {}".format(*share) if (share := wording.headline(each)) else "",
                _failed(each),
                wording.other_labels(each),
            ]
            for each in summaries
        ],
    )
    say()
    others = {label: text for each in summaries for label, text in terms.labels(each).items() if label != "PASS"}
    for label in sorted(label for label in others.keys() - {"FAIL", "N/A"} if others[label]):
        say(f"{label}: {others[label]}.", "dim")
    errors: dict[str, list[str]] = {}
    remarks: dict[str, list[str]] = {}
    for summary in summaries:
        if summary.error:
            errors.setdefault(summary.error, []).append(summary.suite)
        for line in _remarks(summary):
            remarks.setdefault(line, []).append(summary.suite)
    for line, suites in remarks.items():
        say(f"{', '.join(suites)}: {line}")
    for error, suites in errors.items():
        say(f"{', '.join(suites)}: {error}", "red")
    if run.verdict.status == "ERROR" and all(summary.status == "N/A" for summary in summaries):
        say("No case could run. `omh suites` and `omh systems` show who needs and has what.", "red")
    if spent := wording.spending(run):
        say(f"The run spent {spent}.")
    say_status(wording.run_status(run), f"{wording.qualifiers(run)}  {shown(run.folder)}")


def _failed(summary: Summary) -> str:
    ungated = summary.failing_ids and summary.status in ("PASSED", "N/A")
    return f"{wording.failed_count(summary)}{' (not gated)' if ungated else ''}"


def _remarks(summary: Summary) -> list[str]:
    """The lines that explain a suite's status, or ask the user to do something."""
    if summary.status == "N/A":
        return [f"N/A. {summary.not_applicable}", *(summary.notes if summary.judged else ())]
    lines = [f"gate {gate.name!r} is {gate.detail}" for gate in summary.gates if gate.held is False]
    if summary.status == "INVALID":
        return lines + summary.notes
    return lines + summary.urgent_notes
