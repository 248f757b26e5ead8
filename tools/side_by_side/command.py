"""`omh compare` on runs of different systems."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from omh_lib.artifacts.locations import runs_of
from omh_lib.artifacts.models import Summary
from omh_lib.artifacts.reader import Run, open_run
from omh_lib.cli.console import say, table
from omh_lib.common.text import listed, plural
from omh_lib.errors import UsageError
from omh_lib.reports import wording
from omh_lib.reports.html import pages
from omh_lib.reports.scores import Scores

from . import tables
from .contests import Contest, Entry, contests, scored, shared_embedders

TEMPLATES = Path(__file__).with_name("templates")


def page(given: Sequence[Run]) -> str:
    """Prints the gist, and returns the page."""
    for run in given:
        run.require_records()
    shown = contents(given, [other for run in given for other in _beside(run)])
    say(listed(list(shown["runs"])), "bold")
    for contest in shown["contests"]:
        shares = [[each.name, each.scores.overall, each.scores.overall.interval] for each in contest.entries]
        table([contest.title, "Passed", "95% interval"], shares)
    for line in (*shown["notices"], f"{shown['headline']}. {' '.join(shown['lede'])}"):
        say(line)
    return pages.render("side_by_side.html", TEMPLATES, **shown)


def contents(given: Sequence[Run], others: Sequence[Run]) -> dict[str, Any]:
    """What side_by_side.html needs. `others` may hold further suites of the same builds."""
    runs = dict(zip(_names(given), given, strict=True))
    entries = [
        Entry(name, run, Scores(run, each))
        for name, run in runs.items()
        for each in run.summaries.values()
        if each.sampled
    ]
    found, gated = contests(entries), {name: _gated(run, others) for name, run in runs.items()}
    headline = found[0].headline if found else "They took no benchmark in common"
    lede = [found[0].explanation, *_caveats(found[0], gated)] if found else [_NO_CONTEST]
    notices = [*_left_out(runs, entries, found), *shared_embedders(runs), *_notices(runs)]
    context = {"headline": headline, "lede": lede, "notices": notices, "gates": tables.gates(gated, "System")}
    return {"runs": runs, "contests": found, "tables": tables, **context}


_NO_CONTEST = "For scores, run each on the same data: `omh run --system NAME --suites dataset --option data=FILE`."


def _names(runs: Sequence[Run]) -> list[str]:
    """The shortest names that tell the runs apart."""
    for naming in (lambda run: wording.system_name(run.manifest), lambda run: run.manifest.name):
        if len(set(names := [*map(naming, runs)])) == len(runs):
            return names
    return [*map(wording.run_reference, runs)]


def _beside(run: Run) -> Iterator[Run]:
    for folder in runs_of(run.folder.parents[1]):
        with suppress(UsageError):  # unfinished or damaged
            yield open_run(folder)


def _gated(run: Run, others: Sequence[Run]) -> list[Summary]:
    """The run's suites and, for those that it lacks, the newest whole run of the same build under the same name."""

    def build(each: Run) -> tuple[object, ...]:
        manifest = each.manifest
        subject = manifest.subject
        return subject.name, subject.version, subject.sha256, manifest.config, manifest.model, manifest.faults

    found: dict[str, Summary] = {}
    for other in sorted(others, key=lambda each: each.folder):
        if (
            other.folder.parents[1] == run.folder.parents[1]
            and build(other) == build(run)
            and not other.manifest.partial
        ):
            found |= other.summaries
    return list((found | dict(run.summaries)).values())


def _caveats(contest: Contest, gated: dict[str, list[Summary]]) -> Iterator[str]:
    held = {each.name: Counter(gate.held for one in gated[each.name] for gate in one.gates) for each in contest.best}
    if broken := [f"{name} breaks {plural(each[False], 'gate')}" for name, each in held.items() if each[False]]:
        yield f"Mind that {listed(broken)}."
    if untested := [name for name, each in held.items() if not (each[True] or each[False])]:
        yield f"No gate has been tested for {listed(untested)}: run `core` too."


def _left_out(runs: dict[str, Run], entries: Sequence[Entry], found: Sequence[Contest]) -> Iterator[str]:
    for contest in found:
        suite, names = contest.entries[0].suite, {each.name for each in contest.entries}
        others = {each.name for each in scored(entries) if each.suite == suite}
        for name in (name for name in runs if name not in names):
            why = "it ran on other data or with other options" if name in others else "its run has no score for it"
            yield f"{name} is left out of {contest.title}: {why}."
        if len({each.scores.overall.judged for each in contest.entries}) > 1:
            yield f"They took different questions of {contest.title}. Each pair is compared on those that both took."
    if not found and len(scored(entries)) > len({each.suite for each in scored(entries)}):
        yield "They ran one benchmark on other data, options or questions, so no scores are compared."


def _notices(runs: dict[str, Run]) -> Iterator[str]:
    concerned: dict[str, list[str]] = {}
    for name, run in runs.items():
        lacking = [
            f"{suite} is N/A. {each.not_applicable}"
            for suite, each in run.summaries.items()
            if each.sampled and each.status == "N/A"
        ]
        notices = [each for each in wording.notices(run.manifest) if each not in run.manifest.notes]
        for line in (*wording.errors(run), *lacking, *notices):
            concerned.setdefault(line, []).append(name)
    yield from (f"{', '.join(names)}: {line}" for line, names in concerned.items())
