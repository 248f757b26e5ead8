"""Shrinks a failing list of items by delta debugging."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def shrink(items: Sequence[T], enough: Callable[[list[T]], bool]) -> list[T]:
    """A part of the items that is still enough, and from which no single one can go."""
    kept, size = list(items), max(len(items) // 2, 1)
    while True:
        before, start = len(kept), 0
        while start < len(kept):
            if enough(rest := kept[:start] + kept[start + size :]):
                kept = rest
            else:
                start += size
        if size == 1 and len(kept) == before:
            return kept
        size = max(size // 2, 1)
