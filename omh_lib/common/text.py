"""Text from a server or a user, made safe to show or read as a path. Standard library only."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# GitHub and Forgejo obey `::name::` at the start of a line, also after blank or invisible characters.
_LINE_COMMAND = re.compile(r"(?:^|(?<=[\n\u2028\u2029]))[^!-~\n\u2028\u2029]*+:(?=:)")
# These are obeyed anywhere in a line: `##[name]`, Azure's `##vso[` and `##teamcity[`.
_INLINE_COMMAND = re.compile(r"##[A-Za-z]*(?=\[)")


def printable(text: str) -> str:
    """Spells out the control characters that would break XML or drive a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def inert(text: str) -> str:
    """Printable text that no CI runner takes for a command. A backslash breaks up whatever looks like one."""
    return _INLINE_COMMAND.sub(r"\g<0>\\", _LINE_COMMAND.sub(r"\g<0>\\", printable(text)))


def inert_cell(text: str) -> str:
    """Like `inert`, for text that may be folded, so that any part of it can start a line."""
    return re.sub(":(?=:)", r":\\", inert(text))


def encodable(text: str) -> str:
    """Spells out a lone surrogate, which JSON can carry and UTF-8 can't."""
    return text.encode(errors="backslashreplace").decode()


def encodable_data(data: Any) -> Any:
    """JSON data with every text in it made `encodable`."""
    if isinstance(data, dict):
        return {encodable_data(key): encodable_data(value) for key, value in data.items()}
    if isinstance(data, list):
        return [encodable_data(each) for each in data]
    return encodable(data) if isinstance(data, str) else data


def typed_path(text: str) -> Path:
    """Expands `~` as a shell does: a name such as ~draft, which is nobody's home, stays as it is."""
    return Path(os.path.expanduser(text))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    return plural(round(seconds), "second") if seconds < 100 else plural(round(seconds / 60), "minute")


def listed(phrases: Sequence[str], joined: str = "and") -> str:
    return f" {joined} ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def first_few(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f", and {len(names) - most} more" if len(names) > most else "")


def code(text: str) -> str:
    """A Markdown code span, which keeps a server's text from being read as markup in a note."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    gap = " " if "`" in text or not text.strip() else ""
    return f"{fence}{gap}{' '.join(text.split())}{gap}{fence}"
