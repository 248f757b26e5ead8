"""MCP messages, whichever way they travel."""

import json
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ValidationError

from .channel import Message

PREFERRED = "2025-06-18"
STATELESS = "2026-07-28"  # has no handshake and no session: each request says who is asking
REVISIONS = ("2024-11-05", "2025-03-26", PREFERRED, "2025-11-25", STATELESS)
_CLIENT = {"name": "omh", "version": "1"}
# No capabilities: with elicitation, a server would wait for an answer that never comes.
HANDSHAKE = {"protocolVersion": PREFERRED, "capabilities": {}, "clientInfo": _CLIENT}
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
_ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": STATELESS,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": _CLIENT,
}


class _Resource(BaseModel, frozen=True):  # frozen, so that the default below isn't copied for each reply
    text: str | None = None


class _Block(BaseModel):
    text: str | None = None
    resource: _Resource = _Resource()


class _Result(BaseModel):
    content: list[_Block] | None = None
    isError: bool = False
    structuredContent: Any = None


@dataclass(frozen=True)
class ToolReply:
    text: str
    is_error: bool
    request: str = field(default="", compare=False)  # as errors show it
    items: list[Any] | None = field(default=None, compare=False)  # a list that the server's SDK has wrapped
    blocks: list[str] = field(default_factory=list, compare=False)  # the text of each
    structured: Any = field(default=None, compare=False)


def rpc(method: str, params: Message, protocol: str | None) -> Message:
    """A request, still without its id."""
    envelope = {"_meta": _ENVELOPE} if protocol == STATELESS else {}
    return {"jsonrpc": "2.0", "method": method, "params": params | envelope}


def response_to(request: Message) -> Message:
    """Answers a request of the server's own, which it may be waiting on."""
    unknown = {"error": {"code": -32601, "message": "Method not found"}}
    return {"jsonrpc": "2.0", "id": request["id"], **({"result": {}} if request["method"] == "ping" else unknown)}


def tool_reply(result: object, request: str) -> ToolReply | None:
    """Reads the result of a tool call. None for anything else, and for one that has no text."""
    try:
        parsed = _Result.model_validate(result)
    except ValidationError:
        return None
    texts = [block.resource.text if block.text is None else block.text for block in parsed.content or []]
    text = "".join(filter(None, texts))
    wrapped = None
    match parsed.structuredContent:
        case {"result": [*items], **others} if not others:  # the Python SDK's way, with a text block for each item
            wrapped = items
    if not text and parsed.structuredContent is not None:
        text = json.dumps([] if wrapped == [] else parsed.structuredContent, ensure_ascii=False)
    if not text and (parsed.content is None or None in texts):
        return None
    return ToolReply(text, parsed.isError, request, wrapped, [*filter(None, texts)], parsed.structuredContent)
