# notebook_system.py
import re
import sqlite3
import threading

from omh_lib.api import Capability, Hit, Memory, Outcome, Profile, System


class Notes(Memory):
    def __init__(self, sandbox):
        self.db = sqlite3.connect(sandbox.data / "notes.db", isolation_level=None, check_same_thread=False)
        self.lock = threading.Lock()  # some suites call from several threads
        sandbox.at_stop(self.db.close)
        self.sql("CREATE VIRTUAL TABLE IF NOT EXISTS notes USING fts5(text, scope UNINDEXED, key UNINDEXED)")

    def sql(self, statement, *values):
        with self.lock:
            return self.db.execute(statement, values).fetchall()

    def remember(self, text, scope):
        [(key,)] = self.sql("SELECT hex(randomblob(8))")
        self.sql("INSERT INTO notes VALUES (?, ?, ?)", text, scope, key)
        return Outcome(key)

    def recall(self, query, scope, k):
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query)) or '""'
        rows = self.sql("SELECT key, text FROM notes(?) WHERE scope = ? ORDER BY rank LIMIT ?", words, scope, k)
        return [Hit(key, text) for key, text in rows]

    def count(self):
        return self.sql("SELECT count(*) FROM notes")[0][0]

    def forget(self, key, scope):
        self.sql("DELETE FROM notes WHERE key = ?", key)
        return Outcome()


class Notebook(System):
    """Notes in SQLite's full-text index."""

    def profile(self):
        can = {Capability.QUESTIONS, Capability.SCOPES, Capability.DELETE, Capability.PERSISTENT}
        return Profile(version=sqlite3.sqlite_version, capabilities=frozenset(can))

    def start(self, sandbox):
        return Notes(sandbox)
