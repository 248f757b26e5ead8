"""The MCP client, on real loopback sockets."""

import itertools
import json
import threading

import pytest
from stand_ins.loopback import Loopback, Reply, stalling
from stand_ins.scripted import scripted
from stand_ins.toy_omnimem import EMPTY_EVENT, STREAM, answer_to, streamed, text_result

from omh_lib.api import Indeterminate, RunError
from omh_lib.instances.clients import loopback, sse
from omh_lib.instances.clients.mcp_http import HttpTransport
from omh_lib.instances.clients.mcp_messages import ToolReply
from omh_lib.instances.clients.tool_list import Listing
from omh_lib.instances.deadline import Deadline

JSON = {"Content-Type": "application/json"}
# U+2028 ends a line for Python, but not for SSE.
TEXT = "naïve\u2028日本"
RESULT = text_result(TEXT)


@pytest.fixture
def peer():
    with scripted() as peer:
        yield peer


@pytest.fixture
def client(peer):
    return peer.client()


def test_the_handshake_and_its_headers(peer, client):
    peer.says("{}")
    client.call("health", {})
    hello, notice, call = peer.server.requests
    assert hello.body["params"]["protocolVersion"] == "2025-06-18"
    assert hello.body["params"]["capabilities"] == {}
    assert notice.body == {"jsonrpc": "2.0", "method": "notifications/initialized"}
    assert [each.headers["mcp-session-id"] for each in (hello, notice, call)] == [None, "toy", "toy"]
    assert call.headers["accept"] == "application/json, text/event-stream"
    assert call.headers["content-type"] == "application/json"
    assert call.headers["origin"] is None
    assert [each.headers["mcp-protocol-version"] for each in (hello, notice, call)] == [None, *["2025-06-18"] * 2]


FRAMINGS = {
    "json": lambda answer: Reply(answer, 200, JSON),
    "empty first event": lambda answer: Reply([EMPTY_EVENT, b"data: " + answer + b"\n\n"], 200, STREAM),
    "crlf": lambda answer: Reply(b"event: message\r\ndata: " + answer + b"\r\n\r\n", 200, STREAM),
    "no blank line at the end": lambda answer: Reply(b"data:" + answer, 200, STREAM),
    "other messages first": lambda answer: Reply(
        [
            b": keep-alive\n\n",
            b'data: {"method": "notifications/message"}\n\n',
            b'data: {"id": 999, "result": {}}\n\n',
            b"data: " + answer + b"\n\n",
        ],
        200,
        STREAM,
    ),
    "a stream that stays open": lambda answer: Reply(
        itertools.chain([b"data: " + answer + b"\n\n"], itertools.repeat(b": keep-alive\n\n")), 200, STREAM
    ),
}


@pytest.mark.parametrize("framing", FRAMINGS)
def test_the_answer_is_found(peer, client, framing):
    peer.on_call(lambda request: FRAMINGS[framing](answer_to(request, RESULT)))
    assert client.call("recall", {}) == ToolReply(TEXT, False)
    assert [(call.request, call.reply) for call in peer.sandbox.trace.calls] == [("recall {}", TEXT)]


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_events_do_not_depend_on_where_the_chunks_break(end):
    stream = f"data:\nid: 0\n\n: hello\n\ndata: {TEXT}\ndata: more\n\ndata: last\n\n".encode().replace(b"\n", end)
    for size in range(1, 12):
        chunks = [stream[at : at + size] for at in range(0, len(stream), size)]
        assert list(sse.events(chunks)) == [f"{TEXT}\nmore".encode(), b"last"]


def test_a_lost_session_is_opened_again_and_the_call_is_carried_out_once(peer, client):
    done = []

    def restarted(request):
        if request.body["method"] == "initialize":
            return Reply(answer_to(request, {}), 200, JSON | {"mcp-session-id": "second"})
        if request.headers["mcp-session-id"] != "second":
            return Reply(b"Session not found", 404)
        done.append(request.body["method"])
        return Reply(answer_to(request, RESULT), 200, JSON) if "id" in request.body else Reply(b"", 202)

    peer.server.answer = restarted
    assert client.call("remember", {}).text == TEXT
    assert done == ["notifications/initialized", "tools/call"]


def test_a_session_that_is_always_lost_is_an_error(peer, client):
    peer.on_call(lambda request: Reply(b"Session not found", 404))
    with pytest.raises(RunError, match="HTTP 404"):
        client.call("remember", {})
    assert len(peer.calls) == 2


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (lambda request: Reply(b"overloaded", 503), r"HTTP 503[\s\S]*Reply: overloaded"),
        (lambda request: Reply(b"", 307, {"Location": "/elsewhere"}), "HTTP 307"),
        (lambda request: Reply(b"<html>", 200, JSON), r"can't be read as MCP[\s\S]*Reply: <html>"),
        (lambda request: Reply(b"\xff\xfe\xfa", 200, JSON), "can't be read as MCP"),
        (lambda request: Reply(b"[" * 200_000, 200, JSON), "can't be read as MCP"),
        (lambda request: Reply(EMPTY_EVENT, 200, STREAM), "broke: its stream ended with no answer"),
        (lambda request: Reply(b"{}", 200, JSON), "holds no answer"),
        (lambda request: Reply(b"{", 200, JSON | {"Content-Length": "99"}), "connection to the server broke"),
        (lambda request: streamed(request, {"content": 5}), "not a tool result"),
        (
            lambda request: Reply(b'{"id": %d, "error": {"message": "Unknown tool"}}' % request.body["id"], 200, JSON),
            r"JSON-RPC error[\s\S]*Unknown tool",
        ),
    ],
)
def test_an_unreadable_reply_is_an_error_that_quotes_the_request(peer, client, reply, problem):
    peer.on_call(reply)
    with pytest.raises(RunError, match=problem) as caught:
        client.call("recall", {"query": "kiln"})
    assert isinstance(caught.value, Indeterminate) == ("broke" in problem)
    assert 'Request: recall {"query": "kiln"}' in str(caught.value)
    assert len(peer.calls) == len(peer.sandbox.trace.calls) == 1


def test_silence_times_out_and_the_call_is_not_sent_again(peer, client):
    over = threading.Event()
    peer.on_call(lambda request: over.wait() and Reply(b""))
    peer.sandbox.timeout = 0.2
    with pytest.raises(Indeterminate, match=r"did not answer in 0.2 s.*OMH_TIMEOUT"):
        client.call("remember", {})
    over.set()
    assert len(peer.calls) <= 1


def test_endless_keep_alives_time_out(peer, client):
    peer.on_call(lambda request: Reply(itertools.repeat(b": keep-alive\n\n"), 200, STREAM))
    peer.sandbox.timeout = 0.2
    with pytest.raises(Indeterminate, match=r"did not answer in 0.2 s"):
        client.call("recall", {})


@pytest.mark.parametrize("headers", [STREAM, JSON])
def test_an_endless_reply_is_refused_by_its_size(peer, client, monkeypatch, headers):
    monkeypatch.setattr(loopback, "LARGEST_REPLY_BYTES", 2**20)
    peer.on_call(lambda request: Reply(itertools.repeat(b"data: " * 10_000), 200, headers))
    with pytest.raises(RunError, match="longer than 1 MB") as caught:
        client.call("recall", {})
    assert len(str(caught.value)) < 2000


def test_a_proxy_in_the_environment_is_not_used(peer, monkeypatch):
    with Loopback(lambda request: Reply(b"", 502)) as proxy:
        for name in ("HTTP_PROXY", "ALL_PROXY", "NO_PROXY"):
            for spelling in (name, name.lower()):
                monkeypatch.setenv(spelling, "" if name == "NO_PROXY" else proxy.url)
        peer.says("direct")
        assert HttpTransport(peer.sandbox, "/mcp", {}).is_up("/healthz")
        assert peer.client().call("health", {}).text == "direct"
    assert proxy.requests == []


@pytest.mark.parametrize(("status", "up"), [(200, True), (404, True), (503, False)])
def test_a_server_is_up_when_its_health_path_says_so_or_does_not_exist(peer, status, up):
    peer.server.answer = lambda request: Reply(b"", status)
    assert HttpTransport(peer.sandbox, "/mcp", {}).is_up("/ready") is up
    assert [request.path for request in peer.server.requests] == ["/ready"]


def plain(request, result):
    return Reply(answer_to(request, result), 200, JSON) if "id" in request.body else Reply(b"", 202)


@pytest.mark.parametrize(
    ("result", "text"),
    [
        ({"content": [{"type": "resource", "resource": {"uri": "m://1", "text": TEXT}}]}, TEXT),
        ({"content": [], "structuredContent": {"hits": [1]}}, '{"hits": [1]}'),
        ({"structuredContent": {"hits": []}}, '{"hits": []}'),
        ({"content": [], "structuredContent": {"result": []}}, "[]"),
        ({"content": [{"type": "image", "data": ""}, {"type": "text", "text": TEXT}]}, TEXT),
        ({"content": []}, ""),
    ],
)
def test_a_result_is_read_whatever_holds_its_text(peer, client, result, text):
    peer.on_call(lambda request: plain(request, result))
    assert client.call("recall", {}) == ToolReply(text, False)


@pytest.mark.parametrize(
    "block",
    [{"type": "image", "data": "AA=="}, {"type": "resource", "resource": {"blob": "AA=="}}, {"type": "text"}],
)
def test_a_result_without_text_is_not_an_empty_one(peer, client, block):
    peer.on_call(lambda request: plain(request, {"content": [block]}))
    with pytest.raises(RunError, match="not a tool result"):
        client.call("recall", {})


def test_a_server_that_waits_for_the_response_to_its_ping_gets_it(peer, client):
    responded = threading.Event()

    def events(request):
        yield b'data: {"id": %d, "method": "ping"}\n\n' % request.body["id"]
        responded.wait()
        yield b"data: " + answer_to(request, RESULT) + b"\n\n"

    def answer(request):
        return Reply(events(request), 200, STREAM) if "method" in request.body else responded.set() or Reply(b"", 202)

    peer.server.answer = answer
    assert client.call("recall", {}).text == TEXT
    response = peer.server.requests[-1]
    assert (response.body, response.headers["mcp-session-id"]) == ({"jsonrpc": "2.0", "id": 2, "result": {}}, "toy")


def test_the_revision_that_the_server_chose_is_used_or_refused(peer):
    peer.server.answer = lambda request: plain(request, {"protocolVersion": "2025-03-26"})
    peer.client()
    assert peer.server.requests[-1].headers["mcp-protocol-version"] == "2025-03-26"
    peer.server.answer = lambda request: plain(request, {"protocolVersion": "1999-01-01"})
    with pytest.raises(RunError, match=r"(?s)doesn't speak.*1999-01-01"):
        peer.client()


@pytest.mark.parametrize("status", [200, 400])
def test_a_server_without_a_handshake_is_spoken_to_in_its_own_revision(peer, status):
    def answer(request):
        if request.headers["mcp-method"] != request.body["method"]:
            return Reply(json.dumps({"id": request.body["id"], "error": {"code": -32022}}).encode(), status, JSON)
        return plain(request, RESULT | {"supportedVersions": ["2026-07-28"]})

    peer.server.answer = answer
    assert peer.client().call("recall", {}).text == TEXT
    call = peer.server.requests[-1]
    assert (call.headers["mcp-name"], call.headers["mcp-protocol-version"]) == ("recall", "2026-07-28")
    assert call.body["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28"


def test_every_page_of_tools_is_listed_in_both_revisions(peer, client):
    def answer(request):
        if request.body["method"] == "server/discover":
            return plain(request, {"supportedVersions": ["2026-07-28"]})
        name = request.body["params"].get("cursor", "first")
        more = {"nextCursor": "second"} if name == "first" else {}
        fields = {} if request.headers["mcp-session-id"] else {"ttlMs": 5}
        return plain(request, {"tools": [{"name": name, "inputSchema": {"title": name}}], **more, **fields})

    peer.server.answer = answer
    schemas = {"first": {"title": "first"}, "second": {"title": "second"}}
    assert client.list_tools() == Listing(schemas, [{}] * 2)
    used, uncached = {"second": []}, ["the list has no valid cacheScope"] * 2
    assert client.tool_problems(used) == {"2025-06-18": [], "2026-07-28": uncached}
    peer.server.answer = lambda request: answer(request) if request.headers["mcp-session-id"] else Reply(b"", 400)
    assert client.tool_problems(used) == {"2025-06-18": []}
    peer.server.answer = lambda request: plain(request, {"tools": [{"name": "no schema"}]})
    with pytest.raises(RunError, match=r"can't read this reply.*inputSchema"):
        client.list_tools()


# What a server sends first, and then again and again.
STALLS = {
    "headers": (b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a"),
    "102": (b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
    "body": (b"HTTP/1.1 200 OK\r\n\r\n", b" "),
    "error": (b"HTTP/1.1 404 Not Found\r\nTransfer-Encoding: chunked\r\n\r\n", b"0"),
    "deaf": (b"", b""),
}


@pytest.mark.parametrize("stall", STALLS)
def test_one_deadline_covers_a_whole_call(sandbox, stall):
    sandbox.timeout, transport = 0.1, HttpTransport(sandbox, "/mcp", {})
    text = "x" * (2**23 if stall == "deaf" else 1)
    with stalling(*STALLS[stall], sandbox.port()):
        assert transport.is_up("/healthz") is (stall in ("body", "error"))
        with pytest.raises(Indeterminate, match=r"did not answer in 0.1 s"):
            transport.ask({"method": "tools/call", "params": {"text": text}}, "remember", Deadline(0.1), None)
