"""What every command prints with."""

import logging
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..common.secrets import redact
from ..common.text import inert, inert_cell

_STYLES = {"PASSED": "green", "FAILED": "red", "INVALID": "yellow", "ERROR": "red", "N/A": "dim", "SCORED": "cyan"}

# In a log nothing wraps, so that a line can be found and a command can be copied.
console = Console(highlight=False, width=None if sys.stdout and sys.stdout.isatty() else 200)


def text(value: object, style: str = "") -> Text:
    """Never read as rich's markup, as terminal codes or as a CI runner's command."""
    return Text(inert(redact(str(value))), style=style or _STYLES.get(str(value), ""))


def say(line: object = "", style: str = "", *, highlight: str = "") -> None:
    styled = text(line, style)
    if highlight:
        styled.highlight_words([highlight], "reverse", case_sensitive=False)
    console.print(styled, soft_wrap=True)


def say_status(status: str, rest: str) -> None:
    console.print(text(status, f"bold {_STYLES[status]}") + text(rest), soft_wrap=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        grid.add_column(_cell(name), overflow="fold")
    for row in rows:
        grid.add_row(*map(_cell, row))
    console.print(grid)


def _cell(value: object) -> Text:
    return text(inert_cell(redact(str(value))))


def shown(path: Path) -> Path:
    """Relative, where that is shorter."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def say_written(paths: list[Path]) -> None:
    for path in paths:
        say(f"Wrote {shown(path)}")


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + inert(redact(record.getMessage())), file=sys.stderr)


def show_log() -> None:
    log = logging.getLogger("omh")
    log.handlers, log.propagate = [_Handler()], False
    log.setLevel(logging.INFO)
    logging.lastResort = _Handler(logging.WARNING)  # a library's warning may quote a server too


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()  # None if it is closed


def agrees(question: str) -> bool:
    try:
        return can_ask() and input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False
