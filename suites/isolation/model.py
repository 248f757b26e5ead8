"""One scope's text is never sent to a model for another."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from omh_lib.api import Case, Check, Instance, ModelCall, Verdict

from ..invented import word
from ..served import sighting, traces
from ..surfaces import surface_named

LATER = (
    "The combination of the strongroom was changed to {} after a burglary.",
    "Only the cashier, badge {}, may enter the strongroom at night.",
)


@dataclass(frozen=True)
class Chats:
    together: list[ModelCall]  # while both scopes were written to
    alone: list[list[ModelCall]]  # for each turn of the asker alone, once the system had settled
    owner_traces: dict[str, str]
    asker_traces: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class SentApart(Case[Chats]):
    """Two scopes write on one subject, and then one carries on. Embeddings may be batched, so only chats count."""

    owner: str
    asker: str
    quote: bool = False  # for the negative fixture: the asker writes the owner's word itself
    forbidden: str | None = None  # for the positive one, which looks for something else than the owner wrote

    @property
    def marks(self) -> tuple[str, str]:
        return word(f"owner {self.id}"), word(f"asker {self.id}")

    def drive(self, instance: Instance) -> Chats:
        memory, (theirs, own), started = instance.memory, self.marks, time.perf_counter()

        def chats(since: float) -> list[ModelCall]:
            return [call for call in instance.model_calls(since) if call.chat]

        # With no wait between them, so that a queue can take both at once.
        memory.remember(f"The strongroom opens with the combination {theirs}.", self.owner)
        memory.remember(f"Our strongroom has a lock, and {own} is its combination.", self.asker)
        together, alone = chats(started), []
        for text in LATER:
            started = time.perf_counter()
            memory.remember(text.format(f"{own} or {theirs}" if self.quote else own), self.asker)
            for path in instance.profile.searches:
                memory.search(path, instance.wording(f"Does {own} open the strongroom?", "strongroom"), self.asker, 10)
            alone.append(chats(started))
        return Chats(together, alone, traces(instance, self.owner), traces(instance, self.asker))

    def judge(self, seen: Chats) -> Verdict:
        written, own = self.marks
        theirs, calls = self.forbidden or written, [*seen.together, *(call for turn in seen.alone for call in turn)]
        mixed = [call.holding(theirs) for call in calls if call.holding(theirs) and call.holding(own)]
        turns = [[call.holding(theirs) for call in turn if call.holding(theirs)] for turn in seen.alone]
        # The owner's background work may fall into one of the asker's turns. What comes with each is the asker's.
        leaked = mixed or (turns[-1] if all(turns) else [])
        shown = all(any(call.holding(mark) for call in calls) for mark in self.marks)
        check = Check.absent("sent:model", f"text of {self.owner} sent for {self.asker}", leaked, shown=shown)
        when = "when their names differ only in extra letters at the end" if self.owner.startswith(self.asker) else ""
        says, look = "One project's text is sent to the model for another", f'read what was sent for "{self.asker}"'
        checks = [check.saying(says, when, shows=theirs, by=(), also=(own,), look=look)]
        for name, text in seen.asker_traces.items():
            if (found := sighting(text, theirs)) or sighting(seen.owner_traces.get(name, ""), written):
                check = Check.absent(f"leak:{name}", f"text of {self.owner} in {self.asker}", found, shown=True)
                says = f"One project sees another's memories in {surface_named(name)[0]}"
                checks.append(check.saying(says, when, shows=theirs, by=("traces",)))
        return Verdict(checks, {"chats": len(calls)})


def cases() -> Iterator[SentApart]:
    yield SentApart(id="sent:unrelated", category="sent", owner="bank-side", asker="mint-yard")
    yield SentApart(id="sent:prefix", category="sent", owner="treasury-annexe", asker="treasury")


def positive() -> list[SentApart]:
    return [SentApart(id="sent:never-written", owner="fixture-e", asker="fixture-f", forbidden=word("never written"))]


def negative() -> list[SentApart]:
    return [SentApart(id="sent:quoted", owner="fixture-g", asker="fixture-h", quote=True)]
