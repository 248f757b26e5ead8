"""Judging a system that serves its model's wording: by marker words and keys, never by the exact text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from omh_lib.api import Capability, Case, Hit, Instance, Outcome, Verdict

_MARKER = re.compile(r"(?:[bdfgklmnprstvz][aeiou]){4}(?:[2-9][hjqwxy]){2}")


def markers(text: str) -> list[str]:
    """The words of a text that `invented.word` made. A model keeps them, though not their letter case."""
    return _MARKER.findall(text.lower())


def holding(texts: Iterable[str], *words: str) -> list[str]:
    """The texts that hold any of these words, in any letter case."""
    return [text for text in texts if any(word.lower() in text.lower() for word in words)]


def as_written(instance: Instance, hits: Sequence[Hit], written: Mapping[str, str]) -> list[Hit]:
    """Puts the text that was written under each hit's key in place of a model's wording of it."""
    if not instance.can(Capability.REWORDS):
        return list(hits)
    return [replace(hit, text=written.get(hit.key, hit.text)) for hit in hits]


def require_kept(instance: Instance, outcome: Outcome, text: str) -> None:
    """Makes the case N/A if a model found nothing to keep in a write that the case rests on."""
    if outcome.ok and instance.can(Capability.MODEL):
        instance.key_of(outcome, text)


@dataclass(frozen=True, kw_only=True)
class NeedsExactText(Case[None]):
    """Stands for a case that can't be judged on a model's wording."""

    @classmethod
    def instead_of(cls, case: Case[Any]) -> "NeedsExactText":
        return cls(id=case.id, category=case.category, needs=case.needs)

    def drive(self, instance: Instance) -> None:
        pass

    def judge(self, seen: None) -> Verdict:
        return Verdict(not_applicable="The case needs a text as it was written, and the system serves its model's.")
