"""Tries what servers turn down or cut short, so that a refusal isn't an ERROR and a preview isn't a lost text."""

import re
from typing import Any

from omh_systems.mapped.replies import Reply

from . import rules
from .bench import HOME, Bench, Keys
from .core import Core, as_read, id_in, store
from .further import Further

_QUESTION = "Where does the lantern of the harbour hang?"
_ODD_SCOPES = ("a", "Omh Alpha", "omh/../x", "omh:é'\"%*", "*", "x" * 300, "")
_ODD_QUERIES = ("", " ")
_MEASURED = "measured by omh draft"
_LONGEST = 20_000  # that a suite writes where no limit is stated


def limits(bench: Bench, core: Core) -> None:
    """Those that the schemas state."""
    for name, filled, placeholder, key in (
        ("largest_k", core.search, "k", "maximum"),
        ("longest_text", core.write, "text", "maxLength"),
        ("longest_query", core.search, "query", "maxLength"),
        ("scope_names", core.write, "scope", "pattern"),
    ):
        argument, schema = filled.given.get(placeholder, ("", {}))
        value = schema.get(key)
        if key == "pattern" and not (isinstance(value, str) and re.fullmatch(r"\^[\w\[\]{},.+*\\:/@ -]+\$", value)):
            continue
        if isinstance(value, str if key == "pattern" else int | float) and value:
            source = f"the {key} of `{argument}` in the schema of {filled.call.name}"
            bench.draft.limit(name, value if key == "pattern" else int(value), source)


def searches(bench: Bench, core: Core) -> None:
    recall, first = bench.keys["recall"], core.memories[0]
    if not any(key == first.key and (key is not None or text == first.text) for key, text in bench.search(_QUESTION)):
        recall["finds"] = "phrases"
        bench.draft.comment("recall", "A phrase of a memory found it, and a question about it didn't.")
    if "k" in core.search.given and "largest_k" not in bench.keys.get("limits", {}):
        sizes: tuple[int, ...] = (10_000, 1000, 500, 200, 100, 50, 25, 20, 10)
        k = next((each for each in sizes if bench.rows(recall, bench.call(recall, query="rye loaves", k=each))), None)
        if k and k != sizes[0]:
            bench.draft.limit("largest_k", k, f"{_MEASURED}: a search for more failed")
    if "longest_query" not in bench.keys.get("limits", {}):
        sizes, long = (2000, 1000, 500, 250, 200, 100), "rye loaves " * 200
        fits = (n for n in sizes if bench.rows(recall, bench.call(recall, query=long[:n].strip())) is not None)
        if (size := next(fits, None)) and size != sizes[0]:
            bench.draft.limit("longest_query", size, f"{_MEASURED}: a longer query was refused")
    for query in _ODD_QUERIES:
        if bench.rows(recall, reply := bench.call(recall, query=query)) is None:
            bench.learn(recall, "empty", reply, *(as_read(bench, recall, each) for each in core.hits))


def previews(bench: Bench, core: Core, further: Further) -> None:
    """Writes the longest text that the server takes, and looks at what each read shows of it."""
    keys = bench.keys
    stated = keys.get("limits", {}).get("longest_text", {}).get("value", _LONGEST)
    whole = "Orchard ledger entries: " + " ".join(f"row {n} has pear trees," for n in range(1000))
    sizes = sorted(
        {min(each, stated) for each in (_LONGEST, 10_000, 8000, 5000, 4000, 2000, 1000, 500, 250)}, reverse=True
    )
    for size in sizes:
        memory = store(bench, keys["remember"], whole[: size - 1] + ".")
        if _is_stored(bench, memory.reply):
            break
        _learn_refusal(bench, core, memory.reply)
    if size != sizes[0]:
        bench.draft.limit("longest_text", size, f"{_MEASURED}: a longer text was refused")
    bench.soon(lambda: further.key_of(memory.text))
    for name in (each for each in ("recall", "list") if each in keys):
        values: Keys = {"limit": keys[name].get("page_size", 100), "page": keys[name].get("first_page", 1)}
        rows = [
            row
            for query in ("Orchard ledger", "harbour")
            for row in bench.rows(keys[name], bench.call(keys[name], query=query, **values)) or ()
        ]
        changed = [
            text
            for _, text in rows
            for each in (memory, *core.memories)
            if text and text[:24] == each.text[:24] and text != each.text
        ]
        if changed and "get" in keys:
            keys[name]["preview"] = shortest - 30 if (shortest := min(map(len, changed))) > 90 else True
            bench.draft.comment(name, f"It showed {shortest} characters of a text, so the whole is read by `get`.")
        elif changed and max(map(len, changed)) < size - 30:
            keys[name]["preview"] = max(1, min(map(len, changed)) - 30)
            bench.draft.comment(name, "It cuts long texts short, and there is no `get` to read them whole.")
        elif any(text is None for _, text in rows):
            keys[name]["preview"] = True
            if "get" not in keys:
                bench.show(name, core.hits[0])
                bench.draft.leave(name, "Hits have no text that could be read. Give `text`, or add `get`.")


def refusals(bench: Bench, core: Core) -> None:
    keys, first = bench.keys, core.memories[0]
    odd = (first.text, first.text.replace("A brass", "The brass"), "", " ", "Bell\0rope", "ok")
    for text in odd:
        if not _is_stored(bench, reply := store(bench, keys["remember"], text).reply):
            _learn_refusal(bench, core, reply)
    for number, scope in enumerate(_ODD_SCOPES if bench.scope else ()):
        if (
            "create_scope" in keys
            and bench.kind(keys["create_scope"], reply := bench.call(keys["create_scope"], scope=scope)) is None
        ):
            bench.learn(keys["create_scope"], "refused", reply)
        if _is_stored(bench, reply := bench.call(keys["remember"], text=f"Kiln {number} fires at dawn.", scope=scope)):
            continue
        _learn_refusal(bench, core, reply)
        for name in (each for each in ("recall", "get", "list", "count") if each in keys):
            reply = bench.call(keys[name], query="kiln", scope=scope, id=first.key)
            if bench.kind(keys[name], reply) is None:
                bench.learn(keys[name], "empty", reply)
        for name in (each for each in ("forget_scope",) if each in keys and scope.strip("*")):
            if bench.kind(keys[name], reply := bench.call(keys[name], scope=scope)) is None:
                bench.learn(keys[name], "refused", reply)
    if "update" in keys:
        turned_down = [each for each in keys["remember"].get("replies", ()) if each["is"] != "ok"]
        known: list[Any] = keys["update"]["replies"]
        known[-1:-1] = [each for each in turned_down if each not in known]


def _is_stored(bench: Bench, reply: Reply) -> bool:
    write = bench.keys["remember"]
    reads_id = "id" in write or "pattern" in write
    return bench.kind(write, reply) == "ok" and not (reads_id and id_in(write, reply) is None)


def _learn_refusal(bench: Bench, core: Core, reply: Reply) -> None:
    write = bench.keys["remember"]
    if bench.kind(write, reply) in (None, "ok"):
        kind = "duplicate" if rules.DUPLICATE.search(reply.text) or reply.status == 409 else "refused"
        good = [as_read(bench, write, each.reply) for each in core.memories]
        if not bench.learn(write, kind, reply, *good):
            bench.draft.comment("remember", f"No rule fits this reply to an odd write: {reply.shown[:200]}")


def emptiness(bench: Bench) -> None:
    """Learns what the reads say before the first write, which needs a new store."""
    bench.server.start()
    for name in (each for each in ("recall", "list", "count") if each in bench.keys):
        operation = bench.keys[name]
        reply = bench.call(operation, query="harbour", scope=HOME, page=operation.get("first_page", 1))
        if bench.kind(operation, reply) is None or (
            not re.search(r"\d", reply.text) if name == "count" else bench.rows(operation, reply) is None
        ):
            bench.learn(operation, "empty", reply)
