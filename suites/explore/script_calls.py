"""Writes the calls that a driver made as lines of a standalone script."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any

from omh_lib.api import Instance, Operation, Wire

from . import steps as s
from .checker import texts_in
from .loops import as_loops
from .player import Player, Turn
from .replies import count_in, idle_in, key_in, parsed
from .script_places import Places, is_postgres

_REQUEST_DEFAULTS = (None, "[]", "None", "{}")  # of its path, query, body and headers
LIFE = ("start", "restart", "start_afresh", "kill", "scan")


def reply_of(wire: Wire) -> Any:
    return wire.reply if wire.kind == "library" else parsed(wire.reply)


def _parts(turn: Turn) -> tuple[list[Operation], list[Operation]]:
    """The wait for a queue with which it begins, if any, and its own operations."""
    waits = [each for each in turn.operations[:1] if each.method == "settle"]
    return waits, turn.operations[len(waits) :]


@dataclass
class Calls:
    instance: Instance
    player: Player
    places: Places
    child: bool  # a library runs in a process of its own
    watched: set[int] = field(default_factory=set)  # the ids of the operations whose replies are tested
    awaited: set[int] = field(default_factory=set)  # those that have to have succeeded

    def __post_init__(self) -> None:
        operations = [each for turn in self.player.turns for each in turn.operations]
        self._used = {text for each in operations for text in self._named(each.arguments)}
        self._written = {wire.sent for each in operations for wire in each.wire if wire.kind == "write"}
        self.raced = {id(each) for turn in self.player.turns if s.races([turn.step]) for each in turn.operations}
        self._unsettled = False
        self._numbers = {id(each): number for number, each in enumerate(operations, 1)}
        self._ends = [max(op.end for op in part) for turn in self.player.turns for part in _parts(turn) if part]

    def _own_id(self, key: str) -> str:
        return self.instance.system.own_id(key)

    def _named(self, arguments: Sequence[object]) -> set[str]:
        """The texts in an operation's arguments, with each key as the system knows it."""
        return {
            self._own_id(text) if self.player.checker.oracle.holders(text) else text for text in texts_in(arguments)
        }

    def number(self, operation: Operation) -> int:
        return self._numbers[id(operation)]

    def start(self, operation: Operation) -> str:
        lines, library = [], any(wire.kind == "adapter" for wire in operation.wire)
        for wire in (each for each in operation.wire if not is_postgres(each)):
            if wire.kind == "spawn" and not library:
                argv = self.places.argv(wire.sent["argv"])
                lines.append(f"connect(spawn({argv}, stdio=True))" if wire.sent["stdio"] else f"spawn({argv})")
            elif wire.kind == "connect":
                lines.append(f"connect({self.places.source(wire.target)}, {self.places.source(dict(wire.sent or {}))})")
            elif wire.kind == "await":
                address, headers = self.places.source(wire.target), self.places.source(dict(wire.sent[1]))
                lines.append(f"wait_for({address}, {wire.sent[0]!r}, {headers})")
            elif wire.kind == "library" and wire.target == "open":
                settings = {name: self.places.source(value) for name, value in wire.sent[1].items()}
                settings |= {"minilm": f"MiniLm({settings['minilm']})"} if "minilm" in settings else {}
                given = "".join(f"    {name}={value},\n" for name, value in settings.items())
                lines += ["global store", f"store = {'Child' if self.child else 'Adapter'}(\n{given})"]
            elif wire.kind not in ("spawn", "adapter") and not wire.failed:
                lines.append(self._expression(wire, ()))
        return "def start():\n" + indent("\n".join(lines), "    ") + "\n"

    def empty_check(self, start: Operation) -> list[str]:
        """Repeats the count with which a start ends, for a store that the script didn't make."""
        last = start.wire[-1]
        if last.failed or last.reply is None or not (count := count_in([reply_of(last)], 0, "[reply]")):
            return []
        return [
            f"reply = {self._expression(last, ())}",
            f"if {count.replace('[reply][-1]', 'reply')}:",
            '    raise RuntimeError("The database in DATABASE_URL holds memories. Give the script an empty one.")',
        ]

    def turn(self, turn: Turn, number: int) -> list[str]:
        waits, rest = _parts(turn)
        lines = [line for each in waits for line in (*self._settling(each), *self.marks([each]))]
        return [*lines, *self._step(Turn(turn.step, rest), number), *self.marks(rest)]

    def _settling(self, operation: Operation) -> Iterator[str]:
        """How often the driver had to ask was chance, so the script asks until it gets the like of the last reply."""
        polls = {self._expression(wire, ()): wire for wire in operation.wire if wire.reply is not None}
        for expression, wire in polls.items():
            yield f"settle(lambda: {expression}, lambda reply: {idle_in(reply_of(wire)).replace('REPLY', 'reply')})"
        yield from [] if polls else ["settle()"]

    def marks(self, operations: Sequence[Operation]) -> Iterator[str]:
        """Notes the place in the model's log, if a leak's time begins or ends after these operations."""
        leak = self.player.violation.leak if self.player.violation else None
        for name, time in {"since": leak.since, "until": leak.until}.items() if leak and operations else ():
            ended = max(each.end for each in operations)
            if ended <= time < min((end for end in self._ends if end > ended), default=math.inf):
                yield f"{name} = len(asked)"

    def _step(self, turn: Turn, number: int) -> list[str]:
        step, lines, settle = turn.step, [], self.instance.profile.settle_seconds
        if settle and step.reads and self._unsettled:
            lines.append(f"time.sleep({settle})")
        self._unsettled = not step.reads
        if isinstance(step, s.Wait):
            return [f"time.sleep({step.seconds})"]
        if isinstance(step, s.Model):
            return [f"set_mood({step.mood!r})"]
        if not s.races([step]):
            return lines + self._in_turn(turn.operations, killed=isinstance(step, s.Kill))
        threads: dict[int, list[Operation]] = {}
        for operation in turn.operations:
            if operation.method not in LIFE:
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
        seen = f"seen[{self.number(operation)}]" if id(operation) in self.watched else None
        if operation.method in LIFE:
            yield "kill()" if killed else "stop()"
            if operation.method == "start_afresh":
                yield 'shutil.rmtree(FOLDER + "/data")\nos.mkdir(FOLDER + "/data")'
            if operation.method == "scan":
                files = "(p for p in Path(FOLDER).rglob('*') if p.is_file() and not p.is_symlink())"
                forms = tuple(operation.arguments[0][0].encode(each) for each in ("utf-8", "utf-16-le"))
                yield f"{seen or '_'} = [p for p in {files} if any(form in p.read_bytes() for form in {forms!r})]"
            yield f"{seen}.append(attempt(start))" if seen and operation.error else "start()"
            return
        outcomes = operation.result if isinstance(operation.result, list) else [operation.result]
        outcomes = [] if operation.method in self.instance.profile.searches else outcomes
        given = [key and self._own_id(key) for key in (getattr(each, "key", None) for each in outcomes)]
        wanted = [key for key in given if key in self._used and key not in self._named(operation.arguments)]
        for wire in operation.wire:
            expression, reply, after = self._expression(wire, operation.arguments), reply_of(wire), []
            sent = json.dumps(wire.sent, default=str)
            for key in [key for key in wanted if json.dumps(key) not in sent]:
                if (place := key_in(reply, key)) is not None:
                    wanted.remove(key)
                    self.places.variables[key] = (
                        f"keys[{self.number(operation)}, {given.index(key)}]"
                        if len(given) > 1
                        else f"keys[{self.number(operation)}]"
                    )
                    after.append((self.places.variables[key], place))
            if wire.kind == "read" and wire.reply in self._written:
                self.places.variables[wire.reply] = f"keys[{self.number(operation)}]"
                yield f"{self.places.variables[wire.reply]} = {expression}"
            if wire.kind in ("read", "command") and seen:
                expression = f"parsed({expression})"
            in_race = id(operation) in self.raced
            if (
                (operation.status != "ok" and not in_race)
                or (seen and self.raced)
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
            last = wire is operation.wire[-1] and id(operation) in self.raced and bool(self.awaited)
            yield "\n".join([*lines, *([f"done.add({self.number(operation)})"] if last else [])])

    def _expression(self, wire: Wire, arguments: Sequence[object]) -> str:
        keys = {text for text in self._named(arguments) if text in self.places.variables}
        match wire.kind:
            case "library":
                args, kwargs = wire.sent
                named = (f"{name}={self.places.source(value, keys)}" for name, value in kwargs.items())
                return f"store.{wire.target}({', '.join([*(self.places.source(each, keys) for each in args), *named])})"
            case "tool":
                return f"call({wire.target!r}, {self.places.source(dict(wire.sent), keys)})"
            case "request":
                parts = [self.places.source(each, keys) for each in wire.sent]
                while parts[-1] == _REQUEST_DEFAULTS[len(parts) - 1]:
                    parts.pop()
                return f"request({wire.target!r}, {', '.join(parts)})"
            case "command":
                argv, stdin = wire.sent
                return f"run({self.places.argv(argv)}{f', {self.places.source(stdin, keys)}' if stdin else ''})"
            case "write":
                text = self.places.variables.get(wire.sent) or repr(wire.sent)
                return f"Path({self.places.source(wire.target)}).write_text({text})"
        return f"Path({self.places.source(wire.target)}).read_text()"
