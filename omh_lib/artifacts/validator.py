"""Checks that a run's files fit their schemas, and that its totals follow from its records."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..common.statistics import distribution
from . import totals
from .models import STATUS_RULES, Record, Status, Summary
from .reader import Damaged, Run, file_path, read_bytes, summary_path
from .schemas import Schema

# The original harness totalled unrounded times, and kept one decimal in its records.
_ROUNDING_MS = 0.051


def problems(run: Run) -> list[str]:
    """Each names a file and what is wrong in it. A file that breaks its schema raises Damaged."""
    _require_schemas(run)
    found = [
        f"{suite}.summary.json: {problem}"
        for suite, summary in run.summaries.items()
        for problem in _suite_problems(run, suite, summary)
    ]
    expected = totals.verdict(list(run.summaries.values()))
    for name in ("status", "suites", "gates"):
        if getattr(run.verdict, name) != getattr(expected, name):
            found.append(f"gates.json: `{name}` differs from what the summaries give")
    return found


def _require_schemas(run: Run) -> None:
    """Checks every file but the records, which are checked as they are totalled."""
    files = {
        "manifest": [run.folder / "manifest.json"],
        "gates": [run.folder / "gates.json"],
        "summary": [summary_path(run.folder, suite) for suite in run.summaries],
        "comparison": sorted(run.folder.glob("compare-*.json")),
        "sequence": [
            file_path(run.folder, suite, finding.sequence)
            for suite, summary in run.summaries.items()
            for finding in summary.findings
            if finding.sequence
        ],
    }
    for name, paths in files.items():
        for path in paths:
            if problem := Schema(name).problem(read_bytes(path)):
                raise Damaged(path, problem)
    calls = Schema("calls")
    for suite in run.summaries:
        for _ in run.calls(suite, calls.problem):
            pass


def _counting(records: Iterable[Record], ids: Counter[str]) -> Iterator[Record]:
    for record in records:
        ids[record.case_id] += 1
        yield record


def _suite_problems(run: Run, suite: str, summary: Summary) -> Iterator[str]:
    yield from _compare("suite", summary.suite, suite, "its name gives")
    ids = Counter[str]()
    tally = totals.Tally(_counting(run.records(suite, Schema("record").problem), ids))
    if run.counts_records(suite):
        yield from _totals(summary, tally)
    elif summary.ran_cases:
        yield from _compare(
            "latency_ms.count", summary.latency_ms.get("count"), sum(summary.counts.values()), "counts give"
        )
    if run.manifest.by_omh:
        yield from _our_additions(run, summary, tally)
        yield from (f"case {case_id!r} has {count} records" for case_id, count in ids.items() if count > 1)
    if run.manifest.by_omh or summary.status != "ERROR":
        status = totals.suite_status(tally, summary.gates, summary.fixtures, summary.error)
        if summary.status_rules < STATUS_RULES:
            status = _first_rules_status(status, summary, tally)
        yield from _compare("status", summary.status, status, "its gates, fixtures and records give")


def _first_rules_status(status: Status, summary: Summary, tally: totals.Tally) -> Status:
    """Under the first rules an unproven case outweighed a broken gate, and an untested gate didn't make a suite N/A."""
    if status == "FAILED" and tally.unproven:
        return "INVALID"
    if status in ("PASSED", "N/A"):
        return "N/A" if summary.not_applicable else "PASSED"
    return status


def _totals(summary: Summary, tally: totals.Tally) -> Iterator[str]:
    yield from _compare("counts", summary.counts, dict(tally.counts))
    yield from _compare("failing_ids", sorted(summary.failing_ids), sorted(tally.failing_ids))
    yield from _times("latency_ms", summary.latency_ms, distribution(tally.elapsed_ms))


def _our_additions(run: Run, summary: Summary, tally: totals.Tally) -> Iterator[str]:
    yield from _times("settle_ms", summary.settle_ms, distribution(tally.settle_ms))
    for gate in summary.gates:
        yield from _compare(f"gate {gate.name!r}", gate.held, tally.gate(gate.checks).held)
    for each in summary.breakdowns:
        stated, counted = summary.extra.get(each.key, {}), totals.passes_by(run.records(summary.suite), *each.fields)
        if summary.sampled:  # a benchmark may add rates to its counts
            yield from _compare(each.key, _counts(stated), _counts(counted))
        else:
            yield from _compare(each.key, stated, counted)
    if summary.status in ("PASSED", "FAILED", "N/A"):
        yield from _compare("planned", summary.planned, tally.counts.total())


def _counts(groups: Any) -> object:
    if not isinstance(groups, dict) or not all(isinstance(group, dict) for group in groups.values()):
        return groups
    return {name: (group.get("passed"), group.get("total")) for name, group in groups.items()}


def _times(name: str, stated: Mapping[str, float], computed: Mapping[str, float]) -> Iterator[str]:
    for key in sorted({*stated, *computed}):
        if not math.isclose(stated.get(key, math.nan), computed.get(key, math.nan), abs_tol=_ROUNDING_MS):
            yield from _compare(f"{name}.{key}", stated.get(key), computed.get(key))


def _compare(name: str, stated: Any, computed: Any, source: str = "the records give") -> Iterator[str]:
    if stated != computed:
        yield f"{name} is {str(stated)[:200]}, but {source} {str(computed)[:200]}"
