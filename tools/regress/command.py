"""`omh regress`: checks files against observations or an executor. The other two uses load only when asked for."""

import os
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from omh_lib.common.text import typed_path
from omh_lib.errors import OmhError, UsageError, unknown
from omh_lib.run.options import TARGET_OPTIONS

from . import project
from .formats.rules import blaming
from .output import STYLES, Results, discard_report, writable
from .project import Found
from .reader import Artifact, Observed, read_artifact, read_observed
from .results import check

_RUN_FLAGS = ("config", "name", "agent", "max_cost", "jobs", "scheduler")


def regress(arguments: Namespace) -> int:
    given = {name: value for name, value in vars(arguments).items() if value not in (None, []) and name != "command"}
    if arguments.output and not given.keys() & {"from", "case"}:
        named = [*arguments.paths, *(arguments.path or ()), arguments.observation, arguments.executor]
        discard_report(arguments.output, filter(None, named))
    if not all(each.strip() for each in arguments.paths):
        raise UsageError("A PATH is empty. Give it a value, or leave it out.")
    if given.keys() & {"from", "case"}:
        return _extract(arguments, list(given))
    if (style := arguments.format or "pretty") not in STYLES:
        raise unknown("format", style, STYLES)
    source = _source(list(given))
    paths = [typed_path(each) for each in (*arguments.paths, *(arguments.path or ()))]
    config = None if paths and source else project.read_config()
    files = project.named(paths) if paths else project.configured(config)
    helper = arguments.observation or arguments.executor or (config.get("executor") if config else None)
    if not (source or helper):
        raise UsageError(
            "Nothing says where the observations come from. Add --observation, --executor or --system, "
            f"or name an executor in {project.CONFIG}."
        )
    helper = typed_path(helper or "")
    observations = _observation_files(files, helper) if source == "observation" else {}
    inputs = [project.CONFIG, helper, *observations.values(), *(each.path for each in files)]
    results = Results(style, _report_file(arguments.output, inputs), len(files))
    if source == "system":
        from .system_commands import on_system

        on_system(arguments, files, results)
    elif source == "observation":
        _check(files, lambda file, artifact: read_observed(observations[file], artifact), results)
    else:
        from .executors import Executor

        with Executor(helper) as executor:
            _check(files, lambda _, artifact: executor.observe(artifact), results)
    return results.finish()


def _flag(name: str) -> str:
    return "A PATH" if name == "paths" else f"--{name.replace('_', '-')}"


def _source(given: Sequence[str]) -> str | None:
    system = [option.name for option in TARGET_OPTIONS if option.name in given][:1]
    chosen = [name for name in ("observation", "executor") if name in given] + system
    if len(chosen) > 1:
        raise UsageError(f"{' and '.join(map(_flag, chosen))} each say where the observations come from. Keep one.")
    if not system and (idle := [name for name in _RUN_FLAGS if name in given]):
        raise UsageError(f"{_flag(idle[0])} is for a run on a system. Add --system, or leave it out.")
    return "system" if system else next(iter(chosen), None)


def _observation_files(files: Sequence[Found], named: Path) -> dict[Found, Path]:
    if not os.path.isdir(named):
        if len(files) > 1:
            raise UsageError(
                f"--observation {named} is not a folder, but there are {len(files)} regressions. Name one of them, "
                f"or a folder with a NAME.observation.json for each NAME{project.ENDING}."
            )
        return {files[0]: named}
    owners: dict[Path, Found] = {}
    for file in (each for each in files if not each.problem):
        if (other := owners.setdefault(path := file.observation_in(named), file)) != file:
            raise UsageError(f"{other.path} and {file.path} would share {path}. Name a folder that holds both.")
    return {file: path for path, file in owners.items()}


def _report_file(text: str | None, inputs: Sequence[Path]) -> Path | None:
    if text is None:
        return None
    path = writable(text)
    if project.has_ending(path) or str(path) in map(os.path.realpath, inputs):
        raise UsageError(f"--output {text} would put the report in place of an input. Choose another name.")
    return path


def _check(files: Sequence[Found], observe: Callable[[Found, Artifact], Observed], results: Results) -> None:
    for file in files:
        try:
            artifact = read_artifact(file.checked_path())
            with blaming(file.path):
                results.add(check(artifact, observe(file, artifact)))
        except OmhError as error:
            results.add_error(file.path, error)


def _extract(arguments: Namespace, given: Sequence[str]) -> int:
    needed = ("from", "case", "output")
    if missing := [name for name in needed if name not in given]:
        raise UsageError(f"{_flag(missing[0])} is missing. Write: omh regress --from RUN --case ID --output FILE.")
    if extra := [name for name in given if name not in (*needed, "results", "config")]:
        raise UsageError(
            f"{_flag(extra[0])} has no meaning with --from, which takes it all from the run. Leave it out."
        )
    from .system_commands import from_failure

    return from_failure(arguments)
