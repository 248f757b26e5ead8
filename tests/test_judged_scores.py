"""How s1 reads and scores the lines of OmniMem's script."""

import pytest
from regress_fixtures import changed

from omh_lib.api import Instance, Profile, Request
from omh_lib.run.attempts import drive
from omh_lib.run.records import record_of
from omh_suites.judged import Judged
from omh_suites.judged.cases import Overall, Question, _Known, _line
from omh_suites.judged.lines import Judgement, Line
from omh_systems.yardsticks.in_memory import InMemory


def records(cases):
    with Instance(InMemory(Request()), Profile(version="7")) as instance:  # as on a cluster's worker: no run folder
        return [record_of(attempt, ()) for attempt in drive(instance, cases, empty_first=False)]


def question(line, number=1):
    return _Known(id=f"question:{number}", category="question", like=Question(id=""), lines=[line])


def test_a_clusters_worker_says_why_it_cannot():
    [record] = records([Question(id="question:1")])
    assert "can't run on a cluster's worker" in record.reason


def line_with(path, value):
    return Line.model_validate(changed(_line("CORRECT", "WRONG").model_dump(mode="json"), {path: value}))


@pytest.mark.parametrize(
    ("path", "value", "problem"),
    [
        ("ingest.failures", 2, "2 of its writes failed"),
        ("ingest.memories", 0, "nothing was written"),
        ("settle.settled", False, "queue was not seen to empty (the wait ran out)"),
        ("settle.note", "Unknown tool", "queue was not seen to empty (Unknown tool)"),
        ("retrieval.error", "index is locked", "recall failed (index is locked)"),
        ("answers.memory.error", "timeout", "answer in mode memory failed (timeout)"),
        ("answers.none.text", " ", "answer in mode none failed (it is empty)"),
        ("answers.none.judgements.strict.0.error", "timeout", "strict verdict in mode none failed (timeout)"),
        ("answers.memory.judgements.lenient.0.label", "ERROR", "lenient verdict in mode memory failed"),
    ],
)
def test_a_question_that_the_script_scores_despite_a_failure_is_an_error(path, value, problem):
    [record] = records([question(line_with(path, value))])
    assert record.label == "ERROR"
    assert problem in record.reason


@pytest.mark.parametrize(
    ("attempts", "label"),
    [
        ([("retrieval.error", 0.1), ("retrieval.error", 0.1)], "N/A"),
        ([("retrieval.error", 0.1), ("answers.none.error", 0.1)], "ERROR"),
        ([("answers.none.error", 0)] * 3, "ERROR"),  # as without a login
    ],
)
def test_only_paid_failures_at_one_step_end_a_question(attempts, label):
    lines = [line_with(path, f"failure {number}") for number, (path, _) in enumerate(attempts)]
    for line, (_, usd) in zip(lines, attempts, strict=True):
        line.answers["memory"].cost_usd = usd
    assert records([_Known(id="question:1", like=Question(id=""), lines=lines)])[0].label == label


@pytest.mark.parametrize(("helped", "hindered", "held"), [(2, 0, True), (1, 0, None), (0, 0, None), (0, 1, False)])
def test_the_gate_is_undecided_if_a_question_that_was_left_out_could_turn_it(helped, hindered, held):
    lines = [_line("CORRECT", "WRONG")] * helped + [_line("WRONG", "CORRECT")] * hindered
    assert Overall(id="overall").judge([*lines, line_with("retrieval.error", "locked")]).checks[0].held is held


def test_a_line_with_a_second_judge_or_without_a_cost_is_not_read():
    verdict = _line("CORRECT", "WRONG").answers["none"].verdict("strict").model_dump()
    with pytest.raises(ValueError, match="at most 1 item"):
        line_with("answers.none.judgements.strict", [verdict, verdict | {"judge": "openai"}])
    with pytest.raises(ValueError, match="finite"):
        line_with("answers.none.cost_usd", float("inf"))


@pytest.mark.parametrize(
    ("reasoning", "correct"),
    [
        ("So it is **incorrect**.\n", False),
        ('The old value would be incorrect. {"label": "CORRECT"}', True),
        ("It is vague, but not incorrect.", True),
        (None, True),
    ],
)
def test_only_a_reply_that_ends_in_incorrect_is_overruled(reasoning, correct):
    assert (
        Judgement(judge="claude-cli", label="CORRECT", reasoning=reasoning, cost_usd=0, error=None).correct is correct
    )


def test_the_paired_test_counts_only_the_questions_on_which_the_modes_differ():
    pairs = (
        [("CORRECT", "WRONG")] * 9 + [("WRONG", "CORRECT")] + [("CORRECT", "CORRECT")] * 6 + [("WRONG", "WRONG")] * 4
    )
    digest = Judged().digest(records([question(_line(*pair), number) for number, pair in enumerate(pairs)]))
    strict, lenient = (digest.extra["accuracy"][rubric]["overall"] for rubric in ("strict", "lenient"))
    assert strict["memory"] == {"correct": 15, "only": 9, "interval": pytest.approx([0.5313, 0.8881], abs=0.0001)}
    assert (strict["none"]["correct"], strict["total"], strict["p_value"]) == (7, 20, 22 / 1024)
    assert digest.notes[0].endswith("p = 0.021.")
    assert (lenient["none"]["correct"], lenient["p_value"]) == (20, 1)
