"""Strings and JSON as JavaScript treats them, which Engram's verdicts depend on."""

import json
import re
from decimal import Decimal
from typing import Any

_SPACE = "\t\n\v\f\r \u00a0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
_SPACES = re.compile(f"[{_SPACE}]+")
_INDEX = re.compile("0|[1-9][0-9]{0,9}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DOLLAR = re.compile(r"(\$[$&`'])")


def trim(text: str) -> str:
    return text.strip(_SPACE)


def length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le", "surrogatepass")) // 2


def loose(value: Any) -> object:
    """A form that is equal for values that differ only in case, spacing and the order of keys."""
    if isinstance(value, str):
        return _SPACES.sub(" ", trim(value).lower())
    if isinstance(value, dict):
        return frozenset((key, loose(each)) for key, each in value.items())
    if isinstance(value, list):
        return tuple(map(loose, value))
    return (bool, value) if isinstance(value, bool) else value


def stringify(value: Any) -> str:
    if isinstance(value, dict):
        indexes = sorted((key for key in value if _INDEX.fullmatch(key) and int(key) < 2**32 - 1), key=int)
        return (
            "{" + ",".join(f"{stringify(key)}:{stringify(value[key])}" for key in dict.fromkeys(indexes) | value) + "}"
        )
    if isinstance(value, list):
        return "[" + ",".join(map(stringify, value)) + "]"
    if isinstance(value, float):
        return _number(value)
    return _SURROGATE.sub(lambda half: f"\\u{ord(half[0]):x}", json.dumps(value, ensure_ascii=False))


def _number(value: float) -> str:
    shortest = Decimal(repr(value)).normalize()
    return format(shortest, "f" if 1e-6 <= abs(value) < 1e21 else "e") if value else "0"


def replace(text: str, old: str, new: str, *, longest: int) -> str:
    """Replaces every `old`, in any case. `new` may hold $&, $$, $` and $'. Raises OverflowError past `longest`."""
    parts, size = _DOLLAR.split(new), len(text)

    def expand(match: re.Match[str]) -> str:
        nonlocal size
        special = (
            {"$$": "$", "$&": match[0], "$`": text[: match.start()], "$'": text[match.end() :]} if parts[1:] else {}
        )
        pieces = [special.get(part, part) for part in parts]
        size += sum(map(len, pieces)) - len(match[0])
        if size > max(longest, len(text)):
            raise OverflowError
        return "".join(pieces)

    return re.sub(re.escape(old), expand, text, flags=re.IGNORECASE)
