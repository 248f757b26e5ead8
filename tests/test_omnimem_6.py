"""OmniMem 6.x: its recorded replies, its tools' schemas, and a run through a launcher script."""

import contextlib
import json
import re

import jsonschema
import pytest
from harness import script
from stand_ins import toy_omnimem
from stand_ins.loopback import Reply
from stand_ins.scripted import scripted

from omh_lib.errors import RunError
from omh_lib.instances.memory import Capability, Dump, Item, Outcome
from omh_lib.instances.system import Request
from omh_systems.omnimem import backups, contract
from omh_systems.omnimem.system import OmniMem

KEY = "mem:episodic:01MAPBEFNGDT5CNSZ4G66KMT9E"


@pytest.fixture(scope="module")
def wire(samples):
    return samples / "omnimem-6.6-wire"


@pytest.fixture(scope="module")
def exchanges(wire):
    return [json.loads(line) for line in (wire / "exchanges.jsonl").read_text(encoding="utf-8").split("\n") if line]


@pytest.fixture
def peer():
    with scripted() as peer:
        yield peer


def replay(exchange):
    """The recorded reply byte for byte, but for the id of the request that it answers."""

    def reply(request):
        own = f'"jsonrpc":"2.0","id":{request.body.get("id")}'
        body = re.sub(r'"jsonrpc":"2.0","id":\d+', own, exchange["body"], count=1)
        return Reply(body.encode(), exchange["status"], {"Content-Type": exchange["content_type"] or ""})

    return reply


def tool_calls(exchanges):
    """Each tool call that got a result: the exchange, the tool and the result."""
    for exchange in exchanges:
        request = exchange["request"]
        if exchange["status"] == 200 and isinstance(request, dict) and request["method"] == "tools/call":
            yield exchange, request["params"]["name"], json.loads(exchange["body"].partition("data: ")[2])["result"]


def value_of(result):
    """From the structured copy, which the driver doesn't read."""
    return result["structuredContent"].get("result", result["structuredContent"])


def test_the_client_reads_every_exchange(peer, exchanges):
    unread = {exchange["label"]: exchange for exchange in exchanges}
    hello, notice = replay(unread.pop("initialize")), replay(unread.pop("notifications/initialized"))
    peer.server.answer = lambda request: (hello if "id" in request.body else notice)(request)
    client = peer.client()

    for exchange, tool, result in tool_calls(exchanges):
        peer.on_call(replay(unread.pop(exchange["label"])))
        reply = client.call(tool, {})
        assert reply.is_error == result["isError"], exchange["label"]
        assert reply.is_error or json.loads(reply.text) == value_of(result), exchange["label"]

    for exchange in unread.values():  # protocol errors, and replies to what is no tool call
        peer.on_call(replay(exchange))
        with pytest.raises(RunError, match=r"HTTP [34]\d\d|JSON-RPC error|not a tool result|can't be read as MCP"):
            client.call("health", {})
    assert len(unread) < len(exchanges) / 4


def memories(entries, text="content"):
    return [
        (each["key"], each[text], each["score"]) for each in entries if each.get("result_type") != "abandoned_warning"
    ]


def found(hits):
    return [(hit.key, hit.text, hit.score) for hit in hits]


def accepted(value):
    return value.get("status") in (None, "deleted", "restored")


# For each tool: what the driver makes of a reply, and what the reply says.
READINGS = {
    "health": (lambda it: it.count(), lambda value: sum(value["records"].values())),
    "remember": (lambda it: it.remember("text", "kiln").key, lambda value: value.get("key")),
    "recall": (lambda it: found(it.recall("q", "kiln", 5)), memories),
    "recall_index": (
        lambda it: found(it.recall_index("q", "kiln", 5)),
        lambda value: memories(value["results"], "snippet"),
    ),
    "recall_detail": (
        lambda it: {key: (stored.text, stored.state) for key, stored in it.get([KEY]).items()},
        lambda value: {each["key"]: (each["content"], each["state"]) for each in value if "content" in each},
    ),
    "check_contradictions": (
        lambda it: it.link("kiln", None),
        lambda value: [{pair["key_a"], pair["key_b"]} for pair in value["contradictions"]],
    ),
    "warn_if_abandoned": (
        lambda it: [hit.text for hit in it.warn_if_abandoned("q", "kiln", 5)],
        lambda value: [match["abandoned_name"] for match in value.get("matches", [])],
    ),
    "briefing": (
        lambda it: (
            {name for section in it.briefing("kiln") for name in json.loads(section)},
            len(it.briefing_knowledge("q", "kiln", 5)),
            it.maintain("kiln").ok,
        ),
        lambda value: (
            value.keys() - {"new_knowledge", "auto_maintenance", "suppressed_topics"},
            len(value.get("new_knowledge", [])),
            "auto_maintenance" in value,
        ),
    ),
    "forget": (lambda it: it.forget_matching("q"), lambda value: len(value.get("deleted_keys", []))),
    "archive": (lambda it: it.archive_matching("q"), lambda value: len(value["affected"])),
    "deprioritise": (lambda it: it.deprioritise(KEY).ok, accepted),
    "record_experience": (lambda it: it.highlight(KEY).ok, accepted),
    "suppress_topic": (lambda it: it.suppress("raku").ok, accepted),
    "restore_from_file": (lambda it: it.restore(Dump({})).ok, accepted),
}


def test_the_driver_reads_every_reply_of_the_tools_that_it_uses(peer, exchanges):
    driver, read = peer.driver("6.6.0"), set()
    for exchange, tool, result in tool_calls(exchanges):
        # The driver always names a project for a briefing.
        if tool in READINGS and not result["isError"] and exchange["label"].rpartition(", ")[2] != "no project":
            peer.on_call(replay(exchange))
            act, meaning = READINGS[tool]
            assert act(driver) == meaning(value_of(result)), exchange["label"]
            read.add(tool)
    assert read == READINGS.keys()


def test_recorded_refusals_are_told_from_calls_that_were_not_understood(peer, exchanges):
    driver, refusals = peer.driver("6.6.0"), set()
    for exchange, _, result in tool_calls(exchanges):
        if result["isError"]:
            peer.on_call(replay(exchange))
            with contextlib.suppress(RunError):
                assert driver.remember("text", "kiln") == Outcome(refusal=result["content"][0]["text"])
                refusals.add(exchange["label"])
    assert refusals == {"archive: already archived", "bad argument: bad value", "bad argument: empty content"}


def test_a_recorded_backup_is_read_and_ours_have_only_fields_that_6x_restored(wire):
    dump = backups.read((wire / "backup.json").read_bytes())
    assert len(dump.memories) == 11
    assert "kiln controller" in dump.memories[KEY]
    assert any("TANSY-9034" in log for log in dump.logs)

    [article, _] = json.loads((wire / "restore-inputs.json").read_text())["feed.json"]["data"].values()
    _, ours = backups.entry(Item("News.", "RSS", "article", 45, expires_in_days=-15), 1_800_000_000)
    assert ours.keys() - article.keys() == {"tags", "licence"}


def test_every_call_fits_the_schema_of_its_tool(peer, wire):
    schemas = {
        tool["name"]: tool["inputSchema"] for tool in json.loads((wire / "tools-list.json").read_text())["tools"]
    }
    driver = peer.driver("6.6.0")
    peer.says('{"topic": "raku"}')
    driver.suppress("raku")
    driver.clear()
    peer.says('{"status": "not_found"}')
    acts = [act for act, _ in READINGS.values()] + [
        lambda it: it.feed("text", "kiln"),
        lambda it: it.load([Item("text", "kiln")]),
        lambda it: it.recall_unfiltered("q", "kiln", 5),
        lambda it: it.briefing_knowledge("q", "kiln", 5),
        lambda it: it.recent_knowledge("q", "kiln", 5),
        lambda it: it.link("kiln", "q"),
        lambda it: it.forget(KEY, "kiln"),
        lambda it: it.archive(KEY, "kiln"),
        lambda it: it.forget_scope("kiln"),
        lambda it: it.backup(),
    ]
    for act in acts:
        with contextlib.suppress(RunError):  # only the request matters here
            act(driver)
    for tool, arguments in peer.calls:
        jsonschema.validate(arguments, schemas[tool])
    others = {"unsuppress_topic", "remember_document", "recent_knowledge", "delete_project", "dump_to_file"}
    assert {tool for tool, _ in peer.calls} == READINGS.keys() | others


def test_a_launcher_that_serves_whatever_it_is_asked_is_asked_over_mcp(tmp_path, monkeypatch):
    monkeypatch.setattr("omh_systems.omnimem.system._VERSION_SECONDS", 0.2)
    launcher = script(tmp_path / "launcher", f"set -- serve; exec {toy_omnimem.command('--reports', '6.5.0')}")
    assert OmniMem(Request(binary=launcher)).profile().version == "6.5.0"


def test_a_run_through_a_launcher_marks_what_6x_lacks_and_runs_the_rest(cli, tmp_path):
    asked = tmp_path / "asked"
    body = f'echo "$1" >> {asked}\n[ "$1" = serve ] || exit 2\nexec {toy_omnimem.command(module="omnimem_6")}'
    # A few cases of each. Those of s6's FS arm would wait in vain for a suppressed memory to be indexed.
    options = ["--suites", "s8,s6,s2", "--only", "[Fhpb][:or]*"]
    run = cli("run", "--binary", script(tmp_path / "launcher", body), *options).run
    assert set(asked.read_text().split()) == {"--version", "serve"}
    assert "OmniMem 6.6.0" in run.text("report.md")

    assert run.statuses == {"s8": "PASSED", "s6": "PASSED", "s2": "N/A"}
    assert all((label == "N/A") == ("hook" in case) for case, label in run.labels("s8").items())
    assert Capability.WEAK_BAND not in contract.profile("6.6.0", {}).capabilities
    assert run.labels("s2")["polarity:engineering:1min"] == "N/A"
    surfaces = run.records("s6")[0]["matrix"]["4"].keys()
    assert {"recall", "briefing", "backup_after"} <= surfaces
    assert not {"search_all_states", "export", "audit"} & surfaces
