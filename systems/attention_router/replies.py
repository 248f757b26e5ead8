"""The parts of the script's replies that the driver reads. None has a default that could pass for an empty result."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Texts = tuple[str, ...]


class Reply(BaseModel):
    model_config = ConfigDict(strict=True)


class Envelope(Reply):
    ok: bool
    error: str | None = None


class Added(Reply):
    memory_id: str


class Reflected(Reply):
    reflection_memory_id: str


class Refreshed(Reply):
    deactivated: Texts


class Row(Reply):
    id: str
    is_active: Literal[0, 1]
    replaced_by_memory_id: str | None
    retired_reason: str | None


class Listed(Reply):
    items: list[Row]


class _FullRow(Row):
    summary: str


class Inspected(Reply):
    memory: _FullRow


class _Packet(Reply):
    selected_memory_ids: Texts
    hard_constraints: Texts
    relevant_facts: Texts
    procedures_to_follow: Texts
    pitfalls_to_avoid: Texts


class _Candidate(Reply):
    id: str


class _Debug(Reply):
    selected_memories: list[_Candidate]


class Routed(Reply):
    packet: _Packet
    debug: _Debug
