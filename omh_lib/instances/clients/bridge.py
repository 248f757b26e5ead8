"""Calls a Python library that runs in a child process. `bridge_child.py` describes the protocol."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import StrictInt, TypeAdapter, ValidationError

from ...common.files import first_problem
from ...errors import RunError
from ..sandbox import Sandbox
from .channel import Channel, Message, unreadable

T = TypeVar("T")

TIMING = "library calls in a child process, as JSON lines over a pipe"
NOTHING = TypeAdapter[None](None)
NUMBER = TypeAdapter[int](StrictInt)
_CHILD = Path(__file__).with_name("bridge_child.py")
_ANSWERS = ({"id", "result"}, {"id", "refusal"}, {"id", "crash"})


class Refused(RunError):
    """The library said no. A driver catches this where a refusal is an observation; elsewhere it is an error."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class Bridge(Channel):
    def __init__(self, sandbox: Sandbox, python: Path, adapter: Path, **settings: object) -> None:
        """Starts the child, and returns when its `Adapter(**settings)` is made."""
        # -I keeps our own folder, which has packages named like the libraries, off the child's path.
        super().__init__(sandbox, [python, "-I", _CHILD, adapter])
        self._call(NOTHING, "open", (), settings, 4 * sandbox.timeout)

    def call(self, shape: TypeAdapter[T], method: str, /, *args: object, bulk: bool = False, **kwargs: object) -> T:
        """The result of the adapter's method, which has to have this shape. Raises Refused or another RunError."""
        return self._call(shape, method, args, kwargs, self.sandbox.timeout * (20 if bulk else 1))

    def _call(
        self, shape: TypeAdapter[T], method: str, args: tuple[object, ...], kwargs: dict[str, object], timeout: float
    ) -> T:
        shown = ", ".join([*map(repr, args), *(f"{name}={value!r}" for name, value in kwargs.items())])
        request = f"{method}({shown})"
        reply, text = self._ask({"method": method, "args": args, "kwargs": kwargs}, request, timeout)
        if "refusal" in reply:
            raise Refused(str(self.sandbox.failure("The library refused a call.", request, text)), text)
        if "crash" in reply:
            raise self.sandbox.failure("The library raised an unexpected exception.", request, text)
        try:
            return shape.validate_python(reply["result"])
        except ValidationError as error:
            raise unreadable(self.sandbox, first_problem(error), request, text) from None

    def _receive(self, message: Message) -> bool:
        return set(message) in _ANSWERS and self._deliver(message)

    def _shown(self, answer: Message) -> str:
        if "result" in answer:
            return json.dumps(answer["result"], ensure_ascii=False)
        return str(answer.get("refusal", answer.get("crash")))

    def _await_stop(self) -> None:
        if self._exit_code(self.sandbox.timeout) != 0:
            raise self.sandbox.failure("The library did not close its stores when asked to stop.")
