"""Cuts a failing sequence down in its steps, sizes, scopes and texts, for as long as it fails in the same way."""

import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_lowercase
from typing import Any

from omh_lib.api import shrink

from . import steps as s
from .markers import markers

PLAIN_TEXTS = (
    "The kettle is in the hall.",
    "Anna moved to Porto.",
    "Invoices go out on Friday.",
    "Our van needs new tyres.",
    "Lunch starts at noon.",
)
MARKED_TEXTS = (
    "The locker code is vanto4k7x.",
    "Anna flies on booking melor8q2w.",
    "Our van has the plate dusik3h9j.",
    "Invoices quote the account fabre6y5x.",
    "Lunch goes on voucher zolim2w8h.",
)
_LADDER = (1, 2, 3, 6, 11, 21, 51, 101, 201, 501, 1001)
_SLOW_FIRST = ("kill", "restart", "restore", "backup", "wait", "maintain", "burst", "export")
_LONG = 80
_CAPS = (3, 130, s.MOST_MEMORIES)  # on sizes, for the first guesses
ODDITIES = ("odd scope", "odd text", "many")

Steps = list[s.Step]


@dataclass
class Shrinking:
    steps: Steps
    # Plays steps. If they fail as the first did, it gives those that were played, of which the last is the wrong one.
    fails: Callable[[Steps], Steps | None]
    deadline: float  # by time.monotonic
    culprits: Collection[str] = ()  # the names of the memories that the wrong answer was about
    pinned: bool = False  # whether every change of a culprit has to stay, as the reason for an `expect`
    finished: bool = True  # False once the time ran out
    _tried: set[str] = field(default_factory=set)

    def run(self) -> Steps:
        self._guess()
        before = None
        while before != self.steps and self.finished:
            before = self.steps
            self._fewer_steps()
            self._simpler_steps()
            self._plainer()
        if self.finished:  # made-up texts follow their name, so this needs a trial too
            self.deadline, self.pinned = math.inf, False
            self._try(_numbered(self.steps))
        return self.steps

    def _try(self, steps: Sequence[s.Step]) -> bool:
        steps = _coherent(steps)
        if not steps or steps == self.steps or (key := repr(steps)) in self._tried:
            return False
        if self.pinned and self._reasons(steps) != self._reasons(self.steps):
            return False
        if _is_held_back(self.steps) and any(map(_is_hasty, steps)) and not _is_held_back(steps):
            return False  # it might fail still, but only by the luck of a race
        if time.monotonic() > self.deadline:
            self.finished = False
            return False
        self._tried.add(key)
        played = self.fails(steps)
        self.steps = played or self.steps
        return played is not None

    def _reasons(self, steps: Steps) -> list[str]:
        touching = (step for step in steps[:-1] if not step.reads and step.uses & set(self.culprits))
        return [getattr(step, "method", step.do) for step in touching]

    def _guess(self) -> None:
        """Tries the likeliest small sequences first, since one trial can take seconds."""
        *earlier, last = self.steps
        names = {*self.culprits, *s.used_by(last)}
        if not names:  # as with a count; the largest write is then the likeliest
            made = [step for step in s.flat(earlier) if isinstance(step, s.Write | s.Load)]
            names = {step.name for step in sorted(made, key=lambda step: step.count or 1)[-1:]}
        names |= {name for step in earlier if step.uses & names for name in (*step.uses, s.name_of(step)) if name}

        def about(step: s.Step) -> bool:
            return any(part.uses & names or s.name_of(part) in names for part in s.flat([step]))

        def general(step: s.Step) -> bool:
            return not (step.reads or step.uses or s.name_of(step))

        def nearby(step: s.Step) -> bool:
            return not step.reads and s.scopes_of([step]) == s.scopes_of([last])

        latest = next((step for step in reversed(earlier) if not step.reads), None)
        guesses = [
            [*filter(keep, earlier), last]
            for keep in (
                lambda step: s.name_of(step) in names or step is latest,
                lambda step: about(step) and not step.reads,
                lambda step: (about(step) and not step.reads) or general(step),
                lambda step: about(step) or general(step),
                nearby,
                lambda step: not step.reads,
                lambda step: True,
            )
        ]
        any(self._try(_capped(guess, most)) for most in _CAPS for guess in guesses)
        for kind in _SLOW_FIRST:
            self._try([step for step in self.steps[:-1] if step.kind != kind] + self.steps[-1:])
        if len(self.steps) <= 6:
            self._try(_numbered(_all_plain(self.steps)))
            self._simpler_steps(sizes_only=True)

    def _fewer_steps(self) -> None:
        *earlier, last = self.steps
        shrink(earlier, lambda kept: len(kept) < len(self.steps) - 1 and self._try([*kept, last]))

    def _simpler_steps(self, *, sizes_only: bool = False) -> None:
        place = 0
        while place < len(self.steps):

            def instead(*steps: s.Step, place: int = place) -> bool:
                return place < len(self.steps) and self._try([*self.steps[:place], *steps, *self.steps[place + 1 :]])

            if not sizes_only:
                while place < len(self.steps) and any(map(self._try, _simpler_at(self.steps, place))):
                    pass
            for name in ("count", "threads", "size", "only", "items", "scopes"):
                if place < len(self.steps):
                    self._smaller(self.steps[place], name, instead)
            place += 1

    def _smaller(self, step: s.Step, name: str, instead: Callable[[s.Step], bool]) -> None:
        value = getattr(step, name, None)
        if isinstance(value, int):
            _least(value, lambda number: instead(step.but(**{name: number})))
        elif isinstance(value, list):
            shrink(value, lambda kept: bool(kept) and instead(step.but(**{name: kept})))

    def _plainer(self) -> None:
        for scope in s.scopes_of(self.steps):  # one fewer
            self._try(_renamed(self.steps, "scope", {scope: s.scopes_of(self.steps)[0]}))
        if not _is_free(self.steps):
            return
        self._try(_all_plain(self.steps))
        for text in _texts(self.steps)[1:]:
            self._try(_renamed(self.steps, "text", {text: _texts(self.steps)[0]}))
        for kind, (used, plain) in _plain(self.steps).items():
            for each in used(self.steps):
                if each not in plain and (free := [other for other in plain if other not in used(self.steps)]):
                    self._try(_renamed(self.steps, kind, {each: free[0]}))
        # Long texts lose the same start, since they tend to collide by what they share.
        if long := [text for text in _texts(self.steps) if len(text) > _LONG]:
            steps, length = self.steps, min(map(len, long))

            def cut_to(left: int) -> bool:
                return self._try(_renamed(steps, "text", {text: text[length - left :].strip() for text in long}))

            _least(length, lambda left: left > 20 and cut_to(left))


def _is_hasty(step: s.Step) -> bool:
    return isinstance(step, s.Delete) and not step.wait


def _is_held_back(steps: Steps) -> bool:
    return s.Model(mood="late") in steps


def _numbered(steps: Steps) -> Steps:
    names = [name for step in s.flat(steps) if (name := s.name_of(step))]
    return list(_renamed(steps, "name", {name: f"m{number}" for number, name in enumerate(names, 1)}))


def _least(enough: int, fails: Callable[[int], bool]) -> None:
    """Finds the least number that fails. Small ones are quick to try, and it is often just past a round one."""
    too_few = 0
    for number in (each for each in _LADDER if each < enough):
        if fails(number):
            enough = number
            break
        too_few = number
    trial = enough - 1
    while enough - too_few > 1:
        too_few, enough = (too_few, trial) if fails(trial) else (trial, enough)
        trial = (too_few + enough) // 2


def _simpler_at(steps: Steps, place: int) -> Iterator[Steps]:
    before, step, after = steps[:place], steps[place], steps[place + 1 :]
    yield from ([*before, *each, *after] for each in _simpler(step))
    made = [each for each in before if isinstance(each, s.Write | s.Load)]
    if isinstance(step, s.DeleteScope):
        yield [*before, *(s.Delete(memory=each.name) for each in made if each.scope == step.scope), *after]
    if isinstance(step, s.Update):  # the text may be all that matters
        first = [each for each in made if each.name == step.memory and not each.count]
        yield [*(each.but(text=step.text) if each in first else each for each in before), *after]


def _simpler(step: s.Step) -> Iterator[Sequence[s.Step]]:
    """Yields steps that may take this one's place."""
    match step:
        case s.Kill():
            yield [*step.parts, s.Restart()]
            yield from [[*step.parts, s.Kill()]] if step.during else []
        case s.Burst():
            yield step.parts
            for place, thread in enumerate(step.threads):
                options = [thread[:1], thread[1:]] if len(thread) > 1 else _simpler(thread[0])
                yield from (
                    [step.but(threads=[*step.threads[:place], each, *step.threads[place + 1 :]])] for each in options
                )
        case s.Load(items=[item]) if item == s.Loaded(text=item.text, scope=item.scope) and (item.scope or step.scope):
            yield [s.Load(name=step.name, scope=item.scope or step.scope, text=item.text)]
        case s.Load(items=None):
            yield [s.Write(name=step.name, scope=step.scope, text=step.text, count=step.count)]
        case s.Write():
            yield [s.Write(name=step.name, scope=step.scope, text=step.text, count=step.count)]
            yield from [[step.but(text=step.texts[0], count=None)]] if step.count == 1 else []
            yield from [[step.but(text=None)]] if step.count else []
            yield [step.but(indexed=True)]
            yield from [[step.but(metadata=dict([*step.metadata.items()][:1]))]] if step.metadata else []
        case s.Search():
            yield [step.but(via="recall")]
            yield [step.but(k=10)]
        case s.Restore():
            yield [s.Restart()]
        case s.Update() | s.Delete() | s.Get() | s.Find():
            yield from ([step.but(only=only)] for only in ([-1], [0]) if len(step.only or ()) > 1)
            yield [step.but(only=None)]
            yield from [[step.but(wait=True)]] if isinstance(step, s.Delete) else []


def _coherent(steps: Sequence[s.Step]) -> Steps:
    """Leaves out the steps that act on a memory, or restore a backup, that no step makes any more."""
    known: set[str | None] = set()

    def kept(some: Sequence[Any]) -> Iterator[Any]:
        for step in some:
            if isinstance(step, s.Burst):
                threads = [thread for each in step.threads if (thread := [*kept(each)])]
                yield from [step.but(threads=threads)] if threads else []
            elif isinstance(step, s.Kill):
                yield step.but(during=next(kept(step.parts), None))
            elif s.used_by(step) <= known and (not isinstance(step, s.Restore) or "" in known):
                known.add("" if isinstance(step, s.Backup) else s.name_of(step))
                yield step

    return [*kept(steps)]


def _texts(steps: Steps) -> list[str]:
    holders = (each for step in s.flat(steps) for each in getattr(step, "items", None) or [step])
    return list(dict.fromkeys(text for each in holders if (text := getattr(each, "text", None))))


def _keys(steps: Steps) -> list[str]:
    return list(dict.fromkeys(step.key for step in s.flat(steps) if isinstance(step, s.Write) and step.key))


def _plain(steps: Steps) -> dict[str, tuple[Callable[[Steps], list[str]], Sequence[str]]]:
    return {
        "scope": (s.scopes_of, tuple(ascii_lowercase)),
        "text": (_texts, MARKED_TEXTS if any(map(markers, _texts(steps))) else PLAIN_TEXTS),
        "key": (_keys, ("k1", "k2", "k3")),
    }


def _is_free(steps: Steps) -> bool:
    """False if what a step expects rests on its wording."""
    return not any(step.expect or isinstance(step, s.Call) for step in steps)


def _all_plain(steps: Steps) -> Steps:
    for kind, (used, plain) in _plain(steps).items() if _is_free(steps) else ():
        if len(used(steps)) <= len(plain):
            steps = _renamed(steps, kind, dict(zip(used(steps), plain, strict=False)))
    return steps


def _capped(steps: Steps, most: int) -> Steps:
    def few(step: s.Step) -> s.Step:
        if isinstance(step, s.Write | s.Load) and step.kind != "burst" and (step.count or 0) > most:
            return step.but(count=most)
        return step.but(size=min(step.size, max(most // step.count, 1))) if isinstance(step, s.Pages) else step

    return [*map(few, steps)]


def _renamed(value: Any, kind: str, new: Mapping[str, str], field: str = "") -> Any:
    """Steps with other scopes, texts or names."""
    fields = {
        "scope": ("scope", "scopes"),
        "text": ("text",),
        "key": ("key",),
        "name": ("name", "memory", "derived_from"),
    }[kind]
    if isinstance(value, str):
        return new.get(value, value) if field in fields or (field, kind) == ("arguments", "scope") else value
    if isinstance(value, list):
        return [_renamed(each, kind, new, field) for each in value]
    if isinstance(value, dict) and field == "arguments":
        return {name: _renamed(each, kind, new, name) for name, each in value.items()}
    if hasattr(value, "but"):
        return value.but(**{name: _renamed(each, kind, new, name) for name, each in value})
    return value


def traits(steps: Steps) -> list[str]:
    """What it takes to fail, as far as shrinking has shown."""
    kinds = {step.kind for step in steps if not step.reads} - {"write", "load"}
    kinds |= {f"model: {step.mood}" for step in steps if isinstance(step, s.Model) and step.mood != "normal"}
    kinds |= {"no wait" for step in steps if _is_hasty(step)}
    kinds |= {"restart"} if "kill" in kinds else set()
    needed = {
        "odd scope": not all(len(scope) == 1 and scope.isalpha() for scope in s.scopes_of(steps)),
        "odd text": not set(_texts(steps)) <= {*PLAIN_TEXTS, *MARKED_TEXTS},
        "many": any((getattr(step, "count", None) or 0) > 5 for step in steps if not step.reads),
    }
    if "burst" in kinds and "restart" not in kinds:
        return ["burst"]
    return sorted(kinds | {name for name, so in needed.items() if so})
