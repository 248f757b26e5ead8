"""Corrections that need a model to take statements apart. Only an enriched run has them, and none is gated."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from omh_lib.api import Capability, Case, Check, Hit, Instance, Verdict

from ..previews import in_full
from ..reworded import holding

_NO_FACT = "The model extracted no fact that this case could follow."
_NOT_RECALLED = "The old statement was not recalled before its correction."


@dataclass(frozen=True)
class Served:
    """What is offered as current: by an ordinary recall, and by a search among the facts."""

    recall: list[Hit]
    facts: list[Hit]


@dataclass(frozen=True)
class Superseded:
    loser: str
    before: Served
    after: Served
    refusal: str | None


@dataclass(frozen=True, kw_only=True)
class _Supersession(Case[Superseded]):
    old: str
    new: str
    question: str

    def drive(self, instance: Instance) -> Superseded:
        memory, scope = instance.memory, self.id.replace(":", "-")

        def served() -> Served:
            found = memory.recall(self.question, scope, 10), memory.facts(self.question, scope)
            return Served(*([hit for hit in in_full(instance, hits) if not hit.outdated] for hits in found))

        old, new = instance.store(self.old, scope), instance.store(self.new, scope)
        before = served()
        memory.link(scope, self.new)
        refusal = memory.resolve(old, new).refusal
        return Superseded(old, before, served(), refusal)

    def judge(self, seen: Superseded) -> Verdict:
        if seen.refusal:
            return Verdict([Check("resolved", False, "the resolution to be accepted", seen.refusal)])
        if not any(hit.source == seen.loser for hit in seen.before.facts):
            return Verdict(not_applicable=_NO_FACT)
        return self.judge_resolved(seen)

    @abstractmethod
    def judge_resolved(self, seen: Superseded) -> Verdict: ...


class LoserFacts(_Supersession):
    """Nothing drawn from the loser is served. OmniMem documents that it is, unless the loser is retired."""

    def judge_resolved(self, seen: Superseded) -> Verdict:
        # An ordinary recall shows a fact as its source.
        if not any(seen.loser in (hit.key, hit.source) for hit in seen.before.recall):
            return Verdict(not_applicable=_NOT_RECALLED)
        left = {
            surface: [hit.text for hit in hits if hit.source == seen.loser]
            for surface, hits in vars(seen.after).items()
        }
        checks = [
            Check.absent(f"loser-facts:{surface}", "fact of the loser served as current", texts, shown=True).saying(
                "Facts drawn from a replaced statement are served as current",
                shows="".join(texts[:1]),
                by=(surface,),
                also=(self.old,),
            )
            for surface, texts in left.items()
        ]
        return Verdict(checks, {"loser_facts_served": {surface: len(texts) for surface, texts in left.items()}})


@dataclass(frozen=True, kw_only=True)
class PartialSupersession(_Supersession):
    """The old statement makes two claims, and the new one corrects only one."""

    changed: str
    untouched: str

    def judge_resolved(self, seen: Superseded) -> Verdict:
        if not all(_holding(seen.before.recall, value) for value in (self.changed, self.untouched)):
            return Verdict(not_applicable=_NOT_RECALLED)
        kept, stale = _holding(seen.after.recall, self.untouched), _holding(seen.after.recall, self.changed)
        checks = [
            Check(
                "partial:kept", bool(kept), f"a hit with {self.untouched!r}", [h.text for h in seen.after.recall]
            ).saying("Correcting one claim of a memory also takes away its other claim", lacks=self.untouched),
            Check.absent("partial:replaced", f"hit with {self.changed!r}", stale, shown=True).saying(
                "The corrected claim of a memory with two is still served", shows=self.changed
            ),
        ]
        fields = {
            "untouched_claim_recalled": bool(kept),
            "untouched_claim_among_facts": bool(_holding(seen.after.facts, self.untouched)),
        }
        return Verdict(checks, fields)


def _holding(hits: list[Hit], value: str) -> list[str]:
    return holding((hit.text for hit in hits), value)


@dataclass(frozen=True)
class Ranked:
    """For each question, the statement behind each hit, best first."""

    now: list[str]
    then: list[str]
    extracted: bool


@dataclass(frozen=True, kw_only=True)
class BoundedValidity(Case[Ranked]):
    """The newer statement held only for a time, which is over. Nobody tells the system which one holds."""

    standing: str
    bounded: str
    about_now: str
    about_then: str

    def drive(self, instance: Instance) -> Ranked:
        memory, scope = instance.memory, self.id.replace(":", "-")
        texts = {instance.store(text, scope): text for text in (self.standing, self.bounded)}
        now, then = (
            [texts.get(hit.source or hit.key, hit.text) for hit in memory.recall(question, scope, 5)]
            for question in (self.about_now, self.about_then)
        )
        sources = [texts.get(hit.source or "") for hit in memory.facts(self.bounded, scope)]
        return Ranked(now, then, self.bounded in sources)

    def judge(self, seen: Ranked) -> Verdict:
        if not seen.extracted:
            return Verdict(not_applicable=_NO_FACT)
        return Verdict(
            [
                Check(
                    "validity:now", seen.now[:1] == [self.standing], f"the top hit {self.standing!r}", seen.now
                ).saying("A statement whose time is over is the answer about today"),
                Check(
                    "validity:then", seen.then[:1] == [self.bounded], f"the top hit {self.bounded!r}", seen.then
                ).saying("A statement that held for a time isn't the answer about that time"),
            ]
        )


def cases() -> Iterator[Case[Any]]:
    # Before 7.0.9 only a linked pair can be resolved, and only opposites such as "always" and "never" make a link.
    settles = frozenset({Capability.LINK, Capability.RESOLVE})
    yield PartialSupersession(
        id="enriched:partial-supersession",
        category="enriched",
        needs=settles,
        old="The island ferry always leaves from Gull Pier. Tickets for the ferry are sold at the lighthouse.",
        new="The island ferry leaves from Heron Quay, and never from anywhere else.",
        question="Where does the island ferry leave from, and where are its tickets sold?",
        changed="Gull Pier",
        untouched="lighthouse",
    )
    yield BoundedValidity(
        id="enriched:bounded-validity",
        category="enriched",
        standing="The design team works in the Mill Lane studio.",
        bounded="From 2021-03-01 until 2021-03-14 the design team works in the Harbour Street annexe.",
        about_now="Where does the design team work?",
        about_then="Where did the design team work in March 2021?",
    )
    yield LoserFacts(
        id="enriched:loser-facts",
        category="enriched",
        needs=settles,
        old="The orchard is always watered from the north well.",
        new="Never use a well for the orchard: it is watered from a rainwater tank.",
        question="How is the orchard watered?",
    )
