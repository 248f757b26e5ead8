"""Tapes a case's calls to the memory interface, and plays them back to it without a system."""

import inspect
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn, cast

from omh_lib.instances.instance import Instance
from omh_lib.instances.memory import Hit, Memory
from omh_lib.instances.system import Profile, System
from omh_lib.run.attempts import Attempt, drive
from omh_lib.run.suite import Case, Check

from . import Inexpressible

Replies = Mapping[int, list[Hit]]  # other replies for recalls, by their place on the tape


@dataclass(frozen=True)
class Call:
    method: str
    arguments: tuple[Any, ...]
    reply: Any = None


class _Proxy:
    def __init__(self, answer: Callable[[Call, Callable[[Any], Any]], Any]) -> None:
        self._answer = answer

    def search(self, path: str, *arguments: Any) -> Any:
        return getattr(self, path)(*arguments)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        def call(*given: Any, **named: Any) -> Any:
            known = named and getattr(Memory, method, None)
            arguments = inspect.signature(known).bind(self, *given, **named).args[1:] if known else given
            return self._answer(Call(method, arguments), lambda memory: getattr(memory, method)(*given, **named))

        return call


class Recording(Instance):
    def __init__(self, system: System, profile: Profile) -> None:
        super().__init__(system, profile)
        self.tape: list[Call] = []
        self._thread = threading.get_ident()
        self._objection: str | None = None

    def start(self) -> None:
        super().start()
        self._real, self.memory = self.memory, cast(Memory, _Proxy(self._record))

    def attempt(self, case: Case[Any]) -> Attempt:
        [attempt] = drive(self, [case], empty_first=False)
        if self._objection:
            raise Inexpressible(self._objection)
        return attempt

    def _record(self, call: Call, action: Callable[[Any], Any]) -> Any:
        if threading.get_ident() != self._thread:
            self._refuse("it makes several calls at once")
        self.tape.append(replace(call, reply=action(self._real)))
        return self.tape[-1].reply

    def settle(self, key: str, query: str, scope: str) -> bool:
        """One call on the tape, however often it has to ask."""
        start, found = len(self.tape), super().settle(key, query, scope)
        self.tape[start:] = [Call("settle", (key,), found)]
        return found

    def _refuse(self, why: str) -> NoReturn:
        self._objection = why
        raise Inexpressible(why)

    def _stop_for(self, system: System | None, kill: bool) -> None:
        self._refuse("it restarts the system")

    def another(self) -> Instance:
        self._refuse("it needs a second instance")


class Playback(Instance):
    def __init__(self, recording: Recording, case: Case[Any], start: int) -> None:
        """`start` is the place of the case's first call."""
        super().__init__(recording.system, recording.profile)
        self.tape, self.start_place, self._case = recording.tape, start, case
        self.memory = cast(Memory, _Proxy(self._answer))

    def checks(self, replies: Replies) -> list[Check]:
        """What the case would have found. Nothing, if those replies lead it off the tape."""
        self._place, self._replies, self.shared = self.start_place, replies, {}
        [attempt] = drive(self, [self._case], empty_first=False)
        return list(attempt.verdict.checks) if attempt.verdict else []

    def settle(self, key: str, query: str, scope: str) -> bool:
        return bool(self._answer(Call("settle", (key,))))

    def _answer(self, call: Call, _: object = None) -> Any:
        """Another reply may make the case skip calls or pass other keys, so only a recall's query has to agree."""
        for place in range(self._place, len(self.tape)):
            taped = self.tape[place]
            if taped.method == call.method and (call.method != "recall" or taped.arguments[0] == call.arguments[0]):
                self._place = place + 1
                return self._replies.get(place, taped.reply)
        raise LookupError(call.method)
