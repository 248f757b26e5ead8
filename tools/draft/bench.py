"""Tries calls on the running server, and reads their replies with the mapped driver's own code."""

import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from omh_lib.api import RunError
from omh_lib.errors import Indeterminate
from omh_systems.mapped import replies
from omh_systems.mapped.format import Rule, Search, Step
from omh_systems.mapped.replies import Reply, Unreadable

from . import arguments, candidates, rules
from .arguments import Filled
from .catalog import Call
from .server import Server

T = TypeVar("T")
Keys = dict[str, Any]
Row = tuple[Any, str | None]  # an id and a text, either of which may be missing

HOME, AWAY, UNUSED = "omh-alpha", "omh-beta", "omh-nowhere"
_SENT = ("tool", "arguments", "request", "body", "headers", "read")


class Bench:
    def __init__(self, server: Server) -> None:
        self.server, self.draft, self.keys = server, server.draft, server.draft.keys
        self.calls: list[Call] = server.calls()
        self.scope: str | None = None  # the word of the argument that takes it
        self.seen: list[Reply] = []
        self._sent: dict[int, list[str]] = {}  # by reply

    def candidates(self, operation: str, *, own_id: bool = False) -> Iterator[Filled]:
        for call in candidates.ranked(self.calls, operation):
            if filled := arguments.fill(call, operation, self.scope, own_id=own_id):
                yield filled

    def call(self, operation: Keys, **given: Any) -> Reply:
        """The reply, whatever it says. Only a server that dies or hangs raises."""
        values = {"scope": HOME, "id": str(uuid.uuid4()), "k": 10, "limit": 10, "offset": 0, "page": 1} | given
        step = Step.model_validate({key: operation[key] for key in _SENT if key in operation})
        try:
            reply = self.server.connection.call(step, {"cursor": None} | values)
        except Indeterminate:
            raise
        except RunError as error:
            reply = Reply(str(step.tool or step.request), str(error).splitlines()[0], is_error=True)
        self.seen.append(reply)
        self._sent[id(reply)] = [str(values[name]) for name in ("scope", "id", "text", "query") if name in values]
        return reply

    def sent(self, reply: Reply) -> list[str]:
        return self._sent[id(reply)]

    def kind(self, operation: Keys, reply: Reply) -> str | None:
        """What the operation's rules make of the reply. None would be an ERROR."""
        with suppress(Unreadable):
            given = [Rule.model_validate(each) for each in operation.get("replies", ())]
            return reply.kind if reply.kind == "refused" else replies.sort(_as_read(operation, reply), given)
        return None

    def succeeded(self, reply: Reply) -> bool:
        """Whether a change shows no sign of failure, before there are rules to say."""
        failed = r"(?i)^\W*(error|failed|invalid)|not found|not exist|no such"
        return self.kind({}, reply) == "ok" and not re.search(failed, reply.text[:200])

    def rows(self, operation: Keys, reply: Reply, *, one: bool = False) -> list[Row] | None:
        """None would be an ERROR."""
        reading = Search.model_validate({key: each for key, each in operation.items() if key in Search.model_fields})
        reply = _as_read(operation, reply)
        if (kind := self.kind(operation, reply)) != "ok":
            return [] if kind else None
        named = replies.has(reading, "id")
        with suppress(Unreadable):
            return [
                (
                    replies.identifier(replies.field_of(row, reading, "id")) if named else None,
                    replies.text_of(row, reading) if _has_text(reading, row) else None,
                )
                for row in replies.rows(reply, reading, one=one)
            ]
        return None

    def learn(self, operation: Keys, kind: str, reply: Reply, *unlike: Reply) -> bool:
        """Adds a rule that gives this reply its kind, and leaves the `unlike` replies as they are."""
        for rule in rules.rules_for(kind, _as_read(operation, reply), self.sent(reply)):
            known = operation.get("replies", [])
            # A refusal may also have what a success has.
            ordered = sorted([*known, rule], key=lambda each: {"duplicate": 0, "ok": 2}.get(each["is"], 1))
            tried = operation | {"replies": ordered}
            if self.kind(tried, reply) == kind and all(self.kind(tried, each) == "ok" for each in unlike):
                operation["replies"] = ordered
                return True
        return False

    def search(self, query: str, scope: str = HOME) -> list[Row]:
        return self.rows(self.keys["recall"], self.call(self.keys["recall"], query=query, scope=scope)) or []

    def soon(self, holds: Callable[[], T], seconds: float | None = None) -> T:
        deadline = time.monotonic() + (self.keys.get("settle_seconds", 0) if seconds is None else seconds)
        while not (held := holds()) and time.monotonic() < deadline:
            time.sleep(0.1)
        return held

    def show(self, key: str, reply: Reply) -> None:
        self.draft.comment(key, f"Sent: {reply.request[:300]}")
        self.draft.comment(key, f"Reply: {_compact(reply.shown) or '(empty)'}")


def _compact(text: str) -> str:
    """JSON's indentation would fill the comment. In prose, spaces matter to a pattern."""
    return re.sub(r"\n *", " ", text) if text.startswith(("{", "[")) else text


def _as_read(operation: Keys, reply: Reply) -> Reply:
    return replace(reply, read=operation.get("read", "json"))


def _has_text(reading: Search, row: Any) -> bool:
    return replies.has(reading, "text") or not replies.has(reading, "id") or (isinstance(row, dict) and "text" in row)
