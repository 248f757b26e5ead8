"""LongMemEval's measures of retrieval."""

import math
from collections.abc import Collection, Sequence

CUTOFFS = (1, 3, 5, 10, 30, 50)
# What each hit stands for, best first. None is a hit that the history doesn't account for.
Ranking = Sequence[int | None]


def at(k: int, ranking: Ranking, evidence: Collection[int]) -> dict[str, float]:
    """Scores the first k places. A repeat takes up a place."""
    top = list(ranking[:k])
    ranks = [top.index(item) + 1 for item in evidence if item in top]
    best = range(1, min(len(evidence), k) + 1)
    return {
        f"recall_any@{k}": float(bool(ranks)),
        f"recall_all@{k}": float(len(ranks) == len(evidence)),
        f"ndcg_any@{k}": round(sum(map(_weight, ranks)) / sum(map(_weight, best)), 4),
    }


def _weight(rank: int) -> float:
    """The weight of a rank. Unlike the textbook's, the official formula weighs ranks 1 and 2 the same."""
    return 1 / math.log2(max(rank, 2))


def up_to(top_k: int, ranking: Ranking, evidence: Collection[int]) -> dict[str, float]:
    return {name: value for k in _cutoffs(top_k) for name, value in at(k, ranking, evidence).items()}


def _cutoffs(top_k: int) -> list[int]:
    return [*(k for k in CUTOFFS if k < top_k), top_k]


def of_sessions(top_k: int, ranking: Ranking, evidence: Collection[int], sessions: Sequence[int]) -> dict[str, float]:
    """The measures at a cut-off that grows until it spans k sessions. `sessions` has the session of each turn.

    By the official rule only an evidence turn finds its session, whose other turns count as a session apart.
    """
    spans = [None if turn is None else (sessions[turn], turn in evidence) for turn in ranking]
    wanted = {(sessions[turn], True) for turn in evidence}
    measures: dict[str, float] = {}
    for k in _cutoffs(top_k):
        cut = k
        while cut < len(spans) and len(set(spans[:cut])) < k:
            cut += 1
        found = wanted.intersection(spans[:cut])
        measures |= {
            f"session_recall_any@{k}": float(bool(found)),
            f"session_recall_all@{k}": float(found == wanted),
            f"session_ndcg_any@{k}": at(cut, ranking, evidence)[f"ndcg_any@{cut}"],
        }
    return measures
