"""The correct server. Tests share one process and keep apart by project."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from reference_process import Reference, ToolError, days_ago


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Reference(tmp_path_factory.mktemp("reference"), AUDIT_LOG="full") as running:
        yield running


def test_a_reply_is_a_stream_that_opens_with_an_empty_event(server):
    response, body = server.post("tools/call", {"name": "version"})
    first, second = body.split("\n\n")[:2]
    assert response.headers["content-type"].startswith("text/event-stream")
    assert first.split("\n")[0].strip() == "data:"
    assert json.loads(second.partition("data:")[2])["result"] == {
        "content": [{"type": "text", "text": '{"version":"7.1.7+reference"}'}],
        "isError": False,
    }


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "example.invalid"}, 421),
        ({"Origin": "http://example.invalid"}, 403),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": None}, 401),
        ({"Accept": "application/json"}, 406),
        ({"Content-Type": "text/plain"}, 415),
        ({"mcp-session-id": None}, 422),
        ({"mcp-session-id": "unknown"}, 404),
    ],
)
def test_guards(server, headers, status):
    assert server.post("tools/list", headers=headers)[0].status == status


def test_healthz_needs_no_token(server):
    assert json.loads(server.request("GET", "/healthz")[1]) == {"status": "ok"}


def test_tools_are_listed_and_an_unknown_one_is_a_protocol_error(server):
    tools = {tool["name"]: tool for tool in server.rpc("tools/list")["result"]["tools"]}
    assert tools["recall"]["inputSchema"]["required"] == ["query"]
    error = server.rpc("tools/call", {"name": "erase"})["error"]
    assert (error["code"], error["message"]) == (-32602, "Unknown tool: erase")


@pytest.mark.parametrize("top_k", ["5", 5.0, True, None])
def test_argument_types_are_strict(server, top_k):
    with pytest.raises(ToolError, match=r"^Invalid arguments: "):
        server.call("recall", query="anything", top_k=top_k)


def test_only_project_filter_scopes_a_recall(server):
    text = "The glaze mixer runs on port 7411 \u2028 窯."
    key = server.remember(text, "scope")
    assert server.recall(text, "scope")[0]["content"] == text
    assert server.found(text, "Scope") == server.found(text, "sco") == []
    assert server.call("recall", query=text, project="elsewhere")[0]["key"] == key


def test_duplicates_are_not_stored(server):
    text = "Bisque firing takes nine hours."
    first = server.call("remember", content=text, project="twice")
    assert first["enrichment"] == "queued"
    again = server.call("remember", content=text, project="twice")
    assert (again["status"], again["existing_key"], "key" in again) == (
        "duplicate_found",
        first["key"],
        False,
    )
    document = server.call("remember_document", content=f"{text}\n\nThe van is blue.", project="twice")
    assert (document["chunks_stored"], document["duplicates_skipped"]) == (1, 1)


def test_warnings_come_first_and_the_licence_notice_last(server):
    key = server.remember("We tried a queue for the scheduler.", "order")
    server.call("log_abandoned", key=key, name="kiln-rs", type="library", reason="It leaks.")
    server.remember("Kiln RS is a scheduler queue.", "order", namespace="knowledge")
    entries = server.recall("Kiln RS scheduler queue", "order")
    kinds = [entry.get("result_type") for entry in entries]
    assert kinds == ["abandoned_warning", "knowledge", None, "licence_notice"]
    index = server.call("recall_index", query="Kiln RS scheduler queue", project_filter="order")
    assert len(index["results"]) == 3
    assert index["licence_notice"]["unclassified"] == [entries[1]["key"]]


def test_scores_follow_age_state_and_experience(server):
    text, weights = "Shelves are washed with alumina.", {0: 1.0, 45: 0.95, 120: 0.85, 500: 0.3}
    fields = {"content": text, "project": "weights"}
    server.restore({f"mem:episodic:age{age}": fields | {"created_at": days_ago(age)} for age in weights})
    low, hard = server.remember(text, "weights"), server.remember(text, "weights")
    server.call("deprioritise", key_or_query=low, reason="old")
    server.call("record_experience", key=hard, effort_score=5, outcome="succeeded")
    expected = {f"mem:episodic:age{age}": weight for age, weight in weights.items()} | {low: 0.2, hard: 1.8}
    hits = server.recall("How are shelves washed?", "weights", top_k=10)
    assert {hit["key"]: hit["score"] / hit["similarity"] for hit in hits} == pytest.approx(expected, abs=1e-3)
    assert [hit["key"] for hit in hits] == sorted(expected, key=expected.get, reverse=True)


def test_moves_between_states(server):
    key = server.remember("The wheel needs a new belt.", "states")
    assert server.call("archive", key_or_query=key)["affected"][0]["new_state"] == "archived"
    assert server.found("wheel belt", "states") == []
    with pytest.raises(ToolError, match=r"^Invalid transition: "):
        server.call("archive", key_or_query=key)
    server.call("reinstate", key_or_query=key)
    assert server.found("wheel belt", "states") == [key]


def test_reading_by_key_filters_nothing(server):
    key = server.remember("The old wheel was sold.", "detail")
    server.call("archive", key_or_query=key)
    found, missing = server.call("recall_detail", keys=[key, "junk", "mem:episodic:none"])
    assert (found["content"], found["state"]) == ("The old wheel was sold.", "archived")
    assert missing == {"key": "mem:episodic:none", "status": "not_found"}


def test_forget_leaves_no_text_anywhere(server):
    key = server.remember("The safe opens with marzipan.", "gone")
    server.restore({"mem:knowledge:fact": {"content": "Marzipan, marzipan.", "enriched_from": key}})
    assert server.found("marzipan safe", "gone") == [key]
    assert "marzipan" in str(server.lines("audit", "--key", key))
    assert server.call("forget", key_or_query=key)["status"] == "preview"
    assert server.call("forget", key_or_query=key, confirm=True)["deleted_keys"] == [key]
    rows = server.lines("audit", "--key", key)
    assert (rows[0]["action"], rows[0]["actor"], rows[0]["client"]) == ("forget", "mcp", "tests")
    assert "marzipan" not in server.dump() + str(server.lines("audit"))
    assert server.call("forget", key_or_query=key, confirm=True) == {"status": "not_found"}


def test_a_query_acts_on_close_matches_and_whole_identifiers(server):
    key = server.remember("Invoices go to ada@example.invalid, by post.", "query")
    server.remember("Receipts go to nada@example.invalid.", "query")
    assert server.call("forget", key_or_query="where invoices go")["nearest"]["key"] == key
    reply = server.call("forget", key_or_query="all about ADA@example.invalid", confirm=True)
    assert reply["deleted_keys"] == [key]


def test_suppression_reaches_recall_the_briefing_and_the_hook(server):
    key = server.remember("Raku-style firing cracked the pots.", "hush")
    dead_ends = [{"name": "fastfire"}]
    server.call("record_experience", key=key, effort_score=3, outcome="pivoted", abandoned_approaches=dead_ends)

    def shown():
        replies = server.recall("fastfire cracked pots", "hush"), server.call("briefing", project="hush")
        return [key in str(reply) for reply in replies] + [bool(server.hook("cargo add fastfire", "hush"))]

    assert shown() == [True, True, True]
    server.call("suppress_topic", topic="Raku")
    assert shown() == [False, False, False]
    server.call("unsuppress_topic", topic="raku")
    assert shown() == [True, True, True]


def test_a_superseded_value_folds_into_its_winner(server):
    old = server.remember("The studio database is Postgres 14.", "pair")
    new = server.remember("The studio database is now Postgres 16.", "pair")
    (pair,) = server.call("check_contradictions", project_filter="pair")["contradictions"]
    assert {pair["key_a"], pair["key_b"]} == {old, new}
    assert [hit["contradictions"] for hit in server.recall("database", "pair")] == [1, 1]
    assert server.supersede(old, new)["status"] == "resolved"
    (hit,) = server.recall("Which database does the studio use?", "pair")
    assert (hit["key"], hit["replaces"][0]["key"]) == (new, old)
    server.call("forget", key_or_query=new, confirm=True)
    assert server.found("Which database does the studio use?", "pair") == [old]


def test_only_a_direct_loser_lifts_its_winner(server):
    texts = ("The kiln shelf is cordierite.", "Shelves are made of carbide.", "We bought alumina batts.")
    first, second, third = (server.remember(text, "chain") for text in texts)
    own = {hit["key"]: hit["similarity"] for hit in server.recall(texts[0], "chain")}
    server.supersede(first, second)
    server.supersede(second, third)
    (hit,) = server.recall(texts[0], "chain")
    assert (hit["key"], hit["similarity"]) == (third, own[second])
    assert [loser["key"] for loser in hit["replaces"]] == [second]


def test_a_loser_that_scores_lower_leaves_its_winner_s_similarity(server):
    text = "The pug mill is in the yard."
    old, new = server.remember(text, "lift"), server.remember("The pug mill moved to the shed.", "lift")
    own = {hit["key"]: hit["similarity"] for hit in server.recall(text, "lift")}
    server.supersede(old, new, retire_loser=True)
    (hit,) = server.recall(text, "lift")
    assert hit["similarity"] == own[new] < own[old]


def test_a_scan_reads_rejected_memories_too(server):
    wrong, other = server.remember("Always wedge the porcelain.", "scan"), server.remember("Tea is at four.", "scan")
    server.call("check_contradictions", mode="resolve", key_a=wrong, key_b=other, outcome="both_wrong")
    later = server.remember("Never wedge the porcelain.", "scan")
    (pair,) = server.call("check_contradictions", project_filter="scan", query="wedge porcelain")["contradictions"]
    assert {pair["key_a"], pair["key_b"]} == {wrong, later}


def test_a_recall_logs_its_first_ten_hits(server):
    server.restore({f"mem:episodic:tile-{n}": {"content": f"Tile {n} is blue.", "project": "log"} for n in range(11)})
    *_, eleventh = server.recall("Which tiles are cobalt blue?", "log", top_k=11)
    server.call("forget", key_or_query=eleventh["key"], confirm=True)
    assert "Which tiles are cobalt blue?" in server.dump()


def test_maintenance_archives_duplicates_and_expired_articles(server):
    article = {"content": "Glaze 4 adds batch firing.", "feed_name": "Pottery Weekly"}
    ages = {"expired": 1, "fresh": -1}
    server.restore({f"mem:knowledge:{name}": article | {"expires_at": days_ago(ages[name])} for name in ages})
    older, _ = (server.remember("Clay is kept damp.", "upkeep") for _ in range(2))
    report = server.call("briefing", project="upkeep")["auto_maintenance"]
    assert (report["duplicates_archived"], report["knowledge_expired"]) == (
        [older],
        ["mem:knowledge:expired"],
    )


def test_deleting_a_project_keeps_its_context_and_other_projects(server):
    server.remember("Slip is sieved twice.", "doomed")
    kept = server.remember("Slip is sieved twice.", "doomed-2")
    context = {"description": "A studio.", "stack": "", "goals": "", "current_state": ""}
    server.call("set_project_context", project_name="doomed", **context)
    assert server.call("delete_project", project_name="doomed", confirm=True)["deleted"] == {"episodic": 1}
    assert [e["key"] for e in server.call("memory_audit", project="doomed")["entries"]] == ["mem:project:doomed"]
    assert server.found("sieved slip", "doomed-2") == [kept]


def test_restore_is_a_dry_run_by_default_and_fails_softly(server):
    name = server.backup_file({"mem:episodic:dry": {"content": "Never loaded."}}).name
    assert server.call("restore_from_file", filename=name)["status"] == "dry_run"
    assert server.call("explain_memory", key="mem:episodic:dry") == {"status": "not_found"}
    assert server.call("restore_from_file", filename="missing.json")["status"] == "error"
    assert server.restore({"other:key": {"a": "b"}})["status"] == "error"
    assert server.call("dump_to_file", filename=name)["status"] == "error"


def test_an_import_beside_the_server_is_seen_at_once(server):
    file = server.backup_file({"mem:episodic:beside": {"content": "Cones bend at heat.", "project": "beside"}})
    assert json.loads(server.run("import", file).stdout)["embedded"] == 1
    assert server.found("bending cones", "beside") == ["mem:episodic:beside"]
    assert [hit["key"] for hit in server.lines("search", "cones", "--project", "beside")] == ["mem:episodic:beside"]


def test_concurrent_writes_survive_a_kill_and_a_stop_exits_zero(tmp_path):
    with Reference(tmp_path) as first, ThreadPoolExecutor(8) as pool:
        keys = list(pool.map(lambda n: first.remember(f"Batch {n} is dry.", "kill"), range(20)))
    with Reference(tmp_path, HUMAN_APPROVAL="human") as second:
        assert {hit["key"] for hit in second.recall("dry batch", "kill", top_k=50)} == set(keys)
        assert second.supersede(keys[0], keys[1])["status"] == "awaiting_approval"
        assert second.call("explain_memory", key=keys[0])["trust"] == "accepted"
        second.process.terminate()
        assert second.process.wait(5) == 0
