"""Sorts a server's reply by a mapping's rules, and reads values and rows out of it."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from .format import Count, Kind, Rows, Rule, Write
from .templates import as_text

# How servers say that a call failed without marking the reply as an error, in small letters and without `_`.
_ERROR_FIELDS = ("error", "errors", "iserror", "errormessage", "errormsg")
_FAILED_STATES = ("error", "fail", "failed", "failure")
_WRAPPERS = ("data", "result", "response")
_NOT_JSON = object()


class Unreadable(Exception):
    """The reply doesn't fit the mapping. The message says how, for whoever edits the file."""


@dataclass
class Reply:
    request: str
    text: str
    is_error: bool = False
    status: int | None = None
    blocks: Sequence[str] = ()
    structured: Any = None
    read: str = "json"
    kind: Kind = field(default="ok", init=False)

    @cached_property
    def data(self) -> Any:
        """What paths are applied to."""
        match self.read:
            case "text":
                return self.text
            case "embedded":
                return _embedded(self.text)
            case "structured":
                return self.structured
            case "blocks":
                return [block if (each := _json(block)) is _NOT_JSON else each for block in self.blocks]
        match self.structured:
            case {"result": [*items], **others} if not others:  # the Python SDK's way, with a block for each item
                return items
        return self.text if (decoded := _json(self.text)) is _NOT_JSON else decoded

    @property
    def shown(self) -> str:
        mark = f"HTTP {self.status} " if self.status else "(error) " if self.is_error else ""
        return mark + self.text


def _json(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return _NOT_JSON


def _embedded(text: str) -> Any:
    """The longest object or list that begins a line or follows a colon. A text with none stays a text."""
    best, longest, end = text, 0, 0
    for start in (found.end() for found in re.finditer(r"(^|:|```json)[ \t]*(?=[{\[])", text, re.MULTILINE)):
        with suppress(ValueError, RecursionError):
            if start >= end:
                value, end = json.JSONDecoder().raw_decode(text, start)
                best, longest = (value, end - start) if end - start > longest else (best, longest)
    return best


def at(path: str, data: Any) -> Any:
    try:
        return jmespath.search(path, data)
    except (JMESPathError, TypeError, ValueError) as error:
        raise Unreadable(f"`{path}` can't be applied to it ({str(error)[:200]})") from None


def is_true(value: object) -> bool:
    """As JMESPath has it, for which 0 is true."""
    return value is not None and value is not False and value not in ("", [], {})


def sort(reply: Reply, rules: Sequence[Rule]) -> Kind:
    """Without a rule for `ok`, a reply with no sign of failure is ok, and what is read from it has to be there."""
    if rule := next((each for each in rules if _fits(each, reply)), None):
        return rule.kind
    if reply.is_error or _reports_failure(reply.data):
        raise Unreadable("it reports a failure, and no rule in `replies` fits it")
    if any(each.kind == "ok" for each in rules):
        raise Unreadable("no rule in `replies` fits it")
    return "ok"


def _reports_failure(data: object) -> bool:
    if not isinstance(data, dict):
        return False
    fields = {name.lower().replace("_", ""): value for name, value in data.items()}
    return (
        any(fields.get(name) for name in _ERROR_FIELDS)
        or any(fields.get(name) is False for name in ("success", "ok"))
        or str(fields.get("status")).lower() in _FAILED_STATES
        or any(_reports_failure(fields.get(name)) for name in _WRAPPERS)
    )


def _fits(rule: Rule, reply: Reply) -> bool:
    statuses = [rule.status] if isinstance(rule.status, int) else rule.status
    # An error's text often repeats the words of a success.
    error = False if rule.kind == "ok" and rule.error is None and not statuses else rule.error
    if (statuses and reply.status not in statuses) or error not in (None, reply.is_error):
        return False
    value: object = reply.text
    if rule.path:
        try:
            value = at(rule.path, reply.data)
        except Unreadable:  # such as length() of a field that this kind of reply lacks
            return False
        # A count of 0, as in `{"deleted": 0}`, says that nothing happened.
        if not is_true(value) or (value == 0 and not rule.matches):
            return False
    return not rule.matches or bool(re.search(rule.matches, as_text(value), re.DOTALL))


def has(operation: Write | Rows | Count, name: str) -> bool:
    """Whether the mapping says where to find this field."""
    return bool(getattr(operation, name, None)) or name in re.compile(operation.pattern or "").groupindex


def single(reply: Reply, path: str | None, pattern: str | None, name: str) -> Any:
    """The value at the path or, with a pattern, that group of the text at the path."""
    value = at(path or "@", reply.data)
    if not pattern:
        return value
    if not (found := re.search(pattern, value if isinstance(value, str) else reply.text, re.DOTALL)):
        raise Unreadable("`pattern` isn't found in it")
    # A path that leads nowhere in the reply is meant for the groups, as `to_number(id)` is.
    return at(path, found.groupdict()) if path and value is None else found[name]


def rows(reply: Reply, operation: Rows, *, one: bool = False) -> list[Any]:
    """With `one`, a value that is no list is the only row."""
    found = at(operation.rows, reply.data)
    if operation.pattern:
        return _matched(re.compile(operation.pattern, re.DOTALL), reply.text if _is_whole(operation, found) else found)
    if isinstance(found, dict) and found and all(isinstance(each, list) for each in found.values()):
        if len({len(each) for each in found.values()}) == 1 and operation.rows != "@":
            return [dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True)]
        if not one:
            raise Unreadable(f"`rows: {operation.rows}` gives neither a list nor columns of equal length")
    if isinstance(found, list):
        return found
    if one and found is not None:
        return [found]
    raise Unreadable(f"`rows: {operation.rows}` gives {_described(found)}, not a list")


def _is_whole(operation: Rows, found: object) -> bool:
    """Whether a pattern is meant for the reply's text, which may look like JSON by chance."""
    return operation.rows == "@" and not isinstance(found, str | list)


def _matched(pattern: re.Pattern[str], found: object) -> list[Any]:
    if isinstance(found, str):
        # Prose with no row in it may be an error's.
        if not (matches := [each.groupdict() for each in pattern.finditer(found)]):
            raise Unreadable("`pattern` isn't found in it. If it means that there is nothing, add a rule for `empty`")
        return matches
    if not isinstance(found, list):
        raise Unreadable(f"`rows` gives {_described(found)}, not a text or a list of texts for `pattern`")
    matches = [each.groupdict() for text in found if isinstance(text, str) and (each := pattern.search(text))]
    if len(matches) < len(found):
        raise Unreadable("`pattern` isn't found in every row")
    return matches


def field_of(row: Any, operation: Rows, name: str) -> Any:
    return at(getattr(operation, name) or name, row)


def identifier(value: object) -> str | int:
    if isinstance(value, bool) or not isinstance(value, str | int) or value == "":
        raise Unreadable(f"`id` gives {_described(value)}, not a text or a whole number")
    return value


def text_of(row: Any, operation: Rows) -> str:
    text = row if isinstance(row, str) and not operation.text else field_of(row, operation, "text")
    if not isinstance(text, str):
        raise Unreadable(f"`text: {operation.text or 'text'}` gives {_described(text)} in a row, not a text")
    return text


def number(value: object, name: str) -> float:
    with suppress(ValueError, OverflowError):
        if isinstance(value, str | int | float) and not isinstance(value, bool) and math.isfinite(float(value)):
            return float(value)
    raise Unreadable(f"`{name}` gives {_described(value)}, not a number")


def _described(value: object) -> str:
    return "nothing" if value is None else "an object" if isinstance(value, dict) else json.dumps(value)[:60]
