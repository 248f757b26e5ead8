"""MCP messages, whichever way they travel."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

HANDSHAKE = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},  # no elicitation: a server would wait for an answer that never comes
    "clientInfo": {"name": "omh", "version": "1"},
}
LARGEST_REPLY_BYTES = 64 * 2**20


class _Block(BaseModel):
    text: str = ""


class _Result(BaseModel):
    content: list[_Block]
    isError: bool = False
    structuredContent: dict[str, Any] | None = None


@dataclass(frozen=True)
class ToolReply:
    text: str
    is_error: bool


def describe(tool: str, arguments: Mapping[str, Any]) -> str:
    return f"{tool} {json.dumps(arguments, ensure_ascii=False)}"


def tool_reply(result: object) -> ToolReply:
    """Raises ValueError for anything that is not the result of a tool call."""
    parsed = _Result.model_validate(result)
    # FastMCP sends no text block for an empty list.
    if not parsed.content and parsed.structuredContent == {"result": []}:
        return ToolReply("[]", parsed.isError)
    return ToolReply("".join(block.text for block in parsed.content), parsed.isError)
