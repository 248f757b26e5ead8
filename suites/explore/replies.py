"""Finds where a system's reply holds a key or a count, as Python that finds it in another such reply."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

_COUNTING = re.compile(r"total|count|records|size", re.IGNORECASE)
_BUSY = re.compile(r"^\D*(busy|pending|queue|running|process|progress|active|total|operations|jobs|tasks)\D*$", re.I)


def parsed(reply: Any) -> Any:
    with suppress(ValueError, TypeError):
        return json.loads(reply)
    return reply


def mentions(text: str, reply: object) -> int:
    """As the script's function of this name."""
    values = [str(value) for _, value in _places(reply) if not isinstance(value, dict | list)]
    return values.count(text) if re.fullmatch(r"[\d.e+-]+", text) else sum(each.count(text) for each in values)


def _places(value: object, path: str = "") -> Iterator[tuple[str, Any]]:
    yield path, value
    parts = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for name, each in parts:
        yield from _places(each, f"{path}[{name!r}]")


def key_in(reply: object, key: str) -> str | None:
    """An expression in REPLY."""
    leaves = [(path, value) for path, value in _places(reply) if isinstance(value, str | int)]
    if (path := next((path for path, value in leaves if str(value) == key), None)) is not None:
        return f"REPLY{path}"
    return next(
        (
            _searched(f"REPLY{path}", value, key)
            for path, value in leaves
            if isinstance(value, str) and _holds(value, key)
        ),
        None,
    )


def _holds(text: str, word: str) -> re.Match[str] | None:
    return re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", text)


def _searched(source: str, text: str, word: str) -> str:
    """Finds a word in prose by the words before it."""
    found = _holds(text, word)
    assert found
    before = re.split(r"\d", text[: found.start()])[-1][-20:]
    letters = re.escape("".join(sorted(set(re.sub(r"\w", "", word)))))
    return f"re.search({re.escape(before) + f'([{chr(92)}w{letters}]+)'!r}, {source})[1]"


def idle_in(reply: object) -> str:
    """An expression in REPLY that is true while it shows as little work as this one, from a system that had settled."""
    idle = [f"not REPLY{path}" for path, value in _places(reply) if _BUSY.search(path or "busy") and value in (0, [])]
    return " and ".join(idle) or "True"


def count_in(replies: Sequence[Any], count: int, seen: str) -> str | None:
    """An expression in `seen`, the list of an operation's replies: a sum over its pages or scopes, or the last's."""
    each_counts = [dict(_counts(reply)) for reply in replies]
    summed = [
        expression
        for expression in (each_counts[0] if replies[1:] else ())
        if all(expression in each for each in each_counts) and sum(each[expression] for each in each_counts) == count
    ]
    last = [expression for each in each_counts[-1:] for expression, value in each.items() if value == count]
    if replies and isinstance(text := replies[-1], str) and _holds(text, str(count)):
        last.append(f"int({_searched('REPLY', text, str(count))})")
    # Several numbers may agree by chance.
    best = min(summed or last, key=lambda each: (not _COUNTING.search(each), len(each)), default=None)
    if best and summed:
        return f"sum({best.replace('REPLY', 'each')} for each in {seen})"
    return best and best.replace("REPLY", f"{seen}[-1]")


def _counts(reply: Any) -> Iterator[tuple[str, int]]:
    """Each expression in REPLY that may be a count, with its value."""
    for path, value in _places(reply):
        if type(value) is int:
            yield f"REPLY{path}", value
        elif isinstance(value, list):
            yield f"len(REPLY{path})", len(value)
        elif isinstance(value, dict) and value and all(type(each) is int for each in value.values()):
            yield f"sum(REPLY{path}.values())", sum(value.values())
