"""`omh replay` and `omh shrink`."""

import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from omh_lib.artifacts.locations import find_run
from omh_lib.artifacts.models import EXIT_CODES, Finding
from omh_lib.artifacts.reader import open_run
from omh_lib.cli.console import say, shown
from omh_lib.cli.run import run_and_show
from omh_lib.common import files
from omh_lib.common.secrets import redact, redact_json
from omh_lib.errors import UsageError
from omh_lib.reports.findings import file_lines, step_lines
from omh_lib.run.spec import Flags, RunSpec, from_flags

from .files import read_all
from .recorded import Recorded, record
from .shrunk import shrunk
from .suite import NAME


def replay_spec(flags: Flags, paths: Sequence[str]) -> RunSpec:
    """The run that replays these files and folders on the system that the flags name."""
    spec = from_flags({**flags, "suites": [NAME]})
    if not flags.get("name"):  # a name of its own keeps it from being the `latest` of the other suites
        spec.name = f"{spec.name[:80]}-{NAME}"
    return spec.but(options={"sequences": {path: file.data() for path, file in read_all(paths).items()}})


def replay(arguments: Namespace) -> int:
    if not (paths := [*arguments.paths, *(arguments.path or ())]):
        raise UsageError("Name a sequence file, or a folder of them: `omh replay FILE --system NAME`.")
    run = run_and_show(replay_spec(vars(arguments), paths), arguments)
    return EXIT_CODES[run.verdict.status]


def shrink(arguments: Namespace) -> int:
    if arguments.case is None or arguments.output is None:
        raise UsageError("Name the case and the new file: `omh shrink RUN --case ID --output FILE`.")
    _require_free(arguments.output)
    run = open_run(find_run(arguments.run, arguments.results))
    recorded = record(run, arguments.case, arguments.config or {}, arguments.model, arguments.max_cost, arguments.check)
    write_sequence(recorded, arguments.output, arguments.seconds)
    return 0


def _require_free(output: Path) -> None:
    if output.suffix == ".py" or not os.access(output.absolute().parent, os.W_OK):
        raise UsageError(f"Can't write {output}. Name a .json file in a folder that exists and can be written.")
    for path in (output, output.with_suffix(".py")):
        if os.path.lexists(path):
            raise UsageError(f"{path} exists already. Choose another name, or delete it first.")


def write_sequence(recorded: Recorded, output: Path, seconds: float) -> None:
    """Shrinks the case, and writes its sequence with the standalone script beside it."""
    _require_free(output)
    failure, file = shrunk(recorded, seconds)
    files.replace(output, redact_json(file.text()))
    if failure.script:
        files.replace(output.with_suffix(".py"), redact(failure.script))
    script = output.with_suffix(".py").name if failure.script else None
    finding = Finding(
        title=file.title, cases=[], steps=failure.story, note=failure.note, sequence=output.name, script=script
    )
    say(file.title, "bold")
    for line in filter(None, [*step_lines(finding), finding.note, *file_lines(finding, shown(output.parent))]):
        say(f"    {line}")
