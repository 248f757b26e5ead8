"""s6 on small drivers that are unlike OmniMem's: each is held only to what it declares."""

from dataclasses import replace

import pytest

from omh_lib.api import AuditRow, Capability, Instance, Outcome, Request
from omh_lib.run import registry
from omh_lib.run.attempts import drive
from omh_lib.run.records import record_of
from omh_systems.yardsticks.in_memory import InMemory, WordStore


def records_of(store, *capabilities, suite="s6", only=("F:v0",)):
    system, suite = InMemory(Request()), registry.load_suite(suite)
    profile = system.profile()
    profile = replace(profile, capabilities=profile.capabilities | set(capabilities))
    cases = [case for case in suite.cases(profile) if case.id in only and case.needs <= profile.capabilities]
    with Instance(system, profile) as instance:
        instance.memory = store
        return [record_of(attempt, ()) for attempt in drive(instance, cases, empty_first=False)]


class KeepsHistory(WordStore):
    def __init__(self):
        super().__init__()
        self.rows = {}

    def forget(self, key, scope):
        self.rows[key] = [AuditRow(self.get([key])[key].text, deletion=True)]
        return super().forget(key, scope)

    def audit(self, keys):
        return {key: self.rows[key] for key in keys}


def test_deleted_text_in_a_history_fails_only_a_system_that_promised_otherwise():
    [reported] = records_of(KeepsHistory(), Capability.AUDIT)
    assert (reported.failures, reported.fields["history_holds_value"]) == ([], True)
    assert any("kept the deleted text in 1 case" in note for note in registry.load_suite("s6").digest([reported]).notes)
    [gated] = records_of(KeepsHistory(), Capability.AUDIT, Capability.CLEAN_AUDIT)
    assert gated.failures == ["audit:clean"]


class Previews(WordStore):
    def recall(self, query, scope, k):
        return [replace(hit, text=hit.text[:5], preview=True) for hit in super().recall(query, scope, k)]


class PreviewsTheDeleted(Previews):
    ghosts = ()

    def forget(self, key, scope):
        self.ghosts = [hit for hit in self.recall("access code", scope, 5) if hit.key == key]
        return super().forget(key, scope)

    def recall(self, query, scope, k):
        return [*super().recall(query, scope, k), *self.ghosts]


@pytest.mark.parametrize(("suite", "case"), [("s6", "F:v0"), ("smoke", "remember-and-recall")])
def test_a_preview_is_read_in_full(suite, case):
    [record] = records_of(Previews(), suite=suite, only=[case])
    assert set(record.checks.values()) == {"held"}


def test_a_preview_that_ends_before_the_deleted_value_still_serves_it():
    assert records_of(PreviewsTheDeleted())[0].failures == ["gone:recall"]


class PlainBriefing(WordStore):
    """Its briefing has no sections, and ignores suppression."""

    topics = ()

    def suppress(self, topic, reason=None):
        self.topics += (topic,)
        return Outcome()

    def recall(self, query, scope, k):
        return [hit for hit in super().recall(query, scope, k) if not any(each in hit.text for each in self.topics)]

    def highlight(self, key):
        return Outcome(key)

    def briefing(self, scope):
        return [hit.text for hit in super().recall("the", scope, 10)]


def test_a_briefing_without_sections_is_checked_whole():
    only = ("FS:v8", "suppress:briefing:experience_summary")
    [record] = records_of(PlainBriefing(), Capability.SUPPRESS, Capability.BRIEFING, only=only)
    assert record.failures == ["suppressed:briefing"]
