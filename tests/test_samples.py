"""Suites whose cases are samples: batches, errors that don't stop the rest, and money."""

import os
import pty
import subprocess

import pytest
from harness import BIN


def spent(run):
    return sum(record.get("cost_usd", 0) for record in run.records("priced"))


def test_a_sample_s_error_spares_the_rest_and_gets_another_try(toy, cli):
    first = toy("--suites", "priced", "--limit", "6", "--jobs", "2", CRASH="<note:2>")
    assert first.code == 4
    assert first.run.labels("priced") == {f"note:{n}": "ERROR" if n == 2 else "PASS" for n in range(6)}
    assert cli("run", "--resume", first.run.path).code == 0
    assert [record["label"] for record in first.run.records("priced")] == ["PASS"] * 6


def test_no_batch_runs_after_a_wrong_fixture(toy):
    result = toy("--suites", "priced", BLIND="")
    assert (result.code, result.run.summary("priced")["counts"]) == (3, {})


def test_money_needs_consent_and_stops_at_the_limit(toy, cli, tmp_path):
    refused = toy("--suites", "priced", PRICE=1)
    assert (refused.code, (tmp_path / "results").exists()) == (2, False)
    assert "about $8.00" in refused.out and "--max-cost 12" in refused.err

    stopped = toy("--suites", "priced", "--max-cost", "$3.50", "--jobs", "2", PRICE=1)
    assert (stopped.code, spent(stopped.run)) == (4, 3)
    assert "Stopped at the limit of $3.50" in stopped.out

    resumed = cli("run", "--resume", stopped.run.path, "--max-cost", "5", env={"TOY_PRICE": 1})
    assert (resumed.code, spent(resumed.run)) == (0, 8)
    assert "about $5.00" in resumed.out


@pytest.mark.parametrize(("answer", "code"), [("y", 0), ("", 2)])
def test_a_terminal_is_asked(toy_plugin, omh, tmp_path, answer, code):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    command = [BIN / "omh", "run", "--system", "toy", "--suites", "priced"]
    done = subprocess.run(command, stdin=terminal, capture_output=True, cwd=tmp_path, env=omh.env | {"TOY_PRICE": "1"})
    assert (done.returncode, (tmp_path / "results").exists()) == (code, code == 0)
    assert b"Spend up to $12?" in done.stdout + done.stderr
