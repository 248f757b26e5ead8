"""The places where a memory can be seen, in words."""

_SURFACES = {
    "recall": ("search results", "recall"),
    "recall_detail": ("a read by key", "get"),
    "search_all_states": ("the raw index", "raw_search"),
    "export": ("exports", "export"),
    "backup_after": ("new backups", "backup"),
    "history": ("the history", "history"),
    "disk": ("the files on disk", "scan"),
    "traces": ("the model traces", "traces"),
    "facts": ("the extracted facts", "facts"),
    "metadata": ("the metadata", "metadata"),
    "briefing": ("the briefing", "briefing"),
    "warnings": ("dead-end warnings", "warnings"),
    "dead_end_recall": ("dead-end warnings", "warnings"),
    "hook": ("the hook's refusals", "hook"),
    "session_start": ("the start of a session", "session_start"),
}


def surface_named(surface: str) -> tuple[str, str]:
    """What to call a surface in a sentence, and the method that reads it."""
    kind, _, part = surface.partition(":")
    if kind == "trace":
        return f"the trace “{part}”", "traces"
    if kind == "briefing" and part:
        return f"the briefing's {part.replace('_', ' ')}", "briefing"
    return _SURFACES.get(surface, (f"the results of {surface}", surface))
