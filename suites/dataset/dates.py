"""Reads a column of dates, however they are spelt."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path

from dateutil import parser

from .tables import Row, mistake

# Two days that differ in every part, so that a part which the text lacks shows.
_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)
_NUMBERS = re.compile(r"(\d{1,2})([-/. ]) ?(\d{1,2})[-/. ] ?(\d\d|\d{4})\b(?!:)")
# A spreadsheet's count of days, for 1954 to 2091. A smaller number is more likely a year or an id.
_SERIAL, _DAY_ZERO = re.compile(r"[2-6][0-9]{4}([.,][0-9]+)?"), datetime(1899, 12, 30)
_REMEDY = "Write it as 2024-03-25."


def read_dates(path: Path, rows: Sequence[Row], day_first: bool | None) -> dict[str, datetime]:
    """By each text in the column. 03/04/2024 is read as the other rows show, or as `day_first` says."""
    first_row = {row.date: row.number for row in reversed(rows) if row.date}
    shown: dict[bool, str] = {}  # whether the day comes first, with a date that shows it
    doubtful = []
    for text in sorted(first_row, key=first_row.__getitem__):
        if numbers := _NUMBERS.match(text):
            one, other = int(numbers[1]), int(numbers[3])
            if one > 12 or other > 12 or numbers[2] == ".":  # nobody writes the month first with full stops
                shown.setdefault(other <= 12, text)
            elif one != other:
                doubtful.append(text)
    if day_first is not None and (against := shown.get(not day_first)):
        raise mistake(path, first_row[against], f"the date {against!r} doesn't fit the option day_first. Change one.")
    if doubtful and day_first is None and len(shown) != 1:
        remedy = f"{_REMEDY[:-1]}, or add --option day_first=true or day_first=false."
        problem = f"the date {doubtful[0]!r} may have its day or its month first. {remedy}"
        raise mistake(path, first_row[doubtful[0]], problem)
    day_first = next(iter(shown), False) if day_first is None else day_first
    return {text: _date(path, number, text, day_first) for text, number in first_row.items()}


def _date(path: Path, row: int, text: str, day_first: bool) -> datetime:
    if _SERIAL.fullmatch(text):
        return _DAY_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    try:
        if re.match(r"\d{4}-\d\d-\d\d($|T\d\d:\d\d:\d\d$)", text):  # the usual form, read far more quickly
            return datetime.fromisoformat(text)
        numbers = _NUMBERS.match(text)
        first = numbers is not None and (day_first or numbers[2] == ".")
        one, other = (parser.parse(text, default=each, dayfirst=first, ignoretz=True) for each in _DEFAULTS)
    except (ValueError, OverflowError):
        raise mistake(path, row, f"{text[:60]!r} is not a date that omh can read. {_REMEDY}") from None
    if one != other or (text.isdigit() and len(text) != 8):
        raise mistake(path, row, f"the date {text[:60]!r} lacks its day, month or year. {_REMEDY}")
    return one
