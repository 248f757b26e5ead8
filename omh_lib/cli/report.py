"""`omh report` and `omh validate`."""

import logging
from argparse import Namespace
from pathlib import Path
from pkgutil import resolve_name

from ..artifacts.locations import find_campaign, find_run
from ..artifacts.reader import Run, open_run
from ..common.files import is_writable
from ..common.text import plural
from ..reports import markdown
from ..reports.run_reports import DEFAULT_EXAMPLES, findings_in, write_reports
from .commands import CAMPAIGN_HANDLERS
from .console import say, say_written, shown


def report(arguments: Namespace) -> int:
    most = DEFAULT_EXAMPLES if arguments.max_examples is None else arguments.max_examples
    results = arguments.results
    if campaign := find_campaign(arguments.run, results):
        resolve_name(CAMPAIGN_HANDLERS["report"])(campaign, arguments.detailed, most)
    else:
        run = open_run(find_run(arguments.run, results))
        run.require_records()
        report_run(run, arguments.detailed, most)
    return 0


def report_run(run: Run, detailed: bool, most: int) -> None:
    if prints_instead(run.folder):
        say(markdown.render(run, findings_in(run), detailed=detailed, max_examples=most))
    else:
        say_written(write_reports(run, detailed=detailed, max_examples=most))


def prints_instead(folder: Path) -> bool:
    """Whether the folder is read-only. If so, it warns that the report is printed instead."""
    if read_only := not is_writable(folder):
        logging.getLogger("omh").warning("%s is read-only, so the report is printed instead.", folder)
    return read_only


def validate(arguments: Namespace) -> int:
    results = arguments.results
    if campaign := find_campaign(arguments.run, results):
        return int(resolve_name(CAMPAIGN_HANDLERS["validate"])(campaign))
    return validate_run(open_run(find_run(arguments.run, results)))


def validate_run(run: Run) -> int:
    from ..artifacts import validator  # slow to import

    problems = validator.problems(run)
    for problem in problems:
        say(problem)
    if problems:
        say(
            f"{shown(run.folder)} is not valid: {plural(len(problems), 'problem')}. It was changed after the run.",
            "red",
        )
        return 1
    if unchecked := list(filter(run.unpublished, run.summaries)):
        say(f"The folder has no records of {', '.join(unchecked)}, so only their summaries were checked.")
    say(f"{shown(run.folder)} is valid.", "green")
    return 0
