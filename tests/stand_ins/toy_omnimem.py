"""Just enough of OmniMem for the smoke suite, which starts at once and misbehaves on request."""

import argparse
import json
import os
import shlex
import signal
import sys
import threading
from pathlib import Path

from .loopback import Loopback, Reply

STREAM = {"Content-Type": "text/event-stream", "mcp-session-id": "toy"}
EMPTY_EVENT = b"data: \nid: 0\nretry: 3000\n\n"


def command(*options, module="toy_omnimem"):
    """The shell text that runs a stand-in, with the script's own arguments after `options`."""
    variables = [f"PYTHONPATH={Path(__file__).parents[1]}", f"LISTED_TOOLS={json.dumps(listed_tools())}"]
    words = ["env", *variables, sys.executable, "-m", f"stand_ins.{module}", *options]
    return f'{shlex.join(map(str, words))} "$@"'


def answer_to(request, result):
    return json.dumps({"jsonrpc": "2.0", "id": request.body["id"], "result": result}, ensure_ascii=False).encode()


def streamed(request, result):
    return Reply([EMPTY_EVENT, b"data: " + answer_to(request, result) + b"\n\n"], 200, STREAM)


def text_result(text, is_error=False):
    return {"content": [{"type": "text", "text": text}], "isError": is_error}


def listed_tools():
    """`command` hands the list to the toy's process, which would take a second to import the driver."""
    if given := os.environ.get("LISTED_TOOLS"):
        return json.loads(given)
    from omh_systems.omnimem.tools import used_at

    return [
        {"name": name, "inputSchema": {"properties": {argument: {} for argument in arguments}}}
        for name, arguments in used_at("7.1.7").items()
    ]


def mcp(call):
    """A Loopback's answers, with `call(request, tool, arguments)` for the tool calls."""

    def answer(request):
        if request.path != "/mcp":
            return Reply(b"Not Found", 404)
        if request.body["method"] == "tools/call":
            return call(request, request.body["params"]["name"], request.body["params"]["arguments"])
        if request.body["method"] == "tools/list":
            return streamed(request, {"tools": listed_tools()})
        return streamed(request, {}) if "id" in request.body else Reply(b"", 202)

    return answer


class Toy:
    def __init__(self, options):
        self.options = options
        self.memories = {f"mem:episodic:old-{n}": "Someone's real memory." for n in range(options.holds)}

    def call(self, request, tool, arguments):
        print(f"INFO {tool}", file=sys.stderr)
        if tool == self.options.dies_in:
            print("panic: out of cheese", file=sys.stderr)
            os._exit(101)
        if tool == self.options.hangs_in:
            threading.Event().wait()
        if tool == self.options.babbles_in:
            return Reply(b"<html>Welcome!</html>", 200, {"Content-Type": "text/html"})
        return streamed(request, text_result(json.dumps(getattr(self, tool)(**arguments))))

    def version(self):
        return {"version": self.options.reports}

    def health(self):
        return {"database_connected": True, "records": {"episodic": len(self.memories)}}

    def remember(self, content, project):
        self.memories[key := f"mem:episodic:{len(self.memories)}"] = content
        return {"key": key}

    def recall(self, query, project_filter, top_k):
        words = set(query.strip("?").split())
        ranked = sorted(self.memories.items(), key=lambda pair: -len(words & set(pair[1].split())))
        return [{"key": key, "content": content} for key, content in ranked[:top_k]]

    def delete_project(self, project_name, confirm):
        self.memories.clear()
        return {"status": "deleted"}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--reports", default="7.0.10")
    parser.add_argument("--holds", type=int, default=0, help="memories that are there from the start")
    for trouble in ("--dies-in", "--hangs-in", "--babbles-in"):
        parser.add_argument(trouble, metavar="TOOL")
    parser.add_argument("--version", action="store_true")
    parser.add_argument("words", nargs="*")
    options = parser.parse_args()
    if options.version:
        print(f"omnimem {options.reports}")
    elif options.words == ["serve"]:
        if options.hangs_in:  # a hung server doesn't stop when it is asked to
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        Loopback(mcp(Toy(options).call), int(os.environ["MCP_PORT"])).serve_forever()


if __name__ == "__main__":
    main()
