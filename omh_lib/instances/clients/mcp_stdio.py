"""An MCP client for a server on standard input and output."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from ...common.files import first_problem
from ...errors import RunError
from ..deadline import Deadline
from ..sandbox import Sandbox
from . import mcp
from .channel import Channel, Message, unreadable
from .mcp import ToolList, ToolReply, describe

T = TypeVar("T")

TIMING = "MCP over standard input and output"
_EXIT_SECONDS = 10


class McpStdioClient(Channel):
    def __init__(self, sandbox: Sandbox, argv: Sequence[str | Path]) -> None:
        """Starts the server, and returns after the handshake."""
        super().__init__(sandbox, argv)
        answer, _ = self._ask(mcp.rpc("initialize", mcp.HANDSHAKE), "initialize", 4 * sandbox.timeout)
        self.protocol = mcp.agreed_protocol(sandbox, answer, self._offers_stateless)
        if self.protocol != mcp.STATELESS:
            self._tell(mcp.INITIALIZED)

    def list_tools(self) -> ToolList:
        deadline = Deadline(self.sandbox.timeout)
        return mcp.all_tools(self.sandbox, lambda page: self._request("tools/list", page, "tools/list", deadline.left))

    def call(self, tool: str, arguments: Mapping[str, Any], *, bulk: bool = False) -> ToolReply:
        request, timeout = describe(tool, arguments), self.sandbox.timeout * (20 if bulk else 1)
        result = self._request("tools/call", {"name": tool, "arguments": arguments}, request, timeout)
        return mcp.read_reply(self.sandbox, result, request)

    def text(self, tool: str, arguments: Mapping[str, Any], *, bulk: bool = False) -> str:
        """The reply of a tool that must not fail."""
        reply = self.call(tool, arguments, bulk=bulk)
        if reply.is_error:
            raise self.failure(tool, arguments, reply.text)
        return reply.text

    def parsed(self, shape: TypeAdapter[T], tool: str, arguments: Mapping[str, Any], *, bulk: bool = False) -> T:
        """The reply of a tool that answers in JSON, which has to have this shape."""
        text = self.text(tool, arguments, bulk=bulk)
        try:
            return shape.validate_python(json.loads(text))  # pydantic's own parser turns down a lone surrogate
        except ValueError as error:
            why = first_problem(error) if isinstance(error, ValidationError) else "it is not JSON"
            raise unreadable(self.sandbox, why, describe(tool, arguments), text) from None

    def failure(self, tool: str, arguments: Mapping[str, Any], reply: str) -> RunError:
        problem = "The tool failed, or gave a reply that the driver doesn't know."
        return self.sandbox.failure(problem, describe(tool, arguments), reply)

    def _offers_stateless(self) -> bool:
        message = mcp.rpc("server/discover", {}, mcp.STATELESS)
        return mcp.offers_stateless(self._ask(message, "server/discover", self.sandbox.timeout)[0])

    def _request(self, method: str, params: Message, request: str, timeout: float) -> object:
        answer, _ = self._ask(mcp.rpc(method, params, self.protocol), request, timeout)
        return mcp.result_of(self.sandbox, answer, request)

    def _receive(self, message: Message) -> bool:
        if "method" not in message:
            return self._deliver(message)
        if "id" in message:
            self._tell(mcp.response_to(message))
        return True

    def _shown(self, answer: Message) -> str:
        try:
            return mcp.tool_reply(answer.get("result")).text
        except ValueError:
            return json.dumps(answer, ensure_ascii=False)

    def _await_stop(self) -> None:
        # MCP lets a server outlive its input. The sandbox then sends it SIGTERM.
        if self._exit_code(min(_EXIT_SECONDS, self.sandbox.timeout)):
            raise self.sandbox.failure("The server failed when asked to stop.")
