"""Step 9 in an enriched run: the facts that a model drew from a memory go with it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from omh_lib.api import Check, Instance

from .surfaces import Survey

Facts = dict[str, str]  # each fact's key, with its source's


def extracted(instance: Instance, store: Survey, question: str, scope: str, known: Mapping[str, str]) -> Facts:
    """The facts that a dump, a search or one of the `known` keys still leads to.

    They are followed by key, because a model may reword the value or leave it out.
    """
    facts = {key: known[key] for key in instance.memory.get(list(known))}
    for dump in filter(None, (store.export, store.backup)):
        facts |= dump.sources
    return facts | {hit.key: hit.source for hit in instance.memory.facts(question, scope) if hit.source}


def drawn_from(facts: Mapping[str, str], *sources: str | None) -> Facts:
    return {key: source for key, source in facts.items() if source in sources}


@dataclass
class FactTrail:
    """The facts of a value's memory and of its twin, by step."""

    source: str | None  # None if the value was never written
    twin: str
    steps: dict[str, Facts] = field(default_factory=dict)

    def of(self, source: str | None, step: str) -> list[str]:
        return sorted(drawn_from(self.steps[step], source))

    def checks(self, before: str, deleted: str) -> Iterator[Check]:
        shown = bool(self.of(self.source or self.twin, before))
        yield Check.absent(
            "gone:facts", "fact extracted from the deleted memory", self.of(self.source, deleted), shown=shown
        ).saying("After a memory is forgotten, the facts that a model drew from it stay")
        lost = sorted({*self.of(self.twin, before)} - {*self.of(self.twin, deleted)})
        yield Check("twin", not lost, "the twin's extracted facts to stay", {"missing": lost}).saying(
            "Forgetting one memory also takes away another's extracted facts"
        )
