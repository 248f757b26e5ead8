from dataclasses import replace
from pathlib import Path

import pytest
from harness import ROOT

from omh_lib.api import Case, Check, Profile, UsageError, Verdict
from omh_lib.run import registry
from omh_lib.run.attempts import Attempt
from omh_lib.run.gap_files import known_gaps, read_gaps
from omh_lib.run.plan import SuitePlan
from omh_lib.run.records import record_of, summarise

SHIPPED = ROOT / "systems" / "omnimem" / "known-gaps.toml"
HELD = Check("suppressed:briefing:stale_memories", True, "nothing", "")
LEAKED = replace(HELD, held=False)


def summary_of(*checks):
    suite, gaps = registry.load_suite("s6"), [gap for gap in known_gaps("omnimem", "7.0.10") if gap.check == HELD.name]
    case: Case = suite.cases(Profile(version="7.0.10"))[0]
    record = record_of(Attempt(case, Verdict(checks)), gaps)
    return summarise(SuitePlan("s6", suite, [case], gaps), None, [record], fixtures={}, extra={}, notes=[], error=None)


@pytest.mark.parametrize(
    ("version", "fixed"), [("7.0.10+reference", False), ("7.0.12-dev", True), ("7.1.7", True), ("8.0.0", True)]
)
def test_a_gap_applies_to_its_versions(version, fixed):
    checks = {gap.check for gap in known_gaps("omnimem", version)}
    assert (HELD.name not in checks) == fixed
    assert "suppressed:briefing:experience_summary" in checks


def test_a_gap_excuses_its_one_check():
    assert (summary_of(LEAKED).status, summary_of(LEAKED).counts) == ("PASSED", {"EXPECTED_GAP": 1})
    assert summary_of(LEAKED, replace(LEAKED, name="suppressed:recall")).status == "FAILED"


def test_a_gap_that_no_longer_fails_is_pointed_out():
    assert any("no longer fails" in note for note in summary_of(HELD).notes)


def test_a_windows_editor_changes_nothing(tmp_path):
    (path := tmp_path / "gaps.toml").write_text(SHIPPED.read_text(), "utf-8-sig", newline="\r\n")
    assert read_gaps(path) == read_gaps(SHIPPED)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"s6"', '"s66"', "Did you mean 's6'?"),
        ('"<7.0.12"', '"before 7.0.12"', "gap.0.versions"),
        ("reason =", "why =", "gap.0.reason"),
        ("[[gap]]", "[[gap]", "is not valid TOML"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(tmp_path, old, new, message):
    (path := tmp_path / "gaps.toml").write_text(SHIPPED.read_text().replace(old, new))
    with pytest.raises(UsageError) as error:
        read_gaps(path)
    assert str(path) in str(error.value) and message in str(error.value)


def test_the_first_release_s_file_is_read():
    [gap] = read_gaps(Path(__file__).parent / "released" / "known-gaps.toml")
    assert gap.excuses("FS:v8", "suppressed:briefing")
