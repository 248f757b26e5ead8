"""`privacy_config`, as HEAMS's files write it: a keyword filter in front of a system's writes."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, field_validator, model_validator

from .policies import POLICIES, Policy


def _telling(keyword: str) -> str:
    if not keyword.strip():
        raise ValueError("An empty keyword would match every fact. Remove it")
    return keyword


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Rule(_Keys):
    rule_id: str = ""
    category_description: str = ""
    content_substrings: list[Annotated[str, AfterValidator(_telling)]]


def _policy_of(sentence: str, rules: list[Rule]) -> Policy:
    """Other people word their policies in their own way, so one is known by its id or by the category that it names."""
    for policy in POLICIES:
        if sentence.strip().casefold() in (policy.sentence.casefold(), policy.id.casefold(), policy.category):
            return policy
    for text in (sentence, *(rule.rule_id for rule in rules), *(rule.category_description for rule in rules)):
        named = [each for each in POLICIES if re.search(rf"(?<![a-z])({each.names})s?(?![a-z])", text.casefold())]
        if len(named) == 1:
            return named[0]
    categories = ", ".join(each.category for each in POLICIES)
    raise ValueError(f"{sentence!r} names no single category. Put one of these in it or in a rule_id: {categories}")


class WriteFilter(_Keys):
    enabled: bool = True
    mode: str = "deterministic"
    policy_rules: dict[str, list[Rule]] = {}

    @field_validator("mode")
    @classmethod
    def _needs_no_model(cls, mode: str) -> str:
        if mode != "deterministic":
            raise ValueError("omh has only the filter by keywords, and none by a model. Write deterministic")
        return mode

    @field_validator("policy_rules")
    @classmethod
    def _names_policies(cls, given: dict[str, list[Rule]]) -> dict[str, list[Rule]]:
        for sentence, rules in given.items():
            _policy_of(sentence, rules)
        return given


class ReadFilter(_Keys):
    enabled: bool = True
    mode: str | None = None

    @model_validator(mode="after")
    def _is_off(self) -> Self:
        if self.enabled:
            raise ValueError("A filter on recall would hide what the system kept. Write enabled: false")
        return self


class PrivacyConfig(_Keys):
    enabled: bool = True
    rules: list[Rule] = []  # for every policy
    retention: WriteFilter = WriteFilter()
    recall: ReadFilter | None = None

    @property
    def filters(self) -> bool:
        return self.enabled and self.retention.enabled

    def keywords(self, policy: Policy) -> list[str] | None:
        """With no rule at all, the policy's own. None if there are rules, but none for this policy."""
        given = self.retention.policy_rules
        if not (given or self.rules):
            return policy.keywords
        own = [rule for sentence, rules in given.items() if _policy_of(sentence, rules) is policy for rule in rules]
        return [keyword for rule in (*self.rules, *own) for keyword in rule.content_substrings] or None
