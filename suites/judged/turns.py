"""The turns of the data set that are too long for the server. The script sends each turn whole."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ..benchmarks import arrays, files
from ..benchmarks.longmemeval import Item
from . import source


def too_long(qid: str, longest: int) -> list[str]:
    """Names each such turn in this question's history."""
    path = files.data_file(source.DATA)
    return _by_question(path, files.checksum(path), longest).get(qid, [])


@cache
def _by_question(path: Path, checksum: str, longest: int) -> dict[str, list[str]]:
    return {item.question_id: list(_named(item, longest)) for _, item in arrays.items(path, Item)}


def _named(item: Item, longest: int) -> Iterator[str]:
    for number, (date, session) in enumerate(zip(item.haystack_dates, item.haystack_sessions, strict=True), 1):
        for position, turn in enumerate(session, 1):
            if (length := len(f"[{date}] {turn['role']}: {turn['content']}")) > longest:
                evidence = ", with evidence" if turn.get("has_answer") else ""
                yield f"session {number}, turn {position}: {length:,} characters{evidence}"
