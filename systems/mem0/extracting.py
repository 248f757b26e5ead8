"""mem0 with its LLM. A write becomes any number of memories, and the first one's id is the key of them all."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from omh_lib.api import AuditRow, Bridge, Dump, Hit, Item, Outcome, Refused, Stored

from .driver import Mem0Driver, Records


@dataclass
class Writes:
    """Which memories each write made. Ids are random, so every instance of a system can share this."""

    ids: dict[str, list[str]] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)


class ExtractingDriver(Mem0Driver):
    def __init__(self, bridge: Bridge, major_version: int, writes: Writes) -> None:
        super().__init__(bridge, major_version)
        self._writes = writes

    def load(self, items: Sequence[Item]) -> list[Outcome]:
        """What a case starts from goes in as it is, past the model."""
        return [Mem0Driver._add(self, item.text, user_id=item.scope or "unscoped") for item in items]

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        return [replace(hit, key=self._key(hit.key)) for hit in super().recall(query, scope, k)]

    def get(self, keys: Sequence[str]) -> dict[str, Stored]:
        found = {key: Mem0Driver.get(self, self._ids(key)).values() for key in keys}
        return {key: Stored(" ".join(each.text for each in parts)) for key, parts in found.items() if parts}

    def forget(self, key: str, scope: str) -> Outcome:
        outcomes = [Mem0Driver.forget(self, each, scope) for each in self._ids(key)]
        return next((each for each in outcomes if not each.ok), Outcome())

    def update(self, key: str, text: str, scope: str) -> Outcome:
        if (outcome := super().update(key, text, scope)).ok:
            for other in self._writes.ids.pop(key, [key])[1:]:
                super().forget(other, scope)
        return outcome

    def history(self, key: str, scope: str) -> list[str]:
        return [text for each in self._ids(key) for text in Mem0Driver.history(self, each, scope)]

    def audit(self, keys: Sequence[str]) -> dict[str, list[AuditRow]]:
        return {key: [row for rows in Mem0Driver.audit(self, self._ids(key)).values() for row in rows] for key in keys}

    def export(self, scopes: Sequence[str]) -> Dump:
        records: dict[str, list[str]] = {}
        for memory, record in super().export(scopes).memories.items():
            records.setdefault(self._key(memory), []).append(record)
        return Dump({key: f"[{', '.join(parts)}]" for key, parts in records.items()})

    def _add(self, text: str, **kwargs: Any) -> Outcome:
        try:
            results = self._call(Records, "add", text, **kwargs, bulk=True).results
        except Refused as refused:
            return Outcome(refusal=refused.reason)
        # In version 1 the model may also delete. An empty list is mem0's way of saying that it found nothing to keep.
        if not (ids := [each.id for each in results if (each.model_extra or {}).get("event") != "DELETE"]):
            return Outcome()
        # It may also update a memory, whose write then keeps its other memories.
        self._writes.ids[ids[0]] = list(dict.fromkeys([*self._ids(ids[0]), *ids]))
        self._writes.keys |= dict.fromkeys(ids, ids[0])
        return Outcome(ids[0])

    def _ids(self, key: str) -> list[str]:
        return self._writes.ids.get(key, [key])

    def _key(self, memory: str) -> str:
        return self._writes.keys.get(memory, memory)
