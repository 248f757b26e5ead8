"""The memory interface: what suites may ask of a system, and what drivers answer.

A driver raises RunError for a reply that it can't read. It never turns one into an empty result.
A well-formed refusal is an observation, and goes into `Outcome.refusal`.
"""

# The bodies of the optional methods are empty, because `_needed_by` replaces them.
# ruff: noqa: B027
# mypy: disable-error-code="empty-body"

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import wraps
from typing import Any, Literal, NoReturn, TypeVar, cast

from ..errors import RunError


# Those without a comment only ask for methods. The comments go into docs/reference/capabilities.md.
class Capability(StrEnum):
    """What a system offers beyond `remember`, `recall` and `count`."""

    QUESTIONS = "questions"  # `recall` takes a question, and not only a piece of the text
    SCOPES = "scopes"  # a scope keeps memories apart
    PERSISTENT = "persistent"  # the whole store is in `sandbox.data`, and outlives a restart
    ERASURE = "erasure"  # the system promises that `forget` takes a text off the disk
    SCOPE_CHECK = "scope-check"  # `forget` and `update` leave alone a memory of another scope than the one named
    METADATA = "metadata"
    PAGING = "paging"
    EXPIRY = "expiry"
    CHOSEN_KEYS = "chosen-keys"
    UNINDEXED = "unindexed"
    POLICY = "policy"
    GET = "get"
    DELETE = "delete"
    DELETE_SCOPE = "delete-scope"
    DELETE_BY_QUERY = "delete-by-query"
    ARCHIVE = "archive"
    SUPPRESS = "suppress"
    DEPRIORITISE = "deprioritise"
    UPDATE = "update"
    DEDUP = "dedup"  # `feed` turns away a paragraph that is already stored, also one that was replaced
    LINK = "link"
    RESOLVE = "resolve"
    REJECT = "reject"
    REASONS = "reasons"  # the system keeps the reason given to `archive` and `suppress`
    DERIVED = "derived"  # `load` takes `Item.derived_from`
    # It fills `Hit.source` and `Dump.sources`, and waits for extraction before reads and changes. Only with a model
    ENRICHMENT = "enrichment"
    MODEL = "model"  # it chats with a model, through `Instance.gateway`
    # What it serves is the model's wording, in any number of memories. All of those have the key of their write
    REWORDS = "rewords"
    QUEUE = "queue"
    TRACES = "traces"
    HISTORY = "history"
    AUDIT = "audit"
    CLEAN_AUDIT = "clean-audit"  # the system promises that `audit` has a row for each deletion, and never a text
    RAW_SEARCH = "raw-search"
    EXPORT = "export"
    BACKUP = "backup"
    IMPORT = "import"
    BRIEFING = "briefing"
    SECTIONS = "briefing-sections"
    MAINTENANCE = "maintenance"
    TIDYING = "tidying"  # `maintain` archives the older of two copies, and looks for contradictions
    DEAD_ENDS = "dead-ends"  # `load` takes `Item.dead_end`
    HOOK = "hook"
    SESSION_HOOK = "session-hook"
    TOOL_LIST = "tool-list"
    BACKDATE = "backdate"  # `load` takes `Item.age_days`
    ARTICLES = "articles"  # `load` takes `Item.expires_in_days`
    WEAK_BAND = "weak-band"  # it sets `Hit.weak` on doubtful matches
    ROUTING = "routing"
    RANKING = "ranking"  # `Hit.score` follows `Profile.documented_score`, and `load` takes `Item.effort`
    OMNIMEM_7_BINARY = "omnimem-7-binary"  # the `System` has a `launcher`, as OmniMem has, for OmniMem's own scripts


# Filled by the two decorators below: what a driver with these capabilities has to write, or to derive from.
METHODS: dict[str, frozenset[Capability]] = {}
FEATURES: dict[Capability, type["Memory"]] = {}

_Method = TypeVar("_Method", bound=Callable[..., Any])
_Feature = TypeVar("_Feature", bound=type["Memory"])


def _needed_by(*capabilities: Capability) -> Callable[[_Method], _Method]:
    """Declares a method that a driver has to write if it has all these capabilities. Unwritten, it raises RunError."""

    def declare(method: _Method) -> _Method:
        METHODS[method.__name__] = frozenset(capabilities)

        @wraps(method)
        def unwritten(self: object, *_: object, **__: object) -> NoReturn:
            raise RunError(
                f"The system declares a capability that needs `{method.__name__}`, which {type(self).__name__} "
                "doesn't have. Write that method, or take the capability out of the profile."
            )

        return cast(_Method, unwritten)

    return declare


def feature(capability: Capability) -> Callable[[_Feature], _Feature]:
    """Declares the subclass of Memory that a driver with this capability has to derive from."""

    def declare(interface: _Feature) -> _Feature:
        FEATURES[capability] = interface
        return interface

    return declare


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
    """One result of a search."""

    key: str
    text: str
    score: float | None = None
    similarity: float | None = None
    weak: bool = False  # the system marks it as a doubtful match
    outdated: bool = False  # the system marks it as replaced
    source: str | None = None  # for an extracted fact, the key of the memory that it was drawn from
    preview: bool = False  # the system marks the text as cut short, and `get` gives all of it
    rows: int = 1  # how many rows of the reply it stands for, if the driver merged copies or pieces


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
    """A memory as `get` gives it."""

    text: str
    state: str = "active"  # or archived, or deprioritised


@dataclass(frozen=True)
class AuditRow:
    """One row of the audit log."""

    text: str  # the whole row
    deletion: bool


@dataclass(frozen=True)
class Dump:
    """What an export or a backup holds."""

    memories: dict[str, str]  # each whole record, by key
    logs: list[str] | None = None  # logged queries; None where the format has none
    file: bytes | None = field(default=None, repr=False)  # a backup as the system wrote it
    sources: dict[str, str] = field(default_factory=dict)  # for each extracted fact's key, its source's


class Memory(ABC):
    """One running store. A driver writes the three abstract methods and those of its capabilities.

    It gains no more methods. A new feature is a subclass, as `Router` is.
    """

    # The core, which every system has.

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

    def clear(self) -> None:
        """Empties the store, if there is a quicker way than a new instance. The harness checks the result."""

    # Common to many systems.

    @_needed_by(Capability.GET)
    def get(self, keys: Sequence[str]) -> dict[str, Stored]:
        """The memories that exist, of those named."""

    @_needed_by(Capability.DELETE)
    def forget(self, key: str, scope: str) -> Outcome: ...

    @_needed_by(Capability.DELETE_SCOPE)
    def forget_scope(self, scope: str) -> Outcome: ...

    @_needed_by(Capability.DELETE_BY_QUERY)
    def forget_matching(self, query: str) -> int:
        """Lets the system choose what to delete, and says how many memories it chose."""

    @_needed_by(Capability.ARCHIVE)
    def archive(self, key: str, scope: str, reason: str | None = None) -> Outcome:
        """Hides a memory without deleting it."""

    @_needed_by(Capability.ARCHIVE, Capability.DELETE_BY_QUERY)
    def archive_matching(self, query: str) -> int: ...

    @_needed_by(Capability.UPDATE)
    def update(self, key: str, text: str, scope: str) -> Outcome:
        """Replaces a memory's text. The outcome has the key that now holds it."""

    @_needed_by(Capability.HISTORY)
    def history(self, key: str, scope: str) -> list[str]:
        """Every text that can still be learnt about a replaced memory."""

    @_needed_by(Capability.AUDIT)
    def audit(self, keys: Sequence[str]) -> dict[str, list[AuditRow]]:
        """The rows about each of these memories."""

    @_needed_by(Capability.EXPORT)
    def export(self, scopes: Sequence[str]) -> Dump:
        """Everything in these scopes, at least."""

    @_needed_by(Capability.BACKUP)
    def backup(self) -> Dump: ...

    @_needed_by(Capability.BACKUP)
    def restore(self, backup: Dump, *, newer: bool = False) -> Outcome:
        """Merges the backup's file or, without one, its memories. `newer` dates those after every change so far."""

    @_needed_by(Capability.MAINTENANCE)
    def maintain(self, scope: str) -> Outcome:
        """Runs every background job once."""

    # First met in one system, and shaped by it.

    @_needed_by(Capability.SUPPRESS)
    def suppress(self, topic: str, reason: str | None = None) -> Outcome: ...

    @_needed_by(Capability.REASONS)
    def suppressions(self) -> str:
        """All that the system says about its suppressed topics."""

    @_needed_by(Capability.REASONS)
    def explain(self, key: str) -> str:
        """All that the system says about one memory."""

    @_needed_by(Capability.DEPRIORITISE)
    def deprioritise(self, key: str) -> Outcome: ...

    @_needed_by(Capability.LINK)
    def link(self, scope: str, query: str | None) -> list[frozenset[str]]:
        """Scans for contradictions, near `query` if given, and returns the pairs of keys found."""

    @_needed_by(Capability.ENRICHMENT)
    def confirm(self, scope: str, query: str | None) -> list[frozenset[str]]:
        """Like `link`, but only the pairs that the system's model agrees with."""

    @_needed_by(Capability.ENRICHMENT)
    def facts(self, query: str, scope: str) -> list[Hit]:
        """The extracted facts that match, also those that a recall would hide behind their source."""

    @_needed_by(Capability.RESOLVE)
    def resolve(self, loser: str, winner: str) -> Outcome: ...

    @_needed_by(Capability.REJECT)
    def reject(self, key: str, other: str) -> Outcome:
        """Settles a contradiction by saying that both sides are wrong."""

    @_needed_by(Capability.RAW_SEARCH)
    def raw_search(self, query: str, scopes: Sequence[str]) -> list[Hit]:
        """The 100 nearest memories in the index, whatever their state."""

    @_needed_by(Capability.IMPORT)
    def import_beside(self, items: Sequence[Item]) -> list[Outcome]:
        """Like `load`, but through a second process, while the server runs."""

    @_needed_by(Capability.BRIEFING)
    def briefing(self, scope: str) -> list[str]:
        """The parts of a briefing that belong to its scope."""

    @_needed_by(Capability.BRIEFING)
    def highlight(self, key: str) -> Outcome:
        """Turns a memory into one that the briefing lists."""

    @_needed_by(Capability.DEAD_ENDS)
    def warnings(self, query: str, scope: str) -> list[str]:
        """The dead-end warnings that a recall brings."""

    @_needed_by(Capability.HOOK)
    def hook(self, edit: str, scope: str) -> list[str]:
        """The hook's reasons for stopping an edit; none if it is allowed."""
