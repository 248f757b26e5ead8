"""Marker words, by which a text is still known after a model has reworded it."""

import re

_MARKER = re.compile(r"(?<![a-z\d])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{8,}")


def markers(text: str) -> set[str]:
    """Its words of eight or more letters and digits that have some of each, in lower case."""
    return set(_MARKER.findall(text.lower()))


def as_written(word: str, text: str) -> str:
    """A word in the letter case that the text gives it."""
    found = re.search(re.escape(word), text, re.IGNORECASE)
    return found[0] if found else word
