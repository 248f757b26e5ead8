"""A real Dask cluster: a scheduler and two workers, each a process of its own."""

import json
import subprocess
import time
from dataclasses import replace
from functools import partial

import pytest
from harness import BIN

from omh_lib.run import manifests
from omh_lib.run.batch import Batch
from omh_lib.run.cluster import Assignment, work
from omh_lib.run.gaps import Gap
from omh_lib.run.plan import plan
from omh_lib.run.registry import suite_class
from omh_lib.run.spec import RunSpec

LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def cluster(toy_plugin, omh, tmp_path):
    (fuses := tmp_path / "fuses").mkdir()
    omh.env |= {"TOY_KEEP": "<note:5>", "TOY_PRICE": "1"}
    (elsewhere := tmp_path / "workers").mkdir()
    env, file = omh.env | {"TOY_FUSE": str(fuses), "TMPDIR": str(elsewhere)}, tmp_path / "scheduler.json"
    commands = [["scheduler", "--port", "0"], *[["worker", "--no-nanny", "--nthreads", "1"]] * 2]
    processes = [
        subprocess.Popen([BIN / "dask", *each, *LOCAL, "--scheduler-file", file], env=env, stderr=subprocess.DEVNULL)
        for each in commands
    ]
    try:
        while not (file.exists() and file.read_text().endswith("}")):
            assert processes[0].poll() is None
            time.sleep(0.05)
        yield json.loads(file.read_text())["address"], fuses, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.slow
@pytest.mark.ci
def test_labels_equal_a_local_run_s_although_a_worker_is_killed(cluster, omh):
    toy = partial(omh, "run", "--system", "toy", "--suites", "notes")
    address, fuses, (scheduler, *workers) = cluster
    options = ("--suites", "priced,notes,smoke", "--max-cost", "20")
    local = toy(*options).run
    (fuses / "note:3").touch()  # the second of its batch, so the first has already run once
    spread = toy(*options, "--scheduler", address).run
    assert sorted(worker.poll() or 0 for worker in workers) == [-9, 0]
    for suite in ("priced", "notes", "smoke"):
        assert spread.labels(suite) == local.labels(suite) and len(spread.records(suite)) == len(local.records(suite))
    assert spread.statuses == local.statuses and spread.statuses["priced"] == "FAILED"
    assert omh("validate", spread.path).code == 0

    poor = toy("--suites", "priced", "--max-cost", "5", "--scheduler", address)
    spent = [each for each in poor.run.records("priced") if each.get("cost_usd")]
    assert poor.code == 4 and 0 < len(spent) <= 5
    rest = str(8 - len(spent))
    assert omh("run", "--resume", poor.run.path, "--max-cost", rest, "--scheduler", address).code == 1

    more = toy("--scheduler", address, env={"TOY_CASES": 6})
    assert (more.code, "Its notes has no case note:5" in more.output) == (4, True)

    for worker in workers:
        worker.kill()
    run = omh.start("run", "--system", "toy", *options, "--scheduler", address)
    warning = run.stderr.readline()
    next(line for line in run.stdout if "smoke: started" in line)
    scheduler.kill()
    out, err = run.communicate(timeout=120)
    assert "The cluster has no worker" in warning
    assert (run.returncode, "scheduler has gone" in out, "Traceback" in err) == (4, True, False), err


@pytest.fixture
def assigned():
    """The assignment of a smoke run that fails, for a worker in this process."""
    planned = plan(RunSpec(system="no-memory", name="none", suites=["smoke"]))
    assignment = Assignment.of(planned, manifests.install(planned))
    return assignment, Batch("smoke", ("remember-and-recall",), fixtures_first=False)


def test_a_worker_s_own_known_gaps_excuse_nothing(assigned, monkeypatch):
    gap = Gap(suite="smoke", check="top-hit", versions=">=1", reason="Its own.", source="Its own")
    monkeypatch.setattr("omh_lib.run.plan.known_gaps", lambda *_: [gap])
    assignment, batch = assigned
    for given, label in ((assignment, "FAIL"), (replace(assignment, gaps=(gap,)), "EXPECTED_GAP")):
        assert [record.label for record, _ in work(given, batch, 0).undelivered] == [label]


def test_a_worker_with_other_code_refuses(assigned):
    assignment, batch = assigned
    assert "other code than yours" in work(replace(assignment, code_sha256="0"), batch, 0).error


def test_a_worker_fetches_the_data_that_the_run_began_with(assigned, monkeypatch):
    fetched = []
    monkeypatch.setattr(suite_class("smoke"), "fetch", lambda suite: fetched.append(suite.title))
    assert (work(*assigned, 0).error, fetched) == (None, ["Smoke"])


def test_a_bad_address_is_refused_before_anything_is_written(toy, tmp_path):
    result = toy("--scheduler", "nonsense://")
    assert (result.code, (tmp_path / "results").exists()) == (2, False)
    assert "No Dask scheduler answers" in result.err
