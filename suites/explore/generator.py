"""Draws a sequence of steps from a seed, out of all that a system declares."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from omh_lib.api import Capability, Profile

from . import pools
from . import steps as s

T = TypeVar("T")
_Step = TypeVar("_Step", bound=s.Step)

PLAIN_SCOPE = "main"
# A fault that shows in one round of three is missed in (2/3)^8 of runs, which is less than 1 in 20.
ROUNDS = 8
# Each run of as many sequences has every theme, so that the slow ones are neither left to chance nor too many.
THEMES = (
    *("huge", "mix", "mix", "one key", "mix", "small", "mix", "kill", "mix", "small crowd", "churn", "mix"),
    *("writers", "mix", "hundred", "mix", "restart", "mix", "mixed burst", "mix", "medium", "expiry", "mix", "mix"),
    *("large crowd", "mix", "bursts", "mix", "kill", "mix", "few writers", "mix", "small", "churn", "mix", "backup"),
    *("writers", "mix", "hundred crowd", "mix", "kill", "mix", "one key", "mix", "small crowd", "expiry", "mix", "mix"),
)
_COLLIDING = ("mix", "churn", "restart", "kill")
_ROUND_PLACES = (0, 9, 10, 19, 20, 31, 32, 49, 50, 63, 64, 99, 100, 127, 128, 199, 200, 255, 256, 499, 500, 999, 1000)
_SHORT_LIFE = 1.0


@dataclass
class _Made:
    """What a write should have made, had the system taken every step."""

    name: str
    scope: str
    texts: list[str]  # of one memory, oldest first; or a few of a group's
    count: int = 1
    metadata: bool = False
    key: str | None = None
    gone: bool = False


@dataclass
class Dice:
    """Draws with `random()` alone, the one method that Python promises to keep the same."""

    source: random.Random

    def below(self, limit: int) -> int:
        return int(self.source.random() * limit)

    def chance(self, share: float) -> bool:
        return self.source.random() < share

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.below(len(choices))]

    def shuffled(self, choices: Iterable[T]) -> list[T]:
        return sorted(choices, key=lambda _: self.source.random())


def theme(seed: int, number: int) -> str:
    return THEMES[(seed + number) % len(THEMES)]


def generate(seed: int, number: int, profile: Profile) -> list[s.Step]:
    return _Generator(profile, Dice(random.Random(f"{seed}:{number}")), seed, number).sequence()


@dataclass
class Drawing:
    """A sequence that is being drawn."""

    profile: Profile
    dice: Dice
    seed: int
    number: int
    steps: list[s.Step] = field(default_factory=list)

    def can(self, capability: Capability) -> bool:
        return capability in self.profile.capabilities

    def offered(self, steps: Sequence[_Step]) -> list[_Step]:
        """The steps that the system has all that is needed for."""
        return [step for step in steps if all(part.needs <= self.profile.capabilities for part in s.flat([step]))]

    def add(self, *steps: s.Step) -> None:
        self.steps += self.offered(steps)


@dataclass
class _Generator(Drawing):
    made: list[_Made] = field(default_factory=list)

    def __post_init__(self) -> None:
        cycles, place = divmod(self.seed + self.number, len(THEMES))
        # The themes that make look-alikes meet take the families in turn, so that none is left out.
        dice, turn = self.dice, 5 * cycles + sum(1 for each in THEMES[:place] if each in _COLLIDING)
        family = pools.SCOPES[turn % len(pools.SCOPES)]
        # A plain name is among them, since a system may refuse all the others.
        self.scopes = [*family, PLAIN_SCOPE] if self.can(Capability.SCOPES) else [PLAIN_SCOPE]
        self.plain = [f"{pools.clause(note)}." for note in pools.filler(f"{self.seed}:{self.number}", 5)]
        families = pools.text_families(*self.plain[:2])
        self.alike = families[turn % len(families)]
        self.texts = list(dict.fromkeys([*self.alike, *self.plain[2:4]]))
        # One usual k and few texts, so that the same search comes round again and meets any cache.
        self.k = dice.pick((5, 10, 10, 20))
        # A read can flush or repair, so some sequences make few of them.
        self.watchfulness = dice.pick((0.15, 0.6, 0.9))
        self.backed_up, self.pages = False, dice.chance(0.4) and self.can(Capability.PAGING)
        self.swarm = [move for move in self.moves() if dice.chance(0.6)]

    def moves(self) -> list[Callable[[], None]]:
        """The changes that this system has. Each sequence leaves some out, since one can hide another's fault."""
        needing = [
            (self.update, Capability.UPDATE),
            (self.update, Capability.UPDATE),
            (self.delete, Capability.DELETE),
            (self.delete, Capability.DELETE),
            (self.delete_scope, Capability.DELETE_SCOPE),
            (self.write_with_metadata, Capability.METADATA),
            (self.write_to_last, Capability.EXPIRY),
            (self.put, Capability.CHOSEN_KEYS),
            (self.put, Capability.CHOSEN_KEYS),
            (self.trespass, Capability.SCOPE_CHECK),
            (self.maintain, Capability.MAINTENANCE),
            (self.back_up_or_restore, Capability.BACKUP),
        ]
        return [self.load, *(move for move, capability in needing if self.can(capability))]

    def sequence(self) -> list[s.Step]:
        match theme(self.seed, self.number).split():
            case ["mix"]:
                self.collide()
                self.mix(8 + self.dice.below(12))
                self.audit()
                return self.wind_down()
            case ["restart" | "kill" as stop]:
                self.interrupted(kill=stop == "kill")
            case ["churn"]:
                self.churn()
            case ["expiry"]:
                self.expiry()
            case ["backup"]:
                self.move_house()
            case [*few, "writers"]:
                self.writers(*((6, 2) if few else (16, 4)))
            case ["bursts"]:
                self.bursts_then_restart()
            case ["one", "key"]:
                self.one_key()
            case ["mixed", "burst"]:
                self.mixed_burst()
            case [size, *how]:
                self.bulk(self.dice.pick(pools.SIZES[size]), crowd=bool(how))
        self.audit()
        return self.steps

    # Themes

    def mix(self, changes: int) -> None:
        for _ in range(changes):
            busy = self.swarm and len(self.made) >= 2 and self.dice.chance(0.6)
            (self.dice.pick(self.swarm) if busy else self.write)()

    def collide(self) -> None:
        """Writes what is likeliest to be confused, so that no pair of look-alikes is left to chance."""
        dice, home = self.dice, self.dice.pick([PLAIN_SCOPE, *self.scopes])
        for text in self.alike:
            self.write(text, home, watched=False)
        for scope, own in zip(self.scopes, pools.filler(self.plain[0], 9), strict=False):
            self.write(dice.pick([self.plain[2], self.plain[2], f"{own}."]), scope, watched=False)
        self.audit(by_key=False)
        # A scope and a name, or a text, that are joined into one give the same with the boundary moved.
        for short, long in ((a, b) for a in self.scopes for b in self.scopes if b.startswith(a) and a != b):
            rest = long.removeprefix(short)
            moved = rest if rest[0].isalnum() else rest[1:] + rest[0]
            for scope, start in ((long, ""), (short, moved)):
                self.write(start + self.plain[3], scope, watched=False)
                if self.can(Capability.CHOSEN_KEYS):
                    self.add_write(dice.pick(self.plain), scope, watched=False, key=start + pools.KEYS[0])

    def wind_down(self) -> list[s.Step]:
        """Deletes the scopes one by one, each of which may take a look-alike with it."""
        for scope in self.dice.shuffled(self.scopes) if self.can(Capability.DELETE_SCOPE) else ():
            self.add(s.DeleteScope(scope=scope), s.Count())
        return self.steps

    def tour(self) -> None:
        """Makes each kind of change once."""
        for move in self.dice.shuffled(dict.fromkeys(self.moves())):
            self.write()
            move()

    def interrupted(self, *, kill: bool) -> None:
        self.collide()
        self.mix(4)
        self.tour()
        self.stop(kill=kill)
        self.audit()
        self.swarm = self.moves()
        self.mix(6)
        if not kill:  # what the first start rebuilt is now what gets saved
            self.stop(kill=False)

    def stop(self, *, kill: bool) -> None:
        # Unread changes of each kind come last, where a buffer would still hold them.
        watchfulness, self.watchfulness = self.watchfulness, 0
        moves: list[Callable[[], object]] = [self.write, self.update, self.delete]
        for move in self.dice.shuffled(moves):
            move()
        self.watchfulness = watchfulness
        during: s.Simple | None = None
        if kill and self.can(Capability.PERSISTENT) and self.dice.chance(0.7):
            target, name = self.target(), self.name()
            choices: list[s.Simple] = [
                s.Write(name=name, scope=target.scope, count=12),
                s.Load(name=name, scope=target.scope, count=12),
                s.Delete(memory=target.name),
                s.DeleteScope(scope=target.scope),
                *([s.Update(memory=target.name, text=self.plain[4])] if self.atomic_updates else []),
            ]
            during = self.dice.pick(self.offered(choices))
            if isinstance(during, s.Write | s.Load):
                self.made.append(_Made(name, target.scope, during.texts[:1], 12))
            elif isinstance(during, s.Update):
                target.texts.append(during.text)
        self.add(s.Kill(during=during, after_ms=self.dice.pick((0, 1, 3, 8, 20, 50))) if kill else s.Restart())

    def churn(self) -> None:
        """Changes the same few things many times over."""
        self.collide()
        self.mix(3)
        target = self.target()
        for _ in range(self.dice.pick((4, 6, 12))):
            self.update(target)
        text, scope = self.dice.pick(self.texts), self.dice.pick(self.scopes)
        for _ in range(self.dice.pick((2, 4))):
            self.delete(self.write(text, scope))
        group = self.group(self.dice.pick((12, 21, 35, 65)), scope, bulk=False)
        self.add(s.Find(memory=group.name, only=[0, -1]))
        self.add(s.Delete(memory=group.name, only=list(range(group.count - 2))))
        self.mix(3)

    def expiry(self) -> None:
        self.mix(4)
        if not self.can(Capability.EXPIRY):
            return self.mix(12)
        for text, seconds in zip(self.plain, (_SHORT_LIFE, _SHORT_LIFE, 3600, 60), strict=False):
            self.add_write(text, self.dice.pick(self.scopes), expires_in=seconds)
        self.mix(3)
        self.audit()
        self.add(s.Wait(seconds=_SHORT_LIFE + 1.1))
        self.audit()
        self.tour()
        return self.add(s.Restart())

    def move_house(self) -> None:
        self.mix(6)
        self.tour()
        if self.can(Capability.BACKUP):
            self.group(self.dice.pick(pools.SIZES["small"]), PLAIN_SCOPE)
            self.add(s.Backup(), s.Restore(fresh=True))
            self.backed_up = True
            self.audit()
        self.mix(5)

    def bulk(self, count: int, *, crowd: bool) -> None:
        """Does everything among many memories, of which some come before the rest and some after."""
        dice = self.dice
        home, beside = dice.shuffled(self.scopes)[:2] if len(self.scopes) > 1 else self.scopes * 2
        if count > 100 or dice.chance(0.5):  # a refusal would waste the one turn that this size has
            home, beside = PLAIN_SCOPE, "spare" if self.can(Capability.SCOPES) else PLAIN_SCOPE
            self.scopes = list(dict.fromkeys([*self.scopes[:2], home, beside]))
        query = self.plain[4].removesuffix(".")
        # It holds the query, but every memory of the crowd is nearer to that.
        self.add_write(f"{query}, they say.", beside)
        watched = [s.Search(text=query, scope=scope, k=k) for scope in (beside, home) for k in (1, self.k)]
        self.add(*watched)
        self.mix(3)
        group = self.group(count, home, like=query if crowd else None, bulk=count > 130 or dice.chance(0.5))
        self.add(*watched, s.Search(text=query, scope=home, k=count + 5))
        if self.pages or count < 30:
            self.add(s.Pages(text=query, scope=home, size=max(count // 5, 1), count=6))
        self.write(self.plain[2], home)
        self.audit()
        kept = [move for move in self.moves() if move != self.delete_scope]
        for move in dice.shuffled(dict.fromkeys(kept)):
            move()
        self.add(s.Update(memory=group.name, only=[dice.pick((0, -1))], text=self.plain[0]), s.Maintain(scope=home))
        self.add(s.Delete(memory=group.name, only=[1, -2]))
        if count > 100 and not crowd:  # what is read back in batches may stop at the first
            self.add(s.Backup(), s.Restore(fresh=True), s.Count(), s.Restart())
        self.audit()
        if self.can(Capability.DELETE_SCOPE) and (count > 100 or dice.chance(0.5)):
            self.add(s.DeleteScope(scope=home), s.Count())
        elif count <= 300:
            self.add(s.Delete(memory=group.name), s.Count())
        self.add_write(f"{query}, we hear.", home)
        self.add(*watched)

    # Bursts. These sequences are short, since each is played many times.

    def writers(self, threads: int, each: int) -> None:
        scopes = [PLAIN_SCOPE] if each > 2 else self.scopes
        groups = [
            s.Write(name=self.name(n), scope=scope, count=each * share, threads=share)
            for n, scope in enumerate(scopes)
            if (share := max(threads // len(scopes), 1))
        ]
        if len(groups) == 1:
            self.add(*groups)
        else:
            self.add(s.Burst(threads=[[group.but(threads=1)] for group in groups]))
        self.made += [_Made(group.name, group.scope, [], group.count or 1) for group in groups]

    def one_key(self) -> None:
        """Races for one memory, and for one text."""
        spent, first, second = (self.write(text, PLAIN_SCOPE, watched=False) for text in self.plain[:3])
        fresh = pools.filler(f"racing {self.seed}:{self.number}", 5)
        # This shows whether an update brings a deleted memory back, which decides the orders that are possible.
        self.add(s.Delete(memory=spent.name), s.Update(memory=spent.name, text=fresh[0]))
        racing: list[s.Simple] = [s.Delete(memory=first.name)]
        if self.atomic_updates and self.can(Capability.UPDATE):
            for target, text in zip((first, second, second, second), fresh[1:], strict=True):
                racing.append(s.Update(memory=target.name, text=text))
                target.texts.append(text)
        for n in range(2):
            key = pools.KEYS[0] if self.can(Capability.CHOSEN_KEYS) else None
            racing.append(s.Write(name=self.name(), scope=PLAIN_SCOPE, text=self.plain[3 + n if key else 3], key=key))
            self.made.append(_Made(self.name(), PLAIN_SCOPE, [self.plain[3 + n if key else 3]]))
        self.race(racing)

    def mixed_burst(self) -> None:
        """Each kind of change at once, each on memories of its own, beside readers of others."""
        old = self.group(8, PLAIN_SCOPE)
        fresh = pools.filler(f"racing {self.seed}:{self.number}", 2)
        names = self.name(), self.name(1)
        steps: list[s.Simple] = [
            *(s.Delete(memory=old.name, only=[n, n + 2]) for n in (0, 1)),
            *(s.Update(memory=old.name, only=[4 + n], text=fresh[n]) for n in (0, 1)),
            *(s.Write(name=name, scope=PLAIN_SCOPE, count=3) for name in names),
            s.Find(memory=old.name, only=[0, 4, 6]),
            s.Get(memory=old.name),
            s.Count(),
        ]
        self.made += [_Made(name, PLAIN_SCOPE, [], 3) for name in names]
        old.texts = s.Load(name=old.name, scope=PLAIN_SCOPE, count=8).texts[4:6]
        self.race(steps)

    def race(self, steps: Sequence[s.Simple]) -> None:
        self.add(s.Burst(threads=[[each] for each in self.dice.shuffled(self.offered(steps))]))

    def bursts_then_restart(self) -> None:
        """A race may harm only what is on the disk."""
        for _ in range(ROUNDS):
            old, new = self.group(2, PLAIN_SCOPE), s.Write(name=self.name(), scope=PLAIN_SCOPE, count=4, threads=4)
            self.made.append(_Made(new.name, PLAIN_SCOPE, [], 4))
            if self.can(Capability.DELETE) and self.dice.chance(0.5):
                first, second = (s.Delete(memory=old.name, only=[n]) for n in range(2))
                self.add(s.Burst(threads=[[new], [first], [second]]))
            else:
                self.add(new)
        self.add(s.Restart())

    @property
    def atomic_updates(self) -> bool:
        return not self.profile.allowances.stepwise_update

    # Changes

    def name(self, ahead: int = 0) -> str:
        return f"m{len(self.made) + 1 + ahead}"

    def target(self) -> _Made:
        """A memory to change: mostly a live one, and often a recent one or one with something special about it."""
        singles = [each for each in self.made if each.count == 1]
        live = [each for each in singles if not each.gone]
        special = [each for each in live if each.metadata or each.key or len(each.texts) > 1]
        return self.dice.pick(self.dice.pick([singles, live, live, live[-2:], special, special]) or singles)

    def text_and_scope(self) -> tuple[str, str]:
        """Often an earlier memory's, with one of the two changed for a look-alike, or neither."""
        dice = self.dice
        text, scope = dice.pick(self.texts), dice.pick(self.scopes)
        if singles := [each for each in self.made if each.count == 1]:
            gone = [each for each in singles if each.gone or len(each.texts) > 1]
            echoed = dice.pick(dice.pick([singles, gone]) or singles)
            old = dice.pick(echoed.texts)
            return dice.pick([(text, scope), (old, scope), (dice.pick(self.alike), echoed.scope), (old, echoed.scope)])
        return text, scope

    def add_write(self, text: str, scope: str, *, watched: bool = True, **more: object) -> _Made:
        step = s.Write(name=self.name(), scope=scope, text=text).but(**more)
        made = _Made(step.name, scope, [text], metadata=step.metadata is not None, key=step.key)
        for each in self.made:
            if step.key and (each.key, each.scope) == (step.key, scope):
                made.texts = [*each.texts, text]
        self.made.append(made)
        if watched:
            self.watch(step, made, new=True)
        else:
            self.add(step)
        return made

    def write(self, text: str | None = None, scope: str | None = None, *, watched: bool = True) -> _Made:
        drawn = self.text_and_scope()
        return self.add_write(text or drawn[0], scope or drawn[1], watched=watched)

    def write_with_metadata(self) -> None:
        made = self.add_write(*self.text_and_scope(), metadata=self.dice.pick(pools.METADATA))
        self.follow_up(made)

    def write_to_last(self) -> None:
        self.follow_up(self.add_write(*self.text_and_scope(), expires_in=self.dice.pick((600, 3600))))

    def put(self) -> None:
        text, scope = self.text_and_scope()
        key = self.dice.pick(pools.KEYS)
        if (keyed := [each for each in self.made if each.key]) and self.dice.chance(0.7):
            earlier = self.dice.pick(keyed)
            key, scope = self.dice.pick([(earlier.key or key, earlier.scope)] * 2 + [(earlier.key or key, scope)])
        indexed = not (self.can(Capability.UNINDEXED) and self.dice.chance(0.3))
        self.follow_up(self.add_write(text, scope, key=key, indexed=indexed))

    def follow_up(self, made: _Made) -> None:
        if self.dice.chance(0.5):
            self.dice.pick([self.update, self.update, self.delete])(made)

    def group(self, count: int, scope: str, *, like: str | None = None, bulk: bool = True) -> _Made:
        step = (s.Load if bulk else s.Write)(name=self.name(), scope=scope, text=like, count=count)
        self.add(step)
        self.made.append(_Made(step.name, scope, [], count))
        return self.made[-1]

    def load(self) -> None:
        (text, scope), name = self.text_and_scope(), self.name()
        if self.dice.chance(0.5):
            self.made.append(_Made(name, scope, [text]))
            self.watch(s.Load(name=name, scope=scope, text=text), self.made[-1], new=True)
        else:  # look-alikes in one load
            pairs = dict.fromkeys([(text, scope), self.text_and_scope(), (text, self.dice.pick(self.scopes))])
            items = [s.Loaded(text=text, scope=None if other == scope else other) for text, other in pairs]
            self.made.append(_Made(name, scope, [text], max(len(items), 2)))
            self.watch(s.Load(name=name, scope=scope, items=items), self.made[-1], new=True)

    def update(self, target: _Made | None = None) -> None:
        target = target or self.target()
        former = target.texts[-2:-1]
        text = self.dice.pick(self.dice.pick([former, self.alike, self.texts, self.plain]) or self.plain)
        if self.can(Capability.UPDATE):
            target.texts.append(text)
            self.watch(s.Update(memory=target.name, text=text), target)

    def delete(self, target: _Made | None = None) -> None:
        target = target or self.target()
        target.gone = self.can(Capability.DELETE)
        self.watch(s.Delete(memory=target.name), target)

    def trespass(self) -> None:
        """Changes a memory while naming another scope."""
        target = self.target()
        if others := [scope for scope in self.scopes if scope != target.scope]:
            scope, text = self.dice.pick(others), self.dice.pick(self.plain)
            update = s.Update(memory=target.name, scope=scope, text=text)
            self.watch(update if self.dice.chance(0.5) else s.Delete(memory=target.name, scope=scope), target)

    def delete_scope(self) -> None:
        target = self.target()
        scope = self.dice.pick([target.scope, self.dice.pick(self.scopes)])
        for each in self.made:
            each.gone = each.gone or each.scope == scope
        self.watch(s.DeleteScope(scope=scope), target)
        self.audit_sometimes()

    def maintain(self) -> None:
        self.add(s.Maintain(scope=self.target().scope))
        self.audit_sometimes()

    def back_up_or_restore(self) -> None:
        if self.backed_up and self.dice.chance(0.7):
            self.add(s.Restore())
            self.audit_sometimes()
        else:
            self.backed_up = True
            self.add(s.Backup())

    # Reads

    def watch(self, change: s.Step, made: _Made, *, new: bool = False) -> None:
        """Adds a change, with the same reads before it and after it."""
        dice, texts = self.dice, list(dict.fromkeys(made.texts[-2:]))
        reads: list[s.Step] = [self.search(text, made.scope) for text in texts]
        reads.append(self.search(texts[-1], dice.pick(self.scopes)))
        by_key: list[s.Step] = [s.Get(memory=made.name), *([s.GetMetadata(memory=made.name)] if made.metadata else [])]
        pages = s.Pages(text=texts[-1], scope=made.scope, size=dice.pick((1, 2)), count=4)
        rare: list[s.Step] = [s.Count(), s.Count(), s.Count(), pages if self.pages else s.Export(scopes=[made.scope])]
        reads = [each for each in (*reads, *by_key, dice.pick(rare)) if dice.chance(self.watchfulness)]
        before = [each for each in reads if dice.chance(0.4) and not (new and each in by_key)]
        self.add(*before, change, *reads)

    def search(self, text: str, scope: str) -> s.Search:
        k = self.k if self.dice.chance(0.75) else self.dice.pick(pools.KS)
        via = self.dice.pick(self.profile.searches) if self.dice.chance(0.4) else "recall"
        return s.Search(text=text, scope=scope, k=k, via=via)

    def audit_sometimes(self) -> None:
        if self.dice.chance(self.watchfulness / 2):
            self.audit()

    def audit(self, *, by_key: bool = True) -> None:
        """Reads everything, in every way."""
        reads: list[s.Step] = [s.Count(), *([s.Export(scopes=self.scopes)] if by_key else [])]
        with_metadata = any(made.metadata for made in self.made)
        for made in self.made if by_key else ():
            places = [place for place in _ROUND_PLACES if place < made.count - 1] if made.count > 70 else None
            only = [*places, -1] if places else None
            reads.append(s.Get(memory=made.name, only=only if made.count > 300 else None))
            reads += [s.GetMetadata(memory=made.name)] if made.count == 1 and with_metadata else []
            reads += [s.Find(memory=made.name, only=only)] if made.count > 1 else []
        pairs = dict.fromkeys((text, made.scope) for made in self.made for text in made.texts)
        # Each scope is also asked for a text that another holds.
        for scope in self.scopes:
            if foreign := [text for text, other in pairs if other != scope]:
                pairs[self.dice.pick(foreign), scope] = None
        reads += [self.search(text, scope) for text, scope in pairs]
        self.add(*self.dice.shuffled(reads))
