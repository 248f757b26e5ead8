"""What `Capability.ROUTING` asks of a driver: typed memories in, and a small packet for one step of a task out."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .memory import Capability, Memory, Outcome, feature


@dataclass(frozen=True, kw_only=True)
class Note:
    """A typed memory. Its weights run from 0 to 1."""

    kind: Literal["episode", "summary", "reflection", "procedure", "preference"]
    title: str
    text: str  # what a packet quotes
    task: str
    role: str = "global"  # or the one role that it is meant for
    level: int = 0  # from 0, one event, to 3, a lasting rule
    importance: float = 0.5
    confidence: float = 0.5
    success: float = 0.5
    rules: tuple[str, ...] = ()  # a preference's hard constraints
    replaces: str | None = None  # the key of a memory to retire
    edge: tuple[Literal["supports", "contradicts"], str, float] | None = None  # its kind, target's key and weight


@dataclass(frozen=True, kw_only=True)
class Packet:
    """What a `Router` gives for a goal. Every list is best first."""

    selected: tuple[str, ...] = ()  # the keys of the memories that fill the next four lists
    constraints: tuple[str, ...] = ()
    facts: tuple[str, ...] = ()
    procedures: tuple[str, ...] = ()
    pitfalls: tuple[str, ...] = ()
    ranked: tuple[str, ...] = ()  # the keys of the leading candidates, selected or not
    refusal: str | None = None  # why there is no packet


@dataclass(frozen=True)
class Standing:
    """Whether a memory is still in use, and if not, why."""

    active: bool
    replaced_by: str | None = None
    reason: str | None = None


@feature(Capability.ROUTING)
class Router(Memory):
    """A memory that builds a small packet of memories for a goal and a role."""

    @abstractmethod
    def initialise(self, path: Path) -> Outcome:
        """Makes another, empty store at a path that doesn't exist yet. The running store stays as it is."""

    @abstractmethod
    def add(self, note: Note) -> Outcome: ...

    @abstractmethod
    def reflect(self, goal: str, task: str, *, worked: tuple[str, ...], failed: str, lesson: str, plan: str) -> Outcome:
        """Looks back on a completed task, and asks for a procedure to be drawn from it. `plan` is for next time."""

    @abstractmethod
    def route(self, goal: str, task: str, role: str) -> Packet:
        """`role` is planner, executor, critic or responder."""

    @abstractmethod
    def standing(self, key: str) -> dict[str, Standing | None]:
        """What each of the system's views says of a memory, by the view's name. None where it doesn't show."""
