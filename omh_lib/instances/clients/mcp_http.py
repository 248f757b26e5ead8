"""Carries MCP messages over streamable HTTP, to a server in a sandbox."""

import itertools
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager

import httpx

from ...errors import RunError
from ..deadline import Deadline
from ..sandbox import Sandbox
from . import sse
from .channel import Message
from .mcp_messages import STATELESS, response_to

LARGEST_REPLY_BYTES = 64 * 2**20
_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
_SESSION = "mcp-session-id"


class TurnedAway(RunError):
    """The server refused a request unread, with a status of 4xx."""

    def __init__(self, failure: RunError, session_lost: bool) -> None:
        super().__init__(str(failure))
        self.session_lost = session_lost


class HttpTransport:
    def __init__(self, sandbox: Sandbox, path: str, headers: Mapping[str, str], service: str = "") -> None:
        self._sandbox, self._service = sandbox, service
        self._ids = itertools.count(1)
        self._session: dict[str, str] = {}
        self._given_headers = dict(headers)
        self._url = self._url_of(path)
        # A bare transport knows no proxy, and skips a client's work on cookies, logins and redirects.
        self._transport = httpx.HTTPTransport(
            # On a reused connection, a server that writes its reply in two parts without TCP_NODELAY waits
            # 40 ms for a delayed acknowledgement. A new connection doesn't, and the session lives in a header.
            limits=httpx.Limits(max_keepalive_connections=0),
            verify=False,  # plain HTTP only, so loading certificates would be wasted time
        )
        sandbox.at_stop(self._transport.close)

    def is_up(self, health: str) -> bool:
        """True once the health path says so, or says that there is no such route."""
        try:
            with self._open(Deadline(self._sandbox.timeout), "GET", self._url_of(health), None, {}) as response:
                return response.status_code < 500
        except (httpx.TransportError, TimeoutError):
            return False

    def ask(self, message: Message, request: str, deadline: Deadline, protocol: str | None) -> Message:
        if message["method"] == "initialize":
            self._session = {}
        return self._send({"id": next(self._ids), **message}, request, deadline, protocol)

    def notify(self, message: Message, deadline: Deadline, protocol: str) -> None:
        self._send(message, message["method"], deadline, protocol)

    def _url_of(self, path: str) -> httpx.URL:
        return httpx.URL(f"http://127.0.0.1:{self._sandbox.port(self._service)}/{path.removeprefix('/')}")

    def _send(self, message: Message, request: str, deadline: Deadline, protocol: str | None) -> Message:
        headers = self._headers(message, protocol)
        received, status, fail = bytearray(), 0, self._sandbox.failure

        def respond(asked: Message) -> None:
            self._send(response_to(asked), request, deadline, protocol)

        try:
            with self._open(deadline, "POST", self._url, json.dumps(message), headers) as response:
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
        except (httpx.TransportError, EOFError) as error:
            fail = self._sandbox.no_answer
            self._sandbox.await_exit(self._service)
            problem = f"The connection to the server broke: {error}"
        except (ValueError, RecursionError, httpx.DecodingError) as error:
            if not status and self._sandbox.await_exit(self._service):  # a body without a length ends with its server
                fail = self._sandbox.no_answer
            problem = f"The server's reply can't be read as MCP: {error}."
        failure = fail(problem, request, received[:20_000].decode(errors="replace"))
        # The call behind a refused response to a ping has been read, and must not be sent again.
        if 400 <= status < 500 and "method" in message:
            raise TurnedAway(failure, session_lost=status == 404 and _SESSION in headers)
        raise failure

    def _headers(self, message: Message, protocol: str | None) -> dict[str, str]:
        headers = _HEADERS | ({"MCP-Protocol-Version": protocol} if protocol else {})
        if protocol != STATELESS:
            return headers | self._session
        named = {"Mcp-Method": message.get("method"), "Mcp-Name": message.get("params", {}).get("name")}
        return headers | {name: value for name, value in named.items() if value}

    @contextmanager
    def _open(
        self, deadline: Deadline, method: str, url: httpx.URL, body: str | None, headers: dict[str, str]
    ) -> Iterator[httpx.Response]:
        with deadline.enforced() as extensions:
            request = httpx.Request(
                method, url, content=body, headers=headers | self._given_headers, extensions=extensions
            )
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
    """The message that answers a request. The server's own requests go to `respond`."""
    streamed = content_type.lower().startswith("text/event-stream")
    for data in sse.events(chunks) if streamed else [b"".join(chunks)]:
        match message := json.loads(data):
            case {"id": _, "method": _}:
                respond(message)
            case {"id": number} if number == request_id:
                return dict(message)
    if streamed:
        raise EOFError("its stream ended with no answer to the request.")
    raise ValueError("it holds no answer to the request")
