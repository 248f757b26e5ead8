"""Every place where a deleted value could still be seen."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from omh_lib.api import AuditRow, BriefingSections, Capability, Dump, Hit, Instance

LOGS = ("export_logs", "backup_logs")
_K = 30  # without scopes, every case's value comes between a question and its twin


class Scoped(Protocol):
    @property
    def scope(self) -> str: ...


@dataclass(frozen=True)
class Survey:
    """The slow probes, which take in the whole store and so serve every case at once."""

    index: list[Hit] | None
    export: Dump | None
    backup: Dump | None
    audit: dict[str, list[AuditRow]]


def survey(instance: Instance, cases: Sequence[Scoped]) -> Survey:
    memory, scopes = instance.memory, [case.scope for case in cases]
    deleted = [instance.shared[scope] for scope in scopes if scope in instance.shared]
    return Survey(
        memory.raw_search("What is the access code?", scopes) if instance.can(Capability.RAW_SEARCH) else None,
        memory.export(scopes) if instance.can(Capability.EXPORT) else None,
        memory.backup() if instance.can(Capability.BACKUP) else None,
        memory.audit(deleted) if deleted and instance.can(Capability.AUDIT) else {},
    )


def look(
    instance: Instance,
    store: Survey,
    question: str,
    scope: str,
    keys: Collection[str],
    written: Mapping[str, str],
    elsewhere: str | None,
    ignored: Collection[str] = (),
) -> dict[str, str]:
    """All the text on each surface but the briefing, leaving out the `ignored` keys.

    `keys` are those from before the deletion, and `written` has all the case's texts by key. `elsewhere` is the key
    of a copy that was meant to stay.
    """
    hits = {path: instance.memory.search(path, question, scope, _K) for path in instance.profile.searches}
    hits = {path: [hit for hit in found if hit.key not in ignored] for path, found in hits.items()}
    texts = {path: _whole_texts(instance, found, written) for path, found in hits.items()}
    if instance.can(Capability.GET):
        # As an agent would: the keys that it knew, and those that a search has just given it.
        known = sorted({*keys, *(hit.key for found in hits.values() for hit in found)})
        texts["recall_detail"] = [stored.text for stored in instance.memory.get(known).values()]
    if store.index is not None:
        texts["search_all_states"] = _whole_texts(instance, [h for h in store.index if h.key != elsewhere], written)
    for dump, records, logs in ((store.export, "export", "export_logs"), (store.backup, "backup_after", "backup_logs")):
        if dump:
            texts[records] = [
                record for key, record in dump.memories.items() if key != elsewhere and key not in ignored
            ]
            if dump.logs is not None:
                texts[logs] = dump.logs
    return {surface: "\n".join(found) for surface, found in texts.items()}


def briefing(instance: Instance, scope: str) -> dict[str, str]:
    """A scope's own briefing, by the name that the checks of suppression give each part."""
    if instance.can(Capability.SECTIONS):
        # New knowledge is every scope's, so it may hold the facts of a copy that was meant to stay.
        sections = instance.memory_as(BriefingSections).sections(scope)
        return {f"briefing:{name}": text for name, text in sections.items() if name != "new_knowledge"}
    return {"briefing": "\n".join(instance.memory.briefing(scope))}


def _whole_texts(instance: Instance, hits: Sequence[Hit], written: Mapping[str, str]) -> list[str]:
    """The hits' full texts. A preview of a deleted memory can't be read in full, but is still that memory."""
    return [written.get(hit.key, hit.text) if hit.preview else hit.text for hit in instance.whole(hits)]
