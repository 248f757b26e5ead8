"""LongMemEval's measures of retrieval."""

import math
from collections.abc import Collection, Sequence

CUTOFFS = (1, 3, 5, 10, 30, 50)
# What each hit stands for, best first. None is a hit that the history doesn't account for.
Ranking = Sequence[int | None]


def at(k: int, ranking: Ranking, evidence: Collection[int]) -> dict[str, float]:
    """Whatever lies beyond k counts for nothing, and a repeat takes up a place."""
    top = list(ranking[:k])
    ranks = [top.index(item) + 1 for item in evidence if item in top]
    best = range(1, min(len(evidence), k) + 1)
    return {
        f"recall_any@{k}": float(bool(ranks)),
        f"recall_all@{k}": float(len(ranks) == len(evidence)),
        f"ndcg_any@{k}": round(sum(map(_weight, ranks)) / sum(map(_weight, best)), 4),
    }


def _weight(rank: int) -> float:
    """Unlike the textbook's, the official formula gives ranks 1 and 2 the same weight."""
    return 1 / math.log2(max(rank, 2))


def up_to(top_k: int, ranking: Ranking, evidence: Collection[int]) -> dict[str, float]:
    cutoffs = [*(k for k in CUTOFFS if k < top_k), top_k]
    return {name: value for k in cutoffs for name, value in at(k, ranking, evidence).items()}


def of_sessions(top_k: int, ranking: Ranking, evidence: Collection[int], sessions: Sequence[int]) -> dict[str, float]:
    """The cut-off grows until it spans k sessions. `sessions` has the session of each turn."""
    spanned = dict.fromkeys(None if turn is None else sessions[turn] for turn in ranking)
    found = up_to(top_k, list(spanned), {sessions[turn] for turn in evidence})
    return {f"session_{name}": value for name, value in found.items()}
