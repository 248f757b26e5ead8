"""Small extensions of the memory interface. A driver derives from those whose capability it declares."""

from abc import abstractmethod

from .memory import Capability, Memory, Outcome, feature


@feature(Capability.SECTIONS)
class BriefingSections(Memory):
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
    @abstractmethod
    def session_start(self, scope: str) -> list[str]:
        """What the hook tells an agent whose session opens; dead ends are among it."""


@feature(Capability.TOOL_LIST)
class ToolList(Memory):
    @abstractmethod
    def tool_problems(self) -> dict[str, list[str]]:
        """For each revision of MCP that the server offers, what its tool list lacks for this driver or any client."""
