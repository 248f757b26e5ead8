"""The rules that make a verdict honest, on a toy system."""

import shlex

import pytest


def test_a_sound_system_passes(toy):
    result = toy()
    assert result.code == 0
    assert result.run.summary("notes")["counts"] == {"PASS": 5}
    assert result.run.summary("notes")["fixtures"] == {"positive": True, "negative": True}
    assert result.out.splitlines()[-1].startswith("PASSED  results/toy/")


def test_a_failed_case_shows_its_evidence_and_a_command_that_repeats_it(toy, omh):
    result = toy("--config", "KEEP=note:2")
    assert (result.code, result.run.broken_gates) == (1, {"deleted notes are gone"})
    assert result.run.records("notes")[2]["evidence"] == [
        {"check": "gone", "expected": "no deleted note", "seen": "<note:2> secret"}
    ]
    report = result.run.text("report.md")
    assert "> recall <note:2> secret" in report

    [command] = [line for line in report.splitlines() if line.startswith("omh run")]
    again = omh(*shlex.split(command)[1:])
    assert (again.code, again.run.labels("notes")) == (1, {"note:2": "FAIL"})
    assert again.run.json("manifest.json")["partial"] is True
    assert "FAILED (partial)" in again.out


def test_a_suite_s_own_word_for_a_failure_counts_once_and_is_marked_as_one(toy):
    run = toy(KEEP="note:2", LABEL="LINGERS").run
    assert "| notes | FAILED | 4 | 1 | – |" in run.text("report.md")
    assert '<use href="#mark-bad"/></svg>LINGERS' in run.text("report.html")


def test_a_system_that_finds_nothing_is_invalid(toy):
    result = toy(BLIND="")
    assert (result.code, result.run.statuses) == (3, {"notes": "INVALID"})
    assert "fixture never-deleted has to fail" in result.out


def test_an_absence_without_a_presence_is_invalid(toy):
    result = toy(BLIND="note:3")
    assert result.code == 3
    assert result.run.labels("notes")["note:3"] == "UNPROVEN"


def test_an_error_ends_its_own_suite_only(toy):
    result = toy("--suites", "notes,unfetched", CRASH="note:1")
    assert (result.code, result.run.statuses) == (4, {"notes": "ERROR", "unfetched": "PASSED"})
    assert "The toy broke on" in result.run.text("report.md")


def test_a_missing_capability_is_shown_and_does_not_count(toy):
    result = toy("--suites", "notes,hooked")
    assert (result.code, result.run.statuses) == (0, {"notes": "PASSED", "hooked": "N/A"})
    assert "The system lacks: hook." in result.out
    assert "The system lacks: hook." in result.run.text("report.md")


def test_a_run_with_nothing_but_na_is_an_error(toy):
    result = toy("--suites", "hooked")
    assert result.code == 4
    assert "No suite could test this system" in result.out


@pytest.mark.parametrize(("options", "code", "label"), [((), 0, "N/A"), (("--strict",), 4, "ERROR")])
def test_missing_data_is_an_error_only_under_strict(toy, options, code, label):
    result = toy("--suites", "unfetched", *options)
    assert (result.code, result.run.labels("unfetched")) == (code, {"away": label, "here": "PASS"})
    assert "Fetch it." in result.out


def test_a_dry_run_writes_nothing(toy, tmp_path):
    assert "unfetched: Fetch it." in toy("--dry-run", "--suites", "unfetched").out
    result = toy("--dry-run", "--only", "note:[12]")
    assert result.code == 0
    assert [line.split()[1] for line in result.out.splitlines() if line.startswith("notes")] == ["note:1", "note:2"]
    assert not (tmp_path / "results").exists()


def test_a_case_that_never_ran_is_no_pass(cli, monkeypatch):
    monkeypatch.setattr("omh_lib.api.Suite.batches", lambda suite, cases: [cases[1:]])
    done = cli("run", "--system", "in-memory", "--suites", "fidelity")
    assert (done.code, "1 planned case never ran" in done.out) == (4, True)
