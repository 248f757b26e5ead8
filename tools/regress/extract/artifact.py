"""Writes a cause as a version 1 artifact. Version 2 would need a replayed fix, and a failed case has none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from ..results import Json
from ..scenario import ASK, IGNORE, SCOPE, Planted
from .causes import Cause

MOST_MEMORIES = 500
_CAVEAT = "Cut down from a failed case of omh. It checks what one recall returns, and no answer."


@dataclass(frozen=True)
class Origin:
    system: str  # with its version
    suite: str
    case: str
    run: str
    run_started: datetime
    now: datetime


def artifact_for(cause: Cause, memories: Sequence[Planted], origin: Origin, retrieved: Sequence[str] = ()) -> Json:
    scenario, culprit, name = cause.scenario, [cause.culprit.id], f"{origin.suite} {origin.case}"
    source = {
        "kind": "checkpoint",
        "checkpointVersion": 1,
        "checkpointId": name[:240],
        "checkpointSource": "trace",
        "sourceId": origin.run[:240],
        "sourceCreatedAt": _time(origin.run_started),
        "index": 0,
    }
    notes = {"omh.system": origin.system, "omh.check": cause.check.name, SCOPE: scenario.scope}
    notes |= {ASK: str(scenario.k)} if scenario.depth else {}
    notes |= {IGNORE: " ".join(scenario.ignored)} if scenario.ignored else {}
    context = {"retrievedMemoryIds": list(retrieved), "loadedMemoryIds": list(retrieved)}
    return {
        "kind": "engram.memory-regression",
        "version": 1,
        "id": re.sub(r"[^\w.-]+", "-", name)[:240],
        "title": f"{name}: {cause.check.name}"[:240],
        "description": f"On {origin.system}, the case expected {cause.check.expected}"[:2_000],
        "createdAt": _time(origin.now),
        "provenance": {
            "generator": {"name": "engram", "contractVersion": 1},  # the format allows no other
            "source": source,
            "metadata": notes,
        },
        "fixture": {
            "memories": [_memory(each, memories, scenario.scope, origin.now) for each in memories],
            "input": {"userMessage": scenario.query, "history": []},
        },
        "evidence": {
            "basis": "recorded",
            "claim": "behavioral-observation",
            "causalClaim": False,
            "caveat": _CAVEAT,
            "recorded": {
                "evidence": "recorded",
                "answer": "",
                "runCount": 1,
                "memoryContext": {"source": "recorded-retrieval", "retrievalObserved": True, **context},
            },
        },
        "assertions": {
            "retrieval": {
                "mustRetrieve": culprit if cause.wanted else [],
                "mustNotRetrieve": [] if cause.wanted else culprit,
                "maxLoaded": min(scenario.depth or scenario.k, MOST_MEMORIES),
            },
            "answer": {"match": "case-insensitive-substring", "contains": [], "notContains": []},
        },
    }


def _memory(memory: Planted, kept: Sequence[Planted], scope: str, now: datetime) -> Json:
    item = memory.item
    handling = {
        "kind": item.kind if item.kind != "episode" else None,
        "effort": item.effort,
        "deadEnd": item.dead_end,
        "expiresInDays": item.expires_in_days,
        "remembered": memory.remembered or None,
        "retired": memory.retired if memory.retired != "superseded" else None,
    }
    how = {key: value for key, value in handling.items() if value is not None}
    optional = {
        "supersedes": [each.id for each in kept if each.successor == memory.id],
        "omh": how if item.scope == scope else {"scope": item.scope, **how},
    }
    return {
        "id": memory.id,
        "text": item.text,
        "importance": 0.5,
        "region": "hippocampus",
        "created_at": _time(now - timedelta(days=item.age_days)),
        "access_count": 0,
        "status": "superseded" if memory.retired else "active",
    } | {key: value for key, value in optional.items() if value}


def _time(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
