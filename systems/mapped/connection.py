"""Makes the calls of a mapping's operations, over MCP or REST."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from omh_lib.api import McpClient, RestClient, RunError, Sandbox, Unsettled

from . import replies
from .format import MappingFile, Operation, Step
from .replies import Reply, Unreadable
from .templates import as_text, fill, fill_text, names

_POLL_SECONDS = 0.05
UNUSED_SCOPE = "omh-unused"


class Connection:
    def __init__(
        self, sandbox: Sandbox, mapping: MappingFile, argv: Sequence[str], constants: Mapping[str, Any], http: bool
    ) -> None:
        """Starts the server. `constants` are the placeholders that every call may use."""
        self.sandbox, self._start, self._constants = sandbox, mapping.start, constants
        self._clients: dict[str | None, McpClient] = {}  # by path
        self._lock = threading.Lock()
        limit = mapping.limits.calls_a_minute
        self._pause, self._next_call = 60 / limit.value if limit else 0, 0.0
        if not http:
            self._clients[None] = McpClient.stdio(sandbox, argv, lenient=True)
            return
        try:
            self._headers = _headers(self._start.headers, constants)
            sandbox.port()
            self.server = sandbox.spawn(argv)
            self.rest = RestClient(sandbox, headers=self._headers, health=self._start.ready)
            if self._start.mcp:
                self.mcp()
        except _Unsendable as problem:
            raise sandbox.failure(f"{problem} Correct the mapping's `start`.") from None

    def mcp(self, scope: str = UNUSED_SCOPE) -> McpClient:
        """The client for this scope. A scope that is part of the endpoint has a session of its own."""
        path = self._start.mcp and RestClient.target(*_parts(self._start.mcp, {**self._constants, "scope": scope}))
        with self._lock:
            if path not in self._clients:
                self._clients[path] = McpClient.http(self.sandbox, path or "", headers=self._headers)
            return self._clients[path]

    def perform(self, name: str, operation: Operation, *, bulk: bool = False, **given: Any) -> Reply:
        """Runs the steps, and returns the operation's own reply or the first that isn't ok."""
        values, own = {**self._constants, **given}, None
        for step in operation.steps:
            reply = self._settled(name, step, values, bulk)
            if reply.kind != "ok":
                return reply
            with self.reading(name, reply):
                values |= {kept: _kept(kept, path, reply) for kept, path in step.keep.items()}
            own = reply if step is operation else own
        assert own
        return own

    @contextmanager
    def reading(self, name: str, reply: Reply) -> Iterator[None]:
        try:
            yield
        except Unreadable as problem:
            raise self.failure(f"The mapping's `{name}` can't read this reply: {problem}.", reply) from None

    def failure(self, problem: str, reply: Reply) -> RunError:
        return self.sandbox.failure(problem, reply.request, reply.shown)

    def _settled(self, name: str, step: Step, values: Mapping[str, Any], bulk: bool) -> Reply:
        patience = self.sandbox.timeout * (20 if bulk else 1)
        deadline = time.monotonic() + patience
        while True:
            reply = self.call(step, values, bulk=bulk)
            with self.reading(name, reply):
                reply.kind = reply.kind if reply.kind == "refused" else replies.sort(reply, step.replies)
            if reply.kind == "error":
                raise self.failure(f"`{name}` failed, by a rule of the mapping.", reply)
            if reply.kind != "pending":
                return self._from_file(step, values, reply) if step.file and reply.kind == "ok" else reply
            if time.monotonic() > deadline:
                problem = f"`{name}` was still pending after {patience:g} s. Raise OMH_TIMEOUT if it is only slow."
                unanswered = self.sandbox.no_answer(problem, reply.request, reply.shown)
                raise Unsettled(str(unanswered)) if name == "settle" else unanswered
            time.sleep(_POLL_SECONDS)

    def call(self, step: Step, values: Mapping[str, Any], *, bulk: bool = False) -> Reply:
        """One call, whose reply is not yet sorted. A value that HTTP can't carry is refused without a call."""
        self._wait_for_turn()
        try:
            if step.tool:
                client = self.mcp(values.get("scope", UNUSED_SCOPE))
                tool = client.call(step.tool, fill(step.arguments, values), bulk=bulk, rpc_errors=True)
                return Reply(tool.request, tool.text, tool.is_error, None, tool.blocks, tool.structured, step.read)
            method, target = str(step.request).split()
            headers = _headers(step.headers, values)
            sent = self.rest.send(method, *_parts(target, values), fill(step.body, values), headers, bulk=bulk)
        except _Unsendable as problem:
            refusal = Reply(str(step.tool or step.request), str(problem))
            refusal.kind = "refused"
            return refusal
        return Reply(sent.request, sent.text, sent.status // 100 != 2, sent.status, [sent.text], None, step.read)

    def _from_file(self, step: Step, values: Mapping[str, Any], reply: Reply) -> Reply:
        path = Path(self.sandbox.cwd, fill_text(str(step.file), values)).resolve()
        if not path.is_relative_to(self.sandbox.folder):
            raise self.failure(f"The mapping's `file` is {path}, which is outside the instance.", reply)
        try:
            text = self.sandbox.read(path)
        except (OSError, ValueError) as error:
            raise self.failure(f"The mapping's `file` can't be read: {error}.", reply) from None
        return Reply(reply.request, text, blocks=text.splitlines(), read=step.read)

    def _wait_for_turn(self) -> None:
        if self._pause:
            with self._lock:
                turn = max(self._next_call, time.monotonic())
                self._next_call = turn + self._pause
            self.sandbox.token.cancelled.wait(turn - time.monotonic())


class _Unsendable(Exception):
    pass


def _kept(name: str, path: str, reply: Reply) -> Any:
    if (value := replies.at(path, reply.data)) is None:
        raise Unreadable(f"`{path}` gives nothing to keep as {name}")
    return value


def _headers(templates: Mapping[str, str], values: Mapping[str, Any]) -> dict[str, str]:
    headers = {name: fill_text(template, values) for name, template in templates.items()}
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()) or value != value.strip():
            raise _Unsendable(f"The HTTP header {name} can hold only printable ASCII, with no space at either end.")
    return headers


def _parts(target: str, values: Mapping[str, Any]) -> tuple[list[Any], list[tuple[str, Any]]]:
    """A path's segments and its query, split before any value is put in."""
    path, _, query = target.partition("?")
    segments = [fill(each, values) for each in path[1:].split("/")]
    if any(value == "" and [*names(each)] for each, value in zip(path[1:].split("/"), segments, strict=True)):
        raise _Unsendable("A URL's path can't hold an empty name.")
    pairs = [
        (name, fill(value, values)) for name, _, value in (each.partition("=") for each in query.split("&") if each)
    ]
    given = ((name, each) for name, value in pairs for each in (value if isinstance(value, list) else [value]))
    return segments, [
        (name, each if isinstance(each, int) and not isinstance(each, bool) else as_text(each))
        for name, each in given
        if each is not None
    ]
