"""The tables that set entries side by side, for Markdown, a page and the console alike."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from omh_lib.artifacts.models import Summary
from omh_lib.reports.scores import Share, by_cut_off

from .contests import SIGNIFICANT, Contest, Entry


class Table(NamedTuple):
    title: str
    note: str
    header: list[str]
    rows: list[list[object]]


def paired(suite: str, contests: Iterable[Contest], kind: str) -> Table:
    """`kind` is what an entry is, such as System."""
    rows: list[list[object]] = []
    for pair in (pair for each in contests for pair in each.pairs):
        verdict = "not shown to differ" if pair.loser is None else "better" if pair.loser is pair.second else "worse"
        points = f"{100 * (pair.only_first - pair.only_second) / pair.shared:+.1f}"
        counts = [pair.shared, pair.only_first, pair.only_second, points]
        rows.append([pair.first.name, pair.second.name, *counts, _p(pair.p), _p(pair.corrected_p), verdict])
    note = (
        f"McNemar's exact test on the samples that both judged. Won counts those that only the {kind.lower()} passed, "
        "Lost those that only its rival passed, and Points is its lead in percentage points. "
        f"The verdict asks for p below {SIGNIFICANT} after Holm's correction over the pairs that took one test."
    )
    header = [kind, "Against", "Samples", "Won", "Lost", "Points", "p", "Corrected p", "Verdict"]
    return Table(f"{suite}: paired tests", note, header, rows)


def _p(value: float) -> str:
    return "below 0.0001" if value < 0.0001 else f"{value:.4f}"


def categories(suite: str, entries: Sequence[Entry]) -> Table:
    def cell(share: Share | None) -> str:
        return f"{share} ({share.interval})" if share else ""

    names = sorted({name for entry in entries for name in entry.scores.by_category})
    rows: list[list[object]] = [
        [name, *(cell(each.scores.by_category.get(name)) for each in entries)] for name in names
    ]
    header = ["Question type", *(entry.name for entry in entries)]
    return Table(f"{suite}: by question type", "Passed, with the 95% interval.", header, rows if rows[1:] else [])


def measures(suite: str, entries: Sequence[Entry]) -> Table:
    measured = [entry for entry in entries if entry.scores.measures]
    names = sorted({name for entry in measured for name in entry.scores.measures}, key=by_cut_off)
    rows: list[list[object]] = [[name, *(entry.scores.mean(name) for entry in measured)] for name in names]
    sizes = [max(map(len, entry.scores.measures.values())) for entry in measured]
    header = ["Measure", *(entry.name for entry in measured)]
    note = (
        "Means over the samples that have evidence to find. Among the first k hits, recall_any@k asks for some of the "
        "evidence, recall_all@k for all of it, and ndcg_any@k weighs how early it comes."
    )
    return Table(f"{suite}: retrieval", note, header, [["Samples", *sizes], *rows] if rows else [])


def costs(suite: str, entries: Sequence[Entry], kind: str) -> Table:
    def row(entry: Entry) -> list[object]:
        cells, sums, scores = entry.scores.cells(), entry.scores.sums, entry.scores
        return [
            entry.name,
            cells["p50 ms"],
            cells["p95 ms"],
            f"{sums['load_ms'] / sums['writes']:,.1f}" if sums.get("writes") else "",
            _bytes(sums["store_bytes"] / sums["writes"]) if sums.get("writes") and "store_bytes" in sums else "",
            _bytes(sums["hit_bytes"] / scores.overall.judged) if "hit_bytes" in sums else "",
            cells["Cost"] or "$0",
        ]

    header = [
        kind,
        "Question, median ms",
        "Question, p95 ms",
        "Write, ms",
        "On disk, a write",
        "Hits, a question",
        "Cost",
    ]
    note = (
        "Times are on the clock, and include the way that omh reaches each system, so only large differences count. "
        "On disk is how much the running store grew, journals included; a system that keeps no files has none. "
        "Hits is the text that a search hands to an agent. Cost is what models were paid."
    )
    return Table(f"{suite}: speed, size and cost", note, header, [*map(row, entries)])


def _bytes(count: float) -> str:
    return f"{count:,.0f} B" if count < 1000 else f"{count / 1000:,.1f} kB"


def gates(summaries: Mapping[str, Sequence[Summary]], kind: str) -> Table:
    """Each one's broken gates, and what was tested."""

    def rows(name: str, own: Sequence[Summary]) -> Iterator[Sequence[str]]:
        tested = [gate for each in own for gate in each.gates if gate.held is not None]
        broken = [gate for gate in tested if not gate.held]
        yield from ([name, f"broken: {gate.name}", f"{gate.suite}: {gate.detail}"] for gate in broken)
        if held := [gate for gate in tested if gate.held]:
            yield [name, f"{len(held)} of {len(tested)} held", ", ".join(dict.fromkeys(each.suite for each in held))]
        yield from (
            [name, f"unproven: {each.status}", each.suite]
            for each in own
            if each.gates and each.status in ("INVALID", "ERROR")
        )
        if not tested:
            yield [name, "none was tested", ""]

    note = "A gate is a promise, such as that a deleted memory is no longer served. A score says nothing about those."
    found: list[list[object]] = [[*row] for each in summaries.items() for row in rows(*each)]
    return Table("Gates", note, [kind, "Gates", "Where"], found)
