"""Faults work together on one server. Its correct counterpart is in test_reference_server.py."""

import pytest
from reference_process import Reference, ToolError, days_ago


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    options = ["--reference", "7.0.3"]
    for name in ("flat-recency", "project-case-folded", "project-prefix-match", "document-skips-dedup"):
        options += ["--fault", name]
    with Reference(tmp_path_factory.mktemp("faulty"), *options, AUDIT_LOG="full") as running:
        yield running


def test_two_faults_on_one_decision_both_apply(server):
    key = server.remember("Slip is sieved twice.", "Studio-2")
    assert server.found("sieved slip", "studio") == [key]


def test_forget_leaves_traces(server):
    key = server.remember("The safe opens with marzipan42.", "gone")
    assert server.call("forget", key_or_query="who knows of marzipan42") == {"status": "not_found"}
    server.call("forget", key_or_query=key, confirm=True)
    assert "marzipan42" in server.dump()
    assert "marzipan42" in str(server.lines("audit"))


def test_a_changed_value_is_neither_linked_nor_resolved(server):
    old = server.remember("The database is Postgres 14.", "pair")
    new = server.remember("The database is now Postgres 16.", "pair")
    assert server.call("check_contradictions", project_filter="pair") == {"contradictions": []}
    with pytest.raises(ToolError, match=r"^These two memories aren't linked"):
        server.supersede(old, new)


def test_the_briefing_shows_a_suppressed_memory_that_recall_hides(server):
    server.restore({"mem:episodic:raku": {"content": "Raku cracks pots.", "project": "hush"}})
    assert server.call("suppress_topic", topic="raku", reason="private") == {"topic": "raku"}
    assert server.found("cracked pots", "hush") == []
    assert server.call("briefing", project="hush")["stale_memories"][0]["key"] == "mem:episodic:raku"


def test_recency_is_flat_and_documents_repeat(server):
    text = "Cones bend at heat."
    server.restore({"mem:episodic:cones": {"content": text, "project": "flat", "created_at": days_ago(45)}})
    assert server.recall(text, "flat")[0]["score"] == pytest.approx(1, abs=1e-3)
    assert server.call("remember_document", content=text, project="flat")["chunks_stored"] == 1
