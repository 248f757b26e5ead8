"""Draws sequences for a system with a model: short ones, of unrelated sentences that each have a marker word."""

import random
from dataclasses import dataclass, field

from omh_lib.api import Capability, Profile

from ..invented import word
from . import generator, pools
from . import steps as s
from .generator import PLAIN_SCOPE, Dice, Drawing

# A leak would hide what comes after it, so some themes never write after a deletion.
THEMES = (
    *("after a deletion", "model: prose", "scopes", "changes", "model: late", "model: 500", "scopes", "changes"),
    *("after a wipe", "model: 429", "scopes", "changes", "model: silence", "hasty deletion", "stop", "scopes"),
    *("after a deletion", "model: prose", "scopes", "changes", "model: late", "after a wipe", "writers", "changes"),
)
_USUAL = ("mix", "churn")  # of the other generator's themes, those that are small enough to go through a model
_NOTICE_SECONDS = 1.1  # for a worker to take up a job. If it is slower, the job only meets a better mood


def has_model(profile: Profile) -> bool:
    return bool(profile.capabilities & {Capability.MODEL, Capability.ENRICHMENT, Capability.REWORDS})


def theme(seed: int, number: int, profile: Profile) -> str:
    return _own_theme(seed, number, profile) or generator.theme(seed, number)


def generate(seed: int, number: int, profile: Profile) -> list[s.Step]:
    """The sequence for any system."""
    if not (own := _own_theme(seed, number, profile)):
        return generator.generate(seed, number, profile)
    return _Generator(profile, Dice(random.Random(f"model {seed}:{number}")), seed, number).sequence(own)


def _own_theme(seed: int, number: int, profile: Profile) -> str | None:
    if not has_model(profile):
        return None
    cycle, place = divmod(seed + number, len(THEMES))
    verbatim = Capability.REWORDS not in profile.capabilities
    return None if verbatim and cycle % 2 and generator.theme(seed, number) in _USUAL else THEMES[place]


@dataclass
class _Made:
    name: str
    scope: str
    topics: list[str]  # its texts without their marker words, which a query would give to the model again
    gone: bool = False


@dataclass
class _Generator(Drawing):
    made: list[_Made] = field(default_factory=list)

    def __post_init__(self) -> None:
        family = pools.SCOPES[(self.seed + self.number) % len(pools.SCOPES)]
        scoped = self.can(Capability.SCOPES)
        self.scopes = [PLAIN_SCOPE, *family] if scoped else [PLAIN_SCOPE]
        self.beside = "spare" if scoped else PLAIN_SCOPE
        self.notes = pools.filler(f"{self.seed}:{self.number}", 200)

    def sequence(self, theme: str) -> list[s.Step]:
        dice, first = self.dice, self.write(PLAIN_SCOPE, sentences=self.dice.pick((1, 1, 2)))
        match theme.split(": "):
            case ["after a deletion" | "after a wipe"]:
                self.write(self.beside)
                self.write(PLAIN_SCOPE)
                self.wipe(PLAIN_SCOPE) if theme == "after a wipe" else self.delete(first)
                self.write(self.beside)
                self.write(PLAIN_SCOPE)
                self.add(s.Maintain(scope=PLAIN_SCOPE))
            case ["model", "late"] | ["hasty deletion"]:
                self.hasty(late=theme != "hasty deletion")
            case ["model", mood]:
                self.add(s.Find(memory=first.name), s.Model.model_validate({"mood": mood}))
                self.write(PLAIN_SCOPE)
                self.give_notice()
                self.add(s.Model(mood="normal"))
                self.write(PLAIN_SCOPE)
            case ["scopes"]:
                for scope in [*dice.shuffled(self.scopes), *dice.shuffled(self.scopes)[:2]]:
                    self.write(scope)
                self.add(*(s.Maintain(scope=scope) for scope in dice.shuffled(self.scopes)[:2]))
                self.audit()
                self.wipe(dice.pick(self.scopes))
                self.delete(dice.pick(self.made))
            case ["changes"]:
                self.changes()
            case ["stop"]:
                self.write(PLAIN_SCOPE)
                self.delete(first)
                self.add(s.Restart())
                self.audit()
                self.write(self.beside)
                self.add(s.Kill())
            case ["writers"]:
                self.add(s.Burst(threads=[[self.writing(scope)] for scope in [PLAIN_SCOPE, self.beside] * 2]))
        self.audit()
        return self.steps

    def changes(self) -> None:
        dice = self.dice
        homes = [PLAIN_SCOPE, dice.pick(self.scopes)]
        for _ in range(4):
            self.write(dice.pick(homes), sentences=dice.pick((1, 1, 3)))
        for _ in range(3 + dice.below(4)):
            target = dice.pick(self.made)
            match dice.below(6):
                case 0 | 1 if self.can(Capability.UPDATE) and not target.gone:
                    topic, text = self.sentence()
                    target.topics.append(topic)
                    self.add(s.Update(memory=target.name, text=text))
                case 2 | 3:
                    self.delete(target)
                case 4:  # an earlier text again, in its own scope or in the other
                    earlier = next(each for each in self.steps if s.name_of(each) == target.name)
                    self.made.append(again := _Made(f"m{len(self.made) + 1}", dice.pick(homes), target.topics[:1]))
                    self.add(earlier.but(name=again.name, scope=again.scope))
                case _:
                    self.add(s.Maintain(scope=target.scope))
            if dice.chance(0.5):
                self.add(*self.reads(target))

    def hasty(self, *, late: bool) -> None:
        """Deletes a memory whose work is under way, and one whose work is still queued."""
        self.add(s.Find(memory="m1"), *([s.Model(mood="late")] if late else []))
        doomed = [self.write(PLAIN_SCOPE), self.write(self.dice.pick([PLAIN_SCOPE, self.beside]))]
        self.write(PLAIN_SCOPE)
        if late:
            self.give_notice()
        for each in doomed:
            self.delete(each, wait=not self.can(Capability.QUEUE))
        self.add(*([s.Model(mood="normal")] if late else []))

    def give_notice(self) -> None:
        if self.can(Capability.QUEUE):
            self.add(s.Wait(seconds=_NOTICE_SECONDS))

    def sentence(self) -> tuple[str, str]:
        topic = pools.clause(note := self.notes.pop())
        return topic, f"{topic} for order {word(f'{self.seed}:{self.number} {note}')}."

    def writing(self, scope: str, sentences: int = 1) -> s.Write:
        topics, texts = zip(*(self.sentence() for _ in range(sentences)), strict=True)
        self.made.append(made := _Made(f"m{len(self.made) + 1}", scope, [*topics]))
        return s.Write(name=made.name, scope=scope, text=" ".join(texts))

    def write(self, scope: str, sentences: int = 1) -> _Made:
        self.add(self.writing(scope, sentences))
        return self.made[-1]

    def delete(self, made: _Made, *, wait: bool = True) -> None:
        made.gone = self.can(Capability.DELETE)
        self.add(s.Delete(memory=made.name, wait=wait))

    def wipe(self, scope: str) -> None:
        for made in (each for each in self.made if each.scope == scope):
            if self.can(Capability.DELETE_SCOPE):
                made.gone = True
            else:
                self.delete(made)
        self.add(s.DeleteScope(scope=scope))

    def reads(self, made: _Made) -> list[s.Step]:
        via = self.dice.pick(self.profile.searches)
        reads: list[s.Step] = [s.Search(text=topic, scope=made.scope, via=via) for topic in made.topics]
        return [*reads, s.Get(memory=made.name), *([] if made.gone else [s.Find(memory=made.name)])]

    def audit(self) -> None:
        scopes = list(dict.fromkeys(each.scope for each in self.made))
        for made in self.made:
            self.add(*self.reads(made))
        for scope in scopes:
            if foreign := [each.topics[-1] for each in self.made if each.scope != scope]:
                self.add(s.Search(text=self.dice.pick(foreign), scope=scope))
        self.add(s.Export(scopes=scopes), s.Sent(), *(s.Traces(scope=scope) for scope in scopes))
