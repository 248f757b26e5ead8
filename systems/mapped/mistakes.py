"""Reads a mapping file, and names every mistake in it with its line.

The checks here look at the YAML itself, so that they also run on a file whose shape is wrong elsewhere.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from omh_lib.api import UsageError, suggestion
from omh_lib.common import yaml_files, yaml_shapes
from omh_lib.common.secrets import redact
from omh_lib.common.text import plural
from omh_lib.common.yaml_files import Node

from .driver import MappedDriver
from .format import MappingFile, words
from .launch import PLACES, is_script
from .templates import AS_JSON, names

Mistakes = Iterator[UsageError]

# For each operation, its placeholders. It has to use those before the bar.
_PLACEHOLDERS = {
    "remember": "text | scope id metadata",
    "recall": "query | scope k offset",
    "get": "id | scope",
    "update": "id text | scope",
    "forget": "id | scope",
    "list": "| scope limit offset page cursor",
    "count": "| scope",
    "create_scope": "scope |",
    "forget_scope": "scope |",
    "load": "| scope items ids texts id text",
    "history": "id | scope",
    "maintain": "| scope",
    "settle": "| scope",
    "traces": "| scope",
}
_READS = ("recall", "get", "list", "count", "history", "traces")
_ALL_PLACEHOLDERS = {*PLACES, *" ".join(_PLACEHOLDERS.values()).split()}
_SENT = ("arguments", "request", "body", "headers", "each", "file")
_FETCHERS = ("npx", "uvx", "pipx", "bunx", "pnpx")
_SECRET_NAME = re.compile(r"key|token|secret|passw|authorization|credential", re.IGNORECASE)
_SECRET_VALUE = re.compile(r"(?=[\w+/=.~-]*\d)[\w+/=.~-]{16,}")
_JSON_SOURCE = re.compile(r'\s*(\{\s*"|\[\s*["{]).*[\]}]\s*', re.DOTALL)
# An address other than the instance's own, or an absolute path. Either may be a store that is in use.
_OUTSIDE = re.compile(
    r"\w+://(?!/|\{|(127\.0\.0\.1|localhost):\{port\})\S+|\b(localhost|127\.0\.0\.1):\d+"
    r"|(^|(?<=[=:]))/+(?![{/]|(mcp|sse|api|v\d|dev/null)\b)[^\s:]+$"
)


def load(path: Path, text: str) -> MappingFile:
    """Raises one UsageError for all of the file's mistakes."""
    root = yaml_files.parse(path, text)
    mapping, mistakes = yaml_shapes.parse_all(root, MappingFile)
    mistakes += _checked(root) if isinstance(root.value, dict) else ()
    # A draft marks what is left to fill in. The rest of that part is known to be unfinished.
    for part in (each for each in root.walk() if _text(_keys(each).get("TODO"))):
        todo = part.entries["TODO"]
        within = tuple(f": {part.key}{end}" for end in ":.") if part.key else (": TODO:",)
        mistakes = [each for each in mistakes if not any(mark in str(each) for mark in within)]
        mistakes.append(todo.refusal(f"{todo.value} Then remove this key."))
    for number, line in enumerate(text.splitlines(), 1):
        if redact(line) != line:
            mistakes.append(_secret(Node(path, number, "")))
    if mapping and not mistakes:
        return mapping
    lines = sorted(dict.fromkeys(map(str, mistakes)), key=lambda each: int(re.findall(r", line (\d+): ", each)[0]))
    raise UsageError("\n".join([f"{path} has {plural(len(lines), 'mistake')}.", *lines] if lines[1:] else lines))


def _keys(node: Node | None) -> dict[str, Node]:
    found = node.value if node and isinstance(node.value, dict) else {}
    return {name: each for name, each in found.items() if each.value is not None}


def _list(node: Node | None) -> list[Node]:
    return node.value if node and isinstance(node.value, list) else []


def _text(node: Node | None) -> str:
    return node.value if node and isinstance(node.value, str) else ""


def _placeholders(*nodes: Node | None) -> Iterator[tuple[str, Node]]:
    for node in (each for root in nodes if root for each in root.walk()):
        texts = [node.value] if isinstance(node.value, str) else [*node.value] if isinstance(node.value, dict) else []
        yield from ((name, node) for name in names(texts))


def _steps(operation: Node) -> list[Node]:
    keys = _keys(operation)
    return [each for each in (*_list(keys.get("before")), operation, *_list(keys.get("after"))) if _keys(each)]


def _checked(root: Node) -> Mistakes:
    top = _keys(root)
    start, settings = _keys(top.get("start")), _keys(top.get("settings"))
    constants = [*PLACES, *settings]
    for name in settings.keys() & _ALL_PLACEHOLDERS:
        yield settings[name].refusal("omh has a placeholder of this name. Choose another.")
    operations = [(name, top[name]) for name in _PLACEHOLDERS if _keys(top.get(name)) and name != "traces"]
    operations += [("traces", each) for each in _keys(top.get("traces")).values()]
    for name, search in _keys(top.get("searches")).items():
        operations.append(("recall", search))
        if hasattr(MappedDriver, name) or name in ("mapping", "connection"):
            yield search.refusal("omh uses this name itself. Choose another, such as hybrid.")
    used = {}
    for name, operation in operations:
        sent = [_keys(step).get(key) for step in _steps(operation) for key in _SENT]
        endpoint = start.get("mcp") if any("tool" in _keys(step) for step in _steps(operation)) else None
        used[operation.key] = {each for each, _ in _placeholders(*sent, endpoint)}
        yield from _operation(name, operation, used[operation.key], constants)
    yield from _across(top, used)
    yield from _install(top)
    yield from _script(top)
    if start:
        steps = [_keys(step) for _, operation in operations for step in _steps(operation)]
        yield from _start(top["start"], _keys(top.get("model")).get("env"), constants)
        yield from _transport(top["start"], steps)


def _unknown(found: Iterator[tuple[str, Node]], known: Collection[str]) -> Mistakes:
    for name, node in found:
        if name not in known:
            yield node.refusal(
                f"There is no placeholder {{{name}}} here.{suggestion(name, known)} There are: {', '.join(known)}. "
                f"For those very characters, write {{{{{name}}}}}."
            )


def _operation(name: str, operation: Node, used: set[str], constants: list[str]) -> Mistakes:
    required, optional = (each.split() for each in _PLACEHOLDERS[name].split("|"))
    known, unquoted = [*required, *optional, *constants], set()
    for step in _steps(operation):
        keys = _keys(step)
        yield from _step(name, step, reads=step is operation and (name in _READS or "id" in keys or "pattern" in keys))
        for key in (key for key in _SENT if key in keys):
            within = [each for each in known if name != "load" or (each in ("id", "text")) == (key == "each")]
            yield from _unknown(_placeholders(keys[key]), ["id", "text", "scope"] if key == "each" else within)
            for node in keys[key].walk():
                if (meant := _lone_key(node)) in known:
                    unquoted.add(meant)
                    yield node.refusal(f'YAML reads this as an object. Put it in quotes: "{{{meant}}}".')
                elif _JSON_SOURCE.fullmatch(_text(node)) and [*names(node.value)]:
                    yield node.refusal(
                        f"A quote in the value would break this JSON. Write it as YAML, under {AS_JSON}."
                    )
        known += _keys(keys.get("keep"))
    for each in required:
        if each not in used | unquoted:
            yield operation.refusal(f'It never sends "{{{each}}}". Put that among its arguments.')
    yield from _fields(name, operation, used)


def _lone_key(node: Node) -> str | None:
    """The name in `{name}` without quotes, which YAML reads as an object of one key with no value."""
    return next(iter(node.value)) if isinstance(node.value, dict) and len(node.value) == 1 and not _keys(node) else None


def _step(name: str, step: Node, *, reads: bool) -> Mistakes:
    keys = _keys(step)
    if ("tool" in keys) == ("request" in keys):
        yield step.refusal("Give either `tool`, for MCP, or `request`, for REST.")
    elif "tool" in keys:
        yield from (keys[key].refusal("A tool takes `arguments`.") for key in ("body", "headers") if key in keys)
    elif "arguments" in keys:
        yield keys["arguments"].refusal("A request takes `body`, or a query string after its path.")
    rules = [(rule, _keys(rule)) for rule in _list(keys.get("replies"))]
    for rule, given in rules:
        kind = _text(given.get("is"))
        if kind and not given.keys() - {"is"}:
            yield rule.refusal("This rule fits every reply. Give it `status`, `error`, `path` or `matches`.")
        if "status" in given and "tool" in keys:
            yield given["status"].refusal("A tool's reply has no status. Use `error: true`.")
        if name in _READS and kind in ("refused", "duplicate"):
            yield rule.refusal("A read is ok, empty, not-found, pending or an error. Choose one of those.")
        if name in ("remember", "update", "load") and kind == "empty":
            yield rule.refusal("A write can't be empty. Choose refused, duplicate or not-found.")
    # Otherwise a failure that is told in prose would pass for a success.
    if not (reads or "keep" in keys or any(_text(given.get("is")) == "ok" for _, given in rules)):
        yield step.refusal(
            "Nothing says what a success looks like. Add a rule, such as `replies: [{is: ok, path: success}]`."
        )


def _groups(keys: dict[str, Node]) -> Collection[str]:
    with suppress(re.error, RecursionError, OverflowError):
        return re.compile(_text(keys.get("pattern"))).groupindex
    return ("id", "text", "total")  # the pattern's own mistake is named


def _fields(name: str, operation: Node, used: set[str]) -> Mistakes:
    keys = _keys(operation)
    wanted = {"remember": {"id"}, "update": {"id"}, "count": {"total"}}.get(name, {"id", "text"})
    by_path = name in _READS and (wanted - {"total"}) & keys.keys()
    if "pattern" in keys and not (by_path or wanted & {*_groups(keys)}):
        yield keys["pattern"].refusal(f"It needs a named group, such as (?P<{max(wanted)}>...).")
    if "score" in keys and "distance" in keys:
        yield keys["distance"].refusal("There is a `score` too. Keep one.")
    if name == "list" and ("cursor" in keys) != ("cursor" in used):
        yield operation.refusal("Paging by cursor takes both `cursor`, to read it, and {cursor}, to send it.")
    if name == "load" and (not used & {"items", "texts"} or ("items" in used) != ("each" in keys)):
        yield operation.refusal('Send "{texts}", or "{items}" with a template for one of them under `each`.')


def _across(top: dict[str, Node], used: dict[str, set[str]]) -> Mistakes:
    """The mistakes that take two operations to see."""

    def has_id(name: str) -> bool:
        return "id" in (keys := _keys(top.get(name))) or "id" in _groups(keys)

    if "remember" not in used or "recall" not in used:
        return
    for name in (name for name in used if name == "recall" or name.startswith("searches.")):
        if ("scope" in used[name]) != ("scope" in used["remember"]):
            node = top["recall"] if name == "recall" else top["searches"]
            yield node.refusal("Only one of a search and `remember` sends {scope}. Send it in both, or in neither.")
    for name in ("forget_scope", "create_scope"):
        if name in used and "scope" not in used["remember"]:
            yield top[name].refusal("`remember` sends no {scope}. Add it there, or remove this.")
    named = has_id("remember") or "id" in used["remember"]
    for name in (name for name in ("recall", "list") if name in used):
        if not has_id(name) and (named or has_id("recall")):
            yield top[name].refusal("Memories have ids, but this doesn't say where a row has its id. Add `id`.")
    if "load" in used and has_id("recall") and not (has_id("load") or used["load"] & {"id", "ids"}):
        yield top["load"].refusal("Nothing gives the memories' ids. Send {ids} or {id}, or read them with `id`.")
    if "metadata" in used["remember"] and "metadata" not in _keys(top.get("get")):
        yield top["remember"].refusal("It sends {metadata}, so `get` has to read it. Add `metadata` there.")


def _install(top: dict[str, Node]) -> Mistakes:
    if not (keys := _keys(top.get("install"))):
        return
    if ("pypi" in keys) == ("npm" in keys):
        yield top["install"].refusal("Give the package's name under either `pypi` or `npm`.")
    if ("version" in keys) == ("source" in keys):
        yield top["install"].refusal("Give either `version`, for a release, or `source`, for a working tree.")
    if "version" in top:
        yield top["version"].refusal("`install` says which version is tested. Remove this.")
    others = ("extras", "python", "sqlite_extensions") if "npm" in keys else ("scripts",)
    yield from (keys[key].refusal("This is for the other kind of package. Remove it.") for key in others if key in keys)


def _words(command: Node | None) -> list[str]:
    with suppress(ValueError):
        return words(_text(command)) if _text(command) else [_text(each) for each in _list(command)]
    return []


def _script(top: dict[str, Node]) -> Mistakes:
    for rule in map(_keys, _list(_keys(top.get("model")).get("script"))):
        with suppress(re.error, RecursionError, OverflowError):
            yield from _unknown(_placeholders(rule.get("answer")), [*re.compile(_text(rule.get("when"))).groupindex])


def _start(start: Node, with_model: Node | None, constants: list[str]) -> Mistakes:
    keys = _keys(start) | ({"model": with_model} if with_model else {})
    for key, node in keys.items():
        yield from _unknown(_placeholders(node), [*constants, "scope"] if key == "mcp" else constants)
    given = [(node, _text(node)) for key in ("env", "model") for node in _keys(keys.get(key)).values()]
    for command in (each for each in (keys.get("command"), *_list(keys.get("setup"))) if each):
        first, *rest = _words(command) or [""]
        given += [(command, word) for word in rest if not is_script(word)]
        if Path(first).name in _FETCHERS:
            yield command.refusal(
                f"{first} would fetch the package again for each instance, at any version. "
                "Name the package under `install`, and its program here."
            )
        if shell := {"|", "&&", "||", ";", ">", "2>&1", "&"} & {*rest} or re.match(r"[A-Z_]+=", first):
            remedy = "Put variables under `env`." if isinstance(shell, re.Match) else "Put it in a script."
            yield command.refusal(f"The command runs without a shell. {remedy}")
    allowed = [_text(each) for each in _list(keys.get("outside"))]
    for node, value in given:
        if (found := _OUTSIDE.search(value)) and not any(each and each in value for each in allowed):
            yield node.refusal(
                f"{redact(found[0])} is outside the instance, and omh writes and deletes memories freely. "
                "Use {data}, {port} or {postgres}. If it holds no memories, list it under `start.outside`."
            )
    for name, node in (pair for key in ("env", "model", "headers") for pair in _keys(keys.get(key)).items()):
        if _SECRET_NAME.search(name) and _SECRET_VALUE.search(_text(node)) and not [*names(node.value)]:
            yield _secret(node)


def _secret(node: Node) -> UsageError:
    return node.refusal(
        "This looks like a secret, and the file is copied into each run folder. "
        "Use {token} for a key of the instance's own, or give it as --config NAME=VALUE."
    )


def _transport(start: Node, steps: list[dict[str, Node]]) -> Mistakes:
    keys = _keys(start)
    if "mcp" in keys or any("request" in step and "tool" not in step for step in steps):
        if "port" not in {name for name, _ in _placeholders(*map(keys.get, ("command", "env", "files")))}:
            yield start.refusal("The server is never told its port. Put {port} in `command` or `env`.")
        if "mcp" not in keys and any("tool" in step and "request" not in step for step in steps):
            yield start.refusal("Tools beside REST calls go over HTTP too. Give their path as `mcp`.")
    elif steps:
        yield from (
            keys[key].refusal("This is for a server on HTTP. Add `mcp`, or remove it.")
            for key in ("ready", "headers")
            if key in keys
        )
