"""The tools that the driver calls, with every argument that it may send. A test holds the two together."""

from packaging.version import Version

from .contract import release_of

_SINCE = {
    "6": {
        "version": "",
        "health": "",
        "remember": "content project",
        "remember_document": "content project",
        "recall": "query project_filter top_k",
        "recall_index": "query project_filter top_k snippet_length",
        "recall_detail": "keys",
        "recent_knowledge": "",
        "briefing": "project include_knowledge",
        "warn_if_abandoned": "query",
        "forget": "key_or_query confirm",
        "delete_project": "project_name confirm",
        "archive": "key_or_query reason",
        "deprioritise": "key_or_query reason reinstate_hints",
        "suppress_topic": "topic reason",
        "unsuppress_topic": "topic",
        "check_contradictions": "query project_filter",
        "record_experience": "key effort_score outcome",
        "set_project_context": "project_name description stack goals current_state",
        "dump_to_file": "filename",
        "restore_from_file": "filename dry_run",
    },
    "7": {
        "queue_status": "",
        "recall": "namespaces",
        "check_contradictions": "use_api",
        "list_suppressions": "",
        "explain_memory": "key",
    },
    "7.0.6": {"check_contradictions": "mode key_a key_b outcome winner"},
}


def used_at(version: str) -> dict[str, set[str]]:
    used: dict[str, set[str]] = {}
    for since, added in _SINCE.items():
        if release_of(version) >= Version(since):
            for tool, arguments in added.items():
                used.setdefault(tool, set()).update(arguments.split())
    return used
