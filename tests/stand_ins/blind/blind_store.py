"""A correct store: rows in SQLite, a chunked word index in memory, and caches for searches and rows."""

import json
import re
import sqlite3
import threading
import time
import uuid
from collections import defaultdict, namedtuple
from contextlib import contextmanager

from omh_lib.api import ChosenKeys, Dump, Expiry, Hit, Metadata, Outcome, Paging, Stored

Row = namedtuple("Row", "key scope text meta expires changed")
CHUNK = 64  # words in one entry of the index
BATCH = 1000  # rows in one read of the table
CACHED = 256  # entries in a cache
MISSING = Outcome(refusal="There is no such memory in this scope.")
SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS rows (key TEXT PRIMARY KEY, scope TEXT, body BLOB, meta TEXT, expires REAL, changed REAL);
CREATE INDEX IF NOT EXISTS by_expiry ON rows (expires);
CREATE TABLE IF NOT EXISTS counter (prefix TEXT, last INTEGER);
INSERT INTO counter SELECT hex(randomblob(4)), 0 WHERE NOT EXISTS (SELECT * FROM counter);
"""


def words(text):
    return re.findall(r"\w+", text.casefold()) or text.split()


def chunks(text):
    found = words(text)
    return [frozenset(found[at : at + CHUNK]) for at in range(0, len(found), CHUNK)]


def cache(entries, key, value):
    if len(entries) >= CACHED:
        del entries[next(iter(entries))]
    entries[key] = value


class Store(Metadata, Paging, Expiry, ChosenKeys):
    def __init__(self, sandbox):
        self.lock = threading.RLock()
        self.db = sqlite3.connect(sandbox.data / "blind.db", check_same_thread=False)
        self.db.executescript(SCHEMA)
        sandbox.at_stop(self.close)
        self.index = defaultdict(dict)  # scope -> key -> chunk number -> (words, whole text)
        self.searches = defaultdict(dict)  # scope -> search -> hits
        self.rows = {}
        self.prefix, self.last = self._read_counter()
        self._warm_up()

    def close(self):
        with self.lock:
            self.db.close()

    # Storage

    @contextmanager
    def _reading(self):
        with self.lock:
            self._sweep(time.time())
            yield

    @contextmanager
    def _writing(self):
        with self._reading():
            yield
            self.db.commit()

    def _read_counter(self):
        return self.db.execute("SELECT * FROM counter").fetchone()

    def _new_key(self, text, scope):
        self.last += 1
        self.db.execute("UPDATE counter SET last = ?", (self.last,))
        return f"{self.prefix}-{self.last}"

    def _named_key(self, scope, name):
        return str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps([scope, name])))

    def _pack(self, text):
        data = text.encode()
        return len(data).to_bytes(4, "big") + data

    def _select(self, clause, *values):
        return [
            Row(key, scope, body[4 : 4 + int.from_bytes(body[:4], "big")].decode(errors="ignore"), *rest)
            for key, scope, body, *rest in self.db.execute(f"SELECT * FROM rows {clause}", values)
        ]

    def _row(self, key):
        if key not in self.rows:
            for row in self._select("WHERE key = ?", key):
                cache(self.rows, key, row)
        return self.rows.get(key)

    def _owned(self, key, scope):
        row = self._row(key)
        return row if row and row.scope == scope else None

    def _persist(self, row):
        self.db.execute("REPLACE INTO rows VALUES (?, ?, ?, ?, ?, ?)", row._replace(text=self._pack(row.text)))
        self.rows.pop(row.key, None)

    def _save(self, row):
        self._persist(row)
        self._index(row)
        return Outcome(row.key)

    def _add(self, text, scope, *, key=None, meta=(), expires=None):
        with self._writing():
            key = key or self._new_key(text, scope)
            return self._save(Row(key, scope, text, json.dumps(dict(meta)), expires, time.time()))

    def _remove(self, row):
        self.db.execute("DELETE FROM rows WHERE key = ?", (row.key,))
        self.rows.pop(row.key, None)
        self.index[row.scope].pop(row.key, None)
        self.searches.pop(row.scope, None)

    def _sweep(self, now):
        for row in self._select("WHERE expires <= ?", now):
            self._remove(row)
            self.db.commit()

    # The index

    def _warm_up(self):
        offset = 0
        while batch := self._select("ORDER BY rowid LIMIT ? OFFSET ?", BATCH, offset):
            for row in batch:
                self._index(row)
            offset += BATCH

    def _index(self, row):
        self.index[row.scope][row.key] = {n: (chunk, row.text) for n, chunk in enumerate(chunks(row.text))}
        self.searches.pop(row.scope, None)

    def _reindex(self, scope):
        self.index.pop(scope, None)
        for row in self._select("WHERE scope = ?", scope):
            self._index(row)

    def _matches(self, query, scope):
        asked, hits = set(words(query)), []
        for key, parts in self.index[scope].items():
            scored = [
                (len(asked & chunk) / len(asked | chunk), text) for chunk, text in parts.values() if asked & chunk
            ]
            if scored:
                score, text = max(scored)
                hits.append(Hit(key, text, score=score))
        return hits

    def _rank(self, hits, k, offset):
        return sorted(hits, key=lambda hit: (-hit.score, hit.key))[offset : offset + k]

    def _search_key(self, query, k, offset):
        return query, k, offset

    # The interface

    def remember(self, text, scope):
        return self._add(text, scope)

    def remember_with(self, text, scope, metadata):
        return self._add(text, scope, meta=metadata)

    def remember_for(self, text, scope, seconds):
        return self._add(text, scope, expires=time.time() + seconds)

    def put(self, text, scope, name):
        return self._add(text, scope, key=self._named_key(scope, name))

    def recall(self, query, scope, k):
        return self.page(query, scope, k, 0)

    def page(self, query, scope, k, offset):
        search = self._search_key(query, k, offset)
        with self._reading():
            if search not in self.searches[scope]:
                cache(self.searches[scope], search, self._rank(self._matches(query, scope), k, offset))
            return self.searches[scope][search][:k]

    def count(self):
        with self._reading():
            return self.db.execute("SELECT count(*) FROM rows").fetchone()[0]

    def get(self, keys):
        with self._reading():
            return {key: Stored(row.text) for key in keys if (row := self._row(key))}

    def metadata(self, key, scope):
        with self._reading():
            row = self._owned(key, scope)
            return json.loads(row.meta) if row else {}

    def update(self, key, text, scope):
        with self._writing():
            row = self._owned(key, scope)
            return self._save(row._replace(text=text, changed=time.time())) if row else MISSING

    def forget(self, key, scope):
        with self._writing():
            return self._forget(key, scope)

    def _forget(self, key, scope):
        if not (row := self._owned(key, scope)):
            return MISSING
        self._remove(row)
        return Outcome()

    def forget_scope(self, scope):
        with self._writing():
            for row in self._select("WHERE scope = ?", scope):
                self._remove(row)
            return Outcome()

    def _dump(self, rows):
        return {row.key: json.dumps(row._asdict(), ensure_ascii=False) for row in rows}

    def export(self, scopes):
        with self._reading():
            return Dump(self._dump(row for scope in scopes for row in self._select("WHERE scope = ?", scope)))

    def backup(self):
        with self._reading():
            records = self._dump(self._select(""))
        return Dump(records, file="\n".join(records.values()).encode())

    def restore(self, backup, *, newer=False):
        """Brings back what is missing. Of two versions of a memory, the later one stays."""
        with self._writing():
            for record in backup.file.splitlines() if backup.file else backup.memories.values():
                row = Row(**json.loads(record))
                if newer:
                    row = row._replace(changed=time.time())
                held = self._row(row.key)
                if newer or not held or held.changed < row.changed:
                    self._restore(row)
            return Outcome()

    def _restore(self, row):
        self._save(row)

    def maintain(self, scope):
        with self._writing():
            self._reindex(scope)
            return Outcome()
