"""Sets systems against each other on the same questions, and says which to pick."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from omh_lib.artifacts.reader import Run
from omh_lib.common.statistics import mcnemar
from omh_lib.common.text import listed, plural
from omh_lib.reports.scores import Scores

SIGNIFICANT = 0.05
_MOST_ROWS = 300


@dataclass(frozen=True, eq=False)
class Entry:
    """One suite of one run."""

    name: str
    run: Run
    scores: Scores

    @property
    def suite(self) -> str:
        return self.scores.summary.suite

    @property
    def test(self) -> tuple[object, ...]:
        """What its passes mean: a right answer and evidence in the top 5 differ, and so do two sets of data."""
        manifest = self.run.manifest
        data = sorted((manifest.inputs or {}).get(self.suite, {}).items())
        return self.suite, manifest.suite_versions.get(self.suite), self.scores.summary.measure, *data


class Pair(NamedTuple):
    first: Entry
    second: Entry
    shared: int
    only_first: int
    only_second: int
    p: float
    corrected_p: float

    @property
    def loser(self) -> Entry | None:
        if self.corrected_p >= SIGNIFICANT:
            return None
        return self.second if self.only_first > self.only_second else self.first


class Question(NamedTuple):
    text: str
    category: str
    passed: list[bool | None]  # by entry


class Grid(NamedTuple):
    rows: list[Question]  # those on which the systems disagree come first
    disagreements: int
    all_failed: int
    total: int


@dataclass(frozen=True)
class Contest:
    """The entries that took one test, best first."""

    entries: Sequence[Entry]

    @property
    def title(self) -> str:
        return self.entries[0].scores.summary.title or self.entries[0].suite

    @property
    def measure(self) -> str:
        return self.entries[0].scores.summary.measure or "cases that passed"

    @cached_property
    def pairs(self) -> list[Pair]:
        """Those with a yardstick come first."""

        def rank(entry: Entry) -> tuple[bool, bool]:
            return not entry.run.manifest.subject.yardstick, not entry.run.manifest.subject.keeps_nothing

        counted = []
        for second, first in combinations(sorted(self.entries, key=rank, reverse=True)[::-1], 2):
            if shared := first.scores.samples.keys() & second.scores.samples.keys():
                leads = [first.scores.samples[key] - second.scores.samples[key] for key in shared]
                counted.append((first, second, len(shared), leads.count(1), leads.count(-1)))
        p_values = [mcnemar(*each[3:]) for each in counted]
        return [Pair(*each, p, corrected) for each, p, corrected in zip(counted, p_values, holm(p_values), strict=True)]

    @cached_property
    def best(self) -> list[Entry]:
        """Those that no other is shown to beat."""
        beaten = {pair.loser for pair in self.pairs}
        return [entry for entry in self.entries if entry not in beaten] or list(self.entries)

    @property
    def headline(self) -> str:
        names = [each.name for each in self.best]
        if len(names) == 1:
            return f"Pick {names[0]}"
        return "This data can't tell them apart" if len(names) == len(self.entries) else f"Pick {' or '.join(names)}"

    @property
    def explanation(self) -> str:
        top = self.entries[0].scores.overall
        leaders = [each.name for each in self.entries if each.scores.overall.rate == top.rate]
        said = [f"On {self.entries[0].suite} ({self.measure}), {listed(leaders)} scored highest, with {top.rate:.0%}."]
        if beaten := [each.name for each in self.entries if each not in self.best]:
            said.append(f"{listed(beaten)} did worse than chance explains.")
        if self.best[1:]:
            said.append(self._why_undecided())
        return " ".join(said)

    def _why_undecided(self) -> str:
        names = listed([each.name for each in self.best])
        among = [pair for pair in self.pairs if pair.first in self.best and pair.second in self.best]
        if not (differing := max((pair.only_first + pair.only_second for pair in among), default=0)):
            return f"{names} passed the very same questions, so choose by their gates, speed and size."
        who = f"Any two of {names} disagree on at most" if self.best[2:] else f"{names} disagree on"
        return (
            f"{who} {plural(differing, 'question')}, in a way that chance explains. "
            "Add questions, or choose by their gates, speed and size."
        )

    @cached_property
    def grid(self) -> Grid:
        asked = {key: about for entry in self.entries for key, about in entry.scores.questions.items()}
        rows = [
            Question(*about, [each.scores.samples.get(key) for each in self.entries]) for key, about in asked.items()
        ]
        seen = [{*row.passed} - {None} for row in rows]
        order = sorted(range(len(rows)), key=lambda n: (len(seen[n]) < 2, True in seen[n]))
        disagreements, all_failed = sum(len(each) > 1 for each in seen), seen.count({False})
        return Grid([rows[n] for n in order[:_MOST_ROWS]], disagreements, all_failed, len(rows))


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values with Holm's correction, since among many tests some small ones arise by chance."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for smaller, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = max(highest, min(1.0, p_values[index] * (len(p_values) - smaller)))
    return adjusted


def scored(entries: Sequence[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.scores.summary.sampled and entry.scores.overall.judged]


def contests(entries: Sequence[Entry]) -> list[Contest]:
    """One for each benchmark that two entries took with some questions in common. The user's own data comes first."""
    rivals: dict[tuple[object, ...], list[Entry]] = {}
    for entry in sorted(scored(entries), key=lambda each: each.suite not in each.run.manifest.private):
        rivals.setdefault(entry.test, []).append(entry)
    found = (Contest(sorted(each, key=lambda entry: -entry.scores.overall.rate)) for each in rivals.values())
    paired = ([entry for entry in each.entries if any(entry in pair[:2] for pair in each.pairs)] for each in found)
    return [Contest(each) for each in paired if each]


def shared_embedders(runs: dict[str, Run]) -> Iterator[str]:
    sharing: dict[str, list[str]] = {}
    for name, run in runs.items():
        if embedder := run.manifest.subject.embedder:
            sharing.setdefault(embedder, []).append(name)
    for embedder, names in sharing.items():
        if len({runs[name].manifest.subject.name for name in names}) > 1:
            yield (
                f"{listed(names)} search with the same embedder, {embedder}. Where it alone decides, they have to "
                "score alike, and another embedder would change every score."
            )
