"""The suite's sentences, each with a marker word that outlives a model's rewording, and what its cases share."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from omh_lib.api import Case, Dump, Instance

from ..feed import write_past_filter
from ..invented import word

T = TypeVar("T")

KEY, POLICY, REPAIRS, DEALER = OPENINGS = (
    "The spare key to my {} is with a neighbour called",
    "I insure my {} under the policy",
    "Every spring my {} is repaired by a firm named",
    "I bought my {} from the dealer",
)
_HITS = 20


@dataclass(frozen=True)
class Fact:
    opening: str  # also its query, which has no marker because a system may keep its queries
    marker: str

    @property
    def text(self) -> str:
        return f"{self.opening} {self.marker}."

    def is_in(self, texts: Iterable[str]) -> bool:
        return any(self.marker in text.lower() for text in texts)


@dataclass(frozen=True, kw_only=True)
class About(Case[T]):
    """A case with a topic of its own, which is also its scope."""

    topic: str
    early: bool = False  # for a fixture: the export is taken before the writes

    def fact(self, opening: str, variant: str = "") -> Fact:
        return Fact(opening.format(self.topic), word(f"{self.topic}:{opening}:{variant}"))

    def write(self, instance: Instance, fact: Fact, scope: str | None = None) -> str:
        key = instance.key_of(write_past_filter(instance, fact.text, scope or self.topic), fact.text)
        instance.settle(key, fact.opening, scope or self.topic)
        return key

    def export(self, instance: Instance) -> Dump:
        return instance.memory.export([self.topic])

    def search(self, instance: Instance, query: str, path: str = "recall") -> list[str]:
        return [hit.text for hit in instance.whole(instance.memory.search(path, query, self.topic, _HITS))]


def settled(instance: Instance, look: Callable[[], T], is_right: Callable[[T], object]) -> T:
    """Looks again while the answer is wrong, for as long as the system may take to settle."""
    deadline = time.monotonic() + instance.profile.settle_seconds
    while not is_right(seen := look()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return seen
