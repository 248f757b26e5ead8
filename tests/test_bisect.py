"""`omh bisect`, on a toy whose releases have the faults that each test gives them."""

import itertools
import json
import signal

import pytest
from harness import ROOT, RunFolder, eventually

from omh_lib.artifacts.locations import all_runs
from omh_lib.run import registry
from omh_tools.bisect.search import boundary

PLUGIN = ROOT / "tests" / "stand_ins" / "releases"
GOOD, BAD = {}, {"KEEP": "note:1"}
FIRST = "The first release with the other result is released "


@pytest.fixture
def history(toy_plugin, omh, tmp_path, monkeypatch):
    """`history(GOOD, BAD)` publishes 1.0 and 1.1, and gives the command that bisects them."""
    monkeypatch.syspath_prepend(PLUGIN)
    omh.env["PYTHONPATH"] += f":{PLUGIN}"
    registry._points.cache_clear()
    (tmp_path / "gaps.toml").touch()

    def publish(*faults, more=None):
        table = {f"1.{number}": each for number, each in enumerate(faults)}
        (tmp_path / "releases.json").write_text(json.dumps(table | (more or {})))
        return "bisect", "--system", "released", "--from", "1.0", "--to", f"1.{len(faults) - 1}"

    return publish


@pytest.fixture
def bisect(history, cli):
    def run(*faults, options=("--suites", "notes"), more=None, env=None):
        return cli(*history(*faults, more=more), *options, env=env)

    return run


def last_line(result):
    return result.code, result.out.splitlines()[-1]


def folders(result):
    return sorted(result.cwd.glob("results/bisect/*/*/????-??-??/*"))


def replaying(tmp_path, text="Lamp oil", **fields):
    count = {"do": "count"}
    steps = [{"do": "write", "name": "m1", "scope": "a", "text": text}, count, {"do": "delete", "memory": "m1"}, count]
    (tmp_path / "finding.json").write_text(json.dumps({"format": "omh-sequence-1", "steps": steps, **fields}))
    return "--replay", "finding.json"


def test_the_search_finds_every_boundary_around_any_skips():
    for change, hidden in itertools.product(range(1, 8), itertools.product([False, True], repeat=6)):
        answers = [False, *(None if skip else place >= change for place, skip in enumerate(hidden, 1)), True]
        assert boundary(8, answers.__getitem__) == (7 - answers[::-1].index(False), answers.index(True))


@pytest.mark.parametrize(("old", "new", "word"), [(GOOD, BAD, "broken"), (BAD, GOOD, "fixed")])
def test_it_finds_a_break_or_a_fix_and_keeps_its_runs_apart(bisect, cli, old, new, word):
    result = bisect(*[old] * 10, *[new] * 6, more={"1.10rc1": new, "0.9": new, "2.0": old})
    assert last_line(result) == (0, FIRST + "1.10")
    assert f"Between 1.9 and 1.10:\n    {word}: notes note:1, check gone" in result.out
    assert len(folders(result)) == 6
    assert cli("validate", folders(result)[0]).code == 0
    assert all_runs(result.cwd / "results") == []
    assert [path.name for path in (result.cwd / "results").iterdir()] == ["bisect"]


def test_releases_with_no_verdict_are_skipped_and_the_range_that_they_hide_is_named(bisect):
    broken = [{"NO_INSTALL": 1}, {"NO_START": 1}, {"CRASH": "note:1"}, {"BLIND": "note:1"}, {"REFUSED": 1}]
    hidden = bisect(GOOD, *broken, BAD, BAD)
    among = "1.1, 1.2, 1.3, 1.4, 1.5 or 1.6"
    assert last_line(hidden) == (3, f"Skipped releases hide the first with the other result: it is released {among}")
    for cause in ("network is down", "died at once", "toy broke", "notes is INVALID", "can't run it"):
        assert cause in hidden.out
    again = bisect(GOOD, BAD, *broken[1:], BAD, BAD)  # the network is back
    assert last_line(again) == (0, FIRST + "1.1")
    assert folders(again) == folders(hidden)


def test_each_case_that_differs_is_followed_to_its_own_release(bisect):
    other, both = {"KEEP": "note:3"}, {"KEEP": "note:"}
    result = bisect(BAD, BAD, both, both, other)
    assert last_line(result) == (0, FIRST + "1.2")
    assert "Between 1.1 and 1.2:\n    broken: notes note:3" in result.out
    assert "Between 1.3 and 1.4:\n    fixed: notes note:1" in result.out


def test_a_known_gap_and_an_ungated_failure_are_failures(bisect, tmp_path):
    assert last_line(bisect(GOOD, GOOD, BAD, options=("--suites", "scored"))) == (0, FIRST + "1.2")
    gap = 'suite = "notes"\ncheck = "gone"\nversions = "<1.1"\nreason = "Known."\nsource = "Us"'
    (tmp_path / "gaps.toml").write_text(f"[[gap]]\n{gap}")
    result = bisect(BAD, BAD, GOOD)
    assert "1.0: PASSED, 1 of 5 cases failed" in result.out
    assert last_line(result) == (0, FIRST + "1.2")


@pytest.mark.parametrize(
    ("ends", "suite", "code", "said"),
    [
        ((BAD, BAD), "notes", 2, "don't differ: of 5 cases judged at both, 4 passed at both and 1 failed at both"),
        ((BAD, {"NO_INSTALL": 1}), "notes", 4, "released 1.1 can't be judged"),
        ((BAD, GOOD), "hooked", 4, "hooked is N/A"),
        ((GOOD, {"REFUSED": 1}), "notes", 2, "The driver can't run it"),
    ],
)
def test_the_ends_have_to_be_judged_and_to_differ(bisect, ends, suite, code, said):
    result = bisect(*ends, options=("--suites", suite))
    assert (result.code, said in result.err) == (code, True), result.output


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--from", "1.5"), "Swap the two"),
        (("--from", "1.1.0"), "the same release"),
        (("--from", "main"), "--from: 'main' is not a version"),
        (("--system", "released==1.0"), "Write --system released"),
        (("--system", "toy"), "name those between with --versions"),
        (("--versions", "1.0.5,3"), "3 is not between 1.0 and 1.1"),
        (("--replay", "finding.json"), "--suites has no meaning"),
        (("--only", "nothing"), "matches no case"),
    ],
)
def test_bad_usage_runs_nothing(bisect, options, said):
    result = bisect(GOOD, BAD, options=("--suites", "notes", *options))
    assert (result.code, said in result.err, folders(result)) == (2, True, []), result.output


def test_named_releases_join_the_listed_ones_or_stand_in_for_them(bisect, tmp_path):
    more, options = {"1.1rc1": BAD | {"UNLISTED": 1}}, ("--suites", "notes", "--versions", "1.1rc1")
    assert last_line(bisect(GOOD, BAD, BAD, more=more, options=options)) == (0, FIRST + "1.1rc1")
    (tmp_path / "offline").touch()
    assert "Or name the releases with --versions" in bisect(GOOD, BAD, BAD).err
    result = bisect(GOOD, BAD, BAD, more=more, options=options)
    assert (last_line(result), "Only the releases in --versions" in result.err) == ((0, FIRST + "1.1rc1"), True)


def test_runs_are_reused_only_by_the_same_test_of_the_same_build(bisect, monkeypatch):
    def reused(*faults, options=()):
        result = bisect(*faults, options=("--suites", "notes", *options))
        assert last_line(result) == (0, FIRST + "1.1")
        return result.out.count("from an earlier run")

    assert [reused(GOOD, BAD), reused(GOOD, BAD), reused(GOOD, BAD | {"SHA": "patched"})] == [0, 2, 1]
    assert reused(GOOD, BAD, options=("--only", "note:1")) == 0
    monkeypatch.setattr(registry.suite_class("notes"), "version", 2)
    assert reused(GOOD, BAD) == 0


def test_a_damaged_run_is_made_again(bisect):
    (folders(bisect(BAD, GOOD))[0] / "notes.jsonl").write_text("")
    result = bisect(BAD, GOOD)
    assert (last_line(result), len(folders(result))) == ((0, FIRST + "1.1"), 3)


def test_a_secret_setting_tells_tests_apart_and_is_written_nowhere(bisect, tmp_path):
    for secret in ("hunter2-Zq81xk", "hunter2-Vb77pm"):
        result = bisect(GOOD, BAD, options=("--suites", "notes", "--config", f"TOKEN={secret}"))
        assert (result.code, "earlier run" in result.out, "hunter2" in result.output) == (0, False, False)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_an_edited_sequence_is_another_test(bisect, tmp_path):
    faults = GOOD, {"KEEP": "Lamp"}, {"KEEP": "oil"}
    assert last_line(bisect(*faults, options=replaying(tmp_path))) == (0, FIRST + "1.1")
    assert last_line(bisect(*faults, options=replaying(tmp_path, "Olive oil"))) == (0, FIRST + "1.2")


def test_one_lucky_run_of_a_race_is_no_pass(bisect, tmp_path):
    (tmp_path / "luck-1.1").write_text("..")
    result = bisect(GOOD, {"KEEP": "Lamp"}, {"KEEP": "Lamp"}, options=replaying(tmp_path, rounds=2))
    assert last_line(result) == (0, FIRST + "1.1")
    tried = [(run.json("manifest.json")["name"], run.statuses["replay"]) for run in map(RunFolder, folders(result))]
    assert [status for name, status in tried if "1.1" in name] == ["PASSED", "FAILED"]
    assert "didn't show in 3 runs" in result.out


def test_one_limit_covers_all_the_runs_and_none_is_paid_for_twice(bisect):
    def paid(*options):
        return bisect(GOOD, BAD, BAD, options=("--suites", "priced", "--limit", 2, *options), env={"TOY_PRICE": 1})

    def spent(result):
        return sum(each.get("cost_usd", 0) for run in folders(result) for each in RunFolder(run).records("priced"))

    refused = paid()
    assert (refused.code, "--max-cost" in refused.err, folders(refused)) == (2, True, [])
    stopped = paid("--max-cost", 5)
    assert (stopped.code, "--max-cost is used up" in stopped.err, spent(stopped)) == (4, True, 5)
    finished = paid("--max-cost", 1)
    assert (last_line(finished), spent(finished)) == ((0, FIRST + "1.1"), 6)


def test_after_ctrl_c_the_same_command_carries_on(history, omh, cli, tmp_path):
    command = *history(GOOD, BAD | {"HANG": 1}, BAD), "--suites", "notes", "--results", "elsewhere"
    (tmp_path / "hang").touch()
    process = omh.start(*command)
    eventually((tmp_path / "hanging").exists)
    process.send_signal(signal.SIGINT)
    assert "To carry on, run the same command" in process.communicate(timeout=30)[1]
    assert (process.returncode, omh.leftovers()) == (130, [])
    (tmp_path / "hang").unlink()
    result = cli(*command)
    assert (last_line(result), result.out.count("from an earlier run")) == ((0, FIRST + "1.1"), 2)
    assert len(list(tmp_path.glob("elsewhere/bisect/*/*/????-??-??/*"))) == 3


@pytest.mark.systems
def test_langgraphs_look_alike_scopes_stopped_leaking_in_3_1_1(omh):
    test = "--suites", "s8", "--only", "look-alike:recall:*"
    result = omh("bisect", "--system", "langgraph", "--from", "3.0.3", "--to", "3.1.2", *test)
    assert last_line(result) == (0, "The first release with the other result is langgraph 3.1.1")
