"""Finds the two operations that every mapping has: a write, and a search that finds what was written."""

import math
import re
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace

from omh_lib.api import RunError
from omh_systems.mapped.replies import Reply

from . import arguments, candidates, shapes
from .arguments import Filled
from .bench import AWAY, HOME, UNUSED, Bench, Keys
from .readings import Memory, naming_of, own_ids, readings

MARKER = "vorbeka"
# Each with a phrase that only it has. They are unlike, or a server might merge them.
TEXTS = {
    f"A brass lantern hangs at the harbour gate {MARKER}.": "lantern hangs",
    "Bakers sell rye loaves behind the harbour on Fridays.": "rye loaves",
    'My cousin paints every harbour she visits:\nshe calls it "slow travel" & means it.': "cousin paints",
}
_ELSEWHERE = "The glacier survey starts from the upper camp."
_LATE_SECONDS, _MOST_TRIES = 4, 8
_FILTERS = re.compile(r"(?i)filter|\bonly\b|restrict|isolat|within|limit\w* to|scoped? to|to (search|query)")


@dataclass
class Core:
    write: Filled
    search: Filled
    memories: list[Memory]
    hits: list[Reply]


class NotEmpty(RunError):
    pass


def require_empty(bench: Bench, *, written: bool = False) -> None:
    """With `written`, an earlier store was given omh's texts, which this one mustn't have."""
    remedy = "Give the server a new store in the command, with {data} for its folder or {postgres}."
    for operation in ("list", "count", "recall"):
        for filled in bench.candidates(operation):
            for query in (("rye loaves",) if written else ("the", "a")) if operation == "recall" else ("",):
                reply = bench.call(filled.step, query=query)
                if written and "Bakers sell" in reply.text:
                    raise NotEmpty(f"The server's store is outside the instance, and has omh's test texts. {remedy}")
                if not reply.is_error and shapes.holds_memories(reply):
                    done = "more " * written
                    shown = f"{filled.call.title} shows memories"
                    raise NotEmpty(f"The store is not empty, so nothing {done}was written to it: {shown}. {remedy}")


def find(bench: Bench) -> Core | None:
    """Puts `remember` and `recall` into the draft, or marks them as left to do."""
    nearest: tuple[Filled, Reply, Filled, Reply | None] | None = None
    written, pairs = False, _pairs(bench)
    for _ in range(_MOST_TRIES):
        if not (pair := next(pairs, None)):
            break
        if written:
            bench.server.start()
            require_empty(bench, written=True)
        bench.keys.pop("create_scope", None)
        write, search = pair
        first = _first_write(bench, write)
        if not (written := bench.succeeded(first.reply)):
            if call := arguments.corrected(write.call, first.reply.text):
                bench.calls[bench.calls.index(write.call)] = call
                nearest, pairs = None, _pairs(bench)
            nearest = nearest or (write, first.reply, search, None)
            continue
        memories = [first, *(store(bench, write.step, text) for text in [*TEXTS][1:])]
        core = Core(write, search, memories, _hits(bench, search, memories))
        if _read(bench, core) and _keeps_apart(bench, core):
            recall = bench.keys["recall"]
            for reply in (bench.call(recall, query="zzyzx", scope=each) for each in (HOME, UNUSED)):
                if bench.rows(recall, reply) is None:
                    bench.learn(recall, "empty", reply, *core.hits)
            return core
        nearest = nearest if nearest and nearest[3] else (write, first.reply, search, core.hits[0])
    _leave(bench, nearest)
    return None


def store(bench: Bench, write: Keys, text: str, scope: str = HOME) -> Memory:
    if "create_scope" in bench.keys and scope != HOME:
        bench.call(bench.keys["create_scope"], scope=scope)
    made = str(uuid.uuid4())
    reply = bench.call(write, text=text, scope=scope, id=made)
    return Memory(text, reply, made if made in reply.request else None)


def _pairs(bench: Bench) -> Iterator[tuple[Filled, Filled]]:
    """Writes and searches, with each argument that both have and that may be a scope, and then with none.

    It sets `bench.scope` for each pair.
    """
    writes, searches = (candidates.ranked(bench.calls, each) for each in ("remember", "recall"))
    pairs = [
        (w, s)
        for w in writes
        for s in searches
        if arguments.fill(w, "remember", None) and arguments.fill(s, "recall", None)
    ]
    for own_id in (False, True):
        for write, search in sorted(pairs, key=lambda each: writes.index(each[0]) + searches.index(each[1])):
            needed, asked = arguments.scopes_of(write), arguments.scopes_of(search)
            shared = [each for each in candidates.SCOPE_WORDS if each in needed and each in asked]
            for scope in (*sorted(shared, key=lambda each: -needed[each] - asked[each])[:3], None):
                bench.scope = scope
                first = arguments.fill(write, "remember", bench.scope, own_id=own_id)
                second = arguments.fill(search, "recall", bench.scope)
                if first and second and not (own_id and first == arguments.fill(write, "remember", bench.scope)):
                    yield first, second


def _first_write(bench: Bench, write: Filled) -> Memory:
    first = store(bench, write.step, next(iter(TEXTS)))
    for create in bench.candidates("create_scope") if bench.scope and not bench.succeeded(first.reply) else ():
        if bench.learn(create.step, "ok", made := bench.call(create.step)):
            if (again := bench.call(create.step)).text != made.text or again.is_error:
                bench.learn(create.step, "duplicate", again, made)
            bench.keys["create_scope"] = create.step
            bench.draft.comment("create_scope", "A write failed until its scope had been made.")
            return store(bench, write.step, first.text)
    return first


def _hits(bench: Bench, search: Filled, memories: list[Memory]) -> list[Reply]:
    last, started, tries = memories[-1], time.monotonic(), []

    def shows() -> bool:
        tries.append(reply := bench.call(search.step, query=TEXTS[last.text]))
        named = any(len(str(each)) > 7 and str(each) in reply.text for each in own_ids(memories, last))
        return reply.is_error or named or "every harbour" in reply.text

    bench.keys.pop("settle_seconds", None)
    if bench.soon(shows, _LATE_SECONDS) and tries[1:]:
        bench.keys["settle_seconds"] = max(5, math.ceil(4 * (time.monotonic() - started)))
        bench.draft.comment("settle_seconds", "A search right after a write missed it, and a later one found it.")
    return [bench.call(search.step, query=each) for each in ("harbour", *TEXTS.values())]


def _read(bench: Bench, core: Core) -> bool:
    for reading in readings(bench, core.hits, core.memories):
        found = reading.pop("found")
        memories = [replace(each, key=found[each.text]) for each in core.memories if each.text in found]
        if (naming := naming_of(bench, memories)) is None:
            continue
        write = core.write.step | naming
        if not (naming or bench.learn(write, "ok", *(each.reply for each in memories))):
            continue
        core.memories = memories
        bench.keys |= {"remember": write, "recall": core.search.step | reading}
        return True
    return False


def _keeps_apart(bench: Bench, core: Core) -> bool:
    """False for an argument that is no scope. One that says it filters is kept even if it doesn't: that is a leak."""
    if not bench.scope:
        return True
    name, schema = core.search.given["scope"]
    store(bench, core.write.step, _ELSEWHERE, AWAY)
    ours = bench.search("rye loaves")
    if not bench.soon(lambda: [each for each in bench.search("glacier survey", AWAY) if each not in ours]):
        return False
    if not {*ours} & {*bench.search("rye loaves", AWAY)}:
        bench.draft.comment("recall", f"`{name}` is the scope: a search in one didn't find another's memory.")
    elif _FILTERS.search(str(schema["description"])) or arguments.scopes_of(core.search.call)[bench.scope]:
        bench.draft.comment("recall", f"By its schema `{name}` is a scope, yet a search found another one's memory.")
    else:
        bench.draft.add("notes", f"The argument {name} didn't filter a search, so it isn't tested as a scope.")
        return False
    return True


def _leave(bench: Bench, nearest: tuple[Filled, Reply, Filled, Reply | None] | None) -> None:
    draft, bench.scope = bench.draft, None
    if nearest:
        write, written, search, hits = nearest
        bench.keys |= {"remember": write.step, "recall": search.step}
        bench.show("remember", written)
        if hits:
            bench.show("recall", hits)
            draft.leave(
                "recall",
                "The written texts couldn't be read from this reply. Give `rows`, `id` and `text`, or `pattern`.",
            )
        task = (
            "Say where the reply has the `id`, or add a rule for ok."
            if hits
            else "This write failed. Correct its arguments or `start`."
        )
        draft.leave("remember", task)
        return
    for key, kind in (("remember", "write"), ("recall", "search")):
        if filled := next(bench.candidates(key), None):
            bench.keys[key] = filled.step
            draft.leave(key, "This looks right, but wasn't tried. Say how its reply is read.")
        else:
            bench.keys[key] = {}
            draft.leave(key, f"The server seems to have no {kind}, which omh needs. If it has one, name it here.")
    for call in bench.calls[:60]:
        draft.comment("remember", f"It offers: {call.title}({', '.join(call.schema['properties'])})")
