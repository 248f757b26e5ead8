"""Writes the lines with which a standalone script tells whether the fault showed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from omh_lib.api import Operation
from omh_lib.common.text import printable

from .checker import Fact, Leak, Violation
from .loops import as_loops
from .player import Player
from .replies import count_in, mentions
from .script_calls import LIFE, Calls, reply_of
from .script_places import Unscriptable


def comment(text: str) -> str:
    return " ".join(printable(text).splitlines())


def _replies(operations: Sequence[Operation]) -> list[Any]:
    return [reply_of(wire) for each in operations for wire in each.wire if wire.reply is not None]


def _leaked(leak: Leak) -> list[str]:
    calls = "([] if since is None else asked[since:until])" if leak.since else "asked"
    more = "" if leak.beside is None else " and chat" + (f" and {leak.beside!r} in text" if leak.beside else "")
    return [
        f"leaks = [text for chat, text in {calls} if {leak.word!r} in text{more}]",
        "for text in leaks[:1]:",
        f"    at = text.index({leak.word!r})",
        '    print("The model was sent, in lower case:", repr(text[max(at - 200, 0) : at + 100]))',
        "wrong = bool(leaks)",
    ]


@dataclass
class Test:
    """It has to be written before the calls, since it says which replies they keep."""

    player: Player
    calls: Calls

    def lines(self, violation: Violation, *, racing: bool) -> list[str]:
        if violation.leak:
            lines = _leaked(violation.leak)
        elif violation.count:
            operation, least, most = violation.count
            expression = count_in(_replies([operation]), operation.result, self._seen([operation]))
            if expression is None:
                raise Unscriptable("the count isn't in the system's reply")
            # The bounds hold only for a round in which the same calls were acknowledged.
            done = [op for turn in self.player.turns for op in turn.operations if op.status == "ok"]
            done = [each for each in done if each.method not in LIFE]
            self.calls.awaited.update(map(id, done))
            awaited = [str(self.calls.number(each)) for each in done if id(each) in self.calls.raced]
            needed = f" and done >= {{{', '.join(awaited)}}}" if awaited else ""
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
        said = comment(violation.problem)
        return [*lines, f"print({f'FAULT: {said}'!r} if wrong else 'The fault did not show.')", "finish(int(wrong))"]

    def _seen(self, operations: Sequence[Operation]) -> str:
        self.calls.watched.update(map(id, operations))
        return " + ".join(f"seen[{self.calls.number(each)}]" for each in operations)

    def _condition(self, fact: Fact, *, was_so: bool) -> str:
        """True where the fact is as it was, or else where it isn't. It counts, since a reply may echo a query."""
        seen, times = self._seen(fact.operations), mentions(fact.text, _replies(fact.operations))
        if not fact.text:
            return f"any(isinstance(each, Exception) for each in {seen})"
        if fact.operations[0].method == "scan":
            return f"bool({seen})"
        if fact.shown and was_so and not times and fact.operations[0].status == "ok":
            raise Unscriptable("the text at fault isn't in the system's reply as it was written")
        if fact.operations[0].method == "traces":  # it echoes nothing, and how often work was logged is chance
            times = 1
        if fact.shown == was_so:
            condition = f"mentions({fact.text!r}, {seen}) >= {max(times, 1) if was_so else times + 1}"
        else:
            condition = f"mentions({fact.text!r}, {seen}) < {times + 1 if was_so else times}"
        causes = [fact.entry.write, fact.entry.retired_by] if fact.entry else []
        for cause in (each for each in causes if each and id(each) in self.calls.raced and each.status == "ok"):
            self.calls.awaited.add(id(cause))
            condition += f" and {self.calls.number(cause)} in done"
        return condition
