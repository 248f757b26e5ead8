"""What a variant makes of the recorded run and of the assertions. Each function raises Broken."""

import copy
from collections.abc import Collection
from typing import Any

from . import javascript
from .formats import version2
from .formats.decision_run import Candidate, DecisionRun, Memory, ValidRun, copies, known_ids
from .formats.rules import Broken, checked, inside, require
from .matcher import matches

_LONGEST = 200_000  # twenty substitutions in a row can multiply a text's length without end
_TEXTS = ("subject", "valueContains", "equals", "contains", "notContains", "value", "values", "forbidden")


def variant_assertions(artifact: version2.Artifact, number: int) -> version2.Assertions:
    assertions: version2.Assertions = rewritten(artifact["assertions"], artifact, number)
    return assertions


def rewritten(assertions: Any, artifact: version2.Artifact, number: int) -> Any:
    """Applies the substitutions, which change the texts of all assertions, whatever their target."""
    for index, change in enumerate(artifact["matrix"]["variants"][number]["perturbations"]):
        if change["type"] == "entity_substitution":
            with inside("matrix", "variants", number, "perturbations", index):
                assertions = _substituted(assertions, change, _TEXTS)
    return assertions


def _substituted(value: Any, change: version2.Substitution, only: Collection[str] | None = None) -> Any:
    """Substitutes in every string of the value, or only in those under these keys."""
    if isinstance(value, dict):
        return {key: _substituted(each, change, None if key in (only or ()) else only) for key, each in value.items()}
    if isinstance(value, list):
        return [_substituted(each, change, only) for each in value]
    if only or not isinstance(value, str):
        return value
    try:
        return javascript.replace(value, change["from"], change["to"], longest=_LONGEST)
    except OverflowError:
        raise Broken(f"makes a text of more than {_LONGEST:,} characters") from None


def variant_source(artifact: version2.Artifact, number: int) -> DecisionRun:
    variant, run = artifact["matrix"]["variants"][number], copy.deepcopy(artifact["sourceReplay"]["result"]["source"])
    for index, change in enumerate(variant["perturbations"]):
        with inside("matrix", "variants", number, "perturbations", index):
            before = javascript.loose(run)
            _apply(change, run)
            require(javascript.loose(run) != before, "changes nothing in the run, case and spacing aside")
    run["id"] += f"-regression-{variant['id']}"
    marks = {"regressionVariantId": variant["id"], "perturbationCount": len(variant["perturbations"])}
    run["metadata"] = run.get("metadata", {}) | marks
    for rank, candidate in enumerate(run["retrieval"]["candidates"], 1):
        candidate["rank"], candidate["evidence"] = rank, "simulated"
    try:
        valid: DecisionRun = checked(ValidRun, run)
    except Broken as broken:
        raise Broken(f"makes a run that is not valid ({broken})", "matrix", "variants", number) from None
    return valid


def _apply(change: version2.Perturbation, run: DecisionRun) -> None:
    if change["type"] == "query_paraphrase":
        run["input"] = run["retrieval"]["query"] = change["query"]
    elif change["type"] == "entity_substitution":
        for memory in _targets(change["target"], run):
            memory.update(
                _substituted({k: v for k, v in memory.items() if k in ("subject", "content", "value")}, change)
            )
    elif change["type"] == "timestamps":
        times: Any = {key: time for key, time in change.items() if key not in ("type", "target")}
        for memory in _targets(change["target"], run):
            memory.update(times)
    elif change["type"] == "score_margin":
        leader, challenger = (_candidate(change[role], role, run) for role in ("leader", "challenger"))
        require(leader is not challenger, "matches the same candidate as the leader", "challenger")
        leader["score"] = max(leader.get("score", 0), challenger.get("score", 0))
        challenger["score"] = leader["score"] - change["margin"]
        leader["evidence"] = challenger["evidence"] = "simulated"
    else:
        _add_distractors(change, run)


def _targets(selector: version2.Selector, run: DecisionRun) -> list[Memory]:
    """The copies of one memory, marked as changed."""
    found = [each for each in copies(run) if matches(selector, each)]
    _require_one(sorted({each["id"] for each in found}), "memory", "target")
    for memory in found:
        memory["evidence"] = "simulated"
    return found


def _candidate(selector: version2.Selector, role: str, run: DecisionRun) -> Candidate:
    before = {each["id"]: each for each in run["memoryState"]["before"]}
    found = [
        candidate
        for candidate in run["retrieval"]["candidates"]
        if (memory := candidate.get("memory") or before.get(candidate["memoryId"])) and matches(selector, memory)
    ]
    _require_one([each["memoryId"] for each in found], "candidate", role)
    return found[0]


def _require_one(ids: list[str], kind: str, key: str) -> None:
    require(len(ids) == 1, f"must match exactly one {kind}, but matches {', '.join(ids[:5]) or 'none'}", key)


def _add_distractors(change: version2.Distractors, run: DecisionRun) -> None:
    known = known_ids(run)
    for index, distractor in enumerate(change["candidates"]):
        memory = distractor["memory"].copy()
        memory["evidence"] = "simulated"
        require(memory["id"] not in known, "is already an id in the run", "candidates", index, "memory", "id")
        run["memoryState"]["before"].append(memory.copy())
        run["memoryState"]["after"].append(memory.copy())
        run["retrieval"]["candidates"].append(
            Candidate(
                memoryId=memory["id"],
                memory=memory,
                score=distractor["score"],
                eligible=True,
                selected=False,
                loaded=False,
                evidence="simulated",
            )
        )
