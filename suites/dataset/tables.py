"""Reads the rows of a CSV, TSV, xlsx or JSON Lines file by the names of their columns."""

import csv
import io
import json
import logging
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from warnings import catch_warnings

from omh_lib.api import UsageError
from omh_lib.common import files
from omh_lib.common.near_miss import near_miss

MOST_ROWS = 100_000
_LARGEST_KB = 32 * 1024
_LARGEST_UNPACKED_BYTES = 256 * 2**20
_HEADER_WITHIN = 50  # rows
_NEEDED = {"fact", "question"}
_NO_HEADER = "Name the columns fact and question and, if you like, answer, scope, date and replaces."
_CELL_ERRORS = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)")
_FENCE = re.compile(r"(`{3,}|~{3,}) ?\w*")
_RULE = re.compile(r":?-{3,}:?")  # below the header of a Markdown table

Cells = Sequence[object]


class Row(NamedTuple):
    number: int  # as a spreadsheet or an editor shows it
    fact: str = ""
    question: str = ""
    answer: str = ""
    scope: str = ""
    date: str = ""
    replaces: str = ""


COLUMNS = Row._fields[1:]


def mistake(path: Path, row: int, problem: str) -> UsageError:
    return UsageError(f"{path}, row {row}: {problem}")


def read_rows(path: Path) -> list[Row]:
    """The rows that aren't empty. Raises UsageError."""
    readers = {".csv": _text, ".tsv": _text, ".txt": _text, ".xlsx": _workbook, ".jsonl": _lines, ".ndjson": _lines}
    if not (reader := readers.get(path.suffix.lower())):
        raise UsageError(f"{path} is not a .csv, .tsv, .xlsx or .jsonl file. Save it as one of those.")
    rows = list(islice((row for row in reader(path) if any(row[1:])), MOST_ROWS + 1))
    if len(rows) > MOST_ROWS:
        raise UsageError(f"{path} has more than {MOST_ROWS:,} rows. Split it, or take a sample.")
    return rows


def _column(name: object) -> str:
    """The column that a heading names, in any capitals, in the plural or with a colon."""
    word = _cell(name).casefold().strip(" :*\ufeff")
    return next((each for each in COLUMNS if word in (each, f"{each}s")), word)


def _cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, date):
        return value.isoformat()
    return "" if value is None else str(value).replace("\r\n", "\n").replace("\r", "\n").strip()


def _is_header(cells: Cells) -> bool:
    return {*map(_column, cells)} >= _NEEDED


def _check_names(path: Path, number: int, names: Sequence[str]) -> None:
    for name in names:
        if name in COLUMNS and names.count(name) > 1:
            raise mistake(path, number, f"there are two columns named {name}. Keep one.")
        if name not in COLUMNS and (meant := near_miss(name, [each for each in COLUMNS if each not in names])):
            raise mistake(path, number, f"the column {name!r} would be left out. Name it {meant}, or something else.")


def _left_out(path: Path, names: Iterable[str]) -> None:
    if others := sorted({*names} - {*COLUMNS, ""}):
        logging.getLogger("omh").info("%s: leaving out the columns %s.", path.name, ", ".join(others[:10]))


def _below_header(path: Path, table: Iterable[Cells], *, too_wide: str | None) -> Iterator[Row]:
    """Skips what stands above the header. `too_wide` is the remedy for a cell beyond it, if that is a mistake."""
    numbered = enumerate(table, 1)
    number, header = next((row for row in islice(numbered, _HEADER_WITHIN) if _is_header(row[1])), (0, ()))
    if not header:
        raise UsageError(f"{path} has no header among its first {_HEADER_WITHIN} rows. {_NO_HEADER}")
    _check_names(path, number, names := [*map(_column, header)])
    _left_out(path, names)
    width = max(place for place, name in enumerate(names, 1) if name)
    for number, cells in numbered:
        if too_wide and any(map(_cell, cells[width:])):
            raise mistake(path, number, f"it has more cells than the header's {width}. {too_wide}")
        given = {name: _cell(cell) for name, cell in zip(names, cells, strict=False) if name in COLUMNS}
        if broken := next((name for name, text in given.items() if _CELL_ERRORS.fullmatch(text)), None):
            raise mistake(path, number, f"its {broken} is the error {given[broken]}. Correct that formula.")
        if all(_RULE.fullmatch(given.get(name, "")) for name in _NEEDED):
            continue
        if (_column(given.get("fact")), _column(given.get("question"))) != ("fact", "question"):  # a repeated header
            yield Row(number, **given)


def _text(path: Path) -> Iterator[Row]:
    lines = io.StringIO(files.read_text(path, _LARGEST_KB))
    top = list(islice(lines, _HEADER_WITHIN))
    lines.seek(0)
    fitting = (each for each in ",;\t|" if any(_is_header(line.replace('"', "").split(each)) for line in top))
    delimiter, read = next(fitting, ","), 0

    def table() -> Iterator[Cells]:
        nonlocal read
        for read, cells in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1):  # noqa: B007
            yield cells

    try:
        yield from _below_header(
            path, _unfenced(path, table(), lines), too_wide=f"Put a text that holds {delimiter!r} in double quotes."
        )
    except csv.Error as error:
        remedy = 'Close its quotes. For a " within a quoted text, write "".'
        raise mistake(path, read + 1, f"it can't be read ({error}). {remedy}") from None


def _unfenced(path: Path, table: Iterable[Cells], rest: Iterable[str]) -> Iterator[Cells]:
    """A table that was pasted from a chat ends with its Markdown fence. `rest` are the lines not yet read."""
    opened = begun = False
    for number, cells in enumerate(table, 1):
        fence = bool(cells) and _FENCE.fullmatch(_cell(cells[0])) and not any(map(_cell, cells[1:]))
        if fence and opened and begun:
            after = [line.strip() for line in rest if line.strip()]
            if any(map(_FENCE.fullmatch, after)):
                raise mistake(path, number, "a second fenced block follows this one. Keep one table.")
            if after:
                logging.getLogger("omh").warning(
                    "%s: leaving out the text after the fence in row %d.", path.name, number
                )
            return
        begun = begun or _is_header(cells)
        opened ^= bool(fence) and not begun
        yield () if fence else cells


def _lines(path: Path) -> Iterator[Row]:
    seen: set[str] = set()
    for number, line in enumerate(io.StringIO(files.read_text(path, _LARGEST_KB)), 1):
        if _FENCE.fullmatch(line.strip()):
            continue
        try:
            # An object's pairs as they stand, since a repeated key would otherwise hide one.
            pairs = json.loads(line.strip().lstrip("\ufeff") or "{}", object_pairs_hook=tuple, parse_float=str)
        except (ValueError, RecursionError) as error:
            raise mistake(path, number, f"it isn't JSON ({error}). Write one whole object on each line.") from None
        if not isinstance(pairs, tuple):
            raise mistake(path, number, 'it isn\'t an object. Write one such as {"fact": "..."} on each line.')
        _check_names(path, number, names := [_column(name) for name, _ in pairs])
        seen.update(names)
        given = {name: value for name, (_, value) in zip(names, pairs, strict=True) if name in COLUMNS}
        if nested := next((name for name, value in given.items() if isinstance(value, list | tuple)), None):
            raise mistake(path, number, f"its {nested} is a list or an object. Write a text.")
        yield Row(number, **{name: _cell(value) for name, value in given.items()})
    _left_out(path, seen)


def _workbook(path: Path) -> Iterator[Row]:
    import openpyxl  # slow to import

    content = io.BytesIO(files.read_bytes(path, _LARGEST_KB))
    try:
        with zipfile.ZipFile(content) as archive, catch_warnings(action="ignore"):  # of styles that it doesn't keep
            if sum(each.file_size for each in archive.infolist()) > _LARGEST_UNPACKED_BYTES:
                raise UsageError(f"{path} unpacks to more than {_LARGEST_UNPACKED_BYTES >> 20} MB. Split it.")
            sheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
            sheet: Any = _sheet_with_header(path, [each for each in sheets if each.sheet_state == "visible"])
            table = _as_shown(path, sheet, archive.read(sheet._worksheet_path))
            yield from _below_header(path, table, too_wide=None)
    except UsageError:
        raise
    except Exception as error:  # zipfile and openpyxl raise errors of a dozen kinds for a damaged file
        remedy = "Save it again as an Excel workbook, with no password."
        raise UsageError(f"{path} can't be read as a workbook ({str(error)[:100]}). {remedy}") from None


def _sheet_with_header(path: Path, sheets: Sequence[Any]) -> Any:
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state them wrongly
    found = [each for each in sheets if any(map(_is_header, islice(each.values, _HEADER_WITHIN)))]
    if len(found) > 1:
        raise UsageError(f"{path} has facts on the sheets {found[0].title!r} and {found[1].title!r}. Keep one.")
    if not found:
        raise UsageError(f"{path} has no sheet with a header among its first {_HEADER_WITHIN} rows. {_NO_HEADER}")
    return found[0]


def _as_shown(path: Path, sheet: Any, xml: bytes) -> Iterator[Cells]:
    """The sheet's rows, in which a cell that is merged downwards stands in each of its rows.

    openpyxl streams neither merges nor whether a formula has a value, so those come from the sheet's XML.
    """
    from openpyxl.utils import range_boundaries

    if (
        xml.count(b"</row>") > MOST_ROWS
        and len(re.findall(rb"</(?:v|is)></c></row>", xml)) > MOST_ROWS + _HEADER_WITHIN
    ):
        raise UsageError(f"{path} has more than {MOST_ROWS:,} rows. Split it, or take a sample.")
    if bare := re.search(rb'<c r="[A-Z]+(\d+)"(?![^>]*t="str")[^>]*><f[ >][^<]*</f>(<v ?/>|<v></v>)?</c>', xml):
        raise mistake(path, int(bare[1]), "a formula has no value yet. Open the file in a spreadsheet, and save it.")
    merged: dict[int, list[tuple[int, int]]] = {}  # by first row, the column and the last row
    for area in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', xml):
        column, first, _, last = (each or 0 for each in range_boundaries(area.decode()))
        merged.setdefault(first, []).append((column - 1, last))
    del xml
    running: dict[int, tuple[int, object]] = {}
    for number, values in enumerate(sheet.values, 1):
        cells = dict(enumerate(values))
        running |= {column: (last, cells.get(column)) for column, last in merged.get(number, ())}
        cells |= {column: value for column, (last, value) in running.items() if number <= last}
        yield [cells.get(column) for column in range(max(cells, default=-1) + 1)]
