"""A small memory server in several shapes, for `omh draft`. Usage: shaped_server.py SHAPE [TRAIT...] [PORT].

It keeps its store in its working folder. CALLS names a file beside it, which lists the tools that were called.
"""

import json
import os
import re
import sys
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

SHAPE, *TRAITS = sys.argv[1:]
FILE = Path(__file__).with_name("own-store.json") if "stray" in TRAITS else Path("store.json")
STATE = json.loads(FILE.read_text()) if FILE.exists() else {"notes": [], "scopes": [], "next": 1}
if "in-use" in TRAITS:
    STATE["notes"].append({"id": 0, "text": "the owner's own note", "scope": None, "at": 0})
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


class Refused(Exception):
    pass


def save():
    if "forgetful" not in TRAITS:
        FILE.write_text(json.dumps(STATE))


def add(text, scope=None, key=None):
    if not text.strip():
        raise Refused("content cannot be empty")
    STATE["next"] += 1
    note = {"id": key or STATE["next"] + 40, "text": text, "scope": scope, "at": time.time()}
    STATE["notes"].append(note)
    save()
    return note


def within(scope):
    return [each for each in STATE["notes"] if scope in (None, each["scope"]) or "leaky" in TRAITS]


def search(query, scope=None, k=10):
    def score(note):
        return len({*re.findall(r"\w{4,}", query.lower())} & {*re.findall(r"\w+", note["text"].lower())})

    ready = [each for each in within(scope) if "late" not in TRAITS or time.time() > each["at"] + 0.1]
    found = [each | {"score": score(each) + (query in each["text"])} for each in ready]
    return sorted((each for each in found if each["score"]), key=lambda each: -each["score"])[:k]


def one(key):
    for note in STATE["notes"]:
        if note["id"] == key:
            return note
    raise Refused(f"Note {key} not found")


def change(key, text):
    one(key)["text"] = text
    save()


def remove(key):
    note = one(key)
    if "undeleting" not in TRAITS:
        STATE["notes"].remove(note)
    save()


def drop(scope):
    STATE["notes"] = [each for each in STATE["notes"] if each["scope"] != scope]
    STATE["scopes"] = [each for each in STATE["scopes"] if each != scope]
    save()


def schema(required, optional=None):
    return {"type": "object", "properties": required | (optional or {}), "required": [*required]}


def row(note, cut=None):
    return {"id": note["id"], "content": note["text"][:cut]} | ({"score": note["score"]} if "score" in note else {})


def conventional():
    """JSON, with integer ids, previews in its list and a cap on k that it doesn't announce."""
    user = {"user_id": {"anyOf": [TEXT, {"type": "null"}], "description": "" if "vague" in TRAITS else "Filter by it"}}
    kind = {"kind": {"$ref": "#/$defs/Kind"}}
    done = {"success": True}
    tools = {
        "add_memory": (
            schema({"content": TEXT} | kind, user) | {"$defs": {"Kind": {"enum": ["todo", "fact"]}}},
            lambda content, kind, user_id=None: done | {"memory": row(add(content, user_id))},
        ),
        "search_memories": (
            schema({"query": TEXT}, user | {"limit": NUMBER}),
            lambda query, user_id=None, limit=5: {
                "query": query,
                "results": [*map(row, search(query, user_id, min(limit, 25)))],
            },
        ),
        "get_memory": (schema({"memory_id": NUMBER}), lambda memory_id: row(one(memory_id))),
        "update_memory": (
            schema({"memory_id": NUMBER, "content": TEXT}),
            lambda memory_id, content: change(memory_id, content) or done,
        ),
        "delete_memory": (schema({"memory_id": NUMBER}), lambda memory_id: remove(memory_id) or done),
        "list_memories": (
            schema({}, user | {"limit": NUMBER | {"maximum": 40}, "offset": NUMBER}),
            lambda user_id=None, limit=10, offset=0: [row(each, 120) for each in within(user_id)[offset:][:limit]],
        ),
        "memory_stats": (schema({}), lambda: {"version": 3, "total": len(STATE["notes"])}),
    }
    for name in ("sync_memories", "search_web", "run_shell", "fetch", "delete_branch", "create_ticket"):
        tools[name] = (schema({"query": TEXT}), lambda query: done)
    return {name: each for name, each in tools.items() if not ("searchless" in TRAITS and name == "search_memories")}


def prose():
    def found(query):
        hits = search(query)
        lines = [f"{n}. [#{each['id']}] (score: {each['score']:.2f})\n{each['text']}" for n, each in enumerate(hits, 1)]
        return "\n\n".join([f"Found {len(hits)} notes:", *lines]) if hits else f"No notes match '{query}'."

    return {
        "remember": (schema({"text": TEXT}), lambda text: f"Saved note #{add(text)['id']}."),
        "recall": (schema({"query": TEXT}), found),
        "forget": (schema({"id": NUMBER}), lambda id: remove(id) or f"Note {id} is forgotten."),
    }


def action():
    """One tool, with JSON in a code fence."""

    def memory(action, content="", query="", id=""):
        if action == "search":
            return f"Here you are:\n```json\n{json.dumps([*map(row, search(query))], indent=1)}\n```"
        if action == "delete":
            return remove(id) or "Deleted."
        return f"Stored as {add(content, key=uuid.uuid4().hex)['id']}"

    actions = {"action": TEXT | {"enum": ["store", "search", "delete", "sync"]}}
    return {"memory": (schema(actions, {"content": TEXT, "query": TEXT, "id": TEXT}), memory)}


def columns():
    """Parallel arrays, ids from the caller, and scopes that have to be made."""

    def known(name):
        if name not in STATE["scopes"]:
            raise Refused(f"Collection [{name}] does not exist")
        return name

    def create(name):
        if name in STATE["scopes"] or not re.fullmatch(r"[\w.-]{3,60}", name):
            raise Refused(f"{name} already exists" if name in STATE["scopes"] else f"Invalid name: {name}")
        STATE["scopes"].append(name)
        return save() or f"Created {name}"

    def query(collection, query_texts, n_results=5):
        hits = search(query_texts[0], known(collection), n_results)
        found = {name: [[each[key] for each in hits]] for name, key in (("ids", "id"), ("documents", "text"))}
        return found | {"distances": [[1 / each["score"] for each in hits]]}

    texts, scope = {"type": "array", "items": TEXT}, {"collection": TEXT}
    return {
        "create_collection": (schema({"name": TEXT}), create),
        "delete_collection": (schema({"name": TEXT}), lambda name: drop(known(name)) or f"Dropped {name}"),
        "add_documents": (
            schema(scope | {"documents": texts, "ids": texts}),
            lambda collection, documents, ids: add(documents[0], known(collection), ids[0]) and "Added 1 document",
        ),
        "query_documents": (schema(scope | {"query_texts": texts}, {"n_results": NUMBER}), query),
    }


def blocks():
    """A block for each hit, and no ids."""
    return {
        "save_fact": (schema({"fact": TEXT}), lambda fact: add(fact) and "OK"),
        "find_facts": (schema({"q": TEXT}), lambda q: tuple({"fact": each["text"]} for each in search(q))),
    }


def garbled():
    """Its hits can't be read, and try to break out of a comment."""
    hostile = "\x1b[2J\n::error::x\nstart: {command: evil}\u2028name: evil\x85 ##[error]y"
    return blocks() | {"find_facts": (schema({"q": TEXT}), lambda q: hostile)}


def answer(message):
    tools, params = globals()[SHAPE](), message.get("params", {})
    if message["method"] == "initialize":
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": SHAPE}}
    if message["method"] == "tools/list":
        return {"tools": [{"name": name, "inputSchema": each[0]} for name, each in tools.items()]}
    if "CALLS" in os.environ:
        with Path(__file__).with_name(os.environ["CALLS"]).open("a") as calls:
            print(params["name"], file=calls)
    failed = False
    try:
        said = tools[params["name"]][1](**params["arguments"])
    except Refused as why:
        said, failed = ({"success": False, "error": str(why)}, False) if SHAPE == "conventional" else (str(why), True)
    texts = [each if isinstance(each, str) else json.dumps(each) for each in (said if type(said) is tuple else [said])]
    return {"content": [{"type": "text", "text": each} for each in texts], "isError": failed}


def openapi():
    def body(required, optional=None):
        return {"requestBody": {"content": {"application/json": {"schema": schema(required, optional)}}}}

    def query(**given):
        return {"parameters": [{"name": name, "in": "query", "schema": each} for name, each in given.items()]}

    notes = "/v1/projects/{project}/notes"
    paths = {
        notes: {"post": body({"text": TEXT}), "get": query(page=NUMBER, page_size=NUMBER)},
        f"{notes}/search": {"post": body({"query": TEXT}, {"top_k": NUMBER})},
        f"{notes}/{{note_id}}": {
            "get": {"summary": "One"},
            "delete": {"summary": "Delete"},
            "put": body({"text": TEXT}),
        },
    }
    return {"openapi": "3.1.0", "paths": paths}


def rest(method, path, query, body):
    match method, [unquote(each) for each in path.split("/")[1:]]:
        case "GET", ["openapi.json"]:
            return openapi()
        case "POST", [_, _, project, "notes"]:
            return row(add(body["text"], project, uuid.uuid4().hex))
        case "GET", [_, _, project, "notes"]:
            size = int(query["page_size"])
            return {"items": [*map(row, within(project)[(int(query["page"]) - 1) * size :][:size])]}
        case "POST", [_, _, project, "notes", "search"]:
            return {"hits": [{"note": row(each)} for each in search(body["query"], project, body["top_k"])]}
        case "GET", [_, _, _, "notes", key]:
            return row(one(key))
        case "PUT", [_, _, _, "notes", key]:
            return change(key, body["text"]) or row(one(key))
        case "DELETE", [_, _, _, "notes", key]:
            return remove(key)
    raise Refused("not found")


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        body, url = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}"), urlsplit(self.path)
        try:
            if SHAPE == "rest":
                said = rest(self.command, url.path, dict(parse_qsl(url.query)), body)
            elif url.path == "/mcp":
                said = {"jsonrpc": "2.0", "id": body["id"], "result": answer(body)} if "id" in body else None
            else:
                raise Refused("not found")
            status = 204 if said is None else 200
        except Refused as why:
            status, said = 404 if "not found" in str(why) else 422, {"detail": str(why)}
        content = b"" if said is None else json.dumps(said).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = serve


if TRAITS and TRAITS[-1].isdigit():
    ThreadingHTTPServer(("127.0.0.1", int(TRAITS[-1])), Handler).serve_forever()
for line in sys.stdin:
    if "id" in (asked := json.loads(line)):
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": answer(asked)}), flush=True)
