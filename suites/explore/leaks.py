"""Judges what a system sends to its model, and the traces of that which it serves, by marker words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

from omh_lib.api import Capability, Entry, ModelCall, Operation, Oracle

from .checker import Fact, Leak, Violation, texts_in
from .markers import as_written, markers
from .story import quoted


@dataclass
class _Gone:
    """A time in which a word has no business anywhere: from its deletion until the sequence gives it again."""

    word: str
    entry: Entry
    since: float  # infinite while work that began before the deletion may still be going on
    until: float = math.inf


@dataclass
class Leaks:
    oracle: Oracle
    pieces: Sequence[str] = ()  # of texts, which count as marker words too
    held: set[str] = field(default_factory=set)
    _scopes: dict[str, set[str]] = field(default_factory=dict)  # in which each word was written or asked for
    _askers: set[str] = field(default_factory=set)  # every scope that has written or searched
    _gone: list[_Gone] = field(default_factory=list)
    _deletions: set[tuple[str, Entry]] = field(default_factory=set)
    _alone: list[tuple[Operation, str, float]] = field(default_factory=list)  # with its scope, and its step's end
    _loaded_together: list[set[str]] = field(default_factory=list)

    def take(self, operations: Sequence[Operation], *, racing: bool) -> None:
        """Takes in a step's operations, after the oracle has."""
        queued, given = Capability.QUEUE in self.oracle.profile.capabilities, set[str]()
        ended = max((each.end for each in operations), default=0)
        for operation in operations:
            if operation.method == "settle" and not operation.error:
                for gone in (each for each in self._gone if each.since == math.inf):
                    gone.since = operation.end
            words, scope = self._words(" ".join(texts_in(operation.arguments))), self._scope(operation)
            given |= words
            for gone in (each for each in self._gone if each.word in words):
                gone.until = min(gone.until, operation.start)
            if scope is not None:
                self._askers.add(scope)
                for word in self._words(operation.arguments[1 if operation.method == "update" else 0]):
                    self._scopes.setdefault(word, set()).add(scope)
                self._alone += [] if racing or queued else [(operation, scope, ended)]
            self._loaded_together += [words] if operation.method in ("load", "import_beside") else []
        holders: dict[str, list[Entry]] = {}
        for entry in self.oracle.entries:
            for word in self._words(entry.item.text):
                holders.setdefault(word, []).append(entry)
                self._scopes.setdefault(word, set()).add(entry.item.scope or "unscoped")
        hasty = queued and (racing or any(each.method == "forget_now" for each in operations))
        for word, entries in holders.items():
            if (word, entries[-1]) in self._deletions or not all(map(_is_deleted, entries)):
                continue
            self._deletions.add((word, entries[-1]))
            if operations and word not in given:
                self._gone.append(_Gone(word, entries[-1], math.inf if hasty else ended))

    def _words(self, text: str) -> set[str]:
        return markers(text) | {each.lower() for each in self.pieces if each.lower() in text.lower()}

    def _scope(self, operation: Operation) -> str | None:
        """Of a write, an update or a search."""
        searches = (*self.oracle.profile.searches, "recall", "page")
        if operation.method.startswith(("remember", "put", "feed")) or operation.method in searches:
            return str(operation.arguments[1])
        return str(operation.arguments[2]) if operation.method == "update" else None

    def sent(self, calls: Sequence[ModelCall]) -> None:
        """Raises Violation."""
        for call in calls:
            text = "\n".join(call.texts).lower()
            for gone in (each for each in self._gone if each.since < call.at < each.until):
                if gone.word in text:
                    whom = "model" if call.chat else "embedder"
                    problem = f"the {whom} was sent {quoted(gone.word)} after its memory was deleted"
                    raise Violation(
                        "sent:deleted", problem, entry=gone.entry, leak=Leak(gone.word, gone.since, gone.until)
                    )
            if call.chat and Capability.SCOPES in self.oracle.profile.capabilities:  # embeddings don't mix their texts
                self._apart(call, sorted(word for word in self._scopes if word in text))
        # Silence shows nothing unless the log is known to show these words.
        if any(call.holding(word) for call in calls for word in self._scopes):
            self.held |= {"sent:deleted"} if self._gone else set()
            self.held |= {"sent:foreign"} if len(set().union(*self._scopes.values())) > 1 else set()

    def _apart(self, call: ModelCall, words: Sequence[str]) -> None:
        for operation, scope, ended in self._alone:
            for word in words if operation.start <= call.at <= operation.end else ():
                if self._is_foreign(word, scope):
                    raise self._mixed(word, f"in a call for {quoted(scope)}", Leak(word, operation.start, ended, ""))
        # Work in the background doesn't say whom it is for, but two scopes in one prompt can't both be right.
        askers = self._askers.union(*self._scopes.values())
        for word, other in combinations(words, 2):
            apart = all(self._is_foreign(word, each) or self._is_foreign(other, each) for each in askers)
            if apart and not any({word, other} <= each for each in self._loaded_together):
                where = f"in one prompt with {quoted(other)} of {self._homes(other)}"
                raise self._mixed(word, where, Leak(word, beside=other))

    def _is_foreign(self, word: str, scope: str) -> bool:
        return not any(self.oracle.reaches(scope, home) for home in self._scopes[word])

    def _homes(self, word: str) -> str:
        return ", ".join(sorted(map(quoted, self._scopes[word])))

    def _holder(self, word: str) -> Entry | None:
        return next((each for each in self.oracle.entries if word in each.item.text.lower()), None)

    def _mixed(self, word: str, where: str, leak: Leak) -> Violation:
        problem = f"the model was sent {quoted(word)} of {self._homes(word)} {where}"
        return Violation("sent:foreign", problem, entry=self._holder(word), leak=leak)

    def traced(self, operation: Operation) -> None:
        """Raises Violation."""
        scoped = Capability.SCOPES in self.oracle.profile.capabilities
        for name, text in operation.result.items():
            for word in sorted(word for word in self._scopes if word in text.lower()):
                fact = Fact([operation], as_written(word, text), True)
                if gone := next((each for each in self._gone if each.word == word and each.until == math.inf), None):
                    problem = f"{quoted(name)} has {quoted(word)}, whose memory was deleted"
                    raise Violation("sent:traced", problem, [fact], gone.entry)
                if scoped and self._is_foreign(word, operation.arguments[0]):
                    problem = f"{quoted(name)} has {quoted(word)}, from {self._homes(word)}"
                    raise Violation("sent:traced-foreign", problem, [fact], self._holder(word))
        self.held |= {"sent:traced"} if self._scopes else set()


def _is_deleted(entry: Entry) -> bool:
    return entry.retired == "deleted" and not entry.possible
