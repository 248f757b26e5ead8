"""Serves a site on loopback."""

import logging
import re
import sys
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import PurePosixPath
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import unquote

from omh_lib.errors import UsageError
from omh_lib.instances import ports

from .site import Site

PROTECTED_PORTS = (6399, 8080, 8765, 8766, 8767)
# Any other name may be a stranger's, rebound to this address. Any port will do, since a tunnel changes it.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_TYPES = {".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "frame-ancestors 'none'",
    # cases.js is a script, which another site's page could otherwise load and so read.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    site: Site
    turn = threading.Lock()  # the site's caches are for one thread at a time

    @property
    def port(self) -> int:
        return self.server_address[1]

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a reader who left is no error
            super().handle_error(request, client_address)


def listen(port: int) -> Server:
    """A server on this port, or on any free one for 0."""
    remedy = "Give another, or leave --port out for any free one."
    if port in PROTECTED_PORTS:
        raise UsageError(f"Port {port} is protected, because a production memory may need it. {remedy}")
    if port > 65535:
        raise UsageError(f"There is no port {port}: the last is 65535. {remedy}")
    if port and not ports.is_free(port):
        raise UsageError(f"Port {port} is in use, or closed to this user. {remedy}")
    server = Server(("127.0.0.1", port), _Handler)
    if server.port in PROTECTED_PORTS:  # on a host whose ephemeral ports start that low
        with server:
            return listen(0)
    return server


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 60

    def do_GET(self) -> None:
        hosts = self.headers.get_all("Host", [])
        if len(hosts) != 1 or not _OWN_HOST.fullmatch(hosts[0]):
            return self._send(HTTPStatus.FORBIDDEN, b"This site answers only as 127.0.0.1 or localhost.\n")
        asked = self.path.partition("?")[0].removeprefix("/")
        path = unquote(asked, errors="surrogateescape") + ("index.html" if asked[-1:] in ("", "/") else "")
        try:
            status, body = self._answer(path)
        except (OSError, ValueError, UsageError) as error:  # a file changed while it was being read
            logging.getLogger("omh").warning("Can't show %s: %s", asked, error)
            return self._send(HTTPStatus.INTERNAL_SERVER_ERROR, b"A file could not be read. Reload the page.\n")
        return self._send(status, body, _TYPES.get(PurePosixPath(path).suffix, "text/html"))

    do_HEAD = do_GET

    def _answer(self, path: str) -> tuple[HTTPStatus, bytes]:
        site = self.server.site
        with self.server.turn:
            site.refresh()
            body = site.file(path)
            return (HTTPStatus.NOT_FOUND, site.missing(path)) if body is None else (HTTPStatus.OK, body)

    def _send(self, status: HTTPStatus, body: bytes, kind: str = "text/plain") -> None:
        self.send_response(status)
        for name, value in {**_HEADERS, "Content-Type": f"{kind}; charset=utf-8", "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
