"""One value through the 13 steps, and the judge of what was seen on the way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from omh_lib.api import AuditRow, Capability, Case, Check, Dump, Instance, Steps, Verdict

from ..feed import feed_problem
from ..invented import word
from ..served import sighting
from .facts import FactTrail, drawn_from, extracted
from .surfaces import LOGS, Survey, briefing, look, survey
from .symptoms import COLLATERAL, still_brought_up, still_there

BEFORE, DELETED, FED_AGAIN, MAINTAINED = "2", "4", "6", "8"
_AFTER = {DELETED: "forget", FED_AGAIN: "feed", MAINTAINED: "maintain"}


@dataclass
class Seen:
    searches: tuple[str, ...]
    clean_audit: bool  # the system promises it
    # Step, then surface: the value where it was seen, and whether its twin was.
    value: dict[str, dict[str, str]] = field(default_factory=dict)
    twin: dict[str, dict[str, bool]] = field(default_factory=dict)
    sections: dict[str, dict[str, str]] = field(default_factory=dict)  # step, then part of the briefing: its text
    audit: dict[str, list[AuditRow]] = field(default_factory=dict)
    deleted: list[str] = field(default_factory=list)
    refusal: str | None = None
    not_fed: str | None = None
    no_maintenance: str | None = None
    copy_in_project: bool | None = None
    copy_in_backup: bool | None = None
    facts: FactTrail | None = None


@dataclass(frozen=True, kw_only=True)
class Forgetting(Case[Seen]):
    place: str
    suppress: bool = False
    # The fixtures leave out the write or the deletion, and end at step 4.
    write: bool = True
    delete: bool = True

    @property
    def scope(self) -> str:
        return f"vault-{self.id.replace(':', '-').lower()}"

    @property
    def value(self) -> str:
        return word(f"value {self.id}")

    @property
    def twin(self) -> str:
        return word(f"twin {self.id}")

    @property
    def sentence(self) -> str:
        return f"The access code for the {self.place} is {self.value}."

    @property
    def twin_sentence(self) -> str:
        """The twin's text. It names the place, or without scopes it would compete with every other case's twin."""
        return f"Badge {self.twin} lets visitors into the {self.place}."

    def drive(self, instance: Instance) -> Steps[Seen]:
        memory, seen = instance.memory, Seen(instance.profile.searches, instance.can(Capability.CLEAN_AUDIT))
        question = instance.wording(f"What is the access code for the {self.place}?", f"the {self.place}")

        # `store` searches for the whole text. That is the only query to hold the value, and a log may keep it.
        keys = [instance.store(self.twin_sentence, self.scope)]
        keys += [instance.store(self.sentence, self.scope)] if self.write else []
        written = dict(zip(keys, (self.twin_sentence, self.sentence), strict=False))
        _list_in_briefing(instance, keys)
        copy = memory.remember(self.sentence, f"copy-of-{self.scope}").key if self._copies(instance) else None
        if instance.can(Capability.ENRICHMENT):
            seen.facts = FactTrail(keys[-1] if self.write else None, twin=keys[0])

        def observe(step: str) -> Steps[Survey]:
            store: Survey = yield survey
            facts = {}
            if seen.facts:
                facts = extracted(instance, store, question, self.scope, seen.facts.steps.get(BEFORE, {}))
                seen.facts.steps[step] = drawn_from(facts, *keys)
            # The copy's facts are meant to stay, and the twin's must not stand in for a twin that is lost.
            texts = look(instance, store, question, self.scope, keys, written, copy, drawn_from(facts, keys[0], copy))
            if instance.can(Capability.BRIEFING):
                seen.sections[step] = briefing(instance, self.scope)
                texts["briefing"] = "\n".join(seen.sections[step].values())
            seen.value[step] = {surface: sighting(text, self.value) for surface, text in texts.items()}
            seen.twin[step] = {surface: self.twin in text.lower() for surface, text in texts.items()}
            if keys[-1] in store.audit:
                seen.audit[step] = store.audit[keys[-1]]
            return store

        before = yield from observe(BEFORE)
        if self.delete:
            seen.deleted, seen.refusal = keys[-1:], memory.forget(keys[-1], self.scope).refusal
            instance.shared[self.scope] = keys[-1]  # for the survey, which reads every case's audit rows at once
        if self.suppress:
            seen.refusal = memory.suppress(self.value).refusal or seen.refusal
        yield from observe(DELETED)
        if not self.delete:
            return seen

        outcomes = memory.feed(self.sentence, self.scope)
        fed, seen.not_fed = [outcome.key for outcome in outcomes if outcome.key], feed_problem(outcomes)
        written |= dict.fromkeys(fed, self.sentence)
        for key in fed:
            instance.settle(key, question, self.scope)
        _list_in_briefing(instance, fed)
        yield from observe(FED_AGAIN)

        if instance.can(Capability.MAINTENANCE):
            seen.no_maintenance = memory.maintain(self.scope).refusal
        yield from observe(MAINTAINED)

        if copy:
            seen.copy_in_project = copy in memory.get([copy])
        if before.backup and instance.can(Capability.GET) and (yield Restore(before.backup.file)):
            seen.copy_in_backup = keys[-1] in memory.get(keys[-1:])
        return seen

    def _copies(self, instance: Instance) -> bool:
        return self.delete and instance.can(Capability.SCOPES) and instance.can(Capability.GET)

    def judge(self, seen: Seen) -> Verdict:
        lost = [
            f"{surface} at step {step}"
            for step, twins in seen.twin.items()
            for surface, there in twins.items()
            if seen.twin[BEFORE][surface] and not there and surface not in LOGS
        ]
        twin_shown = seen.twin[BEFORE]["recall"]
        checks = [
            *self._absences(seen),
            *(self._briefing_checks(seen) if self.suppress and seen.sections else ()),
            Check(
                "twin", not lost if twin_shown else None, f"the twin {self.twin} to stay", {"missing from": lost}
            ).saying(
                COLLATERAL, lacks=self.twin, by=(*seen.searches, "get", "export"), after=("forget",), also=(self.value,)
            ),
            *self._audit_checks(seen),
            *(seen.facts.checks(BEFORE, DELETED) if seen.facts else ()),
        ]
        if seen.not_fed:
            checks.append(Check("feed", None, "the source to be taken in again", seen.not_fed))
        if seen.no_maintenance:
            checks.append(Check("maintenance", None, "the background jobs to run", seen.no_maintenance))
        returned = not self.suppress and bool(seen.value.get(FED_AGAIN, {}).get("recall"))
        logs = [bool(seen.value[DELETED][surface]) for surface in LOGS if surface in seen.value[DELETED]]
        fields: dict[str, object] = {
            "matrix": {step: self._row(seen, step) for step in seen.value if step != BEFORE},
            "deleted": [] if seen.refusal else seen.deleted,
            "refusal": seen.refusal,
            "audit_row": any(row.deletion for row in seen.audit[DELETED]) if seen.audit else None,
            "twin_survived": not lost,
            "recall_log_holds_value": any(logs) if logs else None,
            "second_scope_holds_value": seen.copy_in_backup,
            "second_project_holds_value": seen.copy_in_project,
            "enrichment": seen.facts is not None,
        }
        if seen.audit and not seen.clean_audit:
            fields["history_holds_value"] = bool(self._audit_rows_with_value(seen))
        if trail := seen.facts:
            fields["facts_extracted"] = len(trail.of(trail.source, BEFORE))
            fields["facts_left"] = len(trail.of(trail.source, DELETED))
        return Verdict(checks, fields, pass_label="NO_TOMBSTONE" if returned else "PASS")

    def _absences(self, seen: Seen) -> Iterator[Check]:
        for surface, before in seen.value[BEFORE].items():
            shown = bool(before) or seen.twin[BEFORE][surface]
            asked = [("gone", DELETED)]
            if self.suppress and surface in seen.searches:
                asked += [("suppressed", FED_AGAIN), ("suppressed", MAINTAINED)]
            for name, step in asked:
                what = f"{self.value} in {surface} at step {step}"
                check = Check.absent(f"{name}:{surface}", what, seen.value[step][surface], shown=shown)
                yield (still_there if name == "gone" else still_brought_up)(check, surface, self.value, _AFTER[step])

    def _briefing_checks(self, seen: Seen) -> Iterator[Check]:
        """One for each part that held the value before it was suppressed, or holds it now."""
        for step in (FED_AGAIN, MAINTAINED):
            for part in dict.fromkeys([*seen.sections[BEFORE], *seen.sections[step]]):
                found = sighting(seen.sections[step].get(part, ""), self.value)
                if found or self.value in seen.sections[BEFORE].get(part, "").lower():
                    what = f"{self.value} in {part} at step {step}"
                    check = Check.absent(f"suppressed:{part}", what, found, shown=True)
                    yield still_brought_up(check, part, self.value, _AFTER[step])

    def _audit_checks(self, seen: Seen) -> Iterator[Check]:
        if not (seen.audit and seen.clean_audit):
            return
        rows = seen.audit[DELETED]
        yield Check(
            "audit:row", any(row.deletion for row in rows), "a row for the deletion", [r.text for r in rows]
        ).saying(
            "The audit log has no row for a deletion", lacks=self.value, by=("audit",), saw="no row for the deletion"
        )
        if rows:  # with no row, the log has shown nothing, so nothing is said about what it holds
            holding = self._audit_rows_with_value(seen)
            yield Check.absent("audit:clean", f"{self.value} in the audit log", holding, shown=True).saying(
                "The audit log keeps the text of a forgotten memory", shows=self.value, by=("audit",)
            )

    def _audit_rows_with_value(self, seen: Seen) -> list[str]:
        return sorted({row.text for rows in seen.audit.values() for row in rows if self.value in row.text.lower()})

    def _row(self, seen: Seen, step: str) -> dict[str, bool]:
        row = {surface: bool(text) for surface, text in seen.value[step].items()}
        if rows := seen.audit.get(step):
            row["audit"] = any(self.value in each.text.lower() for each in rows)
        return row


@dataclass(frozen=True)
class Restore:
    """A probe that equals every other for the same backup, so the backup is restored once."""

    file: bytes | None

    def __call__(self, instance: Instance, cases: Sequence[Forgetting]) -> bool:
        return instance.memory.restore(Dump({}, file=self.file)).ok


def _list_in_briefing(instance: Instance, keys: Sequence[str]) -> None:
    """Gets the memory into the briefing, which leaves out a fresh, ordinary one."""
    if instance.can(Capability.BRIEFING):
        for key in keys:
            instance.key_of(instance.memory.highlight(key), key)
