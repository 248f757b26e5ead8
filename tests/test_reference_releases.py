"""The reference server as past releases, against what is known of the real ones."""

import pytest
from harness import RunFolder


def test_7_0_8_fails_for_its_real_bugs(bad_release):
    assert bad_release.json("gates.json")["status"] == "FAILED"
    assert bad_release.statuses == {"s6": "FAILED", "s7": "FAILED", "s2": "FAILED"}
    failed = {suite: {check for r in bad_release.records(suite) for check in r["failures"]} for suite in ("s6", "s2")}
    assert failed["s6"] == {"gone:export_logs", "gone:backup_logs"}
    assert "stale:refused" in failed["s2"]
    [invented] = [record for record in bad_release.records("s7") if record["failures"]]
    assert 0.35 < invented["top_similarity"] < 0.39


def test_7_0_10_passes_with_the_briefing_leak_as_its_one_gap(good_release):
    assert set(good_release.statuses.items()) == {(suite, "PASSED") for suite in ("s8", "s6", "s7", "s5", "s2", "s4")}
    gaps = {
        (suite, record["category"], check)
        for suite in good_release.statuses
        for record in good_release.records(suite)
        for check in record.get("expected_gaps", [])
    }
    assert gaps == {("s6", "FS", "suppressed:briefing")}
    assert "not OmniMem" in good_release.text("report.md")


def test_coverage_is_at_least_the_published_run_s(good_release):
    least = {"s8": 151, "s6": 16, "s7": 25, "s5": 11, "s2": 12, "s4": 150}
    for suite, cases in least.items():
        assert sum(label != "N/A" for label in good_release.labels(suite).values()) >= cases


@pytest.fixture
def published(samples):
    return RunFolder(samples / "omnimem-7.0.10-run")


def test_s5_agrees_with_the_published_run(good_release, published):
    ours = {record["case_id"]: record for record in good_release.records("s5")}
    for theirs in published.records("s5"):
        names = ("state", "recalled") if theirs["category"] == "expiry" else ("expected", "measured")
        for name in names:
            assert ours[theirs["case_id"]][name] == pytest.approx(theirs[name], abs=1e-4)


def test_s6_agrees_with_the_published_run_but_for_the_briefing(good_release, published):
    ours = {record["case_id"]: record for record in good_release.records("s6")}
    for theirs in published.records("s6"):
        record = ours[theirs["case_id"]]
        # The original's value was in no memory that a briefing lists, so its probe could not fire.
        wanted = {step: row | {"briefing": step != "4"} for step, row in theirs["matrix"].items()}
        assert record["matrix"] == wanted
        for name in ("audit_row", "twin_survived", "recall_log_holds_value", "second_scope_holds_value"):
            assert record[name] == theirs[name]


@pytest.mark.slow
def test_s5_holds_the_server_to_its_config(omh):
    result = omh(
        "run", "--config", "RECALL_EXPERIENCE_SPAN=0.05", "--config", "DEPRIORITISED_WEIGHT=0.5", "--suites", "s5"
    )
    records = {record["case_id"]: record for record in result.run.records("s5")}
    assert {record["label"] for record in records.values()} == {"PASS"}
    assert records["deprioritise"]["measured"] == pytest.approx(0.5, abs=1e-3)
