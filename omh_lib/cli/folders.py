"""`omh report` and `omh validate`, on a run or on a campaign."""

import logging
from argparse import Namespace
from pathlib import Path

from ..artifacts import validating
from ..artifacts.campaigns import Campaign, is_campaign, open_campaign, resume_command
from ..artifacts.locating import find_run
from ..artifacts.reading import Run, open_run
from ..common.files import is_writable
from ..common.text import plural
from ..errors import UsageError
from ..reports import markdown
from ..reports.campaigns.tables import standings
from ..reports.campaigns.writing import as_markdown, write_campaign_reports
from ..reports.writing import DEFAULT_EXAMPLES, write_reports
from .arguments import number, results_folder
from .console import say, shown

log = logging.getLogger("omh")


def _open(arguments: Namespace) -> Run | Campaign:
    results = results_folder(arguments)
    for place in [Path(arguments.run), results / arguments.run] if arguments.run.strip() else []:
        if is_campaign(place):
            return open_campaign(place)
    return open_run(find_run(arguments.run, results))


def report(arguments: Namespace) -> int:
    most = number(arguments.max_examples, "--max-examples", default=DEFAULT_EXAMPLES, least=0)
    found = _open(arguments)
    if isinstance(found, Campaign):
        _report_campaign(found, arguments.detailed, most)
    else:
        found.require_records()
        _report_run(found, arguments.detailed, most)
    return 0


def _report_run(run: Run, detailed: bool, most: int) -> None:
    if _printed_instead(run.folder):
        say(markdown.render(run, detailed=detailed, max_examples=most))
    else:
        _wrote(write_reports(run, detailed=detailed, max_examples=most))


def _report_campaign(campaign: Campaign, detailed: bool, most: int) -> None:
    for outcome in campaign.outcomes:
        try:
            if outcome.run:
                _report_run(outcome.run, detailed, most)
            else:
                log.warning("%s has no report. %s", outcome.experiment.name, outcome.problem)
        except UsageError as error:  # damaged calls, which the tables don't need
            log.warning("%s has no new report. %s", outcome.experiment.name, error)
    if _printed_instead(campaign.folder):
        say(as_markdown(campaign, standings(campaign)))
    else:
        _wrote(write_campaign_reports(campaign, standings(campaign), detailed=detailed))


def _printed_instead(folder: Path) -> bool:
    if read_only := not is_writable(folder):
        log.warning("%s is read-only, so the report is printed instead.", folder)
    return read_only


def _wrote(paths: list[Path]) -> None:
    for path in paths:
        say(f"Wrote {shown(path)}")


def validate(arguments: Namespace) -> int:
    found = _open(arguments)
    if isinstance(found, Run):
        return _validate_run(found)
    code = max(map(_validate_run, found.runs), default=0)
    if lacking := [f"{each.experiment.name}: {each.problem}" for each in found.outcomes if each.run is None]:
        raise UsageError("\n".join([*lacking, f"`{resume_command(found.folder)}` finishes what was cut off."]))
    return code


def _validate_run(run: Run) -> int:
    problems = validating.problems(run)
    for problem in problems:
        say(problem)
    if problems:
        say(
            f"{shown(run.folder)} is not valid: {plural(len(problems), 'problem')}. It was changed after the run.",
            "red",
        )
        return 1
    if unchecked := validating.unchecked_suites(run):
        say(f"The folder has no records of {', '.join(unchecked)}, so only their summaries were checked.")
    say(f"{shown(run.folder)} is valid.", "green")
    return 0
