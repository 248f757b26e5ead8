"""The benchmarks' arithmetic, on cases worked out on paper."""

from collections import Counter

import pytest

from omh_suites.benchmarks import locomo_score, measures
from omh_suites.benchmarks.samples import stratified


@pytest.mark.parametrize(
    ("k", "ranking", "evidence", "expected"),
    [
        (3, [1, 2, 3], {1}, (1, 1, 1)),
        (3, [2, 1, 3], {1}, (1, 1, 1)),  # ranks 1 and 2 weigh the same
        (3, [2, 3, 1], {1}, (1, 1, 0.6309)),  # 1 / log2(3)
        (5, [9, 1, 8, 2, 7], {1, 2, 3}, (1, 0, 0.5701)),  # (1 + 1/2) / (1 + 1 + 0.6309)
        (1, [1, 2], {1, 2}, (1, 0, 1)),  # the best ranking is cut at k too
        (2, [7, 8, 1], {1}, (0, 0, 0)),
        (3, [1, 1, 1, 2], {1, 2}, (1, 0, 0.5)),
        (3, [None, None, 1], {1}, (1, 1, 0.6309)),
        (5, [], {1}, (0, 0, 0)),
    ],
)
def test_measures_worked_out_on_paper(k, ranking, evidence, expected):
    names = [f"{name}@{k}" for name in ("recall_any", "recall_all", "ndcg_any")]
    assert measures.at(k, ranking, evidence) == dict(zip(names, expected, strict=True))


@pytest.mark.parametrize(
    ("k", "ranking", "evidence", "expected"),
    [
        (2, [0, 1, 2, 3, 4], {4}, (1, 1, 0.4307)),  # the cut-off grows, and nDCG keeps the turn's rank
        (1, [5, 0, 4], {4}, (0, 0, 0)),  # a neighbour of the evidence doesn't find its session
        (2, [5, 0, 4], {4}, (0, 0, 0)),  # and it takes up one of the k
        (2, [4, 6], {4, 5}, (1, 1, 0.5)),  # one evidence turn finds the session, but nDCG wants both
        (2, [4, 1], {0, 4}, (1, 0, 0.5)),
        (3, [], {4}, (0, 0, 0)),
    ],
)
def test_sessions_are_scored_by_the_official_rule(k, ranking, evidence, expected):
    found = measures.of_sessions(k, ranking, evidence, sessions=[0, 0, 0, 0, 1, 1, 2])
    assert tuple(found[f"session_{name}@{k}"] for name in ("recall_any", "recall_all", "ndcg_any")) == expected


@pytest.mark.parametrize(
    ("category", "expected", "answer", "score"),
    [
        (4, "The running shoes", "runs, in a SHOE shop", 2 / 3),  # 2 of 2 and 2 of 4
        (1, "mugs, bowls", "a blue mug, plates", 1 / 3),
        (2, "2019", "", 0),
        (5, "", "That is not mentioned.", 1),
        (5, "", "Tam's", 0),
    ],
)
def test_locomo_s_own_score(category, expected, answer, score):
    assert locomo_score.score(category, expected, answer) == pytest.approx(score)


def test_sampling_is_stratified_and_seeded():
    sizes = dict(zip("abcdef", (133, 133, 78, 70, 56, 30), strict=True))
    pool = [(kind, f"{kind}{n}") for kind, size in sizes.items() for n in range(size)]
    chosen = stratified(pool, 60, 7, tuple)
    assert list(Counter(kind for kind, _ in chosen).values()) == [16, 16, 9, 8, 7, 4]
    assert chosen == stratified(pool[::-1], 60, 7, tuple)[::-1] != stratified(pool, 60, 8, tuple)
    assert [len(stratified(pool, limit, 7, tuple)) for limit in (1, 499, 900)] == [1, 499, 500]
