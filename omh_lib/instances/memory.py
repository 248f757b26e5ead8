"""The memory interface: what suites may ask of a system, and what drivers answer.

A driver raises RunError for a reply that it can't read. It never turns one into an empty result.
A well-formed refusal is an observation, and goes into `Outcome.refusal`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from ..errors import RunError


class Capability(StrEnum):
    """Beyond `remember`, `recall` and `count`. Each comment says what the driver then has to offer."""

    QUESTIONS = "questions"  # recall takes a question, and not only a piece of the text
    SCOPES = "scopes"  # a scope keeps memories apart
    PERSISTENT = "persistent"  # the whole store is in `sandbox.data`, and outlives a restart
    ERASURE = "erasure"  # the system promises that `forget` takes a text off the disk
    GET = "get"  # get
    DELETE = "delete"  # forget
    DELETE_SCOPE = "delete-scope"  # forget_scope
    DELETE_BY_QUERY = "delete-by-query"  # forget_matching, and archive_matching with ARCHIVE
    ARCHIVE = "archive"  # archive
    SUPPRESS = "suppress"  # suppress
    DEPRIORITISE = "deprioritise"  # deprioritise
    UPDATE = "update"  # update
    DEDUP = "dedup"  # feed turns away a paragraph that is already stored, also one that was replaced
    LINK = "link"  # link
    RESOLVE = "resolve"  # resolve
    REJECT = "reject"  # reject
    REASONS = "reasons"  # explain, suppressions: they keep the reason given to archive and suppress
    DERIVED = "derived"  # Item.derived_from
    # facts, confirm, Hit.source, Dump.sources. Only with --enrichment; reads and changes wait for extraction to end
    ENRICHMENT = "enrichment"
    HISTORY = "history"  # history
    AUDIT = "audit"  # audit
    CLEAN_AUDIT = "clean-audit"  # the system promises that `audit` has a row for each deletion, and never a text
    RAW_SEARCH = "raw-search"  # raw_search
    EXPORT = "export"  # export
    BACKUP = "backup"  # backup, restore
    IMPORT = "import"  # import_beside
    BRIEFING = "briefing"  # briefing, highlight
    SECTIONS = "briefing-sections"  # sections, describe_scope, set_aside
    MAINTENANCE = "maintenance"  # maintain
    TIDYING = "tidying"  # `maintain` archives the older of two copies, and looks for contradictions
    DEAD_ENDS = "dead-ends"  # warnings, and Item.dead_end
    HOOK = "hook"  # hook
    SESSION_HOOK = "session-hook"  # session_start
    TOOL_LIST = "tool-list"  # tool_problems
    BACKDATE = "backdate"  # Item.age_days
    ARTICLES = "articles"  # Item.expires_in_days
    WEAK_BAND = "weak-band"  # Hit.weak
    ROUTING = "routing"  # Memory is also a `Router`
    RANKING = "ranking"  # Hit.score, Item.effort and Profile.documented_score
    OMNIMEM_7_BINARY = "omnimem-7-binary"  # the System has a `launcher`, as OmniMem has, for OmniMem's own scripts


# The methods of Memory that a capability obliges a driver to write.
METHODS = {
    Capability.GET: ("get",),
    Capability.DELETE: ("forget",),
    Capability.DELETE_SCOPE: ("forget_scope",),
    Capability.DELETE_BY_QUERY: ("forget_matching",),
    Capability.ARCHIVE: ("archive",),
    Capability.SUPPRESS: ("suppress",),
    Capability.DEPRIORITISE: ("deprioritise",),
    Capability.UPDATE: ("update",),
    Capability.LINK: ("link",),
    Capability.RESOLVE: ("resolve",),
    Capability.REJECT: ("reject",),
    Capability.REASONS: ("explain", "suppressions"),
    Capability.HISTORY: ("history",),
    Capability.AUDIT: ("audit",),
    Capability.RAW_SEARCH: ("raw_search",),
    Capability.EXPORT: ("export",),
    Capability.BACKUP: ("backup", "restore"),
    Capability.IMPORT: ("import_beside",),
    Capability.BRIEFING: ("briefing", "highlight"),
    Capability.SECTIONS: ("sections", "describe_scope", "set_aside"),
    Capability.MAINTENANCE: ("maintain",),
    Capability.DEAD_ENDS: ("warnings",),
    Capability.HOOK: ("hook",),
    Capability.SESSION_HOOK: ("session_start",),
    Capability.TOOL_LIST: ("tool_problems",),
}


@dataclass(frozen=True)
class Item:
    """A memory to load. A system ignores the fields that it has no capability for."""

    text: str
    scope: str | None
    kind: Literal["episode", "preference", "knowledge", "article"] = "episode"
    age_days: float = 0
    effort: int | None = None
    dead_end: str | None = None
    expires_in_days: float | None = None
    derived_from: str | None = None  # the key of the memory that this fact was drawn from


@dataclass(frozen=True)
class Hit:
    key: str
    text: str
    score: float | None = None
    similarity: float | None = None
    weak: bool = False  # the system marks it as a doubtful match
    outdated: bool = False  # the system marks it as replaced
    source: str | None = None  # for an extracted fact, the key of the memory that it was drawn from
    preview: bool = False  # the system marks the text as cut short, and `get` gives all of it


@dataclass(frozen=True)
class Outcome:
    """The answer to a write: the key of what was stored, if anything, or why it was refused."""

    key: str | None = None
    refusal: str | None = None
    duplicate: bool = False  # refused because the store already holds it

    @property
    def ok(self) -> bool:
        return self.refusal is None


@dataclass(frozen=True)
class Stored:
    text: str
    state: str = "active"  # or archived, or deprioritised


@dataclass(frozen=True)
class AuditRow:
    text: str  # the whole row
    deletion: bool


@dataclass(frozen=True)
class Dump:
    memories: dict[str, str]  # each whole record, by key
    logs: list[str] | None = None  # logged queries; None where the format has none
    file: bytes | None = field(default=None, repr=False)  # a backup as the system wrote it
    sources: dict[str, str] = field(default_factory=dict)  # for each extracted fact's key, its source's


class Memory(ABC):
    """One running store. A driver writes the three abstract methods and those of its capabilities."""

    @abstractmethod
    def remember(self, text: str, scope: str) -> Outcome: ...

    @abstractmethod
    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        """The best `k` memories, best first."""

    @abstractmethod
    def count(self) -> int:
        """How many memories the store holds, in every scope and state."""

    def search(self, path: str, query: str, scope: str, k: int) -> list[Hit]:
        """Asks through a method, shaped like `recall`, that the profile names."""
        hits: list[Hit] = getattr(self, path)(query, scope, k)
        return hits

    def load(self, items: Sequence[Item]) -> list[Outcome]:
        """Stores prepared memories: one outcome for each, in order."""
        return [self.remember(item.text, item.scope or "unscoped") for item in items]

    def feed(self, document: str, scope: str) -> list[Outcome]:
        """Takes in a document: one outcome for each paragraph."""
        return [self.remember(paragraph, scope) for paragraph in document.split("\n\n")]

    def clear(self) -> None:  # noqa: B027
        """Empties the store, if there is a quicker way than a new instance. The harness checks the result."""

    def _unwritten(self, method: str) -> RunError:
        return RunError(
            f"The system declares a capability that needs `{method}`, which {type(self).__name__} doesn't have. "
            "Write that method, or take the capability out of the profile."
        )

    def get(self, keys: Sequence[str]) -> dict[str, Stored]:
        """The memories that exist, of those named."""
        raise self._unwritten("get")

    def forget(self, key: str, scope: str) -> Outcome:
        raise self._unwritten("forget")

    def forget_scope(self, scope: str) -> Outcome:
        raise self._unwritten("forget_scope")

    def forget_matching(self, query: str) -> int:
        """Lets the system choose what to delete, and says how many memories it chose."""
        raise self._unwritten("forget_matching")

    def archive(self, key: str, scope: str, reason: str | None = None) -> Outcome:
        """Hides a memory without deleting it."""
        raise self._unwritten("archive")

    def archive_matching(self, query: str) -> int:
        raise self._unwritten("archive_matching")

    def suppress(self, topic: str, reason: str | None = None) -> Outcome:
        raise self._unwritten("suppress")

    def suppressions(self) -> str:
        """All that the system says about its suppressed topics."""
        raise self._unwritten("suppressions")

    def explain(self, key: str) -> str:
        """All that the system says about one memory."""
        raise self._unwritten("explain")

    def deprioritise(self, key: str) -> Outcome:
        raise self._unwritten("deprioritise")

    def update(self, key: str, text: str, scope: str) -> Outcome:
        """Replaces a memory's text. The outcome has the key that now holds it."""
        raise self._unwritten("update")

    def link(self, scope: str, query: str | None) -> list[frozenset[str]]:
        """Scans for contradictions, near `query` if given, and returns the pairs of keys found."""
        raise self._unwritten("link")

    def confirm(self, scope: str, query: str | None) -> list[frozenset[str]]:
        """Like `link`, but only the pairs that the system's model agrees with."""
        raise self._unwritten("confirm")

    def facts(self, query: str, scope: str) -> list[Hit]:
        """The extracted facts that match, also those that a recall would hide behind their source."""
        raise self._unwritten("facts")

    def resolve(self, loser: str, winner: str) -> Outcome:
        raise self._unwritten("resolve")

    def reject(self, key: str, other: str) -> Outcome:
        """Settles a contradiction by saying that both sides are wrong."""
        raise self._unwritten("reject")

    def history(self, key: str, scope: str) -> list[str]:
        """Every text that can still be learnt about a replaced memory."""
        raise self._unwritten("history")

    def audit(self, keys: Sequence[str]) -> dict[str, list[AuditRow]]:
        """The rows about each of these memories."""
        raise self._unwritten("audit")

    def raw_search(self, query: str, scopes: Sequence[str]) -> list[Hit]:
        """The 100 nearest memories in the index, whatever their state."""
        raise self._unwritten("raw_search")

    def export(self, scopes: Sequence[str]) -> Dump:
        """Everything in these scopes, at least."""
        raise self._unwritten("export")

    def backup(self) -> Dump:
        raise self._unwritten("backup")

    def restore(self, backup: Dump, *, newer: bool = False) -> Outcome:
        """Merges the backup's file or, without one, its memories. `newer` dates those after every change so far."""
        raise self._unwritten("restore")

    def import_beside(self, items: Sequence[Item]) -> list[Outcome]:
        """Like `load`, but through a second process, while the server runs."""
        raise self._unwritten("import_beside")

    def briefing(self, scope: str) -> list[str]:
        """The parts of a briefing that belong to its scope."""
        raise self._unwritten("briefing")

    def highlight(self, key: str) -> Outcome:
        """Turns a memory into one that the briefing lists."""
        raise self._unwritten("highlight")

    def sections(self, scope: str) -> dict[str, str]:
        """The text of each section of a briefing that isn't empty.

        They are project_context, experience_summary, graveyard, stale_memories, contradiction_warnings,
        reinstate_candidates and new_knowledge. The last holds every scope's.
        """
        raise self._unwritten("sections")

    def describe_scope(self, scope: str, text: str) -> Outcome:
        """Sets the text of the briefing's project_context."""
        raise self._unwritten("describe_scope")

    def set_aside(self, key: str) -> Outcome:
        """Turns a memory into one that the briefing offers to reinstate."""
        raise self._unwritten("set_aside")

    def maintain(self, scope: str) -> Outcome:
        """Runs every background job once."""
        raise self._unwritten("maintain")

    def warnings(self, query: str, scope: str) -> list[str]:
        """The dead-end warnings that a recall brings."""
        raise self._unwritten("warnings")

    def hook(self, edit: str, scope: str) -> list[str]:
        """The hook's reasons for stopping an edit; none if it is allowed."""
        raise self._unwritten("hook")

    def session_start(self, scope: str) -> list[str]:
        """What the hook tells an agent whose session opens; dead ends are among it."""
        raise self._unwritten("session_start")

    def tool_problems(self) -> dict[str, list[str]]:
        """For each revision of MCP that the server offers, what its tool list lacks for this driver or any client."""
        raise self._unwritten("tool_problems")
