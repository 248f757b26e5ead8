"""The shape that every benchmark is read into, and the choosing of samples."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ..agents.judge import Rule

Choice = TypeVar("Choice")


@dataclass(frozen=True, kw_only=True, slots=True)
class Turn:
    """One memory. The system is given its date, its speaker and its words, and nothing that labels it."""

    session: int | None = None  # by position, since a history may use an id twice
    date: str = ""
    speaker: str = ""
    words: str
    reply: str = ""  # the assistant's
    live: bool = False  # an agent that writes its own memory is told it, and may store it or not
    scope: int = 0
    replaces: int | None = None  # the position of the turn that it corrects. The system is told, in its own way

    def text(self, *, with_reply: bool) -> str:
        """The text to store, or an empty one if there is none."""
        said = [(self.speaker, self.words), ("assistant", self.reply if with_reply else "")]
        lines = [f"{speaker}: {words}" if speaker else words for speaker, words in said if words.strip()]
        return (f"[{self.date}] " if self.date and lines else "") + "\n".join(lines)


@dataclass(frozen=True, kw_only=True)
class Sample:
    turns: Sequence[Turn]  # oldest first
    question: str
    expected: str
    evidence: frozenset[int]  # positions in `turns`
    stale: frozenset[int] = frozenset()  # of wrong answers, none of which may come before the evidence
    scope: int = 0
    told: Sequence[int] = ()  # the live turns that lead up to this question
    date: str | None = None
    hint: str | None = None  # on the form of the answer
    score: Callable[[str], float] | None = None  # the benchmark's own score of an answer, where that needs no judge
    quirks: Sequence[str] = ()  # what is odd about it in the data set, and what was done about that
    fields: Mapping[str, object] = field(default_factory=dict)  # for its record

    @property
    def has_sessions(self) -> bool:
        return self.turns[0].session is not None


@dataclass(frozen=True)
class Size:
    """Of a history, for estimates."""

    turns: int
    chars: int

    @classmethod
    def of(cls, turns: Sequence[Turn]) -> "Size":
        return cls(len(turns), sum(len(turn.text(with_reply=True)) for turn in turns))


@dataclass(frozen=True, kw_only=True, slots=True)
class Entry:
    """What is known of a sample without loading it."""

    id: str
    type: str
    rule: Rule
    history: str  # samples with the same one share a store
    size: Size
    load: Callable[[], Sample]
    told: int = 0


def stratified(
    choices: Sequence[Choice], limit: int | None, seed: int, key: Callable[[Choice], tuple[str, str]]
) -> list[Choice]:
    """Keeps each stratum's share, by largest remainder, and the order. `key` gives the stratum and the id."""
    if limit is None or limit >= len(choices):
        return list(choices)

    def lot(name: str) -> bytes:
        return hashlib.sha256(f"{seed}:{name}".encode()).digest()

    strata: dict[str, list[str]] = defaultdict(list)
    for stratum, name in map(key, choices):
        strata[stratum].append(name)
    shares = {stratum: divmod(limit * len(names), len(choices)) for stratum, names in strata.items()}
    spare = limit - sum(whole for whole, _ in shares.values())
    rounded_up = sorted(strata, key=lambda stratum: (-shares[stratum][1], lot(stratum)))[:spare]
    chosen = {
        name
        for stratum, names in strata.items()
        for name in sorted(names, key=lot)[: shares[stratum][0] + (stratum in rounded_up)]
    }
    return [choice for choice in choices if key(choice)[1] in chosen]


def by_type(entry: Entry) -> tuple[str, str]:
    return entry.type, entry.id


def rule_for(question_type: str) -> Rule:
    special: dict[str, Rule] = {
        "temporal-reasoning": "time",
        "knowledge-update": "update",
        "single-session-preference": "preference",
    }
    return special.get(question_type, "fact")
