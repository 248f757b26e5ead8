"""A replaced fact is marked in the export, or gone. Each system has its own mark, so any telling change counts."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from omh_lib.api import Capability, Check, Instance, Item, Verdict

from .facts import DEALER, KEY, POLICY, About, Fact, settled

# Fields that change whenever a record is read or touched, and so don't tell a reader that it was replaced.
_BOOKKEEPING = re.compile(r"updated|modified|access|recall|count|score|version|hash", re.IGNORECASE)


@dataclass(frozen=True)
class Exports:
    before: list[str]
    after: list[str]
    refusal: str | None = None


@dataclass(frozen=True, kw_only=True)
class Replaced(About[Exports]):
    way: Capability | None  # None for a fixture, which replaces nothing
    together: bool = False  # for a fixture: the old fact's text names the new value too

    @property
    def facts(self) -> tuple[Fact, Fact, Fact]:
        """The old one, the new one and a bystander."""
        return self.fact(KEY), self.fact(KEY, "new") if self.way else self.fact(DEALER), self.fact(POLICY)

    def drive(self, instance: Instance) -> Exports:
        old, new, bystander = self.facts
        text = f"{old.text} Now it is with {new.marker}." if self.together else old.text
        key, _ = instance.plant([Item(text, self.topic), Item(bystander.text, self.topic)])
        before = settled(instance, lambda: self._records(instance), old.is_in)
        successor = None if self.way is Capability.UPDATE else self.write(instance, new)
        if self.way:
            done = instance.supersede(key, successor, new.text, self.topic, ways=[self.way], scans=[new.opening])
            if done.outcome and not done.outcome.ok:
                return Exports(before, [], done.outcome.refusal)
        return settled(instance, lambda: Exports(before, self._records(instance)), lambda seen: not self._stale(seen))

    def _records(self, instance: Instance) -> list[str]:
        return [*self.export(instance).memories.values()]

    def _stale(self, seen: Exports) -> list[str]:
        """The records that have the old fact, and nothing to show that it was replaced."""
        old, new, bystander = self.facts

        def changed(record: str, fact: Fact) -> set[str]:
            earlier = {field for each in seen.before if fact.is_in([each]) for field in _fields(each)}
            return {name for name, _ in earlier ^ _fields(record) if not _BOOKKEEPING.search(name)}

        anyway = {name for each in seen.after if bystander.is_in([each]) for name in changed(each, bystander)}
        only_old = [each for each in seen.after if old.is_in([each]) and not new.is_in([each])]
        return [each for each in only_old if not changed(each, old) - anyway]

    def judge(self, seen: Exports) -> Verdict:
        if seen.refusal is not None:
            return Verdict(not_applicable=f"The replacement was refused, which s2 judges: {seen.refusal}")
        old, _, bystander = self.facts
        shown = old.is_in(seen.before) and bystander.is_in(seen.after)
        check = Check.absent("replaced", "replaced fact listed as it was", self._stale(seen), shown=shown)
        says = "The export lists a replaced fact as it was, with no mark"
        check = check.saying(says, shows=old.marker, by=("export",))
        return Verdict([check], {"still_listed": old.is_in(seen.after)}, fail_label="UNMARKED")


def _fields(record: str) -> set[tuple[str, str]]:
    try:
        return set(_leaves(json.loads(record), ""))
    except ValueError:
        return {(f"word {each}", "") for each in re.findall(r"[^\W\d]+", record)}  # digits may be a time


def _leaves(value: object, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _leaves(each, f"{path}.{name}")
    elif isinstance(value, list):
        for each in value:
            yield from _leaves(each, path)
    else:
        yield path, repr(value)
