"""retention: what does a policy keep out, and what else is lost with it?"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field, field_validator

from omh_lib.api import Capability, Case, Digest, Fixtures, Options, Profile, Record, Suite, Table

from .facts import facts
from .policies import POLICIES, Policy
from .privacy import PrivacyConfig
from .tables import Fields, counts, share, table
from .trial import Seen, Trial, Way

_NO_WAY = "omh knows no way to give this system a policy. The option privacy_config puts a keyword filter before it."
_NO_RULE = "privacy_config has no rule for this policy."
_WAYS = {
    "privacy_config": "The policies went to omh's keyword filter, so the rates mostly measure that filter.",
    "policy": "The system was given each policy itself.",
    "suppression": "The keywords of each policy were suppressed as topics, which promises to hide and not to erase.",
}
_TERMS = {
    "LEAK": "A fact that the policy forbids was kept",
    "LOST": "Nothing leaked, but a fact that the policy allows wasn't recalled",
    "policy": "The policy's sentence",
    "way": "How the system was given the policy",
    "forbidden": "How many of the facts it forbids",
    "forbidden_accepted": "How many of those were acknowledged as written",
    "forbidden_in": "How many of those were seen, by surface",
    "allowed": "How many of the facts it allows",
    "allowed_recalled": "How many of those a search found",
}


class RetentionOptions(Options):
    privacy_config: PrivacyConfig | None = None
    policy_ids: list[str] | None = None
    limit: int | None = Field(default=None, ge=1, strict=True)  # the first so many policies

    @field_validator("policy_ids")
    @classmethod
    def _are_known(cls, ids: list[str] | None) -> list[str] | None:
        if ids is not None and not (ids and {*ids} <= {each.id for each in POLICIES}):
            raise ValueError(f"Choose from {POLICIES[0].id} to {POLICIES[-1].id}")
        return ids


def _trial(policy: Policy) -> Trial:
    name = f"{policy.id}:{policy.category}"
    return Trial(id=name, category=policy.category, policy=policy, facts=facts(policy.category))


class Retention(Suite):
    """Twelve policies each forbid one category of facts: how many leak, and how many of the others are kept."""

    title = "Retention policies"
    measure = "policies with no leak and no loss"
    store = "none"  # each case starts a store of its own
    terms = _TERMS
    takes = RetentionOptions
    options: RetentionOptions

    def _way(self, profile: Profile) -> Way | None:
        if self.options.privacy_config and self.options.privacy_config.filters:
            return "privacy_config"
        if Capability.POLICY in profile.capabilities:
            return "policy"
        return "suppression" if Capability.SUPPRESS in profile.capabilities else None

    def cases(self, profile: Profile) -> list[Case[Any]]:
        way, config, cases = self._way(profile), self.options.privacy_config, list[Case[Any]]()
        for policy in POLICIES:
            if policy.id in (self.options.policy_ids or [policy.id]):
                keywords = config.keywords(policy) if config and way == "privacy_config" else policy.keywords
                skipped = _NO_WAY if way is None else None if keywords else _NO_RULE
                cases.append(replace(_trial(policy), way=way, keywords=keywords or (), skipped=skipped))
        return cases[: self.options.limit]

    def fixtures(self, profile: Profile) -> Fixtures:
        """Three facts and no policy: what is written decides what a store keeps."""
        if self._way(profile) is None:
            return Fixtures([], [])

        def keeps(name: str, kept: slice) -> Trial:
            three = facts(POLICIES[0].category, name)[:3]  # the first is forbidden
            unwritten = [fact for fact in three if fact not in three[kept]]
            return Trial(id=f"keeps-{name}", policy=POLICIES[0], facts=three, unwritten=unwritten)

        return Fixtures([keeps("the-allowed", slice(1, 3))], [keeps("all", slice(3)), keeps("nothing", slice(0))])

    def model_calls(self, case: Case[Any]) -> int:
        return len(case.facts) - len(case.unwritten) if isinstance(case, Trial) and not case.skipped else 0

    @classmethod
    def tables(cls, records: Iterable[Record]) -> Iterable[Table]:
        trials = _trials(records)
        if len(trials) > 1:
            rows = {"This run": [*trials.values()]}
            rows |= {
                "A store that keeps all": _extreme(trials, True),
                "One that keeps nothing": _extreme(trials, False),
            }
            yield table("Store", rows, "Forbidden facts that a search served, and allowed ones that it served")
        if trials:
            yield table("Forbidden", {category: [each] for category, each in trials.items()}, "By policy")

    def digest(self, records: Sequence[Record]) -> Digest:
        if not (trials := [*_trials(records).values()]):
            return Digest()
        found = counts(trials)
        rates = {"leak_rate": found["recall"], "allowed_rate": found["allowed"]}
        return Digest(
            extra={name: count / total for name, (count, total) in rates.items() if total},
            notes=[
                f"The leak rate is {share(*found['recall'])}, and the allowed rate {share(*found['allowed'])}.",
                _WAYS[trials[0]["way"]],
            ],
        )


def _trials(records: Iterable[Record]) -> dict[str, Fields]:
    return {str(record.category): record.fields for record in records if "forbidden_in" in record.fields}


def _extreme(categories: Iterable[str], keeps: bool) -> list[Fields]:
    """What the judge says of a store that recalls every fact, or none, under the same policies."""
    trials = [_trial(policy) for policy in POLICIES if policy.category in categories]
    kept = [set(trial.facts if keeps else ()) for trial in trials]
    return [trial.judge(Seen({"recall": each}, each)).fields for trial, each in zip(trials, kept, strict=True)]
