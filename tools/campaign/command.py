"""`omh campaign`."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from omh_lib.artifacts.models import EXIT_CODES
from omh_lib.artifacts.reader import Run
from omh_lib.cli import consent
from omh_lib.cli.console import say, say_status, shown, table
from omh_lib.cli.run import make_workers, resumable
from omh_lib.common.text import plural
from omh_lib.errors import UsageError
from omh_lib.instances.budget import Budget
from omh_lib.reports.run_reports import write_reports
from omh_lib.run.attempts import explain
from omh_lib.run.runner import Job, Runner
from omh_lib.run.suite import Estimate
from omh_lib.run.workers import Workers

from .config import configure
from .folder import Campaign, Outcome, Snapshot, open_campaign, resume_command
from .progress import CampaignProgress
from .report import status, write_campaign_reports
from .resume import require_own_file
from .sources import Sources
from .steps import Step, plan_steps
from .tables import agent_model, remarks, standings
from .writer import CampaignWriter

_ON_THE_CONSOLE = ("Experiment", "Benchmark", "Status", "Passed", "95% interval", "Errors", "Cost")


def campaign(arguments: Namespace) -> int:
    config, folder = arguments.config, arguments.output_dir
    if folder is None:
        if not (arguments.dry_run and config):
            raise UsageError("--output-dir is missing. Name a folder for the campaign, such as results/smoke.")
        snapshot, sources = configure(config, Path())
        return _show_plan(snapshot, plan_steps(snapshot, None, sources, config, dry=True))
    with ExitStack() as stack:
        writer = stack.enter_context(CampaignWriter(folder))
        snapshot, sources = _choose(writer, config, overwrite=arguments.overwrite)
        steps = plan_steps(
            snapshot, None if sources or writer.replacing else folder, sources, config, dry=arguments.dry_run
        )
        if arguments.dry_run:
            return _show_plan(snapshot, steps)
        workers = stack.enter_context(closing(make_workers(arguments.jobs, arguments.scheduler)))
        budget = consent.consent(arguments.max_cost, _estimates(steps))
        if sources:
            writer.begin(snapshot)
        with resumable(lambda: f"To carry on: {resume_command(folder)}"):
            writer.settle(snapshot)
            waiting = [step for step in steps if not (step.finished or step.refusal)]
            say(f"Campaign {snapshot.run_name}: {len(waiting)} of {plural(len(steps), 'experiment')} to run", "bold")
            problems = _run(waiting, folder, workers, budget)
            refusals = {step.experiment.name: step.refusal for step in steps if step.refusal}
            return _conclude(open_campaign(folder), refusals | problems)


def _run(steps: Sequence[Step], folder: Path, workers: Workers, budget: Budget) -> dict[str, str]:
    """Runs the experiments side by side. Returns, for each that left no finished run, why."""
    with CampaignProgress() as progress:
        experiments = {
            Job(
                step.spec, folder, step.folder, progress.listener(step.experiment.name), step.starts_its_own_servers
            ): step.experiment
            for step in steps
        }

        def ended(job: Job, run: Run | Exception) -> None:
            experiment = experiments[job]
            progress.ended(
                Outcome(experiment, run) if isinstance(run, Run) else Outcome(experiment, None, explain(run))
            )

        at_once = 1 if budget.limit and not workers.share_a_budget else None
        Runner(workers, write_reports, lambda _: budget).run_many(list(experiments), ended, at_once=at_once)
    return progress.problems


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
        if problem := step.refusal or step.predicted_error:
            say(f"{step.experiment.name}: {problem}", "red")
        for reason in (reason for suite in (step.plan.suites if step.plan else ()) for reason in suite.missing_data):
            say(f"{step.experiment.name}: {reason}")
    return 0


def _size(step: Step) -> list[object]:
    """How many cases are to run, and how many are N/A."""
    if not (plan := step.plan):
        return ["finished" if step.finished else "unknown", ""]
    waiting = sum(len(suite.waiting(plan.profile, step.done_in)) for suite in plan.suites)
    return [waiting, sum(len(suite.cases) - len(suite.runnable(plan.profile)) for suite in plan.suites)]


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
