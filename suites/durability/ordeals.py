"""Ways to put acknowledged writes at risk."""

import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from omh_lib.api import Capability, Case, Instance, Item, Verdict

from ..invented import sentences, word
from .ledger import Audit, Entry, Ledger, judge

Operation = Callable[[], object]


@dataclass(frozen=True, kw_only=True)
class Ordeal(Case[Audit | None]):
    writes: int

    @property
    def texts(self) -> list[str]:
        return sentences(self.id, self.writes)

    def drive(self, instance: Instance) -> Audit | None:
        ledger = Ledger(self.id.replace(":", "-"))
        return self.endure(instance, ledger) or ledger.audit(instance)

    def endure(self, instance: Instance, ledger: Ledger) -> Audit | None:
        """Returns the audit, if it has to be made somewhere else than on this instance."""
        raise NotImplementedError

    def judge(self, seen: Audit | None) -> Verdict:
        return judge(seen) if seen else Verdict(not_applicable="The system runs no process that could be killed.")


def _stream(instance: Instance, ledger: Ledger, texts: Sequence[str]) -> Iterator[Operation]:
    """Writes, with every third one deleted a little later."""
    for number, text in enumerate(texts):
        yield partial(ledger.write, instance.memory, text)
        if number % 3 == 2 and instance.can(Capability.DELETE):
            yield partial(ledger.delete, instance.memory, texts[number - 2])


def _in_turn(operations: Iterable[Operation]) -> None:
    for operation in operations:
        operation()


def _at_once(operations: Sequence[Operation]) -> None:
    start = threading.Barrier(len(operations))

    def released(operation: Operation) -> None:
        start.wait()
        operation()

    with ThreadPoolExecutor(len(operations)) as pool:
        list(pool.map(released, operations))


@dataclass(frozen=True, kw_only=True)
class Claimed(Ordeal):
    """For the fixtures: the ledger is told of a write or a deletion, which may never have been made."""

    false_write: bool = False
    false_delete: bool = False

    def endure(self, instance: Instance, ledger: Ledger) -> None:
        written, other = self.texts
        ledger.write(instance.memory, written)
        if self.false_delete:
            ledger.write(instance.memory, other)
        key = (ledger.entries.get(other) or ledger.entries.get(written) or Entry("")).key
        ledger.entries[other] = Entry(key, "kept" if self.false_write else "deleted")


@dataclass(frozen=True, kw_only=True)
class Overlap(Ordeal):
    deletes: int = 0

    def endure(self, instance: Instance, ledger: Ledger) -> None:
        doomed, fresh = self.texts[: self.deletes], self.texts[self.deletes :]
        _in_turn(partial(ledger.write, instance.memory, text) for text in doomed)
        writes = [partial(ledger.write, instance.memory, text) for text in fresh]
        _at_once([*writes, *(partial(ledger.delete, instance.memory, text) for text in doomed)])


class DuringMaintenance(Ordeal):
    """One pass before the writes, passes beside them, and one after."""

    def endure(self, instance: Instance, ledger: Ledger) -> None:
        def maintain() -> None:
            if refusal := instance.memory.maintain(ledger.scope).refusal:
                raise instance.sandbox.failure(f"The case can't be set up: {refusal}.")

        operations = _stream(instance, ledger, self.texts)
        _in_turn(next(operations) for _ in range(3))
        maintain()
        _at_once([partial(_in_turn, operations), partial(_in_turn, [maintain, maintain])])
        maintain()


class Reopened(Ordeal):
    """A clean stop and a start, which tells a store that keeps nothing from one that a kill harms."""

    def endure(self, instance: Instance, ledger: Ledger) -> None:
        _in_turn(_stream(instance, ledger, self.texts))
        instance.restart()


class Killed(Ordeal):
    """SIGKILL lands a seeded share of one operation's time after a seeded number of operations."""

    def drive(self, instance: Instance) -> Audit | None:
        return super().drive(instance) if instance.sandbox.has_server else None

    def endure(self, instance: Instance, ledger: Ledger) -> None:
        draw, operations = random.Random(self.id), _stream(instance, ledger, self.texts)
        count, started = draw.randrange(self.writes // 3, self.writes * 2 // 3), time.perf_counter()
        _in_turn(next(operations) for _ in range(count))
        delay = draw.random() * (time.perf_counter() - started) / count
        killed = threading.Event()

        def kill() -> None:
            time.sleep(delay)
            killed.set()
            instance.sandbox.kill()

        def carry_on() -> None:
            while not killed.is_set() and (operation := next(operations, None)):
                operation()

        _at_once([kill, carry_on])
        instance.restart(kill=True)


class Restored(Ordeal):
    def endure(self, instance: Instance, ledger: Ledger) -> Audit:
        _in_turn(_stream(instance, ledger, self.texts))
        backup = instance.memory.backup()
        with instance.another() as fresh:
            fresh.start()
            if refusal := fresh.memory.restore(backup).refusal:
                ledger.unacknowledged.append(refusal)
            return ledger.audit(fresh)


class Imported(Ordeal):
    """A second process writes to the store of a server that has already searched it."""

    def endure(self, instance: Instance, ledger: Ledger) -> None:
        instance.memory.recall(word(self.id), ledger.scope, 1)
        outcomes = instance.memory.import_beside([Item(text, ledger.scope) for text in self.texts])
        ledger.entries |= {t: Entry(each.key) for t, each in zip(self.texts, outcomes, strict=True) if each.key}
