import os
import shutil
import signal

import pytest
from harness import RunFolder

from omh_lib.artifacts.writer import RunWriter

ALL_PASS = [(f"note:{n}", "PASS") for n in range(5)]


def outcomes(run):
    return [(record["case_id"], record["label"]) for record in run.records("notes")]


@pytest.fixture
def killed(toy_plugin, omh, tmp_path):
    """A run that SIGKILL ended in its fourth case."""
    (tmp_path / "build").write_text("one")
    options = ("--system", "toy", "--suites", "notes", "--name", "cut", "--binary", "build", "--config", "A=1")
    process = omh.start("run", *options, env={"TOY_DIE_AT": "note:3"})
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    return RunFolder(tmp_path / "results" / "cut" / "latest")


@pytest.fixture
def waiting(toy_plugin, omh, tmp_path):
    """A harness that stays in its third case until the pipe is closed."""
    os.mkfifo(fifo := tmp_path / "fifo")
    process = omh.start("run", "--system", "toy", "--suites", "notes", env={"TOY_WAIT_AT": "note:2", "TOY_FIFO": fifo})
    with fifo.open("w") as pipe:
        yield process, pipe
    process.communicate()


def test_resuming_loses_and_doubles_no_case(killed, omh, cli):
    before = killed.text("notes.jsonl")
    assert outcomes(killed) == ALL_PASS[:3]
    assert "omh run --resume" in cli("report", "cut").err

    assert omh("run", "--resume", "cut").code == 0
    assert outcomes(killed) == ALL_PASS
    assert killed.text("notes.jsonl").startswith(before)
    assert cli("validate", "cut").code == 0
    assert "after it was cut off" in killed.text("report.md")


def test_a_torn_record_is_run_again_after_the_folder_has_moved(killed, cli, tmp_path):
    moved = RunFolder(shutil.move(killed.path, tmp_path / "moved é"))
    (moved.path / "notes.jsonl").write_text(moved.text("notes.jsonl")[:-20])
    assert cli("run", "--resume", moved.path).code == 0
    assert outcomes(moved) == ALL_PASS
    assert moved.text("calls/notes.jsonl").count("\n") == 5


def test_a_different_test_is_refused_and_nothing_changes(killed, cli, omh, tmp_path):
    before = {path: path.read_bytes() for path in killed.path.rglob("*.json*")}
    refusals = {
        "--config": cli("run", "--resume", "cut", "--config", "A=2"),
        "system": cli("run", "--resume", "cut", "--reference", "7.0.8"),
        "suites' versions": omh("run", "--resume", "cut", env={"TOY_SUITE_VERSION": 2}),
        "no longer has the case note:2": cli("run", "--resume", "cut", env={"TOY_CASES": 2}),
    }
    (tmp_path / "build").write_text("two")
    refusals["checksum"] = cli("run", "--resume", "cut")
    for cause, result in refusals.items():
        assert result.code == 2
        assert "Can't resume" in result.err and cause in result.err
    assert {path: path.read_bytes() for path in killed.path.rglob("*.json*")} == before


def test_an_error_gets_another_try(toy, cli):
    assert toy(CRASH="note:2").code == 4
    result = cli("run", "--resume", "toy")
    assert (result.code, outcomes(result.run)) == (0, ALL_PASS)
    assert ["nothing was run" in each.out for each in (result, cli("run", "--resume", "toy"))] == [False, True]
    assert "PASSED (resumed)" in result.out
    for text in (result.out, *map(result.run.text, ("report.md", "report.html", "junit.xml"))):
        assert text.count("after an error. notes had stopped with: The toy broke on twin of") == 1


def test_other_data_is_refused(toy, cli, tmp_path):
    (data := tmp_path / "data").write_text("one")
    assert toy("--suites", "among", CRASH="note:2", DATA=data).code == 4
    data.write_text("two")
    result = cli("run", "--resume", "toy", env={"TOY_DATA": data})
    assert (result.code, "among's notes was one and is now two" in result.err) == (2, True)


@pytest.mark.parametrize("step", ["write_manifest", "_take_place"])
def test_a_signal_as_the_folder_is_made_leaves_no_draft(cli, monkeypatch, tmp_path, step):
    monkeypatch.setattr(RunWriter, step, lambda *_: signal.raise_signal(signal.SIGTERM))
    assert cli("run", "--system", "in-memory", "--suites", "smoke").code == 130
    assert list(tmp_path.rglob("*.tmp")) == []


def test_the_next_run_removes_a_draft_that_sigkill_left(cli, tmp_path):
    (draft := tmp_path / "results" / "in-memory" / f".{'a' * 32}.tmp").mkdir(parents=True)
    (notes := draft.with_name(".notes.tmp")).mkdir()
    for folder in (draft, notes):
        os.utime(folder, (0, 0))
    assert cli("run", "--system", "in-memory", "--suites", "smoke").code == 0
    assert (draft.exists(), notes.exists()) == (False, True)


def test_a_folder_that_another_process_writes_is_refused(waiting, omh):
    second = omh.start("run", "--resume", "toy")
    assert "Another process is writing" in second.communicate()[1]
    assert second.returncode == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_gives_the_command_that_resumes(waiting, cli, number):
    process, pipe = waiting
    process.send_signal(number)
    pipe.close()
    message = process.communicate()[1]
    assert process.returncode == 130
    result = cli(*message.partition("To carry on: omh ")[2].split())
    assert (result.code, outcomes(result.run)) == (0, ALL_PASS)


def test_a_concealed_setting_that_looks_like_the_time_does_not_stop_a_resume(toy, cli, monkeypatch):
    monkeypatch.setattr("omh_lib.run.runner.now", lambda: "2026-01-01T09:12:30+0000")
    stopped = toy("--config", "OPENS=12:30", CRASH="note:2").run
    assert cli("run", "--resume", stopped.path, "--config", "OPENS=12:30").code == 0
    assert stopped.json("manifest.json")["resumes"][0]["at"] == "2026-01-01T09:12:30+0000"
