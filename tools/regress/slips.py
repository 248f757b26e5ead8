"""Refuses the slips that Engram accepts in a version 1 file, and that would drop a check in silence."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from omh_lib.errors import suggestion

from .formats.rules import Broken, require

FORBIDDEN = ("assertions", "retrieval", "mustNotRetrieve")

_ASSERTIONS = {
    "retrieval": ("mustRetrieve", "mustNotRetrieve", "maxLoaded"),
    "answer": ("contains", "notContains", "match"),
}
_MATCH = "case-insensitive-substring"  # Engram writes it, and never reads it
_REMARKS = ("$comment", "_comment", "//", "comment", "description", "note")


def require_every_check(data: Any) -> None:
    """Raises Broken if a check in `data`, the JSON of a valid artifact, would be passed over."""
    assertions = data["assertions"]
    inner = [*_ASSERTIONS, *_ASSERTIONS["retrieval"], "contains", "notContains"]
    refuse_near_misses(data, ["assertions", *inner])
    for key in inner:
        require(key not in data, "would not be checked here: it belongs inside `assertions`", key)
    _refuse_unknown(assertions, _ASSERTIONS, "assertions")
    for group, known in _ASSERTIONS.items():
        _refuse_unknown(assertions[group], known, "assertions", group)
    retrieval, answer = assertions["retrieval"], assertions["answer"]
    rule = f'must be "{_MATCH}": version 1 has no other way to match'
    require(answer.get("match", _MATCH) == _MATCH, rule, "assertions", "answer", "match")
    lists = (retrieval["mustRetrieve"], retrieval["mustNotRetrieve"], answer["contains"], answer["notContains"])
    require(any(lists) or "maxLoaded" in retrieval, "needs an assertion, or it can't fail", "assertions")
    spellings = {each.strip().casefold(): each for each in _memory_ids(data)}
    for name in foreign_ids(data):
        # Ids that differ in a number are two of a series.
        alike = [each for each in spellings if re.findall(r"\d+", each) == re.findall(r"\d+", name)]
        for meant in get_close_matches(name.strip().casefold(), alike, n=1, cutoff=0.85):
            raise Broken(f"has {name!r}, but the fixture spells it {spellings[meant]!r}", *FORBIDDEN)


def refuse_near_misses(data: Collection[str], known: Collection[str]) -> None:
    """Raises Broken for a key that looks misspelt, in an object that may have keys of its writer's own."""
    for key in data:
        if key not in known and (meant := get_close_matches(key.lower(), known, n=1, cutoff=0.8)):
            raise Broken(f"would be ignored, and looks like a slip for {meant[0]!r}", key)


def foreign_ids(data: Any) -> list[str]:
    """The forbidden ids that the fixture lacks. Only an executor with a store of its own can retrieve one."""
    ids = _memory_ids(data)
    return [name for name in data["assertions"]["retrieval"]["mustNotRetrieve"] if ids and name not in ids]


def _refuse_unknown(data: dict[str, object], known: Collection[str], *path: str) -> None:
    for key, value in data.items():
        if key not in known and not (key in _REMARKS and isinstance(value, str)):
            rule = f"is no assertion, and would not be checked.{suggestion(key, known)} The keys here are"
            raise Broken(f"{rule} {', '.join(known)}", *path, key)


def _memory_ids(data: Any) -> set[str]:
    memories = fixture.get("memories") if isinstance(fixture := data.get("fixture"), dict) else None
    found = [each.get("id") for each in memories if isinstance(each, dict)] if isinstance(memories, list) else []
    return {each for each in found if isinstance(each, str)}
