"""Calls a Python library that runs in a child process. `bridge_child.py` describes the protocol."""

import json
import time
from pathlib import Path
from types import NoneType
from typing import TypeVar

from ...errors import Refused
from ..deadline import Deadline
from ..sandbox import Sandbox, Shape
from ..trace import Wire
from .channel import Channel, Message

T = TypeVar("T")

_CHILD = Path(__file__).with_name("bridge_child.py")
_ANSWERS = ({"id", "result"}, {"id", "refusal"}, {"id", "crash"})


class Bridge(Channel):
    """Calls the methods of the class `Adapter` in the file `adapter`, and keeps each call as evidence."""

    def __init__(self, sandbox: Sandbox, python: Path, adapter: Path, **settings: object) -> None:
        """Starts the child, and returns when its `Adapter(**settings)` is made."""
        sandbox.env |= sandbox.embedding_cache
        # -I keeps our own folder, which has packages named like the libraries, off the child's path.
        super().__init__(sandbox, [python, "-I", _CHILD, adapter])
        sandbox.trace.add_wire(Wire("adapter", str(adapter), _CHILD.with_name("bridge_minilm.py")))
        self._call(NoneType, "open", (), settings, 4 * sandbox.timeout)

    def call(self, shape: Shape[T], method: str, /, *args: object, bulk: bool = False, **kwargs: object) -> T:
        """The result of the adapter's method, which has to have this shape. Raises Refused or another RunError."""
        return self._call(shape, method, args, kwargs, self.sandbox.timeout * (20 if bulk else 1))

    def _call(
        self, shape: Shape[T], method: str, args: tuple[object, ...], kwargs: dict[str, object], timeout: float
    ) -> T:
        shown = ", ".join([*map(repr, args), *(f"{name}={value!r}" for name, value in kwargs.items())])
        request = f"{method}({shown})"
        started, text = time.perf_counter(), "(no reply)"
        wire = self.sandbox.trace.add_wire(Wire("library", method, (args, kwargs)))
        try:
            reply = self._exchange({"method": method, "args": args, "kwargs": kwargs}, request, Deadline(timeout))
            wire.reply = reply.get("result")
            said = reply.get("refusal", reply.get("crash"))
            text = json.dumps(reply["result"], ensure_ascii=False) if "result" in reply else str(said)
        finally:
            self.sandbox.trace.add(request, text, started)
        if "refusal" in reply:
            raise Refused(str(self.sandbox.failure("The library refused a call.", request, text)), text)
        if "crash" in reply:
            raise self.sandbox.failure("The library raised an unexpected exception.", request, text)
        return self.sandbox.parse(shape, text, request)

    def _receive(self, message: Message) -> bool:
        return set(message) in _ANSWERS and self._deliver(message)

    def _await_stop(self) -> None:
        if self._child.exit_code(self.sandbox.timeout) != 0:
            raise self.sandbox.failure("The library did not close its stores when asked to stop.")
