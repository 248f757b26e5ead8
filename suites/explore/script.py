"""Writes a failure as a standalone script: the calls that the driver made, and the test of their replies."""

import ast
import json
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import indent
from typing import Any

from jinja2 import Environment

from omh_lib.api import Instance, NodeSystem, Operation, PythonSystem, Wire
from omh_lib.common.places import data_folder
from omh_lib.common.text import printable

from . import steps as s
from .checker import Fact, Violation, texts_in
from .loops import as_loops
from .player import Player, Turn
from .replies import count_in, key_in, mentions, parsed

_TEMPLATE = Path(__file__).with_name("standalone.py.jinja")
_MODEL = re.compile(r".*/models--(?P<owner>[^/]+)--(?P<name>[^/]+)/snapshots/[^/]+(?P<rest>/.*)?")
_SMALL_FILE = 10_000
_LIFE = ("start", "restart", "start_afresh", "kill", "scan")


class Unscriptable(Exception):
    """Says why."""


def standalone(
    instance: Instance, start: Operation, player: Player, title: str, story: Sequence[tuple[str, str]], rounds: int
) -> str:
    spawns = [wire for wire in start.wire if wire.kind == "spawn"]
    if not spawns:
        raise Unscriptable("the system runs inside omh, so it has no calls but its driver's")
    if not any(wire.kind in ("library", "tool", "request", "command") for wire in start.wire):
        raise Unscriptable("the driver uses a client of its own, whose calls omh can't see")
    if any(
        wire.kind == "connect"
        for turn in player.turns
        for each in turn.operations
        if each.method not in _LIFE
        for wire in each.wire
    ):
        raise Unscriptable("the driver opens further sessions as it goes")
    assert player.violation
    steps = [turn.step for turn in player.turns]
    adapter = next((wire for wire in start.wire if wire.kind == "adapter"), None)
    stops = any(isinstance(step, s.Kill) for step in steps) or (
        any(isinstance(step, s.Restart | s.Scan) for step in steps) and not s.races(steps)
    )
    writer = _Writer(instance, player, spawns[-1], child=bool(adapter) and stops)
    test = writer.test(player.violation, racing=s.races(steps))
    set_up, parts = writer.set_up(), [writer.start(start), "start()"]
    for number, (turn, (did, _)) in enumerate(zip(player.turns, story, strict=True), 1):
        parts.append("\n".join([f"# {number}. {_comment(did)[:200]}", *writer.turn(turn, number)]))
    body = "\n\n".join([*parts, "\n".join(test)])
    name = f"{getattr(instance.system, 'name', '')} {instance.profile.version}".strip()
    heading = [f"{name}: {title}.", *(f"  {n}. {did[:200]}  ->  {came}" for n, (did, came) in enumerate(story, 1))]
    return (
        Environment(trim_blocks=True, keep_trailing_newline=True)
        .from_string(_TEMPLATE.read_text())
        .render(
            requirements=json.dumps(_requirements(instance)),
            heading=map(_comment, heading),
            rounds=rounds,
            set_up=set_up,
            adapter=adapter and _adapter_source(adapter, body),
            child=writer.child,
            http=any(wire.kind == "connect" for wire in start.wire),
            stdio=any(wire.sent["stdio"] for wire in spawns),
            body=body,
            code=set_up + body,
        )
    )


def _is_output(path: Path, folder: Path) -> bool:
    return path.suffix == ".log" or path.is_relative_to(folder / "data")


def _comment(text: str) -> str:
    return " ".join(printable(text).splitlines())


def _requirements(instance: Instance) -> list[str]:
    return instance.system.script_requirements() if isinstance(instance.system, PythonSystem) else []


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


def _reply(wire: Wire) -> Any:
    return wire.reply if wire.kind == "library" else parsed(wire.reply)


def _replies(operations: Sequence[Operation]) -> list[Any]:
    return [_reply(wire) for each in operations for wire in each.wire if wire.reply is not None]


@dataclass
class _Writer:
    instance: Instance
    player: Player
    spawn: Wire
    child: bool  # a library runs in a process of its own
    _watched: set[int] = field(default_factory=set)  # the ids of the operations whose replies it tests
    _awaited: set[int] = field(default_factory=set)  # those that have to have succeeded
    _variables: dict[str, str] = field(default_factory=dict)  # where it has each key, or file, that the system gave

    def __post_init__(self) -> None:
        operations = [each for turn in self.player.turns for each in turn.operations]
        self._used = {text for each in operations for text in self._named(each.arguments)}
        self._written = {wire.sent for each in operations for wire in each.wire if wire.kind == "write"}
        self._raced = {id(each) for turn in self.player.turns if s.races([turn.step]) for each in turn.operations}
        self._unsettled = False
        self._numbers = {id(each): number for number, each in enumerate(operations, 1)}

    def _own_id(self, key: str) -> str:
        return self.instance.system.own_id(key)

    def _named(self, arguments: Sequence[object]) -> set[str]:
        """The texts in an operation's arguments, with each key as the system knows it."""
        return {
            self._own_id(text) if self.player.checker.oracle.holders(text) else text for text in texts_in(arguments)
        }

    def number(self, operation: Operation) -> int:
        return self._numbers[id(operation)]

    # The test

    def test(self, violation: Violation, *, racing: bool) -> list[str]:
        if violation.count:
            operation, least, most = violation.count
            expression = count_in(_replies([operation]), operation.result, self._seen([operation]))
            if expression is None:
                raise Unscriptable("the count isn't in the system's reply")
            # The bounds hold only for a round in which the same calls were acknowledged.
            self._awaited |= {
                id(op)
                for turn in self.player.turns
                for op in turn.operations
                if op.status == "ok" and op.method not in _LIFE
            }
            awaited = sorted(self._awaited & self._raced, key=self._numbers.__getitem__)
            needed = f" and done >= {{{', '.join(str(self._numbers[each]) for each in awaited)}}}" if awaited else ""
            lines = [
                f"count = {expression}",
                f"wrong = not {least} <= count <= {most}{needed}",
                'print("The count is", count)',
            ]
        else:
            conditions = [self._condition(fact, was_so=True) for fact in violation.facts]
            lines = [f"faults = [{' and '.join(conditions)}]"]
            # Which memory a race harms changes from round to round, so those that were right this time count too.
            if racing and len(violation.facts) == 1:
                others = self.player.others_like(violation)
                lines += as_loops([f"faults.append({self._condition(fact, was_so=wrong)})" for fact, wrong in others])
            lines.append("wrong = any(faults)")
            if len(violation.facts) == 1:
                lines.append(f'print("The reply is", str({self._seen(violation.facts[0].operations)})[:1000])')
        said = _comment(self.player.violation.problem if self.player.violation else "")
        return [*lines, f"print({f'FAULT: {said}'!r} if wrong else 'The fault did not show.')", "finish(int(wrong))"]

    def _seen(self, operations: Sequence[Operation]) -> str:
        self._watched.update(map(id, operations))
        return " + ".join(f"seen[{self.number(each)}]" for each in operations)

    def _condition(self, fact: Fact, *, was_so: bool) -> str:
        """True where the fact is as it was, or else where it isn't. It counts, since a reply may echo a query."""
        seen, times = self._seen(fact.operations), mentions(fact.text, _replies(fact.operations))
        if not fact.text:
            return f"any(isinstance(each, Exception) for each in {seen})"
        if fact.operations[0].method == "scan":
            return f"bool({seen})"
        if fact.shown and was_so and not times and fact.operations[0].status == "ok":
            raise Unscriptable("the text at fault isn't in the system's reply as it was written")
        if fact.shown == was_so:
            condition = f"mentions({fact.text!r}, {seen}) >= {max(times, 1) if was_so else times + 1}"
        else:
            condition = f"mentions({fact.text!r}, {seen}) < {times + 1 if was_so else times}"
        causes = [fact.entry.write, fact.entry.retired_by] if fact.entry else []
        for cause in (each for each in causes if each and id(each) in self._raced and each.status == "ok"):
            self._awaited.add(id(cause))
            condition += f" and {self.number(cause)} in done"
        return condition

    # The calls

    def set_up(self) -> str:
        folder, system, lines = Path(self.spawn.target), self.instance.system, []
        if isinstance(system, NodeSystem):
            packages = system.script_requirements()
            lines.append(f'NPM = CACHE + "/" + {packages[0].replace("/", "-")!r}')
            install = ["npm", "install", "--silent", "--ignore-scripts", *packages, "--prefix"]
            lines.append(f'if not Path(NPM, "node_modules").exists():\n    subprocess.check_call({install!r} + [NPM])')
            if system.pin.scripts:
                lines.append(f"    subprocess.check_call({['npm', 'rebuild', *system.pin.scripts]!r}, cwd=NPM)")
        for path in sorted(self.spawn.sent["files"]):
            place = f"Path(FOLDER, {str(path.relative_to(folder))!r})"
            if path.is_symlink():
                lines.append(f"{place}.symlink_to({self.source(str(path.readlink()))})")
            elif path.is_dir():
                lines.append(f"{place}.mkdir()")
            elif path.is_file() and path.stat().st_size < _SMALL_FILE and not _is_output(path, folder):
                lines.append(f"{place}.write_text({self.source(path.read_text(errors='replace'))})")
        # A setting that isn't known to be harmless is taken from the shell, as a secret is.
        asked = [*(system.request.config.keys() - system.known_settings), *self.spawn.sent["secrets"]]
        values = {name: self.source(value) for name, value in self.spawn.sent["env"].items() if name != "PATH"}
        values |= {"HF_HUB_CACHE": 'CACHE + "/hub"'} | {name: f"os.environ[{name!r}]" for name in asked}
        lines.append(f"CWD = {self.source(self.spawn.sent['cwd'])}")
        return "\n".join([*lines, "ENV = {", *(f"    {name!r}: {each}," for name, each in values.items()), "}"])

    def start(self, operation: Operation) -> str:
        lines, library = [], any(wire.kind == "adapter" for wire in operation.wire)
        for wire in operation.wire:
            if wire.kind == "spawn" and not library:
                argv = self._argv(wire.sent["argv"])
                lines.append(f"connect(spawn({argv}, stdio=True))" if wire.sent["stdio"] else f"spawn({argv})")
            elif wire.kind == "connect":
                lines.append(f"connect({self.source(wire.target)}, {self.source(dict(wire.sent or {}))})")
            elif wire.kind == "await":
                lines.append(
                    f"wait_for({self.source(wire.target)}, {wire.sent[0]!r}, {self.source(dict(wire.sent[1]))})"
                )
            elif wire.kind == "library" and wire.target == "open":
                settings = {name: self.source(value) for name, value in wire.sent[1].items()}
                settings |= {"minilm": f"MiniLm({settings['minilm']})"} if "minilm" in settings else {}
                given = "".join(f"    {name}={value},\n" for name, value in settings.items())
                lines += ["global store", f"store = {'Child' if self.child else 'Adapter'}(\n{given})"]
            elif wire.kind not in ("spawn", "adapter") and not wire.failed:
                lines.append(self._expression(wire, ()))
        return "def start():\n" + indent("\n".join(lines), "    ") + "\n"

    def turn(self, turn: Turn, number: int) -> list[str]:
        step, lines, settle = turn.step, [], self.instance.profile.settle_seconds
        if settle and step.reads and self._unsettled:
            lines.append(f"time.sleep({settle})")
        self._unsettled = not step.reads
        if isinstance(step, s.Wait):
            return [f"time.sleep({step.seconds})"]
        if not s.races([step]):
            return lines + self._in_turn(turn.operations, killed=isinstance(step, s.Kill))
        threads: dict[int, list[Operation]] = {}
        for operation in turn.operations:
            if operation.method not in _LIFE:
                threads.setdefault(operation.thread, []).append(operation)
        names = [f"thread_{number}_{place}" for place in range(1, len(threads) + 1)]
        for name, operations in zip(names, threads.values(), strict=True):
            # One that fails doesn't end its thread.
            blocks = ("\n".join(self._blocks(each, killed=False)) or "pass" for each in operations)
            body = as_loops([f"with suppress(Exception):\n{indent(block, '    ')}" for block in blocks])
            lines += [f"def {name}():", indent("\n".join(body), "    "), ""]
        names += [f"lambda: kill({step.after_ms:g})"] if isinstance(step, s.Kill) else []
        rest = [each for each in turn.operations if each.method == "restart"]
        return [*lines, f"together({', '.join(names)})", *self._in_turn(rest, killed=True)]

    def _in_turn(self, operations: Sequence[Operation], *, killed: bool = False) -> list[str]:
        return as_loops([block for each in operations for block in self._blocks(each, killed=killed)])

    def _blocks(self, operation: Operation, *, killed: bool) -> Iterator[str]:
        """Yields the lines for each call of an operation."""
        seen = f"seen[{self.number(operation)}]" if id(operation) in self._watched else None
        if operation.method in _LIFE:
            yield "kill()" if killed else "stop()"
            if operation.method == "start_afresh":
                yield 'shutil.rmtree(FOLDER + "/data")\nos.mkdir(FOLDER + "/data")'
            if operation.method == "scan":
                text, files = (
                    operation.arguments[0][0],
                    "(p for p in Path(FOLDER).rglob('*') if p.is_file() and not p.is_symlink())",
                )
                forms = (text.encode(), text.encode("utf-16-le"))
                yield f"{seen or '_'} = [p for p in {files} if any(form in p.read_bytes() for form in {forms!r})]"
            yield f"{seen}.append(attempt(start))" if seen and operation.error else "start()"
            return
        outcomes = operation.result if isinstance(operation.result, list) else [operation.result]
        given = (
            []
            if operation.method in self.instance.profile.searches
            else [getattr(each, "key", None) for each in outcomes]
        )
        given = [key and self._own_id(key) for key in given]
        wanted = [key for key in given if key in self._used and key not in self._named(operation.arguments)]
        for wire in operation.wire:
            expression, reply, after = self._expression(wire, operation.arguments), _reply(wire), []
            sent = json.dumps(wire.sent, default=str)
            for key in [key for key in wanted if json.dumps(key) not in sent]:
                if (place := key_in(reply, key)) is not None:
                    wanted.remove(key)
                    self._variables[key] = (
                        f"keys[{self.number(operation)}, {given.index(key)}]"
                        if len(given) > 1
                        else f"keys[{self.number(operation)}]"
                    )
                    after.append((self._variables[key], place))
            if wire.kind == "read" and wire.reply in self._written:
                self._variables[wire.reply] = f"keys[{self.number(operation)}]"
                yield f"{self._variables[wire.reply]} = {expression}"
            if wire.kind in ("read", "command") and seen:
                expression = f"parsed({expression})"
            in_race = id(operation) in self._raced
            if (
                (operation.status != "ok" and not in_race)
                or (seen and self._raced)
                or (wire.failed and operation.status == "ok")
            ):
                expression = f"attempt(lambda: {expression})"
            if len(after) == 1 and not seen:
                lines = [f"{after[0][0]} = {after[0][1].replace('REPLY', expression)}"]
            elif after:
                lines = [
                    f"reply = {expression}",
                    *(f"{name} = {place.replace('REPLY', 'reply')}" for name, place in after),
                ]
                lines += [f"{seen}.append(reply)"] if seen else []
            else:
                lines = [f"{seen}.append({expression})" if seen and wire.kind != "write" else expression]
            last = wire is operation.wire[-1] and id(operation) in self._raced and bool(self._awaited)
            yield "\n".join([*lines, *([f"done.add({self.number(operation)})"] if last else [])])

    def _expression(self, wire: Wire, arguments: Sequence[object]) -> str:
        keys = {text for text in self._named(arguments) if text in self._variables}
        match wire.kind:
            case "library":
                args, kwargs = wire.sent
                named = (f"{name}={self.source(value, keys)}" for name, value in kwargs.items())
                return f"store.{wire.target}({', '.join([*(self.source(each, keys) for each in args), *named])})"
            case "tool":
                return f"call({wire.target!r}, {self.source(dict(wire.sent), keys)})"
            case "request":
                parts = [self.source(each, keys) for each in wire.sent]
                while parts[-1] in ("[]", "{}", "None") and len(parts) > 1:
                    parts.pop()
                return f"request({wire.target!r}, {', '.join(parts)})"
            case "command":
                argv, stdin = wire.sent
                return f"run({self._argv(argv)}{f', {self.source(stdin, keys)}' if stdin else ''})"
            case "write":
                return (
                    f"Path({self.source(wire.target)}).write_text({self._variables.get(wire.sent) or repr(wire.sent)})"
                )
        return f"Path({self.source(wire.target)}).read_text()"

    def _argv(self, argv: Sequence[str]) -> str:
        first = Path(argv[0])
        ours = first.is_relative_to(data_folder()) or first.is_relative_to(sys.prefix) or first.name == "node"
        program = f"program({first.name!r})" if ours and "node_modules" not in first.parts else self.source(argv[0])
        return f"[{', '.join([program, *map(self.source, argv[1:])])}]"

    def source(self, value: object, keys: set[str] | None = None) -> str:
        """Python for a value, with variables for the keys that the system chose and for this instance's places."""
        if isinstance(value, dict):
            return f"{{{', '.join(f'{name!r}: {self.source(each, keys)}' for name, each in value.items())}}}"
        if isinstance(value, list | tuple):
            return f"[{', '.join(self.source(each, keys) for each in value)}]"
        if isinstance(value, str | int) and str(value) in (keys or ()):
            return self._variables[str(value)]
        if not isinstance(value, str):
            return repr(value)
        if model := _MODEL.fullmatch(value):
            return f"model('{model['owner']}/{model['name']}')" + (f" + {model['rest']!r}" if model["rest"] else "")
        if "/node_modules/" in value and Path(value).is_relative_to(data_folder()):
            return f"NPM + {value[value.index('/node_modules/') :]!r}"
        places = {self.spawn.target: "FOLDER"} | {
            str(port): f"PORTS[{n}]" for n, port in enumerate(self.spawn.sent["ports"])
        }
        pieces = re.split(rf"({'|'.join(rf'(?<![0-9]){re.escape(each)}(?![0-9])' for each in places)})", value)
        return " + ".join(places.get(piece) or repr(piece) for piece in pieces if piece) or "''"
