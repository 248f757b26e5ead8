"""s1: LongMemEval through OmniMem's own benchmark script."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from omh_lib.api import (
    Capability,
    Case,
    Digest,
    Estimate,
    Fixtures,
    Gate,
    Options,
    Profile,
    Record,
    RunError,
    Suite,
    UsageError,
)
from omh_lib.common.text import plural

from . import scores, script, source
from .cases import BEATS, Overall, Question, known_fixtures
from .lines import CALLS_PER_QUESTION
from .questions import USD_PER_QUESTION

_ALL_QUESTIONS = 500


class Size(Options):
    limit: int = Field(default=60, ge=1)


class Judged(Suite):
    """A model answers LongMemEval's questions better with the memory than without. It costs money."""

    title = "Judged answers"
    measure = "right answers, with the gate as one more case"
    needs = frozenset({Capability.OMNIMEM_7_BINARY})
    gates = (
        Gate(
            "memory beats no memory",
            (BEATS,),
            "what a memory is for: with it, a model answers more questions about the past than without",
        ),
    )
    store = "none"  # the script starts a server of its own for each question
    samples = True
    overall_category = "overall"
    takes = Size
    options: Size

    def require(self, profile: Profile) -> None:
        if self.needs <= profile.capabilities:
            try:
                script.check_machine()
            except RunError as error:
                raise UsageError(str(error)) from None

    def fetch(self) -> None:
        source.fetch()

    def inputs(self) -> Mapping[str, str]:
        return source.inputs()

    def cases(self, profile: Profile) -> Sequence[Case[Any]]:
        """The same with or without the data, so that a dry run has a plan before anything is fetched."""
        if (limit := min(self.options.limit, _ALL_QUESTIONS)) < self.options.limit:
            logging.getLogger("omh").warning("LongMemEval has %s questions, so s1 takes them all.", limit)
        questions = [
            Question(id=f"question:{number}", category="question", number=number, limit=limit)
            for number in range(1, limit + 1)
        ]
        return [*questions, Overall(id="overall", category="overall", limit=limit)]

    def fixtures(self, profile: Profile) -> Fixtures:
        return known_fixtures()

    def estimate(self, cases: Sequence[Case[Any]]) -> Estimate | None:
        if not (count := sum(isinstance(case, Question) for case in cases)):
            return None
        return Estimate(
            count * USD_PER_QUESTION,
            f"{count * CALLS_PER_QUESTION} calls of `claude`, to answer {plural(count, 'LongMemEval question')} "
            "with and without memory and to judge each answer by two rubrics.",
        )

    def model_calls(self, case: Case[Any]) -> int:
        return 0  # the script's server never gets the key

    def digest(self, records: Sequence[Record]) -> Digest:
        return scores.digest(records)
