"""Holds YAML nodes against a model, and says in which file, line and key they differ."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from ..errors import UsageError, suggestion
from .yaml_files import Node

Shape = TypeVar("Shape", bound=BaseModel)

_WANTS_TEXT = ("string_type", "literal_error")
# Pydantic's own words for these are JSON's.
_EXPECTED = {
    "model_type": "Expected keys with values",
    "dict_type": "Expected keys with values",
    "list_type": "Expected a list",
    "tuple_type": "Expected a list",
    "string_type": "Expected text",
    "int_type": "Expected a whole number",
    "float_type": "Expected a number",
    "bool_type": "Expected true or false",
}


def parse(node: Node, shape: type[Shape], also_known: Collection[str] = ()) -> Shape:
    """Strict, so that `limit: true` isn't 1. `also_known` are keys that the caller has taken out of the node."""
    parsed, mistakes = parse_all(node, shape, also_known)
    if parsed is None:
        raise mistakes[0]
    return parsed


def parse_all(
    node: Node, shape: type[Shape], also_known: Collection[str] = ()
) -> tuple[Shape | None, list[UsageError]]:
    """The value, or else one mistake for each place that has any."""
    as_text: set[Node] = set()
    while True:
        try:
            return shape.model_validate_json(json.dumps(_values(node, as_text)), strict=True), []
        except ValidationError as error:
            problems = error.errors()
        wrong = (node.at(*each["loc"]) for each in problems if each["type"] in _WANTS_TEXT)
        if not (more := {each for each in wrong if each.typed is not None} - as_text):
            break
        as_text |= more
    # A misspelt key is also a missing one, and the misspelling says more.
    extra = [each["loc"] for each in problems if each["type"] == "extra_forbidden"]
    found: dict[object, UsageError] = {}
    for each in sorted(problems, key=lambda each: each["type"] != "extra_forbidden"):
        *above, last = steps = each["loc"] or ("",)
        beside = [str(other[-1]) for other in extra if [*other[:-1]] == above]
        if not (each["type"] == "missing" and suggestion(str(last), beside)):
            place = steps if each["type"] == "missing" else node.at(*steps)  # each side of a union complains
            found.setdefault(place, _refusal(node, shape, each["type"], each["loc"], each["msg"], also_known))
    return None, list(found.values())


def unknown_key(node: Node, name: str, known: Collection[str]) -> UsageError:
    return node.refusal(f"Unknown key.{suggestion(name, known)} The keys here are: {', '.join(known)}.")


def _values(node: Node, as_text: Collection[Node]) -> Any:
    if isinstance(node.value, dict):
        return {name: _values(child, as_text) for name, child in node.value.items()}
    if isinstance(node.value, list):
        return [_values(child, as_text) for child in node.value]
    return node.typed if node in as_text else node.value


def _refusal(
    root: Node, shape: type[BaseModel], kind: str, steps: Sequence[str | int], message: str, also_known: Collection[str]
) -> UsageError:
    node = root.at(*steps)
    if kind == "missing":
        return root.at(*steps[:-1]).refusal(f"The key {steps[-1]} is missing. Add it.")
    if kind == "extra_forbidden":
        return unknown_key(node, str(steps[-1]), [*_keys(shape, steps[:-1]), *(() if steps[1:] else also_known)])
    if kind in ("value_error", "assertion_error"):
        return node.refusal(f"{message.partition(', ')[2].rstrip('.')}.")
    if kind in ("int_type", "float_type") and isinstance(node.value, str) and node.value.replace(".", "").isdecimal():
        return node.refusal(f"{_EXPECTED[kind]}, not the text {node.value[:80]!r}. Type it without quotes.")
    found = "" if isinstance(node.value, dict | list) else f", not {node.typed or repr(node.value)[:80]}"
    return node.refusal(
        f"{_EXPECTED.get(kind, message)}{', not nothing' if node.value is None else found}. Give it such a value."
    )


def _keys(shape: type[BaseModel], steps: Sequence[str | int]) -> list[str]:
    for step in steps:
        if field := {each.alias or name: each for name, each in shape.model_fields.items()}.get(str(step)):
            shape = next(_models(field.annotation), shape)
    return [field.alias or name for name, field in shape.model_fields.items() if not field.deprecated]


def _models(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models(argument)
