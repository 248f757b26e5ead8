"""What the shapes are built from, and how a broken rule is told: the file, the path inside it and the rule."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    with_config,
)
from pydantic_core import ErrorDetails, core_schema
from typing_extensions import TypedDict

from omh_lib.errors import OmhError, UsageError

from .. import javascript

_TIME = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?Z$"
_WORDING = {
    "missing": "is required, but missing",
    "extra_forbidden": "is not a key that the format has here",
    "dict_type": "must be an object",
    "model_attributes_type": "must be an object",
    "list_type": "must be an array",
    "string_type": "must be a string",
    "int_type": "must be a whole number",
    "float_type": "must be a number",
    "bool_type": "must be true or false",
    "literal_error": "must be {expected}",
    "too_short": "has {actual_length} entries, and needs at least {min_length}",
    "too_long": "has too many entries: at most {max_length} are allowed",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    "union_tag_not_found": "needs a type",
    "union_tag_invalid": "must have one of the types {expected_tags}",
}


class Broken(ValueError):
    def __init__(self, rule: str, *path: str | int) -> None:
        super().__init__(rule)
        self.rule, self.path = rule, path

    def __str__(self) -> str:
        steps = [f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in self.path]
        return f"{''.join(steps).removeprefix('.') or 'the top level'}: {self.rule}"


def require(holds: object, rule: str, *path: str | int) -> None:
    if not holds:
        raise Broken(rule, *path)


def require_distinct(keys: Iterable[object], *path: str | int, rule: str = "repeats an earlier entry") -> None:
    seen = set()
    for index, key in enumerate(keys):
        require(key not in seen, rule, *path, index)
        seen.add(key)


def require_among(ids: Iterable[str], allowed: Iterable[str], rule: str, *path: str | int) -> None:
    known = set(allowed)
    for index, each in enumerate(ids):
        if each not in known:
            raise Broken(f"{_shown(each)} {rule}", *path, index)


@contextmanager
def inside(*path: str | int) -> Iterator[None]:
    try:
        yield
    except Broken as broken:
        raise Broken(broken.rule, *path, *broken.path) from None


@contextmanager
def blaming(culprit: object, error: type[OmhError] = UsageError) -> Iterator[None]:
    try:
        yield
    except Broken as broken:
        raise error(f"{culprit}: {broken}. Change it to fit the format.") from None


@cache
def adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def checked(shape: Any, data: object) -> Any:
    """Validates the data, and returns a trimmed copy. Raises Broken."""
    try:
        return adapter(shape).validate_python(data, strict=True)
    except ValidationError as error:
        problems = error.errors(include_url=False)
    # A misspelt key is also a missing one, and the misspelling is what has to be shown.
    beside = (
        each for each in problems if each["type"] == "extra_forbidden" and each["loc"][:-1] == problems[0]["loc"][:-1]
    )
    raise _explained(next(beside, problems[0]) if problems[0]["type"] == "missing" else problems[0], data)


def _explained(problem: ErrorDetails, data: object) -> Broken:
    path, context = list(_without_tags(problem["loc"], data)), problem.get("ctx", {})
    if isinstance(broken := context.get("error"), Broken):
        return Broken(broken.rule, *path, *broken.path)
    rule = _WORDING[problem["type"]].format_map(context) if problem["type"] in _WORDING else problem["msg"]
    return Broken(f"{rule}, not {_shown(problem['input'])}" if rule.startswith("must be") else rule, *path)


def _without_tags(location: Sequence[str | int], data: Any) -> Iterator[str | int]:
    """The error's path without the names of union members, which Pydantic gives as if they were keys."""
    for step in location:
        if not isinstance(data, dict):
            data = data[step] if isinstance(data, list) and isinstance(step, int) else None
        elif step in data or step != data.get("type"):
            data = data.get(step)
        else:
            continue
        yield step


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "an array"
    return javascript.stringify(f"{value[:60]}..." if isinstance(value, str) and value[60:] else value)


@dataclass(frozen=True)
class Characters:
    """Counted as JavaScript does. Pydantic's own limits would also refuse half of a cut emoji."""

    least: int = 1
    most: int | None = None
    trimmed: bool = False

    def _check(self, text: str) -> str:
        text = javascript.trim(text) if self.trimmed else text
        require(len(text) >= self.least, "must not be blank")
        if self.most and javascript.length(text) > self.most:
            raise Broken(f"has {javascript.length(text):,} characters: at most {self.most:,} are allowed")
        return text

    def __get_pydantic_core_schema__(self, source: type, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(self._check, handler(source))

    def __get_pydantic_json_schema__(self, schema: core_schema.CoreSchema, handler: GetJsonSchemaHandler) -> Any:
        limits = {"minLength": self.least, "maxLength": self.most, "pattern": self.trimmed and r"\S"}
        return handler(schema) | {name: limit for name, limit in limits.items() if limit}


def entries(least: int = 0, most: int | None = None) -> Any:
    return Field(min_length=least or None, max_length=most, fail_fast=True)


def moment(time: str) -> datetime:
    """Reads a time to the millisecond, as JavaScript does."""
    try:
        if re.fullmatch(_TIME, time):
            found = datetime.fromisoformat(time)
            return found.replace(microsecond=found.microsecond // 1000 * 1000)
    except ValueError:
        pass
    raise Broken(f"must be a real time that ends in Z, such as 2026-03-01T10:00:00Z, not {_shown(time)}")


def _time(text: str) -> str:
    moment(text)
    return text


def _distinct(ids: list[str]) -> list[str]:
    require_distinct(ids)
    return ids


@with_config(ConfigDict(extra="forbid"))
class Closed(TypedDict):
    """Refuses unknown keys."""


@with_config(ConfigDict(extra="ignore"))
class Open(TypedDict):
    """Ignores unknown keys."""


# `Literal[1]` would let `true` through.
One = Annotated[int, Field(ge=1, le=1)]
String = Annotated[str, Characters()]
Name = Annotated[str, Characters(most=240, trimmed=True)]
Phrase = Annotated[str, Characters(most=2_000, trimmed=True)]
Paragraph = Annotated[str, Characters(most=4_000, trimmed=True)]
AnswerText = Annotated[str, Characters(0, 200_000)]
Time = Annotated[str, AfterValidator(_time), WithJsonSchema({"type": "string", "pattern": _TIME})]
Ids = Annotated[list[String], entries(most=10_000), AfterValidator(_distinct)]
