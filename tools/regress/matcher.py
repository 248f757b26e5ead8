"""Judges an observation: one finding for each assertion, in Engram's order and words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from . import words
from .formats import version1, version2
from .formats.decision_run import Memory
from .javascript import stringify


@dataclass(frozen=True)
class Finding:
    category: str
    assertion: str
    index: int
    passed: bool | None  # None: it couldn't be checked
    expected: Any
    observed: Any
    message: str

    @property
    def id(self) -> str:
        return f"{self.category}.{self.assertion}:{self.index}"


def matches(selector: version2.Selector, memory: Memory) -> bool:
    if "status" in selector and selector["status"] != memory["status"]:
        return False
    if "subject" in selector and words.tokens(selector["subject"]) != words.tokens(memory.get("subject", "")):
        return False
    if "valueContains" not in selector:
        return True
    return "value" in memory and words.occurs(selector["valueContains"], as_text(memory["value"]))


def as_text(value: object) -> str:
    return value if isinstance(value, str) else stringify(value)


def judge_version1(assertions: version1.Assertions, seen: version1.Observation) -> Iterator[Finding]:
    retrieval, retrieved, answer = assertions["retrieval"], seen["retrievedMemoryIds"], seen["answer"]
    for index, name in enumerate(retrieval["mustRetrieve"]):
        message = f'retrieved required memory "{name}"'
        yield Finding("retrieval", "mustRetrieve", index, name in retrieved, name, retrieved, message)
    for index, name in enumerate(retrieval["mustNotRetrieve"]):
        message = f'did not retrieve forbidden memory "{name}"'
        yield Finding("retrieval", "mustNotRetrieve", index, name not in retrieved, name, retrieved, message)
    if (most := retrieval.get("maxLoaded")) is not None:
        count = len(seen["loadedMemoryIds"])
        yield Finding("context", "maxLoaded", 0, count <= most, most, count, f"loaded at most {most} memories")
    for key, verb, wanted in (("contains", "contains", True), ("notContains", "omits", False)):
        for index, text in enumerate(assertions["answer"]["contains" if wanted else "notContains"]):
            passed = (text.lower() in answer.lower()) == wanted
            yield Finding("answer", key, index, passed, text, answer, f'answer {verb} "{text}"')


def judge_version2(assertions: version2.Assertions, seen: version2.Observation) -> Iterator[Finding]:
    """The assertions are the variant's own, with its substitutions made."""
    memories, lifecycle = {each["id"]: each for each in seen["memories"]}, assertions["lifecycle"]
    for key, selectors, stage, ids, wanted in (
        ("mustSelect", lifecycle["mustSelect"], "selected", seen["selectedMemoryIds"], 1),
        ("mustNotSelect", lifecycle["mustNotSelect"], "selected", seen["selectedMemoryIds"], 0),
        ("mustLoad", lifecycle["mustLoad"], "loaded", seen["loadedMemoryIds"], 1),
        ("mustNotLoad", lifecycle["mustNotLoad"], "loaded", seen["loadedMemoryIds"], 0),
    ):
        for index, selector in enumerate(selectors):
            found = [each for each in ids if matches(selector, memories[each])]
            passed = len(found) == wanted
            said = "matched among" if passed == bool(wanted) else "absent among" if passed else "absent from"
            message = f"Semantic memory selector was {said} {stage} memories."
            yield Finding("lifecycle", key, index, passed, selector, found, message)
    yield from _judge_answer(assertions["answer"], seen["answer"])


def _judge_answer(assertions: version2.AnswerAssertions, answer: str) -> Iterator[Finding]:
    if (expected := assertions.get("equals")) is not None:
        passed = words.tokens(answer) == words.tokens(expected)
        message = f'Answer {"equals" if passed else "does not equal"} "{expected}" after normalization.'
        yield Finding("answer", "equals", 0, passed, expected, answer, message)
    for index, phrase in enumerate(assertions["contains"]):
        passed = words.affirmed(phrase, answer)
        message = f'Answer {"contains" if passed else "does not contain"} an affirmed match for "{phrase}".'
        yield Finding("answer", "contains", index, passed, phrase, answer, message)
    for index, phrase in enumerate(assertions["notContains"]):
        passed = not words.occurs(phrase, answer)
        message = f'Answer {"omits" if passed else "contains"} forbidden text "{phrase}".'
        yield Finding("answer", "notContains", index, passed, phrase, answer, message)
