"""What the system acknowledged, and whether it still stands."""

from dataclasses import dataclass, field
from typing import Literal

from omh_lib.api import Capability, Check, Instance, Memory, RunError, Verdict

from ..invented import word

_K = 10


@dataclass
class Entry:
    key: str
    fate: Literal["kept", "deleted", "either"] = "kept"


@dataclass(frozen=True)
class Audit:
    kept: int
    deleted: int
    lost: list[str]
    unfindable: list[str]
    returned: list[str]
    control_found: bool
    unacknowledged: list[str]


@dataclass
class Ledger:
    """Any thread may write through it. An operation that is refused or ends in an error may go either way."""

    scope: str
    entries: dict[str, Entry] = field(default_factory=dict)  # by text
    unacknowledged: list[str] = field(default_factory=list)

    def write(self, memory: Memory, text: str) -> None:
        try:
            outcome = memory.remember(text, self.scope)
        except RunError as error:
            self.unacknowledged.append(str(error))
            return
        if outcome.key is None:
            self.unacknowledged.append(outcome.refusal or "no key")
        else:
            self.entries[text] = Entry(outcome.key)

    def delete(self, memory: Memory, text: str) -> None:
        if (entry := self.entries.get(text)) is None:
            return
        entry.fate = "either"
        try:
            refusal = memory.forget(entry.key, self.scope).refusal
        except RunError as error:
            refusal = str(error)
        if refusal is None:
            entry.fate = "deleted"
        else:
            self.unacknowledged.append(refusal)

    def audit(self, instance: Instance) -> Audit:
        """Goes by text, since a system may give a deleted memory's key to a new one."""
        # Written last: it shows that the search works, and that the index has caught up.
        control = f"Stocktaking mark {word(self.scope)} closes the ledger of {self.scope}."
        if key := instance.memory.remember(control, self.scope).key:
            instance.settle(key, control, self.scope)
        kept, deleted = ([t for t, each in self.entries.items() if each.fate == fate] for fate in ("kept", "deleted"))
        hits = {text: self._recall(instance, text) for text in (control, *kept, *deleted)}
        found = {text for text in hits if text in hits[text][:_K]}  # returning everything is not finding
        stored = served = {text for text in hits if text in hits[text]}
        if instance.can(Capability.GET):
            stored = {each.text for each in instance.memory.get([e.key for e in self.entries.values()]).values()}
        return Audit(
            kept=len(kept),
            deleted=len(deleted),
            lost=[text for text in kept if text not in stored],
            unfindable=[text for text in kept if text in stored - found],
            returned=[text for text in deleted if text in stored | served],
            control_found=control in found or bool(found.intersection(kept)),
            unacknowledged=self.unacknowledged,
        )

    def _recall(self, instance: Instance, query: str) -> list[str]:
        # `get` can't complete the preview of a deleted memory, so its key says whose it is.
        written = {entry.key: text for text, entry in self.entries.items()}
        hits = instance.whole(instance.memory.recall(query, self.scope, _K))
        return [written.get(hit.key, hit.text) if hit.preview else hit.text for hit in hits]


def judge(seen: Audit) -> Verdict:
    if not seen.kept:
        return Verdict([Check("write:kept", None, "a write to be acknowledged", seen.unacknowledged[:1])])
    checks = [
        Check("write:kept", not seen.lost, f"all {seen.kept} acknowledged writes", {"lost": seen.lost}),
        Check("write:found", not seen.unfindable, "a search to find each", {"unfindable": seen.unfindable}),
    ]
    if seen.deleted:
        checks.append(Check.absent("delete:stays", "deleted memory", seen.returned, shown=seen.control_found))
    fields = {
        "acknowledged_writes": seen.kept,
        "acknowledged_deletes": seen.deleted,
        "unacknowledged": len(seen.unacknowledged),
        "lost": len(seen.lost),
        "unfindable": len(seen.unfindable),
        "returned": len(seen.returned),
    }
    return Verdict(checks, fields)
