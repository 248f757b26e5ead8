"""The server's calls to a model, which is a stand-in."""

import json
import sqlite3
from contextlib import closing

import pytest
from harness import eventually
from reference_process import Reference
from stand_ins.anthropic import BROKEN, GARBAGE, RATE_LIMITED, Anthropic, error, saying
from stand_ins.loopback import Reply


@pytest.fixture(scope="module")
def shared_api():
    with Anthropic() as api:
        yield api


@pytest.fixture
def api(shared_api):
    shared_api.requests.clear()
    shared_api.script.clear()
    yield shared_api
    shared_api.awake.set()


@pytest.fixture(scope="module")
def server(tmp_path_factory, shared_api):
    with Reference(tmp_path_factory.mktemp("reference"), **shared_api.env, ENRICHMENT_BATCH_MODE="true") as running:
        yield running


def facts_of(server, key):
    eventually(lambda: server.call("queue_status") == {"pending": 0})
    records = json.loads(server.dump())["data"].items()
    return {name: fact for name, fact in records if name.startswith("mem:") and fact.get("enriched_from") == key}


def remember(server, content, project, **arguments):
    return server.call("remember", content=content, project=project, **arguments)["key"]


def test_facts_take_after_their_source_and_hide_behind_it(server, api):
    text = "The mill reopened on 2020-02-01. I prefer rye flour."
    key = remember(server, text, "mill", tags=["bread"], licence="open")
    (fact_key, fact), (liking_key, liking) = sorted(facts_of(server, key).items())
    assert (fact_key.split(":")[1], liking_key.split(":")[1]) == ("knowledge", "preference")
    assert (fact["project"], json.loads(fact["tags"]), fact["licence"]) == ("mill", ["bread"], "open")
    assert (fact["source_doc_id"], float(fact["event_date"])) == (key, 1580515200)
    assert liking["event_date"] == server.call("explain_memory", key=key)["created_at"]

    [request] = api.requests
    assert (request.body["model"], request.body["max_tokens"]) == ("claude-haiku-5-5", 2048)
    assert request.body["messages"][0]["content"].endswith(f"\nText:\n{text}")

    assert [hit["key"] for hit in server.recall("mill and flour", "mill")] == [key]
    [hit] = server.recall("rye flour", "mill", namespaces=["preference"])
    assert (hit["trust"], hit["score"] / hit["similarity"]) == ("candidate", pytest.approx(0.45, abs=0.001))


def test_a_repeated_fact_keeps_its_first_source(server, api):
    api.script += [saying('```json\n[{"text": "Bees dance.", "kind": "fact"}]\n```')] * 2
    keys = [remember(server, text, "bees") for text in ("The hive is by the wall.", "Honey sells well in autumn.")]
    assert [len(facts_of(server, key)) for key in keys] == [1, 0]


def test_some_writes_cost_no_call(server, api):
    keys = [
        remember(server, "Forced in.", "free", force=True),
        remember(server, "Kept as it came.", "free", mode="raw"),
        remember(server, "Already a piece of knowledge.", "free", namespace="knowledge"),
    ]
    assert ([facts_of(server, key) for key in keys], api.requests) == ([{}] * 3, [])


TROUBLES = {
    "two failures are retried": ([RATE_LIMITED, BROKEN], 3, 1),
    "a third is not": ([BROKEN, RATE_LIMITED, BROKEN], 3, 0),
    "a bad key": ([error(401, "authentication_error")], 1, 0),
    "a redirect": ([Reply(b"", 302, {"Location": "/elsewhere"})], 1, 0),
    **{name: ([reply], 1, 0) for name, reply in GARBAGE.items()},
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_job_that_fails_is_dropped_silently(server, api, trouble):
    replies, calls, facts = TROUBLES[trouble]
    api.script += replies
    key = remember(server, f"The test is called {trouble}.", trouble)
    assert (len(facts_of(server, key)), len(api.requests)) == (facts, calls)


def test_a_job_under_way_is_pending_and_goes_with_its_source(server, api):
    api.awake.clear()
    key = remember(server, "The weir is cleared in May.", "weir")
    eventually(lambda: api.requests)
    assert server.call("queue_status") == {"pending": 1}
    server.call("forget", key_or_query=key, confirm=True)
    api.awake.set()
    assert facts_of(server, key) == {}


@pytest.mark.slow
@pytest.mark.ci
def test_a_locked_database_costs_no_second_call(server, api):
    api.awake.clear()
    key = remember(server, "The lock gates are tarred in June.", "lock")
    eventually(lambda: api.requests)
    with closing(sqlite3.connect(server.env["OMNIMEM_DB"])) as rival:
        rival.execute("BEGIN IMMEDIATE")
        api.awake.set()
        assert any("database is locked" in line for line in server.process.stderr)
    assert (len(facts_of(server, key)), len(api.requests)) == (1, 1)


def test_only_a_pair_that_the_model_confirms_is_linked(server, api):
    texts = ("Always oil the gate hinges.", "Never oil the gate hinges in winter.", "The cat sleeps in the barn.")
    key, *_ = [server.remember(text, "gate") for text in texts]

    def scan():
        return server.call("check_contradictions", project_filter="gate", use_api=True)["contradictions"]

    api.script += [saying('{"is_contradiction": "true"}'), saying("Who knows?")]
    assert (scan(), scan(), server.call("explain_memory", key=key)["trust"]) == ([], [], "accepted")
    [pair] = scan()
    assert (pair["method"], pair["confidence"], pair["explanation"]) == ("api_confirmed", 0.9, "They differ.")
    assert server.call("explain_memory", key=key)["trust"] == "disputed"
    assert len(api.requests) == 3  # never about the cat


def test_a_batch_is_one_job_and_is_on_disk_until_it_ends(server, api, tmp_path):
    api.awake.clear()
    document = server.call("remember_document", content="Owls hunt at dusk.\n\nThe quarry shut long ago.")
    eventually(lambda: api.requests)
    with (
        closing(sqlite3.connect(server.env["OMNIMEM_DB"])) as live,
        closing(sqlite3.connect(tmp_path / "omnimem.db")) as copy,
    ):
        live.backup(copy)
    api.awake.set()
    with Reference(tmp_path, **api.env, TRUST_ENRICHMENT="accepted") as successor:
        facts = facts_of(successor, document["keys"][0]).values()
    assert [(fact["source_doc_id"], fact["trust"]) for fact in facts] == [(document["doc_id"], "accepted")] * 2
    assert len(api.requests) == 2  # one from each server
