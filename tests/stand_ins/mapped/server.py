"""A small memory server in the dialects that real ones speak: `server.py DIALECT [PORT]`.

Its store is a file in its working folder. BUG plants a fault.
"""

import json
import os
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote

BUG = os.environ.get("BUG")
FILE = Path(os.environ.get("STORE", "store.json"))
LOCK = threading.RLock()
STATE = json.loads(FILE.read_text()) if FILE.exists() else {"next": {}, "rows": [], "made": [], "home": str(Path.cwd())}


def save():
    Path(f"{FILE}.new").write_text(json.dumps(STATE if BUG == "absolute" else STATE | {"home": None}))
    Path(f"{FILE}.new").replace(FILE)


def add(scope, text, name=None, **more):
    """Without a name, each scope numbers its own memories from 1."""
    STATE["next"][scope] = number = STATE["next"].get(scope, 0) + 1
    STATE["rows"].append(row := {"scope": scope, "id": name or number, "text": text, "at": time.time(), **more})
    save()
    return row


def within(scope):
    return [row for row in STATE["rows"] if row["scope"] == scope]


def one(scope, name):
    return next((row for row in within(scope) if row["id"] == name), None)


def remove(rows):
    for row in rows:
        if BUG == "undead":
            STATE.setdefault("undead", []).append(row)
        STATE["rows"].remove(row)
    save()


def search(scope, query, k):
    def score(row):
        indexed = row["was"] if BUG == "late-index" and row.get("edited", 0) > time.time() - 0.3 else row["text"]
        ours, theirs = (set(re.findall(r"\w+", each.lower())) for each in (query, indexed))
        return 2 if query == row["text"] else len(ours & theirs) / (len(ours | theirs) or 1)

    held = sorted(STATE["rows"], key=score)[-k:] if BUG == "filters-last" else STATE["rows"]
    rows = [row for row in held + STATE.get("undead", []) if BUG == "leak" or row["scope"] == scope]
    rows = [row | {"score": score(row)} for row in rows if BUG != "late" or row["at"] < time.time() - 0.3]
    return sorted((row for row in rows if row["score"]), key=lambda row: -row["score"])[
        : min(k, 10) if BUG == "cap" else k
    ]


class Failed(Exception):
    pass


def in_json(tool, project, content=None, id=None, query=None, limit=None, offset=0, meta=None):
    project = project.lower().replace("_", "-") if BUG == "slugs" else project
    row = one(project, id)
    if tool == "add":
        return {"success": True, "note": add(project, content, meta=meta)}
    if tool == "search":
        if BUG == "outage":
            return {"results": [], "error": "the index is down"}
        return {"query": query, "results": search(project, query, limit + offset)[offset:]}
    if tool == "list":  # it gives previews, and at most 40
        rows = within(project)[0 if BUG == "one-page" else offset :][: min(limit, 40)]
        return {"notes": [each | {"text": each["text"][:200]} for each in rows]}
    if tool == "wipe":
        remove(within(project))
    elif not row:
        return {"success": False, "error": f"no such note: {id!r}"}
    elif tool == "edit":
        row |= {"text": content} | ({"was": row["text"], "edited": time.time()} if BUG == "late-index" else {})
        save()
    elif tool == "delete":
        remove([row])
    return {"success": True, "note": row}


def in_columns(tool, collection, documents=(), ids=(), query=None, n=None):
    if tool == "create":
        if collection in STATE["made"]:
            raise Failed(f"Collection {collection} already exists")
        STATE["made"].append(collection)
        save()
        return "Created"
    if collection not in STATE["made"]:
        raise Failed(f"Collection {collection} does not exist")
    if tool == "add":
        return (
            f"Added {len([add(collection, text, name) for text, name in zip(documents, ids, strict=True)])} documents"
        )
    if tool == "delete":
        remove([row for row in within(collection) if row["id"] in ids])
        return "Deleted"
    if tool == "count":
        return f"There are {len(within(collection))} documents"
    if tool == "get":
        rows = [row for row in within(collection) if row["id"] in ids]
        return {"ids": [row["id"] for row in rows], "documents": [row["text"] for row in rows]}
    rows = search(collection, query, n)
    columns = {"ids": "id", "documents": "text"}
    return {name: [[row[each] for row in rows]] for name, each in columns.items()} | {
        "distances": [[2 - row["score"] for row in rows]]
    }


def in_prose(tool, payload=None, query=None, name=None):
    """It has no scopes, its writes give no id, and its export is a file."""
    if tool == "store":
        add("", json.loads(payload)["text"], f"m-{len(STATE['rows'])}-{time.time_ns()}")
        return "Stored."
    if tool == "drop":
        remove([row] if (row := one("", name)) else [])
        return "Dropped." if row else "Error: no such memory"
    if tool == "export":
        Path("export.json").write_text(json.dumps(STATE["rows"]))
        return "Exported."
    if BUG == "outage":
        return "Error: the index is down"
    rows = search("", query, 1000)
    return (
        "\n".join([f"Results for {query}:", *(f"<m id={row['id']}>{row['text']}</m>" for row in rows)])
        if rows
        else "Nothing found."
    )


TOOLS = {
    "json": (in_json, "add search get list edit delete wipe"),
    "columns": (in_columns, "create add query get count"),
    "prose": (in_prose, "store find drop export"),
}


def answer(message, dialect, **given):
    call, names = TOOLS[dialect]
    if message["method"] == "initialize":
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {}}}
    if message["method"] == "tools/list":
        return {"result": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names.split()]}}
    if message["method"] != "tools/call":
        return {"error": {"code": -32601, "message": "Method not found"}}
    if len(message["params"]["arguments"].get("content") or "") > 5000:
        return {"error": {"code": -32602, "message": "content is too long"}}
    try:
        with LOCK:
            said, failed = call(message["params"]["name"], **message["params"]["arguments"], **given), False
    except Failed as error:
        said, failed = str(error), True
    text = said if isinstance(said, str) else json.dumps(said)
    return {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        path, _, query = self.path.partition("?")
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        with LOCK:
            status, reply = self.route([unquote(each) for each in path[1:].split("/")], dict(parse_qsl(query)), body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_DELETE = serve

    def route(self, path, query, body):
        if self.headers["Authorization"] != f"Bearer {os.environ['KEY']}":
            return 401, {"detail": "who are you?"}
        match self.command, path:
            case "POST", ["mcp", scope]:
                reply = answer(body, "json", project=scope) if "id" in body else {}
                return 200, {"jsonrpc": "2.0", "id": body.get("id"), **reply}
            case "POST", ["users", scope, "notes"]:
                STATE["asked"] = 0
                return 202, {"id": add(scope, body["text"])["id"], "job": "j1"}
            case "GET", ["jobs", "j1"]:
                STATE["asked"] += 1
                return 200, {"state": "done" if STATE["asked"] > 1 or BUG != "slow" else "queued"}
            case "GET", ["users", scope, "search"]:
                return 200, search(scope, query.get("q", ""), int(query["k"]))
            case "GET", ["users", scope, "notes"]:
                start = int(query.get("after", 0))
                rows = within(scope)[start : start + 30]
                return 200, {"items": rows, "next": start + 30 if len(rows) == 30 else None}
            case method, ["users", scope, "notes", name] if row := one(scope, int(name) if name.isdigit() else name):
                remove([row] if method == "DELETE" else [])
                return 200, row
        return 404, {"detail": "not found"}

    def log_message(self, *_):
        pass


if sys.argv[1] == "http":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
print("Notes server 1.0, at your service", flush=True)
for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer(message, sys.argv[1])}), flush=True)
sys.exit(3)
