"""The questions, the case that carries the gate, and the fixtures of both."""

from collections.abc import Sequence
from dataclasses import dataclass

from omh_lib.api import Case, Check, Fixtures, Instance, RunError, Verdict
from omh_lib.common.excerpts import clip

from .lines import MODES, RUBRICS, Line, is_finished
from .questions import Asker

BEATS = "beats-no-memory"


@dataclass(frozen=True, kw_only=True)
class Question(Case[Sequence[Line]]):
    number: int = 1
    limit: int = 1

    def drive(self, instance: Instance) -> Sequence[Line]:
        return Asker.of(instance, self.limit).ask(self.number)

    def judge(self, seen: Sequence[Line]) -> Verdict:
        if not seen:
            return Verdict(not_applicable="The script's sample has fewer questions than --limit.")
        *earlier, line = seen
        earlier_usd = line.lost_usd + sum(each.cost_usd for each in earlier)
        if line.failures:
            problems = clip("; ".join(line.failures.values()), 1000)
            if is_finished(seen):
                reason = f"Question {line.qid} failed twice at the same step, and isn't asked again: {problems}."
                return Verdict(fields={"qid": line.qid, "earlier_cost_usd": earlier_usd}, not_applicable=reason)
            raise RunError(f"Question {line.qid} can't be scored: {problems}. Resume the run to ask it again.")
        answer = line.answers["memory"]
        verdict = answer.verdict("strict")
        said = f"{answer.text}\nThe judge: {verdict.reasoning}"
        fields = {
            "qid": line.qid,
            "question_type": line.category,
            "question": line.question,
            "gold": str(line.gold),
            "answers": {mode: line.answers[mode].text for mode in MODES},
            "correct": {r: {mode: line.answers[mode].verdict(r).correct for mode in MODES} for r in RUBRICS},
            "misread_verdicts": sum(each.misread for each in line.verdicts),
            "writes": line.ingest.memories,
            "hits": line.retrieval.returned,
            "recall_ms": line.retrieval.latency_ms,
            "context_tokens": line.retrieval.context_tokens,
            "earlier_cost_usd": earlier_usd,
        }
        if line.too_long_turns:
            fields["too_long_turns"] = line.too_long_turns
        return Verdict([Check("correct", verdict.correct, f"{line.gold!r} for {line.question!r}", said)], fields)


@dataclass(frozen=True, kw_only=True)
class Overall(Case[Sequence[Line]]):
    limit: int = 1

    def drive(self, instance: Instance) -> Sequence[Line]:
        return Asker.of(instance, self.limit).all_finished()

    def judge(self, seen: Sequence[Line]) -> Verdict:
        scored = [line for line in seen if not line.failures]
        memory, none = (sum(line.answers[mode].verdict("strict").correct for line in scored) for mode in MODES)
        found = f"{memory} of {len(scored)} with memory, {none} without"
        held: bool | None = memory > none
        if left_out := len(seen) - len(scored):
            found += f", and {left_out} left out"
            if -left_out < memory - none <= left_out:  # they could have turned it
                held = None
        return Verdict([Check(BEATS, held, "more right answers with memory than without", found)])


@dataclass(frozen=True, kw_only=True)
class _Known(Case[Sequence[Line]]):
    """Lines whose right reading is known, before a real case's judge. They cost nothing."""

    tests_judge: bool = True
    like: Case[Sequence[Line]]
    lines: Sequence[Line]

    def drive(self, instance: Instance) -> Sequence[Line]:
        return self.lines

    def judge(self, seen: Sequence[Line]) -> Verdict:
        return self.like.judge(seen)


def known_fixtures() -> Fixtures:
    question, overall = Question(id="question"), Overall(id="overall")
    helped, hindered = _line("CORRECT", "WRONG"), _line("WRONG", "CORRECT")
    return Fixtures(
        positive=[
            _Known(id="right-answer", like=question, lines=[helped]),
            _Known(id="memory-ahead", like=overall, lines=[helped, helped, hindered]),
        ],
        negative=[
            _Known(id="wrong-answer", like=question, lines=[hindered]),
            _Known(id="misread-verdict", like=question, lines=[_line("CORRECT", "WRONG", "The answer is INCORRECT.")]),
            _Known(id="memory-level", like=overall, lines=[helped, hindered]),
            _Known(id="memory-behind", like=overall, lines=[hindered]),
        ],
    )


def _line(memory: str, none: str, reasoning: str = "") -> Line:
    """The lenient rubric passes both answers, so that a judge which read it would show."""
    free = {"cost_usd": 0, "error": None}

    def answer(strict: str) -> dict[str, object]:
        labels = {"strict": strict, "lenient": "CORRECT"}
        verdicts = {r: [{"judge": "claude-cli", "label": labels[r], "reasoning": reasoning, **free}] for r in RUBRICS}
        return {"text": "Green." if strict == "CORRECT" else "Red.", "judgements": verdicts, **free}

    return Line.model_validate(
        {
            "qid": "fixture",
            "category": "single-session-user",
            "question": "What colour is my kayak?",
            "gold": "green",
            "omnimem_version": "7",
            "ingest": {"memories": 1, "failures": 0},
            "settle": {"settled": True},
            "retrieval": {"returned": 1, "latency_ms": 0, "context_tokens": 0, "error": None},
            "answers": {"memory": answer(memory), "none": answer(none)},
        }
    )
