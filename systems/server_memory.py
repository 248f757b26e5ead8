"""The knowledge-graph server of the MCP project. A memory is an entity with one observation; there are no scopes."""

import uuid
from collections.abc import Sequence
from typing import ClassVar

from pydantic import BaseModel, ConfigDict

from omh_lib.api import (
    Allowances,
    Capability,
    Documented,
    Dump,
    Hit,
    Item,
    McpClient,
    NodeSystem,
    Outcome,
    PackagePin,
    Sandbox,
    Stored,
    ToolList,
)

_USED = {
    "create_entities": ("entities",),
    "search_nodes": ("query",),
    "open_nodes": ("names",),
    "read_graph": (),
    "delete_entities": ("entityNames",),
    "delete_observations": ("deletions",),
    "add_observations": ("observations",),
}


class _Entity(BaseModel):
    model_config = ConfigDict(extra="allow")

    name: str
    observations: list[str]

    @property
    def text(self) -> str:
        return "\n".join(self.observations)


class _Graph(BaseModel):
    entities: list[_Entity]


class ServerMemoryDriver(ToolList):
    def __init__(self, client: McpClient) -> None:
        self._client = client

    def remember(self, text: str, scope: str) -> Outcome:
        return self._create([text], bulk=False)[0]

    def load(self, items: Sequence[Item]) -> list[Outcome]:
        return self._create([item.text for item in items], bulk=True)

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        """The server neither ranks nor limits, so these are the first `k` in its own order."""
        return [Hit(entity.name, entity.text) for entity in self._entities("search_nodes", query=query)[:k]]

    def count(self) -> int:
        return len(self._entities("read_graph"))

    def clear(self) -> None:
        self._client.text("delete_entities", {"entityNames": [each.name for each in self._entities("read_graph")]})

    def get(self, keys: Sequence[str]) -> dict[str, Stored]:
        return {entity.name: Stored(entity.text) for entity in self._entities("open_nodes", names=list(keys))}

    def forget(self, key: str, scope: str) -> Outcome:
        self._client.text("delete_entities", {"entityNames": [key]})
        return Outcome()

    def update(self, key: str, text: str, scope: str) -> Outcome:
        if not (found := self._entities("open_nodes", names=[key])):
            return Outcome(refusal=f"There is no entity {key}.")
        old = found[0].observations
        self._client.text("delete_observations", {"deletions": [{"entityName": key, "observations": old}]})
        self._client.text("add_observations", {"observations": [{"entityName": key, "contents": [text]}]})
        return Outcome(key)

    def export(self, scopes: Sequence[str]) -> Dump:
        return Dump({entity.name: entity.model_dump_json() for entity in self._entities("read_graph")})

    def tool_problems(self) -> dict[str, list[str]]:
        return self._client.tool_problems(_USED)

    def _create(self, texts: Sequence[str], *, bulk: bool) -> list[Outcome]:
        # A search matches the type too, so any word there would be found in every memory.
        entities = [{"name": uuid.uuid4().hex, "entityType": "", "observations": [text]} for text in texts]
        created = self._client.parsed(list[_Entity], "create_entities", {"entities": entities}, bulk=bulk)
        made = {entity.name: Outcome(entity.name) for entity in created}
        return [made.get(str(each["name"]), Outcome(refusal="The server created no entity.")) for each in entities]

    def _entities(self, tool: str, **arguments: object) -> list[_Entity]:
        return self._client.parsed(_Graph, tool, arguments).entities


class ServerMemory(NodeSystem):
    """@modelcontextprotocol/server-memory from npm; ==VERSION picks a release."""

    name = "server-memory"
    pin = PackagePin(package="@modelcontextprotocol/server-memory", version="2026.8.31")
    oldest = "2025.4.25"  # 0.6.2 has no MEMORY_FILE_PATH, and keeps its store among its own files
    timing = McpClient.STDIO_TIMING
    capabilities = frozenset(
        {
            Capability.PERSISTENT,
            Capability.GET,
            Capability.DELETE,
            Capability.UPDATE,
            Capability.EXPORT,
            Capability.TOOL_LIST,
        }
    )
    allowances = Allowances(stepwise_update=Documented(True, "server-memory's tool list: no tool replaces a text"))
    notes = ("server-memory finds a memory only if it holds the whole query, so a question finds nothing.",)
    key_packages = ("@modelcontextprotocol/sdk",)
    variables: ClassVar = {"MEMORY_FILE_PATH": "<data>/memory.jsonl"}

    def start(self, sandbox: Sandbox) -> ServerMemoryDriver:
        self.prepare(sandbox)
        return ServerMemoryDriver(McpClient.stdio(sandbox, self.command()))
