"""An MCP server on standard input and output, whose tools misbehave to order. Its argument says how it ends."""

import json
import os
import sys
import time

PROTOCOL = os.environ.get("PROTOCOL", "2025-06-18")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def answer(request, text, **more):
    send(id=request["id"], result={"content": [{"type": "text", "text": text}], **more})


def call(request, tool, arguments):
    if tool == "say":
        print(arguments.get("log", ""), file=sys.stderr, flush=True)
        answer(request, arguments["text"], isError=arguments.get("failed", False))
    elif tool == "meet":  # no call is answered until all are in flight, and then the last is first
        held.append(request)
        if len(held) == arguments["of"]:
            while held:
                answer(held[-1], held.pop()["params"]["arguments"]["text"])
    elif tool == "ask-back":
        send(method="notifications/message", params={"data": "working"})
        send(id=request["id"], method=arguments["method"])
        answer(request, sys.stdin.readline())
    elif tool == "raw":
        print(arguments["line"].replace("ID", str(request["id"])), end=arguments.get("end", "\n"), flush=True)
        if arguments.get("end") == "":
            sys.exit(9)
    elif tool == "hang":
        print("hanging", file=sys.stderr, flush=True)
    elif tool == "stop-reading":
        answer(request, "stopped")
        time.sleep(600)
    else:  # the query of a search, or the content of a write, is a call of `say`
        call(request, "say", json.loads(arguments.get("query") or arguments["content"]))


held, ready = [], False
for line in sys.stdin:
    request = json.loads(line)
    assert request["jsonrpc"] == "2.0"
    if PROTOCOL == "2026-07-28" and "_meta" not in request["params"]:
        send(id=request["id"], error={"code": -32022, "message": "Unsupported protocol version"})
    elif request["method"] == "server/discover":
        send(id=request["id"], result={"supportedVersions": [PROTOCOL]})
        ready = True
    elif request["method"] == "initialize":
        send(id=request["id"], result={"protocolVersion": PROTOCOL})
    elif request["method"] == "tools/list":
        name, more = ("raw", {}) if "cursor" in request["params"] else ("say", {"nextCursor": "2"})
        send(id=request["id"], result={"tools": [{"name": name, "inputSchema": {"type": "object"}}], **more})
    elif request["method"] == "notifications/initialized":
        ready = True
    else:
        assert ready
        call(request, request["params"]["name"], request["params"]["arguments"])
print("the input ended", file=sys.stderr, flush=True)
if sys.argv[1] == "linger":
    time.sleep(600)
sys.exit(int(sys.argv[1]))
