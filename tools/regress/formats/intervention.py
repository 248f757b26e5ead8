"""An intervention: the fix that a replay tries."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, Field

from .decision_run import Status, ValidMemory
from .rules import Closed, String, Time, entries, inside, require, require_distinct

_RANGES = {"limit": (1, 10_000), "score_threshold": (0, 1), "recency_weight": (0, 10)}


class _Operation(Closed):
    id: String
    reason: String


class SetStatus(_Operation):
    type: Literal["memory_status"]
    memoryId: String
    status: Status
    supersededByMemoryId: NotRequired[String]


class Upsert(_Operation):
    type: Literal["memory_upsert"]
    memory: ValidMemory


class Replace(_Operation):
    type: Literal["memory_replace"]
    memoryId: String
    replacement: ValidMemory


class Restore(_Operation):
    type: Literal["memory_restore"]
    memoryId: String


class PolicyRule(_Operation):
    type: Literal["policy_rule"]
    rule: Literal["prefer_latest_active_for_subject", "exclude_superseded", "exclude_expired", "deduplicate_subjects"]
    enabled: bool


class RetrievalParameter(_Operation):
    type: Literal["retrieval_parameter"]
    parameter: Literal["limit", "score_threshold", "recency_weight"]
    value: float


class ContextOverride(_Operation):
    type: Literal["context_override"]
    action: Literal["include", "exclude"]
    memoryId: String


Operation = SetStatus | Upsert | Replace | Restore | PolicyRule | RetrievalParameter | ContextOverride


class MemoryPrecondition(Closed):
    memoryId: String
    status: NotRequired[Status]
    content: NotRequired[Any]


class Preconditions(Closed, total=False):
    policyFingerprint: String
    memories: Annotated[list[MemoryPrecondition], entries(most=100)]


class Intervention(Closed):
    format: Literal["engram.memory-intervention"]
    version: Literal[2]
    id: String
    targetRunId: String
    baselineFingerprint: NotRequired[String]
    preconditions: NotRequired[Preconditions]
    label: String
    rationale: String
    operations: Annotated[list[Annotated[Operation, Field(discriminator="type")]], entries(1, 100)]
    createdAt: Time


def _intervention(intervention: Intervention) -> Intervention:
    operations = intervention["operations"]
    require_distinct((each["id"] for each in operations), "operations", rule="has the id of an earlier operation")
    taken: set[tuple[str, str]] = set()
    for index, operation in enumerate(operations):
        with inside("operations", index):
            _check_values(operation)
            for target in _targets(operation):
                require(target not in taken, "changes the {} {!r}, as an earlier operation does".format(*target))
                taken.add(target)
    return intervention


def _check_values(operation: Operation) -> None:
    if operation["type"] == "memory_status" and (successor := operation.get("supersededByMemoryId")):
        require(operation["status"] == "superseded", "needs the status superseded", "supersededByMemoryId")
        require(successor != operation["memoryId"], "must name another memory", "supersededByMemoryId")
    if operation["type"] == "retrieval_parameter":
        (least, most), value = _RANGES[operation["parameter"]], operation["value"]
        require(least <= value <= most, f"must be from {least} to {most}", "value")
        require(operation["parameter"] != "limit" or value == int(value), "must be a whole number", "value")


def _targets(operation: Operation) -> Iterator[tuple[str, str]]:
    if operation["type"] == "policy_rule":
        yield "rule", operation["rule"]
    elif operation["type"] == "retrieval_parameter":
        yield "parameter", operation["parameter"]
    elif operation["type"] == "context_override":
        yield "context of", operation["memoryId"]
    elif operation["type"] == "memory_upsert":
        yield "new memory", operation["memory"]["id"]
    else:
        yield "state of", operation["memoryId"]
        if operation["type"] == "memory_replace":
            yield "new memory", operation["replacement"]["id"]


ValidIntervention = Annotated[Intervention, AfterValidator(_intervention)]
