"""HTTP to the port of a server in a sandbox."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

import httpx

from ..deadline import Deadline
from ..sandbox import Sandbox

LARGEST_REPLY_BYTES = 64 * 2**20


class Loopback:
    def __init__(self, sandbox: Sandbox, headers: Mapping[str, str], service: str = "") -> None:
        self._sandbox, self._service, self._given_headers = sandbox, service, dict(headers)
        # A bare transport knows no proxy, and skips a client's work on cookies, logins and redirects.
        self._transport = httpx.HTTPTransport(
            # On a reused connection, a server that writes its reply in two parts without TCP_NODELAY waits
            # 40 ms for a delayed acknowledgement. A new connection doesn't, and a session lives in a header.
            limits=httpx.Limits(max_keepalive_connections=0),
            verify=False,  # plain HTTP only, so loading certificates would be wasted time
        )
        sandbox.at_stop(self._transport.close)

    def url(self, path: str) -> httpx.URL:
        return httpx.URL(f"http://127.0.0.1:{self._sandbox.port(self._service)}/{path.removeprefix('/')}")

    def is_up(self, health: str) -> bool:
        """True once the health path says so, or says that there is no such route."""
        try:
            with self.open(Deadline(self._sandbox.timeout), "GET", self.url(health), None, {}) as response:
                return response.status_code < 500
        except (httpx.TransportError, TimeoutError):
            return False

    @contextmanager
    def open(
        self, deadline: Deadline, method: str, url: httpx.URL, body: str | None, headers: dict[str, str]
    ) -> Iterator[httpx.Response]:
        with deadline.enforced() as extensions:
            request = httpx.Request(
                method, url, content=body, headers=headers | self._given_headers, extensions=extensions
            )
            with closing(self._transport.handle_request(request)) as response:
                yield response


def bounded(response: httpx.Response, received: bytearray) -> Iterator[bytes]:
    for chunk in response.iter_bytes():
        received += chunk
        if len(received) > LARGEST_REPLY_BYTES:
            raise ValueError(f"it is longer than {LARGEST_REPLY_BYTES >> 20} MB")
        yield chunk
