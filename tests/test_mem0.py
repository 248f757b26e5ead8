"""The mem0 driver. The tests marked `systems` install and run the real library."""

import json
from types import SimpleNamespace

import pytest

from omh_lib.errors import RunError, UsageError
from omh_lib.instances.instance import Instance
from omh_lib.instances.memory import Capability, Stored
from omh_lib.instances.system import Request
from omh_systems.mem0.extracting import ExtractingDriver, Writes
from omh_systems.mem0.system import Mem0

systems = pytest.mark.systems
MISSING = "00000000-0000-4000-8000-000000000000"


@pytest.fixture(scope="module", params=["2.2.1", "1.0.1"])
def running(request):
    system = Mem0(Request(version=request.param))
    system.install()
    with Instance(system, system.profile()) as instance:
        instance.start()
        yield instance


@pytest.fixture
def memory(running):
    running.empty()
    return running.memory


def test_the_profile_needs_no_install_and_says_what_is_off(tmp_path, monkeypatch):
    monkeypatch.setenv("OMH_DATA", str(tmp_path))
    profile = Mem0(Request()).profile()
    assert profile.version == "2.2.1"
    assert "LLM extraction" in profile.notes[0]
    assert "BM25" in profile.notes[1]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("asked", "field", "said"),
    [
        (Request(version="0.1.118"), "version", r"1\.0\.1 or later"),
        (Request(config={"a": "1"}), "config", "no such setting"),
    ],
)
def test_what_the_driver_cannot_do_is_bad_usage(asked, field, said):
    with pytest.raises(UsageError, match=said) as caught:
        Mem0(asked)
    assert caught.value.field == field


def test_a_version_that_cannot_be_installed_is_an_error(omh, tmp_path):
    nowhere = {"OMH_DATA": tmp_path / "data", "PIP_NO_INDEX": 1, "UV_OFFLINE": 1}
    result = omh("run", "--system", "mem0==99.0", "--suites", "smoke", env=nowhere)
    assert result.code == 4
    assert "Can't install mem0ai 99.0" in result.output


@systems
def test_recall_is_by_meaning_within_the_scope_and_up_to_k(memory):
    texts = ["The vault passphrase is 密码 🔑 café.", "The vault is in the cellar.", "The vault is painted green."]
    keys = [memory.remember(text, "a").key for text in texts]
    memory.remember("What is the vault passphrase?", "b")
    best, second = memory.recall("What is the vault passphrase?", "a", 2)
    assert (best.key, best.text) == (keys[0], texts[0])
    assert 0.99 > best.score > second.score
    assert memory.count() == 4


@systems
def test_update_forget_and_what_the_history_keeps(memory):
    key = memory.remember("We run Postgres 14.", "a").key
    assert memory.update(key, "We run Postgres 16.", "a").key == key
    assert memory.get([key, MISSING]) == {key: Stored("We run Postgres 16.")}
    assert set(memory.history(key, "a")) == {"We run Postgres 14.", "We run Postgres 16."}
    assert memory.forget(key, "a").ok
    assert (memory.get([key]), memory.recall("Postgres", "a", 5), memory.count()) == ({}, [], 0)
    [deletion] = [row for row in memory.audit([key])[key] if row.deletion]
    assert "We run Postgres 16." in deletion.text


@systems
def test_export_goes_past_the_default_limit(memory):
    keys = {memory.remember(f"Note {number}.", "a").key for number in range(101)}
    other = memory.remember("Another note.", "b").key
    records = memory.export(["a", "b"]).memories
    assert set(records) == {*keys, other}
    assert json.loads(records[other])["user_id"] == "b"


@systems
def test_a_refusal_is_an_observation_and_a_crash_is_not(memory, running):
    assert "user_id" in memory.remember("Nobody's.", "").refusal
    assert memory.forget_scope("").refusal
    with pytest.raises(RunError, match="refused"):
        memory.recall("anything", "", 5)
    if running.profile.version == "1.0.1":
        with pytest.raises(RunError, match="AttributeError"):
            memory.forget(MISSING, "a")
    else:
        assert "not found" in memory.forget(MISSING, "a").refusal


@systems
def test_clearing_is_for_good_and_a_clean_stop_keeps_the_rest(memory, running):
    cleared = memory.remember("From an earlier case.", "a").key
    memory.clear()
    assert (memory.count(), memory.audit([cleared])) == (0, {cleared: []})
    kept = memory.remember("The lighthouse keeper is Zorblat.", "a").key
    if running.profile.version != "1.0.1":  # which erases its store on reopening
        running.restart()
    memory = running.memory
    assert [hit.key for hit in memory.recall("Who keeps the lighthouse?", "a", 5)] == [kept]
    assert memory.count() == 1
    holding = [path for path in running.sandbox.folder.rglob("*") if path.is_file() and b"Zorblat" in path.read_bytes()]
    assert holding
    assert all(path.is_relative_to(running.sandbox.data) for path in holding)


@systems
def test_a_run_from_a_full_cache_needs_no_index_and_records_the_build(omh):
    Mem0(Request()).install()
    result = omh("run", "--system", "mem0", "--suites", "smoke", env={"UV_OFFLINE": 1, "HF_HUB_OFFLINE": 1})
    assert result.code == 0
    assert "Installing" not in result.output
    details = result.run.json("manifest.json")["system"]["details"]
    assert details["packages"]["mem0ai"] == "2.2.1"
    assert "telemetry" in details["switched_off"]
    assert "without its LLM extraction" in result.run.text("report.md")


@pytest.mark.parametrize(
    ("version", "later", "expires"), [("1.0.11", False, False), ("2.0.0", True, False), ("2.0.10", True, True)]
)
def test_the_profile_allows_only_what_that_release_documents(version, later, expires):
    profile = Mem0(Request(version)).profile()
    reaches = profile.allowances.reaches.value
    assert (reaches("*", "a"), reaches(" a", "a"), bool(profile.allowances.relevance_floor)) == (True, later, later)
    assert (Capability.EXPIRY in profile.undriven) == expires


def test_a_write_keeps_its_memories_when_the_model_later_updates_one():
    """Only a real model has version 1 update a memory, so these replies stand in for it."""
    replies, deleted = iter([{"a": "ADD", "b": "ADD"}, {"a": "UPDATE"}]), []

    def call(shape, method, first, **_):
        if method == "delete":
            return deleted.append(first)
        return shape(results=[{"id": key, "memory": first, "event": event} for key, event in next(replies).items()])

    memory = ExtractingDriver(SimpleNamespace(call=call), 1, Writes())
    key = memory.remember("Ana lives in Leith. She has a cat.", "a").key
    memory.remember("Ana moved to Perth.", "a")
    assert (memory.forget(key, "a").ok, deleted) == (True, ["a", "b"])
