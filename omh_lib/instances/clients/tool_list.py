"""Holds a server's list of tools against what a driver calls, and against what any client needs."""

from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from .mcp import STATELESS, ToolList


class _Schema(BaseModel):
    properties: dict[str, Any] = {}
    required: list[str] = []


class _CacheFields(BaseModel):
    """Without these, a client of the stateless revision drops the list and shows no tools."""

    ttlMs: Annotated[int, Field(strict=True, ge=0)]
    cacheScope: Literal["public", "private"]


def problems(lists: Mapping[str, ToolList | None], used: Mapping[str, Collection[str]]) -> dict[str, list[str]]:
    """What is wrong with each revision's list. None stands for a revision that the server doesn't offer.

    `used` has each tool that the driver calls, with every argument that it may send.
    """
    return {
        protocol: [*_tool_problems(listed, used), *(_cache_problems(listed) if protocol == STATELESS else ())]
        for protocol, listed in lists.items()
        if listed is not None
    }


def _tool_problems(listed: ToolList, used: Mapping[str, Collection[str]]) -> Iterator[str]:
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


def _cache_problems(listed: ToolList) -> Iterator[str]:
    for page in listed.pages:
        try:
            _CacheFields.model_validate(page)
        except ValidationError as error:
            yield from (f"the list has no valid {each['loc'][0]}" for each in error.errors())
