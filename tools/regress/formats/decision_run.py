"""A memory, and a decision run: one turn of an agent, from its memories to its answer."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, Field

from .rules import (
    AnswerText,
    Characters,
    Closed,
    Ids,
    String,
    Time,
    entries,
    moment,
    require,
    require_among,
    require_distinct,
)

Status = Literal["active", "superseded", "quarantined", "expired", "deleted", "unknown"]
Level = Literal["observed", "mapped", "derived", "simulated", "unavailable"]
Stage = Literal["memory_state", "retrieval", "selection", "active_context", "answer"]


class Owner(Closed):
    type: Literal["user", "agent", "tenant", "session", "shared"]
    id: String


class Memory(Closed):
    id: String
    content: Any
    subject: NotRequired[String]
    value: NotRequired[Any]
    status: Status
    tier: Literal["working", "episodic", "semantic", "procedural", "unknown"]
    scope: Literal["user", "agent", "run", "shared", "unknown"]
    owner: NotRequired[Owner]
    provider: NotRequired[String]
    storeId: NotRequired[String]
    namespace: NotRequired[String]
    createdAt: NotRequired[Time]
    updatedAt: NotRequired[Time]
    validFrom: NotRequired[Time]
    validTo: NotRequired[Time]
    supersedes: NotRequired[Ids]
    supersededBy: NotRequired[String]
    metadata: NotRequired[dict[str, Any]]
    evidence: Level


def _memory(memory: Memory) -> Memory:
    require(memory["id"] not in memory.get("supersedes", ()), "must not name the memory itself", "supersedes")
    require(memory["id"] != memory.get("supersededBy"), "must not name the memory itself", "supersededBy")
    return memory


def _memories(memories: list[Memory]) -> list[Memory]:
    require_distinct((each["id"] for each in memories), rule="has the id of an earlier memory")
    return memories


ValidMemory = Annotated[Memory, AfterValidator(_memory)]
Memories = Annotated[list[ValidMemory], entries(most=10_000), AfterValidator(_memories)]


class MemoryState(Closed):
    before: Memories
    after: Memories


class Candidate(Closed):
    memoryId: String
    memory: NotRequired[ValidMemory]
    rank: NotRequired[Annotated[int, Field(ge=1)]]
    score: NotRequired[float]
    scoreComponents: NotRequired[dict[str, float]]
    eligible: bool
    selected: bool
    loaded: bool
    filterReason: NotRequired[String]
    evidence: Level


class Corpus(Closed, total=False):
    id: String
    version: String
    fingerprint: String


class Policy(Closed):
    id: String
    version: NotRequired[String]
    fingerprint: NotRequired[String]
    configuration: NotRequired[dict[str, Any]]
    corpus: NotRequired[Corpus]
    evidence: Level


class Retrieval(Closed):
    query: Annotated[str, Characters(0, 100_000)]
    limit: NotRequired[Annotated[int, Field(ge=1)]]
    candidates: Annotated[list[Candidate], entries(most=10_000)]
    selectedIds: Ids
    policy: Policy


class Context(Closed):
    loadedIds: Ids
    orderedIds: Ids
    truncatedIds: Ids
    forcedIds: Ids
    tokenCount: NotRequired[Annotated[int, Field(ge=0)]]
    tokenBudget: NotRequired[Annotated[int, Field(ge=0)]]
    evidence: Level


class Provider(Closed):
    id: String
    model: NotRequired[String]


class Answer(Closed):
    content: AnswerText
    provider: Provider
    evidence: Level


class Coverage(Closed):
    memory_state: Level
    retrieval: Level
    selection: Level
    active_context: Level
    answer: Level


class DecisionRun(Closed):
    format: Literal["engram.memory-decision-run"]
    version: Literal[3]
    id: String
    traceId: String
    turnId: String
    sessionId: NotRequired[String]
    projectId: NotRequired[String]
    userId: NotRequired[String]
    startedAt: Time
    completedAt: Time
    input: Annotated[str, Characters(most=100_000)]
    memoryState: MemoryState
    retrieval: Retrieval
    context: Context
    answer: Answer
    evidenceCoverage: Coverage
    metadata: NotRequired[dict[str, Any]]


def embedded(run: DecisionRun) -> list[Memory]:
    return [each["memory"] for each in run["retrieval"]["candidates"] if "memory" in each]


def copies(run: DecisionRun) -> list[Memory]:
    """Every memory, as often as the run holds it."""
    return [*run["memoryState"]["before"], *run["memoryState"]["after"], *embedded(run)]


def with_embedded(run: DecisionRun, state: Literal["before", "after"]) -> list[Memory]:
    memories = run["memoryState"][state]
    ids = {each["id"] for each in memories}
    return memories + [each for each in embedded(run) if each["id"] not in ids]


def known_ids(run: DecisionRun) -> set[str]:
    return {each["id"] for each in copies(run)} | {each["memoryId"] for each in run["retrieval"]["candidates"]}


def _run(run: DecisionRun) -> DecisionRun:
    require(moment(run["startedAt"]) <= moment(run["completedAt"]), "must not be before startedAt", "completedAt")
    for check in (_check_retrieval, _check_context, _check_owners, _check_coverage):
        check(run)
    return run


def _check_retrieval(run: DecisionRun) -> None:
    candidates, selected = run["retrieval"]["candidates"], run["retrieval"]["selectedIds"]
    place = ("retrieval", "candidates")
    require_distinct((each["memoryId"] for each in candidates), *place, rule="has the id of an earlier candidate")
    chosen, loaded = set(selected), set(run["context"]["loadedIds"])
    for index, each in enumerate(candidates):
        name = each["memoryId"]
        require("memory" not in each or each["memory"]["id"] == name, "must be memoryId", *place, index, "memory", "id")
        require(each["selected"] == (name in chosen), "must agree with selectedIds", *place, index, "selected")
        require(each["loaded"] == (name in loaded), "must agree with context.loadedIds", *place, index, "loaded")
    eligible = (each["memoryId"] for each in candidates if each["eligible"])
    require_among(selected, eligible, "is not an eligible candidate", "retrieval", "selectedIds")
    limit = run["retrieval"].get("limit", len(selected))
    require(len(selected) <= limit, f"has more ids than the limit of {limit}", "retrieval", "selectedIds")


def _check_context(run: DecisionRun) -> None:
    context, selected = run["context"], set(run["retrieval"]["selectedIds"])
    loaded, forced = set(context["loadedIds"]), context["forcedIds"]
    for key in ("loadedIds", "truncatedIds"):
        require_among(context[key], known_ids(run), "is no memory of this run", "context", key)
    require_among(context["loadedIds"], [*selected, *forced], "is neither selected nor forced", "context", "loadedIds")
    require_among(forced, loaded - selected, "must be loaded and not selected", "context", "forcedIds")
    require(set(context["orderedIds"]) == loaded, "must hold the same ids as loadedIds", "context", "orderedIds")
    if run["evidenceCoverage"]["active_context"] != "unavailable":
        rule = "must hold the ids that are selected and not loaded"
        require(set(context["truncatedIds"]) == selected - loaded, rule, "context", "truncatedIds")
    count = context.get("tokenCount", 0)
    require(count <= context.get("tokenBudget", count), "must not exceed tokenBudget", "context", "tokenCount")


def _placed(run: DecisionRun) -> Iterator[tuple[Memory, tuple[str | int, ...]]]:
    for state in ("before", "after"):
        yield from ((each, ("memoryState", state, index)) for index, each in enumerate(run["memoryState"][state]))
    for index, candidate in enumerate(run["retrieval"]["candidates"]):
        if "memory" in candidate:
            yield candidate["memory"], ("retrieval", "candidates", index, "memory")


def _check_owners(run: DecisionRun) -> None:
    owners: dict[str, Owner] = {}
    for memory, path in _placed(run):
        if owner := memory.get("owner"):
            foreign = owner["type"] == "user" and owner["id"] != run.get("userId", owner["id"])
            require(not foreign, "must be the run's userId", *path, "owner", "id")
            require(owners.setdefault(memory["id"], owner) == owner, "differs in another copy", *path, "owner")


def _check_coverage(run: DecisionRun) -> None:
    retrieval, context, coverage = run["retrieval"], run["context"], run["evidenceCoverage"]
    memories = run["memoryState"]["before"] + run["memoryState"]["after"]
    # For each stage: how the things that it holds are marked, and what it lists.
    held: dict[Stage, tuple[list[Level], object]] = {
        "memory_state": ([each["evidence"] for each in memories], memories),
        "retrieval": ([each["evidence"] for each in retrieval["candidates"]], retrieval["candidates"]),
        "selection": ([], retrieval["selectedIds"]),
        "active_context": ([context["evidence"]], context["loadedIds"] + context["truncatedIds"]),
        "answer": ([run["answer"]["evidence"]], []),
    }
    for stage, (marks, listed) in held.items():
        if coverage[stage] == "unavailable":
            rule = "is unavailable, so that stage must be empty and marked unavailable"
            require(not listed and set(marks) <= {"unavailable"}, rule, "evidenceCoverage", stage)
        else:
            rule = "is available, so nothing in that stage may be marked unavailable"
            require("unavailable" not in marks, rule, "evidenceCoverage", stage)
    # The policy serves two stages, so it is held to them only where they agree.
    gone = {coverage["retrieval"] == "unavailable", coverage["selection"] == "unavailable"}
    rule = "must be unavailable exactly when retrieval and selection are"
    require((retrieval["policy"]["evidence"] == "unavailable") in gone, rule, "retrieval", "policy", "evidence")


ValidRun = Annotated[DecisionRun, AfterValidator(_run)]
