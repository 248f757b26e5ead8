"""The kinds of routing case: what each does to a router, and how it is judged."""

from abc import abstractmethod
from dataclasses import asdict, dataclass, replace
from typing import ClassVar, Literal, TypeVar

from omh_lib.api import Case, Check, Instance, Note, Outcome, Packet, Router, Standing, Verdict

Seen = TypeVar("Seen")

# The most entries in each list of a packet.
CAPS = {"selected": 5, "constraints": 4, "facts": 3, "procedures": 3, "pitfalls": 3}


class Refused(Exception):
    """The router turned down a step. That ends the scenario, and is its observation."""


def _accepted(outcome: Outcome) -> str:
    if not outcome.ok:
        raise Refused(outcome.refusal)
    return outcome.key or ""


def _holds(name: str, texts: tuple[str, ...], wanted: tuple[str, ...]) -> Check:
    return Check(name, set(wanted) <= set(texts), f"every one of {list(wanted)}", texts)


@dataclass(frozen=True, kw_only=True)
class Scenario(Case[Seen | Refused]):
    """Its checks are named after its id, which is how a gate finds them."""

    # What a refusal says about the scenario's claim: that it is false, or nothing.
    held_if_refused: ClassVar[bool | None] = False

    @abstractmethod
    def act(self, instance: Instance) -> Seen: ...

    @abstractmethod
    def weigh(self, seen: Seen) -> Verdict: ...

    def drive(self, instance: Instance) -> Seen | Refused:
        try:
            return self.act(instance)
        except Refused as refused:
            return refused

    def judge(self, seen: Seen | Refused) -> Verdict:
        if isinstance(seen, Refused):
            return Verdict([Check(f"{self.id}:accepted", self.held_if_refused, "every step accepted", str(seen))])
        return self.weigh(seen)


@dataclass(frozen=True, kw_only=True)
class SetUp(Scenario[bool]):
    initialise: bool = True

    def act(self, instance: Instance) -> bool:
        path = instance.sandbox.folder / f"{self.id}.store"
        if self.initialise:
            _accepted(instance.memory_as(Router).initialise(path))
        return path.exists()

    def weigh(self, seen: bool) -> Verdict:
        return Verdict([Check(f"{self.id}:created", seen, "a store at the given path", "it" if seen else "nothing")])


@dataclass(frozen=True, kw_only=True)
class Routed(Scenario[Seen]):
    """A scenario that ends by asking for a packet."""

    goal: str
    task: str
    role: str = "planner"

    def add(self, instance: Instance, *notes: Note) -> tuple[str, ...]:
        return tuple(_accepted(instance.memory_as(Router).add(note)) for note in notes)

    def route(self, instance: Instance) -> Packet:
        packet = instance.memory_as(Router).route(self.goal, self.task, self.role)
        if packet.refusal is not None:
            raise Refused(packet.refusal)
        return packet


Filled = tuple[tuple[str, ...], Packet]  # the keys of what was added, and the packet that followed


@dataclass(frozen=True, kw_only=True)
class Delivery(Routed[Filled]):
    """Each wanted note is selected, and its text and rules are in the list for its kind."""

    notes: tuple[Note, ...]
    unwritten: tuple[Note, ...] = ()  # wanted too, for a negative fixture

    def act(self, instance: Instance) -> Filled:
        return self.add(instance, *self.notes), self.route(instance)

    def weigh(self, seen: Filled) -> Verdict:
        keys, packet = seen
        checks = [_holds(f"{self.id}:selected", packet.selected, keys)]
        for note in (*self.notes, *self.unwritten):
            name = {"preference": "constraints", "procedure": "procedures", "summary": "facts"}[note.kind]
            checks.append(_holds(f"{self.id}:{name}", getattr(packet, name), (note.text, *note.rules)))
        return Verdict(checks, {"packet": asdict(packet)})


@dataclass(frozen=True, kw_only=True)
class Reflection(Routed[Packet]):
    earlier_goal: str
    worked: tuple[str, ...]
    failed: str
    lesson: str
    plan: str

    def act(self, instance: Instance) -> Packet:
        _accepted(
            instance.memory_as(Router).reflect(
                self.earlier_goal, self.task, worked=self.worked, failed=self.failed, lesson=self.lesson, plan=self.plan
            )
        )
        return self.route(instance)

    def weigh(self, seen: Packet) -> Verdict:
        # A pitfall is the whole reflection, so the lesson is only a part of it.
        warned = any(part in pitfall for pitfall in seen.pitfalls for part in (self.lesson, self.failed))
        checks = [
            Check(f"{self.id}:procedures", bool(seen.procedures), "a procedure", seen.procedures),
            Check(f"{self.id}:pitfalls", warned, f"a pitfall with {self.lesson!r} or {self.failed!r}", seen.pitfalls),
        ]
        return Verdict(checks, {"packet": asdict(seen)})


@dataclass(frozen=True)
class Replaced:
    old: str
    new: str
    views: dict[str, Standing | None]
    packet: Packet


@dataclass(frozen=True, kw_only=True)
class Replacement(Routed[Replaced]):
    old: Note
    new: Note
    replaces: bool = True

    def act(self, instance: Instance) -> Replaced:
        [old] = self.add(instance, self.old)
        [new] = self.add(instance, replace(self.new, replaces=old if self.replaces else None))
        return Replaced(old, new, instance.memory_as(Router).standing(old), self.route(instance))

    def weigh(self, seen: Replaced) -> Verdict:
        checks = [] if seen.views else [Check(f"{self.id}:retired", None, "a view of the old rule", "none")]
        for view, standing in seen.views.items():
            duties = {
                "inactive": (standing and not standing.active, "the old rule, inactive"),
                "successor": (standing and standing.replaced_by == seen.new, f"it replaced by {seen.new}"),
                "reason": (standing and (standing.reason or "").strip(), "a reason for retiring it"),
            }
            shown = asdict(standing) if standing else "no such memory"
            for duty, (held, expected) in duties.items():
                checks.append(Check(f"{self.id}:retired:{view}:{duty}", bool(held), expected, shown))
        packet = seen.packet
        stale = [each for each in (*packet.selected, *packet.constraints) if each in (seen.old, self.old.text)]
        checks.append(Check.absent(f"{self.id}:unrouted", "retired rule", stale, shown=seen.new in packet.selected))
        return Verdict(checks, {"packet": asdict(packet)})


Ranking = list[str]  # "favourite", "underdog" and "other", best first


@dataclass(frozen=True, kw_only=True)
class Contest(Routed[tuple[Ranking, Ranking, Packet]]):
    """An edge lifts the underdog over the favourite. On a fresh store without it, the favourite has to win."""

    favourite: Note
    underdog: Note
    edge: Literal["contradicts", "supports"]  # from the underdog to the favourite, or from the backer to the underdog
    weight: float
    backer: Note | None = None

    def act(self, instance: Instance) -> tuple[Ranking, Ranking, Packet]:
        ranking, packet = self._round(instance, with_edge=True)
        instance.empty()
        return ranking, self._round(instance, with_edge=False)[0], packet

    def _round(self, instance: Instance, *, with_edge: bool) -> tuple[Ranking, Packet]:
        notes = (self.favourite, self.underdog, *filter(None, [self.backer]))
        keys = self.add(instance, *notes[:-1])
        keys += self.add(instance, replace(notes[-1], edge=(self.edge, keys[-1], self.weight) if with_edge else None))
        packet, names = self.route(instance), {keys[0]: "favourite", keys[1]: "underdog"}
        return [names.get(key, "other") for key in packet.ranked], packet

    def weigh(self, seen: tuple[Ranking, Ranking, Packet]) -> Verdict:
        ranking, control, packet = seen
        flipped = control[:2] == ["favourite", "underdog"]
        checks = [
            Check(f"{self.id}:edge-decides", ranking[:1] == ["underdog"], "the underdog first, by the edge", ranking),
            # An underdog that wins anyway is no fault of the router's, but leaves the edge untested.
            Check(f"{self.id}:control", flipped or None, "the favourite, then the underdog, without the edge", control),
        ]
        if self.underdog.kind == "procedure":
            checks.append(_holds(f"{self.id}:procedures", packet.procedures, (self.underdog.text,)))
        return Verdict(checks, {"ranking": ranking, "ranking_without_edge": control, "packet": asdict(packet)})


@dataclass(frozen=True, kw_only=True)
class Overflow(Routed[Filled]):
    """More notes of one kind than a packet has room for."""

    held_if_refused = None
    notes: tuple[Note, ...]
    crowded: str  # the list that they go into
    room: int | None = None  # in that list, for a negative fixture

    def act(self, instance: Instance) -> Filled:
        return self.add(instance, *self.notes), self.route(instance)

    def weigh(self, seen: Filled) -> Verdict:
        keys, packet = seen
        candidates = len(set(keys) & set(packet.ranked))
        checks = []
        for name, cap in (CAPS if self.room is None else {self.crowded: self.room}).items():
            entries = getattr(packet, name)
            if len(entries) > cap:
                checks.append(Check(f"cap:{name}", False, f"at most {cap} entries", entries))
            elif name in ("selected", self.crowded):
                # A list that stayed empty, or had room for every candidate, was never put to the test.
                pressed = bool(entries) and candidates > cap
                saw = f"{len(entries)} from {candidates} candidates"
                checks.append(Check(f"cap:{name}", pressed or None, f"1 to {cap} entries from more candidates", saw))
        return Verdict(checks, {"packet": asdict(packet)})
