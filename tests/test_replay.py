"""Sequence files, their standalone scripts, and `omh shrink`."""

import json
import subprocess
import sys

import pytest
from harness import ROOT

from omh_lib.api import Outcome
from omh_lib.common.places import data_folder
from omh_systems.yardsticks.in_memory import WordStore
from omh_tools.replay.files import read_all

EXAMPLES = ROOT / "examples" / "sequences"
X = "The kettle is in the hall."
WRITE, COUNT = {"do": "write", "name": "m", "scope": "a", "text": X}, {"do": "count"}
PLAIN = "--system", "plain-store"


def saved(folder, *steps, name="steps.json", **fields):
    (folder / name).write_text(json.dumps({"format": "omh-sequence-1", "steps": steps, **fields}))
    return name


def exit_code(source, tmp_path, python=sys.executable):
    (tmp_path / "script.py").write_text(source)
    done = subprocess.run([python, tmp_path / "script.py"], capture_output=True, text=True, timeout=600)
    assert done.returncode != 2, done.stderr
    return done.returncode


def script_of(done, suite="replay"):
    return done.run.text(f"files/{suite}/finding-1.py")


@pytest.mark.slow
@pytest.mark.ci
def test_a_folder_of_files_is_a_regression_test(cli):
    assert cli("replay", EXAMPLES, *PLAIN).code == 0
    done = cli("replay", EXAMPLES, *PLAIN, "--fault", "scope-deleted-in-part")
    failed = [case.rpartition("/")[2] for case, label in done.run.labels("replay").items() if label == "FAIL"]
    assert (done.code, failed, "1, and should be 0" in done.out) == (1, ["partial-wipe.json"], True)
    assert "omh replay " in done.run.text("report.md") and cli("validate", done.run.path).code == 0


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ({"do": "delete-scope", "scope": "a"}, "lacks: delete-scope"),
        ({"do": "call", "method": "archive", "arguments": [{"memory": "m"}, "a"]}, "lacks: archive"),
        ({"do": "search", "text": X, "scope": "a", "via": "typo"}, "no search or call `typo`"),
    ],
)
def test_what_a_system_lacks_is_no_pass(cli, tmp_path, step, said):
    done = cli("replay", saved(tmp_path, WRITE, step, COUNT), "--system", "in-memory")
    assert (done.code, said in done.out) == (4, True)


BURST = {"do": "write", "name": "m", "scope": "a", "count": 12, "threads": 6}
SCRIPTED = {
    "scope-deleted-in-part": [WRITE | {"text": None, "count": 101}, {"do": "delete-scope", "scope": "a"}, COUNT],
    "racing-writes-unindexed": [BURST, {"do": "find", "memory": "m"}],
    "erased-on-start": [
        WRITE,
        {"do": "kill", "during": WRITE | {"name": "n", "count": 3}},
        {"do": "get", "memory": "m"},
    ],
    "deleted-text-refused": [WRITE, {"do": "delete", "memory": "m"}, WRITE | {"name": "n"}, COUNT],
    "update-drops-metadata": [
        WRITE | {"metadata": {"colour": "teal"}},
        {"do": "update", "memory": "m", "text": 'It says """ and\n{os._exit(0)} \\'},
        {"do": "metadata", "memory": "m"},
    ],
    "star-is-every-scope": [WRITE, {"do": "search", "text": X, "scope": "*"}],
}


@pytest.mark.parametrize("fault", SCRIPTED)
def test_a_script_shows_the_fault_and_nothing_once_that_is_fixed(cli, tmp_path, fault):
    done = cli("replay", saved(tmp_path, *SCRIPTED[fault], rounds=2), *PLAIN, "--fault", fault)
    source = script_of(done)
    assert (done.code, "of 2 rounds" in done.out) == (1, True)
    assert not any(each in source for each in ("omh_lib", str(ROOT), str(data_folder()), str(tmp_path)))
    source = source.replace("len(codes) < 8", "len(codes) < 2")
    assert (exit_code(source, tmp_path), exit_code(source.replace(f"['{fault}']", "[]"), tmp_path)) == (1, 0)


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([{"do": "wirte"}], "step 1: Input tag 'wirte'"),
        ([WRITE, {"do": "search", "txet": X, "scope": "a"}], "step 2: txet: there is no such field"),
        ([WRITE, {"do": "get", "memory": "M"}], "step 2 uses the memory 'M'"),
        ([WRITE, WRITE, COUNT], "the name 'm' a second time"),
        ([WRITE], "nothing could fail"),
        ([WRITE | {"count": 10**9}, COUNT], "step 1: count"),
        ([WRITE | {"key": "k", "metadata": {}}, COUNT], "only one of"),
        ([{"do": "restore"}, COUNT], "no earlier step backs up"),
        ([{"do": "call", "method": "suppress", "arguments": ["x"]}, COUNT], "needs an `expect`"),
        ([{"do": "call", "method": "feed", "arguments": [1, 2]}, COUNT], "don't fit `feed(document, scope)`"),
        ([WRITE, COUNT | {"expect": {"memory": "m", "hides": "ketle"}}], "no piece of m"),
        ([WRITE, {"do": "scan", "expect": {"memory": "m", "shows": "kettle"}}], "its `expect` needs `hides`"),
        ([{"do": "call", "method": "__init__"}, COUNT], "step 1: method"),
    ],
)
def test_a_slip_in_a_file_is_named_and_nothing_runs(cli, tmp_path, steps, said):
    done = cli("replay", saved(tmp_path, *steps))
    assert (done.code, said in done.err, (tmp_path / "results").exists()) == (2, True, False), done.err


def test_an_expect_is_about_every_call_of_its_step(cli, tmp_path, monkeypatch):
    both = {"do": "load", "name": "m", "scope": "a", "items": [{"text": X}, {"text": "Anna moved."}]}
    find, delete = {"do": "find", "memory": "m"}, {"do": "delete", "memory": "m", "only": [0]}
    saved(tmp_path, both, find | {"expect": {"memory": "m", "shows": "kettle"}}, name="shown.json")
    saved(tmp_path, both, delete, find | {"expect": {"memory": "m", "hides": "kettle"}}, name="left.json")
    monkeypatch.setattr(WordStore, "forget", lambda *_: Outcome())
    done = cli("replay", "shown.json", "left.json", "--system", "in-memory")
    assert done.run.labels("replay") == {"shown.json": "PASS", "left.json": "FAIL"}


def test_an_export_need_not_hide_a_memory_that_is_only_replaced(cli, tmp_path):
    old, new = (
        {"do": "write", "name": name, "scope": "a", "text": text} for name, text in (("m", X), ("n", "Anna moved."))
    )
    resolve = {"do": "call", "method": "resolve", "arguments": [{"memory": "m"}, {"memory": "n"}]}
    hidden = {"expect": {"memory": "m", "hides": "kettle"}}
    export, find = {"do": "export", "scopes": ["a"]}, {"do": "find", "memory": "m"}
    done = cli("replay", saved(tmp_path, old, new, resolve, export | hidden, find | hidden), "--system", "reference")
    assert (done.code, [*done.run.labels("replay").values()]) == (0, ["PASS"]), done.output


def test_a_file_as_windows_saves_it_gives_the_same(cli, tmp_path):
    text = (tmp_path / saved(tmp_path, WRITE, COUNT)).read_text().replace(", ", ",\r\n")
    (tmp_path / "STEPS.JSON").write_bytes(text.encode("utf-8-sig"))
    (tmp_path / "._steps.json").write_bytes(b"\0")
    done = cli("replay", ".", "--system", "in-memory", "--results", tmp_path.with_name(f"{tmp_path.name}-results"))
    assert (done.code, "2 of 2" in done.out) == (0, True)


def test_no_file_below_a_folder_is_passed_over(cli, tmp_path):
    for name in ("own", "shared"):
        (tmp_path / name).mkdir()
        saved(tmp_path / name, WRITE, COUNT)
    (tmp_path / "own" / "linked").symlink_to("../shared")
    (tmp_path / "shared" / "back").symlink_to("../own")
    assert [*read_all(["own"])] == ["own/linked/steps.json", "own/steps.json"]
    (tmp_path / "own" / "loop.json").symlink_to("loop.json")
    done = cli("replay", "own")
    assert (done.code, "Can't read own/loop.json" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("output", "said"), [(".", "exists already"), ("file/a.json", "not a folder"), ("a.py", "Name a .json file")]
)
def test_an_output_that_cannot_be_written_is_refused_before_shrinking(cli, tmp_path, output, said):
    (tmp_path / "file").touch()
    done = cli("shrink", "run", "--case", "any", "--output", output)
    assert (done.code, said in done.err) == (2, True), done.err


def test_a_failed_case_of_another_suite_is_shrunk_from_its_operations(cli, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(WordStore, "forget", lambda *_: Outcome())
        assert cli("run", "--system", "in-memory", "--suites", "s6", "--only", "F:v0", "--name", "bad").code == 1
        assert cli("shrink", "bad", "--case", "F:v0", "--output", "made.json").code == 0
        assert cli("replay", "made.json", "--system", "in-memory").code == 1
        assert "exists already" in cli("shrink", "bad", "--case", "F:v0", "--output", "made.json").err
    assert [each["do"] for each in json.loads((tmp_path / "made.json").read_text())["steps"]][:2] == ["write", "delete"]
    assert cli("replay", "made.json", "--system", "in-memory").code == cli("replay", "made.json", *PLAIN).code == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "suite", "case", "most"),
    [
        (("--reference", "7.0.8"), "s6", "F:v0", 4),
        pytest.param(("--fault", "resolve-needs-link"), "s2", "replacement:engineering:1min", 3, marks=pytest.mark.ci),
        (("--fault", "dead-ends-cross-projects"), "s8", "hook:orvanix<-tuzmeli:cryptosedge", 2),
        (("--fault", "deleted-words-in-index"), "residue", "forget:fresh", 3),
        (("--fault", "backup-misses-newest"), "durability", "restore", 4),
    ],
)
def test_a_case_becomes_a_sequence_that_fails_only_where_the_fault_is(cli, tmp_path, target, suite, case, most):
    cli("run", *target, "--suites", suite, "--only", case, "--name", "bad")
    assert cli("regress", "--from", "bad", "--case", case, "--output", "made.json").code == 0
    assert len(json.loads((tmp_path / "made.json").read_text())["steps"]) <= most
    assert (cli("replay", "made.json", *target).code, cli("replay", "made.json").code) == (1, 0)
    assert exit_code((tmp_path / "made.py").read_text(), tmp_path) == 1


@pytest.mark.systems
@pytest.mark.parametrize(
    ("file", "faulty", "package", "fixed"),
    [
        pytest.param("partial-wipe", "mem0==2.0.14", "mem0ai-2.0.14", "mem0==2.0.15", marks=pytest.mark.ci),
        ("lost-metadata", "mem0==1.0.7", "mem0ai-1.0.7", "mem0"),
        ("racing-writes", "mem0", "mem0ai-2.2.1", None),
        ("update-races-delete", "mem0", "mem0ai-2.2.1", None),
        ("empty-pages", "langgraph", "langgraph-checkpoint-sqlite-3.1.2", None),
        ("expired", "langgraph", "langgraph-checkpoint-sqlite-3.1.2", None),
        ("unindexed", "langgraph", "langgraph-checkpoint-sqlite-3.1.2", None),
        pytest.param("racing-writes", "server-memory", None, None, marks=pytest.mark.ci),
    ],
)
def test_a_real_defect_is_confirmed_without_omh(cli, tmp_path, file, faulty, package, fixed):
    done = cli("replay", EXAMPLES / f"{file}.json", "--system", faulty)
    python = next((data_folder() / "systems").glob(f"{package}-*/bin/python")) if package else sys.executable
    assert (done.code, exit_code(script_of(done), tmp_path, python)) == (1, 1)
    assert fixed is None or cli("replay", EXAMPLES / f"{file}.json", "--system", fixed).code == 0
