"""MCP messages, whichever way they travel."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError

from ...common.files import first_problem
from ..sandbox import Sandbox

Message = dict[str, Any]

PREFERRED = "2025-06-18"
STATELESS = "2026-07-28"  # has no handshake and no session: each request says who is asking
_WITH_HANDSHAKE = ("2024-11-05", "2025-03-26", PREFERRED, "2025-11-25")
_CLIENT = {"name": "omh", "version": "1"}
# No capabilities: with elicitation, a server would wait for an answer that never comes.
HANDSHAKE = {"protocolVersion": PREFERRED, "capabilities": {}, "clientInfo": _CLIENT}
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
_ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": STATELESS,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": _CLIENT,
}
LARGEST_REPLY_BYTES = 64 * 2**20
_MOST_PAGES = 1000


class _Resource(BaseModel):
    text: str | None = None


class _Block(BaseModel):
    text: str | None = None
    resource: _Resource = _Resource()


class _Result(BaseModel):
    content: list[_Block] | None = None
    isError: bool = False
    structuredContent: Any = None


class _Tool(BaseModel):
    name: str
    inputSchema: dict[str, Any]


class _Page(BaseModel, extra="allow"):
    tools: list[_Tool]
    nextCursor: str | None = None


@dataclass(frozen=True)
class ToolReply:
    text: str
    is_error: bool


@dataclass(frozen=True)
class ToolList:
    schemas: dict[str, dict[str, Any]]  # each tool's input schema, by its name
    pages: list[dict[str, Any]]  # each page's other fields, such as ttlMs and cacheScope


def describe(tool: str, arguments: Mapping[str, Any]) -> str:
    return f"{tool} {json.dumps(arguments, ensure_ascii=False)}"


def rpc(method: str, params: Message, protocol: str | None = None) -> Message:
    """A request, still without its id."""
    envelope = {"_meta": _ENVELOPE} if protocol == STATELESS else {}
    return {"jsonrpc": "2.0", "method": method, "params": params | envelope}


def response_to(request: Message) -> Message:
    """Answers a request of the server's own, which it may be waiting on."""
    unknown = {"error": {"code": -32601, "message": "Method not found"}}
    return {"jsonrpc": "2.0", "id": request["id"], **({"result": {}} if request["method"] == "ping" else unknown)}


def result_of(sandbox: Sandbox, answer: Message, request: str) -> object:
    if "result" not in answer:
        raise sandbox.failure("The server answered with a JSON-RPC error.", request, json.dumps(answer))
    return answer["result"]


def agreed_protocol(sandbox: Sandbox, answer: Message, is_stateless: Callable[[], bool]) -> str:
    """The revision to go on in, given the answer to `initialize`. After a refusal, `is_stateless` decides."""
    if "result" not in answer and is_stateless():
        return STATELESS
    result = result_of(sandbox, answer, "initialize")
    protocol = result.get("protocolVersion", PREFERRED) if isinstance(result, dict) else None
    if protocol not in (*_WITH_HANDSHAKE, STATELESS):
        known = ", ".join((*_WITH_HANDSHAKE, STATELESS))
        problem = f"The server chose a revision of MCP that omh doesn't speak. Make it offer one of {known}."
        raise sandbox.failure(problem, "initialize", json.dumps(answer))
    return str(protocol)


def offers_stateless(answer: Message) -> bool:
    """Reads the answer to `server/discover`."""
    match answer:
        case {"result": {"supportedVersions": [*versions]}}:
            return STATELESS in versions
    return False


def all_tools(sandbox: Sandbox, ask: Callable[[Message], object]) -> ToolList:
    """Reads every page of the tool list. `ask(params)` gives the result of one `tools/list`."""
    found = ToolList({}, [])
    params: Message = {}
    for _ in range(_MOST_PAGES):
        result = ask(params)
        try:
            page = _Page.model_validate(result)
        except ValidationError as error:
            problem = f"The reply is not a list of tools ({first_problem(error)})."
            raise sandbox.failure(problem, "tools/list", json.dumps(result)) from None
        found.schemas.update({tool.name: tool.inputSchema for tool in page.tools})
        found.pages.append(page.model_extra or {})
        if page.nextCursor is None:
            return found
        params = {"cursor": page.nextCursor}
    raise sandbox.failure(f"The list of tools has not ended after {_MOST_PAGES} pages.", "tools/list")


def tool_reply(result: object) -> ToolReply:
    """Raises ValueError for anything that is not the result of a tool call, or that can't be read as text."""
    parsed = _Result.model_validate(result)
    texts = [block.resource.text if block.text is None else block.text for block in parsed.content or []]
    text = "".join(filter(None, texts))
    if not text and parsed.structuredContent is not None:
        # FastMCP wraps a list, and sends no text block for an empty one.
        value = [] if parsed.structuredContent == {"result": []} else parsed.structuredContent
        text = json.dumps(value, ensure_ascii=False)
    if not text and (parsed.content is None or None in texts):
        raise ValueError("it has no text")
    return ToolReply(text, parsed.isError)


def read_reply(sandbox: Sandbox, result: object, request: str) -> ToolReply:
    try:
        return tool_reply(result)
    except ValueError:
        problem = "The reply is not a tool result with text or structured content."
        raise sandbox.failure(problem, request, json.dumps(result)) from None
