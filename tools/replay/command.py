"""`omh replay` and `omh shrink`."""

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

from ..paths import require_new
from .files import read_all
from .recorded import Recorded, record
from .shrunk import shrunk
from .suite import NAME


def own_spec(flags: Flags, suite: str) -> RunSpec:
    """The run of a suite that has a command of its own. Its name keeps it from being the other suites' `latest`."""
    spec = from_flags({**flags, "suites": [suite]})
    return spec if flags.get("name") else spec.but(name=f"{spec.name[:80]}-{suite}")


def replay_spec(flags: Flags, paths: Sequence[str]) -> RunSpec:
    """The run that replays these files and folders on the system that the flags name."""
    sequences = {path: file.data() for path, file in read_all(paths).items()}
    return own_spec(flags, NAME).but(options={"sequences": sequences})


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
    require_new(output)
    if output.suffix == ".py":
        raise UsageError(f"Can't write {output}, since the script takes that name. Name a .json file.")
    require_new(output.with_suffix(".py"))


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
