"""`invoke X` is `omh X`. The tasks are made from the one table of commands."""

import inspect
import keyword
import sys
from pathlib import Path
from typing import Any

from invoke.collection import Collection
from invoke.context import Context
from invoke.exceptions import Exit
from invoke.tasks import Task

from omh_lib.cli.checkout import ROOT, hand_over
from omh_lib.cli.commands import COMMANDS, Command
from omh_lib.run.options import Option


def _omh() -> list[str | Path]:
    """The omh of Invoke's own environment if it has one, or else the launcher."""
    installed = Path(sys.executable).with_name("omh")
    return [installed] if installed.exists() else [sys.executable, ROOT / "omh"]


def _words(option: Option, value: Any) -> list[str]:
    if value is None or value is False:
        return []
    if value is True:
        return [f"--{option.name}"]
    if option.kind == "positional":
        return [value]
    return [f"--{option.name}={each}" for each in (value if isinstance(value, list) else [value])]


def _parameter(option: Option) -> str:
    """Invoke drops a trailing underscore, which a keyword such as `from` needs."""
    return f"{option.attribute}_" if keyword.iskeyword(option.name) else option.attribute


def _task(command: Command) -> "Task[Any]":
    options = {_parameter(option): option for option in command.options if option.kind != "words"}

    def body(context: Context, **values: Any) -> None:
        words = [word for name, value in values.items() for word in _words(options[name], value)]
        if code := hand_over([*_omh(), command.name, *words]):
            raise Exit(code=code)

    # Invoke reads a task's flags from its signature, and their types from the defaults.
    defaults = {
        name: inspect.Parameter.empty if option.kind == "positional" else None if option.metavar else False
        for name, option in options.items()
    }
    parameters = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default)
        for name, default in {"context": None, **defaults}.items()
    ]
    vars(body)["__signature__"] = inspect.Signature(parameters)
    body.__name__, body.__doc__ = command.name, command.help
    return Task(
        body,
        help={option.name: option.help for option in options.values()},
        iterable=[name for name, option in options.items() if option.kind in ("repeated", "pairs")],
        auto_shortflags=False,
    )


namespace = Collection(*map(_task, COMMANDS))
