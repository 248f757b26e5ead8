"""A binary search that steps around releases with no verdict."""

from collections.abc import Callable


def boundary(count: int, changed: Callable[[int], bool | None]) -> tuple[int, int]:
    """The last place with the first one's result, and the first with the other. Those between them have no verdict."""
    low, high = 0, count - 1
    skipped: set[int] = set()
    while left := [place for place in range(low + 1, high) if place not in skipped]:
        place = left[len(left) // 2]
        match changed(place):
            case None:
                skipped.add(place)
            case True:
                high = place
            case False:
                low = place
    return low, high
