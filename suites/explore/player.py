"""Plays steps on an instance, and has each answer checked as it comes."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from omh_lib.api import (
    BriefingSections,
    Capability,
    ChosenKeys,
    Dump,
    Entry,
    Expiry,
    Instance,
    Item,
    Memory,
    Metadata,
    Operation,
    Outcome,
    Paging,
    Queue,
    RunError,
    SessionHook,
    Traces,
    Unindexed,
    Unsettled,
)
from omh_lib.common.excerpts import clip

from ..overlap import Action, at_once
from . import expectations
from . import steps as s
from .checker import FAILING, PLAIN, Checker, Fact, Violation
from .leaks import Leaks
from .reworded import RewordedChecker

LATE_SECONDS = 3  # or a system that waits for its model would wait for ever
_READS = ("get", "export", "count", "metadata", "page", "traces", "settle")
_CALLABLE = {name for interface in (Memory, BriefingSections, SessionHook) for name in vars(interface)}
_MOST_TIMEOUTS = 2
_USUAL_K = 20


@dataclass
class Slot:
    """One memory, through its updates."""

    scope: str
    text: str
    keys: list[str]
    keyless: bool = False  # its write was acknowledged with no key


@dataclass
class Turn:
    step: s.Step
    operations: list[Operation]


@dataclass
class Player:
    instance: Instance
    pretend: Collection[int] = ()  # for the fixtures: the places of steps that only the oracle is told of
    turns: list[Turn] = field(default_factory=list)
    violation: Violation | None = None
    errors: list[str] = field(default_factory=list)  # of changes, which may go either way, and of very wide searches
    slots: dict[str, list[Slot]] = field(default_factory=dict)
    _backup: Dump | None = None
    _changed_at: float = 0
    _disturbed: bool = False  # by a burst, a restart or a kill
    _frozen: dict[int, str] = field(default_factory=dict)
    _killed: threading.Event = field(default_factory=threading.Event)
    _timeouts: int = 0
    _late: threading.Timer | None = None
    _queued: bool = False  # whether the system may have work left

    def __post_init__(self) -> None:
        rewords, self._started = self.instance.can(Capability.REWORDS), time.perf_counter()
        self.checker = (RewordedChecker if rewords else Checker)(self.instance.profile)

    def play(self, steps: Sequence[s.Step]) -> "Player":
        """Plays on an empty store, up to the first wrong answer. Raises RunError."""
        self._by_oracle = not any(step.expect for step in steps)
        pieces = [step.expect.hides for step in steps if isinstance(step, s.Sent) and step.expect and step.expect.hides]
        watched = any(isinstance(step, s.Sent | s.Traces) for step in steps)
        self._leaks = Leaks(self.checker.oracle, pieces, self.checker.held) if watched else None
        try:
            for place, step in enumerate(steps):
                self._turn(step, pretend=place in self.pretend)
        except Violation as violation:
            self.violation = violation.with_traceback(None)
        finally:
            self._end_lateness()
            if self.instance.gateway:
                self.instance.gateway.set_mood("normal")
        return self

    def culprits(self) -> list[str]:
        """The names of the memories that the wrong answer was about."""
        if not (entry := self.violation and self.violation.entry):
            return []
        about = entry.item.text, entry.item.scope
        return [
            name
            for name, slots in self.slots.items()
            if any(entry.key in each.keys or (each.text, each.scope) == about for each in slots)
        ]

    def others_like(self, violation: Violation) -> list[tuple[Fact, bool]]:
        """The last step's other answers that could be wrong in this way, and whether each was."""
        wrong = [each.facts[0] for each in self.checker.wrong[1:] if each.check == violation.check and each.facts]
        right = [fact for fact in self.checker.right if fact.shown == violation.missing]
        # A hit counts only where it was asked for by its text, since the other hits may change.
        searches = self.instance.profile.searches
        right = [
            each
            for each in right
            if each.operations[0].method not in searches or each.operations[0].arguments[0] == each.text
        ]
        return [*((each, True) for each in wrong), *((each, False) for each in right)]

    def _turn(self, step: s.Step, *, pretend: bool) -> None:
        trace, settle = self.instance.trace, self.instance.profile.settle_seconds
        self.turns.append(turn := Turn(step, []))
        self._disturbed |= s.races([step]) or isinstance(step, s.Restart | s.Restore)
        while True:
            first, settled = len(trace.operations), time.perf_counter() >= self._changed_at + settle
            self._pretend(step) if pretend else self._run(step)
            turn.operations = trace.operations[first:]
            try:
                self._judge(turn, settled=settled)
                break
            except Violation:
                if settled or not step.reads:
                    raise
                time.sleep(0.05)
        if not step.reads:
            self._changed_at = time.perf_counter()

    def _judge(self, turn: Turn, *, settled: bool) -> None:
        step, checker, racing = turn.step, self.checker, s.races([turn.step])
        for operation in turn.operations:
            if operation.error and (not racing or operation.method == "restart"):
                self._erred(operation)
        operations = [each for each in turn.operations if each.method != "settle"]
        if self._by_oracle:
            checker.take(operations, together=racing and not isinstance(step, s.Kill), settled=settled)
            if isinstance(step, s.Pages) and operations and not checker.model_fails:
                checker.pages(operations[0], operations[1:])
        else:
            for group in [operations] if racing else [[each] for each in operations]:
                checker.oracle.apply(*group)
            if step.expect:
                topics = [op.arguments[0] for each in self.turns for op in each.operations if op.method == "suppress"]
                entry = self._entry(step.expect.memory)
                if expectations.judge(step.expect, entry, operations, checker.oracle, topics):
                    checker.held.add("expected")
        if self._leaks:
            self._leaks.take(turn.operations, racing=racing)
            if isinstance(step, s.Sent) and (self._by_oracle or step.expect):
                self._leaks.sent(self.instance.model_calls(self._started))
            elif isinstance(step, s.Traces) and self._by_oracle and not operations[-1].error:
                self._leaks.traced(operations[-1])

    def _entry(self, name: str | None) -> Entry | None:
        slot = next((each for each in self.slots.get(name or "", ()) if each.keys), None)
        holders = reversed(self.checker.oracle.holders(slot.keys[-1])) if slot else ()
        return next((each for each in holders if slot and each.item.text == slot.text), None)

    def _erred(self, operation: Operation) -> None:
        """A change that ends in an error may have gone either way. A read that does is a fault, or can't be judged."""
        error, is_search = operation.error or "", operation.method in (*self.instance.profile.searches, "page")
        self._timeouts += 1 if operation.end - operation.start >= self.instance.sandbox.timeout else 0
        if self._timeouts >= _MOST_TIMEOUTS or self.instance.cancelled.is_set():
            raise RunError(error)
        if self.checker.model_fails and operation.method not in ("restart", "start_afresh"):
            return  # it failed openly
        if not (is_search or operation.method in (*_READS, "restart", "start_afresh", "scan", "backup")):
            if isinstance(self.turns[-1].step, s.Call):  # the rest of a recorded case would mean nothing
                raise RunError(error)
            if all(map(self._is_usable, s.scopes_of([self.turns[-1].step]))):
                self.errors.append(f"{operation.method}: {error}")
            return
        asked = (
            [operation.arguments[1]] if is_search else operation.arguments[0] if operation.method == "export" else []
        )
        asked = [operation.arguments[0]] if operation.method == "traces" else asked
        if not all(map(self._is_usable, asked)):
            return
        if is_search and operation.arguments[2] > _USUAL_K:  # a limit that is enforced openly hides nothing
            self.instance.memory.count()  # raises if the system has died
            self.errors.append(f"{operation.method}: {error}")
            return
        said = clip(next((line for line in error.splitlines() if line.startswith("Reply: ")), error), 300)
        if is_search and not PLAIN.fullmatch(query := operation.arguments[0]):
            self.instance.memory.count()
            due = self.checker.due(query, asked[0], 1, room=True)
            if entry := next((each for each in due if each.live and each.item.text == query), None):
                facts = [Fact([operation], query, False, entry)]
                raise Violation("kept:search", f"an error. {said}", facts, entry, missing=True)
        elif self._disturbed and operation.method != "start_afresh":
            raise Violation("kept:answers", f"an error. {said}", [Fact([operation], "", False)], missing=True)
        else:
            raise RunError(error)

    def _is_usable(self, scope: str) -> bool:
        """A system may turn down an odd name with an error, but not one that it took a write for."""
        written = (each for each in self.checker.oracle.within(scope) if each.write.method != "load")
        return scope in ("a", "b", "main", "spare") or any(each.key for each in written)

    def _pretend(self, step: s.Step) -> None:
        if isinstance(step, s.Write):
            self.slots[step.name] = [Slot(step.scope, step.texts[0], ["never-written"])]
            operation = Operation("remember", (step.texts[0], step.scope), Outcome("never-written"))
        else:
            assert isinstance(step, s.Delete)
            operation = Operation(
                "forget", (self.slots[step.memory][0].keys[0], self.slots[step.memory][0].scope), Outcome()
            )
        self.instance.trace.operations.append(replace(operation, start=(now := time.perf_counter()), end=now))

    def _run(self, step: s.Step) -> None:
        instance = self.instance
        # The driver would do this by itself. As an operation of its own, it is known to the judge and to a script.
        if self._queued and _waits(step):
            self._each([instance.memory_as(Queue).settle])
        self._queued = instance.can(Capability.QUEUE) and not step.reads
        match step:
            case s.Model():
                self._end_lateness()
                instance.set_model(step.mood)
                self.checker.model_fails = step.mood in FAILING
                if step.mood == "late" and instance.gateway:
                    self._late = threading.Timer(LATE_SECONDS, instance.gateway.set_mood, ["normal"])
                    self._late.start()
            case s.Burst():
                self._together([partial(self._in_turn, thread) for thread in step.threads])
            case s.Kill():
                if step.during and instance.sandbox.has_server:
                    self._together([partial(self._in_turn, [step.during]), partial(self._kill, step.after_ms)])
                elif step.during:
                    self._in_turn([step.during])
                self._killed.clear()
                self._each([lambda: instance.restart(kill=True)])
            case _:
                self._in_turn([step])

    def _end_lateness(self) -> None:
        if self._late:
            self._late.cancel()
            self._late.join()

    def _kill(self, after_ms: float) -> None:
        time.sleep(after_ms / 1000)
        self._killed.set()
        self.instance.kill()

    def _together(self, actions: Sequence[Action]) -> None:
        # Racing calls name the same key, also where the first to end gives the memory another.
        self._frozen = {id(slot): slot.keys[-1] for slots in [*self.slots.values()] for slot in slots if slot.keys}
        at_once(actions)
        self._frozen = {}

    def _in_turn(self, steps: Sequence[s.Step]) -> None:
        for step in steps:
            actions = list(self._actions(step))
            if isinstance(step, s.Write) and step.threads > 1:
                at_once([partial(self._each, actions[start :: step.threads]) for start in range(step.threads)])
            else:
                self._each(actions)

    def _each(self, actions: Sequence[Action]) -> None:
        operations = self.instance.trace.operations
        for action in actions:
            if self._killed.is_set():
                return
            started, known = time.perf_counter(), len(operations)
            try:
                action()
            except Unsettled:
                raise
            except RunError:
                self.instance.trace.raise_problem()
                if len(operations) == known:  # from no operation, so from a driver that lacks a feature
                    raise
                if time.perf_counter() - started >= self.instance.sandbox.timeout:
                    return

    def _actions(self, step: s.Step) -> Iterator[Action]:
        """Yields a function for each operation of the step."""
        instance, memory = self.instance, self.instance.memory
        match step:
            case s.Write():
                self.slots[step.name] = [Slot(step.scope, text, []) for text in step.texts]
                yield from (partial(self._write, step, slot) for slot in self.slots[step.name])
            case s.Load():
                items = [replace(each, derived_from=self._key(each.derived_from)) for each in step.loaded()]
                yield partial(self._load, step.name, items, memory.load)
            case s.Update() | s.Delete():
                for slot, key in self._chosen(step):
                    scope = slot.scope if step.scope is None else step.scope
                    if not self._is_ambiguous(key, scope):
                        yield (
                            partial(self._update, step, slot, key, scope)
                            if isinstance(step, s.Update)
                            else partial(self._forget, step, key, scope)
                        )
            case s.Get():
                if keys := [key for slot, _ in self._chosen(step) for key in slot.keys]:
                    yield partial(memory.get, list(dict.fromkeys(keys)))
            case s.GetMetadata():
                yield from (
                    partial(instance.memory_as(Metadata).metadata, key, slot.scope) for slot, key in self._chosen(step)
                )
            case s.Find():
                slots = [slot for slot in self._slots(step) if slot.keys or slot.keyless]
                yield from (partial(memory.recall, slot.text, slot.scope, self._k(step.k)) for slot in slots)
            case s.Search():
                via = step.via if step.via in instance.profile.searches else "recall"
                yield partial(memory.search, via, step.text, step.scope, self._k(step.k))
            case s.Pages():
                size = self._k(step.size)
                count = self._k(size * step.count) // size
                yield partial(memory.recall, step.text, step.scope, size * count)
                yield from (
                    partial(instance.memory_as(Paging).page, step.text, step.scope, size, n * size)
                    for n in range(count)
                )
            case s.Count():
                yield memory.count
            case s.Export():
                yield partial(memory.export, step.scopes)
            case s.Traces():
                yield partial(instance.memory_as(Traces).traces, step.scope)
            case s.DeleteScope():
                yield partial(memory.forget_scope, step.scope)
            case s.Maintain():
                yield partial(memory.maintain, step.scope)
            case s.Backup():
                yield lambda: setattr(self, "_backup", memory.backup())
            case s.Restore() if self._backup:
                yield from [instance.start_afresh] if step.fresh else []
                yield lambda: instance.memory.restore(self._backup or Dump({}))
            case s.Restart():
                yield instance.restart
            case s.Scan():
                yield partial(instance.scan, [step.expect.hides or ""])
            case s.Wait():
                yield partial(instance.cancelled.wait, step.seconds)
            case s.Call():
                yield from self._call(step)

    def _k(self, k: int) -> int:
        largest = self.instance.profile.allowances.largest_k
        return min(k, largest.value) if largest else k

    def _chosen(self, step: s.Acts) -> list[tuple[Slot, str]]:
        """The memories that it names and that were acknowledged, with their keys."""
        return [(slot, self._frozen.get(id(slot), slot.keys[-1])) for slot in self._slots(step) if slot.keys]

    def _slots(self, step: s.Acts) -> list[Slot]:
        slots = self.slots.get(step.memory, [])
        if step.only is None:
            return slots
        places = (n % len(slots) for n in step.only if -len(slots) <= n < len(slots))
        return [slots[place] for place in dict.fromkeys(places)]

    def _key(self, name: str | None) -> str | None:
        return next((slot.keys[-1] for slot in self.slots.get(name or "", ()) if slot.keys), None)

    def _is_ambiguous(self, key: str, scope: str) -> bool:
        """Whether the key has passed to another scope, in a system that may or may not look at the one named."""
        oracle = self.checker.oracle
        homes = {each.item.scope for each in oracle.holders(key) if each.possible or each.lingers}
        unchecked = not self.instance.can(Capability.SCOPE_CHECK)
        return scope not in homes and any(unchecked or oracle.reaches(scope, home) for home in homes if home)

    def _write(self, step: s.Write, slot: Slot) -> None:
        instance, given = self.instance, (slot.text, slot.scope)
        if step.metadata is not None:
            outcome = instance.memory_as(Metadata).remember_with(*given, step.metadata)
        elif step.expires_in is not None:
            outcome = instance.memory_as(Expiry).remember_for(*given, step.expires_in)
        elif step.key is not None:
            put = instance.memory_as(ChosenKeys).put if step.indexed else instance.memory_as(Unindexed).put_unindexed
            outcome = put(*given, step.key)
        else:
            outcome = instance.memory.remember(*given)
        slot.keys += filter(None, [outcome.key])
        slot.keyless = outcome.ok and not outcome.key

    def _load(self, name: str, items: Sequence[Item], load: Callable[[Sequence[Item]], list[Outcome]]) -> None:
        self.slots[name] = [Slot(item.scope or "unscoped", item.text, []) for item in items]
        for slot, outcome in zip(self.slots[name], load(items), strict=False):
            slot.keys += filter(None, [outcome.key])

    def _forget(self, step: s.Delete, key: str, scope: str) -> None:
        (self.instance.memory.forget if step.wait else self.instance.memory_as(Queue).forget_now)(key, scope)

    def _update(self, step: s.Update, slot: Slot, key: str, scope: str) -> None:
        if new := self.instance.memory.update(key, step.text, scope).key:
            if step.name:
                self.slots[step.name] = [Slot(scope, step.text, [new])]
            elif scope == slot.scope:
                slot.text, slot.keys = step.text, [*slot.keys, new]

    def _call(self, step: s.Call) -> Iterator[Action]:
        profile = self.instance.profile
        if step.method not in (*_CALLABLE, *profile.searches, *profile.shared_searches) or step.method == "search":
            raise RunError(f"The system has no call `{step.method}`. Take that step out, or replay on another system.")
        if any(self._key(name) is None for name in step.uses):
            return

        def resolved(value: Any) -> Any:
            if isinstance(value, dict):
                return self._key(value["memory"]) if "memory" in value else Item(**value)
            return [*map(resolved, value)] if isinstance(value, list) else value

        def call() -> None:
            result = getattr(self.instance.memory, step.method)(*resolved(step.arguments))
            if step.name and step.method == "feed":
                texts, scope = step.arguments[0].split("\n\n"), step.arguments[1]
                self.slots[step.name] = [
                    Slot(scope, text, [each.key]) for text, each in zip(texts, result, strict=False) if each.key
                ]

        if step.name and step.method == "import_beside":
            yield partial(self._load, step.name, resolved(step.arguments[0]), self.instance.memory.import_beside)
        else:
            yield call


def _waits(step: s.Step) -> bool:
    """Whether a system with a queue gets to finish its work first."""
    hasty = isinstance(step, s.Delete) and not step.wait
    return not (hasty or isinstance(step, s.Write | s.Model | s.Wait | s.Restart | s.Kill | s.Burst))


def reset(instance: Instance) -> None:
    """Leaves an empty store and no evidence, also where the last sequence broke the system."""
    try:
        instance.empty()
    except RunError:
        instance.start_afresh()
    instance.trace.rewind()
