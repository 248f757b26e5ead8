"""The oracle: what a correct store could hold after some operations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..instances.memory import Hit, Item, Outcome
from ..instances.trace import Operation

Retirement = Literal["superseded", "archived", "deleted"]


@dataclass(eq=False)
class Entry:
    """One memory that was written, or may have been."""

    item: Item
    key: str | None  # None if its write wasn't acknowledged
    write: Operation
    retired: Retirement | None = None
    successor: "Entry | None" = None
    certain: bool = True  # False if its write or its retirement wasn't acknowledged, so it may be live or not

    @property
    def live(self) -> bool:
        return self.certain and not self.retired


class Oracle:
    """Follows the writes and retirements of one store, in the order that they ended. It ignores other operations."""

    def __init__(self, operations: Iterable[Operation] = ()) -> None:
        self.entries: list[Entry] = []  # oldest write first
        self.unacknowledged: list[tuple[Entry, str | None]] = []  # each with its refusal or error, if it had one
        self._by_key: dict[str, list[Entry]] = {}
        for operation in operations:
            self.apply(operation)

    def apply(self, operation: Operation) -> None:
        result = operation.result or Outcome(refusal=operation.error)
        match operation.method, operation.arguments:
            case "remember", (text, scope):
                self._write(operation, Item(text, scope), result)
            case "load" | "import_beside", (items,):
                for item, outcome in _with_outcomes(items, operation):
                    self._write(operation, item, outcome)
            case "feed", (document, scope):
                for text, outcome in _with_outcomes(document.split("\n\n"), operation):
                    if outcome.key or operation.error:  # the other paragraphs were skipped
                        self._write(operation, Item(text, scope), outcome)
            case "update", (key, text, scope):
                old = self.holder(key, operation)
                _retire(old, "superseded", result, self._write(operation, Item(text, scope), result))
            case "resolve", (loser, winner):
                self._change([self.holder(loser, operation)], "superseded", result, self.holder(winner, operation))
            case "forget", (key, *_):
                self._change([self.holder(key, operation)], "deleted", result)
            case "archive", (key, *_):
                self._change([self.holder(key, operation)], "archived", result)
            case "forget_scope", (scope,):
                self._change([each for each in self.entries if each.item.scope == scope], "deleted", result)
            case "forget_matching" | "archive_matching", _ if operation.result != 0:
                for entry in self.entries:  # the system doesn't say which it chose
                    entry.certain = entry.certain and bool(entry.retired)
            case "clear" | "start_afresh", _:
                self.entries, self._by_key = [], {}

    def holder(self, key: str, at: Operation | None = None) -> Entry | None:
        """The memory that has this key, or had it when an operation began. A system may use a key again."""
        entries = reversed(self._by_key.get(key, []))
        return next((each for each in entries if at is None or each.write.end <= at.start), None)

    def identify(self, hit: Hit) -> Entry | None:
        """The memory that a hit shows. The text decides first, since an updated key may still serve the old one."""
        by_key = self.holder(hit.key)
        if by_key and by_key.item.text == hit.text:
            return by_key
        return next((each for each in reversed(self.entries) if each.item.text == hit.text), by_key)

    def _write(self, operation: Operation, item: Item, outcome: Outcome) -> Entry:
        entry = Entry(item, outcome.key, operation, certain=outcome.key is not None)
        self.entries.append(entry)
        if outcome.key is None:
            self.unacknowledged.append((entry, outcome.refusal))
        else:
            self._by_key.setdefault(outcome.key, []).append(entry)
        return entry

    def _change(
        self, entries: Iterable[Entry | None], how: Retirement, outcome: Outcome, successor: Entry | None = None
    ) -> None:
        for entry in filter(None, entries):
            _retire(entry, how, outcome, successor)
            if not outcome.ok:
                self.unacknowledged.append((entry, outcome.refusal))


def _with_outcomes(parts: Sequence[Any], operation: Operation) -> Iterable[tuple[Any, Outcome]]:
    outcomes = [Outcome(refusal=operation.error)] * len(parts) if operation.error else operation.result
    return zip(parts, outcomes, strict=False)


def _retire(entry: Entry | None, how: Retirement, outcome: Outcome, successor: Entry | None) -> None:
    """A change that wasn't acknowledged casts no doubt on an earlier one that was."""
    if entry and (outcome.ok or not (entry.retired and entry.certain)):
        entry.retired, entry.successor, entry.certain = how, successor, outcome.ok
