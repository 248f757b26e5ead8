"""The rules that make a verdict honest, on a toy system."""

import shlex

import pytest


def test_a_sound_system_passes(toy):
    result = toy()
    assert result.code == 0
    assert result.run.summary("notes")["counts"] == {"PASS": 5}
    assert result.run.summary("notes")["fixtures"] == {"positive": True, "negative": True}
    assert result.out.splitlines()[-1].startswith("PASSED  results/toy/")


def test_a_failed_case_shows_its_evidence_and_a_command_that_repeats_it(toy, cli):
    result = toy("--config", "KEEP=note:2")
    assert (result.code, result.run.broken_gates) == (1, {"deleted notes are gone"})
    [evidence] = result.run.records("notes")[2]["evidence"]
    assert evidence.items() >= {"check": "gone", "expected": "no deleted note", "seen": "<note:2> secret"}.items()
    report = result.run.text("report.md")
    assert "> recall <note:2> secret" in report

    [command] = {line for line in report.splitlines() if line.startswith("omh run")}
    again = cli(*shlex.split(command)[1:])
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
    assert "No case could run" in result.out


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


def test_a_proved_failure_outweighs_what_is_unproven(toy, cli):
    result = toy(KEEP="note:1", BLIND="note:3")
    assert (result.code, result.run.statuses) == (1, {"notes": "FAILED"})
    assert result.run.labels("notes")["note:3"] == "UNPROVEN"
    assert cli("validate", result.run.path).code == 0


def test_a_failed_suite_outweighs_an_invalid_one(toy):
    result = toy("--suites", "notes,unfetched", KEEP="note:1", BLIND="here")
    assert (result.code, result.run.statuses) == (1, {"notes": "FAILED", "unfetched": "INVALID"})
    assert "unfetched: 1 case could prove nothing, such as `here`" in result.out


def test_failed_fixtures_are_the_reason_given_and_keep_their_calls(toy):
    result = toy("--suites", "unfetched", BLIND="")
    assert (result.code, result.run.summary("unfetched")["not_applicable"]) == (3, None)
    assert "fixture never-deleted has to fail" in result.out and "N/A. " not in result.out
    assert "> recall <never-deleted> secret" in result.run.text("report.md")


@pytest.mark.parametrize("case", ["never-deleted", "note:1"])
def test_a_driver_that_raises_keeps_the_calls_before(toy, cli, case):
    run = toy(CRASH=f"<{case}>").run
    for report in ("report.md", "report.html"):
        assert f"recall twin of [{case}]" in run.text(report)
    assert cli("validate", run.path).code == 0


def test_a_suite_with_no_gate_is_a_score_everywhere(toy, cli, tmp_path):
    old = toy("--suites", "scored", "--name", "old").run
    result = toy("--suites", "scored", "--compare", "old", "--no-pdf", KEEP="note")
    assert (result.code, result.run.json("gates.json")["status"]) == (0, "PASSED")
    assert "SCORED 0 of 5  results" in result.out
    assert cli("browse", "--export", "site").code == 0
    pages = [result.run.path / "report.html", result.run.path / f"compare-{old.json('manifest.json')['name']}.html"]
    for text in (result.out, result.run.text("report.md"), *(page.read_text() for page in pages)):
        assert "SCORED" in text and "PASSED" not in text
    assert not any("</svg>PASSED" in page.read_text() for page in (tmp_path / "site").rglob("*.html"))


def test_a_suite_with_no_tested_gate_is_na_and_shows_its_cases(toy, cli):
    result = toy("--suites", "promised", KEEP="note:1")
    assert (result.code, result.run.statuses) == (0, {"promised": "N/A"})
    assert "The system lacks: hook." in result.out and "N/A, scored 4 of 5  results" in result.out
    claimed = toy("--suites", "promised", CLAIMS="hook")
    assert (claimed.code, claimed.run.statuses) == (0, {"promised": "N/A"})
    assert claimed.run.summary("promised")["gates"][0]["source"] == "what a hook means; page 7, on hooks"
    assert cli("validate", result.run.path).code == 0


def test_what_only_the_driver_lacks_is_not_blamed_on_the_system(toy):
    result = toy("--suites", "notes,hooked", UNDRIVEN="hook")
    assert "driver doesn't offer: hook." in result.out and "The system lacks" not in result.out


def test_a_refused_baseline_is_invalid(toy):
    result = toy("--suites", "among", REFUSE=".")
    assert (result.code, result.run.summary("among")["counts"]) == (3, {})
    assert "The store holds 0 of the baseline's 875 records" in result.out


def test_a_store_that_does_not_survive_copying_is_loaded_afresh(toy):
    result = toy("--suites", "among,among2", CLAIMS="persistent")
    assert (result.code, result.run.statuses) == (0, {"among": "PASSED", "among2": "PASSED"})
    assert all("loaded afresh" in result.run.summary(suite)["notes"][0] for suite in ("among", "among2"))


def test_a_lone_surrogate_in_a_driver_s_own_error_is_spelt_out(toy):
    result = toy(CRASH="note:0>", TEXT="\udcff")
    assert result.code == 4 and "<note:0> \\udcff" in result.run.records("notes")[0]["reason"]
