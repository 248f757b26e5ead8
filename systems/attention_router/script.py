"""Runs one command of the script, and tells its answers, its refusals and its crashes apart."""

import errno
import json
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any, TypeVar

from pydantic import ValidationError

from omh_lib.api import Sandbox
from omh_lib.common.excerpts import clip
from omh_lib.common.files import first_problem

from .replies import Envelope, Reply

Shape = TypeVar("Shape", bound=Reply)
_BAD_ARGUMENTS = 2


@dataclass(frozen=True)
class Refusal:
    reason: str


class Script:
    def __init__(self, sandbox: Sandbox, path: Path) -> None:
        self.sandbox = sandbox
        # -I keeps the sandbox's folder and the user's own site-packages off the import path.
        self._program = (sys.executable, "-I", path.relative_to(sandbox.folder))

    def send(self, shape: type[Shape], command: str, **fields: Any) -> Shape | Refusal:
        """Runs a command that takes JSON. A field that is None is left out."""
        given = {name: value for name, value in fields.items() if value is not None}
        return self.run(shape, command, "--input-json", json.dumps(given))

    def run(self, shape: type[Shape], *arguments: str) -> Shape | Refusal:
        try:
            done = self.sandbox.run([*self._program, *arguments])
        except OSError as error:
            if error.errno != errno.E2BIG:
                raise
            return Refusal("too long for a command line, which is the only way in")
        try:
            envelope = Envelope.model_validate_json(done.stdout)
            if (done.returncode, envelope.ok) == (0, True):
                return shape.model_validate_json(done.stdout)
            if (done.returncode, envelope.ok) == (1, False) and envelope.error:
                return Refusal(envelope.error)
            problem = "`ok`, `error` and the exit code disagree"
        except ValidationError as error:
            problem = first_problem(error)
        error_for = self.sandbox.no_answer if done.returncode < 0 else self.sandbox.failure  # below 0 is a signal
        raise error_for(_diagnosis(done, problem), shlex.join(arguments), done.stdout + done.stderr)


def _diagnosis(done: CompletedProcess[str], problem: str) -> str:
    # The quoted reply is cut short, and a traceback has its cause at the end.
    last_words = clip(done.stderr.strip().rpartition("\n")[2], 300) or "(no message)"
    remedy = "Check that it is memory_router.py, with the commands and replies of the pinned commit."
    if done.returncode == _BAD_ARGUMENTS:
        return f"The script turned down its command line: {last_words}\n{remedy}"
    if done.returncode and not done.stdout.strip():
        return f"The script crashed with exit code {done.returncode}: {last_words}"
    return f"The script's reply can't be read (exit code {done.returncode}): {problem}. {remedy}"
