"""Turns a variant into a scenario for a memory system: what to store, what to retire and what to ask."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from omh_lib.instances.memory import Capability, Item
from omh_lib.run.oracle import Retirement

from .formats import version1, version2
from .formats.decision_run import DecisionRun, Memory, with_embedded
from .formats.rules import Broken, checked, moment, require
from .matcher import as_text
from .perturbations import variant_source
from .reader import Artifact
from .results import variant_ids
from .slips import FORBIDDEN, foreign_ids
from .system_findings import assertions_of

# Keys of version 1's provenance.metadata.
SCOPE, ASK, IGNORE = "omh.scope", "omh.ask", "omh.ignore"

_DEFAULT_HITS = 5
_HALF_CHARACTER = "holds half of a character (an escape from \\ud800 to \\udfff), which no system can store"
_DAY = 86_400
_RETIREMENTS: dict[str, Retirement] = {
    "superseded": "superseded",
    "quarantined": "archived",
    "expired": "archived",
    "deleted": "deleted",
}


@dataclass(frozen=True)
class Planted:
    id: str
    item: Item
    remembered: bool = False  # through `remember`, not `load`
    retired: Retirement | None = None
    successor: str | None = None
    declared: Memory | None = None  # version 2's own record of it


@dataclass(frozen=True)
class Scenario:
    memories: tuple[Planted, ...]
    query: str
    question: str  # for the agent
    scope: str
    k: int
    depth: int | None = None  # only so many hits count
    ignored: tuple[str, ...] = ()  # hits that the system marks so don't count: "weak", "outdated"

    @property
    def needs(self) -> frozenset[Capability]:
        apart = any(each.item.scope != self.scope for each in self.memories)
        needed = {Capability.SCOPES: apart, Capability.WEAK_BAND: "weak" in self.ignored}
        return frozenset(capability for capability, is_needed in needed.items() if is_needed)


def scenario_of(artifact: Artifact, number: int, scope: str) -> Scenario:
    """The scenario of one variant. `scope` is for a file that names none. Raises Broken."""
    return _version1(artifact, scope) if artifact["version"] == 1 else _version2(artifact, number, scope)


def require_playable(artifact: Artifact) -> None:
    """Raises Broken for what would otherwise end a run that holds other files too."""
    require(not re.search("[\ud800-\udfff]", json.dumps(artifact, ensure_ascii=False)), _HALF_CHARACTER)
    for number in range(len(variant_ids(artifact))):
        scenario_of(artifact, number, "any")
        assertions_of(artifact, number)
    if artifact["version"] == 1 and (foreign := foreign_ids(artifact)):
        raise Broken(f"has {foreign[0]!r}, which the fixture lacks, so no system could fail it", *FORBIDDEN)


def _version1(artifact: version1.Artifact, fresh: str) -> Scenario:
    runnable: version1.Runnable = checked(version1.Runnable, artifact)
    notes, fixture = runnable.get("provenance", {}).get("metadata", {}), runnable["fixture"]
    scope, question = notes.get(SCOPE) or fresh, fixture["input"]["userMessage"]
    asked, most = notes.get(ASK), artifact["assertions"]["retrieval"].get("maxLoaded")
    counted = asked is None or re.fullmatch("[1-9][0-9]{0,3}", asked)
    require(counted, 'must be a number of hits, such as "5"', "provenance", "metadata", ASK)
    return Scenario(
        tuple(_fixture_memories(fixture["memories"], scope, _lenient_time(artifact.get("createdAt")))),
        query=question,
        question=question,
        scope=scope,
        k=int(asked) if asked else most or _DEFAULT_HITS,
        depth=most if asked else None,
        ignored=tuple(mark for mark in ("weak", "outdated") if mark in notes.get(IGNORE, "")),
    )


def _fixture_memories(memories: list[version1.FixtureMemory], scope: str, now: datetime | None) -> Iterator[Planted]:
    successors = {old: each["id"] for each in memories for old in each.get("supersedes", ())}
    ages = _ages([_lenient_time(each.get("created_at")) for each in memories], now)
    for memory, age in zip(memories, ages, strict=True):
        how = memory.get("omh", {})
        home, kind = how.get("scope", scope), how.get("kind", "episode")
        item = Item(memory["text"], home, kind, age, how.get("effort"), how.get("deadEnd"), how.get("expiresInDays"))
        retired = how.get("retired") or _RETIREMENTS.get(memory.get("status", ""))
        yield Planted(memory["id"], item, how.get("remembered", False), retired, successors.get(memory["id"]))


def _version2(artifact: version2.Artifact, number: int, scope: str) -> Scenario:
    run = variant_source(artifact, number)
    retrieval = run["retrieval"]
    k = retrieval.get("limit") or len(retrieval["selectedIds"]) or _DEFAULT_HITS
    return Scenario(tuple(_run_memories(run, scope)), retrieval["query"] or run["input"], run["input"], scope, k)


def _run_memories(run: DecisionRun, scope: str) -> Iterator[Planted]:
    memories = with_embedded(run, "before")
    successors = {old: each["id"] for each in memories for old in each.get("supersedes", ())}
    ages = _ages(list(map(_last_written, memories)), moment(run["startedAt"]))
    for memory, age in zip(memories, ages, strict=True):
        yield Planted(
            memory["id"],
            Item(as_text(memory["content"]), scope, age_days=age),
            retired=_RETIREMENTS.get(memory["status"]),
            successor=memory.get("supersededBy") or successors.get(memory["id"]),
            declared=memory,
        )


def _last_written(memory: Memory) -> datetime | None:
    time = memory.get("updatedAt") or memory.get("createdAt") or memory.get("validFrom")
    return moment(time) if time else None


def _lenient_time(time: object) -> datetime | None:
    try:
        found = datetime.fromisoformat(str(time))
    except ValueError:
        return None
    return found if found.tzinfo else found.replace(tzinfo=UTC)


def _ages(times: list[datetime | None], incident: datetime | None) -> list[float]:
    """As they were at the incident, so that a file doesn't grow stale."""
    now = max(filter(None, [incident, *times]), default=None)
    return [(now - time).total_seconds() / _DAY if now and time else 0 for time in times]
