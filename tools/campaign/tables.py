"""The tables across experiments, for Markdown, the page and the console alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from omh_lib.artifacts.reader import Run
from omh_lib.common.statistics import mcnemar
from omh_lib.common.text import listed
from omh_lib.reports import wording
from omh_lib.reports.scores import Scores, Share, by_cut_off

from .folder import Campaign, Experiment

_SIGNIFICANT = 0.05


class Table(NamedTuple):
    title: str
    note: str
    header: list[str]
    rows: list[list[object]]


@dataclass(frozen=True)
class Entry:
    """One suite of one experiment."""

    experiment: Experiment
    run: Run
    scores: Scores

    @property
    def suite(self) -> str:
        return self.scores.summary.suite

    @property
    def rank(self) -> tuple[bool, bool]:
        """Sorts yardsticks first, and first of those the one that keeps nothing."""
        system = self.run.manifest.subject
        return not system.yardstick, not system.keeps_nothing


def agent_model(experiment: Experiment) -> str:
    agent = experiment.invocation.options.get("agent")
    return str(agent.get("model_id", "")) if isinstance(agent, dict) else ""


@dataclass(frozen=True)
class Standings:
    tables: list[Table]  # the first has every experiment
    leaders: list[str]


def standings(campaign: Campaign) -> Standings:
    entries = [
        Entry(each.experiment, each.run, Scores(each.run, summary))
        for each in campaign.outcomes
        if each.run
        for summary in each.run.summaries.values()
    ]
    found = [_overview(campaign, entries)]
    sampled = [entry for entry in entries if entry.scores.summary.sampled and entry.scores.overall.judged]
    for suite in dict.fromkeys(entry.suite for entry in sampled):
        own = [entry for entry in sampled if entry.suite == suite]
        found += [
            table for table in (_paired(suite, own), _categories(suite, own), _measures(suite, own)) if table.rows
        ]
    return Standings(found, _leaders(sampled))


def _overview(campaign: Campaign, entries: Sequence[Entry]) -> Table:
    rows: list[dict[str, object]] = []
    for outcome in campaign.outcomes:
        asked = outcome.experiment
        names = {"Experiment": asked.name, "Memory": asked.memory_system, "Agent": agent_model(asked)}
        rows += [
            {**names, "Benchmark": entry.suite, "Status": wording.status(entry.scores.summary), **entry.scores.cells()}
            for entry in entries
            if entry.experiment is asked
        ] or [{**names, "Benchmark": asked.benchmark, "Status": "no result"}]
    # A column that says nothing is left out, but not the count of errors.
    header = [name for name in max(rows, key=len) if name == "Errors" or any(row.get(name) for row in rows)]
    if all(row["Memory"] == row["Experiment"] for row in rows):
        header.remove("Memory")
    note = (
        "Shares are of the cases that were judged: errors and N/A are counted apart. Sampled benchmarks have Wilson "
        "intervals; fixed cases need none. Times are those of a sample's answer or search, or of a whole case."
    )
    return Table(
        "Experiments",
        " ".join([note, *_meanings(entries)]),
        header,
        [[row.get(name, "") for name in header] for row in rows],
    )


def _meanings(entries: Sequence[Entry]) -> Iterator[str]:
    meant: dict[str, dict[str, list[str]]] = {}
    for entry in entries:
        if measure := entry.scores.summary.measure:
            meant.setdefault(entry.suite, {}).setdefault(measure, []).append(entry.experiment.name)
    for suite, measures in meant.items():
        for measure, names in measures.items():
            yield f"In {suite}, the share is of {measure}{f' for {listed(names)}' if len(measures) > 1 else ''}."


@dataclass(frozen=True)
class _Pair:
    first: Entry
    second: Entry
    shared: int
    only_first: int
    only_second: int


def _pairs(entries: Sequence[Entry]) -> Iterator[_Pair]:
    """The pairs of experiments that took the same test, those with a yardstick first."""
    for second, first in combinations(sorted(entries, key=lambda entry: entry.rank), 2):
        if _test(first) == _test(second) and (shared := first.scores.samples.keys() & second.scores.samples.keys()):
            leads = [first.scores.samples[key] - second.scores.samples[key] for key in shared]
            yield _Pair(first, second, len(shared), leads.count(1), leads.count(-1))


def _test(entry: Entry) -> tuple[object, ...]:
    """What an entry's passes mean: a right answer, evidence in the top 5 and in the top 50 all differ."""
    return entry.run.manifest.suite_versions.get(entry.suite), entry.scores.summary.measure


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values with Holm's correction, since among many tests some small ones arise by chance."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for smaller, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, p_values[index] * (len(p_values) - smaller)))
    return adjusted


def _paired(suite: str, entries: Sequence[Entry]) -> Table:
    pairs = list(_pairs(entries))
    p_values = [mcnemar(pair.only_first, pair.only_second) for pair in pairs]
    rows: list[list[object]] = []
    for pair, p, adjusted in zip(pairs, p_values, holm(p_values), strict=True):
        lead = pair.only_first - pair.only_second
        verdict = "not shown to differ" if adjusted >= _SIGNIFICANT else "better" if lead > 0 else "worse"
        counts = [pair.shared, pair.only_first, pair.only_second, f"{100 * lead / pair.shared:+.1f}"]
        rows.append([pair.first.experiment.name, pair.second.experiment.name, *counts, _p(p), _p(adjusted), verdict])
    note = (
        "McNemar's exact test on the samples that both judged. Won counts those that only the experiment passed, "
        "Lost those that only its rival passed, and Points is its lead in percentage points. "
        f"The verdict asks for p below {_SIGNIFICANT} after Holm's correction over this table."
    )
    header = ["Experiment", "Against", "Samples", "Won", "Lost", "Points", "p", "Corrected p", "Verdict"]
    return Table(f"{suite}: paired tests", note, header, rows)


def _p(value: float) -> str:
    return "below 0.0001" if value < 0.0001 else f"{value:.4f}"


def _categories(suite: str, entries: Sequence[Entry]) -> Table:
    def cell(share: Share | None) -> str:
        return f"{share} ({share.interval})" if share else ""

    names = sorted({name for entry in entries for name in entry.scores.by_category})
    rows: list[list[object]] = [
        [name, *(cell(each.scores.by_category.get(name)) for each in entries)] for name in names
    ]
    header = ["Question type", *(entry.experiment.name for entry in entries)]
    return Table(f"{suite}: by question type", "Passed, with the 95% interval.", header, rows if rows[1:] else [])


def _measures(suite: str, entries: Sequence[Entry]) -> Table:
    measured = [entry for entry in entries if entry.scores.measures]
    names = sorted({name for entry in measured for name in entry.scores.measures}, key=by_cut_off)
    rows: list[list[object]] = [[name, *(entry.scores.mean(name) for entry in measured)] for name in names]
    sizes = [max(map(len, entry.scores.measures.values())) for entry in measured]
    header = ["Measure", *(entry.experiment.name for entry in measured)]
    note = (
        "Means over the samples that have evidence to find. Among the first k hits, recall_any@k asks for some of the "
        "evidence, recall_all@k for all of it, and ndcg_any@k weighs how early it comes."
    )
    return Table(f"{suite}: retrieval", note, header, [["Samples", *sizes], *rows] if rows else [])


def remarks(campaign: Campaign) -> list[str]:
    """What a reader has to know before trusting the tables: each thing once, with the experiments that it concerns."""
    concerned: dict[str, list[str]] = {}
    for outcome in campaign.outcomes:
        lines = [outcome.problem]
        if run := outcome.run:
            lines = [*wording.errors(run), *wording.notices(run.manifest)]
            lines += [
                f"{name} has no gate, so it is only scored."
                for name, each in run.summaries.items()
                if wording.status(each) == wording.SCORED
            ]
            lines += [
                f"{name} is N/A. {each.not_applicable}" for name, each in run.summaries.items() if each.status == "N/A"
            ]
        for line in lines:
            concerned.setdefault(line, []).append(outcome.experiment.name)
    everyone = [outcome.experiment.name for outcome in campaign.outcomes]
    return [
        line if names == everyone and names[1:] else f"{', '.join(names)}: {line}" for line, names in concerned.items()
    ]


def _leaders(sampled: Sequence[Entry]) -> list[str]:
    """The highest share in each test that several experiments took. The paired tests say whether it is chance."""
    rivals: dict[tuple[object, ...], list[Entry]] = {}
    for entry in sampled:
        rivals.setdefault((entry.suite, *_test(entry)), []).append(entry)
    sentences = []
    for entries in (each for each in rivals.values() if each[1:]):
        best = max(entry.scores.overall.rate for entry in entries)
        names = [each.experiment.name for each in entries if each.scores.overall.rate == best]
        test = f"{entries[0].suite} ({entries[0].scores.summary.measure})"
        sentences.append(f"On {test}, {listed(names)} scored highest, with {best:.0%}.")
    return sentences
