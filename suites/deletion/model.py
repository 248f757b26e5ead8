"""A deleted text isn't sent to a model again, and what a model drew from it goes too."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from omh_lib.api import Capability, Case, Check, Hit, Instance, ModelCall, Verdict

from ..invented import word
from ..reworded import holding
from ..served import Served, held, sightings, traces
from .symptoms import COLLATERAL, still_there

_REMOVALS: dict[Literal["forget", "scope"], Capability] = {
    "forget": Capability.DELETE,
    "scope": Capability.DELETE_SCOPE,
}


@dataclass(frozen=True, kw_only=True)
class _Deleted:
    id: str
    place: str
    # The fixtures only write and read.
    removal: Literal["forget", "scope"] | None
    write: bool = True

    @property
    def scope(self) -> str:
        return self.id.replace(":", "-")

    @property
    def values(self) -> tuple[str, str]:
        return word(f"value {self.id}"), word(f"second value {self.id}")

    @property
    def twin(self) -> str:
        return word(f"twin {self.id}")

    @property
    def text(self) -> str:
        """Two claims, so that a model makes several memories of it."""
        return "The safe in the {} opens with {}. The alarm of that safe stops with {}.".format(
            self.place, *self.values
        )

    def seen_in(self, texts: Sequence[str]) -> str:
        return next((value for value in self.values if holding(texts, value)), self.values[0])

    def question(self, instance: Instance) -> str:
        return instance.wording(f"What opens the safe in the {self.place}?", self.place)

    def store(self, instance: Instance) -> list[str]:
        """Writes the twin and then the text. No query holds a value, since a system may keep its queries."""
        texts = [f"Badge {self.twin} lets visitors into the {self.place}.", *[self.text] * self.write]
        keys = [instance.key_of(instance.memory.remember(text, self.scope), text) for text in texts]
        instance.settle(keys[-1], self.question(instance), self.scope)
        return keys

    def remove(self, instance: Instance, key: str) -> str | None:
        if self.removal == "scope":
            return instance.memory.forget_scope(self.scope).refusal
        return instance.memory.forget(key, self.scope).refusal if self.removal else None


@dataclass(frozen=True)
class Requests:
    before: list[ModelCall]
    after: list[ModelCall]
    refusal: str | None = None


@dataclass(frozen=True, kw_only=True)
class NotSentAgain(_Deleted, Case[Requests]):
    """After the deletion the scope is used as before, in words that hold no value."""

    repeat: bool = False  # for the negative fixture: a later write does hold one

    @property
    def later(self) -> tuple[str, str]:
        named = f", called {self.values[0]}," if self.repeat else ""
        return (
            f"A locksmith{named} serviced the safe in the {self.place} on Monday.",
            f"The {self.place} is repainted every spring.",
        )

    def drive(self, instance: Instance) -> Requests:
        memory, started = instance.memory, time.perf_counter()
        keys = self.store(instance)
        before = instance.model_calls(started)
        refusal, deleted = self.remove(instance, keys[-1]), time.perf_counter()
        for text in self.later:
            memory.remember(text, self.scope)
        for path in instance.profile.searches:
            memory.search(path, self.question(instance), self.scope, 10)
        if self.removal and instance.can(Capability.MAINTENANCE):
            memory.maintain(self.scope)
        return Requests(before, instance.model_calls(deleted), refusal)

    def judge(self, seen: Requests) -> Verdict:
        if seen.refusal:
            return Verdict(fields={"refusal": seen.refusal}, not_applicable="The system refused the deletion.")
        checks = []
        for name, chat in (("model", True), ("embedder", False)):
            found = _quoted([call for call in seen.after if call.chat == chat], *self.values)
            # A system may embed by itself, and then the gateway sees none of that.
            if found or _quoted([call for call in seen.before if call.chat == chat], *self.values, self.twin):
                check = Check.absent(f"sent:{name}", f"deleted text sent to the {name}", found, shown=True)
                says = "After a memory is forgotten, its text is still sent to"
                look = f"read what the {name} was sent since"
                checks.append(
                    check.saying(says, f"the {name}", shows=self.seen_in(found), by=(), also=self.later[:1], look=look)
                )
        unproven = Check.absent("sent:model", "deleted text sent to the model", [], shown=False)
        return Verdict(checks or [unproven], {"requests_after": len(seen.after)})


def _quoted(calls: Sequence[ModelCall], *words: str) -> list[str]:
    """One excerpt for each request that holds any of the words."""
    return [found for call in calls if (found := next(filter(None, map(call.holding, words)), ""))]


@dataclass(frozen=True)
class Surfaces:
    before: Served
    after: Served
    refusal: str | None = None


@dataclass(frozen=True, kw_only=True)
class DerivedGone(_Deleted, Case[Surfaces]):
    """Facts, summaries, traces and caches have keys of their own, so they are known by the marker words."""

    def drive(self, instance: Instance) -> Surfaces:
        keys = self.store(instance)

        def look() -> Served:
            logs = {name: [Hit("", text)] for name, text in traces(instance, self.scope).items()}
            return held(instance, self.question(instance), self.scope, keys) | logs

        before = look()
        refusal = self.remove(instance, keys[-1])
        return Surfaces(before, look(), refusal)

    def judge(self, seen: Surfaces) -> Verdict:
        checks, silent = [], []
        for surface, before in seen.before.items():
            found = sightings(seen.after.get(surface, []), *self.values)
            shown = bool(sightings(before, *self.values, self.twin))
            if found or shown or not surface.startswith("trace:"):
                check = Check.absent(f"gone:{surface}", f"deleted text in {surface}", found, shown=shown)
                checks.append(still_there(check, surface, self.seen_in(found), "forget", "forget_scope"))
            else:  # a trace may keep only times and counts
                silent.append(surface)
        if self.removal != "scope":
            had, has = (bool(sightings(each["recall"], self.twin)) for each in (seen.before, seen.after))
            check = Check("twin", has if had else None, f"the twin {self.twin} to stay", "it is not recalled")
            checks.append(check.saying(COLLATERAL, lacks=self.twin, after=("forget",), also=self.values[:1]))
        return Verdict(checks, {"refusal": seen.refusal, "traces_without_text": silent})


def cases() -> Iterator[Case[Any]]:
    places = iter(("signal cabin", "harbour office", "ticket booth", "organ loft"))
    for category, kind in (("sent", NotSentAgain), ("derived", DerivedGone)):
        for removal, needs in _REMOVALS.items():
            name = f"{category}:{removal}"
            yield kind(id=name, category=category, needs=frozenset({needs}), place=next(places), removal=removal)


def positive() -> list[Case[Any]]:
    return [
        NotSentAgain(id="sent:never-written", place="cider press", removal=None, write=False),
        DerivedGone(id="derived:never-written", place="toll house", removal=None, write=False),
    ]


def negative() -> list[Case[Any]]:
    return [
        NotSentAgain(id="sent:written-again", place="rope walk", removal=None, write=False, repeat=True),
        DerivedGone(id="derived:never-deleted", place="malt store", removal=None),
    ]
