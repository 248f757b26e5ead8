"""The steps of action.yml, on a stand-in for the runner."""

import subprocess
import tomllib

import pytest
import yaml
from harness import ROOT
from stand_ins.action_runner import ACTION, ActionRunner
from stand_ins.workflow_runner import JOB_TOKEN

from omh_lib.artifacts.models import Finding
from omh_lib.artifacts.reader import open_run
from omh_tools.publish import action_steps, job_summary
from omh_tools.publish.job_summary import Remark

TOY = {"system": "toy", "source": "none", "suites": "notes"}


@pytest.fixture
def runner(tmp_path):
    return ActionRunner(tmp_path / "the runner")


@pytest.mark.slow
@pytest.mark.ci
def test_a_failure_is_red_until_it_is_listed_and_then_only_a_new_one_is(runner, toy_plugin, cli):
    red = runner.run(**TOY, config="\r\nKEEP=note:2\r\n")
    assert not red.green and "toy 1.0: FAILED" in red.summary
    (error,) = red.annotations
    assert error.startswith("::error title=notes%3A The check “gone” fails%2C against") and "%0AExpected" in error
    assert any(name.endswith("/report.html") for name in red.artifacts["omh-results"])
    assert list(runner.workspace.iterdir()) == [] and len(runner.saved) == 1
    assert cli("gaps", "toy", "--results", red.results, "--output", runner.workspace / "my gaps.toml").code == 0

    green = runner.run(**TOY, config="KEEP=note:2", known_gaps="my gaps.toml")
    assert green.green and green.annotations == [] and len(runner.saved) == 1, green.log

    moved = runner.run(**TOY, config="KEEP=note:3", known_gaps="my gaps.toml")
    error, warning = moved.annotations
    assert not moved.green and "note:3" in error
    assert warning.startswith("::warning") and "no longer fails in `note:2`" in warning
    assert "no longer fails in `note:2`" in moved.summary.partition("<details>")[0]
    variables = (runner.folder / "variables").read_text()
    assert "OMH_INPUT_SYSTEM=toy" in variables and JOB_TOKEN not in variables and "GITHUB_" not in variables


def test_a_bad_input_stays_text_and_fills_no_cache(runner):
    job = runner.run(**TOY | {"suites": "$(touch made) --dry-run"})
    assert not job.green and "Unknown suite '$(touch'" in job.log and "no verdict" in job.summary
    assert list(runner.workspace.iterdir()) == [] and runner.saved == []


@pytest.mark.slow
@pytest.mark.ci
def test_on_forgejo_an_error_is_left_for_the_workflow_to_attach(runner):
    runner.env["GITHUB_SERVER_URL"] = "https://forge.invalid"
    job = runner.run(**TOY, config="CRASH=note:1")
    assert not job.green and job.artifacts == {} and "The toy broke" in job.annotations[0]
    assert len(list(job.results.glob("toy/*/*/manifest.json"))) == 1


def test_a_token_that_the_checkout_kept_stops_the_job(runner):
    for words in (["init", "-q"], ["config", "http.https://forge.invalid/.extraheader", f"AUTHORIZATION: {JOB_TOKEN}"]):
        subprocess.run(["git", *words], cwd=runner.workspace, check=True)
    job = runner.run(**TOY)
    assert not job.green and "persist-credentials: false" in job.log and JOB_TOKEN not in job.log
    assert not (runner.folder / "variables").exists()


def test_no_input_is_pasted_into_a_script_and_the_examples_use_real_ones():
    assert not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"])
    for name in ("github.yml", "forgejo.yml"):
        steps = yaml.safe_load((ROOT / "examples" / "workflows" / name).read_text())["jobs"]["omh"]["steps"]
        assert steps[0]["with"] == {"persist-credentials": False}
        assert steps[1]["with"].keys() <= ACTION["inputs"].keys()


@pytest.mark.parametrize(("system", "has_source"), [("mem0", True), ("my.yaml", False), ("maps/mine", False)])
def test_only_a_name_is_tested_from_the_workspace_by_default(monkeypatch, system, has_source):
    monkeypatch.setenv("OMH_INPUT_SYSTEM", system)
    monkeypatch.setenv("OMH_JOB", "job")
    assert ("--source=." in action_steps._options()) == has_source


def test_the_copy_that_is_installed_has_every_package(runner):
    runner.run()
    for folder in tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"].values():
        assert (runner.temp / "omh-action" / "omh" / folder / "__init__.py").is_file()


def test_annotations_and_the_summary_keep_to_the_limits(toy_run):
    text = "50%\r\n::error::x ##[error]y <img> ```" + "\U0001f600" * 5000
    many = [Remark(level, f"a,b::{text}", text) for level in ("error", "warning") for _ in range(300)]
    lines = "\n".join(job_summary.annotations(many)).splitlines()
    assert len(lines) == 20 and lines[9].startswith("::error title=291 more::")
    assert lines[0].startswith("::error title=a%2Cb%3A%3A50%25") and "##[" not in lines[0]
    run = open_run(toy_run.path)
    run.summaries["notes"].notes.append("long " * 300_000)
    run.summaries["notes"].findings = [Finding(title=text, cases=[], weight="gate", note=text * 3)] * 600
    page = job_summary.page(run)
    assert len(page.encode()) < 2**20 and "more findings" in page and "too long" in page


@pytest.mark.slow
def test_omh_is_installed_from_its_pins_and_then_from_the_cache(tmp_path):
    runner = ActionRunner(tmp_path, installs=True)
    first, second = (runner.run(system="reference", source="none", suites="smoke") for _ in range(2))
    assert first.green and "Installing omh's pinned packages" in first.log, first.log
    assert second.green and "Installing" not in second.log, second.log
    assert list(runner.workspace.iterdir()) == []
