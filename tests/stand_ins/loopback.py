"""A small HTTP server on a real loopback socket, whose answers come from a function."""

import contextlib
import json
import socket
import threading
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler

Request = namedtuple("Request", "path headers body")
# The body is bytes, or an iterable of bytes that are sent one by one.
Reply = namedtuple("Reply", "body status headers", defaults=(200, {}))


class Serving(ThreadingHTTPServer):
    def __init__(self, handler, port=0):
        super().__init__(("127.0.0.1", port), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Loopback(Serving):
    def __init__(self, answer, port=0):
        super().__init__(_Handler, port)
        self.answer = answer
        self.requests = []


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = Request(self.path, self.headers, json.loads(body) if body else None)
        self.server.requests.append(request)
        reply = self.server.answer(request)
        with contextlib.suppress(ConnectionError):  # the client may have heard enough
            self.send_response(reply.status)
            for name, value in reply.headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in [reply.body] if isinstance(reply.body, bytes) else reply.body:
                self.wfile.write(chunk)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def closed_port():
    """The URL of a port that is ours, and on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


@contextlib.contextmanager
def stalling(first, again, port=0):
    """A server that reads nothing, sends `first`, and then drips `again` for ever."""
    over = threading.Event()

    class Handler(BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError):
                self.request.sendall(first)
                while not over.wait(0.01):
                    self.request.sendall(again)

    with Serving(Handler, port) as server:
        try:
            yield server
        finally:
            over.set()
