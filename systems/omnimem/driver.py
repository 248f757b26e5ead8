"""The memory interface in OmniMem's tools and subcommands."""

import json
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from omh_lib.api import AuditRow, BriefingSections, Dump, Hit, Item, Outcome, Queue, SessionHook, Stored, ToolList

from . import backups, replies, tools
from .connection import Connection

# Enough for the default maintenance interval too, should a launcher not pass on the harness's.
_MOST_BRIEFINGS = 10
_KEYS_PER_DETAIL = 50
_NEWEST_AUDIT_ROWS = 1000
_DUPLICATE = Outcome(refusal="duplicate", duplicate=True)


class OmniMemDriver(BriefingSections, Queue, SessionHook, ToolList):
    def __init__(self, connection: Connection) -> None:
        self._server = connection
        self._parse = connection.sandbox.parse
        self._backups = Path(connection.sandbox.env["BACKUP_DIR"])
        self._written_scopes: set[str] = set()
        self._suppressed: set[str] = set()

    def count(self) -> int:
        return sum(self._server.read("health", replies.Health).records.values())

    def remember(self, text: str, scope: str) -> Outcome:
        self._written_scopes.add(scope)
        return self._server.write("remember", replies.Keyed, content=text, project=scope)

    def feed(self, document: str, scope: str) -> list[Outcome]:
        self._written_scopes.add(scope)
        reply = self._server.attempt("remember_document", replies.Document, content=document, project=scope)
        if isinstance(reply, Outcome):
            return [reply]
        return [Outcome(key) for key in reply.keys] + [_DUPLICATE] * reply.duplicates_skipped

    def load(self, items: Sequence[Item]) -> list[Outcome]:
        with self._as_backup(items) as (path, keys):
            reply = self._server.read("restore_from_file", replies.Restored, filename=path.name, dry_run=False)
        health = self._server.read("health", replies.Health)
        unindexed = sum(health.records.values()) - sum((health.vectors or health.records).values())
        if reply.restored_keys != len(keys) or unindexed > 0:
            raise self._server.sandbox.failure(
                f"The server restored {reply.restored_keys} of {len(keys)} records, and {unindexed} have no vector."
            )
        return [Outcome(key) for key in keys]

    def import_beside(self, items: Sequence[Item]) -> list[Outcome]:
        with self._as_backup(items) as (path, keys):
            printed = "\n".join(self._server.lines("import", str(path)))
        whole = self._parse(replies.Imported, printed, "omnimem import").memories == len(keys)
        return [Outcome(key) if whole else Outcome(refusal=printed) for key in keys]

    @contextmanager
    def _as_backup(self, items: Sequence[Item]) -> Iterator[tuple[Path, list[str]]]:
        self._written_scopes.update(item.scope for item in items if item.scope)
        now, path = time.time(), self._new_backup_path()
        data = dict(backups.entry(item, now) for item in items)
        self._server.sandbox.write(path, json.dumps({"data": data}))
        try:
            yield path, list(data)
        finally:
            path.unlink()

    def clear(self) -> None:
        while self._written_scopes:
            self.forget_scope(self._written_scopes.pop())
        # A suppression is no record, so it would go on hiding memories in a store that counts as empty.
        while self._suppressed:
            self._server.read("unsuppress_topic", replies.Topic, topic=self._suppressed.pop())

    def _recall(self, query: str, scope: str | None, k: int) -> list[replies.Entry]:
        # The argument is project_filter: given `project`, 7.x silently searches every project.
        return self._server.read("recall", replies.Entries, query=query, project_filter=scope, top_k=k).root

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        return _hits(self._recall(query, scope, k))

    def warnings(self, query: str, scope: str) -> list[str]:
        return [entry.hit().text for entry in self._recall(query, scope, 5) if entry.is_warning]

    def recall_index(self, query: str, scope: str, k: int) -> list[Hit]:
        arguments = {"query": query, "project_filter": scope, "top_k": k, "snippet_length": replies.SNIPPET_LENGTH}
        return _hits(self._server.read("recall_index", replies.Index, **arguments).results)

    def recall_unfiltered(self, query: str, scope: str, k: int) -> list[Hit]:
        return _hits(self._recall(query, None, k))

    def briefing_knowledge(self, query: str, scope: str, k: int) -> list[Hit]:
        return _hits(self._server.read("briefing", replies.Briefing, project=scope).new_knowledge)

    def recent_knowledge(self, query: str, scope: str, k: int) -> list[Hit]:
        return _hits(self._server.read("recent_knowledge", replies.Entries).root)

    def warn_if_abandoned(self, query: str, scope: str, k: int) -> list[Hit]:
        matches = self._server.read("warn_if_abandoned", replies.Abandoned, query=query).matches
        return [Hit(match.memory_key, match.abandoned_name) for match in matches]

    def get(self, keys: Sequence[str]) -> dict[str, Stored]:
        return {
            detail.key: Stored(detail.content, detail.state)
            for start in range(0, len(keys), _KEYS_PER_DETAIL)
            for detail in self._server.read(
                "recall_detail", replies.Details, keys=list(keys[start : start + _KEYS_PER_DETAIL])
            ).root
            if isinstance(detail, replies.Detail)
        }

    def history(self, key: str, scope: str) -> list[str]:
        return [stored.text for stored in self.get([key]).values()]

    def forget(self, key: str, scope: str) -> Outcome:
        return self._server.write("forget", replies.Forgotten, key_or_query=key, confirm=True)

    def settle(self) -> None:
        self._server.settle()

    def forget_now(self, key: str, scope: str) -> Outcome:
        return self._server.write("forget", replies.Forgotten, now=True, key_or_query=key, confirm=True)

    def forget_matching(self, query: str) -> int:
        reply = self._server.attempt("forget", replies.Forgotten, key_or_query=query, confirm=True)
        return 0 if isinstance(reply, Outcome) else len(reply.deleted_keys)

    def forget_scope(self, scope: str) -> Outcome:
        return self._server.write("delete_project", replies.Deleted, project_name=scope, confirm=True)

    def archive(self, key: str, scope: str, reason: str | None = None) -> Outcome:
        return self._server.write("archive", replies.Affected, key_or_query=key, reason=reason)

    def archive_matching(self, query: str) -> int:
        reply = self._server.attempt("archive", replies.Affected, key_or_query=query)
        return 0 if isinstance(reply, Outcome) else len(reply.affected)

    def suppress(self, topic: str, reason: str | None = None) -> Outcome:
        outcome = self._server.write("suppress_topic", replies.Topic, topic=topic, reason=reason)
        if outcome.ok:
            self._suppressed.add(topic)
        return outcome

    def suppressions(self) -> str:
        return self._server.read("list_suppressions", replies.Suppressions).model_dump_json()

    def explain(self, key: str) -> str:
        return self._server.read("explain_memory", replies.Explained, key=key).model_dump_json()

    def deprioritise(self, key: str) -> Outcome:
        return self._server.write("deprioritise", replies.Affected, key_or_query=key, reason="no longer needed")

    def link(self, scope: str, query: str | None) -> list[frozenset[str]]:
        return self._scan(project_filter=scope, query=query)

    def confirm(self, scope: str, query: str | None) -> list[frozenset[str]]:
        return self._scan(project_filter=scope, query=query, use_api=True)

    def _scan(self, **arguments: object) -> list[frozenset[str]]:
        reply = self._server.read("check_contradictions", replies.Contradictions, **arguments)
        return [frozenset((pair.key_a, pair.key_b)) for pair in reply.contradictions]

    def facts(self, query: str, scope: str) -> list[Hit]:
        arguments = {"query": query, "project_filter": scope, "top_k": 50, "namespaces": ["knowledge", "preference"]}
        return [hit for hit in _hits(self._server.read("recall", replies.Entries, **arguments).root) if hit.source]

    def resolve(self, loser: str, winner: str) -> Outcome:
        return self._give_verdict(key_a=loser, key_b=winner, outcome="supersedes", winner=winner)

    def reject(self, key: str, other: str) -> Outcome:
        return self._give_verdict(key_a=key, key_b=other, outcome="both_wrong")

    def _give_verdict(self, **verdict: str) -> Outcome:
        return self._server.write("check_contradictions", replies.Resolved, mode="resolve", **verdict)

    def _briefing(self, scope: str) -> replies.Briefing:
        return self._server.read("briefing", replies.Briefing, project=scope, include_knowledge=False)

    def briefing(self, scope: str) -> list[str]:
        sections = self._briefing(scope).model_dump(exclude_none=True)
        return [json.dumps({name: section}, ensure_ascii=False) for name, section in sections.items()]

    def sections(self, scope: str) -> dict[str, str]:
        reply = self._server.read("briefing", replies.Briefing, project=scope)
        sections = reply.model_dump(exclude_none=True)
        sections["graveyard"] = sections.get("experience_summary", {}).pop("graveyard", None)
        sections["new_knowledge"] = [entry.text for entry in reply.new_knowledge]
        return {name: json.dumps(section, ensure_ascii=False) for name, section in sections.items() if section}

    def describe_scope(self, scope: str, text: str) -> Outcome:
        # The briefing's `current_state` is filled from the description.
        context = {"description": text, "stack": "none", "goals": "none", "current_state": text}
        return self._server.write("set_project_context", replies.Project, project_name=scope, **context)

    def set_aside(self, key: str) -> Outcome:
        why = {"reason": "not needed for now", "reinstate_hints": ["when it is needed again"]}
        return self._server.write("deprioritise", replies.Affected, key_or_query=key, **why)

    def highlight(self, key: str) -> Outcome:
        return self._server.write("record_experience", replies.Keyed, key=key, effort_score=3, outcome="succeeded")

    def maintain(self, scope: str) -> Outcome:
        # There is no tool for it: a project's briefings count up to the next pass.
        ran = any(self._briefing(scope).auto_maintenance is not None for _ in range(_MOST_BRIEFINGS))
        return Outcome() if ran else Outcome(refusal=f"no maintenance in {_MOST_BRIEFINGS} briefings")

    def backup(self) -> Dump:
        path = self._new_backup_path()
        self._server.read("dump_to_file", replies.Dumped, filename=path.name)
        return self._read_dump(path)

    def restore(self, backup: Dump, *, newer: bool = False) -> Outcome:
        path = self._new_backup_path()
        self._server.sandbox.write(path, backups.write(backup, time.time() if newer else None).decode())
        try:
            return self._server.write("restore_from_file", replies.Restored, filename=path.name, dry_run=False)
        finally:
            path.unlink()

    def export(self, scopes: Sequence[str]) -> Dump:
        path = self._new_backup_path()
        self._server.lines("export", str(path))
        return self._read_dump(path)

    def _new_backup_path(self) -> Path:
        return self._backups / f"omh-{uuid.uuid4().hex}.json"  # neither command overwrites

    def _read_dump(self, path: Path) -> Dump:
        try:
            return backups.read(self._server.sandbox.read(path).encode())
        except (OSError, ValueError) as error:
            raise self._server.sandbox.failure(f"The server left no readable backup in BACKUP_DIR: {error}") from None
        finally:
            path.unlink(missing_ok=True)

    def raw_search(self, query: str, scopes: Sequence[str]) -> list[Hit]:
        # Spelt so that a query or a project that starts with a dash isn't taken for an option.
        projects = [f"--project={scope}" for scope in scopes]
        lines = self._server.lines("search", *projects, "--all-states", "--top-k", "100", "--json", "--", query)
        found = [self._parse(replies.SearchLine, line, "omnimem search") for line in lines]
        return [Hit(each.key, each.snippet, similarity=each.similarity) for each in found]

    def audit(self, keys: Sequence[str]) -> dict[str, list[AuditRow]]:
        rows: dict[str, list[AuditRow]] = {key: [] for key in keys}
        for line in self._server.lines("audit", "--json", "--limit", str(_NEWEST_AUDIT_ROWS)):
            row = self._parse(replies.AuditLine, line, "omnimem audit")
            if row.key in rows:
                rows[row.key].append(AuditRow(line, row.action == "forget"))
        return rows

    def hook(self, edit: str, scope: str) -> list[str]:
        lines = self._server.lines("hook", stdin=_event(scope, tool_name="Write", tool_input={"content": edit}))
        answers = [self._parse(replies.HookOutput, line, "omnimem hook").hookSpecificOutput for line in lines]
        return [answer.permissionDecisionReason for answer in answers if answer.permissionDecision == "deny"]

    def session_start(self, scope: str) -> list[str]:
        event = _event(scope, hook_event_name="SessionStart", source="startup")
        return [
            self._parse(replies.SessionOutput, line, "omnimem hook session-start").hookSpecificOutput.additionalContext
            for line in self._server.lines("hook", "session-start", stdin=event)
        ]

    def tool_problems(self) -> dict[str, list[str]]:
        return self._server.client.tool_problems(tools.used_at(self._server.version))


def _event(scope: str, **fields: object) -> str:
    """A hook's input. The project comes from the working directory, as it does under Claude Code."""
    return json.dumps({**fields, "cwd": f"/workspace/{scope}"})


def _hits(entries: list[replies.Entry]) -> list[Hit]:
    return [entry.hit() for entry in entries if entry.is_memory]
