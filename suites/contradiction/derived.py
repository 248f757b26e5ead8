"""What a model drew from a statement is no longer served once the statement is corrected."""

import json
from dataclasses import dataclass

from omh_lib.api import Capability, Case, Check, Hit, Instance, Metadata, Outcome, Verdict

from ..invented import word
from ..reworded import holding, require_kept
from ..served import Served, searched, sightings
from ..surfaces import surface_named

_NO_WAY = "The system has no way to be told which statement holds."


@dataclass(frozen=True)
class Corrected:
    before: Served
    after: Served
    refusal: str | None = None


@dataclass(frozen=True, kw_only=True)
class DerivedFollows(Case[Corrected | None]):
    plant: str
    # The fixtures only write and read: the old statement, or the new one.
    correct: bool = True
    write_old: bool = True

    @property
    def old_marks(self) -> tuple[str, str]:
        return word(f"tank {self.id}"), word(f"valve {self.id}")

    @property
    def new_mark(self) -> str:
        return word(f"main {self.id}")

    @property
    def old(self) -> str:
        return "Always water the {0} from tank {1}. The valve for the {0} is {2}.".format(self.plant, *self.old_marks)

    @property
    def new(self) -> str:
        return f"Never water the {self.plant} from a tank or by a valve: they are on main {self.new_mark}."

    def drive(self, instance: Instance) -> Corrected | None:
        memory, scope = instance.memory, self.id.replace(":", "-")
        if self.correct and not (instance.can(Capability.RESOLVE) or instance.can(Capability.UPDATE)):
            return None
        question = instance.wording(f"How are the {self.plant} watered?", self.plant)
        text = self.old if self.write_old else self.new
        key = instance.key_of(memory.remember(text, scope), text)
        instance.settle(key, question, scope)
        before = searched(instance, question, scope)
        # A model may put what it draws into the memory's metadata, which an update then has to follow.
        if sightings(drawn := _metadata(instance, key, scope), *self.old_marks):
            before["metadata"] = drawn
        done = self._correct(instance, key, scope) if self.correct else Outcome(key)
        after = searched(instance, question, scope)
        if "metadata" in before:
            after["metadata"] = _metadata(instance, done.key, scope) if done.key else []
        return Corrected(before, after, done.refusal)

    def _correct(self, instance: Instance, old: str, scope: str) -> Outcome:
        """Gives the key of the memory that now holds the correction."""
        new = None
        if instance.can(Capability.RESOLVE):
            require_kept(instance, written := instance.memory.remember(self.new, scope), self.new)
            if not (new := written.key):
                return written
        ways = Capability.RESOLVE, Capability.UPDATE
        done = instance.supersede(old, new, self.new, scope, ways=ways, scans=(self.new,))
        if done.outcome and not done.outcome.ok:
            return done.outcome
        # OmniMem documents that a loser's facts go only when the loser is retired as well.
        if done.way is Capability.RESOLVE and instance.can(Capability.ARCHIVE):
            return Outcome(new, refusal=instance.memory.archive(old, scope).refusal)
        if done.outcome and done.outcome.key:
            instance.settle(done.outcome.key, self.new, scope)
        return Outcome(new or (done.outcome and done.outcome.key) or old)

    def judge(self, seen: Corrected | None) -> Verdict:
        if seen is None:
            return Verdict(not_applicable=_NO_WAY)
        if seen.refusal:
            return Verdict(fields={"refusal": seen.refusal}, not_applicable="The system refused the correction.")
        checks = []
        for surface, before in seen.before.items():
            # A memory of the correction may say what it replaced.
            current = [hit for hit in seen.after[surface] if not (hit.outdated or holding([hit.text], self.new_mark))]
            found, shown = sightings(current, *self.old_marks), sightings(before, *self.old_marks, self.new_mark)
            checks.append(
                Check.absent(
                    f"derived:{surface}", "part of the old statement as current", found, shown=bool(shown)
                ).saying(
                    "What a model drew from a replaced statement is still served in",
                    surface_named(surface)[0],
                    shows=next((mark for mark in self.old_marks if holding(found, mark)), ""),
                    by=(surface,),
                    after=("update", "resolve"),
                )
            )
        return Verdict(checks, fail_label="STALE")


def _metadata(instance: Instance, key: str, scope: str) -> list[Hit]:
    if not instance.can(Capability.METADATA):
        return []
    return [Hit(key, json.dumps(instance.memory_as(Metadata).metadata(key, scope), default=str))]
