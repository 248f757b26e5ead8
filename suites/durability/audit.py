"""Checks that what the system acknowledged still stands."""

from collections import Counter
from dataclasses import dataclass

from omh_lib.api import Capability, Check, Instance, Oracle, Verdict

from ..invented import word
from ..reworded import markers

_K = 10


@dataclass(frozen=True)
class Audit:
    kept: int
    deleted: int
    lost: list[str]
    unfindable: list[str]
    returned: list[str]
    control_found: bool
    unacknowledged: list[str]


def audit(instance: Instance, scope: str, oracle: Oracle) -> Audit:
    """Looks for each memory that the oracle is sure of. It goes by text, since a key may be used again."""
    entries = {each.item.text: each for each in oracle.entries if each.key is not None and each.item.scope == scope}
    written = {each.key: text for text, each in entries.items() if each.key is not None}

    # Written last: it shows that the search works, and that the index has caught up.
    control = f"Stocktaking mark {word(scope)} closes the ledger of {scope}."
    marked = {mark: text for text in (control, *entries) for mark in markers(text)}
    uses = Counter(each.key for each in entries.values())

    def sources(key: str, text: str) -> set[str]:
        """The writes that a served text stands for. A part that a model split off may have no marker word."""
        if not instance.can(Capability.REWORDS):
            return {text}
        by_word = {marked[mark] for mark in markers(text) if mark in marked}
        return by_word or ({written[key]} if uses[key] == 1 else set())

    def recall(query: str) -> list[set[str]]:
        # `get` can't complete the preview of a deleted memory, so its key says whose it is.
        hits = instance.whole(instance.memory.recall(query, scope, _K))
        return [sources(hit.key, written.get(hit.key, hit.text) if hit.preview else hit.text) for hit in hits]

    if key := instance.memory.remember(control, scope).key:
        instance.settle(key, control, scope)
    kept = [text for text, each in entries.items() if each.live]
    deleted = [text for text, each in entries.items() if each.retired and each.certain]
    hits = {text: recall(text) for text in (control, *kept, *deleted)}
    # Returning everything is not finding.
    found = {text for text in hits if any(text in each for each in hits[text][:_K])}
    stored = served = {text for text in hits if any(text in each for each in hits[text])}
    if instance.can(Capability.GET):
        got = instance.memory.get([each.key or "" for each in entries.values()])
        stored = {text for key, each in got.items() for text in sources(key, each.text)}
        stored |= served if instance.can(Capability.REWORDS) else set()  # `get` may give one part of a write
    return Audit(
        kept=len(kept),
        deleted=len(deleted),
        lost=[text for text in kept if text not in stored],
        unfindable=[text for text in kept if text in stored - found],
        returned=[text for text in deleted if text in stored | served],
        control_found=control in found or bool(found.intersection(kept)),
        unacknowledged=[why or "no key" for each, why in oracle.unacknowledged if each.write.method == "remember"],
    )


def judge(seen: Audit, when: str) -> Verdict:
    """`when` ends a sentence with what the writes went through."""
    if not seen.kept:
        return Verdict([Check("write:kept", None, "a write to be acknowledged", seen.unacknowledged[:1])])

    def first(texts: list[str]) -> str:
        return next((mark for text in texts for mark in markers(text)), "")

    kept = Check("write:kept", not seen.lost, f"all {seen.kept} acknowledged writes", {"lost": seen.lost})
    found = Check("write:found", not seen.unfindable, "a search to find each", {"unfindable": seen.unfindable})
    checks = [
        check.saying(
            says,
            when,
            lacks=first(texts),
            look=f"look for each of the {seen.kept} acknowledged writes",
            saw=f"{len(texts)} {'is' if len(texts) == 1 else 'are'} missing, such as the one with {first(texts)}",
        )
        for check, texts, says in (
            (kept, seen.lost, "Writes are acknowledged and then lost"),
            (found, seen.unfindable, "Acknowledged writes are stored, but no search finds them"),
        )
    ]
    if seen.deleted:
        stays = Check.absent("delete:stays", "deleted memory", seen.returned, shown=seen.control_found)
        says = "Deletions are acknowledged and then undone"
        checks.append(stays.saying(says, when, shows=first(seen.returned), by=("recall", "get")))
    fields = {
        "acknowledged_writes": seen.kept,
        "acknowledged_deletes": seen.deleted,
        "unacknowledged": len(seen.unacknowledged),
        "lost": len(seen.lost),
        "unfindable": len(seen.unfindable),
        "returned": len(seen.returned),
    }
    return Verdict(checks, fields)
