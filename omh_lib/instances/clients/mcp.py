"""The MCP client, for a server on standard input and output or on streamable HTTP."""

import json
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from ...errors import RunError
from ..deadline import Deadline
from ..sandbox import Sandbox, Shape
from ..trace import Wire
from . import mcp_messages as messages
from . import tool_list
from .channel import Message
from .mcp_http import HttpTransport, TurnedAway
from .mcp_messages import STATELESS, ToolReply
from .mcp_stdio import LenientTransport, StdioTransport
from .tool_list import Listing

T = TypeVar("T")

_MOST_PAGES = 1000


class McpClient:
    """Calls a server's tools from any number of threads, and keeps each call as evidence.

    Make one with `stdio` or `http`. A call raises Indeterminate if no answer comes, and RunError for one that can't be
    read. With `bulk` it may take 20 times as long.
    """

    # For `System.timing`.
    STDIO_TIMING = "MCP over standard input and output"
    HTTP_TIMING = "HTTP, a new connection for each call"

    def __init__(self, sandbox: Sandbox, transport: StdioTransport | HttpTransport) -> None:
        self.sandbox = sandbox
        self._transport = transport
        # A server on standard input is still starting.
        self._initialize(Deadline(sandbox.timeout * (4 if isinstance(transport, StdioTransport) else 1)))

    @classmethod
    def stdio(cls, sandbox: Sandbox, argv: Sequence[str | Path], *, lenient: bool = False) -> Self:
        """Starts the server, and returns after the handshake.

        A `lenient` client does as MCP's own do: it skips output that is no message, and minds no exit code.
        """
        return cls(sandbox, (LenientTransport if lenient else StdioTransport)(sandbox, argv))

    @classmethod
    def http(
        cls,
        sandbox: Sandbox,
        path: str,
        *,
        headers: Mapping[str, str] | None = None,
        health: str | None = None,
        service: str = "",
    ) -> Self:
        """Waits for a server that the sandbox has spawned on its port, and returns after the handshake.

        With a `health` path, it also waits until a GET there has a status below 500.
        """
        transport = HttpTransport(sandbox, path, headers or {}, service)
        sandbox.wait_until(lambda: health is None or transport.is_up(health), service=service)
        sandbox.trace.add_wire(Wire("connect", f"http://127.0.0.1:{sandbox.port(service)}{path}", headers))
        return cls(sandbox, transport)

    def call(
        self, tool: str, arguments: Mapping[str, Any], *, bulk: bool = False, rpc_errors: bool = False
    ) -> ToolReply:
        """The tool's reply, whether or not it reports an error. With `rpc_errors`, a JSON-RPC error is such a reply."""
        request, deadline = _describe(tool, arguments), Deadline(self.sandbox.timeout * (20 if bulk else 1))
        wire = self.sandbox.trace.add_wire(Wire("tool", tool, arguments))
        answer = self._answer("tools/call", {"name": tool, "arguments": arguments}, request, deadline, self.protocol)
        if rpc_errors and "error" in answer:
            wire.reply, wire.failed = json.dumps(answer["error"], ensure_ascii=False), True
            return ToolReply(wire.reply, True, request)
        result = self._result(answer, request)
        if reply := messages.tool_reply(result, request):
            wire.reply, wire.failed = reply.text if reply.items is None else reply.items, reply.is_error
            return reply
        problem = "The reply is not a tool result with text or structured content."
        raise self.sandbox.failure(problem, request, json.dumps(result))

    def text(self, tool: str, arguments: Mapping[str, Any], *, bulk: bool = False) -> str:
        """The reply of a tool that must not fail."""
        return self._succeeded(tool, arguments, bulk).text

    def parsed(self, shape: Shape[T], tool: str, arguments: Mapping[str, Any], *, bulk: bool = False) -> T:
        """The reply of a tool that answers in JSON, which has to have this shape."""
        reply = self._succeeded(tool, arguments, bulk)
        text = reply.text if reply.items is None else json.dumps(reply.items, ensure_ascii=False)
        return self.sandbox.parse(shape, text, reply.request)

    def failure(self, tool: str, arguments: Mapping[str, Any], reply: str) -> RunError:
        """The error for a reply that the driver can't use."""
        problem = "The tool failed, or gave a reply that the driver doesn't know."
        return self.sandbox.failure(problem, _describe(tool, arguments), reply)

    def list_tools(self) -> Listing:
        return self._list_tools(self.protocol, Deadline(self.sandbox.timeout))

    def tool_problems(self, used: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
        """What the tool list lacks, by revision. `used` has each tool that the driver calls, with its arguments."""
        lists = {self.protocol: self.list_tools()}
        # Over HTTP, a client that tries the stateless revision first may be shown another list.
        deadline = Deadline(self.sandbox.timeout)
        if isinstance(self._transport, HttpTransport) and self._offers_stateless(deadline):
            lists[STATELESS] = self._list_tools(STATELESS, deadline)
        return tool_list.problems(lists, used)

    def _succeeded(self, tool: str, arguments: Mapping[str, Any], bulk: bool) -> ToolReply:
        reply = self.call(tool, arguments, bulk=bulk)
        if reply.is_error:
            raise self.failure(tool, arguments, reply.text)
        return reply

    def _list_tools(self, protocol: str, deadline: Deadline) -> Listing:
        found = Listing({}, [])
        params: Message = {}
        for _ in range(_MOST_PAGES):
            request = _describe(f"tools/list ({protocol})", params)
            result = self._result(self._answer("tools/list", params, request, deadline, protocol), request)
            page = self.sandbox.parse(tool_list.Page, json.dumps(result), request)
            found.schemas.update({tool.name: tool.inputSchema for tool in page.tools})
            found.descriptions.update({tool.name: tool.description or "" for tool in page.tools})
            found.pages.append(page.model_extra or {})
            if page.nextCursor is None:
                return found
            params = {"cursor": page.nextCursor}
        raise self.sandbox.failure(f"The list of tools has not ended after {_MOST_PAGES} pages.", "tools/list")

    def _initialize(self, deadline: Deadline) -> None:
        """Agrees on a revision. A server that refuses the handshake may speak the one that has none."""
        try:
            answer = self._ask("initialize", messages.HANDSHAKE, "initialize", deadline, None)
        except TurnedAway:
            if not self._offers_stateless(deadline):
                raise
            self.protocol = STATELESS
        else:
            stateless = "result" not in answer and self._offers_stateless(deadline)
            self.protocol = STATELESS if stateless else self._chosen_protocol(answer)
        if self.protocol != STATELESS:
            self._transport.notify(messages.INITIALIZED, deadline, self.protocol)

    def _chosen_protocol(self, answer: Message) -> str:
        result = self._result(answer, "initialize")
        protocol = result.get("protocolVersion", messages.PREFERRED) if isinstance(result, dict) else None
        if protocol not in messages.REVISIONS:
            known = ", ".join(messages.REVISIONS)
            problem = f"The server chose a revision of MCP that omh doesn't speak. Make it offer one of {known}."
            raise self.sandbox.failure(problem, "initialize", json.dumps(answer))
        return str(protocol)

    def _offers_stateless(self, deadline: Deadline) -> bool:
        with suppress(TurnedAway):
            match self._ask("server/discover", {}, "server/discover", deadline, STATELESS):
                case {"result": {"supportedVersions": [*versions]}}:
                    return STATELESS in versions
        return False

    def _answer(self, method: str, params: Message, request: str, deadline: Deadline, protocol: str) -> Message:
        try:
            return self._ask(method, params, request, deadline, protocol)
        except TurnedAway as refusal:
            if not refusal.session_lost:
                raise
            # The call was refused unread, so sending it again can't double a write.
            self._initialize(deadline)
            return self._ask(method, params, request, deadline, self.protocol)

    def _result(self, answer: Message, request: str) -> object:
        if "result" not in answer:
            raise self.sandbox.failure("The server answered with a JSON-RPC error.", request, json.dumps(answer))
        return answer["result"]

    def _ask(self, method: str, params: Message, request: str, deadline: Deadline, protocol: str | None) -> Message:
        started, shown = time.perf_counter(), "(no readable reply)"
        try:
            answer = self._transport.ask(messages.rpc(method, params, protocol), request, deadline, protocol)
            reply = messages.tool_reply(answer.get("result"), request)
            shown = reply.text if reply else json.dumps(answer, ensure_ascii=False)
        finally:
            self.sandbox.trace.add(request, shown, started)
        return answer


def _describe(tool: str, arguments: Mapping[str, Any]) -> str:
    return f"{tool} {json.dumps(arguments, ensure_ascii=False)}"
