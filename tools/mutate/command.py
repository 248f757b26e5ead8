"""`omh mutate`."""

from argparse import Namespace
from contextlib import closing

from omh_lib.artifacts.models import EXIT_CODES
from omh_lib.artifacts.reader import Run
from omh_lib.cli.console import say, shown
from omh_lib.cli.run import make_workers
from omh_lib.common import files
from omh_lib.common.text import plural
from omh_lib.reports import markdown

from . import runs
from .faults import mutations
from .runs import Finding, Outcome


def mutate(arguments: Namespace) -> int:
    chosen = mutations(arguments.fault or ())
    # A level below the ordinary runs, so that `compare` doesn't come across these.
    results = arguments.results / "mutate"
    say(f"Testing the suites on the correct systems, and then on {plural(len(chosen), 'fault')}", "bold")
    with closing(make_workers(arguments.jobs)) as workers:
        outcome = runs.mutate(
            chosen, results, workers, whole=not arguments.fault, on_control=_show_control, on_finding=_show_finding
        )
    files.replace(results / "faults.md", table(outcome))
    say(f"Wrote {shown(results / 'faults.md')}")
    unsound = [run for run in outcome.controls if EXIT_CODES[run.verdict.status]]
    if unsound:
        say(f"A correct system did not pass {', '.join(run.manifest.suites[0] for run in unsound)}.", "red")
    sound = not unsound and all(finding.caught_by for finding in outcome.findings)
    say(_score(outcome), "green" if sound else "red")
    return 0 if sound else 1


def _show_control(run: Run) -> None:
    where = f"  {shown(run.folder)}" if EXIT_CODES[run.verdict.status] else ""
    part = f" {run.manifest.invocation.only}" if run.manifest.invocation and run.manifest.partial else ""
    say(f"{run.manifest.name}{part}: {run.verdict.status}{where}")


def _show_finding(finding: Finding) -> None:
    if finding.caught_by:
        gates = f"{plural(len(finding.broken_gates), 'gate')} broke" if finding.broken_gates else "no gate broke"
        say(f"{finding.mutation.name}: caught by {_caught_by(finding)}; {gates}")
    else:
        say(
            f"{finding.mutation.name}: SURVIVED, with the run {finding.run.verdict.status}  {finding.run.folder}", "red"
        )


def _caught_by(finding: Finding) -> str:
    first, *more = finding.caught_by or ["SURVIVED"]
    return f"{first} and {len(more)} more" if more else first


def _score(outcome: Outcome) -> str:
    return f"{sum(bool(each.caught_by) for each in outcome.findings)} of {len(outcome.findings)} faults caught"


def table(outcome: Outcome) -> str:
    gates = list(dict.fromkeys((gate.suite, gate.name) for run in outcome.controls for gate in run.verdict.gates))
    numbers = [str(number) for number, _ in enumerate(gates, 1)]
    rows = [
        [each.mutation.name, _caught_by(each), each.run.verdict.status]
        + ["X" if gate in each.broken_gates else "" for gate in gates]
        for each in outcome.findings
    ]
    faults = [[each.mutation.name, each.mutation.description, each.mutation.source] for each in outcome.findings]
    sections = [
        "## Faults by gates",
        f"{_score(outcome)}. An X is a gate that broke, among the cases that were run for that fault.",
        markdown.table(["Fault", "Caught by", "Status", *numbers], rows),
        markdown.table(
            ["Gate", "Suite", "Name"], [[number, *gate] for number, gate in zip(numbers, gates, strict=True)]
        ),
        "## The faults",
        markdown.table(["Fault", "What it does", "Source"], faults),
    ]
    return "\n\n".join(sections) + "\n"
