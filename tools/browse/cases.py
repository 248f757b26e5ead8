"""Where each case of a run lies in its files, so that a case's page reads two lines however large the suite is."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from omh_lib.artifacts.models import Call, CaseCalls, Record
from omh_lib.artifacts.reader import Run, calls_path, records_path
from omh_lib.common.text import printable
from omh_lib.reports import wording

_GIST = 200


@dataclass
class SuiteIndex:
    offsets: list[int] = field(default_factory=list)
    numbers: dict[str, int] = field(default_factory=dict)  # from 1. The original harness repeats some ids
    categories: Counter[str] = field(default_factory=Counter)


class CaseIndex:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._calls: dict[str, dict[str, int]] = {}
        self.suites = {suite: SuiteIndex() for suite in run.summaries}
        self.labels: Counter[str] = Counter()
        rows = []
        for suite, index in self.suites.items():
            lines = zip(_offsets(records_path(run.folder, suite)), run.records(suite), strict=False)
            for number, (offset, record) in enumerate(lines, 1):
                index.offsets.append(offset)
                index.numbers.setdefault(record.case_id, number)
                index.categories[record.category or ""] += 1
                self.labels[record.label] += 1
                rows.append(_row(suite, number, record))
        # A script, because a page that was opened from a file may load one but may not fetch.
        self.script = f"showCases({json.dumps(rows, separators=(',', ':'))});\n"

    def record(self, suite: str, number: int) -> Record:
        line = _line(records_path(self._run.folder, suite), self.suites[suite].offsets[number - 1])
        return self._run.record_shape.model_validate_json(line)

    def calls(self, suite: str, case_id: str) -> list[Call]:
        path = calls_path(self._run.folder, suite)
        if suite not in self._calls:
            lines = zip(_offsets(path), self._run.calls(suite), strict=False)
            self._calls[suite] = {each.case_id: offset for offset, each in lines}
        offset = self._calls[suite].get(case_id)
        return [] if offset is None else CaseCalls.model_validate_json(_line(path, offset)).calls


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
    """A case's row of the search index, in the order that search.js unpacks."""
    gist = wording.gist(record)
    evidence = [text for each in record.evidence for text in (each.check, each.expected, each.seen)]
    words = dict.fromkeys([*evidence, record.reason or "", *_texts([record.fields, record.failures])])
    shown = [printable(text) for text in (record.case_id, record.label, record.category or "", gist[:_GIST])]
    return [suite, number, *shown, int(record.missed), record.elapsed_ms, " ".join(words).strip()]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
