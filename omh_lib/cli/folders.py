"""`omh report` and `omh validate`."""

import logging
from argparse import Namespace

from ..artifacts import validating
from ..artifacts.locating import find_run
from ..artifacts.reading import open_run
from ..common.files import is_writable
from ..common.text import plural
from ..reports import markdown
from ..reports.writing import DEFAULT_EXAMPLES, write_reports
from .arguments import number, results_folder
from .console import say, shown


def report(arguments: Namespace) -> int:
    most = number(arguments.max_examples, "--max-examples", default=DEFAULT_EXAMPLES, least=0)
    run = open_run(find_run(arguments.run, results_folder(arguments)))
    run.require_records()
    if not is_writable(run.folder):
        logging.getLogger("omh").warning("%s is read-only, so the report is printed instead.", run.folder)
        say(markdown.render(run, detailed=arguments.detailed, max_examples=most))
        return 0
    for path in write_reports(run, detailed=arguments.detailed, max_examples=most):
        say(f"Wrote {shown(path)}")
    return 0


def validate(arguments: Namespace) -> int:
    run = open_run(find_run(arguments.run, results_folder(arguments)))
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
