"""The MCP client for standard input and output, against a real child process."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT

from omh_lib.api import Indeterminate, McpClient, RunError
from omh_lib.instances.clients.mcp_messages import ToolReply
from omh_systems.mcp_memory_service.driver import McpMemoryDriver


def start(sandbox, ending="0"):
    return McpClient.stdio(sandbox, [sys.executable, "-I", "-S", ROOT / "tests/stand_ins/stdio_server.py", ending])


@pytest.fixture
def client(sandbox):
    return start(sandbox)


def test_a_call_goes_there_and_back_and_is_recorded(client, sandbox):
    awkward = "two\nlines \u2028 密码 🔑" * 20_000
    assert client.call("say", {"text": awkward}) == ToolReply(awkward, False)
    assert client.call("say", {"text": "no", "failed": True}) == ToolReply("no", True)
    assert client.parsed(list[int], "say", {"text": "[1]"}) == [1]
    last = sandbox.trace.calls[-1]
    assert (last.request, last.reply) == ('say {"text": "[1]"}', "[1]")


def test_calls_from_several_threads_are_in_flight_together(client):
    texts = [str(number) for number in range(20)]
    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(lambda text: client.text("meet", {"text": text, "of": 20}), texts)) == texts


def test_the_servers_own_requests_are_answered_and_not_taken_for_replies(client):
    assert json.loads(client.text("ask-back", {"method": "ping"})) == {"jsonrpc": "2.0", "id": 2, "result": {}}
    assert json.loads(client.text("ask-back", {"method": "roots/list"}))["error"]["code"] == -32601


def test_no_error_passes_for_a_result(client):
    for tool, arguments, said in (
        ("say", {"text": "[]", "failed": True}, "The tool failed"),
        ("say", {"text": "Error: locked"}, "it is not JSON.*Reply: Error: locked"),
        ("say", {"text": '["one"]'}, "can't read this reply"),
        ("raw", {"line": '{"id": ID, "error": {"message": "no such tool"}}'}, "JSON-RPC error.*no such tool"),
        ("raw", {"line": '{"id": ID, "result": {}}'}, "not a tool result"),
        ("raw", {"line": "Listening..."}, r"answers no call.*Reply: Listening\.\.\."),
    ):
        with pytest.raises(RunError, match=f"(?s){said}") as caught:
            client.parsed(list[int], tool, arguments)
        assert not isinstance(caught.value, Indeterminate)


def test_a_kill_fails_the_call_in_flight_without_waiting_for_its_timeout(client, sandbox):
    sandbox.timeout = 9999
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.call, "hang", {})
        while "hanging" not in sandbox.log_text():
            time.sleep(0.01)
        sandbox.stop(kill=True)
        with pytest.raises(Indeterminate, match=r"(?s)has stopped.*Request: hang"):
            waiting.result(60)
    assert start(sandbox).text("say", {"text": "again"}) == "again"


def test_a_reply_that_a_death_cut_short_is_reported_as_the_death(client):
    with pytest.raises(Indeterminate, match=r"(?s)has stopped.*exited with 9"):
        client.call("raw", {"line": '{"id": ID, "res', "end": ""})


def test_a_server_that_cannot_start_says_why(sandbox):
    with pytest.raises(Indeterminate, match=r"(?s)has stopped.*Request: initialize.*no database"):
        McpClient.stdio(sandbox, ["sh", "-c", "echo no database >&2; exit 1"])


def test_a_clean_stop_ends_the_input_first_and_a_failed_one_is_an_error(client, sandbox):
    sandbox.stop()
    assert "the input ended" in sandbox.log_text()
    start(sandbox, "linger")
    sandbox.timeout, patient = 0.1, sandbox.timeout
    sandbox.stop()
    sandbox.timeout = patient
    start(sandbox, "3")
    with pytest.raises(RunError, match=r"(?s)failed when asked to stop.*exited with 3"):
        sandbox.stop()


def test_mcp_memory_services_errors_are_neither_empty_results_nor_refusals(client):
    memory = McpMemoryDriver(client)
    assert memory.remember(json.dumps({"text": "Duplicate content detected", "failed": True}), "a").duplicate
    with pytest.raises(RunError, match="Failed to generate embedding"):
        memory.remember(json.dumps({"text": "Failed to generate embedding", "failed": True}), "a")
    for reply in ("Error searching memories: locked", "Found 2 memories (mode: semantic)", ""):
        with pytest.raises(RunError, match="doesn't know"):
            memory.recall(json.dumps({"text": reply}), "a", 5)
    with pytest.raises(RunError, match=r"(?s)logged a storage error.*locked"):
        memory.recall(json.dumps({"text": "", "log": "ERROR:mcp_memory_service.storage.mixins:locked"}), "a", 5)


def test_a_blank_line_is_passed_over(client):
    assert client.text("raw", {"line": '\n \r\n{"id": ID, "result": {"structuredContent": {"a": 1}}}'}) == '{"a": 1}'


@pytest.mark.parametrize("protocol", ["2024-11-05", "2026-07-28"])
def test_tools_are_listed_and_called_in_the_servers_revision(sandbox, protocol):
    sandbox.env["PROTOCOL"] = protocol
    client = start(sandbox)
    assert (client.protocol, list(client.list_tools().schemas)) == (protocol, ["say", "raw"])
    assert client.text("say", {"text": "hello"}) == "hello"


def test_an_unknown_revision_is_refused(sandbox):
    sandbox.env["PROTOCOL"] = "1999-01-01"
    with pytest.raises(RunError, match=r"(?s)doesn't speak.*1999-01-01"):
        start(sandbox)


def test_a_server_that_has_stopped_reading_blocks_neither_a_call_nor_the_stop(client, sandbox):
    client.call("stop-reading", {})
    sandbox.timeout = 0.1
    with pytest.raises(Indeterminate, match=r"No reply in 0.1 s"):
        client.call("say", {"text": "x" * 2**20})
    sandbox.stop()
    assert not sandbox.has_server
