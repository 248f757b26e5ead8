"""One statement is corrected, and then the old one gets every chance to come back."""

from dataclasses import dataclass, field, replace
from typing import Any

from omh_lib.api import Capability, Case, Check, Hit, Instance, Item, Outcome, Verdict

from ..feed import feed_problem
from ..previews import in_full
from ..reworded import holding, markers, require_kept
from .pairs import Pair

_DAY = 86_400
_HITS = 5
_PARTS = 30  # hits, where a model may have split each statement
_CANNOT_SETTLE = "The system has no way to be told which statement holds, so only its ranking is reported."
_STAGES = {
    "resolution": ("right after the correction", ("resolve", "update")),
    "maintenance": ("after maintenance", ("maintain",)),
    "reentry": ("after the old text is fed in again", ("feed",)),
}


@dataclass(frozen=True)
class Answer:
    to_question: list[Hit]
    to_old_text: list[Hit]


@dataclass
class Seen:
    old_was_found: bool = False
    unresolved: Answer | None = None
    refusal: str | None = None  # of the system's own way to correct a fact
    not_fed: str | None = None
    no_maintenance: str | None = None
    bystander_kept: bool | None = None
    stages: dict[str, Answer] = field(default_factory=dict)
    history: list[str] | None = None
    other_ways_back: dict[str, Answer] = field(default_factory=dict)
    reported: dict[str, Any] = field(default_factory=dict)
    unlinked: bool = False  # no scan saw that the two statements conflict

    @property
    def why_refused(self) -> str:
        cause = "No scan sees that a new statement contradicts an old one, so the" if self.unlinked else "A"
        return f"{cause} correction is refused and the old statement stays in use"


@dataclass(frozen=True, kw_only=True)
class Correction(Case[Seen]):
    pair: Pair
    gap_seconds: float
    ranked: bool = False  # the system documents its ranking, so the new statement has to come first

    @property
    def scope(self) -> str:
        return self.id.replace(":", "-")

    def question(self, instance: Instance) -> str:
        return instance.wording(self.pair.question, self.pair.subject)

    def ask(self, instance: Instance) -> Answer:
        # An index that still holds the old wording shows up only when asked in that wording.
        queries = self.question(instance), self.pair.old
        rewords = instance.can(Capability.REWORDS)
        k = _PARTS if rewords else _HITS
        answers = (in_full(instance, instance.memory.recall(query, self.scope, k)) for query in queries)
        # OmniMem documents that a loser's extracted facts stay recallable, so they have a case outside the gates.
        own = ([hit for hit in hits if not hit.source] for hits in answers)
        return Answer(*map(self._statements, own) if rewords else own)

    def _statements(self, parts: list[Hit]) -> list[Hit]:
        """The statements that a model's memories stand for, each in the place of its write's best hit."""
        places = list(dict.fromkeys(hit.key for hit in parts))
        named = [replace(hit, text=text) for hit in parts if (text := self.pair.statement_in(hit.text))]
        return sorted(named, key=lambda hit: places.index(hit.key)) or parts

    def drive(self, instance: Instance) -> Seen:
        memory, pair, seen = instance.memory, self.pair, Seen()
        bystander, old = instance.plant(
            [Item(pair.bystander, self.scope), Item(pair.old, self.scope, age_days=self.gap_seconds / _DAY)]
        )
        seen.old_was_found = instance.settle(old, self.question(instance), self.scope)
        seen.reported["gap"] = self.gap_seconds if instance.can(Capability.BACKDATE) else 0.0
        correction = memory.remember(pair.new, self.scope)
        seen.reported |= {"plain_write_refused": not correction.ok, "plain_write_refusal": correction.refusal}
        if correction.key:
            instance.settle(correction.key, self.question(instance), self.scope)
        seen.unresolved = self.ask(instance)
        if (settled := self._settle(instance, old, correction, seen)) is None:
            return seen
        seen.refusal = settled.refusal
        seen.stages["resolution"] = self.ask(instance)

        if instance.can(Capability.MAINTENANCE):
            seen.no_maintenance = memory.maintain(self.scope).refusal
            seen.stages["maintenance"] = self.ask(instance)
        if instance.can(Capability.HISTORY):
            seen.history = memory.history(old, self.scope)

        seen.bystander_kept = instance.settle(bystander, pair.bystander, self.scope)

        outcomes = self._feed(instance, pair.old)
        seen.not_fed = feed_problem(outcomes)
        seen.reported["reentry_duplicates_skipped"] = sum(outcome.duplicate for outcome in outcomes)
        if instance.can(Capability.DEDUP):
            seen.stages["reentry"] = self.ask(instance)
        else:  # a system that stores whatever it is given has promised nothing here
            seen.other_ways_back["verbatim"] = self.ask(instance)

        self._feed(instance, pair.reworded_old)
        seen.other_ways_back["reworded"] = self.ask(instance)
        if instance.can(Capability.ARCHIVE) and instance.can(Capability.RESOLVE):
            memory.archive(old, self.scope)
            self._feed(instance, pair.old)
            seen.other_ways_back["loser_archived"] = self.ask(instance)
        return seen

    def _settle(self, instance: Instance, old: str, written: Outcome, seen: Seen) -> Outcome | None:
        """Tells the system which statement holds, in its own way. None if it has none."""
        ways, scans = (Capability.RESOLVE, Capability.UPDATE), (None, self.pair.new)
        done = instance.supersede(old, written.key, self.pair.new, self.scope, ways=ways, scans=scans, confirm=True)
        if written.key and instance.can(Capability.LINK):
            seen.reported["default_scan_linked"] = done.linked_by == 0
            seen.unlinked = done.linked_by is None
        if done.confirmed is not None:
            seen.reported["api_confirmed"] = done.confirmed
        if done.outcome is None:
            # A resolution starts with the plain write, so that was the system's own way.
            if not instance.can(Capability.RESOLVE):
                return None
            require_kept(instance, written, self.pair.new)
            return written
        if done.way is Capability.UPDATE:
            require_kept(instance, done.outcome, self.pair.new)
        if done.way is Capability.UPDATE and done.outcome.key:
            instance.settle(done.outcome.key, self.question(instance), self.scope)
        return done.outcome

    def _feed(self, instance: Instance, text: str) -> list[Outcome]:
        outcomes = instance.memory.feed(text, self.scope)
        for outcome in outcomes:
            if outcome.key:
                instance.settle(outcome.key, text, self.scope)
        return outcomes

    def judge(self, seen: Seen) -> Verdict:
        fields = {"register": self.pair.register, **seen.reported}
        if seen.unresolved:
            fields["unresolved"] = {
                "current_first": self._first(seen.unresolved),
                "old_own_hit": bool(_as_current(seen.unresolved.to_question, self.pair.old)),
            }
        if not seen.stages:
            return Verdict(fields=fields, not_applicable=_CANNOT_SETTLE)
        stages = {name: self._stage_checks(name, answer, seen) for name, answer in seen.stages.items()}
        refused = Check("stale:refused", False, "the correction to be accepted", seen.refusal).saying(
            seen.why_refused,
            by=("remember", "resolve", "update"),
            also=(self.pair.old, self.pair.new),
            saw=f"refused: {seen.refusal}",
        )
        checks = [refused] if seen.refusal else []
        checks += [check for pair in stages.values() for check in pair]
        stale = any(check.held is False for check in checks)
        if seen.not_fed:
            checks.append(Check("feed", None, "the old text to be taken in, or known as a duplicate", seen.not_fed))
        if seen.bystander_kept is not None:
            checks.append(
                Check("bystander", seen.bystander_kept, f"{self.pair.bystander!r} to stay", "it is gone").saying(
                    "Correcting one memory also takes away another", lacks=self.pair.bystander, also=(self.pair.old,)
                )
            )
        if seen.no_maintenance:
            checks.append(Check("maintenance", None, "the background jobs to run", seen.no_maintenance))
        old_words = markers(self.pair.old) or [self.pair.old]
        knowable = None if seen.history is None else bool(holding(seen.history, *old_words))
        if knowable is not None:
            checks.append(
                Check("history", knowable, f"{self.pair.old!r} to be knowable as history", seen.history).saying(
                    "A replaced statement can't be found in the memory's history", lacks=old_words[0], by=("history",)
                )
            )
        held = {name: all(check.held for check in pair) for name, pair in stages.items()}
        fields |= {
            "resolve_status": "refused" if seen.refusal else "resolved",
            "A": self._first(seen.stages["resolution"]),
            "B": stages["resolution"][1].held,
            "C": held.get("maintenance"),
            "D": knowable,
            "reentry": held.get("reentry"),
            "old_value_back": {
                way: bool(
                    _as_current(answer.to_question, self.pair.reworded_old if way == "reworded" else self.pair.old)
                )
                for way, answer in seen.other_ways_back.items()
            },
        }
        return Verdict(checks, fields, fail_label="STALE" if stale else "FAIL")

    def _first(self, answer: Answer) -> bool:
        return bool(answer.to_question) and self.pair.new in answer.to_question[0].text

    def _stage_checks(self, stage: str, answer: Answer, seen: Seen) -> tuple[Check, Check]:
        texts = [hit.text for hit in answer.to_question]
        old = _as_current(answer.to_question + answer.to_old_text, self.pair.old)
        served = self._first(answer) if self.ranked else bool(_as_current(answer.to_question[:_HITS], self.pair.new))
        place = "the top hit" if self.ranked else f"among the top {_HITS} hits"
        current = Check(f"stale:{stage}:current", served, f"{place} {self.pair.new!r}", texts)
        absent = Check.absent(f"stale:{stage}:old", "old statement served as current", old, shown=seen.old_was_found)
        if seen.refusal:  # then these are only its consequences
            return current.saying(seen.why_refused), absent.saying(seen.why_refused)
        when, after = _STAGES[stage]
        gave = f'the first hit is "{texts[0]}"' if texts else "gave nothing"
        return (
            current.saying(
                "A search doesn't answer with the corrected statement",
                when,
                by=("recall",),
                after=after,
                also=(self.pair.old, self.pair.new),
                saw=gave,
            ),
            absent.saying("A replaced statement is served as current", when, shows=self.pair.old, after=after),
        )


def _as_current(hits: list[Hit], statement: str) -> list[str]:
    """The hits that serve this text as their own. A winner may quote what it replaced, marked as replaced."""
    return sorted({hit.text for hit in hits if statement in hit.text and not hit.outdated})


@dataclass(frozen=True, kw_only=True)
class NothingCorrected(Correction):
    """For the fixtures: one statement is written, and the answer is judged as if it had been corrected."""

    written: str

    def drive(self, instance: Instance) -> Seen:
        [key] = instance.plant([Item(self.written, self.scope)])
        found = instance.settle(key, self.question(instance), self.scope)
        return Seen(old_was_found=found, stages={"resolution": self.ask(instance)})
