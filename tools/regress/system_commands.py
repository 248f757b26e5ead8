"""The uses of `omh regress` that start a system: the `regressions` suite, and `--from`."""

import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from omh_lib.artifacts.locations import find_run
from omh_lib.artifacts.models import EXIT_CODES
from omh_lib.artifacts.reader import open_run
from omh_lib.cli.console import say, shown
from omh_lib.cli.run import run_and_show
from omh_lib.common import files, model_keys
from omh_lib.common.text import plural
from omh_lib.errors import OmhError
from omh_lib.run.plan import make_system

from ..paths import require_new
from ..replay.command import own_spec, write_sequence
from ..replay.recorded import Inexpressible, record
from .extract.extraction import extract
from .formats.rules import blaming
from .output import Results, writable
from .project import Found
from .reader import Artifact, read_artifact
from .scenario import require_playable
from .stored import store
from .system_findings import run_reports

_SUITE = "regressions"
_SHRINK_SECONDS = 120


def on_system(arguments: Namespace, found: Sequence[Found], results: Results) -> None:
    spec = own_spec(vars(arguments), _SUITE)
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
    make_system(spec)
    if arguments.agent:
        model_keys.model_variables()
    spec.options[_SUITE] = {name: store(paths[name], artifacts[name]) for name in paths}
    with redirect_stdout(sys.stderr):
        run = run_and_show(spec, arguments)
    reports = run_reports(artifacts, run.records(_SUITE))
    for name, path in paths.items():
        if name in reports:
            results.add(reports[name])
        else:
            unchecked = OmhError(f"None of its variants could be checked. {shown(run.folder / 'report.md')} says why.")
            unchecked.exit_code = EXIT_CODES[run.verdict.status]
            results.add_error(path, unchecked)
    results.code = max(results.code, EXIT_CODES[run.verdict.status])


def from_failure(arguments: Namespace) -> int:
    require_new(output := writable(arguments.output))
    run = open_run(find_run(getattr(arguments, "from"), arguments.results))
    recorded = record(run, arguments.case, arguments.config or {})
    try:
        made = extract(run, recorded)
    except Inexpressible as refusal:
        say(f"A regression file can't hold this case: {refusal.why}. It becomes a sequence for `omh replay` instead.")
        write_sequence(recorded, output, _SHRINK_SECONDS)
        return 0
    files.replace(output, json.dumps(made.artifact, indent=2, ensure_ascii=False) + "\n")
    kept = len(made.artifact["fixture"]["memories"])
    say(f"Wrote {shown(output)}: {kept} of {made.memories_before:,} memories, after {plural(made.trials, 'trial')}.")
    say(f"It fails on that run's system as the check {made.check} did.")
    return 0
