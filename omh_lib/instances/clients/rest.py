"""A client for a server's REST API."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote, urlencode

import httpx

from ..deadline import Deadline
from ..sandbox import Sandbox
from ..trace import Wire
from .loopback import Loopback, bounded

Query = Sequence[tuple[str, object]]


@dataclass(frozen=True)
class HttpReply:
    status: int
    text: str
    request: str  # as errors show it


class RestClient:
    """Calls a server that the sandbox has spawned on its port, from any number of threads, and keeps each call."""

    def __init__(
        self,
        sandbox: Sandbox,
        *,
        headers: Mapping[str, str] | None = None,
        health: str | None = None,
        service: str = "",
    ) -> None:
        """Waits until the server listens and, with a `health` path, until a GET there has a status below 500."""
        self._sandbox, self._service = sandbox, service
        self._http = Loopback(sandbox, headers or {}, service)
        sandbox.wait_until(lambda: health is None or self._http.is_up(health), service=service)
        sandbox.trace.add_wire(Wire("await", f"http://127.0.0.1:{sandbox.port(service)}", (health, headers or {})))

    @staticmethod
    def target(segments: Sequence[object], query: Query = ()) -> str:
        """A path and a query string, in which no value can be taken for syntax."""
        quoted = [quote(str(each), safe=":@,", errors="replace") for each in segments]
        path = "/".join(each.replace(".", "%2E") if each in (".", "..") else each for each in quoted)
        return f"/{path}?{urlencode(query, quote_via=quote, errors='replace')}" if query else f"/{path}"

    def send(
        self,
        method: str,
        segments: Sequence[object],
        query: Query = (),
        body: object = None,
        headers: Mapping[str, str] | None = None,
        *,
        bulk: bool = False,
    ) -> HttpReply:
        """The reply, whatever its status. `body` is sent as JSON. Raises Indeterminate if no answer comes."""
        target, sandbox = self.target(segments, query), self._sandbox
        request = f"{method} {target}" + ("" if body is None else f" {json.dumps(body, ensure_ascii=False)}")
        wire = sandbox.trace.add_wire(Wire("request", method, (segments, query, body, headers or {})))
        content, sent = (None, {}) if body is None else (json.dumps(body), {"Content-Type": "application/json"})
        deadline, started = Deadline(sandbox.timeout * (20 if bulk else 1)), time.perf_counter()
        shown, url = "(no readable reply)", self._http.url(target)
        try:
            with self._http.open(deadline, method, url, content, sent | dict(headers or {})) as response:
                text = b"".join(bounded(response, bytearray())).decode(errors="replace")
            wire.reply, wire.failed, shown = text, not response.is_success, f"HTTP {response.status_code} {text}"
        except (TimeoutError, httpx.TimeoutException):
            problem = f"The server did not answer in {deadline.seconds:g} s. Raise OMH_TIMEOUT if it is only slow."
            raise sandbox.no_answer(problem, request) from None
        except httpx.TransportError as error:
            sandbox.await_exit(self._service)
            raise sandbox.no_answer(f"The connection to the server broke: {error}", request) from None
        except (ValueError, httpx.DecodingError) as error:
            raise sandbox.failure(f"The server's reply can't be read: {error}.", request) from None
        finally:
            sandbox.trace.add(request, shown, started)
        return HttpReply(response.status_code, text, request)
