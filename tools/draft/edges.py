"""Tries what servers turn down or cut short, so that a refusal isn't an ERROR and a preview isn't a lost text."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from omh_systems.mapped.replies import Reply

from . import rules, shapes
from .bench import AWAY, HOME, Bench, Keys
from .core import Core, store
from .further import Further, total
from .readings import id_in

# The suites' questions don't repeat a memory's words letter for letter, and neither does the second of these.
_QUESTIONS = ("Where does the lantern of the harbour hang?", "Where are lanterns hanging?")
_ODD_SCOPES = ("a", "Omh Alpha", "omh/../x", "omh:é'\"%*", "*", "x" * 300, "")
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
    for question in _QUESTIONS:
        if not any(
            key == first.key and (key is not None or text == first.text) for key, text in bench.search(question)
        ):
            recall["finds"] = "phrases"
            bench.draft.comment("recall", f"A phrase of a memory found it, and this question didn't: {question}")
            break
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


def previews(bench: Bench, core: Core, further: Further) -> None:
    """Writes the longest text that the server takes, and looks at what each read shows of it."""
    keys, stated = bench.keys, bench.draft.limit_or("longest_text", _LONGEST)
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
            for query in ("Orchard ledger", "harbour", "row 70 has pear trees")
            for row in bench.rows(keys[name], bench.call(keys[name], query=query, **values)) or ()
        ]
        changed = [
            text
            for _, text in rows
            for each in (memory, *core.memories)
            if text and text[: shapes.OPENING] == each.text[: shapes.OPENING] and text != each.text
        ]
        if changed and "get" in keys:
            # A hit from the middle of the text is a chunk, and the last of those may have any length.
            chunked = any(
                text and "pear trees" in text and text[: shapes.OPENING] != memory.text[: shapes.OPENING]
                for _, text in rows
            )
            cut = not chunked and all(memory.text.startswith(each[:-20]) and len(each) > 90 for each in changed)
            keys[name]["preview"] = min(map(len, changed)) - 30 if cut else True
            bench.draft.comment(name, "It cut a text short or changed it, so the whole is read by `get`.")
        elif changed and max(map(len, changed)) < size - 30:
            keys[name]["preview"] = max(1, min(map(len, changed)) - 30)
            bench.draft.comment(name, "It cut a text short or changed it, and there is no `get` to read the whole.")
        elif any(text is None for _, text in rows):
            keys[name]["preview"] = True
            if "get" not in keys:
                bench.show(name, core.hits[0])
                bench.draft.leave(name, "Hits have no text that could be read. Give `text`, or add `get`.")


def refusals(bench: Bench, core: Core) -> None:
    keys, first = bench.keys, core.memories[0]
    for text in (first.text.replace("A brass", "The brass"), "", " ", "Bell\0rope", "ok"):
        if not _is_stored(bench, reply := store(bench, keys["remember"], text).reply):
            _learn_refusal(bench, core, reply)
    for number, scope in enumerate(_ODD_SCOPES if bench.scope else ()):
        _odd_scope(bench, core, scope, f"Kiln {number} fires at dawn.")
    if "update" in keys:
        turned_down = [each for each in keys["remember"].get("replies", ()) if each["is"] != "ok"]
        known: list[Any] = keys["update"]["replies"]
        known[-1:-1] = [each for each in turned_down if each not in known]


def _odd_scope(bench: Bench, core: Core, scope: str, text: str) -> None:
    def tried(name: str, kind: str) -> str | None:
        reply = bench.call(bench.keys[name], query="kiln", scope=scope, id=core.memories[0].key)
        if bench.kind(bench.keys[name], reply) is None:
            bench.learn(bench.keys[name], kind, reply)
        return bench.kind(bench.keys[name], reply)

    if "create_scope" not in bench.keys or tried("create_scope", "refused") in ("ok", "duplicate"):
        if _is_stored(bench, reply := bench.call(bench.keys["remember"], text=text, scope=scope)):
            return
        _learn_refusal(bench, core, reply)
    for name in ("recall", "get", "list", "count"):
        if name in bench.keys:
            tried(name, "empty")
    if "forget_scope" in bench.keys and scope.strip("*"):
        tried("forget_scope", "refused")


def duplicates(bench: Bench, core: Core, further: Further) -> None:
    """A server that says it has a text already, or answers with the same id, filters duplicates."""
    write, first = bench.keys["remember"], further.fresh()
    for scope, reach in ((HOME, "scope"), (AWAY, "store"))[: 1 + bool(bench.scope)]:
        reply = store(bench, write, first.text, scope).reply
        if not _is_stored(bench, reply):
            _learn_refusal(bench, core, reply)
        same = scope == HOME and ("id" in write or "pattern" in write) and id_in(write, reply) == first.key
        if not (same or rules.DUPLICATE.search(str(list(_said(reply)))) or bench.kind(write, reply) == "duplicate"):
            return
        bench.draft.limit("duplicate_filter", reach, f"{_MEASURED}: a repeated text wasn't stored again")


def _said(reply: Reply) -> Iterator[str]:
    """A key such as `duplicate: false` says nothing."""
    return (
        shapes.name_of(at) if each is True else each
        for at, each in shapes.leaves(reply.data)
        if each is True or isinstance(each, str)
    )


def _is_stored(bench: Bench, reply: Reply) -> bool:
    write = bench.keys["remember"]
    reads_id = "id" in write or "pattern" in write
    return bench.kind(write, reply) == "ok" and not (reads_id and id_in(write, reply) is None)


def _learn_refusal(bench: Bench, core: Core, reply: Reply) -> None:
    write = bench.keys["remember"]
    if bench.kind(write, reply) in (None, "ok"):
        kind = "duplicate" if rules.DUPLICATE.search(reply.text) or reply.status == 409 else "refused"
        good = [each.reply for each in core.memories]
        if not bench.learn(write, kind, reply, *good) and not bench.draft.comments["remember"]:
            bench.draft.comment("remember", f"No rule fits this reply to an odd write: {reply.shown[:200]}")


def emptiness(bench: Bench) -> None:
    """Learns what the reads say before the first write, which needs a new store."""
    bench.server.start()
    for name in (each for each in ("recall", "list") if each in bench.keys):
        operation = bench.keys[name]
        reply = bench.call(operation, query="harbour", page=operation.get("first_page", 1))
        if bench.rows(operation, reply) is None and not bench.learn(operation, "empty", reply):
            # This call works once something is stored, so its complaint means that nothing is, whatever its words.
            for rule in islice(rules.rules_for("refused", reply, bench.sent(reply)), 1):
                operation.setdefault("replies", []).insert(0, rule | {"is": "empty"})
    if count := bench.keys.get("count"):
        reply = bench.call(count)
        if (bench.kind(count, reply) != "ok" or total(count, reply) != 0) and not bench.learn(count, "empty", reply):
            del bench.keys["count"]
