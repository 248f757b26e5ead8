"""Checks files against the JSON Schemas in schemas/, as anybody's tools can. jsonschema is slow to import."""

import json
from collections.abc import Hashable, Iterator
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match
from pydantic_core import from_json

from ..common.places import shipped

# These see only a document's keys, the types of its values, and whether a text is one that an enum lists.
_SHAPE_KEYWORDS = {
    *("$schema", "title", "description", "default", "$defs", "$ref", "anyOf"),
    *("type", "enum", "properties", "additionalProperties", "required", "items"),
}
_MOST_SHAPES = 10_000


class Schema:
    """jsonschema is slow, so each shape of document is checked once, if the schema can't tell two of a shape apart."""

    def __init__(self, name: str) -> None:
        schema = json.loads((shipped("omh_schemas") / f"{name}.schema.json").read_bytes())
        self._validator = Draft202012Validator(schema)
        parts = list(_subschemas(schema))
        listed = [value for part in parts for value in part.get("enum", ())]
        self._texts = {value for value in listed if isinstance(value, str)}
        self._by_shape = all(part.keys() <= _SHAPE_KEYWORDS for part in parts) and self._texts.issuperset(listed)
        self._valid_shapes: set[Hashable] = set()

    def error(self, document: Any) -> ValidationError | None:
        shape = self._shape(document) if self._by_shape else None
        if shape in self._valid_shapes:
            return None
        error: ValidationError | None = best_match(self._validator.iter_errors(document))
        if self._by_shape and not error and len(self._valid_shapes) < _MOST_SHAPES:
            self._valid_shapes.add(shape)
        return error

    def problem(self, text: bytes) -> str | None:
        """The field of a JSON text that breaks the schema, and how."""
        try:
            error = self.error(from_json(text))
        except ValueError as unreadable:
            return f"Invalid JSON: {unreadable}"
        return described(error) if error else None

    def _shape(self, value: Any) -> Hashable:
        kind: Any = type(value)
        if kind is str:
            return value if value in self._texts else ()
        if kind is dict:
            return tuple(value), *map(self._shape, value.values())
        if kind is list:
            return frozenset(map(self._shape, value))
        return kind, kind is float and value.is_integer()  # to a schema, 1.0 is an integer


def described(error: ValidationError) -> str:
    field, message = ".".join(map(str, error.absolute_path)), error.message[-200:]  # it begins with the whole value
    return f"{field}: {message}" if field else message


def _subschemas(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        yield schema
        named = [*schema.get("$defs", {}).values(), *schema.get("properties", {}).values()]
        for part in [*named, *schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")]:
            yield from _subschemas(part)
