"""The shortest useful system, and the one to copy."""

import re
import uuid
from collections.abc import Sequence
from typing import ClassVar

from pydantic import PositiveInt

from omh_lib.api import Capability, ConfigurableSystem, Hit, Memory, Outcome, Profile, Sandbox, Stored


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


class WordStore(Memory):
    def __init__(self, max_entries: int | None = None) -> None:
        self._most = max_entries
        self._notes: dict[str, tuple[str, str, set[str]]] = {}  # scope, text and words, by key

    def remember(self, text: str, scope: str) -> Outcome:
        return self.update(uuid.uuid4().hex, text, scope)

    def recall(self, query: str, scope: str, k: int) -> list[Hit]:
        asked = _words(query)
        hits = [
            Hit(key, text, score=len(asked & words) / len(asked | words))
            for key, (home, text, words) in list(self._notes.items())
            if home == scope and (asked & words)
        ]
        return sorted(hits, key=lambda hit: -(hit.score or 0))[:k]

    def count(self) -> int:
        return len(self._notes)

    def get(self, keys: Sequence[str]) -> dict[str, Stored]:
        return {key: Stored(self._notes[key][1]) for key in keys if key in self._notes}

    def update(self, key: str, text: str, scope: str) -> Outcome:
        self._notes[key] = scope, text, _words(text)
        if self._most and len(self._notes) > self._most:
            del self._notes[next(iter(self._notes))]  # the oldest
        return Outcome(key)

    def forget(self, key: str, scope: str) -> Outcome:
        return Outcome() if self._notes.pop(key, None) else Outcome(refusal="There is no such memory.")


class InMemory(ConfigurableSystem):
    """A dictionary, searched by shared words."""

    tunable: ClassVar = {"max_entries": PositiveInt}

    def profile(self) -> Profile:
        can = {Capability.QUESTIONS, Capability.SCOPES, Capability.GET, Capability.UPDATE, Capability.DELETE}
        return Profile(version="1", capabilities=frozenset(can))

    def start(self, sandbox: Sandbox) -> WordStore:
        return WordStore(**self.chosen_settings)
