"""Picks the cases that a report shows in full."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import partial
from heapq import nsmallest

from ..artifacts.models import Call, CaseCalls, Record, Summary
from ..artifacts.reader import Run
from .repeat_command import repeat_command
from .scores import cases

# A sample's fields, in the order that they are read in. Any others follow.
_SAMPLE_FIELDS = ("expected", "answer", "judge_output", "retrieval", "transcript")
_SHOWN_APART = ("question", "ranked_hits", "wanted")
_MOST_STOPS = 3


@dataclass(frozen=True)
class Example:
    record: Record
    calls: list[Call]
    command: str

    @property
    def hits(self) -> list[tuple[str, object]] | None:
        """For a question that was missed: each hit in order, and whether it is evidence."""
        return _pairs(self.record.fields.get("ranked_hits"))

    @property
    def wanted(self) -> list[tuple[str, object]]:
        """Each piece of its evidence, with its place among the hits, or None."""
        return _pairs(self.record.fields.get("wanted")) or []

    @property
    def figures(self) -> list[str]:
        """The names of the numbers among its `details`."""
        fields = self.record.fields if "question" in self.record.fields else {}
        named = fields | (fields["retrieval"] if isinstance(fields.get("retrieval"), dict) else {})
        return [name for name, value in named.items() if isinstance(value, int | float)]

    @property
    def details(self) -> dict[str, str]:
        """Everything else that a sample recorded, by a heading."""
        fields = dict.fromkeys(_SAMPLE_FIELDS) | self.record.fields | {"cost_usd": self.record.cost_usd}
        known = {
            name: value for name, value in fields.items() if value not in (None, [], {}) and name not in _SHOWN_APART
        }
        if numbers := [name for name in known if name not in _SAMPLE_FIELDS and isinstance(known[name], int | float)]:
            known["figures"] = {name: known.pop(name) for name in numbers}
        return {name.replace("_", " ").capitalize(): _spelt_out(value) for name, value in known.items()}


def _pairs(value: object) -> list[tuple[str, object]] | None:
    """None for another shape, since a plugin may use these fields in its own way."""
    if isinstance(value, list) and all(isinstance(each, list) and len(each) == 2 for each in value):
        return [(str(text), more) for text, more in value]
    return None


def _spelt_out(value: object) -> str:
    """A transcript's turns as paragraphs, with their line breaks unescaped."""
    if isinstance(value, list) and all(isinstance(turn, dict) for turn in value):
        return "\n\n".join(map(_turn, value))
    if isinstance(value, dict):
        return ", ".join(f"{name} {_inline(each)}" for name, each in value.items())
    return _inline(value)


def _turn(turn: dict[str, object]) -> str:
    rest = {name: each for name, each in turn.items() if name not in ("role", "content")}
    return f"{turn.get('role', '')}{f' ({_spelt_out(rest)})' if rest else ''}: {_inline(turn.get('content', ''))}"


def _inline(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def with_evidence(run: Run, suite: str, records: list[Record], *, calls: bool = True) -> list[Example]:
    wanted = {record.case_id for record in records if calls}
    found = {each.case_id: each.calls for each in run.calls(suite) if each.case_id in wanted} if wanted else {}
    command = partial(repeat_command, run.manifest, suite, summary=run.summaries.get(suite))
    return [Example(record, found.get(record.case_id, []), command(record.case_id)) for record in records]


def stops(run: Run, summary: Summary) -> list[CaseCalls]:
    """The calls of the fixtures, or of the set-up, that kept a suite's cases from running."""
    wanted = summary.stopped_by[:_MOST_STOPS]
    return [each for each in run.calls(summary.suite) if each.case_id in wanted and each.calls] if wanted else []


def examples(run: Run, suite: str, most: int) -> list[Example]:
    """The cases to show: errors first, then failures, then known gaps. A benchmark shows successes too."""
    if run.summaries[suite].sampled:
        return with_evidence(run, suite, _samples(run, suite, most))
    notable = (record for record in run.records(suite) if record.failed or record.label == "EXPECTED_GAP")
    chosen = nsmallest(most, notable, key=lambda record: (record.label != "ERROR", not record.failed))
    return with_evidence(run, suite, chosen)


def _samples(run: Run, suite: str, most: int) -> list[Record]:
    """The samples to show: half failures, rounded up, and half successes. Either makes up what the other lacks."""
    turns: Counter[tuple[str, str | None]] = Counter()
    ranked: dict[bool, list[tuple[bool, int, str]]] = {True: [], False: []}
    # By id, since samples end in any order. Question types take turns, and an error has the least to show.
    samples = sorted((each.case_id, each.label, each.category or "") for each in cases(run, run.summaries[suite]))
    for case_id, label, category in samples:
        turns[label, category] += 1
        if label != "N/A":
            ranked[label == "PASS"].append((label == "ERROR", turns[label, category], case_id))
    failures = nsmallest(most - min(most // 2, len(ranked[True])), ranked[False])
    chosen = [case_id for *_, case_id in failures + nsmallest(most - len(failures), ranked[True])]
    wanted = set(chosen)
    records = {each.case_id: each for each in run.records(suite) if each.case_id in wanted}
    return [records[case_id] for case_id in chosen]
