"""What a tape says the store held when a recall was made. Changes that a file can't state are passed over."""

from collections.abc import Sequence
from dataclasses import replace

from omh_lib.instances.memory import Hit, Item, Outcome

from ..scenario import Planted, Retirement
from .tape import Call


class Ledger:
    def __init__(self, calls: Sequence[Call]) -> None:
        self.memories: dict[str, Planted] = {}  # by id, oldest write first
        self.keys: dict[str, str] = {}  # by id
        self._ids: dict[str, str] = {}  # by key
        for call in calls:
            self._enter(call)

    def _enter(self, call: Call) -> None:
        match call.method, call.arguments:
            case "load" | "import_beside", (items,):
                for item, outcome in zip(items, call.reply, strict=True):
                    self._add(item, outcome, remembered=False)
            case "remember", (text, scope):
                self._add(Item(text, scope), call.reply, remembered=True)
            case "feed", (document, scope):
                for text, outcome in zip(document.split("\n\n"), call.reply, strict=False):
                    if outcome.key:
                        self._add(Item(text, scope), outcome, remembered=True)
            case "forget", (key, *_):
                self._retire(self._ids.get(key), "deleted")
            case "archive", (key, *_):
                self._retire(self._ids.get(key), "archived")
            case "resolve", (loser, winner):
                self._retire(self._ids.get(loser), "superseded", self._ids.get(winner))
            case "update", (key, text, scope):
                self._retire(
                    self._ids.get(key), "superseded", self._add(Item(text, scope), call.reply, remembered=True)
                )
            case "clear", _:
                self.memories, self.keys, self._ids = {}, {}, {}

    def _add(self, item: Item, outcome: Outcome, *, remembered: bool) -> str:
        name = f"memory-{len(self.memories) + 1}"
        self.memories[name] = Planted(name, item, remembered)
        if outcome.key:
            self.keys[name], self._ids[outcome.key] = outcome.key, name
        return name

    def _retire(self, name: str | None, how: Retirement, successor: str | None = None) -> None:
        if name:
            self.memories[name] = replace(self.memories[name], retired=how, successor=successor)

    def identify(self, hit: Hit) -> Planted | None:
        """The text decides first: an updated key may still serve the old one."""
        by_key = self.memories.get(self._ids.get(hit.key, ""))
        if by_key and by_key.item.text == hit.text:
            return by_key
        return next((each for each in reversed(self.memories.values()) if each.item.text == hit.text), by_key)
