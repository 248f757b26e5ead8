"""Keeps all of a case's operations, and plays them back to it without a system."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from omh_lib.instances.gateway.server import ModelCall
from omh_lib.instances.instance import Instance
from omh_lib.instances.memory import Memory
from omh_lib.instances.system import Profile, System
from omh_lib.instances.trace import Operation, Trace
from omh_lib.run.attempts import drive
from omh_lib.run.suite import Case, Check

Replies = Mapping[int, Any]  # other results for operations, by their place on the tape


class _WholeTrace(Trace):
    """Also keeps the operations that the runner takes or a suite drops."""

    def __init__(self) -> None:
        super().__init__()
        self.tape: list[Operation] = []

    def add_operation(self, operation: Operation) -> None:
        super().add_operation(operation)
        self.tape.append(operation)


class Recording(Instance):
    def __init__(self, system: System, profile: Profile) -> None:
        super().__init__(system, profile, trace := _WholeTrace())
        self.tape = trace.tape

    def model_calls(self, since: float = 0) -> list[ModelCall]:
        calls, now = super().model_calls(since), time.perf_counter()
        self.tape.append(Operation("model_calls", (), calls, thread=threading.get_ident(), start=now, end=now))
        return calls

    def settle(self, key: str, query: str, scope: str) -> bool:
        """Leaves one operation on the tape, however many recalls it takes. Its `keywords` have the last of them."""
        start, found = len(self.tape), super().settle(key, query, scope)
        last = self.tape[-1]
        self.tape[start:] = [replace(last, method="await", arguments=(key,), result=found, keywords={"recall": last})]
        return found


class _TapedMemory:
    def __init__(self, answer: Callable[..., Any]) -> None:
        self.search = self._answer = answer

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._answer, method)


class Playback(Instance):
    def __init__(self, recording: Recording, case: Case[Any], start: int) -> None:
        """`start` is the place of the case's first call."""
        super().__init__(recording.system, recording.profile)
        self.tape, self.start_place, self._case = recording.tape, start, case
        self.memory = cast(Memory, _TapedMemory(self._answer))

    def holds(self, check: Check, replies: Replies) -> bool | None:
        """Whether the check would have held with these replies. None if it is unproven, or they lead off the tape."""
        self._place, self._replies, self.shared = self.start_place, replies, {}
        [attempt] = drive(self, [self._case], empty_first=False)
        made = attempt.verdict.checks if attempt.verdict else ()
        found = [each.held for each in made if (each.name, each.expected) == (check.name, check.expected)]
        return False if False in found else True if True in found else None

    def settle(self, key: str, query: str, scope: str) -> bool:
        return bool(self._answer("await"))

    def model_calls(self, since: float = 0) -> list[ModelCall]:
        return list(self._answer("model_calls"))

    def restart(self, *, kill: bool = False, system: System | None = None) -> None:
        pass

    def scan(self, texts: Sequence[str]) -> dict[str, list[str]]:
        return dict(self._answer("scan"))

    def another(self, system: System | None = None) -> Instance:
        raise LookupError("another")

    def memory_as(self, feature: object) -> Any:
        return self.memory

    def _answer(self, method: str, /, *given: Any, **named: Any) -> Any:
        """The next taped result of this method. Other replies may change keys, so only a recall's query must agree."""
        query = given[0] if given else named.get("query")
        for place in range(self._place, len(self.tape)):
            taped = self.tape[place]
            if taped.method == method and not taped.error and (method != "recall" or taped.arguments[0] == query):
                self._place = place + 1
                return self._replies.get(place, taped.result)
        raise LookupError(method)
