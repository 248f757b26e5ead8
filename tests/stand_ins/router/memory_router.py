"""A stand-in for memory-attention-router's script, written from its documented behaviour.

It has the commands that the driver uses. It has no clock, so everything is fresh, and no pools or block limit, so every
active memory is a candidate. The block score and the word rules are fitted to recorded scores.
"""

# ruff: noqa: PTH120, PTH123
# It starts once for each call, and pathlib is slow to import.
import json
import os
import re
import sqlite3
import sys

FAULT = None  # tests name one bug to switch on

HERE = os.path.dirname(os.path.realpath(__file__))
KINDS = {
    "planner": ("preference", "procedure", "summary"),
    "responder": ("preference", "procedure", "summary"),
    "executor": ("preference", "procedure", "episode", "reflection"),
    "critic": ("preference", "reflection", "summary"),
}
FRIENDLY = ("supports", "extends", "similar", "derived_from")
DEFAULTS = {
    "role_scope": "global",
    "abstraction_level": 0,
    "task_id": None,
    "session_id": None,
    "details": {},
    "keywords": [],
    "tags": [],
    "importance": 0.5,
    "confidence": 0.5,
    "success_score": 0.5,
    "is_active": 1,
    "replaced_by_memory_id": None,
    "retired_reason": None,
}


class Refusal(Exception):
    pass


def need(condition, complaint):
    if not condition:
        raise Refusal(complaint)


def new_id(prefix):
    return f"{prefix}_{os.urandom(6).hex()}"


def memories(db):
    return {key: json.loads(fields) for key, fields in db.execute("SELECT id, fields FROM memories ORDER BY rowid")}


def link(db, source, target, kind, weight):
    key = new_id("edge")
    db.execute("INSERT INTO edges VALUES (?, ?, ?, ?, ?)", (key, source, target, kind, weight))
    return key


def retire(db, keys, successor, reason):
    known = memories(db)
    retired = [key for key in keys if key in known]
    changes = {"is_active": 0, "replaced_by_memory_id": successor, "retired_reason": reason}
    changes = {name: value for name, value in changes.items() if f"retiring-skips-{name}" != FAULT}
    for key in retired:
        db.execute("UPDATE memories SET fields = ? WHERE id = ?", (json.dumps(known[key] | changes), key))
    return retired, [link(db, successor, key, "contradicts", 0.95) for key in retired if successor]


def add(db, given):
    memory = DEFAULTS | {"id": new_id("mem")} | given
    for name in ("memory_type", "title", "summary"):
        memory[name] = " ".join(memory.get(name, "").split())
        need(memory[name], f"{name} is missing")
    need(any(memory["memory_type"] in kinds for kinds in KINDS.values()), "no such memory_type")
    need(not (FAULT == "edges-refused" and "edges" in given), "edges are switched off")
    key, old = memory["id"], given.get("replaces_memory_id")
    db.execute("INSERT INTO memories VALUES (?, ?)", (key, json.dumps(memory)))
    for edge in given.get("edges", []):
        link(db, key, edge["to_memory_id"], edge["edge_type"], edge.get("weight", 0.5))
    retired, edges = retire(db, [old], key, "A newer memory took its place.")
    return {"memory_id": key, "replaces_memory_id": old, "retired_memory_ids": retired, "edge_ids": edges}


def reflect(db, given):
    lists = {"Worked": "what_worked", "Failed": "what_failed", "Lessons": "lessons", "Next time": "next_time"}
    parts = {"Goal": given.get("goal"), "Outcome": given.get("outcome")}
    if FAULT != "reflection-loses-lessons":
        parts |= {label: "; ".join(given.get(name, [])) for label, name in lists.items()}

    def store(kind, role, summary, weights, edges=()):
        memory = {"memory_type": kind, "role_scope": role, "title": f"{kind.title()} for {given.get('goal')}"}
        memory |= {name: given.get(name) for name in ("task_id", "session_id")}
        memory |= dict(zip(("importance", "confidence", "success_score"), weights, strict=True))
        return add(db, memory | {"summary": summary, "abstraction_level": 2, "edges": edges})["memory_id"]

    summary = " ".join(f"{label}: {text}." for label, text in parts.items() if text)
    reply = {"reflection_memory_id": store("reflection", "critic", summary, (0.8, 0.8, 0.9))}
    steps = distinct(step for name in ("what_worked", "lessons", "next_time") for step in given.get(name, []))[:5]
    if given.get("create_procedure") and steps and FAULT != "reflection-makes-no-procedure":
        edge = {"to_memory_id": reply["reflection_memory_id"], "edge_type": "derived_from", "weight": 0.8}
        summary = f"Follow this workflow: {' | '.join(steps)}"
        reply["procedure_memory_id"] = store("procedure", "planner", summary, (0.82, 0.78, 0.85), [edge])
    return reply


def refresh(db, given):
    need(given.get("stale_memory_ids"), "stale_memory_ids is missing")
    successor, reason = given.get("replacement_memory_id"), given.get("refresh_reason")
    retired, edges = retire(db, given["stale_memory_ids"], successor, reason)
    return {"deactivated": retired, "replacement_memory_id": successor, "refresh_reason": reason, "edge_ids": edges}


def distinct(items):
    return list(dict.fromkeys(items))


def overlap(goal, *texts):
    ours, theirs = (set(distinct(re.findall(r"\w\w+", text.lower()))[:16]) for text in (goal, " ".join(texts)))
    return len(ours & theirs) / (len(ours | theirs) or 1)


def scores(db, given, role, pool):
    def same(memory, name):
        return memory[name] is not None and memory[name] == given.get(name)

    def bias(memory):  # one value for each block
        durable = memory["role_scope"] == "global" or memory["abstraction_level"] >= 2
        return 1 if same(memory, "task_id") else 0.85 if same(memory, "session_id") else 0.72 if durable else 0.5

    def fits(memory):
        return memory["role_scope"] in (role, "global")

    def pull(key, kinds, both_ends):
        return min(1, sum(w for a, b, kind, w in edges if kind in kinds and (b == key or (both_ends and a == key))))

    edges = db.execute("SELECT from_memory_id, to_memory_id, edge_type, weight FROM edges").fetchall()
    blocks = {}
    for memory in pool:
        texts = (memory["title"], memory["summary"], *memory["keywords"])
        signal = 0.24 * fits(memory) + 0.22 * overlap(given["goal"], *texts)
        blocks[bias(memory)] = max(blocks.get(bias(memory), 0), 0.3 * bias(memory) + 0.06 + signal)
    for memory in pool:
        key, texts = memory["id"], (memory["title"], memory["summary"], *memory["keywords"], *memory["tags"])
        terms = {
            "overlap": 0.18 * overlap(given["goal"], *texts),
            "role": 0.16 * fits(memory),
            "place": 0.14 * same(memory, "task_id") + 0.08 * same(memory, "session_id") + 0.06 * blocks[bias(memory)],
            "weights": 0.13 * memory["importance"] + 0.1 * memory["confidence"] + 0.08 * memory["success_score"],
            "support": 0.08 * pull(key, FRIENDLY, True),
            "contradiction": -0.04 * pull(key, ("contradicts",), FAULT == "contradiction-hurts-both"),
            "freshness": 0.06,
        }
        yield key, round(sum(value for name, value in terms.items() if f"ranking-skips-{name}" != FAULT), 6)


def route(db, given):
    role = given.get("step_role", "planner")
    need(given.get("goal", "").strip(), "goal is missing")
    need(role in KINDS and f"{role}-refused" != FAULT, "no such step_role")
    pool = {
        key: memory
        for key, memory in memories(db).items()
        if memory["memory_type"] in KINDS[role] and (memory["is_active"] or FAULT == "retired-still-routed")
    }
    if FAULT == "routes-nothing":
        pool = {}
    score = dict(scores(db, given, role, pool.values()))
    ranked = sorted(pool, key=score.get, reverse=True)
    if FAULT == "newest-wins":
        ranked = list(reversed(pool))

    def capped(name, cap, items):
        return [] if f"{name}-empty" == FAULT else distinct(items)[: cap + (f"{name}-over-cap" == FAULT)]

    def quoted(*kinds):
        for memory in map(pool.get, selected):
            if memory["memory_type"] in kinds:
                yield memory["summary"]
                yield from [] if f"{role}-loses-rules" == FAULT else memory["details"].get("hard_constraint", [])

    selected = capped("selected", 5, ranked)
    packet = {
        "goal": given["goal"],
        "step_role": role,
        "selected_memory_ids": selected,
        "hard_constraints": capped("constraints", 4, [*given.get("user_constraints", []), *quoted("preference")]),
        "relevant_facts": capped("facts", 3, quoted("summary", "episode")),
        "procedures_to_follow": capped("procedures", 3, quoted("procedure")),
        "pitfalls_to_avoid": capped("pitfalls", 3, [*given.get("recent_failures", []), *quoted("reflection")]),
        "open_questions": capped("questions", 5, given.get("unresolved_questions", [])),
    }
    debug = {"selected_memories": [{"id": key, "score": score[key]} for key in ranked[:8]]}
    return {"packet_id": new_id("pkt"), "packet": packet, "debug": debug}


def answer(db, arguments):
    match arguments:
        case ["init"]:
            return {"initialized": True}
        case ["list", *limit]:
            rows = [row for row in memories(db).values() if row["is_active"] or FAULT != "list-hides-retired"]
            return {"items": sorted(rows, key=lambda row: row["is_active"])[: int(limit[1]) if limit else 20]}
        case ["inspect", "--memory-id", key]:
            need(key in (known := memories(db)), f"{key} was not found")
            return {"memory": known[key]}
        case ["add" | "route" | "reflect" | "refresh" as command, "--input-json", text]:
            try:
                given = json.loads(text)
            except ValueError:
                given = None
            need(isinstance(given, dict), "the input is no JSON object")
            return globals()[command](db, given)
    print("usage: memory_router.py COMMAND [--input-json JSON]", file=sys.stderr)
    sys.exit(2)


def main(arguments, env):
    path = env["MAR_DB_PATH"]
    if FAULT == "ignores-MAR_DB_PATH":
        path = f"{HERE}/../default.sqlite3"
    db = sqlite3.connect(":memory:" if (FAULT, arguments) == ("init-makes-no-file", ["init"]) else path)
    try:
        with open(f"{HERE}/schema.sql") as schema:
            db.executescript(f"PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON; {schema.read()}")
        with db:
            reply = {"ok": True, **answer(db, arguments)}
    except Refusal as refusal:
        reply = {"ok": False, "error": str(refusal)}
    finally:
        db.close()
    print(json.dumps(reply))
    return int(not reply["ok"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], os.environ))
