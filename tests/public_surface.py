"""Describes the installed omh's public surface. Run as a script, it prints that description as JSON."""

import dataclasses
import inspect
import io
import json
import re
from contextlib import redirect_stdout, suppress
from importlib.metadata import distribution

from pydantic import BaseModel

from omh_lib import api


def parameters(function):
    """Names in order, with `*` before those taken only by keyword and `=` after optional ones."""
    marked = []
    for each in inspect.signature(function).parameters.values():
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            marked.append("*args=" if each.kind is each.VAR_POSITIONAL else "**kwargs=")
        else:
            star = "*" if each.kind is each.KEYWORD_ONLY else ""
            marked.append(f"{star}{each.name}{'' if each.default is each.empty else '='}")
    return " ".join(marked)


def members(cls):
    """Each public method's parameters, and None for a field, a property or an attribute."""
    own = [base for base in cls.__mro__ if base.__module__.startswith("omh")]
    names = {name for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    for base in own:
        if "__init__" in vars(base) and not dataclasses.is_dataclass(base):
            names |= set(re.findall(r"self\.(\w+)(?::[^=\n]+)? = ", inspect.getsource(base.__init__)))
    found = {name: getattr(cls, name, None) for name in sorted(names) if not name.startswith("_")}
    described = {name: parameters(each) if inspect.isroutine(each) else None for name, each in found.items()}
    if inspect.isfunction(cls.__init__) and not issubclass(cls, BaseModel):
        described["__init__"] = parameters(cls.__init__)
    return described


def python_names():
    """Every name of `omh_lib.api` and every member of its classes, such as `Memory.recall`."""
    names = {}
    for name in api.__all__:
        value = getattr(api, name)
        is_class = inspect.isclass(value) and not hasattr(value, "__origin__")
        names[name] = parameters(value) if inspect.isroutine(value) or hasattr(value, "__wrapped__") else None
        if is_class and value is not api.Capability:
            names |= {f"{name}.{member}": each for member, each in members(value).items()}
    return names


def abstract_methods():
    """What a subclass has to write."""
    classes = (api.Case, api.Memory, api.Router, api.Suite, api.System)
    return sorted(f"{cls.__name__}.{name}" for cls in classes for name in cls.__abstractmethods__)


def capabilities():
    return {each.name: each.value for each in api.Capability}


def entry_points():
    return sorted(f"{point.group} {point.name}" for point in distribution("omh").entry_points)


def help_text(*command):
    [script] = distribution("omh").entry_points.select(group="console_scripts", name="omh")
    with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
        script.load()([*command, "--help"])
    return printed.getvalue()


def flags(*command):
    """Those in the usage line."""
    return sorted(set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", help_text(*command).partition("\n\n")[0])))


if __name__ == "__main__":
    commands = ["", *re.findall(r"^    (\w+)", help_text(), re.M)]
    surface = {
        "python": python_names(),
        "abstract": abstract_methods(),
        "capabilities": capabilities(),
        "entry_points": entry_points(),
        "flags": {command: " ".join(flags(*command.split())) for command in commands},
    }
    print(json.dumps(surface, indent=1))
