"""Which runs are compared, and what is found."""

import json
import random
import shutil

import pytest
from harness import RunFolder, script
from stand_ins import toy_omnimem

from omh_lib.artifacts.reader import open_run
from omh_lib.reports import wording
from omh_lib.reports.compare import facts, selection
from omh_lib.reports.compare.cases import Result, State
from omh_lib.reports.compare.measures import clock_time, cpu_time


def compared(baseline, candidate):
    return facts.compare(open_run(baseline.path), open_run(candidate.path))


def moves(changes):
    return {change.case_id: (change.baseline, change.candidate) for change in changes}


@pytest.fixture
def variant(toy_run, tmp_path):
    """`variant(name, version, ...)` copies a passing toy run into results/, and changes what its files say."""
    made = []

    def make(name, version="1.0", *, labels=None, status="PASSED", suites=("notes",), system=None, **manifest):
        made.append(name)
        run = RunFolder(shutil.copytree(toy_run.path, tmp_path / "results" / name / "2026-01-01" / f"{len(made):06}"))
        old = run.json("manifest.json")
        old["system"] |= {"version": version, **(system or {})}
        old["invocation"] |= {"faults": manifest.pop("faults", [])}
        started = f"2026-01-01T00:00:{len(made):02}+0000"
        documents = {
            "manifest.json": old | {"name": name, "started_at": started, "suites": list(suites), **manifest},
            "gates.json": run.json("gates.json") | {"status": status},
            **{f"{suite}.summary.json": run.summary("notes") | {"suite": suite} for suite in suites},
        }
        for file, document in documents.items():
            (run.path / file).write_text(json.dumps(document))
        records = [record | (labels or {}).get(record["case_id"], {}) for record in run.records("notes")]
        for suite in suites:
            (run.path / f"{suite}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        return run

    return make


def auto(candidate, tmp_path):
    found = selection.auto_baseline(open_run(candidate.path), tmp_path / "results")
    return found and found.manifest.name


@pytest.mark.parametrize(
    ("version", "baseline"),
    [("7.0.9", None), ("7.0.10", "7.0.9"), ("7.1.1-dev", "7.0.10"), ("7.1.1", "7.1.1-dev"), ("8.0", "7.1.1")],
)
def test_auto_is_the_highest_earlier_version(variant, tmp_path, version, baseline):
    for each in ("7.1.1", "7.0.10", "7.1.1-dev", "7.0.9"):
        variant(each, each)
    assert auto(variant("candidate", version), tmp_path) == baseline


@pytest.mark.parametrize(
    "flaw",
    [
        {"status": "ERROR"},
        {"partial": True},
        {"faults": ["hook-silent"]},
        {"config": {"A": "1"}},
        {"enrichment": True},
        {"finished_at": None},
        {"host": "damaged"},
        {"system": {"name": "other"}},
        {"system": {"stand_in": "An imitation."}},
        {"system": {"source": "reference", "title": None}},
        {"suites": ["unrelated"]},
    ],
    ids=str,
)
def test_auto_passes_over(variant, tmp_path, flaw):
    variant("sound", "1.0", status="FAILED")
    variant("flawed", "1.1", **flaw)
    assert auto(variant("candidate", "2.0"), tmp_path) == "sound"


def test_auto_passes_over_a_run_that_lost_its_records(variant, tmp_path):
    variant("sound", "1.0")
    (variant("cut", "1.1").path / "notes.jsonl").write_text("")
    assert auto(variant("candidate", "2.0"), tmp_path) == "sound"


def test_within_a_version_auto_prefers_shared_suites_and_then_the_latest(variant, tmp_path):
    both = ["notes", "more"]
    for name, suites in (("first", both), ("second", both), ("third", ["notes"])):
        variant(name, suites=suites)
    assert auto(variant("candidate", "2.0", suites=both), tmp_path) == "second"


def outcome(label, **checks):
    return {"label": label, "checks": checks}


PASS, SKIPPED = outcome("PASS", a="held"), outcome("N/A")
FAIL, GAP = outcome("FAIL", a="failed"), outcome("EXPECTED_GAP", a="gap")


@pytest.mark.parametrize(
    ("before", "after", "listed_as"),
    [
        (PASS, FAIL, "newly_failing"),
        (PASS, SKIPPED, "newly_failing"),
        (PASS, GAP, "newly_failing"),
        (PASS, outcome("ERROR"), "newly_failing"),
        (FAIL, outcome("FAIL", a="failed", b="failed"), "newly_failing"),
        (FAIL, PASS, "newly_fixed"),
        (GAP, PASS, "newly_fixed"),
        (outcome("FAIL", a="gap", b="failed"), GAP, "newly_fixed"),
        (SKIPPED, FAIL, "new_and_failing"),
        (FAIL, GAP, None),
        (FAIL, SKIPPED, None),
        ({"label": "BY_DESIGN", "checks": None}, FAIL, None),
        (FAIL, {"label": "BY_DESIGN", "checks": None}, None),
    ],
)
def test_what_became_of_a_case(variant, before, after, listed_as):
    old, new = (
        variant(name, labels={"note:1": record}, format_version=0 if record["checks"] is None else 1)
        for name, record in (("old", before), ("new", after))
    )
    found = compared(old, new)
    lists = {
        name: moves(getattr(found.suites[0], name)) for name in ("newly_failing", "newly_fixed", "new_and_failing")
    }
    wanted = {listed_as: {"note:1": (before["label"], after["label"])}} if listed_as else {}
    assert {name: changes for name, changes in lists.items() if changes} == wanted
    assert (found.verdict == "worse") == (listed_as == "newly_failing")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({}, "the differences are the system's"),
        ({"suite_versions": {"notes": 2}}, "The test changed too, in notes"),
        ({"config": {"A": "1"}}, "The test changed too, in notes"),
        ({"timing": {"method": "by post", "jobs": 1}}, "Times are not compared, because the timing method changed"),
    ],
)
def test_a_changed_test_is_told_from_a_changed_system(variant, change, said):
    assert said in compared(variant("old"), variant("new", "2.0", **change)).attribution


def test_a_run_that_never_started_shows_its_cause_and_is_no_yardstick(variant):
    good, dead = variant("good"), variant("dead", "2.0", status="ERROR", error="The download failed.")
    summary = dead.summary("notes") | {"status": "ERROR", "counts": {}, "error": "The download failed."}
    (dead.path / "notes.summary.json").write_text(json.dumps(summary))
    (dead.path / "notes.jsonl").unlink()
    forward, back = compared(good, dead), compared(dead, good)
    assert (forward.verdict, back.verdict) == ("worse", "nothing shared")
    assert forward.candidate.notices == ["notes ended in an error. The download failed."]
    assert "the system's" not in forward.attribution


def test_the_lede_says_what_the_verdict_leaves_open(variant):
    old, new = variant("old"), variant("new", "2.0", labels={"note:1": FAIL}, suites=["notes", "more"])
    assert (
        "1 case newly fails. No gate broke, so the result is PASSED. Only one run has more." in compared(old, new).lede
    )


def test_a_further_failure_is_told_apart_and_leads_over_a_known_gap(variant):
    evidence = [{"check": name, "expected": f"no {name}", "seen": ""} for name in "abc"]
    worse = outcome("FAIL", a="failed", b="gap", c="failed") | {"evidence": evidence, "expected_gaps": ["b"]}
    found = compared(variant("old", labels={"note:1": FAIL}), variant("new", "2.0", labels={"note:1": worse}))
    assert found.lede.startswith("1 case fails a further check.")
    assert wording.gist(found.suites[0].newly_failing[0]) == "Expected no c"


def test_enrichment_is_in_the_title_the_lede_and_the_provenance(variant):
    found = compared(variant("plain"), variant("rich", enrichment=True))
    assert found.title == "toy 1.0: not enriched vs enriched"
    assert "Only the candidate was enriched." in found.lede
    assert (found.baseline.provenance["Enrichment"], found.candidate.provenance["Enrichment"]) == ("off", "on")


def timed(draw, *, clock=1, cpu=1, host=1, ms=50, cases=30):
    """Pairs of results, in which the second has these multiples of the first's times."""

    def result(clock, cpu, host):
        wander = [draw.uniform(0.7, 1.3) for _ in range(3)]
        return Result(State.CLEAN, "PASS", ms=clock * ms * wander[0], cpu=(cpu * ms * wander[1], host * wander[2]))

    return [(result(1, 1, 1), result(clock, cpu, host)) for _ in range(cases)]


@pytest.mark.parametrize(
    ("change", "direction"),
    [
        ({"cpu": 1.3}, "same"),
        ({"clock": 8}, "same"),
        ({"clock": 8, "cpu": 3, "host": 3}, "same"),  # a slower host
        ({"host": 0.3}, "same"),  # only the calibration moved
        ({"cpu": 5, "ms": 0.5}, "same"),
        ({"cpu": 5, "cases": 3}, "same"),
        ({"cpu": 5}, "worse"),
        ({"cpu": 3.3, "host": 0.66, "clock": 0.8}, "worse"),  # the baseline's host was the busy one
        ({"cpu": 0.2}, "better"),
    ],
    ids=str,
)
def test_only_more_work_is_worse(change, direction):
    draw = random.Random(1)
    for alike in (timed(draw, **change) for _ in range(50)):
        assert cpu_time("s", alike).direction == direction
        assert clock_time("s", alike).direction in ("same", "changed")


def test_a_longer_time_on_the_clock_is_shown_apart(toy, cli):
    old = toy("--system", "toy==1.0", CASES=10).run
    new = toy("--system", "toy==1.1", CASES=10).run
    assert all(
        record["system_cpu"]["ms"] > 0 < record["system_cpu"]["calibration_ms"] for record in new.records("notes")
    )

    def compare_with(elapsed_ms, cpu_ms):
        for run, (elapsed, cpu) in ((old, (20, 20)), (new, (elapsed_ms, cpu_ms))):
            times = {"elapsed_ms": elapsed, "system_cpu": {"ms": cpu, "calibration_ms": 1}}
            lines = [json.dumps(record | times) + "\n" for record in run.records("notes")]
            (run.path / "notes.jsonl").write_text("".join(lines))
        return cli("compare", "--no-pdf").out

    waited, worked = compare_with(100, 20), compare_with(100, 100)
    assert "Nothing got worse" in waited and "Not counted: notes took 5.0 times as long" in waited
    assert "the differences are the system's" not in waited
    assert "Something got worse" in worked and "notes: used 5.0 times the CPU time" in worked


def test_a_partial_run_says_how_little_was_compared(toy, cli):
    toy()
    result = toy("--only", "note:1", "--compare", "toy", "--no-pdf")
    assert "Only 1 of 5 cases compared." in result.out and "Nothing got worse" not in result.out
    assert "Only 1 of 5 cases compared" in result.run.text("compare-toy.html")


def test_other_data_is_a_changed_test(toy, tmp_path):
    runs = []
    for content in ("one", "two"):
        (data := tmp_path / "data").write_text(content)
        runs.append(toy("--suites", "among", DATA=data).run)
    assert compared(*runs).suites[0].test_changes == ["the suite's data (notes one, then notes two)"]


@pytest.mark.parametrize(
    ("system", "harness", "said"),
    [
        ({"sha256": "a"}, {}, "the same build in the same way"),
        ({"sha256": "a", "source": "binary", "self_contained": True}, {}, "the same build in the same way"),
        ({"sha256": "a", "source": "binary"}, {}, "can't tell whether the build changed"),
        ({}, {}, "can't tell whether the build changed"),
        ({"sha256": "a"}, {"code_sha256": "b"}, "the harness's code changed"),
    ],
)
def test_sameness_is_claimed_only_where_it_is_known(variant, toy_run, system, harness, said):
    other = toy_run.json("manifest.json")["harness"] | harness
    assert said in compared(variant("old", system=system), variant("new", system=system, harness=other)).attribution


def test_the_code_that_a_launcher_names_is_part_of_the_build(cli, tmp_path):
    launcher = script(tmp_path / "omnimem", 'exec sh "$(dirname "$0")/server.sh" "$@"')
    runs = []
    for remark in ("one", "one", "two"):
        (tmp_path / "server.sh").write_text(f"# {remark}\nexec {toy_omnimem.command()}")
        runs.append(cli("run", "--binary", launcher, "--suites", "smoke").run)
    assert "can't tell whether the build changed" in compared(*runs[:2]).attribution
    assert "the differences are the system's" in compared(*runs[1:]).attribution
    assert "server.sh, which the launcher names" in cli("run", "--resume", runs[0].path).err


def test_releases_compare_in_both_directions(good_release, bad_release):
    forward, back = compared(bad_release, good_release), compared(good_release, bad_release)
    assert forward.title == "Reference server 7.0.8 vs 7.0.10, not enriched"
    assert "4 gates now hold and 28 cases are fixed" in forward.lede
    assert "4 gates broke" in back.lede and "28 cases newly fail" in back.lede
    assert not any(suite.newly_failing for suite in forward.suites)
    assert [suite.suite for suite in forward.suites if suite.baseline is None] == ["s8", "s5", "s4"]


def test_the_original_s_run_works_on_either_side(original_run, good_release, cli):
    forward, back = compared(original_run, good_release), compared(good_release, original_run)
    [s6] = [suite for suite in forward.suites if suite.suite == "s6"]
    assert set(moves(s6.newly_failing).values()) == {("PASS", "EXPECTED_GAP")}
    assert "the harness (the original, then omh)" in s6.test_changes
    [purge] = [each for each in back.families if each.family == "adversarial/purge"]
    assert (purge.baseline, purge.candidate.passed, purge.candidate.total) == (None, 53, 125)
    assert cli("compare", good_release.path, original_run.path, "--no-pdf").code == 0
    assert "Coding agent" in original_run.text("compare-reference-7.0.10.html")


def test_a_run_compares_itself_and_keeps_its_exit_code(toy, omh, cli):
    first = toy("--system", "toy==1.0", "--compare", "auto")
    assert first.code == 0 and "Nothing to compare" in first.out
    second = toy("--system", "toy==1.1", "--compare", "auto", "--no-pdf", KEEP="note:2")
    assert second.code == 1
    assert "notes: newly failing: note:2\n" in second.out
    [change] = second.run.json("compare-toy-1.0.json")["suites"][0]["newly_failing"]
    assert change["evidence"][0]["seen"] == "<note:2> secret"

    (page := second.run.path / "compare-toy-1.0.html").unlink()
    with omh.start("compare", "--no-pdf") as unread:
        unread.stdout.close()
        unread.wait()
    assert page.exists()

    for words in (["auto", "--no-pdf", "toy-1.1"], ["--no-pdf", "--baseline", "toy-1.0"]):
        again = cli("compare", *words)
        assert again.code == 0 and "Something got worse" in again.out


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("manifest.json", '{"name": "a web app"}', "manifest.json: started_at: Field required"),
        ("notes.summary.json", "", "notes.summary.json: Invalid JSON"),
        ("notes.jsonl", '{"case_id": "note:0", "lab', "notes.jsonl, line 1: Invalid JSON"),
        ("notes.jsonl", None, "notes.jsonl: it has 0 records, but notes.summary.json counts 5"),
        ("gates.json", None, "gates.json: No such file"),
    ],
)
def test_a_damaged_folder_is_named_with_the_cause(variant, cli, file, content, message):
    old, new = variant("old"), variant("new", "2.0")
    (old.path / file).unlink() if content is None else (old.path / file).write_text(content)
    result = cli("compare", "old", "new")
    assert result.code == 2 and message in result.err
    assert not list(new.path.glob("compare-*"))


def test_other_options_are_a_changed_test(toy):
    first, second = (toy("--suites", "priced", "--limit", limit).run for limit in ("1", "2"))
    assert compared(first, second).suites[0].test_changes == ["the suite's options (limit 1, then limit 2)"]
