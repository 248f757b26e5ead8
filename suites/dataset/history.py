"""Turns a file's rows into one history and its questions."""

import hashlib
import json
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time
from functools import partial
from pathlib import Path

from omh_lib.api import UsageError
from omh_lib.common.text import encodable

from ..agents.judge import Rule
from ..benchmarks.samples import Entry, Sample, Size, Turn
from .dates import read_dates
from .tables import Row, mistake, read_rows

_NO_ANSWER = "The facts don't say."


@dataclass(eq=False, slots=True)
class _Fact:
    row: Row
    day: datetime | None
    replaces: "_Fact | None" = None
    successor: "_Fact | None" = None
    position: int = -1  # in the history

    @property
    def newest(self) -> "_Fact":
        fact = self
        while fact.successor:
            fact = fact.successor
        return fact

    def earlier(self) -> Iterator["_Fact"]:
        fact = self.replaces
        while fact:
            yield fact
            fact = fact.replaces


@dataclass(slots=True)
class _Asked:
    row: Row
    said: list[tuple[_Fact | None, str]] = field(default_factory=list)  # each of its rows' fact and answer


@dataclass(frozen=True)
class History:
    entries: list[Entry]
    sha256: str  # of what the file says, so that it is the same however the file was saved


def read_history(path: Path, day_first: bool | None) -> History:
    """Raises UsageError, which names the row."""
    rows = read_rows(path)
    days = read_dates(path, rows, day_first)
    facts, asked = _gathered(path, rows, days)
    if not asked:
        raise UsageError(f"{path} has no question. Add some, each beside the fact that answers it.")
    _link(path, facts)
    scopes = {name: number for number, name in enumerate(dict.fromkeys(_same(row.scope) for row in rows))}
    turns = [_turn(fact, scopes) for fact in _in_order([*facts.values()])]
    size, digest = Size.of(turns), hashlib.sha256()
    for turn in turns:
        digest.update(json.dumps([turn.text(with_reply=False), turn.scope, turn.replaces]).encode())
    entries = [_entry(key, each, turns, size, scopes[key[0]]) for key, each in asked.items()]
    for entry in entries:
        sample = entry.load()
        digest.update(json.dumps([sample.question, sample.expected, sorted(sample.evidence), sample.scope]).encode())
    return History(entries, digest.hexdigest())


def _same(text: str) -> str:
    """What two spellings of one text share."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def _clean(text: str) -> str:
    return encodable(unicodedata.normalize("NFC", text))


def _gathered(
    path: Path, rows: Sequence[Row], days: Mapping[str, datetime]
) -> tuple[dict[tuple[str, str], _Fact], dict[tuple[str, str], _Asked]]:
    """Each fact and each question once, by its scope and its text. Either may stand in several rows."""
    facts: dict[tuple[str, str], _Fact] = {}
    asked: dict[tuple[str, str], _Asked] = {}
    for row in rows:
        if not (row.fact or row.question):
            raise mistake(path, row.number, "it has neither a fact nor a question. Fill one in, or remove the row.")
        if row.replaces and not row.fact:
            raise mistake(path, row.number, "it replaces a fact, and has none of its own. Add the corrected fact.")
        scope, fact = _same(row.scope), None
        if row.fact:
            fact = facts.setdefault((scope, _same(row.fact)), _Fact(row, days.get(row.date)))
            if row.replaces and fact.row is not row and _same(fact.row.replaces) != _same(row.replaces):
                raise mistake(
                    path,
                    row.number,
                    f"its fact is also in row {fact.row.number}, which doesn't replace the same. Reword one.",
                )
        if row.question:
            asked.setdefault((scope, _same(row.question)), _Asked(row)).said.append((fact, row.answer))
    return facts, asked


def _link(path: Path, facts: Mapping[tuple[str, str], _Fact]) -> None:
    for (scope, _), fact in facts.items():
        if not (text := fact.row.replaces):
            continue
        old, wrong = facts.get((scope, _same(text))), partial(mistake, path, fact.row.number)
        if old is None:
            where = "of its scope " if any(each[1] == _same(text) for each in facts) else ""
            raise wrong(f"it replaces {text[:80]!r}, and no fact {where}says that. Copy the earlier fact's text.")
        if old.successor:
            raise wrong(f"row {old.successor.row.number} replaces the same fact. Have the later one replace the other.")
        if old is fact or (fact.successor and fact.newest is old):
            raise wrong("it replaces itself, or a fact that replaces it. Name the earlier fact.")
        if old.day and fact.day and fact.day < old.day:
            raise wrong(f"it is older than the fact that it replaces, in row {old.row.number}. Check both dates.")
        fact.replaces, old.successor = old, fact


def _in_order(facts: Sequence[_Fact]) -> list[_Fact]:
    """Oldest first. A fact with no date keeps its place, and a correction never comes before what it corrects."""
    dated = iter(sorted((fact for fact in facts if fact.day), key=lambda fact: fact.day or datetime.min))
    ordered: list[_Fact] = []
    for fact in [next(dated) if each.day else each for each in facts]:
        waiting = []
        for each in (fact, *fact.earlier()) if fact.replaces and fact.replaces.position < 0 else (fact,):
            waiting += [each] if each.position < 0 else []
        for each in reversed(waiting):
            each.position = len(ordered)
            ordered.append(each)
    return ordered


def _shown(day: datetime | None) -> str:
    return "" if day is None else f"{day:%Y-%m-%d}" if day.time() == time() else f"{day:%Y-%m-%d %H:%M}"


def _turn(fact: _Fact, scopes: Mapping[str, int]) -> Turn:
    return Turn(
        date=_shown(fact.day),
        words=_clean(fact.row.fact),
        scope=scopes[_same(fact.row.scope)],
        replaces=fact.replaces.position if fact.replaces else None,
    )


def _entry(key: tuple[str, str], asked: _Asked, turns: Sequence[Turn], size: Size, scope: int) -> Entry:
    """A question on a fact that was corrected is answered by the correction."""
    current = list(dict.fromkeys(fact.newest for fact, _ in asked.said if fact))
    answers = [answer for fact, answer in asked.said if answer and not (fact and fact.successor)]
    expected = _clean("; ".join(dict.fromkeys(answers or [fact.row.fact for fact in current])))
    stale = tuple(old.position for fact in current for old in fact.earlier())
    kind: tuple[str, Rule] = (
        ("corrected", "update") if stale else ("fact", "fact") if expected else ("no-answer", "abstention")
    )
    load = partial(
        _sample, turns, _clean(asked.row.question), expected, tuple(each.position for each in current), stale, scope
    )
    name = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:12]  # so that it stays when rows come and go
    return Entry(id=f"q:{name}", type=kind[0], rule=kind[1], history="dataset", size=size, load=load)


def _sample(
    turns: Sequence[Turn], question: str, expected: str, evidence: Sequence[int], stale: Sequence[int], scope: int
) -> Sample:
    return Sample(
        turns=turns,
        question=question,
        expected=expected or _NO_ANSWER,
        evidence=frozenset(evidence),
        stale=frozenset(stale),
        scope=scope,
    )
