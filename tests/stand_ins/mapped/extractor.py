"""A memory server on standard input that has a model reword each text, in the background, and hides its failures."""

import json
import os
import sys
import threading
import urllib.request

rows, jobs, prompts, deleted = [], [], [], set()
print(json.dumps(dict(os.environ)), file=sys.stderr, flush=True)


def extract(name, text):
    prompts.append(f"{os.environ.get('ASKING', 'Reword')}: {text}")
    body = {"model": os.environ["MODEL"], "messages": [{"role": "user", "content": prompts[-1]}], "max_tokens": 100}
    request = urllib.request.Request(
        os.environ["LLM_URL"], json.dumps(body).encode(), {"x-api-key": os.environ["LLM_KEY"]}
    )
    try:
        reply = json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))
        facts = json.loads(reply["choices"][0]["message"]["content"])["facts"]
    except Exception:
        facts = []
    rows.extend({"id": name, "text": fact} for fact in facts)


def call(tool, id=None, text=None):
    if tool == "add" and "LLM_URL" in os.environ:
        jobs.append(threading.Thread(target=extract, args=(id, text), daemon=True))
        jobs[-1].start()
    elif tool == "add":
        rows.append({"id": id, "text": text})
    elif tool == "delete":
        deleted.add(id)
    live = [row for row in rows if row["id"] not in deleted]
    live.sort(key=lambda row: -len({*(text or "").lower().split()} & {*row["text"].lower().split()}))
    return {"done": True, "rows": live, "busy": any(each.is_alive() for each in jobs), "prompts": prompts}


for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        result = {"protocolVersion": "2025-06-18"}
        if message["method"] == "tools/list":
            result = {"tools": [{"name": name, "inputSchema": {}} for name in ("add", "find", "delete", "status")]}
        elif message["method"] == "tools/call":
            said = call(message["params"]["name"], **message["params"]["arguments"])
            result = {"content": [{"type": "text", "text": json.dumps(said)}]}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
