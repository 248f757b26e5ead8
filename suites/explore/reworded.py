"""Holds the answers of a system that rewords against the oracle, by keys and marker words alone.

A write may be any number of memories, so counts, limits, pages, scores, metadata and refusals aren't judged.
"""

from collections.abc import Sequence

from omh_lib.api import Capability, Dump, Entry, Hit, Operation, Stored

from .checker import LEEWAY, Checker, Fact
from .markers import as_written, markers

_GONE = ("deleted", "superseded", "expired")


class RewordedChecker(Checker):
    def _answer(self, operation: Operation, *, alone: bool) -> None:
        match operation.method, operation.arguments:
            case method, (query, scope, k) if method in self.profile.searches or method == "recall":
                self._hits(operation, scope)
                self._recalled(operation, query, scope, k)
            case "page", (_, scope, _, _):
                self._hits(operation, scope)
            case "get", (keys,):
                for key in keys:
                    self._got(operation, key, operation.result.get(key))
            case "export", (scopes,):
                self._exported(operation, scopes, operation.result)

    def pages(self, whole: Operation, pages: Sequence[Operation]) -> None:
        pass

    def _hits(self, operation: Operation, scope: str) -> None:
        for hit in operation.result:
            for piece, entries in self._sources(hit.source or hit.key, hit.text):
                own = [each for each in entries if self.oracle.reaches(scope, each.item.scope)]
                if not own and Capability.SCOPES in self.profile.capabilities:
                    raise self._foreign(operation, entries[-1], piece, hit.text)
                if not (hit.outdated and any(each.retired == "superseded" for each in own or entries)):
                    self._require_live(operation, own or entries, piece, hit.text)
        self.held |= {"served:live"} if any(each.key for each in self.oracle.entries) else set()

    def _sources(self, key: str, text: str) -> list[tuple[str, Sequence[Entry]]]:
        """Each marker word in a text, and then all of it, with the writes that it may have come from."""
        known = [(as_written(word, text), self._holding(word)) for word in sorted(markers(text))]
        return [(piece, entries) for piece, entries in (*known, (text, self.oracle.holders(key))) if entries]

    def _holding(self, word: str) -> list[Entry]:
        return [each for each in self.oracle.entries if word in each.item.text.lower()]

    def _require_live(self, operation: Operation, entries: Sequence[Entry], piece: str, text: str) -> None:
        if any(each.possible or each in self._flux for each in entries) or entries[-1].retired not in _GONE:
            return
        entry = entries[-1]
        if entry.successor and entry.successor.possible and markers(entry.successor.item.text) & markers(text):
            return  # "It was X, and is now Y."
        raise self._drawn_from(operation, entry, piece, text)

    def _is_owed(self, entry: Entry) -> bool:
        """Whether the store has to show something of it. A model may skip a text, or merge it with its like."""
        acknowledged = entry.live or (entry.possible and self._despite_failure(entry) and not entry.retired_by)
        if not (acknowledged and (words := markers(entry.item.text))) or entry in self._flux:
            return False
        duplicates = self.profile.allowances.duplicate_filter
        rivals = (
            each
            for each in self.oracle.entries
            if each is not entry
            if (duplicates and duplicates.value == "store") or self.oracle.reaches(entry.item.scope, each.item.scope)
            if each.possible or (each.retired_by and each.retired_by.end >= entry.write.start)
            if each.successor is not entry
        )
        return not any(each.is_like(entry.item.text) or words & markers(each.item.text) for each in rivals)

    def _require_shown(self, operation: Operation, entry: Entry, check: str, *, shown: bool) -> None:
        if self._is_owed(entry):
            self.held.add(check)
            if not shown:
                violation = self._lost(operation, entry, check)
                word = as_written(min(markers(entry.item.text)), entry.item.text)
                violation.facts = [Fact([operation], word, False, entry)]
                raise violation

    def _recalled(self, operation: Operation, query: str, scope: str, k: int) -> None:
        hits: list[Hit] = operation.result
        for entry in self.oracle.within(scope) if len(hits) < k or k >= 2 * LEEWAY else ():
            if entry.item.text == query and entry.indexed:
                shown = any(
                    _shows(entry, hit.source or hit.key, hit.text) or (hit.preview and not entry.key) for hit in hits
                )
                self._require_shown(operation, entry, "kept:search", shown=shown)

    def _got(self, operation: Operation, key: str, stored: Stored | None) -> None:
        if stored and stored.state != "archived":
            self._record(operation, key, stored.text)
        for entry in self.oracle.holders(key):
            self._require_shown(operation, entry, "kept:get", shown=stored is not None)

    def _exported(self, operation: Operation, scopes: Sequence[str], dump: Dump) -> None:
        for key, record in dump.memories.items():
            self._record(operation, dump.sources.get(key, key), record)
        for entry in (each for scope in scopes for each in self.oracle.within(scope)):
            shown = any(_shows(entry, key, record) for key, record in dump.memories.items())
            self._require_shown(operation, entry, "kept:export", shown=shown)

    def _record(self, operation: Operation, key: str, text: str) -> None:
        """A record may keep the text that an update replaced, as its history."""
        for piece, entries in self._sources(key, text):
            if not any(each.lingers or (each.retired == "superseded" and piece != text) for each in entries):
                self._require_live(operation, entries, key if piece == text else piece, text)


def _shows(entry: Entry, key: str, text: str) -> bool:
    return key == entry.key or any(word in text.lower() for word in markers(entry.item.text))
