"""Runs omh as a user does: a real process in a folder of its own."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from omh_lib.cli.main import main
from omh_lib.common import secrets
from omh_lib.run.runner import Job, Runner
from omh_lib.run.spec import RunSpec
from omh_lib.run.workers import Workers

ROOT = Path(__file__).parents[1]
BIN = Path(sys.executable).parent
REFERENCE = BIN / "omh-reference"


class RunFolder:
    def __init__(self, path):
        self.path = Path(path).resolve()

    def json(self, name):
        return json.loads((self.path / name).read_text())

    def text(self, name):
        return (self.path / name).read_text()

    def summary(self, suite):
        return self.json(f"{suite}.summary.json")

    def records(self, suite):
        return [json.loads(line) for line in self.text(f"{suite}.jsonl").splitlines()]

    def labels(self, suite):
        return {record["case_id"]: record["label"] for record in self.records(suite)}

    @property
    def statuses(self):
        return self.json("gates.json")["suites"]

    @property
    def broken_gates(self):
        return {gate["name"] for gate in self.json("gates.json")["gates"] if gate["held"] is False}


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str
    cwd: Path

    @property
    def output(self):
        return self.out + self.err

    @property
    def run(self):
        """The newest run folder."""
        manifests = self.cwd.glob("results/*/????-??-??/*/manifest.json")
        return RunFolder(max(manifests, key=lambda path: path.stat().st_mtime_ns).parent)


class Omh:
    def __init__(self, cwd):
        self.cwd = cwd
        self.scratch = cwd / "tmp"
        self.scratch.mkdir(exist_ok=True)
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC_", "OPENAI_"))
        }
        self.env = inherited | {"TMPDIR": str(self.scratch)}

    def start(self, *arguments, env=None):
        return subprocess.Popen(
            [BIN / "omh", *map(str, arguments)],
            cwd=self.cwd,
            env=self.env | {name: str(value) for name, value in (env or {}).items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __call__(self, *arguments, env=None):
        """Also holds what every command promises: no traceback, no process and no scratch folder left."""
        process = self.start(*arguments, env=env)
        out, err = process.communicate(timeout=900)
        assert "Traceback" not in err, err
        assert self.leftovers() == []
        return Result(process.returncode, out, err, self.cwd)

    def leftovers(self):
        """Every child of the harness works inside its scratch folder."""
        working_there = [
            process.info["cmdline"]
            for process in psutil.process_iter(["cwd", "cmdline"])
            if (process.info["cwd"] or "").startswith(str(self.scratch))
        ]
        return working_there + list(self.scratch.glob("omh-*"))


def script(path, body):
    """An executable shell script."""
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def omh_here(capsys, *arguments, env=None):
    """Runs omh in this process, which is quicker. Its variables, secrets and signal handlers end with the command."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(secrets, "_concealed", {})
            for name, value in (env or {}).items():
                patch.setenv(name, str(value))
            result = Result(main(list(map(str, arguments))), *capsys.readouterr(), Path.cwd())
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    assert "Traceback" not in result.err, result.err
    return result


def run_here(results, system, *suites, name="run", resume=None, runner=None, **asked):
    """Runs suites in this process, and writes no reports."""
    runner = Runner(Workers(1), lambda run: None, **runner or {})
    return runner.run(Job(RunSpec(system=system, name=name, suites=list(suites), **asked), results, resume))


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
