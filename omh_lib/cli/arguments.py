"""Turns what was typed for an option into its value."""

from collections.abc import Sequence
from typing import Any

from ..errors import UsageError
from ..run.options import SETTING_NAME, Option


def parsed(option: Option, typed: str | list[str] | bool | None) -> Any:
    typed = typed or option.default or typed
    if typed is None or isinstance(typed, bool) or option.kind in ("positional", "words"):
        return typed
    if not all(text.strip() for text in ([typed] if isinstance(typed, str) else typed)):
        raise UsageError(f"--{option.name} is empty. Give it a value, or leave it out.")
    if option.kind == "pairs":
        return _pairs(option, typed)
    try:
        return option.parse(typed) if isinstance(typed, str) else [option.parse(text) for text in typed]
    except UsageError as error:
        raise UsageError(f"--{option.name}: {error}") from None


def _pairs(option: Option, pairs: Sequence[str]) -> dict[str, str]:
    """A message never quotes a value, which may be a secret."""
    found: dict[str, str] = {}
    for position, pair in enumerate(pairs, 1):
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or not SETTING_NAME.fullmatch(name):
            raise UsageError(f"--{option.name} number {position} is not KEY=VALUE. Write it like top_k=5.")
        if found.setdefault(name, value) != value:
            raise UsageError(f"--{option.name} gives {name} twice, with different values. Keep one.")
    return found
