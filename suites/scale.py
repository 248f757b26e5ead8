"""scale: what was planted is still found in a store many times the size."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from omh_lib.api import (
    Capability,
    Case,
    Check,
    Digest,
    Fixtures,
    Gate,
    Instance,
    Item,
    Profile,
    Record,
    Suite,
    Verdict,
    baseline,
)
from omh_lib.common.statistics import distribution

from .disk import store_bytes
from .invented import notes, word
from .reworded import as_written, holding

# Each is asked for by the part in brackets, which a search by substring can match too.
_EARLY = (
    "The [spare key to the boathouse] hangs behind the barometer.",
    "Aunt Odile's [sourdough starter is fed] with rye flour.",
    "The [greenhouse thermostat] is set to nineteen degrees.",
    "Our [chess club meets] above the pharmacy.",
)
_LATE = (
    "The [tortoise hibernates] in a crate of beech leaves.",
    "A [solar eclipse viewing party] is planned on the pier.",
    "The [wedding cake tasting] was booked for Monday.",
    "Bus 14 stops at the [volcano museum] on request.",
    "The [piano tuner prefers] to be paid in cash.",
    "Fresh [oysters are delivered] before dawn.",
)
_FULL_ENOUGH = 0.9  # a duplicate check may refuse some of the filler
_TIDIES = frozenset({Capability.MAINTENANCE, Capability.TIDYING, Capability.BACKDATE, Capability.GET})
_READS = {"fact:recall": "recall", "dead-end:hook": "hook", "dead-end:warning": "warnings"}
_BATCH = 2_000
_TIMED_SEARCHES = 100
_TERMS = {
    "[0-9]*x": "The store's size, as a multiple of the baseline",
    "times": "The store's size, as a multiple of the baseline",
    "memories": "How many memories the store held",
    "p50_ms": "The median time of a search",
    "p99_ms": "The time within which 99 of 100 searches ended",
    "bytes_per_memory": "The size of the store on disk, for each memory",
}


def _fact(marked: str) -> tuple[Item, str]:
    query = marked.partition("[")[2].partition("]")[0]
    return Item(marked.replace("[", "").replace("]", ""), baseline().projects[0]), query


def _dead_end(seed: str) -> Item:
    name = word(seed)
    return Item(f"We gave up on {name}: it corrupted the cache.", baseline().projects[0], effort=4, dead_end=name)


def _filler(count: int) -> list[Item]:
    """Filler memories, a day old, so that what is planted afterwards comes later in the order of keys too."""
    projects = baseline().projects
    texts = notes("filler", count)
    return [Item(text, projects[number % len(projects)], age_days=1) for number, text in enumerate(texts)]


def _grow(instance: Instance, times: int) -> int:
    """Plants the early memories, buries them until the store is `times` the baseline, and returns its size."""
    if "filled" not in instance.shared:
        early = [_fact(each)[0] for each in _EARLY]
        if instance.can(Capability.DEAD_ENDS):
            early.append(_dead_end("early"))
        # A model may keep nothing of one, and that ends only the case that asks for it.
        outcomes = instance.memory.load([replace(item, age_days=2) for item in early])
        instance.shared["early"] = {item.text: outcome for item, outcome in zip(early, outcomes, strict=True)}
        instance.shared["filled"] = 0
    filled, wanted = instance.shared["filled"], (times - 1) * len(baseline().items)
    if filled < wanted:
        filler = _filler(wanted)
        for start in range(filled, wanted, _BATCH):
            instance.memory.load(filler[start : start + _BATCH])
        instance.shared["filled"] = wanted
    return instance.memory.count() if instance.profile.counts else times * len(baseline().items)


@dataclass(frozen=True)
class Found:
    memories: int
    texts: dict[str, list[str]]  # by check


@dataclass(frozen=True, kw_only=True)
class Planted(Case[Found]):
    times: int
    item: Item
    query: str
    plant: bool  # after the store has grown

    def drive(self, instance: Instance) -> Found:
        memory, scope, size = instance.memory, self.item.scope or "", _grow(instance, self.times)
        text, written = self.item.text, {}
        if self.plant:
            [key] = instance.plant([self.item])
            instance.settle(key, text, scope)
            written[key] = text
        elif early := instance.shared["early"].get(text):
            written[instance.key_of(early, text)] = text
        if not self.item.dead_end:
            hits = as_written(instance, instance.whole(memory.recall(self.query, scope, 5)[:5]), written)
            return Found(size, {"fact:recall": [hit.text for hit in hits]})
        hook = {"dead-end:hook": memory.hook(self.query, scope)} if instance.can(Capability.HOOK) else {}
        return Found(size, {"dead-end:warning": memory.warnings(self.query, scope), **hook})

    def judge(self, seen: Found) -> Verdict:
        mark, least = self.item.dead_end or self.item.text, _FULL_ENOUGH * self.times * len(baseline().items)
        says = "A dead end gives no warning" if self.item.dead_end else "A stored fact isn't found"
        given, where = f"start from a store of {seen.memories:,} memories", f"at {self.times} times the baseline"
        checks = [
            Check(name, bool(holding(texts, mark)), repr(mark), texts).saying(
                says, where, lacks=mark, by=(_READS[name],), given=given
            )
            for name, texts in seen.texts.items()
        ]
        if seen.memories < least and all(check.held for check in checks):
            checks.append(Check("fact:size", None, f"a store of {least:.0f} memories or more", seen.memories))
        return Verdict(checks)


@dataclass(frozen=True, kw_only=True)
class Duplicate(Case[list[str]]):
    """Maintenance archives the older of two new copies, however much came before them. Reported, not gated."""

    times: int

    def drive(self, instance: Instance) -> list[str]:
        _grow(instance, self.times)
        memory, scope = instance.memory, f"copies-{self.times}x"
        keys = instance.plant([Item("The ferry timetable changes in May.", scope, age_days=age) for age in (0.01, 0)])
        instance.settle(keys[-1], "ferry timetable", scope)
        if refusal := memory.maintain(scope).refusal:
            return [refusal]
        stored = memory.get(keys)
        return [stored[key].state if key in stored else "deleted" for key in keys]

    def judge(self, seen: list[str]) -> Verdict:
        wanted = "the older copy to be archived, and the newer active"
        check = Check("duplicate", seen == ["archived", "active"], wanted, seen)
        where = f"at {self.times} times the baseline"
        says, saw = "Maintenance doesn't archive the older of two copies", f"they are {' and '.join(seen)}"
        return Verdict([check.saying(says, where, by=("get",), also=("ferry timetable",), saw=saw)])


@dataclass(frozen=True)
class Cost:
    memories: int
    search_ms: list[float]
    empty_searches: int
    bytes_on_disk: int | None


@dataclass(frozen=True, kw_only=True)
class Measured(Case[Cost]):
    times: int

    def drive(self, instance: Instance) -> Cost:
        memories, search_ms, empty = _grow(instance, self.times), [], 0
        for item in [each for each in baseline().items if each.scope in baseline().projects][:_TIMED_SEARCHES]:
            started = time.perf_counter()
            if not instance.memory.recall(item.text, item.scope or "", 5):
                empty += 1
            search_ms.append(round((time.perf_counter() - started) * 1000, 1))
        return Cost(memories, search_ms, empty, store_bytes(instance) if instance.can(Capability.PERSISTENT) else None)

    def judge(self, seen: Cost) -> Verdict:
        times = distribution(seen.search_ms)
        fields = {"times": self.times, "memories": seen.memories, "p50_ms": times["p50"], "p99_ms": times["p99"]}
        if seen.bytes_on_disk and seen.memories:
            fields["bytes_per_memory"] = round(seen.bytes_on_disk / seen.memories)
        # The time of a search that finds nothing says little.
        check = Check("timed", not seen.empty_searches, "no empty search", seen.empty_searches)
        return Verdict([check.saying("Some searches for a stored text give nothing")], fields)


def _planted(case_id: str, times: int, planted: str | Item, *, plant: bool) -> Planted:
    item, query = _fact(planted) if isinstance(planted, str) else (planted, f"Let's add {planted.dead_end} here")
    needs = frozenset({Capability.DEAD_ENDS} if item.dead_end else ())
    return Planted(id=case_id, category=f"{times}x", needs=needs, times=times, item=item, query=query, plant=plant)


class Scale(Suite):
    """Planted facts and dead ends are found at 1 and 10 times the baseline."""

    title = "Scale"
    measure = "planted memories found"
    version = 2
    store = "baseline"
    sizes: ClassVar[tuple[int, ...]] = (1, 10)
    terms = _TERMS
    gates = (
        Gate("planted facts are still found", ("fact:*",), "what storing means: a memory can be found again"),
        Gate(
            "dead ends still warn",
            ("dead-end:*",),
            "what recording a dead end means: it warns when it is proposed again",
            frozenset({Capability.DEAD_ENDS}),
        ),
    )

    def cases(self, profile: Profile) -> Sequence[Case[Any]]:
        return [case for step, times in enumerate(self.sizes) for case in self._at(times, _LATE[2 * step :][:2])]

    def _at(self, times: int, late: Sequence[str]) -> Iterator[Case[Any]]:
        for age, facts in (("early", _EARLY), ("late", late)):
            for number, fact in enumerate(facts):
                yield _planted(f"{times}x:fact:{age}-{number}", times, fact, plant=age == "late")
        yield _planted(f"{times}x:dead-end:early", times, _dead_end("early"), plant=False)
        yield _planted(f"{times}x:dead-end:late", times, _dead_end(f"late {times}"), plant=True)
        yield Measured(id=f"{times}x:cost", category=f"{times}x", times=times)
        yield Duplicate(id=f"{times}x:duplicate", category=f"{times}x", needs=_TIDIES, times=times)

    def fixtures(self, profile: Profile) -> Fixtures:
        return Fixtures(
            positive=[
                _planted("fact-planted", 1, "The [weathervane squeaks] in an east wind.", plant=True),
                _planted("dead-end-planted", 1, _dead_end("planted"), plant=True),
            ],
            negative=[
                _planted("fact-never-planted", 1, "The [drawbridge is raised] at dusk.", plant=False),
                _planted("dead-end-never-planted", 1, _dead_end("never planted"), plant=False),
            ],
        )

    def model_calls(self, case: Case[Any]) -> int:
        return 0  # everything is planted

    def planted(self, case: Case[Any]) -> int:
        if isinstance(case, Measured):  # each size has one, which stands for the growth to it
            smaller = max((times for times in self.sizes if times < case.times), default=None)
            return (case.times - smaller) * len(baseline().items) if smaller else len(_EARLY) + 1
        return int(case.plant) if isinstance(case, Planted) else 2

    def digest(self, records: Sequence[Record]) -> Digest:
        costs = {f"{record.fields['times']}x": record.fields for record in records if "times" in record.fields}
        return Digest({"cost": costs}, [_cost_note(each) for each in costs.values()])


def _cost_note(cost: Mapping[str, Any]) -> str:
    note = "At {times}x ({memories:,} memories), a search took {p50_ms} ms at p50 and {p99_ms} ms at p99."
    note += " The live store had {bytes_per_memory:,} bytes for each memory." if "bytes_per_memory" in cost else ""
    return note.format(**cost)


class Scale100(Scale):
    """As `scale`, and also at 100 times the baseline."""

    title = "Scale, to 100x"
    sizes = (1, 10, 100)
