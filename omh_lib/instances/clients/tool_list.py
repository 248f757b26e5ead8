"""Checks a server's list of tools for what a driver calls, and for what any client needs."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from .mcp_messages import STATELESS


class _Tool(BaseModel):
    name: str
    description: str | None = None
    inputSchema: dict[str, Any]


class Page(BaseModel, extra="allow"):
    tools: list[_Tool]
    nextCursor: str | None = None


@dataclass(frozen=True)
class Listing:
    schemas: dict[str, dict[str, Any]]  # each tool's input schema, by its name
    pages: list[dict[str, Any]]  # each page's other fields, such as ttlMs and cacheScope
    descriptions: dict[str, str] = field(default_factory=dict, compare=False)


class _Schema(BaseModel):
    properties: dict[str, Any] = {}
    required: list[str] = []


class _CacheFields(BaseModel):
    """The fields that the stateless revision adds. Without them, its clients drop the list and show no tools."""

    ttlMs: Annotated[int, Field(strict=True, ge=0)]
    cacheScope: Literal["public", "private"]


def problems(lists: Mapping[str, Listing], used: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    """What is wrong with each revision's list."""
    return {
        protocol: [*_tool_problems(listed, used), *(_cache_problems(listed) if protocol == STATELESS else ())]
        for protocol, listed in lists.items()
    }


def _tool_problems(listed: Listing, used: Mapping[str, Collection[str]]) -> Iterator[str]:
    for tool, sent in used.items():
        if tool not in listed.schemas:
            yield f"{tool} is not listed"
            continue
        try:
            schema = _Schema.model_validate(listed.schemas[tool])
        except ValidationError:
            yield f"{tool} has a malformed input schema"
            continue
        yield from (f"{tool} has no argument {name}" for name in sorted(sent) if name not in schema.properties)
        yield from (
            f"{tool} requires {name}, which the driver doesn't send" for name in schema.required if name not in sent
        )


def _cache_problems(listed: Listing) -> Iterator[str]:
    for page in listed.pages:
        try:
            _CacheFields.model_validate(page)
        except ValidationError as error:
            yield from (f"the list has no valid {each['loc'][0]}" for each in error.errors())
