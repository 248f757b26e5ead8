"""Reports open with the findings: one for each cause, with its steps."""

import shutil
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from harness import ROOT

from omh_lib.api import Check, Hit, Operation, Outcome, Verdict
from omh_lib.artifacts.reader import open_run
from omh_lib.reports import findings, terms
from omh_lib.run.attempts import Attempt
from omh_lib.run.findings import sentence
from omh_lib.run.records import record_of
from omh_lib.run.story import story

RECALL_LOG = "After a memory is forgotten, its text is still in the recall log inside exports and backups"


def gated(run, suite):
    return [each for each in run.summary(suite)["findings"] if each["weight"] == "gate"]


def test_sixteen_failures_are_one_finding_with_its_deciding_step(bad_release):
    [found] = gated(bad_release, "s6")
    assert (found["title"], len(found["cases"]), found["decided"]) == (RECALL_LOG, 16, True)
    assert [did.split()[0] for did, _ in found["steps"]] == ["remember", "search", "forget", "export"]
    assert found["text"] in found["steps"][-1][1] and "surface_score" not in found["steps"][-1][1]
    assert "OmniMem docs" in found["gates"]["a deleted value is gone from every surface"]
    [refused] = gated(bad_release, "s2")
    assert refused["title"].startswith("No scan sees") and refused["steps"][-1][1].startswith("refused: ")


def test_every_report_opens_with_the_findings(bad_release):
    markdown = bad_release.text("report.md")
    assert markdown.index(RECALL_LOG) < markdown.index("Only reported") < markdown.index("| Suite |")
    first = ElementTree.fromstring(bad_release.text("junit.xml"))[0]
    assert (first.get("name"), first.get("failures")) == ("findings", "3")
    assert "WRONG: gave" in first.find("testcase/failure").text


def test_every_failure_label_field_and_arm_of_the_core_is_explained(good_release, bad_release):
    for run in map(open_run, (good_release.path, bad_release.path)):
        for suite, summary in run.summaries.items():
            assert [each.title for each in summary.findings if each.title.startswith("The check")] == []
            records = list(run.records(suite))
            names = {name for each in records for name in (each.label, *each.fields)}
            names |= {each.category for each in records if suite not in ("s4", "smoke")}
            assert [name for name in names if not terms.explained(summary, [name])] == []


def test_a_comparison_names_what_is_new_and_what_was_fixed(good_release, bad_release):
    old, new = open_run(bad_release.path), open_run(good_release.path)
    now, fixed = findings.between(old, new)
    assert RECALL_LOG in [each.finding.title for each in fixed]
    assert {each.standing for each in now if each.suite == "s6"} == {"same"}
    assert next(each for each in findings.shown(old, new) if each.finding.title == RECALL_LOG).novelty == (
        "New since 7.0.10"
    )


def test_places_that_open_alike_say_so_once():
    places = ["when the model fails", "when the model is late"]
    assert sentence("A write is lost", places) == "A write is lost when the model fails or is late"
    assert sentence("It is lost", ["after a restart", "after a kill"]) == "It is lost after a restart and after a kill"


def test_a_plugin_without_sentences_gets_a_sound_finding(toy):
    result = toy(KEEP="note:")  # not the fixtures
    assert "The check “gone” fails, against the gate “deleted notes are gone”." in result.out
    assert result.out.index("What broke a gate") < result.out.index("Status")
    [found] = gated(result.run, "notes")
    assert len(found["cases"]) == 5 and not found["decided"]
    assert ['forget "<note:0> secret"', "ok"] in found["steps"]
    for line in ("Expected: no deleted note", "Seen: <note:0> secret", "the toy's manual", "--only note:0"):
        assert line in result.out


def test_a_finding_says_whether_the_release_before_had_it(toy):
    assert "No earlier version to compare with" in toy("--system", "toy==1.0", KEEP="note:1").out
    assert "Also in 1.0." in toy("--system", "toy==1.1", KEEP="note:1").out
    toy("--system", "toy==1.2")
    latest = toy("--system", "toy==1.3", KEEP="note:1")
    assert "New since 1.2." in latest.out and "New since 1.2" in latest.run.text("report.html")
    toy("--system", "toy==1.4", CASES=1)
    assert "Not tested in 1.4." in toy("--system", "toy==1.5", KEEP="note:1").out


def test_what_is_only_reported_stands_apart(toy):
    result = toy("--suites", "scored", KEEP="note:1")
    assert "Only reported" in result.out and "What broke a gate" not in result.out
    assert ElementTree.fromstring(result.run.text("junit.xml"))[0].get("failures") == "0"


@pytest.mark.parametrize(
    ("fault", "case", "title", "last"),
    [
        ("erased-on-start", "restart", "Writes are acknowledged and then lost after a clean restart", "are missing"),
        ("export-by-prefix", "filtered:longer-name", "One project sees another's facts in exports", "gave"),
    ],
)
def test_a_fault_is_told_in_plain_words(cli, fault, case, title, last):
    suite = "durability" if case == "restart" else "transparency"
    run = cli("run", "--system", "plain-store", "--fault", fault, "--suites", suite, "--only", case).run
    [found] = gated(run, suite)
    assert found["title"] == title and found["decided"] and last in found["steps"][-1][1]


def test_only_what_was_run_again_counts_as_fixed(cli):
    faulty = ("--system", "plain-store", "--fault", "erased-on-start", "--suites", "durability")
    before = open_run(cli("run", *faulty, "--only", "[rk]*[t1]", "--name", "a").run.path)  # restart and kill:1
    after = open_run(cli("run", "--system", "plain-store", *faulty[-2:], "--only", "restart", "--name", "b").run.path)
    assert "SIGKILL" in before.summaries["durability"].findings[0].title
    [fixed] = findings.between(before, after)[1]
    assert (fixed.finding.title[-26:], fixed.finding.cases) == ("lost after a clean restart", ["restart"])


def test_a_key_that_is_used_again_is_told_by_what_it_held_then():
    calls = [
        ("remember", ("First", "a"), Outcome("1")),
        ("forget", ("1", "a"), Outcome()),
        ("remember", ("Second", "a"), Outcome("1")),
        ("recall", ("1", "a", 5), [Hit("1", "First")]),
    ]
    operations = [Operation(*call, start=n, end=n + 0.5) for n, call in enumerate(calls)]
    steps, decided = story(operations, Check("gone", False, "", "").saying("It stays", shows="First"))
    assert decided and ('forget "First"', "ok") in steps and steps[-1] == ('search "a" for "1"', 'gave "First"')


def test_a_symptom_with_odd_values_costs_no_verdict():
    check = Check("gone", False, "nothing", "it").saying("It stays", look="look", saw=["a list"])
    record = record_of(Attempt(SimpleNamespace(id="a", category="b"), Verdict([check])), [])
    assert (record.label, record.evidence[0].says) == ("FAIL", "It stays")


def test_a_folder_of_the_first_release_gets_findings_from_what_it_has(cli, tmp_path):
    folder = shutil.copytree(ROOT / "tests/released/results/reference-7.0.8/latest", tmp_path / "old")
    assert cli("report", folder).code == 0
    assert "against the gate “a deleted value is gone from every surface”" in (folder / "report.html").read_text()
    assert "NO_TOMBSTONE" in terms.terms(open_run(folder).summaries["s6"])


def test_a_missed_question_shows_its_hits_beside_the_evidence(cli):
    run = cli("run", "--system", "in-memory", "--suites", "recall", "--limit", "12").run
    missed = next(each for each in run.records("recall") if each["failures"] == ["all-evidence"])
    assert any(rank is None for _, rank in missed["wanted"])
    assert sum(wanted for _, wanted in missed["ranked_hits"]) == sum(bool(rank) for _, rank in missed["wanted"])
    assert "The evidence that was wanted" in run.text("report.html") and "Not found:" in run.text("report.html")
