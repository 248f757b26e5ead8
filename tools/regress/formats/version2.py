"""Version 2 names memories by selector, and runs a matrix of variants."""

from collections.abc import Sequence
from typing import Annotated, Literal, NotRequired

from pydantic import AfterValidator, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from ..javascript import loose, stringify
from .decision_run import Memories, Status, ValidMemory
from .replay import Fidelity, ValidResult, fidelity_of
from .rules import (
    AnswerText,
    Characters,
    Closed,
    Name,
    Paragraph,
    Phrase,
    Time,
    entries,
    inside,
    moment,
    require,
    require_among,
    require_distinct,
)

_REPEAT = "repeats an earlier entry, case and spacing aside"


class Selector(Closed, total=False):
    subject: Phrase
    status: Status
    valueContains: Phrase


def _selector(selector: Selector) -> Selector:
    require(selector, "needs at least one of subject, status and valueContains")
    return selector


ValidSelector = Annotated[Selector, AfterValidator(_selector)]
Selectors = Annotated[list[ValidSelector], entries(most=100)]
Phrases = Annotated[list[Phrase], entries(most=50)]


class LifecycleAssertions(Closed):
    mustSelect: Selectors
    mustNotSelect: Selectors
    mustLoad: Selectors
    mustNotLoad: Selectors


class AnswerAssertions(Closed):
    match: Literal["normalized-exact", "normalized-phrase-with-negation-guard"]
    equals: NotRequired[Phrase]
    contains: Phrases
    notContains: Phrases


class Assertions(Closed):
    lifecycle: LifecycleAssertions
    answer: AnswerAssertions


def _assertions(assertions: Assertions) -> Assertions:
    lifecycle, answer = assertions["lifecycle"], assertions["answer"]
    with inside("lifecycle"):
        _check_opposites("mustSelect", lifecycle["mustSelect"], "mustNotSelect", lifecycle["mustNotSelect"])
        _check_opposites("mustLoad", lifecycle["mustLoad"], "mustNotLoad", lifecycle["mustNotLoad"])
    with inside("answer"):
        _check_opposites("contains", answer["contains"], "notContains", answer["notContains"])
        exact = answer["match"] == "normalized-exact"
        require(exact == ("equals" in answer), "must be there exactly when match is normalized-exact", "equals")
    require(exact or any([*lifecycle.values(), answer["contains"], answer["notContains"]]), "needs an assertion")
    return assertions


def _check_opposites(name: str, required: Sequence[object], opposite: str, forbidden: Sequence[object]) -> None:
    require_distinct(map(loose, required), name, rule=_REPEAT)
    require_distinct(map(loose, forbidden), opposite, rule=_REPEAT)
    wanted = set(map(loose, required))
    for index, each in enumerate(forbidden):
        require(loose(each) not in wanted, f"is also in {name}", opposite, index)


class Paraphrase(Closed):
    type: Literal["query_paraphrase"]
    query: Annotated[str, Characters(most=100_000, trimmed=True)]


Substitution = TypedDict(
    "Substitution", {"type": Literal["entity_substitution"], "target": ValidSelector, "from": Phrase, "to": Phrase}
)
with_config(ConfigDict(extra="forbid"))(Substitution)


class Timestamps(Closed):
    type: Literal["timestamps"]
    target: ValidSelector
    createdAt: NotRequired[Time]
    updatedAt: NotRequired[Time]
    validFrom: NotRequired[Time]
    validTo: NotRequired[Time]


class ScoreMargin(Closed):
    type: Literal["score_margin"]
    leader: ValidSelector
    challenger: ValidSelector
    margin: Annotated[float, Field(ge=0)]


class Distractor(Closed):
    memory: ValidMemory
    score: float


class Distractors(Closed):
    type: Literal["distractors"]
    candidates: Annotated[list[Distractor], entries(1, 100)]


Perturbation = Paraphrase | Substitution | Timestamps | ScoreMargin | Distractors


def _perturbation(change: Perturbation) -> Perturbation:
    if change["type"] == "entity_substitution":
        require(loose(change["from"]) != loose(change["to"]), "must differ from `from`, case and spacing aside", "to")
    elif change["type"] == "timestamps":
        require(change.keys() - {"type", "target"}, "needs one of createdAt, updatedAt, validFrom and validTo")
        if "validFrom" in change and "validTo" in change:
            require(moment(change["validFrom"]) <= moment(change["validTo"]), "must not be before validFrom", "validTo")
    elif change["type"] == "score_margin":
        require(loose(change["leader"]) != loose(change["challenger"]), "must differ from the leader", "challenger")
    elif change["type"] == "distractors":
        ids = (each["memory"]["id"] for each in change["candidates"])
        require_distinct(ids, "candidates", rule="has the id of an earlier distractor")
    return change


ValidPerturbation = Annotated[Perturbation, Field(discriminator="type"), AfterValidator(_perturbation)]


class Variant(Closed):
    id: Name
    label: Name
    perturbations: Annotated[list[ValidPerturbation], entries(most=20)]


def _variants(variants: list[Variant]) -> list[Variant]:
    require(variants[0]["id"] == "source", 'must be "source" in the first variant', 0, "id")
    require(not variants[0]["perturbations"], "must be empty in the first variant", 0, "perturbations")
    for index, variant in enumerate(variants[1:], 1):
        require(variant["perturbations"], "needs at least one entry", index, "perturbations")
    require_distinct((each["id"] for each in variants), rule="has the id of an earlier variant")
    return variants


class Matrix(Closed):
    aggregation: Literal["all-variants"]
    variants: Annotated[list[Variant], entries(1, 101), AfterValidator(_variants)]


class SourceReplay(Closed):
    result: ValidResult
    fidelity: Fidelity


def _source_replay(replay: SourceReplay) -> SourceReplay:
    for key, due in fidelity_of(replay["result"]).items():
        rule = f"must be {stringify(due)}, which follows from sourceReplay.result"
        require(loose(replay["fidelity"].get(key)) == loose(due), rule, "fidelity", key)
    return replay


class Artifact(Closed):
    format: Literal["engram.memory-regression"]
    version: Literal[2]
    id: Name
    title: Name
    description: NotRequired[Paragraph]
    createdAt: Time
    sourceReplay: Annotated[SourceReplay, AfterValidator(_source_replay)]
    assertions: Annotated[Assertions, AfterValidator(_assertions)]
    matrix: Matrix


ObservedIds = Annotated[list[Name], entries(most=10_000)]


class Observation(Closed):
    variantId: Name
    memories: Memories
    selectedMemoryIds: ObservedIds
    loadedMemoryIds: ObservedIds
    forcedMemoryIds: NotRequired[Annotated[ObservedIds, Field(default_factory=list)]]
    answer: AnswerText


def _observation(seen: Observation) -> Observation:
    known = [each["id"] for each in seen["memories"]]
    for key in ("selectedMemoryIds", "loadedMemoryIds", "forcedMemoryIds"):
        require_distinct(map(loose, seen[key]), key, rule=_REPEAT)
        require_among(seen[key], known, "is not the id of one of `memories`", key)
    selected, loaded, forced = seen["selectedMemoryIds"], seen["loadedMemoryIds"], seen["forcedMemoryIds"]
    require_among(forced, loaded, "is forced, so it must be loaded", "forcedMemoryIds")
    require_among(loaded, selected + forced, "is loaded, but neither selected nor forced", "loadedMemoryIds")
    return seen


def _observations(observations: list[Observation]) -> list[Observation]:
    require_distinct((each["variantId"] for each in observations), rule="is a second observation of its variant")
    return observations


ValidObservation = Annotated[Observation, AfterValidator(_observation)]
Observations = Annotated[list[ValidObservation], entries(most=101), AfterValidator(_observations)]
