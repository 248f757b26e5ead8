"""An MCP client for streamable HTTP."""

import itertools
import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

import httpx

from ...errors import RunError
from ..deadline import Deadline
from ..sandbox import Sandbox
from . import mcp, sse
from .mcp import LARGEST_REPLY_BYTES, STATELESS, Message, ToolList, ToolReply, describe

# On a reused connection, a server that writes its reply in two parts without TCP_NODELAY waits
# 40 ms for a delayed acknowledgement. A new connection doesn't, and the session lives in a header.
TIMING = "HTTP, a new connection for each call"
_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
_SESSION = "mcp-session-id"


class _TurnedAway(RunError):
    """The server refused a request unread, with a status of 4xx."""

    def __init__(self, failure: RunError, status: int) -> None:
        super().__init__(str(failure))
        self.status = status


class McpHttpClient:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._ids = itertools.count(1)
        self._session: dict[str, str] = {}
        self.protocol: str | None = None
        self._urls = {path: httpx.URL(f"http://127.0.0.1:{sandbox.port()}{path}") for path in ("/mcp", "/healthz")}
        # A bare transport knows no proxy, and skips a client's work on cookies, logins and redirects.
        self._transport = httpx.HTTPTransport(
            limits=httpx.Limits(max_keepalive_connections=0),
            verify=False,  # plain HTTP only, so loading certificates would be wasted time
        )
        sandbox.at_stop(self._transport.close)

    def is_up(self) -> bool:
        """True once /healthz says so, or says that there is no such route."""
        try:
            with self._open(Deadline(self._sandbox.timeout), "GET", "/healthz") as response:
                return response.status_code < 500
        except (httpx.TransportError, TimeoutError):
            return False

    def initialize(self) -> None:
        """Opens a session, unless the server speaks only the revision that has none."""
        self._initialize(Deadline(self._sandbox.timeout))

    def call(self, tool: str, arguments: Mapping[str, Any], timeout: float | None = None) -> ToolReply:
        request, started, text = describe(tool, arguments), time.perf_counter(), "(no readable reply)"
        params, deadline = {"name": tool, "arguments": arguments}, Deadline(timeout or self._sandbox.timeout)
        try:
            result = self._request("tools/call", params, request, deadline, self.protocol)
            reply = mcp.read_reply(self._sandbox, result, request)
            text = reply.text
        finally:
            self._sandbox.trace.add(request, text, started)
        return reply

    def list_tools(self) -> ToolList:
        """The tools, in the revision that `initialize` agreed on."""
        return self._list_tools(self.protocol, Deadline(self._sandbox.timeout))

    def list_tools_stateless(self) -> ToolList | None:
        """The tools as a client sees them that tries revision 2026-07-28 first. None if the server doesn't offer it."""
        deadline = Deadline(self._sandbox.timeout)
        return self._list_tools(STATELESS, deadline) if self._offers_stateless(deadline) else None

    def _list_tools(self, protocol: str | None, deadline: Deadline) -> ToolList:
        def ask(params: Message) -> object:
            request, started = describe(f"tools/list ({protocol})", params), time.perf_counter()
            result = self._request("tools/list", params, request, deadline, protocol)
            self._sandbox.trace.add(request, json.dumps(result), started)
            return result

        return mcp.all_tools(self._sandbox, ask)

    def _initialize(self, deadline: Deadline) -> None:
        self._session = {}
        try:
            answer = self._ask("initialize", mcp.HANDSHAKE, "initialize", deadline, None)
        except _TurnedAway:
            if not self._offers_stateless(deadline):
                raise
            self.protocol = STATELESS
        else:
            self.protocol = mcp.agreed_protocol(self._sandbox, answer, lambda: self._offers_stateless(deadline))
        if self.protocol != STATELESS:
            self._send(mcp.INITIALIZED, "initialized", deadline, self.protocol)

    def _offers_stateless(self, deadline: Deadline) -> bool:
        with suppress(_TurnedAway):
            return mcp.offers_stateless(self._ask("server/discover", {}, "server/discover", deadline, STATELESS))
        return False

    def _request(self, method: str, params: Message, request: str, deadline: Deadline, protocol: str | None) -> object:
        try:
            answer = self._ask(method, params, request, deadline, protocol)
        except _TurnedAway as refusal:
            if refusal.status != 404 or not self._session or protocol == STATELESS:
                raise
            # The session is lost. The call was refused unread, so sending it again can't double a write.
            self._initialize(deadline)
            answer = self._ask(method, params, request, deadline, self.protocol)
        return mcp.result_of(self._sandbox, answer, request)

    def _ask(self, method: str, params: Message, request: str, deadline: Deadline, protocol: str | None) -> Message:
        return self._send({"id": next(self._ids), **mcp.rpc(method, params, protocol)}, request, deadline, protocol)

    def _send(self, message: Message, request: str, deadline: Deadline, protocol: str | None) -> Message:
        received, status, fail = bytearray(), 0, self._sandbox.failure

        def respond(asked: Message) -> None:
            self._send(mcp.response_to(asked), request, deadline, protocol)

        try:
            with self._open(
                deadline, "POST", "/mcp", json.dumps(message), self._headers(message, protocol)
            ) as response:
                chunks = _bounded(response, received)
                if not response.is_success:
                    status = response.status_code
                    next(chunks, None)
                    raise ValueError(f"its status is HTTP {status}")
                if message.get("method") == "initialize" and _SESSION in response.headers:
                    self._session = {_SESSION: response.headers[_SESSION]}
                if "id" not in message or "method" not in message:
                    return {}
                return find_answer(response.headers.get("content-type", ""), chunks, message["id"], respond)
        except (TimeoutError, httpx.TimeoutException):
            status, fail = 0, self._sandbox.no_answer
            problem = f"The server did not answer in {deadline.seconds:g} s. Raise OMH_TIMEOUT if it is only slow."
        except httpx.TransportError as error:
            fail = self._sandbox.no_answer
            self._sandbox.await_exit()
            problem = f"The connection to the server broke: {error}"
        except (ValueError, RecursionError, httpx.DecodingError) as error:
            problem = f"The server's reply can't be read as MCP: {error}."
        failure = fail(problem, request, received[:20_000].decode(errors="replace"))
        # The call behind a refused response to a ping has been read, and must not be sent again.
        raise _TurnedAway(failure, status) if 400 <= status < 500 and "method" in message else failure

    def _headers(self, message: Message, protocol: str | None) -> dict[str, str]:
        headers = _HEADERS | ({"MCP-Protocol-Version": protocol} if protocol else {})
        if protocol != STATELESS:
            return headers | self._session
        named = {"Mcp-Method": message.get("method"), "Mcp-Name": message.get("params", {}).get("name")}
        return headers | {name: value for name, value in named.items() if value}

    @contextmanager
    def _open(
        self, deadline: Deadline, method: str, path: str, body: str | None = None, headers: dict[str, str] | None = None
    ) -> Iterator[httpx.Response]:
        with deadline.enforced() as extensions:
            request = httpx.Request(method, self._urls[path], content=body, headers=headers, extensions=extensions)
            with closing(self._transport.handle_request(request)) as response:
                yield response


def _bounded(response: httpx.Response, received: bytearray) -> Iterator[bytes]:
    for chunk in response.iter_bytes():
        received += chunk
        if len(received) > LARGEST_REPLY_BYTES:
            raise ValueError(f"it is longer than {LARGEST_REPLY_BYTES >> 20} MB")
        yield chunk


def find_answer(
    content_type: str, chunks: Iterator[bytes], request_id: object, respond: Callable[[Message], None]
) -> Message:
    """The message that answers a request. The server's own requests go to `respond`. Raises ValueError."""
    streamed = content_type.lower().startswith("text/event-stream")
    for data in sse.events(chunks) if streamed else [b"".join(chunks)]:
        match message := json.loads(data):
            case {"id": _, "method": _}:
                respond(message)
            case {"id": number} if number == request_id:
                return dict(message)
    raise ValueError("it holds no answer to the request")
