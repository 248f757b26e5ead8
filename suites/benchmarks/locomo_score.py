"""LoCoMo's own score of an answer, which compares words and needs no judge."""

import sqlite3
import string
from collections import Counter
from contextlib import closing
from statistics import fmean

_UNCOUNTED = {"a", "an", "the", "and"}
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def score(category: int, expected: str, answer: str) -> float:
    if category == 5:
        return float(any(phrase in answer.lower() for phrase in ("no information available", "not mentioned")))
    if category == 1:
        given = [_stems(part) for part in answer.split(",")]
        return fmean(max(_f1(wanted, part) for part in given) for wanted in map(_stems, expected.split(",")))
    return _f1(_stems(expected), _stems(answer))


def _f1(wanted: Counter[str], given: Counter[str]) -> float:
    shared = (wanted & given).total()
    return 2 * shared / (wanted.total() + given.total()) if shared else 0.0


def _stems(text: str) -> Counter[str]:
    """Stems the words with the Porter stemmer of SQLite's full-text index."""
    words = [word for word in text.lower().translate(_NO_PUNCTUATION).split() if word not in _UNCOUNTED]
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE texts USING fts5(words, tokenize = porter)")
        db.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(texts, row)")
        db.execute("INSERT INTO texts VALUES (?)", [" ".join(words).encode(errors="replace").decode()])
        return Counter(dict(db.execute("SELECT term, cnt FROM stems")))
