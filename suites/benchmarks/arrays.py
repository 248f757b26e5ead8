"""Reads a large JSON array one item at a time, and finds an item again by its place in the file."""

import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from omh_lib.api import RunError
from omh_lib.common.files import first_problem

Shape = TypeVar("Shape", bound=BaseModel)

_WINDOW = 1 << 21  # characters; several of LongMemEval's items
_LARGEST_ITEM = 1 << 25
_BETWEEN = re.compile(r"[\s\ufeff]*([\[,\]])\s*")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Span:
    path: Path
    offset: int
    length: int
    crc: int

    def read(self, shape: type[Shape]) -> Shape:
        try:
            with self.path.open("rb") as file:
                file.seek(self.offset)
                item = file.read(self.length)
            if zlib.crc32(item) != self.crc:
                raise ValueError(f"the item at byte {self.offset} differs")
            return self.parse(json.loads(item), shape)
        except (OSError, ValueError) as error:
            raise RunError(f"{self.path} changed during the run ({error}). Resume, to fetch it again.") from None

    def parse(self, value: Any, shape: type[Shape]) -> Shape:
        try:
            return shape.model_validate(value)
        except ValidationError as error:
            raise _unreadable(self.path, self.offset, first_problem(error)) from None


def items(path: Path, shape: type[Shape]) -> Iterator[tuple[Span, Shape]]:
    """Streams the items of a JSON array with their places in the file, which ijson can't give."""
    decoder, text, offset, expected = json.JSONDecoder(), "", 0, "["
    with path.open(encoding="utf-8", newline="") as file:
        while True:
            try:
                gap = _BETWEEN.match(text)
                if not gap or gap[1] not in expected:
                    raise ValueError(f"expected {' or '.join(expected)}")
                if gap[1] == "]":
                    return
                value, end = decoder.raw_decode(text, gap.end())
            except ValueError as error:  # most often, the window ends inside the item
                try:
                    more = file.read(_WINDOW)
                except UnicodeDecodeError:
                    raise _unreadable(path, offset, "it isn't UTF-8") from None
                if not more or len(text) > _LARGEST_ITEM:
                    raise _unreadable(path, offset, getattr(error, "msg", str(error))) from None
                text += more
                continue
            item = text[gap.end() : end].encode()
            span = Span(path, offset + len(gap[0].encode()), len(item), zlib.crc32(item))
            text, offset, expected = text[end:], span.offset + span.length, ",]"
            yield span, span.parse(value, shape)


def storable(text: str) -> str:
    """The text without halves of characters, which JSON can spell and no system can be sent."""
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)


def _unreadable(path: Path, offset: int, problem: str) -> RunError:
    return RunError(f"{path} is not the data set: in the item at byte {offset}, {problem}. Correct its pin.")
