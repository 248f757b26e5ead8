"""A real Dask cluster: a scheduler and two workers, each a process of its own."""

import json
import subprocess
import time

import pytest
from harness import BIN

LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def cluster(toy, omh, tmp_path):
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
        yield json.loads(file.read_text())["address"], fuses, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.slow
@pytest.mark.ci
def test_labels_equal_a_local_run_s_although_a_worker_is_killed(cluster, toy, omh):
    address, fuses, workers = cluster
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


def test_a_bad_address_is_refused_before_anything_is_written(toy, tmp_path):
    result = toy("--scheduler", "nonsense://")
    assert (result.code, (tmp_path / "results").exists()) == (2, False)
    assert "No Dask scheduler answers" in result.err
