"""What one suite's records add up to as a benchmark: a share with its interval, tokens, money and time."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..artifacts.models import Cell, Record, Summary, Table
from ..artifacts.reader import Run
from ..common.statistics import distribution, wilson

_SUMMED = ("writes", "load_ms", "store_bytes", "hit_bytes")
_TOKENS = ("input_tokens", "output_tokens")


@dataclass
class Share:
    passed: int = 0
    judged: int = 0

    def add(self, passed: bool) -> None:
        if passed:
            self.passed += 1
        self.judged += 1

    @property
    def rate(self) -> float:
        return self.passed / self.judged

    @property
    def percent(self) -> str:
        return f"{self.rate:.1%}" if self.judged else ""

    @property
    def bounds(self) -> tuple[float, float]:
        return wilson(self.passed, self.judged)

    @property
    def interval(self) -> str:
        return "{:.1%} to {:.1%}".format(*self.bounds) if self.judged else ""

    def __str__(self) -> str:
        return f"{self.passed} of {self.judged}"


def number(value: object) -> float | None:
    """The value if it is a number, since a suite's own fields are free-form."""
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def retrieval(record: Record) -> Iterator[tuple[str, float]]:
    measures = record.fields.get("retrieval")
    for name, value in measures.items() if isinstance(measures, dict) else ():
        if isinstance(value, int | float):
            yield name, float(value)


def by_cut_off(measure: str) -> str:
    """Sorts recall@5 before recall@10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(9), measure)


def cases(run: Run, summary: Summary) -> Iterator[Record]:
    """A suite's records, without those that judge its samples together."""
    overall = summary.overall_category
    return (each for each in run.records(summary.suite) if overall is None or each.category != overall)


def succeeded(record: Record, summary: Summary) -> bool | None:
    """Whether a case counts as passed, or None if it wasn't judged."""
    if not record.judged:
        return None
    return record.label == "PASS" if summary.sampled else not record.missed


class Scores:
    def __init__(self, run: Run, summary: Summary) -> None:
        self.summary = summary
        self.overall = Share()
        self.by_category: dict[str, Share] = defaultdict(Share)
        self.measures: dict[str, list[float]] = defaultdict(list)
        self.tokens: Counter[str] = Counter()
        self.cost_usd = number(summary.extra.get("fixtures_cost_usd")) or 0.0
        # By id and question, since a generated benchmark may give an id to another question under another seed.
        self.samples: dict[tuple[str, str], bool] = {}
        self.questions: dict[tuple[str, str], tuple[str, str]] = {}  # each sample's wording and category
        self.sums: dict[str, float] = {}  # of those of _SUMMED that the records have
        self._labels: Counter[str] = Counter()
        self._times: list[float] = []
        for record in cases(run, summary):
            self._add(record)

    def _add(self, record: Record) -> None:
        fields: Mapping[str, Any] = record.fields
        self._labels[record.label] += 1
        self.cost_usd += record.cost_usd or 0
        self.tokens.update({name: int(count) for name in _TOKENS if (count := number(fields.get(name)))})
        for name in (name for name in _SUMMED if number(fields.get(name)) is not None):
            self.sums[name] = self.sums.get(name, 0) + fields[name]
        # An INVALID suite proves nothing, so it has no score.
        if (passed := succeeded(record, self.summary)) is None or self.summary.status == "INVALID":
            return
        self.overall.add(passed)
        self.by_category[record.category or ""].add(passed)
        key = record.case_id, repr((fields.get("question"), fields.get("expected")))
        self.samples[key] = passed
        self.questions[key] = str(fields.get("question") or record.case_id), record.category or ""
        for name, value in retrieval(record):
            self.measures[name].append(value)
        if (ms := number(fields.get("latency_ms", record.elapsed_ms))) is not None:
            self._times.append(ms)

    def cells(self) -> dict[str, Cell]:
        summary, times = self.summary, distribution(self._times)
        return {
            "Passed": str(self.overall) if self.overall.judged else "",
            "Share": self.overall.percent,
            "95% interval": self.overall.interval if summary.sampled else "",
            "Errors": self._labels["ERROR"],
            "N/A": self._labels["N/A"],
            "Not reached": max((summary.planned or 0) - sum(summary.counts.values()), 0),
            "Tokens in": f"{self.tokens['input_tokens']:,}" if self.tokens else "",
            "Tokens out": f"{self.tokens['output_tokens']:,}" if self.tokens else "",
            "Cost": f"${self.cost_usd:,.4f}" if self.cost_usd or self.tokens else "",
            "p50 ms": f"{times['p50']:,.1f}" if times else "",
            "p95 ms": f"{times['p95']:,.1f}" if times else "",
        }

    def tables(self) -> Iterator[Table]:
        cells = {name: value for name, value in self.cells().items() if value or name == "Errors"}
        yield Table(header=list(cells), rows=[list(cells.values())])
        if len(shares := sorted(self.by_category.items())) > 1:
            yield Table(
                header=["Question type", "Passed", "Share", "95% interval"],
                rows=[[name, str(share), share.percent, share.interval] for name, share in shares],
            )
        if names := sorted(self.measures, key=by_cut_off):
            yield Table(
                header=["Retrieval", "Mean", "Samples"],
                rows=[[name, self.mean(name), len(self.measures[name])] for name in names],
            )

    def mean(self, measure: str) -> str:
        values = self.measures.get(measure)
        return f"{sum(values) / len(values):.3f}" if values else ""
