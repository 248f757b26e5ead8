"""One tool call against a bare httpx POST, on a server that does nothing."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

import httpx

from omh_lib.api import McpClient, Sandbox

from .measuring import Figure

_ROUNDS = 2000


class _Trivial(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # one write for a whole reply, so that a kept-alive connection doesn't stall

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps({"id": request.get("id"), "result": {"content": [{"type": "text", "text": "{}"}]}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def measure(folder: Path) -> Iterator[Figure]:
    with Sandbox() as sandbox:
        sandbox.env["PYTHONPATH"] = str(Path(__file__).parents[1])
        sandbox.spawn([sys.executable, "-m", __name__, str(sandbox.port())])
        url, client = f"http://127.0.0.1:{sandbox.port()}/mcp", McpClient.http(sandbox, "/mcp")
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "health", "arguments": {}}}
        fresh = httpx.Client(trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))
        with fresh, httpx.Client(trust_env=False) as kept:
            ours, *bare = _medians(
                lambda: client.call("health", {}),
                lambda: fresh.post(url, json=message),
                lambda: kept.post(url, json=message),
            )
    for how, theirs in zip(("a new connection", "a kept-alive connection"), bare, strict=True):
        found = f"{ours / theirs:.2f}x ({ours:.2f} ms against {theirs:.2f} ms)"
        yield Figure(f"one call, against a POST on {how}", found, "at most 1.3x", ours <= 1.3 * theirs)


def _medians(*calls: Callable[[], object]) -> list[float]:
    """They take turns, so that a busy moment costs each the same."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(_ROUNDS):
        for call, taken in zip(calls, times, strict=True):
            started = time.perf_counter()
            call()
            taken.append((time.perf_counter() - started) * 1000)
    return [median(each) for each in times]


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), _Trivial).serve_forever()
