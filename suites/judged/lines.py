"""One line of the script's output: a question, its answers with and without memory, and their verdicts."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, Field

Mode = Literal["memory", "none"]
Rubric = Literal["strict", "lenient"]
MODES: tuple[Mode, ...] = get_args(Mode)
RUBRICS: tuple[Rubric, ...] = get_args(Rubric)
CALLS_PER_QUESTION = len(MODES) * (1 + len(RUBRICS))

_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)] | None
_ENDS_IN_INCORRECT = re.compile(r"(?<!\bnot )\bincorrect\W*\Z", re.IGNORECASE)


class Judgement(BaseModel):
    judge: Literal["claude-cli"]
    label: str
    reasoning: str | None
    cost_usd: _Dollars
    error: Any

    @property
    def misread(self) -> bool:
        """Whether the script misread the verdict: without a label in JSON, it finds CORRECT inside INCORRECT."""
        return self.label == "CORRECT" and bool(_ENDS_IN_INCORRECT.search(self.reasoning or ""))

    @property
    def correct(self) -> bool:
        return self.label == "CORRECT" and not self.misread


class Answer(BaseModel):
    text: str | None
    cost_usd: _Dollars
    error: Any
    # One for each rubric: a second would be from a judge whose cost the script doesn't record.
    judgements: dict[Rubric, tuple[Judgement]] = Field(min_length=len(RUBRICS))

    def verdict(self, rubric: Rubric) -> Judgement:
        return self.judgements[rubric][0]


class Ingest(BaseModel):
    memories: int
    failures: int


class Settle(BaseModel):
    settled: bool
    note: Any = None


class Retrieval(BaseModel):
    returned: int
    latency_ms: float | None
    context_tokens: int | None
    error: Any


class Line(BaseModel):
    qid: str
    category: str
    question: str
    gold: str | int
    omnimem_version: str
    ingest: Ingest
    settle: Settle
    retrieval: Retrieval
    answers: dict[Mode, Answer] = Field(min_length=len(MODES))
    # omh adds these two.
    too_long_turns: list[str] = []  # the server has to refuse them, so their failed writes are no error
    lost_usd: float = 0  # paid for earlier attempts that left no line

    @property
    def verdicts(self) -> list[Judgement]:
        return [answer.verdict(rubric) for answer in self.answers.values() for rubric in RUBRICS]

    @property
    def cost_usd(self) -> float:
        """The script's own total leaves the verdicts out."""
        calls: list[Answer | Judgement] = [*self.answers.values(), *self.verdicts]
        return sum(call.cost_usd or 0 for call in calls)

    @property
    def failures(self) -> dict[str, str]:
        """What went wrong on the way, by step. The script scores the question all the same."""
        return dict(self._failures())

    def _failures(self) -> Iterator[tuple[str, str]]:
        if (unexplained := self.ingest.failures - len(self.too_long_turns)) > 0:
            yield "writes", f"{unexplained} of its writes failed"
        elif not self.ingest.memories:
            yield "writes", "nothing was written"
        # An error from queue_status counts as settled in the script, and leaves only the note.
        if self.settle.note or not self.settle.settled:
            yield "queue", f"the server's queue was not seen to empty ({self.settle.note or 'the wait ran out'})"
        if self.retrieval.error:
            yield "recall", f"recall failed ({self.retrieval.error})"
        for mode, answer in self.answers.items():
            if answer.error or not (answer.text or "").strip():
                yield mode, f"the answer in mode {mode} failed ({answer.error or 'it is empty'})"
                continue
            for rubric in RUBRICS:
                if (verdict := answer.verdict(rubric)).error or verdict.label not in ("CORRECT", "WRONG"):
                    cause = verdict.error or "the reply was unclear"
                    yield f"{mode} {rubric}", f"the {rubric} verdict in mode {mode} failed ({cause})"


def is_finished(attempts: Sequence[Line]) -> bool:
    """Whether a question needs no more attempts: the last can be scored, or two paid ones failed at the same step."""
    steps = Counter(step for line in attempts if line.cost_usd for step in line.failures)
    return not attempts[-1].failures or any(count > 1 for count in steps.values())
