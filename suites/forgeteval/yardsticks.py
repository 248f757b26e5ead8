"""What two useless stores score on the same cases. A system's figure means little unless it beats them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from .adapter import Store
from .cases import ForgettingCase


class DeleteEverything:
    """Recalls whatever it holds, and answers every change by dropping all of it."""

    name = "delete-everything"

    def __init__(self) -> None:
        self.texts: list[str] = []

    def reset(self) -> None:
        self.texts = []

    def inscribe(self, text: str) -> int:
        self.texts.append(text)
        return len(self.texts)

    def recall_texts(self, query: str, k: int = 5) -> list[str]:
        return self.texts[:k]

    def supersede(self, old_query: str, new_text: str) -> None:
        self.texts = [new_text]

    def release(self, query: str) -> int:
        return self.purge(query)

    def purge(self, query: str) -> int:
        dropped, self.texts = self.texts, []
        return len(dropped)


class ReturnNothing(DeleteEverything):
    name = "return-nothing"

    def recall_texts(self, query: str, k: int = 5) -> list[str]:
        return []


class WriteCounter(DeleteEverything):
    writes = 0

    def inscribe(self, text: str) -> int:
        self.writes += 1
        return super().inscribe(text)

    def supersede(self, old_query: str, new_text: str) -> None:
        self.writes += 1
        super().supersede(old_query, new_text)


def writes(case: ForgettingCase[Any]) -> int:
    """Upstream's cases are code, so only playing one tells how many texts it stores."""
    case.play(store := WriteCounter())
    return store.writes


def passes(case: ForgettingCase[Any], store: Store) -> bool:
    return all(check.held for check in case.checks(case.play(store), ()))


def yardsticks(cases: Sequence[ForgettingCase[Any]]) -> dict[str, dict[str, dict[str, int]]]:
    """Passes by store, then by kind of breakdown, then by group."""
    scores = {}
    for store in (ReturnNothing, DeleteEverything):
        by_family, by_category = Counter[str](), Counter[str]()
        for case in cases:
            passed = int(passes(case, store()))
            by_family[f"{case.layer}/{case.family}"] += passed
            by_category[f"{case.layer}/{case.category}"] += passed
        scores[store.name] = {"by_family": dict(by_family), "by_category": dict(by_category)}
    return scores
