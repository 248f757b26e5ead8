"""Server-sent events, as far as MCP uses them."""

import re
from collections.abc import Iterable, Iterator

# Only these end a line. Python's splitlines would also break at U+2028 inside a memory.
_LINE_END = re.compile(rb"\r\n|\n|\r")


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    pieces: list[bytes] = []
    after_cr = False
    for chunk in filter(None, chunks):
        *ended, rest = _LINE_END.split(chunk.removeprefix(b"\n") if after_cr else chunk)
        after_cr = chunk.endswith(b"\r")
        for piece in ended:
            yield b"".join([*pieces, piece])
            pieces.clear()
        pieces.append(rest)
    yield b"".join(pieces)
    yield b""  # the end of the stream ends its last event


def events(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The data of each event that has any. Comments and the empty opening event are skipped."""
    data: list[bytes] = []
    for line in _lines(chunks):
        if line.startswith(b"data:"):
            data.append(line[5:].removeprefix(b" "))
        elif not line:
            if (event := b"\n".join(data)).strip():
                yield event
            data.clear()
