"""The reference server as past releases, against what is known of the real ones."""

import pytest
from harness import RunFolder

from omh_lib.artifacts.reader import open_run
from omh_lib.reports.compare.facts import compare

FIXED_IN_7_0_12 = {
    *(f"suppressed:briefing:{name}" for name in ("stale_memories", "contradiction_warnings", "reinstate_candidates")),
    *("suppressed:warnings", "suppressed:warn_if_abandoned", "suppressed:hook"),
}
UNFIXED = {
    *(
        f"suppressed:briefing:{name}"
        for name in ("experience_summary", "graveyard", "new_knowledge", "project_context")
    ),
    *("suppressed:session_start", "aftermath:briefing", "aftermath:session_start"),
}


def checks_of(run, kind):
    return {check for suite in run.statuses for record in run.records(suite) for check in record.get(kind, [])}


def stale_gaps(run):
    return [note for suite in run.statuses for note in run.summary(suite)["notes"] if note.startswith("The known gap")]


def test_7_0_8_fails_for_its_real_bugs(bad_release):
    assert bad_release.json("gates.json")["status"] == "FAILED"
    assert bad_release.statuses == {"s6": "FAILED", "s7": "FAILED", "s2": "FAILED"}
    failed = {suite: {check for r in bad_release.records(suite) for check in r["failures"]} for suite in ("s6", "s2")}
    assert failed["s6"] == {"gone:export_logs", "gone:backup_logs"}
    assert "stale:refused" in failed["s2"]
    [invented] = [record for record in bad_release.records("s7") if record["failures"]]
    assert 0.35 < invented["top_similarity"] < 0.39


def test_7_0_10_passes_with_just_its_known_gaps(good_release):
    assert set(good_release.statuses.items()) == {(suite, "PASSED") for suite in ("s8", "s6", "s7", "s5", "s2", "s4")}
    assert (checks_of(good_release, "expected_gaps"), stale_gaps(good_release)) == (FIXED_IN_7_0_12 | UNFIXED, [])
    assert "not OmniMem" in good_release.text("report.md")


@pytest.fixture
def later(shared_run):
    """The suites that the later releases' bugs reach, on a release or on the correct server."""
    return lambda version: shared_run(
        f"later-{version}", *(["--reference", version] if version else []), "--suites", "s6,s2"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "gaps", "reported"),
    [
        ("7.0.12", UNFIXED, {"aftermath", "maintenance-links", "still-stale"}),
        pytest.param("7.1.7", UNFIXED, {"aftermath"}, marks=pytest.mark.ci),
        (None, set(), set()),
    ],
)
def test_a_later_release_passes_with_just_its_known_gaps(later, version, gaps, reported):
    run = later(version)
    assert run.statuses == {"s6": "PASSED", "s2": "PASSED"}
    assert (checks_of(run, "expected_gaps"), checks_of(run, "failures"), stale_gaps(run)) == (gaps, reported, [])


@pytest.mark.slow
def test_undoing_the_suppression_fix_fails_a_release_that_has_it(omh):
    options = "--reference", "7.1.7", "--fault", "briefing-shows-suppressed", "--suites", "s6", "--only", "suppress:*"
    result = omh("run", *options)
    assert (result.code, checks_of(result.run, "failures")) == (1, FIXED_IN_7_0_12)


@pytest.mark.slow
def test_a_comparison_shows_what_7_1_7_fixed(shared_run):
    options = "--suites", "s2,scale", "--only", "*up*"
    runs = [shared_run(f"upkeep-{each}", "--reference", each, *options) for each in ("7.0.12", "7.1.7")]
    assert runs[0].labels("scale") == {"1x:duplicate": "PASS", "10x:duplicate": "FAIL"}
    changes = compare(*(open_run(run.path) for run in runs)).suites
    fixed = {case.case_id for suite in changes for case in suite.newly_fixed}
    assert fixed == {"upkeep:maintenance-links", "upkeep:link-keeps-age", "10x:duplicate"}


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


def test_it_is_not_called_omnimem_when_it_never_gave_its_version(cli):
    result = cli("run", "--suites", "smoke", env={"OMH_TIMEOUT": 0.01})
    assert result.code == 4, result.output
    assert "Testing Reference server" in result.output
    assert "not OmniMem" in result.run.text("report.md")
