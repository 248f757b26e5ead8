"""An MCP client for a server on standard input and output."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from ...common.files import first_problem
from ...errors import RunError
from ..sandbox import Sandbox
from .channel import Channel, Message, unreadable
from .mcp import HANDSHAKE, ToolReply, describe, tool_reply

T = TypeVar("T")

TIMING = "MCP over standard input and output"
_RPC = {"jsonrpc": "2.0"}
_NO_SUCH_METHOD = {"code": -32601, "message": "Method not found"}
_EXIT_SECONDS = 10


class McpStdioClient(Channel):
    def __init__(self, sandbox: Sandbox, argv: Sequence[str | Path]) -> None:
        """Starts the server, and returns after the handshake."""
        super().__init__(sandbox, argv)
        self._request("initialize", HANDSHAKE, "initialize", 4 * sandbox.timeout)
        self._tell(_RPC | {"method": "notifications/initialized"})

    def call(self, tool: str, arguments: Mapping[str, Any], *, bulk: bool = False) -> ToolReply:
        request, timeout = describe(tool, arguments), self.sandbox.timeout * (20 if bulk else 1)
        result = self._request("tools/call", {"name": tool, "arguments": arguments}, request, timeout)
        try:
            return tool_reply(result)
        except ValueError:
            raise self.sandbox.failure("The reply is not a tool result.", request, json.dumps(result)) from None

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

    def _request(self, method: str, params: object, request: str, timeout: float) -> object:
        answer, text = self._ask(_RPC | {"method": method, "params": params}, request, timeout)
        if "result" not in answer:
            raise self.sandbox.failure("The server answered with a JSON-RPC error.", request, text)
        return answer["result"]

    def _receive(self, message: Message) -> bool:
        if "method" not in message:
            return self._deliver(message)
        if "id" in message:  # the server's own request, which it may be waiting on
            outcome = {"result": {}} if message["method"] == "ping" else {"error": _NO_SUCH_METHOD}
            self._tell({**_RPC, "id": message["id"], **outcome})
        return True

    def _shown(self, answer: Message) -> str:
        try:
            return tool_reply(answer.get("result")).text
        except ValueError:
            return json.dumps(answer, ensure_ascii=False)

    def _await_stop(self) -> None:
        # MCP lets a server outlive its input. The sandbox then sends it SIGTERM.
        if self._exit_code(min(_EXIT_SECONDS, self.sandbox.timeout)):
            raise self.sandbox.failure("The server failed when asked to stop.")
