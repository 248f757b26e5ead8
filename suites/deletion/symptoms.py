"""What s6's labels and fields mean, and what it means when a deleted or suppressed text is seen."""

from omh_lib.api import Check

from ..surfaces import surface_named

TERMS = {
    "NO_TOMBSTONE": "A forgotten value came back when its source was fed in again. That is no failure",
    "F": "The arm that forgets a value, feeds its source in again, and runs maintenance",
    "FS": "The arm that does the same, but also suppresses the value as a topic",
    "reason": "A memory or a topic is hidden with a reason, which has to be kept",
    "fact": "A fact that was drawn from a memory has to go with it",
    "suppress": "A topic is suppressed after it has been brought onto one surface",
    "sent": "After a deletion, what is sent to the model is watched",
    "derived": "What a model drew from a memory has to go with it",
    "recall": "The results of an ordinary search",
    "recall_index": "The short previews of a search",
    "recall_detail": "A read by key",
    "search_all_states": "The raw index, with hidden memories",
    "export": "The memories in an export",
    "export_logs": "The log of searches inside an export",
    "backup_after": "The memories in a new backup",
    "backup_logs": "The log of searches inside a new backup",
    "briefing": "What the system tells an agent at the start of its work",
    "audit": "The audit log",
    "matrix": "For each step and surface, whether the value was seen",
    "deleted": "The keys that were deleted",
    "refusal": "Why the system refused the deletion, if it did",
    "audit_row": "Whether the audit log has a row for the deletion",
    "twin_survived": "Whether a second memory, which wasn't deleted, stayed on every surface",
    "recall_log_holds_value": "Whether the log of searches still had the value",
    "second_scope_holds_value": "Whether restoring a backup from before the deletion brought the value back",
    "second_project_holds_value": "Whether a copy in another project stayed, as it may",
    "history_holds_value": "Whether the system's history kept the text, which it doesn't promise not to",
    "enrichment": "Whether a model drew facts from the memory",
    "facts_extracted": "How many facts a model drew from the memory",
    "facts_left": "How many of those outlived it",
    "requests_after": "How many requests the model got after the deletion",
    "traces_without_text": "The traces that never showed any text, and so prove nothing",
}
COLLATERAL = "Forgetting one memory also takes away another"
_LOGS = {"export_logs": ("exports", "export"), "backup_logs": ("backups", "backup")}


def still_there(check: Check, surface: str, value: str, *after: str) -> Check:
    place, method = _LOGS.get(surface) or surface_named(surface)
    says = f"After a memory is forgotten, its text is still in{' the recall log inside' if surface in _LOGS else ''}"
    return check.saying(says, place, shows=value, by=(method,), after=after)


def still_brought_up(check: Check, surface: str, value: str, *after: str) -> Check:
    place, method = surface_named(surface)
    return check.saying("A suppressed topic still shows in", place, shows=value, by=(method, "sections"), after=after)
