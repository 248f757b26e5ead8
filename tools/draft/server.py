"""Installs and starts the server as its mapping would, and finds out how it is spoken to."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from omh_lib.api import McpClient, Request, RunError, Sandbox, System, UsageError
from omh_systems.mapped.driver import MappedDriver
from omh_systems.mapped.system import described
from omh_systems.mapped.templates import names

from . import catalog
from .document import Draft

_MCP_PATHS = ("/mcp", "/mcp/", "/", "/api/mcp", "/v1/mcp")
_OPENAPI_PATHS = ("openapi.json", "api/openapi.json", "swagger.json", "v1/openapi.json", "api-docs", "docs/json")
_STRANGE_PORT_SECONDS = 15


class Server:
    """One running copy, on a throwaway store."""

    def __init__(self, draft: Draft, path: Path) -> None:
        self.draft, self.path, self.sandbox = draft, path, Sandbox()
        self.over_http = "port" in names(draft.keys["start"])

    def system(self) -> System:
        """The system of a mapping that has the draft's start, and operations that are never called."""
        keys = {key: each for key, each in self.draft.keys.items() if key in ("name", "install", "start")}
        keys["start"] = keys["start"] | {"command": [each or "python" for each in keys["start"]["command"]]}
        rest = self.over_http and "mcp" not in keys["start"]
        for name, sent in (("remember", "{text}"), ("recall", "{query}")):
            step: dict[str, Any] = {"request": f"GET /{sent}"} if rest else {"tool": name, "arguments": {"a": sent}}
            keys[name] = step | {"id": "id"}
        try:
            return described(self.path, Draft(keys).text())(Request())
        except UsageError as error:  # its lines are those of a file that nobody will see
            found = re.findall(r", line \d+: \S+ (.*)", str(error)) or [str(error)]
            said = re.sub(r" If it holds no memories, list it under `start.outside`\.", "", " ".join(found))
            raise UsageError(f"The command can't go into a mapping. {said}") from None

    def start(self) -> None:
        """On a new store, also if it is running."""
        self.close()
        self.sandbox, system = Sandbox(), self.system()
        system.install()
        with self._watched():
            driver = system.start(self.sandbox)
        assert isinstance(driver, MappedDriver)
        self.connection = driver.connection

    def close(self) -> None:
        self.sandbox.close()

    def calls(self) -> list[catalog.Call]:
        if self.over_http and "mcp" not in self.draft.keys["start"]:
            # One that has both is tested by REST, whose replies are JSON. Some describe only /health there.
            if len(calls := self._openapi()) > 2 or not (path := self._mcp_path()):
                if not calls:
                    tried = ", ".join([*_MCP_PATHS, *(f"/{each}" for each in _OPENAPI_PATHS)])
                    raise self.sandbox.failure(f"The server has neither MCP nor OpenAPI at {tried}. Map it by hand.")
                return calls
            self.draft.keys["start"]["mcp"] = path
            self.start()
        listing = self.connection.mcp().list_tools()
        return list(catalog.of_tools(listing.schemas, listing.descriptions))

    def _openapi(self) -> list[catalog.Call]:
        for path in _OPENAPI_PATHS:
            with suppress(ValueError, RecursionError, RunError):
                document = json.loads(self.connection.rest.send("GET", path.split("/")).text)
                if calls := list(catalog.of_openapi(catalog.as_dict(document))):
                    return calls
        return []

    def _mcp_path(self) -> str | None:
        for path in _MCP_PATHS:
            with suppress(RunError):
                McpClient.http(self.sandbox, path)
                return path
        return None

    @contextmanager
    def _watched(self) -> Iterator[None]:
        """Ends a server that listens on a port of its own choice in place of answering. Nothing is sent there."""
        started, ports, sandbox = threading.Event(), list[int](), self.sandbox
        own = sandbox.port() if self.over_http else None

        def watch() -> None:
            while not started.wait(0.5):
                found = _listening(sandbox)
                if found and own not in found and not started.wait(min(_STRANGE_PORT_SECONDS, sandbox.timeout)):
                    ports.extend(found)
                    sandbox.kill()
                    return

        thread = threading.Thread(target=watch, daemon=True)
        thread.start()
        try:
            yield
        except RunError:
            if not ports:
                raise
            raise UsageError(
                f"The server listens on port {ports[0]}, and omh only talks to a port that it chose. Put {{port}} "
                "where the server takes its port, as in '--host 127.0.0.1 --port {port}' or 'PORT={port} ...'."
            ) from None
        finally:
            started.set()
            thread.join()


def _listening(sandbox: Sandbox) -> list[int]:
    """The ports of the sandbox's processes, but for a private Postgres."""
    ports = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.name() != "postgres" and Path(process.cwd()).is_relative_to(sandbox.folder.resolve()):
                sockets = process.net_connections("tcp")
                ports += [each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN and each.laddr]
    return ports
