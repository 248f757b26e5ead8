"""Fills a call's schema with an operation's placeholders, and the other required arguments with plain values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from .candidates import SCOPES
from .catalog import Call, Schema, words_of

# For each placeholder, the names of the arguments that take it, the likeliest first.
_NAMES = {
    "text": "content text memory information fact observation document body note value message data thought entry "
    "statement summary description input",
    "query": "query q search term keyword question text phrase pattern prompt topic content",
    "id": "id uuid hash key identifier ref permalink slug filename name title path",
    "k": "k limit result count max n num size top",
    "limit": "limit size result count max n k",
    "offset": "offset skip start",
    "page": "page",
    "cursor": "cursor token after",
}
_SENDS = {
    "remember": ("text", "id"),
    "recall": ("query", "k"),
    "get": ("id",),
    "update": ("text", "id"),
    "forget": ("id",),
    "list": ("limit", "offset", "page", "cursor"),
}
_NUMBERS = ("k", "limit", "offset", "page")
_OTHER_THINGS = {"old", "parent", "source", "related", "target", "request", "conversation", "type", "tag", "chunk"}
# Switches without which a call only pretends, or gives less than it has.
_SWITCHES = {
    r"confirm(ed)?|force": True,
    r"dry_run|preview": False,
    r"(include|with|full)_(content|text|data|body)|full": True,
}

Place = tuple[str, ...]


@dataclass
class Filled:
    call: Call
    step: dict[str, Any]
    given: dict[str, tuple[str, Schema]] = field(default_factory=dict)  # each placeholder's argument


def fields(schema: Schema, above: Place = ()) -> Iterator[tuple[Place, Schema, bool]]:
    """Each argument that takes a plain value or a list of them, and whether it is required."""
    for name, each in schema.get("properties", {}).items():
        inner, needed = each.get("items", each), name in schema["required"]
        if inner.get("properties"):
            yield from ((place, leaf, needed and own) for place, leaf, own in fields(inner, (*above, name)))
        elif inner["type"] not in ("object", "array"):
            yield (*above, name), inner | {"description": each.get("description", "")}, needed


def scope_word(name: str) -> str | None:
    """user for user_id, and collection for collectionName."""
    words = [each for each in words_of(name) if each not in ("id", "name", "key", "tag", "slug", "x", "filter")]
    return words[-1] if len(words) == 1 and words[-1] in SCOPES else None


def scopes_of(call: Call) -> dict[str, bool]:
    """The words of the arguments that may be a scope, and whether each is required."""
    return {
        word: needed
        for place, schema, needed in fields(call.schema)
        if (word := scope_word(place[-1])) and schema["type"] == "string" and not schema["enum"]
    }


def fill(call: Call, operation: str, scope: str | None, *, own_id: bool = False) -> Filled | None:
    """None if the call can't be this operation. With `own_id`, a write sends an id even where it needn't."""
    free = {place: (schema, needed) for place, schema, needed in fields(call.schema) if not schema["enum"]}
    chosen: dict[str, Place] = {}
    places = [each for each in free if scope and scope_word(each[-1]) == scope]
    if not places and operation.endswith("_scope") and {scope, f"{scope}s"} & {*call.words}:
        places = [each for each in free if each[-1] in ("name", "id")]
    chosen |= {"scope": places[0]} if places else {}
    for name in _SENDS.get(operation, ()):
        left = {place: each for place, each in free.items() if place not in chosen.values()}
        if name == "id" and operation == "remember":
            left = {place: each for place, each in left.items() if (own_id or each[1]) and _rank(name, place[-1]) < 9}
        if (place := _likeliest(name, left)) and not (name in ("page", "cursor") and {*chosen} & {"offset", "page"}):
            chosen[name] = place
    needs = {"remember": ["text"], "recall": ["query"], "list": [], "count": []}.get(operation)
    if any(name not in chosen for name in (_SENDS.get(operation, ["scope"]) if needs is None else needs)):
        return None
    unfilled = [place for place, (_, needed) in free.items() if needed and place not in chosen.values()]
    if operation not in ("remember", "update") and any(
        _rank(name, each[-1]) < 9 for each in unfilled for name in ("id", "query")
    ):
        return None
    # A constant title or key might make every write replace the last.
    titles = [each for each in unfilled if _rank("id", each[-1]) < 9 and free[each][0]["type"] == "string"]
    sent = dict.fromkeys(titles, "{id}") | {place: f"{{{name}}}" for name, place in chosen.items()}
    arguments = _object(call.schema, (), sent)
    return Filled(call, call.step(arguments), {name: (place[-1], free[place][0]) for name, place in chosen.items()})


def corrected(call: Call, complaint: str) -> Call | None:
    """The call with what its schema left out and its error says: a choice of values, or a required argument."""
    properties, required = dict(call.schema["properties"]), [*call.schema["required"]]
    for name, schema in properties.items():
        word = rf"(?<!\w){re.escape(name)}(?!\w)"
        choices = re.search(
            rf"(?i){word}[^\n]{{0,60}}?(one of|valid \w+( are)?:|allowed\W|must be:)([^\n]*)", complaint
        )
        if choices and schema["type"] == "string" and not schema["enum"]:
            properties[name] = schema | {"enum": re.findall(r"[A-Za-z][\w-]+", choices[3]), "default": None}
        if name not in required and re.search(rf"(?i)(requires|missing)[^\n(]*{word}|{word}\W+is required", complaint):
            required.append(name)
    schema = call.schema | {"properties": properties, "required": required}
    return None if schema == call.schema else replace(call, schema=schema)


def _rank(placeholder: str, name: str) -> float:
    words, names = words_of(name), _NAMES[placeholder].split()
    if not words or scope_word(name) or {*words} & _OTHER_THINGS:
        return 99
    for word in ("".join(words), words[-1]):
        for spelling in (word, word.removesuffix("s"), re.sub("ies$", "y", word), word.removesuffix("es")):
            if spelling in names:
                return names.index(spelling) / 4 + (len(words) - 1) / 8
    return 99


def _likeliest(placeholder: str, free: dict[Place, tuple[Schema, bool]]) -> Place | None:
    kinds = ["integer", "number"] * (placeholder in (*_NUMBERS, "id")) + ["string"] * (placeholder not in _NUMBERS)
    fitting = {place: needed for place, (schema, needed) in free.items() if schema["type"] in kinds}
    if named := [place for place in fitting if _rank(placeholder, place[-1]) < 9]:
        return min(named, key=lambda place: _rank(placeholder, place[-1]) - 2 * fitting[place])
    # Whatever it is called, the only required text can be nothing else.
    only = [place for place, needed in fitting.items() if needed and not scope_word(place[-1])]
    only = [place for place in only if placeholder == "id" or _rank("id", place[-1]) > 9]
    return only[0] if len(only) == 1 and placeholder in ("text", "query", "id") else None


def _object(schema: Schema, above: Place, chosen: dict[Place, str]) -> dict[str, Any]:
    found = {}
    for name, each in schema.get("properties", {}).items():
        place, spelt = (*above, name), "_".join(words_of(name))
        switch = next((value for pattern, value in _SWITCHES.items() if re.fullmatch(pattern, spelt)), None)
        if each["type"] == "boolean" and switch is not None and _matters(spelt, each, switch, chosen):
            found[name] = switch
        elif name in schema["required"] or any(other[: len(place)] == place for other in chosen):
            found[name] = _value(each, place, chosen)
    return found


def _matters(name: str, schema: Schema, switch: bool, chosen: dict[Place, str]) -> bool:
    """`force` on a write would switch off a filter that the server's users have."""
    return bool(schema.get("default")) != switch and not (name == "force" and "{text}" in chosen.values())


def _value(schema: Schema, place: Place, chosen: dict[Place, str]) -> Any:
    if schema["type"] == "array":
        wanted = schema.get("minItems") or any(other[: len(place)] == place for other in chosen)
        return [_value(schema["items"], place, chosen)] if wanted else []
    if place in chosen:
        return chosen[place]
    if schema["type"] == "object":
        return _object(schema, place, chosen)
    for value in (
        schema.get("default"),
        *sorted(schema["enum"], key=lambda each: each not in ("user", "note", "fact")),
    ):
        if value is not None:
            return re.sub(r"\{\w+\}", r"{\g<0>}", value) if isinstance(value, str) else value
    if schema["type"] in ("integer", "number"):
        return max(schema["minimum"], 1) if isinstance(schema.get("minimum"), int | float) else 1
    if schema["type"] == "boolean":
        return False
    # A search may match this too, so it is no word that a suite looks for.
    usual = {"date-time": "2026-01-01T00:00:00Z", "date": "2026-01-01"}.get(str(schema.get("format")))
    return usual or ("user" if place[-1] == "role" else "omh")
