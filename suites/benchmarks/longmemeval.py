"""LongMemEval (Wu et al., 2025): 500 questions, each with a chat history of its own."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Literal, NotRequired, Self

from pydantic import BaseModel, Field, model_validator
from typing_extensions import TypedDict  # pydantic refuses the one of Python 3.11

from . import arrays, files
from .samples import Entry, Sample, Size, Turn, by_type, rule_for, stratified
from .suite import Benchmark


class _Said(TypedDict):
    role: Literal["user", "assistant"]
    content: str
    has_answer: NotRequired[bool]


class Item(BaseModel):
    """The sessions' ids are never read: those of the evidence give it away."""

    question_id: str
    question_type: str
    question: str
    answer: str | int
    question_date: str
    haystack_dates: list[Annotated[str, Field(pattern=r"^\d{4}/\d\d/\d\d \(\w+\) \d\d:\d\d$")]]
    haystack_sessions: list[list[_Said]]

    @model_validator(mode="after")
    def _lined_up(self) -> Self:
        if len(self.haystack_dates) != len(self.haystack_sessions):
            raise ValueError("haystack_dates and haystack_sessions differ in length")
        return self

    def rounds(self) -> Iterator[tuple[Turn, bool]]:
        """Each user turn with the replies to it, and whether it is evidence. Sessions after the question stay."""
        dated = zip(self.haystack_dates, self.haystack_sessions, strict=True)
        # Without their weekdays, the dates sort as text.
        for number, (date, session) in enumerate(sorted(dated, key=lambda each: re.sub(r"\(.*\)", "", each[0]))):
            rounds: list[tuple[str, bool, list[str]]] = []
            for said in session:
                if not (words := arrays.storable(said["content"]).strip()):
                    continue
                if said["role"] == "user":
                    rounds.append((words, said.get("has_answer", False), []))
                elif rounds:
                    rounds[-1][2].append(words)
                else:
                    rounds.append(("", False, [words]))
            for words, is_evidence, replies in rounds:
                yield (
                    Turn(session=number, date=date, speaker="user", words=words, reply="\n".join(replies)),
                    is_evidence,
                )


def _load(span: arrays.Span) -> Sample:
    item = span.read(Item)
    rounds = list(item.rounds())
    return Sample(
        turns=[turn for turn, _ in rounds],
        evidence=frozenset(position for position, (_, is_evidence) in enumerate(rounds) if is_evidence),
        question=item.question,
        expected=str(item.answer),
        date=item.question_date,
    )


@cache
def _index(path: Path, checksum: str) -> list[Entry]:
    """Indexes the file, once for each content of it."""
    return [
        Entry(
            id=item.question_id,
            type=item.question_type,
            rule="abstention" if "_abs" in item.question_id else rule_for(item.question_type),
            history=item.question_id,
            size=Size.of([turn for turn, _ in item.rounds()]),
            load=partial(_load, span),
        )
        for span, item in arrays.items(path, Item)
    ]


class LongMemEval(Benchmark):
    """LongMemEval's questions on long chat histories. Downloads 277 MB."""

    title = "LongMemEval"
    data = "longmemeval"

    def sampled(self) -> Sequence[Entry]:
        path = files.data_file(self.data)
        return stratified(_index(path, files.checksum(path)), self.options.limit, self.options.seed, by_type)
