"""A campaign's folder: starting, resuming, overwriting and spending."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import jsonschema
import pytest
import yaml
from campaign_fixtures import START, contents, here, listing, run_of, write  # noqa: F401
from harness import ROOT, Omh

from omh_tools.campaign.folder import open_campaign

# ruff: noqa: F811
RESUME = ("campaign", "--output-dir", "out")
RESULTS = {"good": {"note:0": "PASS", "note:1": "PASS"}, "bad": {"note:0": "PASS", "note:1": "FAIL"}}


def results(folder="out"):
    """Also holds that no experiment has two runs, and no case two records."""
    runs = {path.name: run_of(path.name, folder) for path in Path(folder).iterdir() if path.is_dir()}
    assert all(len(run.records("notes")) == len(run.labels("notes")) for run in runs.values())
    return {name: run.labels("notes") for name, run in runs.items()}


def snapshot_path(folder="out"):
    [path] = Path(folder).glob("run_config.*.yaml")
    return path


def test_each_experiment_is_an_ordinary_run(here):
    first = here(*START)
    assert (first.code, results()) == (1, RESULTS)
    snapshot = yaml.safe_load(snapshot_path().read_text())
    jsonschema.validate(snapshot, json.loads((ROOT / "schemas" / "campaign.schema.json").read_text()))
    assert snapshot_path().name == f"run_config.{snapshot['run_id']}.yaml"
    assert snapshot["experiments"][1]["config"] == run_of("bad").json("manifest.json")["config"] == {"KEEP": "<note:1>"}
    assert here("validate", "out").out.count("is valid") == 2
    assert "note:1" in here("compare", "out/good", "out/bad", "--no-pdf").out
    assert "is a campaign, not a run" in here("run", "--resume", "out").err
    assert "| bad | keeper | notes | FAILED | 1 of 2 | 50.0% | 0 |" in Path("out/report.md").read_text()

    before = contents("out")
    again = here(*RESUME)
    assert (again.code, "0 of 2 experiments to run" in again.out, contents("out")) == (1, True, before)


def killed_copies(points, *words):
    command = [sys.executable, ROOT / "tests" / "stand_ins" / "killer.py", json.dumps(list(points))]
    done = subprocess.run([*command, *words, "--jobs", "1"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def points(*quick):
    return pytest.mark.parametrize(
        "points", [quick, pytest.param(range(999), marks=pytest.mark.slow)], ids=["some", "all"]
    )


@points(
    "os.rename out/*.tmp *",  # the snapshot is only a draft
    "os.mkdir out/good/????-??-??",  # so is the first run
    "os.rename out/good/.*.tmp out/good/latest",
    "open out/bad/*/??????/notes.jsonl",  # a case's calls are written, and its record isn't
)
def test_killed_at_any_point_it_resumes_to_the_same_results(here, points):
    states = set()
    for folder in killed_copies(points, *START):
        os.chdir(folder)
        states.add((any(Path().glob("out/run_config.*")), len(list(Path().glob("out/*/????-??-??/*")))))
        assert (here(*START).code, results()) == (1, RESULTS), folder
        assert here("validate", "out").code == 0
        assert not list(Path("out").rglob(".*")) and Path("out/good/latest/report.html").exists()
    assert states == {(False, 0), (True, 0), (True, 1), (True, 2)}


@points("os.rename out/*.tmp *", "os.rmdir out/good", "os.rename out/.run_config.next.yaml *")
def test_killed_while_overwriting_it_is_the_old_campaign_or_the_new(here, points):
    here(*START)
    old = snapshot_path().name
    listing(good="keeps notes")
    Path("out/mine.txt").write_text("kept")
    states = set()
    for folder in killed_copies(points, *START, "--overwrite"):
        os.chdir(folder)
        states.add((Path("out", old).exists(), Path("out/.run_config.next.yaml").exists()))
        assert here("report", "out").code == (2 if Path("out/.run_config.next.yaml").exists() else 0)
        shutil.rmtree("configs")
        assert here(*RESUME).code == 1
        assert results() == (RESULTS if snapshot_path().name == old else {"good": RESULTS["bad"]}), folder
        assert Path("out/mine.txt").read_text() == "kept" and not list(Path("out").rglob(".*"))
    assert states >= {(True, False), (True, True), (False, True)}


def test_a_second_process_is_refused_and_an_interrupted_campaign_resumes_after_a_move(here, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    first = Omh(Path.cwd()).start(*START, "--jobs", 1, env={"TOY_WAIT_AT": "note:1", "TOY_FIFO": fifo})
    with fifo.open("w"):
        before = contents("out")
        for words in (START, (*START, "--overwrite")):
            second = here(*words)
            assert (second.code, "Another process is writing out" in second.err) == (2, True)
        assert contents("out") == before
        first.send_signal(signal.SIGINT)
    assert "To carry on: omh campaign --output-dir out" in first.communicate()[1]
    assert first.returncode == 130

    shutil.move("out", "moved é")
    assert "bad has no report. It has not begun." in here("report", "moved é").err
    assert "No result yet from" in Path("moved é/report.md").read_text()
    write("memory_systems/keeps.yaml", "[broken")
    resumed = here(*START[:-1], "moved é")
    assert (resumed.code, results("moved é")) == (1, RESULTS)
    assert "trial.yaml is not read" in resumed.out


def test_ctrl_c_ends_an_experiment_that_is_waiting_for_a_worker(here, tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    write("benchmarks/two.yaml", "type: notes,unfetched\n")
    listing(greedy="toy two", waiting="toy priced")  # whose cases are queued only after its fixtures
    process = Omh(Path.cwd()).start(*START, "--jobs", 2, env={"TOY_WAIT_AT": "note:4 here", "TOY_FIFO": fifo})
    try:
        with fifo.open("w"):
            while "waiting: started" not in process.stdout.readline():
                assert process.poll() is None
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert "To carry on" in process.stderr.readline()
        assert process.wait(60) == 130
    finally:
        process.kill()


def test_experiments_run_side_by_side(here, monkeypatch):
    import toy

    both, drive = threading.Barrier(2, timeout=60), toy.Forgotten.drive
    monkeypatch.setattr(toy.Forgotten, "drive", lambda case, instance: (both.wait(), drive(case, instance))[1])
    assert (here(*START, "--jobs", 2).code, results()) == (1, RESULTS)
    assert run_of("good").json("manifest.json")["timing"]["jobs"] == 2


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("notes.txt", "mine", "is not a campaign's folder: it holds notes.txt"),
        (".hidden", "mine", "is not a campaign's folder"),
        ("run_config.20260101-000000-0a0a0a0a.yaml", "run_id: theirs", "another program wrote it"),
        ("run_config.20260101-000000-0a0a0a0a.yaml", "format_version: 2", "Upgrade omh"),
        ("run_config.20260101-000000-0a0a0a0a.yaml", "format_version: 1", "The key run_id is missing"),
    ],
)
def test_any_other_folder_is_refused_and_left_untouched(here, name, text, message):
    Path("out").mkdir()
    Path("out", name).write_text(text)
    for words in (START, (*START, "--overwrite")):
        refused = here(*words)
        assert (refused.code, message in refused.err) == (2, True), refused.err
    assert contents("out") == {Path("out", name): text.encode()}


def test_overwriting_waits_for_a_valid_config_and_removes_only_the_campaign(here, tmp_path, monkeypatch):
    here(*START)
    Path("out/mine").mkdir()
    before, old = contents("out"), snapshot_path()
    monkeypatch.setenv("TOY_PRICE", "1")
    for experiments, message in (
        ({"good": "toy nothing"}, "There is no file"),
        ({"good": "toy priced"}, "no terminal to ask on"),
        ({"mine": "toy notes"}, "not part of the old campaign"),
    ):
        listing(**experiments)
        refused = here(*START, "--overwrite")
        assert (refused.code, message in refused.err, contents("out")) == (2, True, before), refused.err
    listing(other="toy notes")
    assert (here(*START, "--overwrite", "--dry-run").code, contents("out")) == (0, before)

    Path("out/bad").rename(elsewhere := tmp_path / "elsewhere")
    Path("out/bad").symlink_to(elsewhere)
    assert "not a link" in here(*START, "--overwrite").err
    Path("out/bad").unlink()
    assert here(*START, "--overwrite").code == 0
    assert {path.name for path in Path("out").iterdir() if path.is_dir()} == {"mine", "other"}
    assert not old.exists() and any(elsewhere.iterdir())


def test_only_its_own_run_file_resumes_a_campaign(here, tmp_path, monkeypatch):
    def resume(config, folder="out"):
        done = here("campaign", "--config", config, "--output-dir", folder)
        assert done.code == 0 or ("Leave --config out" in done.err and "PASSED" not in done.out), done.err
        return done.code

    listing(good="toy notes")
    trial, link, home = Path("configs/runs/trial.yaml"), Path("configs/runs/link.yaml"), Path.cwd()
    link.symlink_to(trial.name)
    assert resume(link) == 0
    shutil.copytree(home, tmp_path / "copy")
    assert resume(tmp_path / "copy" / trial, tmp_path / "copy/out") == 0
    listing(bad="keeps notes")
    other = shutil.copy(trial, "configs/runs/other.yaml")
    shutil.copytree(home, tmp_path / "another")
    assert resume(tmp_path / "another" / trial, tmp_path / "another/out") == 2
    link.unlink()
    link.symlink_to("other.yaml")
    before = contents("out")
    assert [resume(each) for each in (trial, other, link, "configs/runs/absent.yaml", "configs")] == [0, 2, 2, 2, 2]
    assert contents("out") == before

    monkeypatch.chdir(tmp_path)
    assert resume("home" / trial, "home/out") == 0
    home.rename("moved")
    assert [resume(Path("moved", each), "moved/out") for each in (trial, other)] == [0, 2]
    Path("moved/out").rename("apart")
    assert [resume(Path("moved", each), "apart") for each in (trial, other)] == [0, 2]


def as_the_first_release_wrote_it():
    """Takes the campaign's mark off its runs."""
    snapshot = yaml.safe_load(snapshot_path().read_text())
    for experiment in snapshot["experiments"]:
        del experiment["invocation"]["campaign"]
        manifest = (run := run_of(experiment["name"])).json("manifest.json")
        del manifest["invocation"]["campaign"]
        (run.path / "manifest.json").write_text(json.dumps(manifest))
    snapshot_path().write_text(yaml.safe_dump(snapshot))


@pytest.mark.parametrize("marked", [True, pytest.param(False, marks=pytest.mark.slow)])
@points("os.remove out/good/*/manifest.json", "os.remove out/run_config.*")
def test_overwriting_spares_notes_and_other_runs_wherever_it_is_killed(here, points, marked):
    listing(good="toy notes")
    here(*START)
    if not marked:
        as_the_first_release_wrote_it()
    [old] = Path("out/good").glob("????-??-??/*")
    here("run", "--system", "toy", "--suites", "notes", "--only", "note:[01]", "--results", "out", "--name", "good")
    [repeat] = set(Path("out/good").glob("????-??-??/*")) - {old}
    notes = [Path("out/good/notes.md"), Path("out/good/.mine.tmp"), *([old / "calls/mine.txt"] if marked else [])]
    for path in notes:
        path.write_text("mine")
    before = contents(repeat)
    for folder in killed_copies(points, *START, "--overwrite"):
        os.chdir(folder)
        assert here(*RESUME).code == 0
        assert contents(repeat) == before and {path.read_text() for path in notes} == {"mine"}
        [outcome] = open_campaign(Path("out")).outcomes
        assert {path.parent for path in Path("out/good").glob("????-??-??/*/*.json")} == {repeat, outcome.run.folder}
        assert outcome.run.folder != repeat
    assert here(*START, "--overwrite").code == 0 and contents(repeat) == before


def test_a_secret_setting_is_a_digest_and_is_read_again_only_to_resume(here):
    memory = "backend_config:\n  type: toy\n  settings:\n    KEEP: <note:1>\n    DB_PASS: {}\n"
    write("memory_systems/keeps.yaml", memory.format("correct-horse"))
    said = [here(*START, "--dry-run"), here(*START)]
    digests = run_of("bad").json("manifest.json")["config"]
    for cut in ("manifest.json", None):
        if cut:
            manifest = run_of("bad").json(cut)
            (run_of("bad").path / cut).write_text(json.dumps(manifest | {"finished_at": None}))
        else:
            shutil.rmtree("out/bad")
        write("memory_systems/keeps.yaml", memory.format("another-horse"))
        said += [refused := here(*RESUME)]
        assert (refused.code, "DB_PASS has since been changed" in refused.err) == (2, True)
        write("memory_systems/keeps.yaml", memory.format("correct-horse"))
        Path("configs").rename("moved")
        assert "Give --config the campaign's run file" in here(*RESUME).err
        said += [here(*RESUME, "--config", "moved/runs/trial.yaml")]
        assert (said[-1].code, results(), run_of("bad").json("manifest.json")["config"]) == (1, RESULTS, digests)
        assert here(*RESUME).code == 1
        Path("moved").rename("configs")
    assert not [path for path, content in contents("out").items() if b"horse" in (content or b"")]
    assert not [each for each in said if "horse" in each.out + each.err]


def test_one_experiment_s_failure_does_not_stop_the_rest(here, monkeypatch):
    import toy

    write("memory_systems/built.yaml", "backend_config:\n  type: toy\n  binary: build\n")
    write("benchmarks/hooked.yaml", "type: hooked\n")
    listing(crashes="toy priced", uninstalled="built notes", lacks="toy hooked", good="toy notes")
    with monkeypatch.context() as broken:
        broken.setattr(toy.Priced, "batches", lambda *_: 1 / 0)
        first = here(*START, "--jobs", 2)
    assert first.code == 4 and "crashes: A suite or a driver crashed with ZeroDivisionError" in first.out
    assert [run_of(name).statuses for name in ("uninstalled", "good")] == [{"notes": "ERROR"}, {"notes": "PASSED"}]
    assert run_of("good").labels("notes") == RESULTS["good"]

    write("memory_systems/build", "one")  # a binary is found beside the file that names it
    second = here(*RESUME)
    assert (second.code, "2 of 4 experiments to run" in second.out) == (0, True)
    assert "lacks: hooked is N/A. The system lacks: hook." in second.out


def test_a_damaged_experiment_is_named_and_the_others_carry_on(here):
    here(*START)
    shutil.rmtree("out/bad")
    (run_of("good").path / "manifest.json").write_text("{")
    resumed = here(*RESUME)
    assert (resumed.code, run_of("bad").labels("notes")) == (4, RESULTS["bad"])
    assert "manifest.json: Invalid JSON" in resumed.out and here("validate", "out").code == 2


def test_one_budget_is_allowed_once_for_all_experiments(here, monkeypatch):
    def spent():
        runs = [run_of(name) for name in ("one", "two")]
        return sum(each.get("cost_usd", 0) for run in runs for each in run.records("priced"))

    monkeypatch.setenv("TOY_PRICE", "1")
    listing(one="toy priced", two="toy priced", free="toy notes")
    assert "In all, about $8.00" in here(*START, "--dry-run").out
    with monkeypatch.context() as closed:
        closed.setattr(sys, "stdin", None)
        refused = here(*START)
    assert (refused.code, "--max-cost 12" in refused.err, Path("out").exists()) == (2, True, False)

    poor = here(*START, "--max-cost", 5, "--jobs", 1)
    assert (poor.code, spent(), run_of("free").statuses) == (4, 5, {"notes": "PASSED"})
    assert poor.out.count("will cost about $4.00") == 2

    questions = []
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda question: questions.append(question) or "y")
    assert (here(*RESUME).code, spent(), questions) == (0, 8, ["Spend up to $5? [y/N] "])


def test_a_snapshot_of_format_1_still_resumes(here):
    """Never change this text: it is what users have on their disks."""
    Path("out").mkdir()
    Path("out/run_config.20260102-030405-0a1b2c3d.yaml").write_text("""\
format_version: 1
run_id: 20260102-030405-0a1b2c3d
executed_at: 2026-01-02T03:04:05+0000
source_config_path: /gone/configs/runs/old.yaml
run_name: old
results_dir: /gone/results/old
experiments:
- name: bad
  agent_config_file: null
  memory_system_config_file: keeps.yaml
  benchmark_config_file: notes.yaml
  memory_system: keeper
  benchmark: notes
  suites: [notes]
  invocation:
    system: toy
    version: null
    binary: null
    faults: []
    only: note:[01]
    strict: false
    upgrade_from: null
    options: {}
  config:
    KEEP: <note:1>
""")
    assert (here(*RESUME).code, results()) == (1, {"bad": RESULTS["bad"]})

    shutil.rmtree("out/bad")
    snapshot_path().write_text(snapshot_path().read_text() + "    IN_CLEAR: once-written-so\n")
    assert (here(*RESUME).code, here("validate", "out").code) == (1, 0)
