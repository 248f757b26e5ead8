"""Carries MCP messages over streamable HTTP, to a server in a sandbox."""

import itertools
import json
from collections.abc import Callable, Iterator, Mapping

import httpx

from ...errors import RunError
from ..deadline import Deadline
from ..sandbox import Sandbox
from . import sse
from .channel import Message
from .loopback import Loopback, bounded
from .mcp_messages import STATELESS, response_to

_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
_SESSION = "mcp-session-id"


class TurnedAway(RunError):
    """The server refused a request unread, with a status of 4xx."""

    def __init__(self, failure: RunError, session_lost: bool) -> None:
        super().__init__(str(failure))
        self.session_lost = session_lost


class HttpTransport(Loopback):
    def __init__(self, sandbox: Sandbox, path: str, headers: Mapping[str, str], service: str = "") -> None:
        super().__init__(sandbox, headers, service)
        self._ids = itertools.count(1)
        self._session: dict[str, str] = {}
        self._url = self.url(path)

    def ask(self, message: Message, request: str, deadline: Deadline, protocol: str | None) -> Message:
        if message["method"] == "initialize":
            self._session = {}
        return self._send({"id": next(self._ids), **message}, request, deadline, protocol)

    def notify(self, message: Message, deadline: Deadline, protocol: str) -> None:
        self._send(message, message["method"], deadline, protocol)

    def _send(self, message: Message, request: str, deadline: Deadline, protocol: str | None) -> Message:
        headers = self._headers(message, protocol)
        received, status, fail = bytearray(), 0, self._sandbox.failure

        def respond(asked: Message) -> None:
            self._send(response_to(asked), request, deadline, protocol)

        try:
            with self.open(deadline, "POST", self._url, json.dumps(message), headers) as response:
                chunks = bounded(response, received)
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
