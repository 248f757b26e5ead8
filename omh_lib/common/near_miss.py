"""Finds the name of a setting that was probably meant."""

from collections.abc import Collection
from difflib import get_close_matches

# One slip of a finger in a name of nine letters. RECALL_MAX_SCORE beside RECALL_MIN_SCORE stays below it.
_NEAR_MISS = 0.88


def near_miss(name: str, known: Collection[str]) -> str | None:
    """The known name that differs by a slip, by capitals, by the order of its words or by one word more or less."""
    by_capitals = {each.upper(): each for each in known}
    if close := get_close_matches(name.upper(), by_capitals, n=1, cutoff=_NEAR_MISS):
        return by_capitals[close[0]]
    words = name.upper().split("_")
    for upper, each in sorted(by_capitals.items()):
        theirs = upper.split("_")
        prefixed = len(words) > 1 and (words[1:] == theirs or words == theirs[1:])
        if prefixed or sorted(words) == sorted(theirs) or "".join(words) == "".join(theirs):
            return each
    return None
