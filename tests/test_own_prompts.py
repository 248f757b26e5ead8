"""The user's own prompts for the agent and the judge, and HEAMS's files, which have them."""

import shutil

import pytest
from pydantic import ValidationError
from stand_ins.models import Models, last_text

from omh_suites.agents.judge import verdict_in
from omh_suites.agents.settings import EvaluatorSettings, ModelArgs
from omh_suites.benchmarks import files
from omh_suites.benchmarks.suite import BenchmarkOptions

EVALUATOR = EvaluatorSettings(
    judge_template='{evidence_section}|{{question}}|{{answer}}|{{response}}{evidence_wrong_clause}|{{{{"label"}}}}',
    evidence_chunk="Seen: {evidence_context}",
    evidence_wrong_clause=" or {unsupported}",
)


def test_the_judge_s_template_is_filled_twice_and_no_value_is_taken_for_a_placeholder():
    filled = EVALUATOR.prompt("Q {answer}", "A", "R }", evidence="E {response}")
    assert filled == 'Seen: E {response}|Q {answer}|A|R } or {unsupported}|{"label"}'
    assert EVALUATOR.prompt("Q", "A", "R", evidence="") == '|Q|A|R|{"label"}'


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"answer_prompt": "Answer."}, "leave the question out"),
        ({"answer_prompt": "{question} {date}"}, "no placeholder {date}"),
        ({"answer_prompt": "{question.__class__}"}, "no placeholder"),
        ({"answer_prompt": "{question} {"}, "no partner"),
        ({"evaluator": {"judge_template": "{{reply}}"}}, "no placeholder {reply}"),
        ({"evaluator": {"success_threshold": 0}}, "greater than 0"),
    ],
)
def test_a_prompt_that_cannot_be_honoured_is_refused(options, problem):
    with pytest.raises(ValidationError, match=problem):
        BenchmarkOptions(**options)


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ('```json\n{"reasoning": "No, yes: it is correct.", "label": "WRONG"}\n```', False),
        ('{"reasoning": "No.", "label": "CORRECT"}', True),
        ("CORRECT.", True),
        ("Correct answers are rare", None),
        ('{"label": "CORRECT"} {"label": "WRONG"}', None),
    ],
)
def test_a_label_is_a_verdict(reply, verdict):
    assert verdict_in(reply) is verdict


def test_max_completion_tokens_is_max_tokens():
    assert ModelArgs(max_completion_tokens=9).max_tokens == 9
    with pytest.raises(ValidationError):
        ModelArgs(max_tokens=8, max_completion_tokens=9)


@pytest.mark.slow
@pytest.mark.ci
def test_heams_s_quickstart_runs_on_the_real_locomo(cli, samples, tmp_path, monkeypatch):
    pytest.importorskip("pydantic_ai")
    monkeypatch.setattr(files, "data_file", lambda _: samples / "locomo" / "locomo10.json")
    configs = shutil.copytree(
        samples / "heams-configs" / "configs", tmp_path / "configs", copy_function=shutil.copyfile
    )

    def asked(folder):
        with Models() as models:
            run = configs / "runs" / "examples" / "quickstart.yaml"
            done = cli("campaign", "--config", run, "--output-dir", folder, "--max-cost", "1", env=models.env)
            assert done.code == 0, done.output
            return [each.body for each in models.requests if each.body.get("tools")]

    question, recalled = asked("whole")
    assert last_text(question).endswith("? Short answer:")
    assert question["max_completion_tokens"] == 16384
    assert len(last_text(recalled)) > 50_000
    memory = configs / "memory_systems" / "campaigns" / "in_context.yaml"
    memory.write_text(memory.read_text().replace("120000", "500"))
    newest = last_text(asked("cut")[1])
    assert 1900 < len(newest) <= 2000 and last_text(recalled).endswith(newest[-1000:])
