"""The child process that a user's executor runs in: Node, or Python for a .py file.

Requests reach it on descriptor 3 and answers leave on 4, one JSON object a line, so that nothing it prints or
reads can touch them:

    {"id": 1, "method": "load" | "call" | "replay", "args": [...]}
    {"id": 1, "json": "the result, as JSON text"}  or  {"id": 1, "error": "what it threw"}
"""

import logging
import os
import shutil
import sys
from pathlib import Path
from typing import Any

from omh_lib.common.excerpts import clip, ending
from omh_lib.errors import RunError
from omh_lib.instances.clients.channel import Channel, Message
from omh_lib.instances.deadline import Deadline
from omh_lib.instances.install.interpreters import node
from omh_lib.instances.sandbox import Sandbox

from .reader import parse
from .styles import line

_REWIRE = 'cd "$0" && exec "$@" 3<&0 4>&1 </dev/null >&2'
_PRINTED_BYTES = 64_000
_EXIT_SECONDS = 2

log = logging.getLogger("omh")


class _ExecutorSandbox(Sandbox):
    """A sandbox with the user's environment, since an executor is their own code."""

    def __init__(self) -> None:
        super().__init__()
        self.env = dict(os.environ)

    def failure(self, problem: str, request: str | None = None, reply: str | None = None) -> RunError:
        if (code := self._servers[-1].poll()) is not None:
            problem = f"Its process {ending(code)}. Make the executor return, and not exit."
        return RunError(f"{request} failed. {problem}")


class ExecutorProcess(Channel):
    def __init__(self, file: Path) -> None:
        here = Path(__file__).parent
        if file.suffix == ".py":
            argv = [shutil.which("python3") or sys.executable, "-u", str(here / "executor_child.py")]
        else:
            argv = [str(node()[0]), str(here / "executor_child.mjs")]
        super().__init__(_ExecutorSandbox(), ["/bin/sh", "-c", _REWIRE, Path.cwd(), *argv])

    def ask(self, what: str, method: str, *args: object) -> Any:
        """Makes the call that errors name as `what`. Raises RunError, or Broken for a result beyond the limits."""
        timeout = self.sandbox.timeout * (4 if method == "load" else 1)
        try:
            answer = self._exchange({"method": method, "args": args}, what, Deadline(timeout))
        finally:
            self._pass_on_output()
        if "error" in answer:
            raise RunError(f"{what} threw {clip(answer['error'], 500).rstrip('.')}. Fix the executor and run again.")
        return parse(answer["json"].encode(errors="surrogatepass"))

    def close(self, *, kill: bool) -> None:
        try:
            self.sandbox.stop(kill=kill)
            self._pass_on_output()
        finally:
            self.sandbox.close()

    def _pass_on_output(self) -> None:
        printed, size = self.sandbox.log_text(_PRINTED_BYTES), self.sandbox.log.stat().st_size
        os.truncate(self.sandbox.log, 0)
        if size > _PRINTED_BYTES:
            log.info("executor: (%s earlier bytes are left out)", f"{size - _PRINTED_BYTES:,}")
        for each in printed.splitlines():
            log.info("executor: %s", line(each))

    def _receive(self, message: Message) -> bool:
        return isinstance(message.get("error", message.get("json")), str) and self._deliver(message)

    def _await_stop(self) -> None:
        self._child.exit_code(_EXIT_SECONDS)
