"""A replay's result: the incident as recorded, replayed as it was, and replayed with the fix."""

from typing import Annotated, Literal, NotRequired, get_args

from pydantic import AfterValidator, Field

from .decision_run import Coverage, Stage, ValidRun
from .intervention import ValidIntervention
from .rules import AnswerText, Closed, One, Paragraph, String, entries, inside, require, require_among, require_distinct

ReplayLevel = Literal["context", "policy", "provider", "agent", "robustness"]
Strings = Annotated[list[String], entries()]


class Executor(Closed):
    id: String
    version: String
    deterministic: bool


class Capabilities(Closed):
    levels: Annotated[list[ReplayLevel], entries(1)]
    deterministic: bool
    reusesRecordedCandidates: bool
    rerunsCandidateGeneration: bool
    rerunsEligibility: bool
    rerunsRanking: bool
    rerunsSelection: bool
    rerunsContextAssembly: bool
    rerunsGeneration: bool
    supportsPolicyInterventions: bool
    supportsStateInterventions: bool
    supportsRepeatedRuns: bool


class StageDiff(Closed):
    stage: Stage
    comparable: bool
    changed: bool
    summary: String
    baselineMemoryIds: Strings
    treatmentMemoryIds: Strings


class Diff(Closed):
    format: Literal["engram.memory-decision-diff"]
    version: One
    baselineRunId: String
    treatmentRunId: String
    status: Literal["none", "found", "indeterminate"]
    stages: Annotated[list[StageDiff], entries(5, 5)]
    earliestDivergence: NotRequired[Stage]
    firstIncomparableStage: NotRequired[Stage]
    answerChanged: bool


class Reproduction(Closed):
    reproduced: bool
    observedAnswer: AnswerText
    replayedAnswer: AnswerText


class ExactAnswer(Closed):
    type: Literal["exact"]
    value: String
    caseSensitive: NotRequired[bool]


class AnswerHolds(Closed):
    type: Literal["contains_all"]
    values: Annotated[list[String], entries(1, 100)]
    forbidden: NotRequired[Annotated[list[String], entries(most=100)]]
    caseSensitive: NotRequired[bool]


class Verification(Closed):
    passed: bool
    assertion: NotRequired[Annotated[ExactAnswer | AnswerHolds, Field(discriminator="type")]]
    failures: Strings
    expectedAnswerFragments: Strings
    matchedAnswerFragments: Strings


class ReplayResult(Closed):
    format: Literal["engram.memory-policy-replay"]
    version: One
    level: ReplayLevel
    executor: Executor
    capabilities: Capabilities
    intervention: ValidIntervention
    source: ValidRun
    baseline: ValidRun
    treatment: ValidRun
    diff: Diff
    reproduction: Reproduction
    verification: Verification
    caveat: String


class Fidelity(Closed):
    basis: Literal["declared-replay-capabilities"]
    level: Literal["exact", "controlled", "partial"]
    deterministic: bool
    candidateSet: Literal["regenerated", "recorded", "unknown"]
    answerGeneration: Literal["rerun", "recorded-output"]
    repeatedRuns: bool
    evidenceCoverage: Coverage
    caveats: Annotated[list[Paragraph], entries(1)]


def fidelity_of(result: ReplayResult) -> Fidelity:
    can = result["capabilities"]
    deterministic = can["deterministic"] and result["executor"]["deterministic"]
    reruns = can["rerunsEligibility"] and can["rerunsRanking"] and can["rerunsSelection"]
    regenerated, recorded = can["rerunsCandidateGeneration"], can["reusesRecordedCandidates"]
    controlled = deterministic and reruns and can["rerunsContextAssembly"] and (regenerated or recorded)
    exact = controlled and regenerated and can["rerunsGeneration"]
    return {
        "basis": "declared-replay-capabilities",
        "level": "exact" if exact else "controlled" if controlled else "partial",
        "deterministic": deterministic,
        "candidateSet": "regenerated" if regenerated else "recorded" if recorded else "unknown",
        "answerGeneration": "rerun" if can["rerunsGeneration"] else "recorded-output",
        "repeatedRuns": can["supportsRepeatedRuns"],
        "evidenceCoverage": result["treatment"]["evidenceCoverage"],
        "caveats": [result["caveat"]],
    }


def _result(result: ReplayResult) -> ReplayResult:
    can = result["capabilities"]
    require_distinct(can["levels"], "capabilities", "levels")
    require(result["level"] in can["levels"], "must be one of capabilities.levels", "level")
    both = can["reusesRecordedCandidates"] and can["rerunsCandidateGeneration"]
    require(not both, "can't both reuse recorded candidates and rerun their generation", "capabilities")
    _check_runs(result)
    with inside("diff"):
        _check_diff(result["diff"])
    _check_outcome(result)
    return result


def _check_runs(result: ReplayResult) -> None:
    source, executor, provider = result["source"], result["executor"], result["baseline"]["answer"]["provider"]
    for replay in ("baseline", "treatment"):
        for key in ("traceId", "turnId", "sessionId", "projectId", "userId"):
            require(result[replay].get(key) == source.get(key), "must be the same as the source's", replay, key)
    same = provider["id"] == executor["id"] and provider.get("model", executor["version"]) == executor["version"]
    require(same, "must be the executor: its id, and its version as the model", "baseline", "answer", "provider")
    aimed = result["intervention"]["targetRunId"] == source["id"]
    require(aimed, "must be the source's id", "intervention", "targetRunId")


def _check_diff(diff: Diff) -> None:
    rule = f"repeats a stage: each of {', '.join(get_args(Stage))} needs one entry"
    require_distinct((each["stage"] for each in diff["stages"]), "stages", rule=rule)
    for index, stage in enumerate(diff["stages"]):
        require(
            stage["comparable"] or not stage["changed"], "is not comparable, so it can't be changed", "stages", index
        )
    for status, key in (("found", "earliestDivergence"), ("indeterminate", "firstIncomparableStage")):
        require((diff["status"] == status) == (key in diff), f"must be there exactly when the status is {status}", key)


def _check_outcome(result: ReplayResult) -> None:
    reproduction, verification = result["reproduction"], result["verification"]
    observed, replayed = result["source"]["answer"]["content"], result["baseline"]["answer"]["content"]
    with inside("reproduction"):
        require(reproduction["observedAnswer"] == observed, "must be the source's answer", "observedAnswer")
        require(reproduction["replayedAnswer"] == replayed, "must be the baseline's answer", "replayedAnswer")
        require(observed == replayed or not reproduction["reproduced"], "is true, but the answers differ", "reproduced")
    with inside("verification"):
        earned = reproduction["reproduced"] and not verification["failures"]
        require(earned or not verification["passed"], "needs a reproduced answer and no failures", "passed")
        matched, expected = verification["matchedAnswerFragments"], verification["expectedAnswerFragments"]
        require_among(matched, expected, "is not an expected fragment", "matchedAnswerFragments")


ValidResult = Annotated[ReplayResult, AfterValidator(_result)]
