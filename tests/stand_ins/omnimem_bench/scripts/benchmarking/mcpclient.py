import json
import socket


def request(port, line, headers=(), body=b""):
    """The status, headers and body. HTTP/1.0 keeps this short, and quicker to start than a library."""
    with socket.create_connection(("127.0.0.1", port), 120) as connection:
        head = [f"{line} HTTP/1.0", f"Host: 127.0.0.1:{port}", f"Content-Length: {len(body)}", *headers, "", ""]
        connection.sendall("\r\n".join(head).encode() + body)
        head, _, body = connection.makefile("rb").read().decode().partition("\r\n\r\n")
    status, *fields = head.split("\r\n")
    if "chunked" in head.lower():
        body = "".join(body.split("\r\n")[1::2])
    return int(status.split()[1]), {name.lower(): value for name, value in (f.split(": ", 1) for f in fields)}, body


class Client:
    def __init__(self, port):
        self.port, self.calls = port, 0
        self.headers = ["Content-Type: application/json", "Accept: application/json, text/event-stream"]
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        headers, _ = self.post(id=0, method="initialize", params=hello)
        self.headers.append(f"mcp-session-id: {headers['mcp-session-id']}")
        self.post(method="notifications/initialized")

    def post(self, **message):
        return request(self.port, "POST /mcp", self.headers, json.dumps({"jsonrpc": "2.0", **message}).encode())[1:]

    def call(self, tool, **arguments):
        """The tool's result and its error, one of which is None."""
        self.calls += 1
        _, body = self.post(id=self.calls, method="tools/call", params={"name": tool, "arguments": arguments})
        events = [line[5:] for line in body.split("\n") if line.startswith("data:") and line[5:].strip()]
        result = json.loads(events[-1] if events else body)["result"]
        text = result["content"][0]["text"]
        return (None, text) if result.get("isError") else (json.loads(text), None)
