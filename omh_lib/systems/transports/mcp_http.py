"""An MCP client for streamable HTTP."""

import itertools
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

import httpx

from ..sandbox import Sandbox
from . import sse
from .mcp import HANDSHAKE, LARGEST_REPLY_BYTES, ToolReply, describe, tool_reply

# On a reused connection, a server that writes its reply in two parts without TCP_NODELAY waits
# 40 ms for a delayed acknowledgement. A new connection doesn't, and the session lives in a header.
TIMING = "HTTP, a new connection for each call"
_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


class _SessionLost(Exception):
    pass


class McpHttpClient:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._ids = itertools.count(1)
        self._session: dict[str, str] = {}
        self._urls = {path: httpx.URL(f"http://127.0.0.1:{sandbox.port()}{path}") for path in ("/mcp", "/healthz")}
        # A bare transport knows no proxy, and skips a client's work on cookies, logins and redirects.
        self._transport = httpx.HTTPTransport(
            limits=httpx.Limits(max_keepalive_connections=0),
            verify=False,  # plain HTTP only, so loading certificates would be wasted time
        )
        sandbox.at_stop(self._transport.close)

    def _open(self, path: str, body: str | None, timeout: float) -> closing[httpx.Response]:
        method, headers = ("GET", {}) if body is None else ("POST", _HEADERS | self._session)
        timeouts = {"timeout": dict.fromkeys(("connect", "read", "write", "pool"), timeout)}
        request = httpx.Request(method, self._urls[path], content=body, headers=headers, extensions=timeouts)
        return closing(self._transport.handle_request(request))

    def is_up(self) -> bool:
        """True once /healthz says so, or says that there is no such route."""
        try:
            with self._open("/healthz", None, self._sandbox.timeout) as response:
                return response.status_code < 500
        except httpx.TransportError:
            return False

    def initialize(self) -> None:
        self._session = {}
        self._request("initialize", HANDSHAKE, "initialize", self._sandbox.timeout)
        self._send({"method": "notifications/initialized"}, "initialized", self._sandbox.timeout)

    def call(self, tool: str, arguments: Mapping[str, Any], timeout: float | None = None) -> ToolReply:
        request = describe(tool, arguments)
        params = {"name": tool, "arguments": arguments}
        started = time.perf_counter()
        try:
            result = self._request("tools/call", params, request, timeout or self._sandbox.timeout, True)
        except _SessionLost:
            # The server refused the call unread, so sending it again can't double a write.
            self.initialize()
            result = self._request("tools/call", params, request, timeout or self._sandbox.timeout)
        try:
            reply = tool_reply(result)
        except ValueError:
            raise self._sandbox.failure("The reply is not a tool result.", request, json.dumps(result)) from None
        self._sandbox.trace.add(request, reply.text, started)
        return reply

    def _request(self, method: str, params: object, request: str, timeout: float, renewable: bool = False) -> Any:
        message = {"id": next(self._ids), "method": method, "params": params}
        answer = self._send(message, request, timeout, renewable)
        if "result" not in answer:
            raise self._sandbox.failure("The server answered with a JSON-RPC error.", request, json.dumps(answer))
        return answer["result"]

    def _send(self, message: dict[str, Any], request: str, timeout: float, renewable: bool = False) -> dict[str, Any]:
        received = bytearray()
        body = json.dumps({"jsonrpc": "2.0", **message})
        try:
            with self._open("/mcp", body, timeout) as response:
                if response.status_code == 404 and self._session and renewable:
                    raise _SessionLost
                if session := response.headers.get("mcp-session-id"):
                    self._session = {"mcp-session-id": session}
                chunks = _bounded(response, received, timeout)
                if not response.is_success:
                    next(chunks, None)
                    raise ValueError(f"its status is HTTP {response.status_code}")
                if "id" not in message:
                    return {}
                return find_answer(response.headers.get("content-type", ""), chunks, message["id"])
        except httpx.TimeoutException:
            problem = f"The server did not answer in {timeout:g} s. Raise OMH_TIMEOUT if it is only slow."
        except httpx.HTTPError as error:
            self._sandbox.await_exit()
            problem = f"The connection to the server broke: {error}"
        except (ValueError, RecursionError) as error:
            problem = f"The server's reply can't be read as MCP: {error}."
        raise self._sandbox.failure(problem, request, received[:20_000].decode(errors="replace"))


def _bounded(response: httpx.Response, received: bytearray, timeout: float) -> Iterator[bytes]:
    # httpx times each read, which a stream of keep-alive comments would satisfy for ever.
    deadline = time.monotonic() + timeout
    for chunk in response.iter_bytes():
        received += chunk
        if len(received) > LARGEST_REPLY_BYTES:
            raise ValueError(f"it is longer than {LARGEST_REPLY_BYTES >> 20} MB")
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("endless reply")
        yield chunk


def find_answer(content_type: str, chunks: Iterator[bytes], request_id: object) -> dict[str, Any]:
    """The message that answers a request, among whatever else the server sends. Raises ValueError."""
    streamed = content_type.lower().startswith("text/event-stream")
    for data in sse.events(chunks) if streamed else [b"".join(chunks)]:
        message = json.loads(data)
        if isinstance(message, dict) and message.get("id") == request_id and "method" not in message:
            return message
    raise ValueError("it holds no answer to the request")
