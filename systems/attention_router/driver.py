"""The memory and router interfaces on the script's commands."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Final

from omh_lib.api import Hit, Note, Outcome, Packet, Router, Standing, Stored

from . import replies
from .script import Refusal, Script

# What a plain text is stored as, and a role that is handed that kind.
PLAIN_KIND: Final = "summary"
PLAIN_ROLE = "planner"
_TITLE_LENGTH = 60
_EVERY_ROW = str(10**9)
_DATABASE = "MAR_DB_PATH"


class RouterDriver(Router):
    def __init__(self, script: Script) -> None:
        self._script = script
        self._sandbox = script.sandbox
        self._database = self._sandbox.data / "router.sqlite3"
        self._sandbox.env[_DATABASE] = str(self._database)

    def remember(self, text: str, scope: str) -> Outcome:
        return self.add(_plain(text, scope))

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        packet = self.route(query, scope, PLAIN_ROLE)
        if packet.refusal:
            raise self._sandbox.failure("The script refused a recall.", query, packet.refusal)
        keys = packet.selected[:k]
        # A memory gives one fact at most, so equal lengths pair them up. Otherwise some texts were left out.
        if len(packet.facts) == len(packet.selected):
            return [Hit(key, text) for key, text in zip(keys, packet.facts, strict=False)]
        stored = self.get(keys)
        if lost := [key for key in keys if key not in stored]:
            raise self._sandbox.failure(f"The script selected {lost[0]}, but `inspect` doesn't show it.", query)
        return [Hit(key, stored[key].text) for key in keys]

    def count(self) -> int:
        return len(self._rows())

    def clear(self) -> None:
        """There is no delete, but every command makes the database if it is missing."""
        for file in self._database.parent.glob(f"{self._database.name}*"):
            file.unlink()

    def get(self, keys: Sequence[str]) -> dict[str, Stored]:
        rows = [found.memory for key in keys if (found := self._inspect(key))]
        return {row.id: Stored(row.summary, "active" if row.is_active else "archived") for row in rows}

    def update(self, key: str, text: str, scope: str) -> Outcome:
        return self.add(replace(_plain(text, scope), replaces=key))

    def archive(self, key: str, scope: str, reason: str | None = None) -> Outcome:
        reply = self._script.send(replies.Refreshed, "refresh", stale_memory_ids=[key], refresh_reason=reason)
        if isinstance(reply, Refusal):
            return Outcome(refusal=reply.reason)
        return Outcome() if key in reply.deactivated else Outcome(refusal=f"`refresh` skipped {key}")

    def initialise(self, path: Path) -> Outcome:
        self._sandbox.env[_DATABASE] = str(path)
        try:
            reply = self._script.run(replies.Reply, "init")
        finally:
            self._sandbox.env[_DATABASE] = str(self._database)
        return Outcome(refusal=reply.reason) if isinstance(reply, Refusal) else Outcome()

    def add(self, note: Note) -> Outcome:
        reply = self._script.send(
            replies.Added,
            "add",
            memory_type=note.kind,
            title=note.title,
            summary=note.text,
            role_scope=note.role,
            abstraction_level=note.level,
            importance=note.importance,
            confidence=note.confidence,
            success_score=note.success,
            details={"hard_constraint": note.rules} if note.rules else None,
            replaces_memory_id=note.replaces,
            edges=[dict(zip(("edge_type", "to_memory_id", "weight"), note.edge, strict=True))] if note.edge else None,
            **_ids(note.task),
        )
        return Outcome(refusal=reply.reason) if isinstance(reply, Refusal) else Outcome(reply.memory_id)

    def reflect(self, goal: str, task: str, *, worked: tuple[str, ...], failed: str, lesson: str, plan: str) -> Outcome:
        reply = self._script.send(
            replies.Reflected,
            "reflect",
            goal=goal,
            outcome="completed",
            what_worked=worked,
            what_failed=[failed],
            lessons=[lesson],
            next_time=[plan],
            create_procedure=True,
            **_ids(task),
        )
        return Outcome(refusal=reply.reason) if isinstance(reply, Refusal) else Outcome(reply.reflection_memory_id)

    def route(self, goal: str, task: str, role: str) -> Packet:
        reply = self._script.send(
            replies.Routed,
            "route",
            goal=goal,
            step_role=role,
            user_constraints=[],
            recent_failures=[],
            unresolved_questions=[],
            **_ids(task),
        )
        if isinstance(reply, Refusal):
            return Packet(refusal=reply.reason)
        return Packet(
            selected=reply.packet.selected_memory_ids,
            constraints=reply.packet.hard_constraints,
            facts=reply.packet.relevant_facts,
            procedures=reply.packet.procedures_to_follow,
            pitfalls=reply.packet.pitfalls_to_avoid,
            ranked=tuple(candidate.id for candidate in reply.debug.selected_memories),
        )

    def standing(self, key: str) -> dict[str, Standing | None]:
        listed = next((row for row in self._rows() if row.id == key), None)
        inspected = self._inspect(key)
        return {"list": _standing(listed), "inspect": _standing(inspected.memory if inspected else None)}

    def _rows(self) -> list[replies.Row]:
        reply = self._script.run(replies.Listed, "list", "--limit", _EVERY_ROW)
        if isinstance(reply, Refusal):
            raise self._sandbox.failure("The script refused to list its memories.", "list", reply.reason)
        return reply.items

    def _inspect(self, key: str) -> replies.Inspected | None:
        reply = self._script.run(replies.Inspected, "inspect", "--memory-id", key)
        if not isinstance(reply, Refusal):
            return reply
        if "not found" in reply.reason:
            return None
        raise self._sandbox.failure("The script refused to show a memory.", f"inspect {key}", reply.reason)


def _plain(text: str, scope: str) -> Note:
    """The script's default weights, and a title that adds no word to rank by."""
    title = textwrap.shorten(text, _TITLE_LENGTH, placeholder="") or text.strip()[:_TITLE_LENGTH]
    return Note(kind=PLAIN_KIND, title=title, text=text, task=scope)


def _ids(task: str) -> dict[str, str]:
    return {"task_id": task, "session_id": task}


def _standing(row: replies.Row | None) -> Standing | None:
    return Standing(bool(row.is_active), row.replaced_by_memory_id, row.retired_reason) if row else None
