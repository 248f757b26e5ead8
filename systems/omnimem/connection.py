"""Tool calls and subcommands of one OmniMem, each reply checked against its shape."""

import json
import re
from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from omh_lib.api import McpClient, Outcome, Sandbox

from . import replies
from .queue import EnrichmentQueue

Shape = TypeVar("Shape", bound=BaseModel)

_BULK_TOOLS = ("restore_from_file", "dump_to_file")
_ENRICHED_TOOLS = ("remember", "remember_document")
# Prose that means a crash or a call that wasn't understood, as opposed to refused input.
_BROKEN = ("Invalid arguments: ", "Error calling tool ", "Unknown tool")
# 6.x starts a refusal and a crash alike, so only the wording of its input checks tells them apart.
_REFUSED_BY_6 = re.compile(r"Error calling tool '\w+': (Invalid |.*\b(cannot be|must be|not found|too long|exceeds)\b)")


class Connection:
    def __init__(self, sandbox: Sandbox, command: Sequence[str]) -> None:
        self.sandbox = sandbox
        self._command = command
        self.version = ""  # known once the server has been greeted
        self._queue: EnrichmentQueue | None = None

    def serve(self, *, enriched: bool = False) -> str:
        """Starts the server, and returns the version that it reports."""
        self.sandbox.spawn([*self._command, "serve"])
        if enriched:
            self._queue = EnrichmentQueue(self.sandbox, lambda: self.read("queue_status", replies.Queue).pending)
        return self.greet(McpClient.http(self.sandbox, "/mcp", health="/healthz"))

    def greet(self, client: McpClient) -> str:
        """Asks the server for its version, since that of the handshake is FastMCP's in 6.x."""
        self.client = client
        self.version = self.read("version", replies.Version).version
        return self.version

    def read(self, tool: str, shape: type[Shape], **arguments: Any) -> Shape:
        """The reply to a call that has no reason to be refused."""
        answer = self.attempt(tool, shape, **arguments)
        if isinstance(answer, Outcome):
            request = f"{tool} {json.dumps(arguments, ensure_ascii=False)}"
            raise self.sandbox.failure(f"The server refused {tool}.", request, answer.refusal)
        return answer

    def write(self, tool: str, shape: type[BaseModel], **arguments: Any) -> Outcome:
        answer = self.attempt(tool, shape, **arguments)
        return answer if isinstance(answer, Outcome) else Outcome(getattr(answer, "key", None))

    def attempt(self, tool: str, shape: type[Shape], *, now: bool = False, **arguments: Any) -> Shape | Outcome:
        """The reply, or the outcome of a well-formed refusal."""
        # Types are strict, and null is refused where an argument has a default.
        arguments = {name: value for name, value in arguments.items() if value is not None}
        # Every call passes here or through `lines`, so no suite can look or delete while facts are on their way.
        if not (now or tool in (*_ENRICHED_TOOLS, "version", "queue_status")):
            self.settle()
        reply = self.client.call(tool, arguments, bulk=tool in _BULK_TOOLS or "use_api" in arguments)
        if self._queue and tool in _ENRICHED_TOOLS:
            self._queue.note_write()
        if reply.is_error:
            if self._is_refusal(reply.text):
                return Outcome(refusal=reply.text)
            raise self.sandbox.failure(f"{tool} failed in the server.", reply.request, reply.text)
        try:
            status = replies.SoftFailure.model_validate_json(reply.text).status
        except ValidationError:
            return self.sandbox.parse(shape, reply.text, reply.request)
        return Outcome(refusal=reply.text, duplicate=status == "duplicate_found")

    def settle(self) -> None:
        if self._queue:
            self._queue.wait()

    def _is_refusal(self, prose: str) -> bool:
        if self.version.startswith("6."):
            return bool(_REFUSED_BY_6.match(prose))
        return bool(prose.strip()) and not prose.startswith(_BROKEN)

    def lines(self, *arguments: str, stdin: str = "") -> list[str]:
        """The output of a subcommand, which opens the database beside the live server."""
        self.settle()
        done = self.sandbox.run([*self._command, *arguments], stdin=stdin, timeout=4 * self.sandbox.timeout)
        # The hook exits 0 with no output both to allow an edit and when it can't open the database.
        if done.returncode or "omnimem hook: " in done.stderr:
            problem = f"`omnimem {arguments[0]}` failed, with exit code {done.returncode}."
            raise self.sandbox.failure(problem, " ".join(arguments), done.stdout + done.stderr)
        return [line for line in done.stdout.split("\n") if line.strip()]
