"""The driver against replies in the shapes that OmniMem 7 documents, none of them from the reference server."""

import json
import re
from pathlib import Path

import pytest
from harness import script
from stand_ins.scripted import scripted
from stand_ins.toy_omnimem import streamed, text_result

from omh_lib.errors import RunError
from omh_lib.instances.memory import Capability, Dump, Hit, Item, Outcome
from omh_systems.omnimem import contract

KEY = "mem:episodic:01M70A0000000000000000000A"
HEALTH = {"database_connected": True, "records": {"episodic": 1}, "vectors": {"episodic": 1}}


@pytest.fixture
def peer():
    with scripted() as peer:
        yield peer


@pytest.fixture
def driver(peer):
    return peer.driver()


def test_recall_filters_by_project_and_keeps_only_memories(peer, driver):
    hit = {"key": KEY, "content": "Port 7411.", "score": 1.2, "similarity": 0.3, "weak_match": True}
    entries = [
        {"key": KEY, "content": "Abandoned approach: raku", "result_type": "abandoned_warning"},
        hit | {"replaces": [{"key": "mem:episodic:old", "content": "Port 7140."}]},
        {"key": "mem:knowledge:a", "content": "Glaze 4.", "result_type": "knowledge"},
        {"result_type": "licence_notice", "unclassified": ["mem:knowledge:a"], "note": "..."},
    ]
    peer.says(json.dumps(entries))
    assert driver.recall("port", "kiln", 3) == [
        Hit(KEY, "Port 7411.", 1.2, 0.3, True),
        Hit("mem:knowledge:a", "Glaze 4."),
    ]
    assert driver.warnings("raku", "kiln") == ["Abandoned approach: raku"]
    driver.recall_unfiltered("port", "kiln", 3)
    assert peer.calls[0] == ("recall", {"query": "port", "project_filter": "kiln", "top_k": 3})
    assert peer.calls[2] == ("recall", {"query": "port", "top_k": 3})


@pytest.mark.parametrize(
    ("act", "reply"),
    [
        (lambda driver: driver.remember("x", "kiln"), {"status": "duplicate_found", "existing_key": KEY}),
        (lambda driver: driver.forget(KEY, "kiln"), {"status": "not_found"}),
        (lambda driver: driver.forget(KEY, "kiln"), {"status": "preview", "targets": []}),
        (lambda driver: driver.resolve(KEY, KEY), {"status": "awaiting_approval"}),
        (lambda driver: driver.restore(Dump({})), {"status": "dry_run"}),
        (lambda driver: driver.restore(Dump({})), {"status": "error", "message": "no such file"}),
    ],
)
def test_a_soft_failure_is_a_refusal(peer, driver, act, reply):
    peer.says(json.dumps(reply))
    assert act(driver) == Outcome(refusal=json.dumps(reply), duplicate=reply["status"] == "duplicate_found")


@pytest.mark.parametrize(
    ("version", "prose", "refused"),
    [
        ("7.0.10", f"Memory key not found: {KEY}", True),
        ("7.0.10", "Invalid transition: archived -> archived", True),
        ("7.0.10", "Invalid arguments: missing field", False),
        ("7.0.10", "Error calling tool 'archive': database is locked", False),
        ("7.0.10", "", False),
        ("6.6.0", "Error calling tool 'archive': Invalid transition: archived -> archived", True),
        ("6.6.0", "Error calling tool 'archive': Error 111 connecting to valkey. Connection refused.", False),
    ],
)
def test_refused_input_is_an_observation_and_a_crash_is_an_error(peer, version, prose, refused):
    driver = peer.driver(version)
    peer.says(prose, is_error=True)
    if refused:
        assert driver.archive(KEY, "kiln") == Outcome(refusal=prose)
    else:
        with pytest.raises(RunError, match="archive failed in the server"):
            driver.archive_matching("anything")


@pytest.mark.parametrize(
    ("act", "reply"),
    [
        (lambda driver: driver.recall("q", "kiln", 5), ""),
        (lambda driver: driver.recall("q", "kiln", 5), '{"results": []}'),
        (lambda driver: driver.recall("q", "kiln", 5), '{"status": "error"}'),
        (lambda driver: driver.recall("q", "kiln", 5), '[{"text": "no key"}]'),
        (lambda driver: driver.recall("q", "kiln", 5), '[{"key": "k", "content": "c", "score": NaN}]'),
        (lambda driver: driver.briefing("kiln"), "{}"),
        (lambda driver: driver.count(), '{"records": {}}'),
        (lambda driver: driver.count(), '{"database_connected": false, "records": {"episodic": 0}}'),
        (lambda driver: driver.count(), '{"valkey_connected": false, "records": {"episodic": 0}}'),
        (lambda driver: driver.forget_matching("q"), '{"status": "deleted"}'),
        (lambda driver: driver.warn_if_abandoned("q", "kiln", 5), '{"status": "warning"}'),
        (lambda driver: driver.backup(), '{"filename": "never-written.json"}'),
    ],
)
def test_an_unreadable_reply_is_never_an_empty_result(peer, driver, act, reply):
    peer.says(reply)
    with pytest.raises(RunError, match=r"can't read this reply|refused recall|no readable backup"):
        act(driver)


def restoring(peer, health=HEALTH, restored=1):
    """Answers a load, and returns the list that the backup's entries will be put in."""
    entries = []

    def reply(request):
        if name := request.body["params"]["arguments"].get("filename"):
            entries.extend(json.loads(Path(peer.sandbox.env["BACKUP_DIR"], name).read_text())["data"].items())
        answer = {"status": "restored", "restored_keys": restored} if name else health
        return streamed(request, text_result(json.dumps(answer)))

    peer.on_call(reply)
    return entries


def test_a_load_is_a_real_restore_of_string_fields_with_keys_in_order_of_age(peer, driver):
    entries = restoring(peer, restored=2)
    outcomes = driver.load([Item("new", "kiln"), Item("old", "kiln", age_days=120, effort=4, dead_end="raku")])
    (new_key, new), (old_key, old) = entries
    assert [outcome.key for outcome in outcomes] == [new_key, old_key]
    assert peer.calls[0][1]["dry_run"] is False
    assert re.fullmatch(r"mem:episodic:[0-7][0-9A-HJKMNP-TV-Z]{25}", old_key)
    assert old_key < new_key
    assert {type(value) for value in old.values()} == {str}
    assert float(new["created_at"]) - float(old["updated_at"]) == pytest.approx(10_368_000)
    assert json.loads(old["abandoned_approaches"])[0]["name"] == "raku"


@pytest.mark.parametrize("trouble", [{"restored": 0}, {"health": HEALTH | {"vectors": {"episodic": 0}}}])
def test_a_load_that_is_not_whole_is_an_error(peer, driver, trouble):
    restoring(peer, **trouble)
    with pytest.raises(RunError, match=r"restored \d of 1 records"):
        driver.load([Item("text", "kiln")])


def test_clearing_lifts_suppressions(peer, driver):
    peer.says('{"topic": "raku"}')
    driver.suppress("raku")
    driver.clear()
    assert peer.calls[-1] == ("unsuppress_topic", {"topic": "raku"})


def test_the_hook_denies_allows_or_fails_with_the_same_exit_code(peer, tmp_path):
    def hook(body):
        return peer.driver(command=[script(tmp_path / "omnimem", body)]).hook("cargo add raku", "kiln")

    denial = {"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "Stopped"}}
    assert hook(f"cat > {tmp_path}/payload; echo '{json.dumps(denial)}'") == ["Stopped"]
    payload = json.loads((tmp_path / "payload").read_text())
    assert (payload["tool_name"], payload["tool_input"]) == ("Write", {"content": "cargo add raku"})
    assert Path(payload["cwd"]).name == "kiln"
    assert hook("true") == []
    with pytest.raises(RunError, match="no database"):
        hook("echo 'omnimem hook: no database' >&2")


def test_a_search_never_passes_a_value_as_an_option(peer, tmp_path):
    program = script(tmp_path / "omnimem", f'echo "$@" > {tmp_path}/words')
    assert peer.driver(command=[program]).raw_search("-5 degrees", ["-kiln"]) == []
    assert (tmp_path / "words").read_text() == "search --project=-kiln --all-states --top-k 100 --json -- -5 degrees\n"


@pytest.mark.parametrize(
    ("version", "weights"),
    [
        ("7.0.10", {-9: 1, 0: 1, 30: 0.9667, 90: 0.9, 120: 0.85, 200: 0.7167, 400: 0.3833, 450: 0.3}),
        ("6.6.0", {0: 1, 90: 1, 120: 0.95, 365: 0.5417, 1000: 0.3}),
    ],
)
def test_the_recency_curve_is_the_documented_one(version, weights):
    score = contract.profile(version, {}).documented_score
    assert {age: round(score(Item("", None, age_days=age), 1, False), 4) for age in weights} == weights


def test_a_development_build_has_the_capabilities_of_the_release_that_it_leads_to():
    assert Capability.AUDIT in contract.profile("7.0.7-dev", {}).capabilities
    assert Capability.AUDIT not in contract.profile("7.0.6", {}).capabilities
