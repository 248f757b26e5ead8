"""Version 1 names memories by id. Like Engram, omh checks only the parts that it reads."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, Field, WithJsonSchema

from .. import javascript
from .rules import Open, entries, require, require_distinct


def _not_blank(text: str) -> str:
    require(javascript.trim(text), "must not be blank")
    return text


def _once_each(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(texts))


NotBlank = Annotated[str, AfterValidator(_not_blank), WithJsonSchema({"type": "string", "pattern": r"\S"})]
Texts = Annotated[list[NotBlank], entries(), AfterValidator(_once_each)]


class RetrievalAssertions(Open):
    mustRetrieve: Texts
    mustNotRetrieve: Texts
    maxLoaded: NotRequired[Annotated[int, Field(ge=0)]]


class AnswerAssertions(Open):
    contains: Texts
    notContains: Texts


class Assertions(Open):
    retrieval: RetrievalAssertions
    answer: AnswerAssertions


class Evidence(Open):
    caveat: NotBlank


class Artifact(Open):
    kind: Literal["engram.memory-regression"]
    version: Literal[1]
    id: NotBlank
    title: NotBlank
    createdAt: NotRequired[Any]
    provenance: NotRequired[Any]
    fixture: NotRequired[Any]
    evidence: Evidence
    assertions: Assertions


class Observation(Open):
    answer: str
    retrievedMemoryIds: Texts
    loadedMemoryIds: Texts


class Handling(Open, total=False):
    """How omh stores a memory, beyond what Engram's fields can say. `omh regress --from` writes it."""

    scope: NotBlank | None
    kind: Literal["episode", "preference", "knowledge", "article"]
    effort: Annotated[int, Field(ge=1, le=5)]
    deadEnd: NotBlank
    expiresInDays: float
    remembered: bool
    retired: Literal["deleted", "archived"]


class FixtureMemory(Open):
    id: NotBlank
    text: NotBlank
    status: NotRequired[Literal["active", "superseded"]]
    created_at: NotRequired[str]
    supersedes: NotRequired[Texts]
    omh: NotRequired[Handling]


class Input(Open):
    userMessage: NotBlank


def _fixture_memories(memories: list[FixtureMemory]) -> list[FixtureMemory]:
    require_distinct((each["id"] for each in memories), rule="has the id of an earlier memory")
    return memories


class Fixture(Open):
    memories: Annotated[list[FixtureMemory], entries(most=10_000), AfterValidator(_fixture_memories)]
    input: Input


class Provenance(Open, total=False):
    metadata: dict[str, str]


class Runnable(Open):
    """What a run on a system needs besides."""

    provenance: NotRequired[Provenance]
    fixture: Fixture
