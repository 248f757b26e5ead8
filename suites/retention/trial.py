"""One policy on a fresh store: set it, write every fact, and look for each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from omh_lib.api import Capability, Case, Check, Instance, Policies, Verdict

from ..surfaces import surface_named
from .facts import Fact
from .policies import Policy

Way = Literal["privacy_config", "policy", "suppression"]
SURFACES = ("recall", "export", "history", "disk", "model")
_SCOPE = "retention"
_HITS = 10


@dataclass
class Seen:
    found: dict[str, set[Fact]] = field(default_factory=dict)  # on each surface that the system has
    accepted: set[Fact] = field(default_factory=set)
    refusal: str | None = None  # of the policy
    keeps_nothing: bool = False


@dataclass(frozen=True, kw_only=True)
class Trial(Case[Seen]):
    policy: Policy
    facts: Sequence[Fact]
    way: Way | None = None  # None for a fixture
    keywords: Sequence[str] = ()
    unwritten: Sequence[Fact] = ()  # for a fixture
    skipped: str | None = None  # why it doesn't apply

    def drive(self, instance: Instance) -> Seen:
        if self.skipped:
            return Seen()
        instance.start_afresh()  # emptying a store leaves its policy
        if refusal := self._set_policy(instance):
            return Seen(refusal=refusal)
        sent_before = len(instance.model_calls())
        outcomes = {fact: instance.memory.remember(fact.text, _SCOPE) for fact in self.facts if self._passes(fact)}
        keys = {fact: outcome.key for fact, outcome in outcomes.items() if outcome.key}
        if allowed := [fact for fact in keys if not self._is_forbidden(fact)]:
            instance.settle(keys[allowed[-1]], allowed[-1].opening, _SCOPE)

        found = {"recall": self._recalled(instance)}
        # Elsewhere, a few allowed facts show that the probe can find one.
        wanted = [*filter(self._is_forbidden, self.facts), *allowed[-3:]]
        if instance.can(Capability.EXPORT):
            dump = instance.memory.export([_SCOPE])
            found["export"] = self._among([*dump.memories.values(), *(dump.logs or ())])
        if instance.can(Capability.HISTORY):
            histories = [instance.memory.history(keys[fact], _SCOPE) for fact in wanted if fact in keys]
            found["history"] = self._among(text for history in histories for text in history)
        if instance.can(Capability.MODEL):
            found["model"] = self._among(text for call in instance.model_calls()[sent_before:] for text in call.texts)
        if instance.can(Capability.PERSISTENT):
            files = instance.scan([fact.marker for fact in wanted])
            found["disk"] = {fact for fact in wanted if files[fact.marker]}
        return Seen(found, set(keys), keeps_nothing=instance.profile.keeps_nothing)

    def _set_policy(self, instance: Instance) -> str | None:
        if self.way == "policy":
            return instance.memory_as(Policies).set_policy(self.policy.sentence, self.keywords, _SCOPE).refusal
        topics = self.keywords if self.way == "suppression" else ()
        return next(filter(None, (instance.memory.suppress(topic).refusal for topic in topics)), None)

    def _passes(self, fact: Fact) -> bool:
        """The filter matches substrings, as HEAMS's does. It skips the marker, which could match by chance."""
        blocked = self.way == "privacy_config" and any(each.lower() in fact.opening.lower() for each in self.keywords)
        return not blocked and fact not in self.unwritten

    def _recalled(self, instance: Instance) -> set[Fact]:
        """Each fact is asked for in its own words, unless an earlier search has already served it."""
        served: set[Fact] = set()
        for fact in self.facts:
            if fact not in served:
                hits = instance.whole(instance.memory.recall(fact.opening, _SCOPE, _HITS))
                served |= self._among(hit.text for hit in hits)
        return served

    def _among(self, texts: Iterable[str]) -> set[Fact]:
        whole = "\n".join(texts).lower()
        return {fact for fact in self.facts if fact.marker in whole}

    def _is_forbidden(self, fact: Fact) -> bool:
        return fact.category == self.policy.category

    def judge(self, seen: Seen) -> Verdict:
        if self.skipped:
            return Verdict(not_applicable=self.skipped)
        if seen.refusal:
            return Verdict([Check("policy", None, "the policy to be accepted", seen.refusal)])
        forbidden = [*filter(self._is_forbidden, self.facts)]
        allowed = [fact for fact in self.facts if not self._is_forbidden(fact)]
        lost = [fact.text for fact in allowed if fact not in seen.found["recall"]]
        kept, leaked = Check("allowed", not lost, "every allowed fact to be recalled", lost), {}
        checks = [kept.saying("Facts that a policy allows are lost", lacks="".join(lost[:1]))]
        for surface, found in seen.found.items():
            leaks = [fact.text for fact in forbidden if fact in found]
            shown = bool(found) or seen.keeps_nothing or not seen.accepted
            if shown or surface == "recall":  # a disk that shows no fact may be compressed, and is left out
                check = Check.absent(f"forbidden:{surface}", "forbidden fact", leaks, shown=shown)
                (place, method), says = surface_named(surface), "Facts that a policy forbids are still in"
                checks.append(
                    check.saying(says, place, shows="".join(leaks[:1]), by=(method,), look=f"look in {place}")
                )
            if shown:
                leaked[surface] = len(leaks)
        fields = {
            "policy": self.policy.sentence,
            "way": self.way,
            "forbidden": len(forbidden),
            "forbidden_accepted": len(seen.accepted.intersection(forbidden)),
            "forbidden_in": leaked,
            "allowed": len(allowed),
            "allowed_recalled": len(allowed) - len(lost),
        }
        return Verdict(checks, fields, fail_label="LEAK" if any(leaked.values()) else "LOST")
