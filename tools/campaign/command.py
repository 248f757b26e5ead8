"""`omh campaign`."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from omh_lib.artifacts.models import EXIT_CODES
from omh_lib.cli import consent, orders
from omh_lib.cli.arguments import jobs
from omh_lib.cli.console import say, say_status, shown, table
from omh_lib.cli.resuming import resumable
from omh_lib.common.files import typed_path
from omh_lib.common.text import plural
from omh_lib.errors import UsageError
from omh_lib.reports.run_reports import write_reports
from omh_lib.run.suite import Estimate

from .config import Sources, configure
from .folder import Campaign, Outcome, Snapshot, open_campaign, resume_command
from .progress import CampaignProgress
from .report import status, write_campaign_reports
from .resume import require_own_file
from .runs import Conductor
from .steps import Step, plan
from .tables import agent_model, remarks, standings
from .writer import CampaignWriter

_ON_THE_CONSOLE = ("Experiment", "Benchmark", "Status", "Passed", "95% interval", "Errors", "Cost")


def campaign(arguments: Namespace) -> int:
    config, folder = _path(arguments.config, "--config"), _path(arguments.output_dir, "--output-dir")
    limit, _ = consent.max_cost(arguments), jobs(arguments)
    if folder is None:
        if not (arguments.dry_run and config):
            raise UsageError("--output-dir is missing. Name a folder for the campaign, such as results/smoke.")
        snapshot, sources = configure(config, Path())
        return _show_plan(snapshot, plan(snapshot, None, sources, config, dry=True))
    with ExitStack() as stack:
        writer = stack.enter_context(CampaignWriter(folder))
        snapshot, sources = _choose(writer, config, overwrite=arguments.overwrite)
        steps = plan(snapshot, None if sources or writer.replacing else folder, sources, config, dry=arguments.dry_run)
        if arguments.dry_run:
            return _show_plan(snapshot, steps)
        workers = stack.enter_context(closing(orders.workers(arguments)))
        budget = consent.consent(limit, _estimates(steps))
        if sources:
            writer.begin(snapshot)
        with resumable(lambda: f"To carry on: {resume_command(folder)}"):
            writer.settle(snapshot)
            waiting = [step for step in steps if not (step.finished or step.refusal)]
            say(f"Campaign {snapshot.run_name}: {len(waiting)} of {plural(len(steps), 'experiment')} to run", "bold")
            with CampaignProgress() as progress:
                Conductor(folder, workers, budget, write_reports, progress.listener, progress.ended).conduct(waiting)
            refusals = {step.experiment.name: step.refusal for step in steps if step.refusal}
            return _conclude(open_campaign(folder), refusals | progress.problems)


def _path(text: str | None, flag: str) -> Path | None:
    if text is not None and not text.strip():
        raise UsageError(f"{flag} is empty. Give it a path.")
    return None if text is None else typed_path(text)


def _choose(writer: CampaignWriter, config: Path | None, *, overwrite: bool) -> tuple[Snapshot, dict[str, Sources]]:
    """The campaign to run, with its files if it is a new one."""
    if (found := writer.snapshot()) and not overwrite:
        if config:
            require_own_file(found, config, writer.folder)
        unread = f" {config} is not read for changes: --overwrite would start again from it." if config else ""
        say(f"{writer.folder} holds the campaign {found.run_id}, which goes by its snapshot.{unread}")
        return found, {}
    if config is None:
        cause = "--config is missing" if overwrite else f"{writer.folder} holds no campaign to resume"
        raise UsageError(f"{cause}. To start one, give --config its file, such as configs/runs/smoke.yaml.")
    snapshot, sources = configure(config, writer.folder)
    snapshot.mark_runs()
    writer.require_room(snapshot)
    return snapshot, sources


def _estimates(steps: Sequence[Step]) -> dict[str, Estimate]:
    return {f"{step.experiment.name} ({suite})": each for step in steps for suite, each in step.estimates.items()}


def _show_plan(snapshot: Snapshot, steps: Sequence[Step]) -> int:
    say(f"Would run the campaign {snapshot.run_name}. Nothing was written.")
    rows = [
        [asked.name, asked.memory_system, asked.benchmark, agent_model(asked), *_size(step)]
        for step in steps
        for asked in [step.experiment]
    ]
    table(["Experiment", "Memory", "Benchmark", "Agent", "Cases to run", "N/A"], rows)
    consent.show_estimates(estimates := _estimates(steps))
    if len(estimates) > 1:
        say(f"In all, {consent.amount(sum(each.usd for each in estimates.values()))}.")
    for step in steps:
        if problem := step.refusal or step.doubt:
            say(f"{step.experiment.name}: {problem}", "red")
        for reason in step.missing_data:
            say(f"{step.experiment.name}: {reason}")
    return 0


def _size(step: Step) -> list[object]:
    if step.finished or step.refusal or step.doubt:
        return ["finished" if step.finished else "unknown", ""]
    return [step.cases, step.inapplicable]


def _conclude(found: Campaign, problems: Mapping[str, str]) -> int:
    """`problems` are why experiments couldn't run this time, which their folders don't say."""
    outcomes = [
        Outcome(each.experiment, problem=problems[name]) if (name := each.experiment.name) in problems else each
        for each in found.outcomes
    ]
    across = standings(found)
    write_campaign_reports(found, across)
    overview = across.tables[0]
    columns = [index for index, name in enumerate(overview.header) if name in _ON_THE_CONSOLE]
    say()
    table([overview.header[index] for index in columns], [[row[index] for index in columns] for row in overview.rows])
    say()
    found = replace(found, outcomes=outcomes)
    for remark in remarks(found):
        say(remark)
    if any(each.status == "ERROR" for each in outcomes):
        say(f"To try those that ended in an error again: {resume_command(found.folder)}")
    say_status(status(found), f"  {shown(found.folder / 'report.html')}")
    return EXIT_CODES[found.status]
