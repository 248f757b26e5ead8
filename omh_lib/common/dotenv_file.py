"""Reads chosen variables from a `.env` file."""

import io
import re
from collections.abc import Collection
from pathlib import Path

from dotenv.main import resolve_variables
from dotenv.parser import Binding, parse_stream

from ..errors import UsageError
from .files import read_text


def read_dotenv(path: Path, names: Collection[str]) -> dict[str, str]:
    """The values that the file gives those names.

    What python-dotenv would skip is refused: without its address, a key would go to the provider's own server.
    """
    if not path.exists() or path.is_dir():  # a virtual environment often has that name
        return {}
    bindings = list(parse_stream(io.StringIO(read_text(path))))
    values = resolve_variables([(each.key, each.value) for each in bindings if each.key], override=True)
    found = {name: value for name in names if (value := (values.get(name) or "").strip())}
    for binding in bindings:
        if problem := _problem(binding, names, found):
            text, line = binding.original
            line += text.removesuffix(text.lstrip()).count("\n")  # a binding begins with the blank lines above it
            raise UsageError(f"{path}, line {line}, {problem}.")
    return found


def _problem(binding: Binding, names: Collection[str], found: Collection[str]) -> str | None:
    """Says what is wrong with a line, without quoting it, since it may hold a key."""
    key, value = binding.key or "", binding.value or ""
    if binding.error or (key and binding.value is None):
        return "gives no value. Write it as NAME=value with any quote closed, or put # before it"
    for name in names:
        if key != name and name in re.split(r"\W", key.upper()):
            return f"misspells {name}. Write it as {name}=value"
        if re.search(rf"{name}\s*=", value):
            return f"has {name} inside its value. Close any quote, and give {name}=value a line of its own"
        if key == name and value.strip() and name not in found:
            return f"leaves {name} empty, by an unset variable or a later line. Write it once, as {name}=value"
    return None
