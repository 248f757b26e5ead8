"""The tables across experiments, for Markdown, the page and the console alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from omh_lib.common.text import listed
from omh_lib.reports import wording
from omh_lib.reports.scores import Scores

from ..side_by_side import tables
from ..side_by_side.contests import Contest, Entry, contests, scored, shared_embedders
from ..side_by_side.tables import Table
from .folder import Campaign, Experiment


def agent_model(experiment: Experiment) -> str:
    agent = experiment.invocation.options.get("agent")
    return str(agent.get("model_id", "")) if isinstance(agent, dict) else ""


@dataclass(frozen=True)
class Standings:
    tables: list[Table]  # the first has every experiment
    contests: list[Contest]

    @property
    def leaders(self) -> list[str]:
        return [each.explanation for each in self.contests]


def standings(campaign: Campaign) -> Standings:
    runs = {each.experiment.name: each.run for each in campaign.outcomes if each.run}
    entries = [Entry(name, run, Scores(run, each)) for name, run in runs.items() for each in run.summaries.values()]
    found, rivals = [_overview(campaign, entries)], contests(entries)
    for suite in dict.fromkeys(entry.suite for entry in scored(entries)):
        own = [entry for entry in scored(entries) if entry.suite == suite]
        found += [
            tables.paired(suite, [each for each in rivals if each.entries[0].suite == suite], "Experiment"),
            tables.categories(suite, own),
            tables.measures(suite, own),
            tables.costs(suite, own, "Experiment"),
        ]
    if gated := {name: list(run.summaries.values()) for name, run in runs.items() if run.verdict.gates}:
        found.append(tables.gates(gated, "Experiment"))
    return Standings([each for each in found if each.rows], rivals)


def _overview(campaign: Campaign, entries: Sequence[Entry]) -> Table:
    rows: list[dict[str, object]] = []
    for outcome in campaign.outcomes:
        asked = outcome.experiment
        names = {"Experiment": asked.name, "Memory": asked.memory_system, "Agent": agent_model(asked)}
        rows += [
            {**names, "Benchmark": entry.suite, "Status": wording.status(entry.scores.summary), **entry.scores.cells()}
            for entry in entries
            if entry.name == asked.name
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
            meant.setdefault(entry.suite, {}).setdefault(measure, []).append(entry.name)
    for suite, measures in meant.items():
        for measure, names in measures.items():
            yield f"In {suite}, the share is of {measure}{f' for {listed(names)}' if len(measures) > 1 else ''}."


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
    sampled = {
        each.experiment.name: each.run
        for each in campaign.outcomes
        if each.run and any(one.sampled for one in each.run.summaries.values())
    }
    lines = [
        line if names == everyone and names[1:] else f"{', '.join(names)}: {line}" for line, names in concerned.items()
    ]
    return [*lines, *shared_embedders(sampled)]
