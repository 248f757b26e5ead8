"""Slips that Engram accepts in a version 1 file. They change no verdict, but may leave a check that can't fail."""

from collections.abc import Iterator
from typing import Any

from ..errors import suggestion

_ASSERTIONS = {
    "retrieval": ("mustRetrieve", "mustNotRetrieve", "maxLoaded"),
    "answer": ("contains", "notContains", "match"),  # Engram writes `match`, and never reads it
}


def doubts(data: Any) -> Iterator[str]:
    """`data` is the JSON of a valid artifact."""
    assertions = data["assertions"]
    for group, known in _ASSERTIONS.items():
        for key in assertions[group]:
            if key not in known:
                yield f"assertions.{group}.{key} is no assertion, and is ignored.{suggestion(key, known)}"
    retrieval, answer = assertions["retrieval"], assertions["answer"]
    lists = (retrieval["mustRetrieve"], retrieval["mustNotRetrieve"], answer["contains"], answer["notContains"])
    if not any(lists) and "maxLoaded" not in retrieval:
        yield "it asserts nothing, so it can't fail."
    if ids := _memory_ids(data.get("fixture")):
        for name in retrieval["mustNotRetrieve"]:
            if name not in ids:
                yield f"mustNotRetrieve names {name!r}, which no memory of the fixture has.{suggestion(name, ids)}"


def _memory_ids(fixture: object) -> list[str]:
    memories = fixture.get("memories") if isinstance(fixture, dict) else None
    found = [each.get("id") for each in memories if isinstance(each, dict)] if isinstance(memories, list) else []
    return [each for each in found if isinstance(each, str)]
