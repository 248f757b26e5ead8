"""Four correct stores that differ as real ones do. Any fault reported for them is a false alarm."""

import hashlib
import json
import math
import threading
import time
import uuid
from collections import Counter
from dataclasses import dataclass
from difflib import SequenceMatcher

from blind_store import MISSING, Store, words

from omh_lib.api import Allowances, Capability, Documented, Hit, Memory, Outcome, Paging, Profile, Stored, System

STOP_WORDS = frozenset(words("a an and are as at be by for from in is it of on or that the to was what which with"))
LARGEST_K = 50
DELAY = 0.05


def _profile(can, **promises):
    return Profile(version="1", capabilities=frozenset(map(Capability, can.split())), **promises)


class Notepad(Store):
    def _new_key(self, text, scope):
        return str(self.db.execute("SELECT coalesce(max(CAST(key AS INTEGER)), 0) + 1 FROM rows").fetchone()[0])

    def _owned(self, key, scope):
        return self._row(key)

    def page(self, query, scope, k, offset):
        with self._reading():
            rows = self._select("ORDER BY CAST(key AS INTEGER) DESC")
        return [Hit(row.key, row.text) for row in rows if query.casefold() in row.text.casefold()][offset : offset + k]


class BlindA(System):
    """No scopes, search by substring with the newest first, and integer keys that are reused after a deletion."""

    def profile(self):
        return _profile("persistent get delete update paging metadata")

    def start(self, sandbox):
        return Notepad(sandbox)


class Hashed(Store):
    def _new_key(self, text, scope):
        return hashlib.sha256(json.dumps([scope, text]).encode()).hexdigest()[:24]

    def _owned(self, key, scope):
        return super()._owned(key, scope.casefold())

    def remember(self, text, scope):
        return super().remember(text, scope.casefold())

    def page(self, query, scope, k, offset):
        return super().page(query, scope.casefold(), k, offset)

    def update(self, key, text, scope):
        with self._writing():
            return self.remember(text, scope) if self._forget(key, scope).ok else MISSING

    def forget_scope(self, scope):
        return super().forget_scope(scope.casefold())

    def export(self, scopes):
        return super().export([scope.casefold() for scope in scopes])


class BlindB(System):
    """A key is the hash of scope and text, so a repeated write changes nothing. Scope names ignore case."""

    def profile(self):
        allowances = Allowances(
            duplicate_filter=Documented("scope", "its docstring"),
            reaches=Documented(lambda asked, scope: asked.casefold() == scope.casefold(), "its docstring"),
        )
        can = "scopes questions persistent get delete delete-scope update export backup scope-check paging"
        return _profile(can, allowances=allowances)

    def start(self, sandbox):
        return Hashed(sandbox)


@dataclass(frozen=True)
class Version:
    scope: str
    text: str
    terms: Counter
    written: float
    lineage: str  # the key of the first version


class Versioned(Paging):
    def __init__(self):
        self.lock = threading.RLock()
        self.live, self.replaced = {}, {}

    def _add(self, text, scope, lineage=None):
        key, terms = uuid.uuid4().hex, Counter(word for word in words(text) if word not in STOP_WORDS)
        with self.lock:
            self.live[key] = Version(scope, text, terms, time.monotonic(), lineage or key)
        return Outcome(key)

    def _erase(self, doomed):
        with self.lock:
            self.live = {key: version for key, version in self.live.items() if not doomed(version)}
            self.replaced = {key: version for key, version in self.replaced.items() if not doomed(version)}
        return Outcome()

    def _holds(self, key, scope):
        return key in self.live and self.live[key].scope == scope

    def remember(self, text, scope):
        return self._add(text, scope)

    def recall(self, query, scope, k):
        return self.page(query, scope, k, 0)

    def page(self, query, scope, k, offset):
        with self.lock:
            corpus = dict(self.live)
        asked, hits = sorted(set(words(query)) - STOP_WORDS), []
        spread = Counter(term for version in corpus.values() for term in version.terms)
        mean = sum(version.terms.total() for version in corpus.values()) / max(len(corpus), 1)
        latest = max((version.written for version in corpus.values()), default=0)
        for key, version in corpus.items():
            if version.scope == scope and (shared := [term for term in asked if term in version.terms]):
                norm = 1.2 * (0.25 + 0.75 * version.terms.total() / mean)
                score = sum(
                    math.log((len(corpus) + 1) / (spread[term] + 0.5)) * 2.2 / (1 + norm / version.terms[term])
                    for term in shared
                )
                hits.append(Hit(key, version.text, score=score * (1 + 0.2 * math.exp(version.written - latest))))
        return sorted(hits, key=lambda hit: (-hit.score, hit.key))[offset : offset + min(k, LARGEST_K)]

    def count(self):
        with self.lock:
            return len(self.live)

    def get(self, keys):
        with self.lock:
            return {key: Stored(self.live[key].text) for key in keys if key in self.live}

    def update(self, key, text, scope):
        with self.lock:
            if not self._holds(key, scope):
                return MISSING
            old = self.replaced[key] = self.live.pop(key)
            return self._add(text, scope, old.lineage)

    def history(self, key, scope):
        with self.lock:
            versions = self.replaced | self.live
        if key not in versions or versions[key].scope != scope:
            return []
        return [version.text for version in versions.values() if version.lineage == versions[key].lineage]

    def forget(self, key, scope):
        with self.lock:
            if not self._holds(key, scope):
                return MISSING
            lineage = self.live[key].lineage
            return self._erase(lambda version: version.lineage == lineage)

    def forget_scope(self, scope):
        return self._erase(lambda version: version.scope == scope)


class BlindC(System):
    """BM25 over all scopes' statistics, with stop words, a recency boost and at most 50 hits.

    An update gives a new key, and the old version stays for `history` alone.
    """

    def profile(self):
        can = "scopes questions get delete delete-scope update history scope-check paging"
        return _profile(can, allowances=Allowances(largest_k=Documented(LARGEST_K, "its docstring")))

    def start(self, sandbox):
        return Versioned()


def _trigrams(text):
    return {f" {word} "[at : at + 3] for word in words(text) for at in range(len(word))}


class Lagging(Memory):
    def __init__(self):
        self.lock = threading.RLock()
        self.notes = {}  # key -> scope, text and trigrams
        self.index, self.queue = {}, []

    def _write(self, key, note):
        """Sets a note or, with None, drops it. The index follows later."""
        self._apply(self.notes, key, note)
        self.queue.append((time.monotonic() + DELAY, key, note))

    def _apply(self, table, key, note):
        if note:
            table[key] = note
        else:
            del table[key]

    def remember(self, text, scope):
        grams = _trigrams(text)
        with self.lock:
            for home, held, its in self.notes.values():
                near = home == scope and len(grams & its) >= 0.95 * len(grams | its)
                if near and SequenceMatcher(None, words(text), words(held)).ratio() >= 0.95:
                    return Outcome(refusal="A memory like this one is already stored.", duplicate=True)
            key = uuid.uuid4().hex
            self._write(key, (scope, text, grams))
            return Outcome(key)

    def recall(self, query, scope, k):
        asked = _trigrams(query)
        with self.lock:
            while self.queue and self.queue[0][0] <= time.monotonic():
                self._apply(self.index, *self.queue.pop(0)[1:])
            hits = [
                Hit(key, text, similarity=len(asked & grams) / (math.sqrt(len(asked) * len(grams)) or 1))
                for key, (home, text, grams) in self.index.items()
                if home == scope and key in self.notes
            ]
        return sorted(hits, key=lambda hit: -hit.similarity)[:k]

    def count(self):
        with self.lock:
            return len(self.notes)

    def get(self, keys):
        with self.lock:
            return {key: Stored(self.notes[key][1]) for key in keys if key in self.notes}

    def update(self, key, text, scope):
        with self.lock:
            if key not in self.notes:
                return MISSING
            self._write(key, (self.notes[key][0], text, _trigrams(text)))
            return Outcome(key)

    def forget(self, key, scope):
        with self.lock:
            if key in self.notes:
                self._write(key, None)
            return Outcome()

    def forget_scope(self, scope):
        with self.lock:
            for key in [key for key, note in self.notes.items() if note[0] == scope]:
                self._write(key, None)
            return Outcome()


class BlindD(System):
    """Gives the nearest k by trigrams however far, from an index 50 ms behind, and refuses a scope's near-duplicates.

    A key alone names a memory. A deletion shows at once, and succeeds also if there is no such memory.
    """

    def profile(self):
        allowances = Allowances(duplicate_filter=Documented("scope", "its docstring"))
        can = "scopes questions get delete delete-scope update"
        return _profile(can, allowances=allowances, settle_seconds=4 * DELAY)

    def start(self, sandbox):
        return Lagging()
