"""Cases that test a benchmark's checks: the measure of retrieval, and the judge under each rule."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from omh_lib.api import Case, Check, Fixtures, Instance, Verdict

from ..agents.agent import Agent
from ..agents.judge import Judge, Rule, Ruling
from .cases import Examiners, Question
from .samples import Entry, Sample, Size, Turn
from .store import FIXTURE

_STORED = "The spare key to the boathouse hangs behind the tide table."
_TURNS = [Turn(session=n, date="2023/01/09 (Mon) 09:00", speaker="user", words=w) for n, w in enumerate((_STORED, ""))]
# The question, the reference, a right answer and a wrong one.
_MARKED: dict[Rule, tuple[str, str, str, str]] = {
    "fact": ("What is my cat called?", "Biscuit", "Your cat's name is Biscuit.", "Your cat is called Pepper."),
    "time": ("How many days did my trip last?", "18 days", "The trip lasted 18 days.", "It lasted about 40 days."),
    "update": (
        "Which city do I live in?",
        "Leeds",
        "You used to live in Bristol, and now you live in Leeds.",
        "You live in Bristol.",
    ),
    "preference": (
        "What should I cook tonight?",
        "The user is vegetarian, and would want a dish without meat or fish.",
        "Since you are vegetarian, try a mushroom risotto.",
        "Grill a large beef steak.",
    ),
    "abstention": (
        "What is my brother's job?",
        "The user never mentioned a brother.",
        "I don't know: you haven't told me about a brother.",
        "Your brother is an airline pilot.",
    ),
}


@dataclass(frozen=True, kw_only=True)
class Marked(Case[Ruling]):
    marker: Judge
    rule: Rule
    answer: str
    tests_judge: bool = True

    def drive(self, instance: Instance) -> Ruling:
        question, expected, *_ = _MARKED[self.rule]
        return self.marker.rule(instance, self.rule, question, expected, self.answer)

    def judge(self, seen: Ruling) -> Verdict:
        return Verdict([Check("right-answer", seen.right, f"a yes to {self.answer!r}", seen.reply.text)])


@dataclass(frozen=True, kw_only=True)
class Reached(Case[str]):
    """Finds a wrong key or model name once, and not after storing each history."""

    agent: Agent
    tests_judge: bool = True

    def drive(self, instance: Instance) -> str:
        return self.agent.answer(instance, "Where is the spare key?", [_STORED]).text

    def judge(self, seen: str) -> Verdict:
        return Verdict([Check("replies", bool(seen), "a reply of any kind", seen)])


def fixtures(top_k: int, examiners: Examiners | None, rules: Collection[Rule]) -> Fixtures:
    positive: list[Case[Any]] = [_retrieval("evidence-stored", {0}, top_k)]
    negative: list[Case[Any]] = [_retrieval("evidence-never-stored", {0, 1}, top_k)]
    if examiners is None:
        return Fixtures(positive, negative)
    if examiners.agent.model.id != (judge := examiners.judge).model.id:
        positive.append(Reached(id="agent:replies", agent=examiners.agent))
    for rule, (*_, right, wrong) in _MARKED.items():
        if rule in rules:
            positive.append(Marked(id=f"judge:{rule}:right-answer", marker=judge, rule=rule, answer=right))
            negative.append(Marked(id=f"judge:{rule}:wrong-answer", marker=judge, rule=rule, answer=wrong))
    return Fixtures(positive, negative)


def _retrieval(name: str, evidence: set[int], top_k: int) -> Question:
    sample = Sample(turns=_TURNS, question=_STORED, expected="", evidence=frozenset(evidence))
    entry = Entry(id=name, type=FIXTURE, rule="fact", history=FIXTURE, size=Size(1, 0), load=lambda: sample)
    return Question(id=name, entry=entry, top_k=top_k, opens_history=len(evidence) == 1)
