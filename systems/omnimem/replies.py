"""The shapes of OmniMem's replies, as far as the driver relies on them. Unknown keys are ignored."""

from typing import Any, Literal, Self

from pydantic import AliasChoices, BaseModel, Field, FiniteFloat, NonNegativeInt, RootModel, model_validator

from omh_lib.api import Hit

SNIPPET_LENGTH = 500  # the most that recall_index gives, after which it adds "..."


class Version(BaseModel):
    version: str


class Health(BaseModel):
    records: dict[str, int]
    vectors: dict[str, int] | None = None  # absent in 6.x
    connected: bool = Field(True, validation_alias=AliasChoices("database_connected", "valkey_connected"))

    @model_validator(mode="after")
    def _counted(self) -> Self:
        # Otherwise a store that can't be read would pass for an empty one.
        if not (self.connected and self.records):
            raise ValueError("the server can't count its records")
        return self


class Imported(BaseModel):
    memories: int


class Queue(BaseModel):
    pending: NonNegativeInt


class Entry(BaseModel):
    """One element of a recall: a memory, a dead-end warning or a notice."""

    key: str | None = None
    text: str | None = Field(None, validation_alias=AliasChoices("content", "snippet"))
    snippet: str | None = Field(None, exclude=True)
    result_type: str | None = None
    score: FiniteFloat | None = None
    similarity: FiniteFloat | None = None
    weak_match: bool = False
    trust: str | None = None
    enriched_from: str | None = None

    @property
    def is_memory(self) -> bool:
        return self.result_type in (None, "knowledge")

    @property
    def is_warning(self) -> bool:
        return self.result_type == "abandoned_warning"

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if (self.is_memory or self.is_warning) and (self.key is None or self.text is None):
            raise ValueError("a hit needs a key and a text")
        return self

    def hit(self) -> Hit:
        outdated, source = self.trust == "superseded", self.enriched_from
        text = self.text or ""
        cut = self.snippet is not None and len(text) > SNIPPET_LENGTH
        return Hit(self.key or "", text, self.score, self.similarity, self.weak_match, outdated, source, cut)


class Entries(RootModel[list[Entry]]):
    pass


class Index(BaseModel):
    results: list[Entry]


class Detail(BaseModel):
    key: str
    content: str
    state: str


class Missing(BaseModel):
    status: Literal["not_found"]


class Details(RootModel[list[Detail | Missing]]):
    pass


class Keyed(BaseModel):
    key: str


class Document(BaseModel):
    keys: list[str]
    duplicates_skipped: int


class Deleted(BaseModel):
    status: Literal["deleted"]


class Forgotten(Deleted):
    deleted_keys: list[str]


class Affected(BaseModel):
    affected: list[Keyed]


class Topic(BaseModel):
    topic: str


class Project(BaseModel):
    project_name: str


class Suppressions(BaseModel, extra="allow"):
    suppressed_topics: list[str]


class Explained(BaseModel, extra="allow"):
    status: Literal["found"]


class Pair(BaseModel):
    key_a: str
    key_b: str


class Contradictions(BaseModel):
    contradictions: list[Pair]


class Resolved(BaseModel):
    status: Literal["resolved"]


class Dumped(BaseModel):
    filename: str


class Restored(BaseModel):
    status: Literal["restored"]
    restored_keys: int


class Briefing(BaseModel):
    """`project_context` is always there when a project is named, which tells a briefing from an error."""

    project_context: dict[str, Any]
    experience_summary: dict[str, Any] | None = None
    stale_memories: list[dict[str, Any]] | None = None
    contradiction_warnings: list[dict[str, Any]] | None = None
    reinstate_candidates: list[dict[str, Any]] | None = None
    new_knowledge: list[Entry] = Field([], exclude=True)
    auto_maintenance: dict[str, Any] | None = Field(None, exclude=True)


class Match(BaseModel):
    memory_key: str
    abandoned_name: str


class Abandoned(BaseModel):
    status: Literal["clear", "warning"]
    matches: list[Match] = []

    @model_validator(mode="after")
    def _named(self) -> Self:
        if self.status == "warning" and not self.matches:
            raise ValueError("a warning needs its matches")
        return self


class SoftFailure(BaseModel):
    """A successful call that did nothing."""

    status: Literal["error", "not_found", "duplicate_found", "preview", "dry_run", "awaiting_approval"]


class SearchLine(BaseModel):
    key: str
    similarity: FiniteFloat
    snippet: str


class AuditLine(BaseModel):
    action: str
    key: str | None = None


class Denial(BaseModel):
    permissionDecision: str
    permissionDecisionReason: str = ""


class HookOutput(BaseModel):
    hookSpecificOutput: Denial


class Context(BaseModel):
    additionalContext: str


class SessionOutput(BaseModel):
    hookSpecificOutput: Context
