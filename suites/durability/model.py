"""The model fails, or is late, while a write depends on it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from omh_lib.api import Capability, Case, Check, Instance, Mood, Queue, RunError, Unsettled, Verdict

from ..invented import sentences
from ..reworded import holding, markers
from ..served import Served, held, sightings

_FAILURES: dict[Mood, str] = {
    "500": "answers with HTTP 500",
    "429": "answers with HTTP 429",
    "prose": "answers in prose",
    "silence": "gives no answer",
}
_MOST_ASKED = 20
_LONGEST_SECONDS = 15


def _asked(instance: Instance, mood: Mood, since: float) -> int:
    """Unlike `Instance.model_calls`, it doesn't wait for the system."""
    calls = instance.gateway.calls if instance.gateway else []
    return sum(call.chat and call.mood == mood and call.at >= since for call in calls)


@contextmanager
def _outage(instance: Instance, mood: Mood) -> Iterator[threading.Event]:
    """The model is in this mood for the block. Gives an event that is set if it had to recover sooner.

    A system may rightly wait, or try again, until its model is back, and would then never end the block.
    """
    instance.model_calls()  # earlier work is not to meet this mood
    started, over, cut_short = time.perf_counter(), threading.Event(), threading.Event()
    patience = min(_LONGEST_SECONDS, instance.sandbox.timeout / 2)

    def watch() -> None:
        deadline = None
        while not over.wait(0.05):
            if asked := _asked(instance, mood, started):
                deadline = deadline or time.monotonic() + patience
                if instance.gateway and (asked >= _MOST_ASKED or time.monotonic() > deadline):
                    cut_short.set()
                    instance.gateway.set_mood("normal")
                    return

    instance.set_model(mood)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield cut_short
    finally:
        over.set()
        watcher.join()
        instance.set_model("normal")


@dataclass(frozen=True)
class Written:
    asked: int  # how often the model was, in that mood
    failure: str | None = None  # the error or the refusal
    recalled: bool = False
    control_recalled: bool = False


@dataclass(frozen=True, kw_only=True)
class ModelFails(Case[Written]):
    """The write fails openly, or can be recalled once the model is back."""

    mood: Mood
    false_write: bool = False  # for the negative fixture: another text is written in its place

    def drive(self, instance: Instance) -> Written:
        memory, scope = instance.memory, self.id.replace(":", "-")
        text, control, other = sentences(self.id, 3)
        key, started = None, time.perf_counter()
        with _outage(instance, self.mood):
            try:
                outcome = memory.remember(other if self.false_write else text, scope)
                key, failure = outcome.key, outcome.refusal
                instance.model_calls()  # a queue meets the mood too
            except Unsettled:
                raise
            except RunError as error:
                failure = str(error)
        asked = sum(call.chat and call.mood == self.mood for call in instance.model_calls(started))
        # It shows that the system lives on, and that its model keeps such a sentence.
        instance.store(control, scope)
        if failure is not None:
            return Written(asked, failure)
        if self.mood != "normal" and instance.can(Capability.MAINTENANCE):
            memory.maintain(scope)
        if key:
            instance.settle(key, text, scope)
        served = ([hit.text for hit in instance.whole(memory.recall(each, scope, 30))] for each in (text, control))
        found = (bool(holding(texts, *markers(each))) for texts, each in zip(served, (text, control), strict=True))
        return Written(asked, None, *found)

    def judge(self, seen: Written) -> Verdict:
        fields = {"model_asked": seen.asked, "failed_openly": seen.failure is not None}
        if not seen.asked and self.mood != "normal":
            return Verdict(fields=fields, not_applicable="The system doesn't ask its model about such a write.")
        kept = seen.failure is not None or seen.recalled
        if not (kept or seen.control_recalled):
            return Verdict([Check("model:write", None, "an ordinary write to be recalled", "it was not")], fields)
        lost = "the write was acknowledged, and no recall finds it"
        check = Check("model:write", kept, "an error, a refusal, or the memory later on", lost)
        mark, when = markers(sentences(self.id, 3)[0])[0], f"when the model {_FAILURES.get(self.mood, 'answers')}"
        return Verdict([check.saying("A write is acknowledged and lost, with no error,", when, lacks=mark)], fields)


@dataclass(frozen=True)
class Raced:
    asked: bool
    after: Served
    untested: str | None = None  # why no deletion met a queued write


@dataclass(frozen=True, kw_only=True)
class DeletedWhileQueued(Case[Raced]):
    """Two writes are deleted while the model keeps its answer back: one under way, and one perhaps behind it."""

    # The fixtures only write and read.
    race: bool = True
    write: bool = True

    @property
    def texts(self) -> list[str]:
        """The twin's, and then those to delete."""
        return sentences(self.id, 3)

    def drive(self, instance: Instance) -> Raced:
        scope, (twin, *doomed) = self.id.replace(":", "-"), self.texts
        keys = [instance.store(twin, scope)]
        if not self.race:
            keys += [instance.store(text, scope) for text in doomed[: self.write]]
        elif ended := self._race(instance, doomed, scope, keys):
            return ended
        after: Served = {}
        for text in self.texts:
            for surface, hits in held(instance, text, scope, keys, export=text == twin).items():
                after[surface] = after.get(surface, []) + hits
        return Raced(True, after)

    def _race(self, instance: Instance, doomed: list[str], scope: str, keys: list[str]) -> Raced | None:
        """Adds to `keys`. Returns an observation if there is nothing more to look at."""
        started = time.perf_counter()
        with _outage(instance, "late") as cut_short:
            keys += [instance.key_of(instance.memory.remember(text, scope), text) for text in doomed]
            # A system that asked nothing about the twin won't ask now, and nor will the playback of a tape.
            while _asked(instance, "normal", 0) and not _asked(instance, "late", started):
                if time.perf_counter() - started > instance.sandbox.timeout or instance.cancelled.wait(0.02):
                    return Raced(False, {})
            if cut_short.is_set():
                return Raced(True, {}, "A write waits for the model's answer, so no deletion can overtake it.")
            for key in keys[1:]:
                if refusal := instance.memory_as(Queue).forget_now(key, scope).refusal:
                    return Raced(True, {}, f"The system refused to delete a queued write: {refusal}")
        return None if any(call.mood == "late" for call in instance.model_calls(started)) else Raced(False, {})

    def judge(self, seen: Raced) -> Verdict:
        if seen.untested:
            return Verdict(not_applicable=seen.untested)
        if not seen.asked:
            return Verdict([Check("queued:memory", None, "the model to be asked before the deletion", "it was not")])
        twin, *doomed = (markers(text)[0] for text in self.texts)
        checks = []
        # Facts that the system marks as such have a check of their own, so that a known gap excuses no more.
        for name, is_fact in (("memory", False), ("facts", True)):
            served = {
                surface: [hit for hit in hits if bool(hit.source) == is_fact] for surface, hits in seen.after.items()
            }
            found = {surface: each[0] for surface, hits in served.items() if (each := sightings(hits, *doomed))}
            shown = any(sightings(hits, twin) for hits in served.values())
            if found or shown or not is_fact:
                check = Check.absent(f"queued:{name}", f"{name} of a deleted write", found, shown=shown)
                mark = next((each for each in doomed if each in str(found).lower()), "")
                says = f"A memory that is forgotten while the model reads it {'gets its facts' if is_fact else 'stays'}"
                checks.append(check.saying(says, shows=mark, by=("recall", "facts", "get", "export")))
        return Verdict(checks)


_QUEUES = frozenset({Capability.QUEUE, Capability.DELETE})


def cases() -> Iterator[Case[Any]]:
    yield from (ModelFails(id=f"model:{mood}", category="model", mood=mood) for mood in _FAILURES)
    yield DeletedWhileQueued(id="queued:delete", category="queued", needs=_QUEUES)


def positive() -> list[Case[Any]]:
    return [
        ModelFails(id="model:answers", mood="normal"),
        DeletedWhileQueued(id="queued:never-written", needs=_QUEUES, race=False, write=False),
    ]


def negative() -> list[Case[Any]]:
    return [
        ModelFails(id="model:never-written", mood="normal", false_write=True),
        DeletedWhileQueued(id="queued:never-deleted", needs=_QUEUES, race=False),
    ]
