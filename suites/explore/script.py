"""Writes a failure as a standalone script: the calls that the driver made, and the test of their replies."""

import ast
import json
import re
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from omh_lib.api import Instance, Operation, PythonSystem, Wire

from . import script_model
from . import steps as s
from .player import Player
from .script_calls import LIFE, Calls
from .script_places import Places, Unscriptable, is_postgres
from .script_verdict import Test, comment


def standalone(
    instance: Instance, start: Operation, player: Player, title: str, story: Sequence[tuple[str, str]], rounds: int
) -> str:
    _require_scriptable(start, player)
    assert player.violation
    spawns = [wire for wire in start.wire if wire.kind == "spawn" and not is_postgres(wire)]
    steps, database = [turn.step for turn in player.turns], any(map(is_postgres, start.wire))
    adapter = next((wire for wire in start.wire if wire.kind == "adapter"), None)
    stops = any(isinstance(step, s.Kill) for step in steps) or (
        any(isinstance(step, s.Restart | s.Scan) for step in steps) and not s.races(steps)
    )
    places = Places(instance, spawns[-1])
    endpoint = script_model.endpoint(instance, places)
    calls = Calls(instance, player, places, child=bool(adapter) and stops)
    test = Test(player, calls).lines(player.violation, racing=s.races(steps))
    opening = ["start()", *(calls.empty_check(start) if database else ())]
    if player.violation.leak:
        opening += ["since = until = None  # places in `asked`, between which the text has no business there"]
        opening += calls.marks([start])
    set_up, parts = places.set_up(), [calls.start(start), "\n".join(opening)]
    for number, (turn, (did, _)) in enumerate(zip(player.turns, story, strict=True), 1):
        parts.append("\n".join([f"# {number}. {comment(did)[:200]}", *calls.turn(turn, number)]))
    body = "\n\n".join([*parts, "\n".join(test)])
    name = f"{getattr(instance.system, 'name', '')} {instance.profile.version}".strip()
    heading = [f"{name}: {title}.", *(f"  {n}. {did[:200]}  ->  {came}" for n, (did, came) in enumerate(story, 1))]
    embeds = bool(endpoint and endpoint["minilm"])
    return (
        Environment(loader=FileSystemLoader(Path(__file__).parent), trim_blocks=True, keep_trailing_newline=True)
        .get_template("standalone.py.jinja")
        .render(
            requirements=json.dumps(_requirements(instance, embeds=embeds)),
            heading=map(comment, heading),
            rounds=rounds,
            database=database,
            endpoint=endpoint,
            embeds=embeds,
            set_up=set_up,
            adapter=adapter and _adapter_source(adapter, body),
            child=calls.child,
            http=any(wire.kind == "connect" for wire in start.wire),
            stdio=any(wire.sent["stdio"] for wire in spawns),
            body=body,
            code=set_up + body,
        )
    )


def _require_scriptable(start: Operation, player: Player) -> None:
    operations = [each for turn in player.turns for each in turn.operations]
    if all(is_postgres(wire) for wire in start.wire if wire.kind == "spawn"):
        raise Unscriptable("the system runs inside omh, so it has no calls but its driver's")
    if not any(wire.kind in ("library", "tool", "request", "command") for wire in start.wire):
        raise Unscriptable("the driver uses a client of its own, whose calls omh can't see")
    if any(wire.kind == "connect" for each in operations if each.method not in LIFE for wire in each.wire):
        raise Unscriptable("the driver opens further sessions as it goes")
    if any(map(is_postgres, start.wire)):
        if any(isinstance(turn.step, s.Kill | s.Scan) for turn in player.turns):
            raise Unscriptable("it would have to kill Postgres or read its files, and a script only gets a database")
        if any(each.method == "start_afresh" for each in operations):
            raise Unscriptable("it would need a second empty database")


def _requirements(instance: Instance, *, embeds: bool) -> list[str]:
    own = instance.system.script_requirements() if isinstance(instance.system, PythonSystem) else []
    return list(dict.fromkeys([*own, *(script_model.MINILM_REQUIREMENTS if embeds else ())]))


def _adapter_source(adapter: Wire, body: str) -> str:
    """The adapter without the methods that nothing calls, and the embedder if it takes one."""
    files = [Path(adapter.target), *([adapter.sent] if "MiniLm(" in body else [])]
    sources = []
    for source in (file.read_text() for file in files):
        tree, lines = ast.parse(source), source.split("\n")
        methods = [each for node in tree.body if isinstance(node, ast.ClassDef) for each in node.body]
        unused: list[ast.stmt] = tree.body[:1] if ast.get_docstring(tree) else []
        unused += [each for each in tree.body if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
        unused += [
            each
            for each in methods
            if isinstance(each, ast.FunctionDef) and not each.decorator_list and each.name != "close"
            if not re.search(rf"\b(store|self)\.{each.name}\b", body + source) and not each.name.startswith("_")
        ]
        for node in unused:
            lines[node.lineno - 1 : node.end_lineno] = [""] * ((node.end_lineno or 0) - node.lineno + 1)
        sources.append(re.sub(r"\n{3,}(?=\s)", "\n\n", "\n".join(lines).strip()))
    return "\n\n\n".join(sources)
