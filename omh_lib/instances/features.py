"""Small extensions of the memory interface. A driver derives from those whose capability it declares."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

from .memory import Capability, Hit, Memory, Outcome, feature


@feature(Capability.METADATA)
class Metadata(Memory):
    """A memory that stores metadata beside a text."""

    @abstractmethod
    def remember_with(self, text: str, scope: str, metadata: Mapping[str, str]) -> Outcome: ...

    @abstractmethod
    def metadata(self, key: str, scope: str) -> dict[str, object]:
        """A memory's metadata, which an update of its text keeps. It may have fields of the system's own."""


@feature(Capability.PAGING)
class Paging(Memory):
    """A memory whose search results can be read page by page."""

    @abstractmethod
    def page(self, query: str, scope: str, k: int, offset: int) -> list[Hit]:
        """Like `recall`, after skipping the best `offset` memories."""


@feature(Capability.EXPIRY)
class Expiry(Memory):
    """A memory whose writes can have a time to live."""

    @abstractmethod
    def remember_for(self, text: str, scope: str, seconds: float) -> Outcome:
        """Stores a memory that no search or `get` gives after that time, however often it is read."""


@feature(Capability.CHOSEN_KEYS)
class ChosenKeys(Memory):
    """A memory that lets the caller choose a key."""

    @abstractmethod
    def put(self, text: str, scope: str, name: str) -> Outcome:
        """Stores a memory under the caller's name for it, in place of the one that has that name in this scope.

        The outcome has its key for the other methods. That has to tell scopes apart, since `get` is given none.
        """


@feature(Capability.UNINDEXED)
class Unindexed(ChosenKeys):
    """A memory that can store a text without indexing it."""

    @abstractmethod
    def put_unindexed(self, text: str, scope: str, name: str) -> Outcome:
        """Like `put`, but no search is to find the memory."""


@feature(Capability.POLICY)
class Policies(Memory):
    """A memory that can be told what not to keep."""

    @abstractmethod
    def set_policy(self, policy: str, topics: Sequence[str], scope: str) -> Outcome:
        """Says what not to keep in this scope from now on: in a sentence, and as the topics that the sentence names."""


@feature(Capability.QUEUE)
class Queue(Memory):
    """A system that goes on working after it has answered a write. Its other reads and changes `settle` first."""

    @abstractmethod
    def settle(self) -> None:
        """Asks the system until it has nothing left to do. Raises Unsettled if that takes too long."""

    @abstractmethod
    def forget_now(self, key: str, scope: str) -> Outcome:
        """Like `forget`, without waiting."""


@feature(Capability.TRACES)
class Traces(Memory):
    """A memory that serves logs of its model requests, or caches."""

    @abstractmethod
    def traces(self, scope: str) -> dict[str, str]:
        """All the text of each log of model requests, or cache, that the system serves for this scope, by its name."""


@feature(Capability.SECTIONS)
class BriefingSections(Memory):
    """A memory whose briefing can be read section by section."""

    @abstractmethod
    def sections(self, scope: str) -> dict[str, str]:
        """The text of each section of a briefing that isn't empty.

        They are project_context, experience_summary, graveyard, stale_memories, contradiction_warnings,
        reinstate_candidates and new_knowledge. The last holds every scope's.
        """

    @abstractmethod
    def describe_scope(self, scope: str, text: str) -> Outcome:
        """Sets the text of the briefing's project_context."""

    @abstractmethod
    def set_aside(self, key: str) -> Outcome:
        """Turns a memory into one that the briefing offers to reinstate."""


@feature(Capability.SESSION_HOOK)
class SessionHook(Memory):
    """A memory with a hook that runs when an agent's session starts."""

    @abstractmethod
    def session_start(self, scope: str) -> list[str]:
        """What the hook tells an agent whose session opens; dead ends are among it."""


@feature(Capability.TOOL_LIST)
class ToolList(Memory):
    """An MCP server whose tool list can be checked."""

    @abstractmethod
    def tool_problems(self) -> dict[str, list[str]]:
        """For each revision of MCP that the server offers, what its tool list lacks for this driver or any client."""
