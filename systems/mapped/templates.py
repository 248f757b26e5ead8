"""Placeholders such as {text}. They are filled once, into parsed values, so a value never becomes syntax."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

AS_JSON = "$json"  # the only key of an object that is sent as a text of JSON
_PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}|\{([A-Za-z_]\w*)\}", re.ASCII)  # {{name}} stands for {name} itself


def names(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield from (found[2] for found in _PLACEHOLDER.finditer(template) if found[2])
    elif isinstance(template, dict):
        yield from names([*template, *template.values()])
    elif isinstance(template, list):
        yield from (name for each in template for name in names(each))


def fill(template: Any, values: Mapping[str, Any]) -> Any:
    """A text that is one placeholder keeps its value's type. With no value, its key is left out."""
    if isinstance(template, str):
        whole = _PLACEHOLDER.fullmatch(template)
        return values[whole[2]] if whole and whole[2] else fill_text(template, values)
    if isinstance(template, list):
        items = [fill(each, values) for each in template]
        return None if items == [None] != template else items
    if not isinstance(template, dict):
        return template
    if AS_JSON in template:
        return json.dumps(fill(template[AS_JSON], values), ensure_ascii=False)
    filled = ((key, each, fill(each, values)) for key, each in template.items())
    return {fill_text(key, values): value for key, given, value in filled if value is not None or given is None}


def fill_text(template: str, values: Mapping[str, Any]) -> str:
    return _PLACEHOLDER.sub(lambda found: as_text(values[found[2]]) if found[2] else f"{{{found[1]}}}", template)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
