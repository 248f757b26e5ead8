"""What the benchmarks share: their options, cases, batches, estimate and summary."""

import logging
import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from omh_lib.api import Case, Digest, Estimate, Fixtures, MissingData, Options, Profile, Record, Suite
from omh_lib.common.text import plural

from ..agents.agent import Agent
from ..agents.judge import Judge
from ..agents.settings import AgentSettings, AnswerPrompt, Count, EvaluatorSettings, check_thinking
from . import files
from .cases import Examiners, Question
from .digest import digest
from .fixtures import Marked, fixtures
from .samples import Entry
from .terms import TERMS

_QUESTION_CHARS = 200
_BATCH_TURNS = 500  # less to store than this isn't worth an instance of its own


class BenchmarkOptions(Options):
    limit: Count | None = None
    seed: int = Field(default=7, strict=True)
    top_k: Count = 5
    agent: AgentSettings | None = None
    evaluator: EvaluatorSettings | None = None
    answer_prompt: AnswerPrompt | None = None
    # How much of the history `in-context` hands an agent.
    max_approx_recall_tokens: Count | None = None
    approx_chars_per_token: float = Field(default=4, gt=0, le=100)

    def prompt_for(self, entry: Entry) -> str | None:
        return self.answer_prompt

    @model_validator(mode="after")
    def _judge_can_think(self) -> Self:
        if self.agent and self.evaluator:
            model_id = self.evaluator.judge_model_id or self.agent.model_id
            check_thinking(model_id, self.evaluator.model_args, "evaluator.model_args")
        return self


class Benchmark(Suite):
    """A suite that scores questions about histories, and has no gate. `Store` gives each history a store of its own."""

    version = 2
    samples = True
    terms = TERMS
    takes = BenchmarkOptions
    options: BenchmarkOptions
    data: ClassVar[str | None] = None  # its table in manifest.lock

    def __init__(self, options: Options | None = None) -> None:
        super().__init__(options)
        agent, self.examiners = self.options.agent, None
        if agent:
            tokens = self.options.max_approx_recall_tokens
            history_chars = tokens and math.ceil(tokens * self.options.approx_chars_per_token)
            self.examiners = Examiners(
                Agent(agent, history_chars), Judge(self.options.evaluator or EvaluatorSettings(), agent)
            )
        headline = "answered rightly" if agent else f"with all their evidence in the top {self.options.top_k}"
        self.measure = f"questions {headline}"  # type: ignore[misc]

    @abstractmethod
    def sampled(self) -> Sequence[Entry]:
        """The questions that the options choose, with each history's together."""

    @cached_property
    def _entries(self) -> Sequence[Entry]:
        return self.sampled()

    def _has_data(self) -> bool:
        return self.data is None or files.is_fetched(self.data)

    def inputs(self) -> Mapping[str, str]:
        return files.inputs(self.data) if self.data else {}

    def fetch(self) -> None:
        if self.data:
            files.fetch(self.data)

    def require(self, profile: Profile) -> None:
        if self.options.evaluator and not self.examiners:
            logging.getLogger("omh").warning("%s has a judge but no agent, so it measures retrieval only.", self.title)
        if self.examiners:
            self.examiners.agent.require()
            self.examiners.judge.model.require()

    def cases(self, profile: Profile) -> Sequence[Case[Any] | MissingData]:
        if not self._has_data():
            reason = f"The data set hasn't been fetched. Run `omh fetch --suites {self.data}`."
            return [MissingData(id=f"{self.data}:data", category="data", reason=reason)]
        return [
            Question(
                id=entry.id,
                category=entry.type,
                entry=entry,
                top_k=self.options.top_k,
                examiners=self.examiners,
                prompt=self.options.prompt_for(entry),
                memory_chars=_memory_chars(entry, self.options.top_k, profile),
                opens_history=number == 0,
            )
            for _, entries in groupby(self._entries, key=lambda entry: entry.history)
            for number, entry in enumerate(entries)
        ]

    def fixtures(self, profile: Profile) -> Fixtures:
        return self._fixtures()

    def _fixtures(self) -> Fixtures:
        rules = {entry.rule for entry in self._entries} if self._has_data() else ()
        return fixtures(self.options.top_k, self.examiners, rules)

    def batches(self, cases: Sequence[Case[Any]]) -> Sequence[Sequence[Case[Any]]]:
        """Batches of whole histories. With a model each history is a batch, since the wait outlasts a start."""
        batches: list[list[Question]] = []
        turns = _BATCH_TURNS
        for _, group in groupby(_questions(cases), key=lambda case: case.entry.history):
            if turns >= _BATCH_TURNS or self.examiners:
                batches, turns = [*batches, []], 0
            batches[-1] += group
            turns += batches[-1][-1].entry.size.turns
        return batches

    def estimate(self, cases: Sequence[Case[Any]]) -> Estimate | None:
        if self.examiners is None:
            return None
        agent, judge, given = self.examiners.agent, self.examiners.judge, self._fixtures()
        answers = sum(
            (1 + case.entry.told if agent.writes else 1)
            * agent.estimate(_QUESTION_CHARS + len(case.prompt or ""), case.memory_chars)
            for case in _questions(cases)
        )
        rulings = len(cases) + sum(isinstance(case, Marked) for case in (*given.positive, *given.negative))
        basis = f"{plural(len(cases), 'answer')} by {agent.model}, and {plural(rulings, 'verdict')} by {judge.model}."
        return Estimate(answers + rulings * judge.estimate(), basis)

    def model_calls(self, case: Case[Any]) -> int:
        if not isinstance(case, Question):
            return 0
        agent = case.examiners and case.examiners.agent
        if agent and not agent.reads:
            return 0
        history = case.entry.size.turns if case.opens_history else 0
        return history + (1 + case.entry.told if agent and agent.writes else 0)

    def digest(self, records: Sequence[Record]) -> Digest:
        return digest(records, self.options.top_k, self.examiners)


def _questions(cases: Sequence[Case[Any]]) -> list[Question]:
    return [case for case in cases if isinstance(case, Question)]


def _memory_chars(entry: Entry, top_k: int, profile: Profile) -> float:
    if profile.yardstick:
        return 0 if profile.keeps_nothing else entry.size.chars
    return entry.size.chars * min(1, top_k / max(entry.size.turns, 1))
