"""The built-in systems that are mapping files, and the example mappings, against their real servers."""

import os
import sys
from pathlib import Path

import pytest
from harness import ROOT
from test_replay import EXAMPLES, exit_code, script_of

from omh_lib.common.places import data_folder
from omh_lib.instances.system import Request
from omh_lib.run.registry import load_system

systems, ci = pytest.mark.systems, pytest.mark.ci
BUILT_IN = sorted(each.stem for each in (ROOT / "systems" / "mappings").glob("*.yaml"))
REST = ROOT / "examples" / "mappings" / "mcp-memory-service-rest.yaml"
HTTP = ROOT / "examples" / "mappings" / "reference-http.yaml"


def run(omh, system, suites, *more):
    result = omh("run", "--system", system, "--suites", suites, *more)
    assert result.code in (0, 1), result.output
    return result.run


def python_of(package):
    return next((data_folder() / "systems").glob(f"{package}-*/bin/python"))


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_mapping_is_a_system_with_a_campaign_file(name):
    system = load_system(name)
    assert (system.name, system(Request()).profile().version) == (name, system.mapping.install.version)
    assert f"type: {name}\n" in (ROOT / "configs" / "memory_systems" / f"{name}.yaml").read_text()
    assert f" {name}.yaml\n" in (ROOT / "configs" / "runs" / "systems.yaml").read_text()


@pytest.mark.parametrize(
    "system",
    [
        pytest.param(HTTP, id="reference-http", marks=pytest.mark.slow),
        pytest.param(REST, id="rest", marks=systems),
        pytest.param("mcp-memory-libsql", marks=[systems, ci]),
        *(
            pytest.param(each, marks=systems)
            for each in ("mempalace", "mcp-server-qdrant", "chroma-mcp", "basic-memory")
        ),
    ],
)
def test_each_round_trip_passes(omh, monkeypatch, system):
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
    done = omh("systems", "--test", "--system", system)
    assert (done.code, "WRONG" in done.output, "ok    restart" in done.output) == (0, False, True), done.output


@systems
@ci
def test_mempalace_drops_a_write_and_a_script_shows_it_without_omh(cli, tmp_path):
    done = cli("replay", EXAMPLES / "dropped-write.json", "--system", "mempalace")
    assert (done.code, "doesn't give a live memory after an update" in done.out) == (1, True)
    assert exit_code(script_of(done), tmp_path, python_of("mempalace")) == 1


@systems
def test_libsql_keeps_the_overlapping_writes_that_server_memory_loses(omh):
    done = run(omh, "mcp-memory-libsql", "durability")
    assert (done.statuses, done.labels("durability")["overlap:writes"]) == ({"durability": "PASSED"}, "PASS")


@systems
def test_default_explore_finds_mempalaces_dropped_write(omh):
    done = run(omh, "mempalace", "explore", "--only", "0:46")
    assert done.broken_gates == {"what was acknowledged is kept, and can be found"}
    steps = done.json("files/explore/finding-1.json")["steps"]
    assert "update" in [step["do"] for step in steps]


@systems
def test_libsql_removes_control_characters(omh):
    labels = run(omh, "mcp-memory-libsql", "fidelity").labels("fidelity")
    failed = {case.removeprefix("characters:") for case, label in labels.items() if label != "PASS"}
    assert failed == {"emoji", "line-separators", "line-ends", "invisible"}


@systems
def test_the_rest_example_gets_the_verdicts_of_the_built_in_driver(omh):
    rest, driver = (run(omh, each, "smoke,s8,s6") for each in (REST, "mcp-memory-service"))
    assert rest.statuses == driver.statuses == {"smoke": "PASSED", "s8": "PASSED", "s6": "FAILED"}
    assert rest.broken_gates == driver.broken_gates
