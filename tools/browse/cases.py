"""Where each case of a run lies in its files, so that a case's page reads two lines however large the suite is."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from omh_lib.artifacts.models import Call, CaseCalls, Record
from omh_lib.artifacts.reader import Run, calls_path, records_path
from omh_lib.common.text import printable
from omh_lib.reports import wording

_GIST = 200
# A suite with more cases has pages only for so many of those that didn't pass. The rest come in chunks, for one page.
_MOST_PAGES = 2000
CHUNK = 500


@dataclass
class SuiteIndex:
    offsets: list[int] = field(default_factory=list)
    numbers: dict[str, int] = field(default_factory=dict)  # from 1. The original harness repeats some ids
    categories: Counter[str] = field(default_factory=Counter)
    pages: set[int] = field(default_factory=set)  # the numbers of the cases that have a page of their own

    @property
    def chunks(self) -> int:
        return math.ceil(len(self.offsets) / CHUNK) if len(self.pages) < len(self.offsets) else 0

    def address(self, number: int) -> str:
        """In the suite's folder."""
        return f"{number}.html" if number in self.pages else f"case.html?case={number}"


class CaseIndex:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._calls: dict[str, dict[str, int]] = {}
        self.suites = {suite: SuiteIndex() for suite in run.summaries}
        self.labels: Counter[str] = Counter()
        rows = []
        for suite, index in self.suites.items():
            lines = zip(_offsets(records_path(run.folder, suite)), run.records(suite), strict=False)
            small = sum(run.summaries[suite].counts.values()) <= _MOST_PAGES
            for number, (offset, record) in enumerate(lines, 1):
                index.offsets.append(offset)
                index.numbers.setdefault(record.case_id, number)
                index.categories[record.category or ""] += 1
                self.labels[record.label] += 1
                if small or (record.missed and len(index.pages) < _MOST_PAGES):
                    index.pages.add(number)
                rows.append(
                    json.dumps([*_row(suite, number, record), int(number in index.pages)], separators=(",", ":"))
                )
        titles = {suite: summary.shown_title or "" for suite, summary in run.summaries.items()}
        # A script, because a page that was opened from a file may load one but may not fetch.
        self.script = f"showCases([{','.join(rows)}],{json.dumps(titles)});\n"

    def record(self, suite: str, number: int) -> Record:
        line = _line(records_path(self._run.folder, suite), self.suites[suite].offsets[number - 1])
        return self._run.record_shape.model_validate_json(line)

    def call_offsets(self, suite: str) -> dict[str, int]:
        """By case. Raises Damaged."""
        if suite not in self._calls:
            lines = zip(_offsets(calls_path(self._run.folder, suite)), self._run.calls(suite), strict=False)
            self._calls[suite] = {each.case_id: offset for offset, each in lines}
        return self._calls[suite]

    def calls(self, suite: str, case_id: str) -> list[Call]:
        if (offset := self.call_offsets(suite).get(case_id)) is None:
            return []
        return CaseCalls.model_validate_json(_line(calls_path(self._run.folder, suite), offset)).calls

    def chunk(self, suite: str, number: int, *, calls: bool) -> str:
        """A script with some cases' records and calls."""
        first, folder, cases = (number - 1) * CHUNK, self._run.folder, []
        offsets = self.call_offsets(suite) if calls else {}
        for offset in self.suites[suite].offsets[first : first + CHUNK]:
            record = json.loads(_line(records_path(folder, suite), offset))
            at = offsets.get(record["case_id"])
            made = [] if at is None else json.loads(_line(calls_path(folder, suite), at))["calls"]
            fields = {name: value for name, value in record.items() if value != []}
            cases.append([fields, [[call["request"], call["reply"]] for call in made]])
        return f"showChunk({first + 1},{json.dumps(cases, separators=(',', ':'))});\n"


def _offsets(path: Path) -> Iterator[int]:
    """The offsets of the lines that `read_lines` reads."""
    if path.exists():
        with path.open("rb") as file:
            offset = 0
            for line in file:
                if line.strip():
                    yield offset
                offset += len(line)


def _line(path: Path, offset: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.readline()


def _row(suite: str, number: int, record: Record) -> list[object]:
    """A case's row of the search index, in the order that filter.js unpacks."""
    gist = wording.gist(record)
    evidence = [
        text for each in record.evidence for text in (each.check, each.says, each.where, each.expected, each.seen)
    ]
    evidence += [text for each in record.evidence for step in each.steps for text in step]
    words = dict.fromkeys([*evidence, record.reason or "", *_texts([record.fields, record.failures])])
    shown = [printable(text) for text in (record.case_id, record.label, record.category or "", gist[:_GIST])]
    return [suite, number, *shown, int(record.missed), record.elapsed_ms, " ".join(words).strip()]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
