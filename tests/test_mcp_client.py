"""The MCP client, on real loopback sockets."""

import itertools
import json
import threading

import pytest
from stand_ins.loopback import Loopback, Reply
from stand_ins.scripted import scripted
from stand_ins.toy_omnimem import EMPTY_EVENT, STREAM, answer_to, streamed, text_result

from omh_lib.errors import RunError
from omh_lib.systems.transports import mcp_http, sse
from omh_lib.systems.transports.mcp import ToolReply
from omh_lib.systems.transports.mcp_http import McpHttpClient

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
    client = McpHttpClient(peer.sandbox)
    client.initialize()
    return client


def test_the_handshake_and_headers_are_those_of_omnimems_own_client(peer, client):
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


FRAMINGS = {
    "json": lambda answer: Reply(answer, 200, JSON),
    "empty first event": lambda answer: Reply([EMPTY_EVENT, b"data: " + answer + b"\n\n"], 200, STREAM),
    "crlf": lambda answer: Reply(b"event: message\r\ndata: " + answer + b"\r\n\r\n", 200, STREAM),
    "no blank line at the end": lambda answer: Reply(b"data:" + answer, 200, STREAM),
    "other messages first": lambda answer: Reply(
        [
            b": keep-alive\n\n",
            b'data: {"method": "notifications/message"}\n\n',
            b'data: {"id": %d, "method": "ping"}\n\n' % json.loads(answer)["id"],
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
        (lambda request: Reply(EMPTY_EVENT, 200, STREAM), "no answer"),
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
    assert 'Request: recall {"query": "kiln"}' in str(caught.value)
    assert len(peer.calls) == 1


def test_silence_times_out_and_the_call_is_not_sent_again(peer, client):
    over = threading.Event()
    peer.on_call(lambda request: over.wait() and Reply(b""))
    with pytest.raises(RunError, match=r"did not answer in 0.2 s.*OMH_TIMEOUT"):
        client.call("remember", {}, timeout=0.2)
    over.set()
    assert len(peer.calls) <= 1


def test_endless_keep_alives_time_out(peer, client):
    peer.on_call(lambda request: Reply(itertools.repeat(b": keep-alive\n\n"), 200, STREAM))
    with pytest.raises(RunError, match=r"did not answer in 0.2 s"):
        client.call("recall", {}, timeout=0.2)


@pytest.mark.parametrize("headers", [STREAM, JSON])
def test_an_endless_reply_is_refused_by_its_size(peer, client, monkeypatch, headers):
    monkeypatch.setattr(mcp_http, "LARGEST_REPLY_BYTES", 2**20)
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
        client = McpHttpClient(peer.sandbox)
        assert client.is_up()
        client.initialize()
        assert client.call("health", {}).text == "direct"
    assert proxy.requests == []


@pytest.mark.parametrize(("status", "up"), [(200, True), (404, True), (503, False)])
def test_a_server_is_up_when_healthz_says_so_or_does_not_exist(peer, client, status, up):
    peer.server.answer = lambda request: Reply(b"", status)
    assert client.is_up() is up
