"""A stranger's package, the conformance checks, and the yardsticks."""

import os
import re
import shlex
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
from harness import ROOT, script
from uv import find_uv_bin

from omh_lib.api import (
    Capability,
    Fixtures,
    Indeterminate,
    McpClient,
    Outcome,
    RunError,
    SetupRequired,
    check_suite,
    check_system,
)
from omh_lib.instances.install import interpreters
from omh_lib.instances.system import Request
from omh_lib.run.conformance import try_system
from omh_suites.smoke import Smoke
from omh_systems.yardsticks.extremes import InContext, NoMemory
from omh_systems.yardsticks.in_memory import InMemory, WordStore

JOTTER = [sys.executable, ROOT / "tests" / "stand_ins" / "jotter_server.py"]


def install_from_the_page(omh, tmp_path, package="."):
    for body, name in re.findall(
        r"```\w+\n(# (\S+)\n.*?)```", (ROOT / "docs/reference/extending.md").read_text(), re.S
    ):
        (file := tmp_path / "plugin" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(body)
    source = tmp_path / "plugin" / package
    install = [find_uv_bin(), "pip", "install", "-q", "--offline", "--no-deps", "--no-build-isolation", source]
    subprocess.run([*install, "--python", sys.executable, "--target", tmp_path / "site"], check=True)
    omh.env["PYTHONPATH"] = str(tmp_path / "site")
    return source


@pytest.mark.slow
@pytest.mark.ci
def test_the_documented_mcp_driver_installs_and_runs(omh, tmp_path):
    install_from_the_page(omh, tmp_path, "jotter")
    script(tmp_path / "jotter-mcp", f"exec {shlex.join(map(str, JOTTER))}")
    omh.env["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    run = omh("run", "--system", "jotter", "--suites", "smoke,s6").run
    assert run.statuses == {"smoke": "PASSED", "s6": "PASSED"}


def test_an_sdk_server_is_reached_over_http_at_its_own_path(sandbox):
    sandbox.env["JOTTER_DB"] = str(sandbox.data / "notes.db")
    sandbox.spawn([*JOTTER, str(sandbox.port("api"))], service="api")
    client = McpClient.http(sandbox, "/rpc", headers={"X-Team": "kiln"}, service="api")
    assert client.text("header", {"name": "x-team"}) == "kiln"
    for stored in range(3):
        assert len(client.parsed(list[dict], "search_notes", {"query": "a", "book": "b", "limit": 5})) == stored
        client.text("add_note", {"text": "a", "book": "b"})
    sandbox.kill()
    with pytest.raises(Indeterminate, match="The api server was killed"):
        client.call("count_notes", {})


@pytest.mark.slow
@pytest.mark.ci
def test_the_documented_plugin_installs_and_runs(omh, tmp_path):
    source = install_from_the_page(omh, tmp_path)
    run = omh("run", "--system", "notebook", "--suites", "smoke,s6,repeats").run
    assert run.statuses == {"smoke": "PASSED", "s6": "PASSED", "repeats": "FAILED"}
    assert run.labels("repeats") == {"stored:1": "PASS", "stored:2": "FAIL"}
    their_test = [sys.executable, "-c", "import test_notebook; test_notebook.test_conformance()"]
    subprocess.run(their_test, cwd=source, check=True)


def test_one_broken_plugin_does_not_hide_the_others(omh, tmp_path):
    (info := tmp_path / "site" / "broken-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[omh.systems]\nbroken = absent:System\n[omh.suites]\nbroken = os:getcwd\n")
    omh.env["PYTHONPATH"] = str(info.parent)
    for command, other in (("systems", "in-context"), ("suites", "smoke")):
        listing = omh(command).out
        assert "can't be loaded" in listing and other in listing

    result = omh("systems", "--test", *(f"--system={name}" for name in ("broken", "in-memory", "no-memory")))
    assert result.code == 1
    broken, in_memory, no_memory = result.out.splitlines()
    assert broken.startswith("broken: failure.") and "No module named 'absent'" in broken
    assert in_memory == "in-memory: pass"
    assert no_memory.startswith("no-memory: pass. ") and "no recall" in no_memory


@pytest.mark.parametrize("system", [InMemory, InContext, NoMemory])
def test_the_yardsticks_conform(system):
    check_system(system)


def variant(*more, **methods):
    class Variant(InMemory):
        def profile(self):
            return replace(super().profile(), capabilities=super().profile().capabilities.union(more))

        def start(self, sandbox):
            return type("Store", (WordStore,), methods)()

    return Variant


@pytest.mark.parametrize(
    ("system", "problem"),
    [
        (variant(Capability.HISTORY), "declares history, but doesn't write `history`"),
        (variant(Capability.PERSISTENT), "gone after a restart"),
        (variant(remember=lambda *_: Outcome("same")), "a new string key"),
        (variant(recall=lambda *_: []), "has to give a Hit"),
        (variant(recall=lambda self, query, scope, k: WordStore.recall(self, query, scope, 9)), "3 hits for k=1"),
        (variant(recall=lambda self, query, _, k: WordStore.recall(self, query, "omh-sentinel", k)), "another scope"),
        (variant(forget=lambda *_: Outcome()), "left the memory"),
    ],
)
def test_a_driver_that_breaks_the_interface_is_told_how(system, problem):
    with pytest.raises(AssertionError, match=problem):
        check_system(system)


def test_a_suite_whose_negative_fixture_passes_is_told():
    class Lenient(Smoke):
        def fixtures(self, profile):
            return Fixtures(*[super().fixtures(profile).positive] * 2)

    check_suite(Smoke, InMemory)
    with pytest.raises(AssertionError, match="The negative fixture the-only-memory has to fail"):
        check_suite(Lenient, InMemory)


def test_a_capability_without_its_method_is_named():
    trial = try_system(lambda: variant(Capability.HISTORY)(Request()))
    assert (trial.result, "doesn't write `history`" in trial.note) == ("failure", True)
    with pytest.raises(RunError, match="needs `history`, which WordStore doesn't have"):
        WordStore().history("key", "scope")


def test_a_lost_sentinel_is_a_failure():
    assert try_system(lambda: variant(recall=lambda *_: [])(Request())).result == "failure"


def test_a_yardstick_is_scored_without_fixtures(cli):
    result = cli("run", "--system", "no-memory", "--suites", "smoke")
    assert (result.code, result.run.summary("smoke")["fixtures"]) == (1, {})
    assert "yardstick" in result.run.text("report.md")


def test_a_missing_interpreter_gives_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    script(tmp_path / "node", "echo v12.0.0")
    with pytest.raises(SetupRequired, match=r"Node\.js 18 or newer"):
        interpreters.node()
    monkeypatch.setenv("OMH_PYTHON", str(script(tmp_path / "plain", "exit 1")))
    with pytest.raises(SetupRequired, match="whose SQLite can load extensions"):
        interpreters.python(extensions=True)
    monkeypatch.setenv("OMH_PYTHON", str(able := script(tmp_path / "able", "exit 0")))
    assert interpreters.python(extensions=True) == able


def test_a_spawned_program_is_used_as_a_popen_is(sandbox):
    child = sandbox.spawn(["cat"], stdio=True)
    child.stdin.write(b"one\n")
    child.stdin.flush()
    assert (child.stdout.readline(), child.poll()) == (b"one\n", None)
    with pytest.raises(subprocess.TimeoutExpired):
        child.wait(timeout=0.01)
    assert (child.communicate(b"two")[0], child.returncode) == (b"two", 0)
    sleeper = sandbox.spawn(["sleep", "600"])
    sleeper.send_signal(signal.SIGTERM)
    assert sleeper.wait() == -signal.SIGTERM
