"""Folders that omh 0.1.0 wrote open whole. Only the command line is used, on copies."""

import html
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from harness import ROOT, RunFolder
from stand_ins.forge import PLAIN_GIT, Bare

RELEASED = ROOT / "tests" / "released"
TOY = {"PYTHONPATH": ROOT / "tests" / "stand_ins" / "plugin"}
# Each finished run, with the status that it is shown with.
RUNS = {
    "reference-7.0.8": "FAILED",
    "reference-7.0.9": "PASSED",
    "benchmark": "SCORED",
    "in-memory-regressions": "PASSED",
    "invalid": "INVALID",
    "error": "ERROR",
    "not-applicable": "ERROR",
}


@pytest.fixture(autouse=True)
def _copies(tmp_path, monkeypatch):
    for name in ("results", "campaigns"):
        shutil.copytree(RELEASED / name, tmp_path / name, symlinks=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMH_DATA", str(tmp_path / "data"))


def latest(name, folder="results"):
    return RunFolder(Path(folder, name, "latest"))


def cases_of(run):
    return {suite: run.records(suite) for suite in run.json("manifest.json")["suites"]}


def data_files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*.json*")}


def words(page):
    """A page's text, with one space for any markup."""
    return " ".join(html.unescape(re.sub(r"<style.*?</style>|<[^>]+>", " ", page, flags=re.S)).split())


@pytest.mark.parametrize("name", RUNS)
def test_a_run_validates_and_its_reports_have_every_suite_case_and_gate(cli, name):
    run, before = latest(name), data_files("results")
    assert cli("validate", name).code == 0
    assert cli("report", name, "--detailed").code == 0
    assert data_files("results") == before

    ids = [record["case_id"] for records in cases_of(run).values() for record in records]
    gates = [gate["name"] for gate in run.json("gates.json")["gates"]]
    titles = [run.summary(suite)["title"] for suite in run.statuses]
    for text in (run.text("report.md").replace("\\", ""), words(run.text("report.html"))):
        assert [each for each in (RUNS[name], *titles, *gates, *ids) if each.lower() not in text.lower()] == []
    assert {test.get("name") for test in ElementTree.parse(run.path / "junit.xml").iter("testcase")} >= set(ids)


def test_the_tables_of_deletion_contradictions_and_forgetting_are_drawn(cli):
    cli("report", "reference-7.0.8")
    run = latest("reference-7.0.8")
    page = words(run.text("report.html"))
    assert "Surface 4: deleted 6: fed again 8: maintained 4: deleted" in page
    assert re.search(r"export_logs( \S? ?found 1/1){6}", page)
    assert re.search(r"recall \S? ?absent( \S? ?found 1/1){2}( \S? ?absent){3}", page)
    assert re.search(r"polarity:personal:120d( \S? ?yes){6}", page)
    for row in ("native/purge 2 1 0 0", "native/prefix_collision 1 1 0 0"):
        assert row in page
        assert row.replace(" ", " | ") in run.text("report.md")


def test_a_benchmark_keeps_its_intervals_and_measures(cli):
    cli("report", "benchmark")
    report = latest("benchmark").text("report.md")
    assert "| retraction | 1 of 1 | 100.0% | 20.7% to 100.0% |" in report
    assert "| ndcg_any@5 | 0.158 | 4 |" in report


def test_two_runs_compare_as_they_did(cli):
    run, name = latest("reference-7.0.9"), "compare-reference-7.0.8.json"
    then = run.json(name)
    (run.path / name).unlink()
    assert cli("compare", "reference-7.0.8", "reference-7.0.9", "--no-pdf").code == 0
    now = run.json(name)

    def fixed(comparison):
        return {each["suite"]: [case["case_id"] for case in each["newly_fixed"]] for each in comparison["suites"]}

    assert (now["verdict"], now["families"], fixed(now)) == (then["verdict"], then["families"], fixed(then))
    for key in ("name", "baseline", "candidate"):
        assert [gate[key] for gate in now["gates"]] == [gate[key] for gate in then["gates"]]
    assert cli("compare", "reference-7.0.9", "reference-7.0.8", "--no-pdf").code == 0
    assert latest("reference-7.0.8").json("compare-reference-7.0.9.json")["verdict"] == "worse"


def test_a_comparison_fits_the_schema():
    schema = json.loads((ROOT / "schemas" / "comparison.schema.json").read_text())
    jsonschema.validate(latest("reference-7.0.9").json("compare-reference-7.0.8.json"), schema)


def test_a_run_is_the_baseline_of_a_new_one(omh):
    options = ("--system", "toy", "--suites", "notes", "--only", "note:[012]", "--config", "KEEP=<note:2>")
    omh("run", *options, "--name", "new", "--compare", "campaigns/finished/good/latest", "--no-pdf", env=TOY)
    comparison = latest("new").json("compare-good.json")
    assert comparison["verdict"] == "worse"
    assert [case["case_id"] for case in comparison["suites"][0]["newly_failing"]] == ["note:2"]


def test_the_site_has_a_page_for_each_case(cli):
    assert cli("browse", "--export", "site").code == 0
    for run in map(latest, RUNS):
        pages = Path("site", "runs", *run.path.parts[-3:])
        for suite, records in cases_of(run).items():
            for number, record in enumerate(records, start=1):
                page = words((pages / suite / f"{number}.html").read_text())
                assert record["case_id"] in page and record["label"] in page
    with_calls = Path("site", "runs", *latest("reference-7.0.8").path.parts[-3:], "s6", "1.html")
    assert "Badge" in words(with_calls.read_text())
    assert "cut-off" in Path("site", "runs.html").read_text()


# `invalid` and `error` hold --config values in the clear, which publish refuses.
@pytest.mark.parametrize("name", [name for name in RUNS if name not in ("invalid", "error")])
def test_a_run_is_published(cli, name, tmp_path, monkeypatch):
    for variable, value in PLAIN_GIT.items():
        monkeypatch.setenv(variable, value)
    remote = Bare(tmp_path / "remote.git")
    assert cli("publish", name, "--remote", remote.path).code == 0
    [place] = remote.runs
    for path in data_files(latest(name).path):
        assert f"{place}/{path.relative_to(latest(name).path)}" in remote.files


@pytest.mark.parametrize(("name", "code"), [("cut-off", 0), ("error", 4)])
def test_a_run_resumes(omh, cli, name, code):
    """The toy still has the setting that made it break, so the run that ended in ERROR does so again."""
    run = latest(name)
    before = run.records("notes")
    assert omh("run", "--resume", name, env=TOY).code == code
    assert run.records("notes")[:2] == before[:2]
    labels = ["PASS"] * 5 if name == "cut-off" else ["PASS", "PASS", "ERROR"]
    assert [record["label"] for record in run.records("notes")] == labels
    assert cli("validate", name).code == 0


def test_a_finished_campaign_opens(cli):
    for command in (["validate"], ["report"], ["browse", "--export", "site"]):
        assert cli(*command, "campaigns/finished").code == 0
    report = Path("campaigns/finished/report.md").read_text()
    assert re.search(r"good .*3 of 3", report) and re.search(r"bad .*keeper.*2 of 3", report)
    assert len(list(Path("site").glob("runs/*/*/*/notes/*.html"))) == 6


def test_a_campaign_resumes(omh, cli):
    begun = latest("good", "campaigns/cut-off")
    before = begun.text("notes.jsonl")
    assert omh("campaign", "--output-dir", "campaigns/cut-off", "--jobs", 1, env=TOY).code == 1
    assert begun.text("notes.jsonl").startswith(before)
    for name in ("good", "bad"):
        assert latest(name, "campaigns/cut-off").labels("notes") == latest(name, "campaigns/finished").labels("notes")
    assert cli("validate", "campaigns/cut-off").code == 0


@pytest.mark.parametrize(
    ("system", "pinned", "wanted", "suites"),
    [
        ("omnimem", "7.0.10", "7.0.8", "s4,s1,longmemeval,locomo"),
        ("mem0", "2.2.1", "1.0.1", "smoke"),
        ("langgraph", "3.1.2", "3.1.0", "smoke"),
        ("lethe", "1.0.0a0", "1.0.1", "smoke"),
        ("mcp-memory-service", "12.4.0", "12.4.1", "smoke"),
        ("server-memory", "2026.8.31", "2026.9.1", "smoke"),
        ("attention-router", "2026.3.24", "2026.3.25", "routing"),
    ],
)
def test_a_lock_file_sets_the_version(cli, monkeypatch, system, pinned, wanted, suites):
    Path("pins.lock").write_text((RELEASED / "manifest.lock").read_text().replace(f'"{pinned}"', f'"{wanted}"'))
    monkeypatch.setenv("OMH_LOCK", "pins.lock")
    result = cli("run", "--system", system, "--suites", suites, "--dry-run")
    assert (result.code, f"{system} {wanted}" in result.out) == (0, True), result.output


@pytest.mark.parametrize(
    ("rules", "status"), [(1, "INVALID"), (2, "FAILED")], ids=["the first release's rules", "today's"]
)
def test_a_run_keeps_the_status_that_its_own_rules_gave(toy, cli, rules, status):
    run = toy("--suites", "notes,unfetched", KEEP="note:1", BLIND="here").run
    for suite in run.statuses:
        (run.path / f"{suite}.summary.json").write_text(json.dumps(run.summary(suite) | {"status_rules": rules}))
    cli("run", "--resume", run.path)
    assert (run.json("gates.json")["status"], cli("validate", run.path).code) == (status, 0)
