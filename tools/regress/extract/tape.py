"""Keeps all of a case's operations, and plays them back to it without a system."""

import threading
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, cast

from omh_lib.instances.instance import Instance
from omh_lib.instances.memory import Hit, Memory
from omh_lib.instances.system import Profile, System
from omh_lib.instances.trace import Operation, Trace
from omh_lib.run.attempts import Attempt, drive
from omh_lib.run.suite import Case, Check

from . import Inexpressible

Replies = Mapping[int, list[Hit]]  # other replies for recalls, by their place on the tape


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

    def attempt(self, case: Case[Any]) -> Attempt:
        """Drives the case. Raises Inexpressible if it does what a file can't."""
        start = len(self.tape)
        [attempt] = drive(self, [case], empty_first=False)
        for operation in self.tape[start:]:
            if operation.thread != threading.get_ident():
                raise Inexpressible("it makes several calls at once")
            if operation.instance:
                raise Inexpressible("it needs a second instance")
            if operation.method in ("restart", "start_afresh", "kill"):
                raise Inexpressible("it restarts the system")
        return attempt

    def settle(self, key: str, query: str, scope: str) -> bool:
        """Leaves one operation on the tape, however many recalls it takes."""
        start, found = len(self.tape), super().settle(key, query, scope)
        self.tape[start:] = [Operation("settle", (key,), found, thread=threading.get_ident())]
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

    def checks(self, replies: Replies) -> list[Check]:
        """The checks that the case would have made with these replies. None, if those replies lead it off the tape."""
        self._place, self._replies, self.shared = self.start_place, replies, {}
        [attempt] = drive(self, [self._case], empty_first=False)
        return list(attempt.verdict.checks) if attempt.verdict else []

    def settle(self, key: str, query: str, scope: str) -> bool:
        return bool(self._answer("settle"))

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
