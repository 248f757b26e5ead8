"""`omh gaps`, --known-gaps and `omh compare --exit-code`."""

from pathlib import Path

import pytest
from harness import RunFolder

from omh_lib.api import Gap
from omh_lib.artifacts.models import Defect, Record
from omh_lib.run import gap_notes, manifests, registry
from omh_lib.run.batch import Batch
from omh_lib.run.cluster import Assignment, work
from omh_lib.run.gap_files import known_gaps, read_gaps
from omh_lib.run.plan import plan
from omh_lib.run.spec import from_flags
from omh_tools.gaps import file
from omh_tools.gaps.entries import _literal

FILE = Path("known-gaps.toml")
LISTED = ("--known-gaps", FILE)


@pytest.fixture
def listed(toy, cli):
    assert toy("--name", "first", KEEP="note:2").code == 1
    assert cli("gaps", "first").code == 0


def test_only_a_new_failure_is_red_in_any_later_version(listed, toy, cli):
    excused = toy(*LISTED, "--system", "toy==2.0.dev3", KEEP="note:2")
    assert excused.code == 0 and excused.run.labels("notes")["note:2"] == "EXPECTED_GAP"
    assert cli("validate", excused.run.path).code == 0
    assert toy(*LISTED, KEEP="note:").run.summary("notes")["failing_ids"] == ["note:0", "note:1", "note:3", "note:4"]


def test_a_fixed_entry_is_pointed_out_only_if_its_case_ran(listed, toy, cli):
    fixed = toy(*LISTED)
    assert fixed.code == 0
    for text in (fixed.out, fixed.run.text("report.md"), fixed.run.text("report.html"), cli("gaps", "toy").out):
        assert "no longer fails" in text
    assert "no longer fails" in toy(*LISTED, "--only", "note:2").out
    for quiet in (toy(*LISTED, "--only", "note:1"), toy(*LISTED, CRASH="note:2"), toy(*LISTED, CRASH="note:0")):
        assert quiet.run.summary("notes")["stale_gaps"] == []


def test_writing_again_only_adds(listed, toy, cli):
    edited = FILE.read_text().replace("Expected no deleted note.", "Décidé").rstrip() + " # ours"
    FILE.write_text(edited, "utf-8-sig", newline="\r\n")
    FILE.chmod(0o640)
    before = FILE.read_bytes()
    assert cli("gaps", "first").code == 0 and FILE.read_bytes() == before
    toy(*LISTED, KEEP="note:")
    cli("gaps", "toy")
    assert FILE.read_bytes().startswith(before) and FILE.stat().st_mode & 0o777 == 0o640
    assert [len(gap.patterns) for gap in read_gaps(FILE)] == [1, 4]
    cli("gaps", "toy", "--output", "other.toml")
    assert {gap.reason for gap in read_gaps(Path("other.toml"))} == {"Décidé", "Expected no deleted note."}


@pytest.mark.parametrize("text", ["gap = []\n", "[[gap]\n", "[project]\nname = 'x'\n"])
def test_a_file_that_cannot_be_added_to_is_left_alone(listed, cli, text):
    FILE.write_text(text)
    assert cli("gaps", "first").code == 2 and FILE.read_text() == text


@pytest.mark.parametrize(("fault", "status", "code"), [("CRASH", "ERROR", 4), ("BLIND", "INVALID", 3)])
def test_a_broken_run_cannot_be_excused(toy, cli, fault, status, code):
    toy(KEEP="note:0", **{fault: "note:3"})
    written = cli("gaps", "toy")
    assert written.code == code and f"{status} can't be excused" in written.out
    assert toy(*LISTED, KEEP="note:0", **{fault: "note:3"}).code == code


def test_a_resumed_run_keeps_its_entries(listed, toy, cli):
    folder = toy(*LISTED, CRASH="note:1").run.path
    FILE.write_text("")
    assert "has changed since" in cli("run", "--resume", folder, *LISTED).err
    FILE.unlink()
    assert cli("run", "--resume", folder, env={"TOY_KEEP": "note:2"}).code == 0


@pytest.mark.parametrize(
    ("case_id", "other"), [("a*", "ab"), ("a?", "ab"), ("[ab]", "a"), (" a\n", "a"), ('"\\\x7fé', "")]
)
def test_an_entry_names_its_case_alone(tmp_path, case_id, other):
    file.append(tmp_path / FILE, [Gap(suite="s6", check="c", cases=(_literal(case_id),), reason="r")])
    (gap,) = read_gaps(tmp_path / FILE)
    assert gap.excuses(case_id, "c") and not gap.excuses(other, "c") and not gap.excuses(case_id, "d")


def test_a_defect_is_known_in_any_sequence_and_another_is_not():
    gap = Gap(suite="explore", defect="lost", needs=("update",), seen_in="0:3", reason="r")

    def excused(kind, *needs, exact=True):
        return gap.excuses("7:1", "kept:get", Defect(kind=kind, needs=[*needs], exact=exact))

    assert excused("lost", "update") and excused("lost", "delete", "update", exact=False)
    assert not (excused("left", "update") or excused("lost", "delete", "update") or excused("lost", exact=False))

    def stale(gap, case_id):
        return gap_notes.stale([gap], [Record(case_id=case_id, label="PASS")], whole=True, sampled=True)

    assert stale(gap, "0:3") and not stale(gap, "7:3")
    assert not stale(gap.model_copy(update={"intermittent": True}), "0:3")


def test_a_worker_needs_no_copy_of_the_file(listed, monkeypatch):
    planned = plan(from_flags({"system": ("toy", None), "suites": ["notes"], "known_gaps": str(FILE)}))
    FILE.unlink()
    monkeypatch.setenv("TOY_KEEP", "note:")
    assignment = Assignment.of(planned, manifests.install(planned))
    outcome = work(assignment, Batch("notes", ("note:1", "note:2"), fixtures_first=False), 0)
    assert [record.label for record, _ in outcome.undelivered] == ["FAIL", "EXPECTED_GAP"]


def test_a_system_can_list_its_gaps_in_place(toy, monkeypatch):
    entry = {"suite": "notes", "check": "gone", "reason": "By design."}
    monkeypatch.setattr(registry.load_system("toy"), "known_gaps", [entry, entry | {"versions": ">=2"}])
    assert [len(known_gaps("toy", version)) for version in ("0", "nightly", "2.1")] == [1, 1, 2]
    assert toy(KEEP="note:").code == 0


def compared(cli, baseline, candidate):
    return cli("compare", baseline, candidate, "--exit-code", "--no-pdf")


def test_a_changed_file_is_neither_credited_nor_blamed(listed, toy, cli):
    toy(*LISTED, "--name", "second", KEEP="note:2")
    toy("--name", "clean")
    for pair in (("first", "second"), ("second", "first")):
        result = compared(cli, *pair)
        assert result.code == 0 and "Its known gaps differed" in result.out
        (suite,) = RunFolder(f"results/{pair[1]}/latest").json(f"compare-{pair[0]}.json")["suites"]
        assert (suite["direction"], suite["newly_failing"], suite["newly_fixed"]) == ("same", [], [])
    assert compared(cli, "clean", "second").code == 1


def test_compare_exits_with_0_only_if_nothing_is_shown_to_be_worse(toy, cli):
    assert cli("compare", "--exit-code").code == 2
    toy("--name", "good")
    assert cli("compare", "--exit-code").code == 2
    toy("--name", "few", "--only", "note:1")
    for name, fault in {"bad": "KEEP", "error": "CRASH", "error2": "CRASH", "blind": "BLIND"}.items():
        toy("--name", name, **{fault: "note:4"})
    codes = {"good bad": 1, "bad good": 0, "good error": 1, "error error2": 4, "blind good": 3, "good few": 3}
    assert {pair: compared(cli, *pair.split()).code for pair in codes} == codes
    assert cli("compare", "good", "bad", "--no-pdf").code == 0


@pytest.mark.slow
@pytest.mark.ci
def test_explore_s_defect_is_excused_with_another_seed_and_another_defect_is_not(cli):
    run = ("run", "--system", "plain-store", "--suites", "explore", "--limit", 12, "--jobs", 1, "--name", "e")
    run += ("--fault", "update-drops-metadata")
    assert cli(*run).code == 1 and cli("gaps", "e").code == 0
    again = cli(*run, *LISTED, "--seed", 1)
    assert again.code == 0 and "EXPECTED_GAP" in again.run.labels("explore").values()
    assert cli(*run, *LISTED, "--fault", "delete-takes-copies").code == 1
