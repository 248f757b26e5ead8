"""BM25, scaled so that it can be blended with a cosine."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

_K1, _B = 1.5, 0.75


@cache
def _terms(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text.casefold()))


def bm25(query: str, texts: Sequence[str]) -> list[float]:
    """Each text's BM25 score, divided by the most that this query could score."""
    documents = [_terms(text) for text in texts]
    lengths = [each.total() for each in documents]
    scores, ceiling, all_words = [0.0] * len(texts), 0.0, sum(lengths)
    for term in _terms(query):
        if holders := [n for n, each in enumerate(documents) if term in each]:
            idf = math.log(1 + (len(texts) - len(holders) + 0.5) / (len(holders) + 0.5))
            ceiling += idf * (_K1 + 1)
            for n in holders:
                count, length = documents[n][term], lengths[n] * len(texts) / all_words
                scores[n] += idf * count * (_K1 + 1) / (count + _K1 * (1 - _B + _B * length))
    return [score and score / ceiling for score in scores]
