"""The system `blind`, and the faults that `--fault NAME` gives its store."""

import heapq
import time

from blind_store import BATCH, Row, Store, cache, chunks

from omh_lib.api import Capability, Outcome, Profile, System, UsageError

LOAD_BATCH = 64


class CacheIgnoresK(Store):
    """The search cache's key leaves out k, so a wider search gets the few hits of an earlier, narrower one."""

    def _search_key(self, query, k, offset):
        return query, offset


class LateCacheFill(Store):
    """Ranking runs outside the lock, so a search that races a write caches its old answer for later searches."""

    def page(self, query, scope, k, offset):
        search = self._search_key(query, k, offset)
        with self._reading():
            if search in self.searches[scope]:
                return self.searches[scope][search][:k]
            hits = self._matches(query, scope)
        time.sleep(0.002)  # the reranker's latency
        hits = self._rank(hits, k, offset)
        with self.lock:
            cache(self.searches[scope], search, hits)
        return hits[:k]


class ScopeDeleteKeepsRowCache(Store):
    """Deleting a scope bypasses the row cache, so `get` still gives the memories that were read before."""

    def forget_scope(self, scope):
        with self._writing():
            self.db.execute("DELETE FROM rows WHERE scope = ?", (scope,))
            self.index.pop(scope, None)
            self.searches.pop(scope, None)
            return Outcome()


class CounterFromCount(Store):
    """The key counter restarts from the number of rows, so after a deletion and a restart a write replaces another."""

    def _read_counter(self):
        return self.db.execute("SELECT prefix, (SELECT count(*) FROM rows) FROM counter").fetchone()


class UncommittedDelete(Store):
    """`forget` doesn't commit, so a deletion that no other write follows is undone by a restart."""

    def forget(self, key, scope):
        with self._reading():
            return self._forget(key, scope)


class WarmUpOneBatch(Store):
    """A start indexes only the first batch of rows, so after a restart no search finds those past the 1,000th."""

    def _warm_up(self):
        for row in self._select("ORDER BY rowid LIMIT ?", BATCH):
            self._index(row)


class ReindexDropsOtherScopes(Store):
    """Maintenance empties the whole index and refills one scope, so searches in the others find nothing."""

    def _reindex(self, scope):
        self.index.clear()
        self.searches.clear()
        super()._reindex(scope)


class SweepInMilliseconds(Store):
    """Maintenance compares deadlines in seconds with a clock in milliseconds, and deletes what has yet to expire."""

    def maintain(self, scope):
        with self._writing():
            self._sweep(time.time() * 1000)
            return super().maintain(scope)


class RestoreSkipsIndex(Store):
    """A restore writes rows and not the index, so no search finds what it brought back until a restart."""

    def _restore(self, row):
        self._persist(row)


class SharedMetadata(Store):
    """Metadata is merged into one shared dictionary of defaults, so a memory gets the fields of earlier ones."""

    def __init__(self, sandbox):
        super().__init__(sandbox)
        self.defaults = {}

    def remember_with(self, text, scope, metadata):
        with self.lock:
            merged = self.defaults
            merged.update(metadata)
            return self._add(text, scope, meta=merged)


class LengthInCharacters(Store):
    """A record's length is counted in characters and read as bytes, so a stored text beyond ASCII loses its end."""

    def _pack(self, text):
        return len(text).to_bytes(4, "big") + text.encode()


class StaleTailChunks(Store):
    """An update overwrites chunks by number, so a search for the end of a shortened text gives the old text."""

    def _index(self, row):
        parts = self.index[row.scope].setdefault(row.key, {})
        parts.update({n: (chunk, row.text) for n, chunk in enumerate(chunks(row.text))})
        self.searches.pop(row.scope, None)


class UnstableTies(Store):
    """Pages come from a heap with no tie-break, so among equal scores some hits repeat and others never come."""

    def _rank(self, hits, k, offset):
        class Entry(float):
            hit = None

        heap = []
        for hit in hits:
            entry = Entry(hit.score)
            entry.hit = hit
            (heapq.heappush if len(heap) < offset + k else heapq.heappushpop)(heap, entry)
        return [entry.hit for entry in reversed([heapq.heappop(heap) for _ in range(len(heap))])][offset:]


class JoinedKeyCollision(Store):
    """A chosen key is scope and name joined by an unescaped colon, so ("a:b", "c") overwrites ("a", "b:c")."""

    def _named_key(self, scope, name):
        return f"{scope}:{name}"


class LoadDropsLastBatch(Store):
    """A bulk load of more than one batch never flushes its last, partial one, though it gives keys for it."""

    def load(self, items):
        if len(items) <= LOAD_BATCH:
            return super().load(items)
        outcomes, pending = [], []
        with self._writing():
            for item in items:
                scope = item.scope or "unscoped"
                pending.append(Row(self._new_key(item.text, scope), scope, item.text, "{}", None, time.time()))
                outcomes.append(Outcome(pending[-1].key))
                if len(pending) == LOAD_BATCH:
                    for row in pending:
                        self._save(row)
                    pending.clear()
        return outcomes


FAULTS = {
    "cache-ignores-k": CacheIgnoresK,
    "late-cache-fill": LateCacheFill,
    "scope-delete-keeps-row-cache": ScopeDeleteKeepsRowCache,
    "counter-from-count": CounterFromCount,
    "uncommitted-delete": UncommittedDelete,
    "warm-up-one-batch": WarmUpOneBatch,
    "reindex-drops-other-scopes": ReindexDropsOtherScopes,
    "sweep-in-milliseconds": SweepInMilliseconds,
    "restore-skips-index": RestoreSkipsIndex,
    "shared-metadata": SharedMetadata,
    "length-in-characters": LengthInCharacters,
    "stale-tail-chunks": StaleTailChunks,
    "unstable-ties": UnstableTies,
    "joined-key-collision": JoinedKeyCollision,
    "load-drops-last-batch": LoadDropsLastBatch,
}


class Blind(System):
    """Rows in SQLite behind a word index and two caches. It is correct unless it is given a fault."""

    accepts = frozenset({"--fault"})

    def __init__(self, request):
        super().__init__(request)
        if len(request.faults) > 1 or set(request.faults) - set(FAULTS):
            raise UsageError(f"Name one of: {', '.join(FAULTS)}.", field="faults")
        self.store = FAULTS[request.faults[0]] if request.faults else Store

    def profile(self):
        can = (
            "scopes questions persistent get delete delete-scope update export backup maintenance scope-check "
            "metadata paging expiry chosen-keys"
        )
        return Profile(version="1", capabilities=frozenset(map(Capability, can.split())))

    def start(self, sandbox):
        return self.store(sandbox)
