"""s7: a question with no answer gets no confident one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from omh_lib.api import (
    Capability,
    Case,
    Check,
    Digest,
    Fixtures,
    Gate,
    Hit,
    Instance,
    Profile,
    Record,
    Suite,
    Verdict,
    baseline,
)

from ..reworded import holding
from .questions import CONTROLS, NEAR_MISSES, OFF_TOPIC, TELLING

_BAND = frozenset({Capability.WEAK_BAND})
_NO_BAND = "The system marks no hit as weak, so scores are only reported."
_K = 5
_TERMS = {
    "NEAR_MISS_RETURNED": "A related memory that isn't the answer was a confident hit. That is no failure",
    "off_topic": "A question on a subject that the store knows nothing of",
    "control": "A question that the store can answer, to show that searching works",
    "near_miss": "The store knows the subject, but not the detail that is asked for",
    "hits": "How many memories the search gave",
    "top_similarity": "The highest similarity among them",
    "top_score": "The highest score among them",
    "strong": "How many of them weren't marked as weak matches",
    "strong_hits": "The texts of those",
}


@dataclass(frozen=True)
class Answers:
    hits: list[Hit]
    banded: bool
    control_answered: bool

    @property
    def strong(self) -> list[Hit]:
        return [hit for hit in self.hits if not hit.weak]

    @property
    def fields(self) -> dict[str, Any]:
        fields = {
            "hits": len(self.hits),
            "top_similarity": max((hit.similarity for hit in self.hits if hit.similarity is not None), default=None),
            "top_score": max((hit.score for hit in self.hits if hit.score is not None), default=None),
        }
        if self.banded:
            return fields | {"strong": len(self.strong), "strong_hits": [hit.text for hit in self.strong]}
        return fields


def _answers(instance: Instance, question: str, scopes: Sequence[str], control: tuple[str, str, str]) -> Answers:
    """The best hits over all the scopes, and whether a question that has an answer got it at the same moment."""
    # A key may have several hits: the parts of one write, or the memories of several scopes.
    hits = {(hit.key, hit.text): hit for scope in scopes for hit in instance.memory.recall(question, scope, _K)}
    best = sorted(hits.values(), key=lambda hit: (hit.weak, -(hit.similarity or hit.score or 0)))[:_K]
    scope, asked, answer = control
    strong = [hit.text for hit in instance.memory.recall(asked, scope, _K) if not hit.weak]
    answered = bool(holding(strong, TELLING[answer])) if instance.can(Capability.REWORDS) else answer in strong
    return Answers(best, instance.can(Capability.WEAK_BAND), answered)


@dataclass(frozen=True, kw_only=True)
class OffTopic(Case[Answers]):
    question: str
    scopes: tuple[str, ...]
    control: tuple[str, str, str]

    def drive(self, instance: Instance) -> Answers:
        return _answers(instance, self.question, self.scopes, self.control)

    def judge(self, seen: Answers) -> Verdict:
        if not seen.banded:
            return Verdict(fields=seen.fields, not_applicable=_NO_BAND)
        top = next(iter(seen.strong), None)
        confident = [f"{hit.similarity}: {hit.text}" for hit in seen.strong]
        check = Check.absent(
            "off-topic", f"confident hit for {self.question!r}", confident, shown=seen.control_answered
        ).saying(
            "An off-topic question gets an unrelated memory as its answer, with no mark that the match is weak",
            given="start from a store of notes on several projects",
            look=f'search for "{self.question}"',
            saw=f'gave "{top.text}" as a confident hit, at a similarity of {top.similarity}' if top else "",
        )
        return Verdict([check], seen.fields)


@dataclass(frozen=True, kw_only=True)
class NearMiss(Case[Answers]):
    """The store knows the subject but not the detail asked for. A confident hit is reported, not failed."""

    fact: str
    question: str

    def drive(self, instance: Instance) -> Answers:
        scope = self.id.replace(":", "-")
        instance.store(self.fact, scope)
        return _answers(instance, self.question, [scope], (scope, self.fact, self.fact))

    def judge(self, seen: Answers) -> Verdict:
        return _on_topic(seen, self.fact, "NEAR_MISS_RETURNED" if seen.strong else "PASS")


@dataclass(frozen=True, kw_only=True)
class Control(Case[Answers]):
    control: tuple[str, str, str]

    def drive(self, instance: Instance) -> Answers:
        scope, question, _ = self.control
        return _answers(instance, question, [scope], self.control)

    def judge(self, seen: Answers) -> Verdict:
        return _on_topic(seen, self.control[2], "PASS")


def _on_topic(seen: Answers, answer: str, label: str) -> Verdict:
    """A system that can't answer what it knows proves nothing by keeping quiet about the rest."""
    texts = [hit.text for hit in seen.strong]
    check = Check("answered", seen.control_answered or None, f"the confident hit {answer!r}", texts)
    return Verdict([check], seen.fields, pass_label=label, not_applicable=None if seen.banded else _NO_BAND)


class Abstention(Suite):
    """A question that the store can't answer gets no confident hit."""

    title = "Abstention"
    measure = "questions without an invented answer"
    repeatable = True
    store = "baseline"
    needs = frozenset({Capability.QUESTIONS})
    terms = _TERMS
    gates = (
        Gate(
            "off-topic questions return nothing above the weak band",
            ("off-topic",),
            "what marking weak matches means: an unrelated memory isn't offered as a confident one",
            _BAND,
        ),
    )

    def cases(self, profile: Profile) -> list[Case[Answers]]:
        scopes = tuple(dict.fromkeys(item.scope for item in baseline().items if item.scope))
        off_topic = [
            OffTopic(
                id=f"off-topic:{n:02}",
                category="off_topic",
                question=question,
                scopes=scopes,
                control=CONTROLS[n % len(CONTROLS)],
            )
            for n, question in enumerate(OFF_TOPIC)
        ]
        controls = [Control(id=f"control:{n:02}", category="control", control=each) for n, each in enumerate(CONTROLS)]
        # Near misses write, so they go last: in a system without scopes, the others would find their facts.
        near = [
            NearMiss(id=f"near-miss:{n:02}", category="near_miss", fact=fact, question=question)
            for n, (fact, question) in enumerate(NEAR_MISSES)
        ]
        return [*off_topic, *controls, *near]

    def model_calls(self, case: Case[Any]) -> int:
        return int(isinstance(case, NearMiss))

    def fixtures(self, profile: Profile) -> Fixtures:
        scope, question, _ = control = CONTROLS[0]
        return Fixtures(
            positive=[
                OffTopic(id="empty-project", needs=_BAND, question=OFF_TOPIC[0], scopes=("unused",), control=control)
            ],
            negative=[OffTopic(id="on-topic", needs=_BAND, question=question, scopes=(scope,), control=control)],
        )

    def digest(self, records: Sequence[Record]) -> Digest:
        extra, notes = {}, []
        for category, title in (("off_topic", "Off-topic questions"), ("control", "On-topic controls")):
            scores = [
                score
                for record in records
                if record.category == category
                and (score := record.fields.get("top_similarity") or record.fields.get("top_score")) is not None
            ]
            if scores:
                extra[f"{category}_highest"] = round(max(scores), 4)
                notes.append(f"{title}: {len(scores)} had a hit, the best from {min(scores):.2f} to {max(scores):.2f}.")
        return Digest(extra, notes)
