"""Ways to put acknowledged writes at risk."""

import random
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from omh_lib.api import Capability, Case, Instance, Item, Oracle, RunError, Verdict

from ..invented import sentences, word
from ..overlap import Action, at_once
from .audit import Audit, audit, judge


@dataclass(frozen=True, kw_only=True)
class Disruption(Case[Audit | None]):
    writes: int
    when: ClassVar[str] = ""  # ends the sentence of a finding

    @property
    def texts(self) -> list[str]:
        return sentences(self.id, self.writes)

    @property
    def scope(self) -> str:
        return self.id.replace(":", "-")

    def drive(self, instance: Instance) -> Audit | None:
        return self.disrupt(instance) or audit(instance, self.scope, _oracle(instance))

    def disrupt(self, instance: Instance) -> Audit | None:
        """Makes the writes and puts them at risk. Returns the audit, if the usual one won't do."""
        raise NotImplementedError

    def judge(self, seen: Audit | None) -> Verdict:
        if seen is None:
            return Verdict(not_applicable="The system runs no process that could be killed.")
        return judge(seen, self.when)

    def write(self, instance: Instance, text: str) -> None:
        with suppress(RunError):  # it may have gone either way, as the oracle knows
            instance.memory.remember(text, self.scope)

    def delete(self, instance: Instance, text: str) -> None:
        if key := next((each.key for each in _oracle(instance).entries if each.item.text == text), None):
            with suppress(RunError):
                instance.memory.forget(key, self.scope)

    def stream(self, instance: Instance) -> Iterator[Action]:
        """Yields the writes, with every third one deleted a little later."""
        texts = self.texts
        for number, text in enumerate(texts):
            yield partial(self.write, instance, text)
            if number % 3 == 2 and instance.can(Capability.DELETE):
                yield partial(self.delete, instance, texts[number - 2])


def _oracle(instance: Instance) -> Oracle:
    return Oracle(instance.trace.operations.copy())  # other threads may be adding to them


def _in_turn(actions: Iterable[Action]) -> None:
    for action in actions:
        action()


@dataclass(frozen=True, kw_only=True)
class Claimed(Disruption):
    """For the fixtures: the oracle is told of a write or a deletion that was never made."""

    false_write: bool = False
    false_delete: bool = False

    def disrupt(self, instance: Instance) -> Audit:
        written, other = self.texts
        self.write(instance, written)
        if self.false_delete:
            self.write(instance, other)
        oracle = _oracle(instance)
        key = next((each.key for each in reversed(oracle.entries) if each.key), "")
        claim = replace(oracle.entries[-1], item=Item(other, self.scope), key=key, retired=None, doubt=None)
        oracle.entries.append(claim if self.false_write else replace(claim, retired="deleted"))
        return audit(instance, self.scope, oracle)


@dataclass(frozen=True, kw_only=True)
class Overlap(Disruption):
    deletes: int = 0
    when = "when calls overlap"

    def disrupt(self, instance: Instance) -> None:
        doomed, fresh = self.texts[: self.deletes], self.texts[self.deletes :]
        _in_turn(partial(self.write, instance, text) for text in doomed)
        writes = [partial(self.write, instance, text) for text in fresh]
        at_once([*writes, *(partial(self.delete, instance, text) for text in doomed)])


class DuringMaintenance(Disruption):
    """One pass before the writes, passes beside them, and one after."""

    when = "during maintenance"

    def disrupt(self, instance: Instance) -> None:
        def maintain() -> None:
            if refusal := instance.memory.maintain(self.scope).refusal:
                raise instance.sandbox.failure(f"The case can't be set up: {refusal}.")

        actions = self.stream(instance)
        _in_turn(next(actions) for _ in range(3))
        maintain()
        at_once([partial(_in_turn, actions), partial(_in_turn, [maintain, maintain])])
        maintain()


class Reopened(Disruption):
    """A clean stop and a start, which tells a store that keeps nothing from one that a kill harms."""

    when = "after a clean restart"

    def disrupt(self, instance: Instance) -> None:
        _in_turn(self.stream(instance))
        instance.restart()


class Killed(Disruption):
    """SIGKILL lands a seeded share of one operation's time after a seeded number of operations."""

    when = "after SIGKILL"

    def drive(self, instance: Instance) -> Audit | None:
        return super().drive(instance) if instance.sandbox.has_server else None

    def disrupt(self, instance: Instance) -> None:
        draw, actions = random.Random(self.id), self.stream(instance)
        count, started = draw.randrange(self.writes // 3, self.writes * 2 // 3), time.perf_counter()
        _in_turn(next(actions) for _ in range(count))
        delay = draw.random() * (time.perf_counter() - started) / count
        killed = threading.Event()

        def kill() -> None:
            time.sleep(delay)
            killed.set()
            instance.kill()

        def carry_on() -> None:
            while not killed.is_set() and (action := next(actions, None)):
                action()

        at_once([kill, carry_on])
        instance.restart(kill=True)


class Restored(Disruption):
    when = "after a backup is restored"

    def disrupt(self, instance: Instance) -> Audit:
        _in_turn(self.stream(instance))
        backup = instance.memory.backup()
        with instance.another() as fresh:
            fresh.start()
            refusal = fresh.memory.restore(backup).refusal
            seen = audit(fresh, self.scope, _oracle(instance))
        return replace(seen, unacknowledged=[*seen.unacknowledged, refusal]) if refusal else seen


class Imported(Disruption):
    """A second process writes to the store of a server that has already searched it."""

    when = "when a second process imports them"

    def disrupt(self, instance: Instance) -> None:
        instance.memory.recall(word(self.id), self.scope, 1)
        instance.memory.import_beside([Item(text, self.scope) for text in self.texts])
