"""The uses of `omh regress` that start a system: the `regressions` suite, and `--from`."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from omh_lib.artifacts.locations import find_run
from omh_lib.artifacts.models import EXIT_CODES
from omh_lib.artifacts.reader import open_run
from omh_lib.cli import consent, orders
from omh_lib.cli.arguments import results_folder
from omh_lib.cli.commands import COMMANDS
from omh_lib.cli.console import say, shown
from omh_lib.cli.run import carry_out
from omh_lib.common import files, model_keys
from omh_lib.common.text import plural
from omh_lib.errors import OmhError, UsageError
from omh_lib.run.spec import Order

from .extract.extraction import extract
from .formats.rules import blaming
from .output import Results, writable
from .project import Found
from .reader import Artifact, read_artifact
from .scenario import require_playable
from .stored import store
from .system_findings import run_reports

_SUITE = "regressions"


def on_system(arguments: Namespace, found: Sequence[Found], results: Results) -> None:
    order, _ = _order(arguments), consent.max_cost(arguments)
    artifacts: dict[str, Artifact] = {}
    paths: dict[str, Path] = {}
    for file in found:
        try:
            artifact = read_artifact(file.checked_path())
            with blaming(file.path):
                require_playable(artifact)
        except OmhError as error:
            results.add_error(file.path, error)
        else:
            name = artifact["id"] if artifact["id"] not in artifacts else f"{artifact['id']} in {file.path}"
            artifacts[name], paths[name] = artifact, file.path
    if not artifacts:
        return
    # These two conceal the settings and the keys in .env, so that `store` finds them in a file.
    order.system()
    if arguments.agent:
        model_keys.model_variables()
    order.invocation.options[_SUITE] = {name: store(paths[name], artifacts[name]) for name in paths}
    with redirect_stdout(sys.stderr):
        run = carry_out(order, arguments)
    reports = run_reports(artifacts, run.records(_SUITE))
    for name, path in paths.items():
        if name in reports:
            results.add(reports[name])
        else:
            unchecked = OmhError(f"None of its variants could be checked. {shown(run.folder / 'report.md')} says why.")
            unchecked.exit_code = EXIT_CODES[run.verdict.status]
            results.add_error(path, unchecked)
    results.code = max(results.code, EXIT_CODES[run.verdict.status])


def _order(arguments: Namespace) -> Order:
    """As `omh run` would read these options. Its own name keeps it from being the `latest` of the other suites."""
    [run] = [each for each in COMMANDS if each.name == "run"]
    unset = {option.name.replace("-", "_"): None if option.metavar else False for option in run.options}
    order = orders.new_order(Namespace(**unset | vars(arguments) | {"suites": _SUITE}))
    return order if arguments.name else replace(order, name=f"{order.name[:80]}-{_SUITE}")


def from_failure(arguments: Namespace) -> int:
    if os.path.lexists(output := writable(arguments.output)):
        raise UsageError(f"{arguments.output} exists already. Choose another name, or delete it first.")
    run = open_run(find_run(getattr(arguments, "from"), results_folder(arguments)))
    made = extract(run, arguments.case, orders.settings(arguments))
    files.replace(output, json.dumps(made.artifact, indent=2, ensure_ascii=False) + "\n")
    kept = len(made.artifact["fixture"]["memories"])
    say(f"Wrote {shown(output)}: {kept} of {made.memories_before:,} memories, after {plural(made.trials, 'trial')}.")
    say(f"It fails on that run's system as the check {made.check} did.")
    return 0
