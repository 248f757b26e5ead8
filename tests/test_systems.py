"""Real memory systems, installed and run: the defects that the suites have to find, and each driver's own calls."""

import json
from contextlib import contextmanager

import pytest

from omh_lib.api import check_system
from omh_lib.errors import RunError
from omh_lib.instances.instance import Instance
from omh_lib.instances.memory import Item, Stored
from omh_lib.instances.system import Request
from omh_lib.run.registry import load_system

pytestmark = pytest.mark.systems
ci = pytest.mark.ci


def run(omh, system, suite, only=None):
    result = omh("run", "--system", system, "--suites", suite, *(["--only", only] if only else []))
    assert result.code in (0, 1), result.output
    return result.run


@contextmanager
def running(name):
    system = load_system(name)(Request())
    system.install()
    with Instance(system, system.profile()) as instance:
        instance.start()
        yield instance


@pytest.mark.parametrize("only", [pytest.param("delete-project:unrelated", marks=ci), None])
def test_mem0_wiped_bystanders_and_a_comparison_shows_it_fixed(omh, only):
    old, new = (run(omh, f"mem0=={version}", "s8", only) for version in ("1.0.1", "2.2.1"))
    assert old.broken_gates == {"deleting a project spares the others"}
    assert (old.statuses, new.statuses) == ({"s8": "FAILED"}, {"s8": "PASSED"})
    baseline = old.path if only else "auto"  # which passes over a partial run
    assert omh("compare", baseline, new.path, "--no-pdf").code == 0
    comparison = new.json(f"compare-mem0-1.0.1{'-only' if only else ''}.json")
    fixed = {case["case_id"]: case["checks"] for case in comparison["suites"][0]["newly_fixed"]}
    assert (comparison["verdict"], fixed["delete-project:unrelated"]) == ("not worse", ["bystander"])


@pytest.mark.parametrize(
    ("faulty", "fixed", "case", "gate"),
    [
        ("1.0.5", "1.0.6", "delete-project:unrelated", "deleting a project spares the others"),
        ("2.0.14", "2.0.15", "delete-project:large", "a deleted project is gone"),
    ],
)
def test_each_fault_of_mem0s_delete_all_ends_in_the_release_that_the_docs_name(omh, faulty, fixed, case, gate):
    old, new = (run(omh, f"mem0=={version}", "s8", case) for version in (faulty, fixed))
    assert old.broken_gates == {gate}
    assert new.labels("s8") == {case: "PASS"}


def test_mem0_erased_its_store_on_reopening(omh):
    old, new = (run(omh, f"mem0=={version}", "durability", "restart") for version in ("1.0.7", "2.2.1"))
    [record] = old.records("durability")
    assert (old.statuses, new.statuses) == ({"durability": "FAILED"}, {"durability": "PASSED"})
    assert record["lost"] == record["acknowledged_writes"] > 0
    assert "on_disk" not in old.text("manifest.json")


def test_langgraph_leaked_between_look_alike_scopes_and_no_longer_does(omh):
    old, new = (run(omh, f"langgraph=={version}", "s8", "look-alike:recall:*") for version in ("3.1.0", "3.1.1"))
    assert old.broken_gates == {"zero cross-project leaks"}
    leaks = {case.split(":")[2] for case, label in old.labels("s8").items() if label == "FAIL"}
    assert leaks == {"prefix", "case", "wildcard", "separator"}
    assert (new.statuses, set(new.labels("s8").values())) == ({"s8": "PASSED"}, {"PASS"})


@ci
def test_server_memory_loses_acknowledged_writes(omh):
    result = run(omh, "server-memory", "durability", "overlap:writes")
    [record] = result.records("durability")
    assert result.broken_gates == {"no acknowledged write is lost or unfindable"}
    assert record["acknowledged_writes"] == 20
    assert record["lost"] > 0
    details = result.json("manifest.json")["system"]["details"]
    assert details["packages"]["@modelcontextprotocol/server-memory"] == "2026.8.31"
    assert "://" not in json.dumps(details)


def test_mcp_memory_service_takes_each_correction_in_its_own_way(omh):
    result = run(omh, "mcp-memory-service", "s2")
    summary = result.summary("s2")
    assert summary["status"] == "PASSED"
    assert [label for case, label in result.labels("s2").items() if case.endswith(":1min")] == ["PASS"] * 6
    assert "Not gated: a plain write of the correction was refused in 3 of 6 cases." in summary["notes"]


@ci
def test_lethe_leaves_purged_text_on_disk(omh):
    result = run(omh, "lethe", "residue", "forget:fresh")
    assert result.broken_gates == {"erased text is off the disk"}
    assert result.records("residue")[0]["word_in"] == ["data/lethe.db"]
    assert result.json("manifest.json")["system"]["details"]["runtime"]["secure_delete"] in (0, 1, 2)


@pytest.mark.parametrize(
    "name",
    ["mem0", "langgraph", "mcp-memory-service", *(pytest.param(each, marks=ci) for each in ("lethe", "server-memory"))],
)
def test_each_driver_conforms(name):
    check_system(load_system(name))


@pytest.mark.parametrize("name", ["mcp-memory-service", "server-memory"])
def test_a_server_lists_all_that_its_driver_calls(name):
    with running(name) as instance:
        assert list(instance.memory.tool_problems().values()) == [[]]


@pytest.mark.parametrize("name", ["langgraph", "lethe", "mcp-memory-service", "server-memory"])
def test_an_update_outlives_a_kill_and_clearing_needs_no_restart(name):
    with running(name) as instance:
        key = instance.memory.update(instance.store("We run Postgres 14.", "a"), "We run Postgres 16.", "a").key
        instance.restart(kill=True)
        memory = instance.memory
        for search in instance.profile.searches:
            hits = memory.search(search, "We run Postgres", "a", 5)
            assert [(hit.key, hit.text) for hit in hits] == [(key, "We run Postgres 16.")]
        memory.clear()
        assert (memory.count(), memory.recall("Postgres", "a", 5)) == (0, [])
        assert memory.remember("We run Postgres 14.", "a").ok


def test_langgraph_embeds_the_text_alone_and_exports_past_its_default_limit():
    with running("langgraph") as instance:
        memory = instance.memory
        keys = [memory.remember(f"Note {number}.", "a/b").key for number in range(11)]
        assert memory.recall("Note 3.", "a/b", 1)[0].score == pytest.approx(1, abs=1e-4)
        assert memory.get([keys[0], "a/b/unknown"]) == {keys[0]: Stored("Note 0.")}
        assert set(memory.export(["a/b"]).memories) == set(keys)
        assert "periods" in memory.remember("Nobody's.", "a.b").refusal


def test_lethe_hides_audits_and_turns_a_query_down():
    with running("lethe") as instance:
        memory = instance.memory
        hidden, purged = (instance.store(text, "a") for text in ("The gate is green.", "The shed is red."))
        assert memory.archive(hidden, "a").ok and memory.forget(purged, "a").ok and memory.maintain("a").ok
        assert (memory.count(), memory.recall("gate", "a", 5)) == (1, [])
        rows = memory.audit([hidden, purged])
        assert [sum(row.deletion for row in rows[key]) for key in (hidden, purged)] == [0, 1]
        with pytest.raises(RunError, match="fts5: syntax error"):
            memory.recall("a AND (", "a", 5)


def test_mcp_memory_services_prose_is_read_exactly():
    awkward = "Steps:\n\n2. Oil the hinge'\n   Hash: none\n   Created: never "
    with running("mcp-memory-service") as instance:
        memory = instance.memory
        key, other = (instance.store(text, "a") for text in (awkward, "The ferry leaves at noon."))
        assert [(hit.key, hit.text) for hit in memory.recall(awkward, "a", 1)] == [(key, awkward)]
        assert memory.remember(awkward, "b").duplicate
        assert not memory.remember("", "a").ok
        assert "not found" in memory.forget("0" * 64, "a").refusal
        new = memory.update(other, "The ferry leaves at dusk.", "a").key
        assert memory.history(other, "a") == ["The ferry leaves at noon."]
        assert set(memory.export(["a"]).memories) == {key, other, new}
        with pytest.raises(RunError, match="maximum of 100"):
            memory.recall("ferry", "a", 101)


def test_mcp_memory_service_loads_past_its_filter_and_lists_and_resolves_a_conflict():
    texts = "On Mondays the gate is locked by the night porter.", "The night porter locks the gate on Mondays."
    with running("mcp-memory-service") as instance:
        memory = instance.memory
        loser, other = instance.store(texts[0], "a"), instance.store("The ferry leaves at noon.", "b")
        assert memory.link("a", None) == []
        assert memory.remember(texts[1], "a").duplicate
        [winner] = instance.plant([Item(texts[1], "a")])
        assert (memory.link("a", None), memory.link("b", None)) == ([{loser, winner}], [])
        assert "not found" in memory.resolve("0" * 64, winner).refusal
        assert memory.resolve(loser, winner).ok
        assert [hit.key for hit in memory.recall(texts[0], "a", 5)] == [winner]
        assert memory.forget_scope("a").ok and memory.forget_scope("never-used").ok
        assert set(memory.export(["a", "b"]).memories) == {other}
