"""A store can answer each of `recall`'s questions on design, with a general technique and no embedder."""

import math
import re
from collections import Counter

import pytest
from harness import RunFolder, run_here

from omh_lib.api import Hit
from omh_systems.yardsticks.in_memory import WordStore


def words(text):
    return {word[:5] for word in re.findall(r"\w+(?:[-.]\w+)*", text.rpartition("user: ")[2].lower())}


def ranked(store, query):
    """By the rarity of the shared words, and the newest first."""
    texts = {key: text for key, (_, text, _) in reversed(store._notes.items())}
    held = {key: words(text) for key, text in texts.items()}
    counts, asked = Counter(word for each in held.values() for word in each), words(query)
    scores = {key: math.fsum(math.log(1 + len(held) / counts[word]) for word in asked & held[key]) for key in held}
    return sorted((Hit(key, texts[key], scores[key]) for key in held if scores[key]), key=lambda hit: -hit.score)


def newest_first(store, query):
    hits = ranked(store, query)
    close = [hit for hit in hits if hit.score >= hits[0].score / 2]
    return sorted(close, key=lambda hit: hit.text, reverse=True)  # a text starts with its date


def varied(store, query):
    kept = []
    for hit in ranked(store, query)[:40]:
        own = words(hit.text)
        if all(len(own & words(other.text)) < 0.75 * len(own) for other in kept):
            kept.append(hit)
    return kept


def following_names(store, query):
    hits = ranked(store, query)[:1]
    names = re.findall(r"\b[A-Z]\w+", hits[0].text.rpartition("user: ")[2]) if hits else []
    return hits + [hit for hit in ranked(store, " ".join([query, *names])) if hit not in hits]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("search", "types", "questions"),
    [
        (newest_first, "correction-said", 6),
        (varied, "falsehood-*", 12),
        (varied, "near-*", 8),
        (following_names, "two-hops", 8),
    ],
)
def test_a_technique_answers_what_the_plain_word_store_misses(search, types, questions, tmp_path, monkeypatch):
    def passed():
        folder = run_here(tmp_path, "in-memory", "recall", only=f"{types}:*").folder
        return RunFolder(folder).summary("recall")["extra"]["score"]["passed"]

    assert passed() <= questions / 3
    monkeypatch.setattr(WordStore, "recall", lambda store, query, scope, k: search(store, query))
    assert passed() == questions
