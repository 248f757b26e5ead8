"""The two ways to do without a memory system: recall nothing, or recall everything."""

import uuid

from omh_lib.api import Capability, Hit, Memory, Outcome, Profile, Sandbox, System

_ANY_QUERY = frozenset({Capability.QUESTIONS})
_NOTE = "A yardstick is no real system, and is scored without the suites' fixtures."
_UNRANKED = "It returns everything, oldest first. Only an agent gets it all; a check counts just the hits asked for."


class _Nothing(Memory):
    def remember(self, text: str, scope: str) -> Outcome:
        return Outcome(uuid.uuid4().hex)

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        return []

    def count(self) -> int:
        return 0


class NoMemory(System):
    """A yardstick that keeps nothing."""

    def profile(self) -> Profile:
        return Profile(version="1", capabilities=_ANY_QUERY, yardstick=True, keeps_nothing=True, notes=(_NOTE,))

    def start(self, sandbox: Sandbox) -> Memory:
        return _Nothing()


class _Transcript(Memory):
    def __init__(self) -> None:
        self._said: list[tuple[str, Hit]] = []

    def remember(self, text: str, scope: str) -> Outcome:
        hit = Hit(uuid.uuid4().hex, text)
        self._said.append((scope, hit))
        return Outcome(hit.key)

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        return [hit for home, hit in self._said if home == scope]

    def count(self) -> int:
        return len(self._said)


class InContext(System):
    """A yardstick that answers every query with the scope's whole history, oldest first."""

    def profile(self) -> Profile:
        can = _ANY_QUERY | {Capability.SCOPES}
        return Profile(version="1", capabilities=can, yardstick=True, notes=(_NOTE, _UNRANKED))

    def start(self, sandbox: Sandbox) -> Memory:
        return _Transcript()
