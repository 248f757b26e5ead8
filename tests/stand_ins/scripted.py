"""The real client and driver, talking to a server in this process whose replies a test chooses."""

import contextlib

from omh_lib.api import McpClient, Sandbox
from omh_lib.instances.clients.mcp_http import HttpTransport
from omh_systems.omnimem import settings
from omh_systems.omnimem.connection import Connection
from omh_systems.omnimem.driver import OmniMemDriver

from .loopback import Loopback
from .toy_omnimem import mcp, streamed, text_result


class Scripted:
    def __init__(self, sandbox, server):
        self.sandbox = sandbox
        self.server = server

    def on_call(self, reply):
        """`reply(request)` answers every tool call from now on."""
        self.server.answer = mcp(lambda request, *_: reply(request))

    def says(self, text, is_error=False):
        self.on_call(lambda request: streamed(request, text_result(text, is_error)))

    def client(self):
        """Made without `McpClient.http`, which talks only to the sandbox's own processes."""
        client = McpClient(self.sandbox, HttpTransport(self.sandbox, "/mcp", {}))
        self.sandbox.trace.take()
        return client

    def driver(self, version="7.0.10", command=()):
        self.says(f'{{"version": "{version}"}}')
        connection = Connection(self.sandbox, command)
        connection.greet(self.client())
        self.server.requests.clear()
        return OmniMemDriver(connection)

    @property
    def calls(self):
        bodies = [request.body for request in self.server.requests if "method" in (request.body or {})]
        return [
            (each["params"]["name"], each["params"]["arguments"]) for each in bodies if each["method"] == "tools/call"
        ]


@contextlib.contextmanager
def scripted():
    with Sandbox() as sandbox, Loopback(mcp(None), sandbox.port()) as server:
        settings.apply(sandbox, {})
        yield Scripted(sandbox, server)
