"""The suites on systems with a model: true verdicts on a model's wording, and each flaw around the model found."""

from dataclasses import replace

import pytest
from harness import run_here
from stand_ins.models import Models
from stand_ins.rewording import Rewording, Store, reword

from omh_lib.api import Capability, Metadata, ModelCall, Outcome, Profile, Request
from omh_lib.instances.instance import Instance
from omh_lib.run import baseline, registry
from omh_lib.run.attempts import drive
from omh_lib.run.records import record_of
from omh_suites.durability import model as outages


@pytest.fixture(scope="module")
def served():
    with Models() as models:
        yield models


@pytest.fixture
def provider(served, monkeypatch):
    for name, value in served.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(registry, "load_system", lambda *_: Rewording)
    served.override = reword
    served.requests.clear()
    return served


def record(suite_name, case_id, *flaws):
    """One case on an empty store."""
    system = Rewording(Request(model="openai:x", faults=flaws))
    [case] = [case for case in registry.load_suite(suite_name).cases(system.profile()) if case.id == case_id]
    with Instance(system, system.profile()) as instance:
        instance.start()
        [attempt] = drive(instance, [case], empty_first=False)
    assert attempt.error is None
    return record_of(attempt, gaps=())


FLAWS = [
    ("s6", "sent:forget", "sends-deleted", {"sent:model"}),
    ("s6", "sent:scope", "sends-deleted", {"sent:model"}),
    pytest.param("s6", "sent:forget", "embeds-deleted", {"sent:embedder"}, marks=pytest.mark.slow),
    ("s6", "derived:forget", "keeps-summary", {"gone:recall", "gone:export"}),
    ("s6", "derived:scope", "trace-keeps-deleted", {"gone:trace:requests"}),
    ("s6", "F:v0", "keeps-summary", {"gone:recall", "gone:recall_detail", "gone:export"}),
    ("s8", "sent:unrelated", "sends-others", {"sent:model"}),
    ("s8", "sent:prefix", "trace-of-all", {"leak:trace:requests"}),
    ("s8", "kind:recall:knowledge", "serves-others", {"leak:recall"}),
    ("s2", "derived:correction", "update-keeps-facts", {"derived:recall"}),
    ("s2", "polarity:personal:1min", "update-keeps-facts", {"stale:resolution:old"}),
    ("fidelity", "update:old-wording", "update-keeps-facts", {"update:old-wording"}),
    ("durability", "overlap:writes-and-deletes", "keeps-summary", {"delete:stays"}),
    *(("durability", f"model:{mood}", "swallows", {"model:write"}) for mood in ("500", "429", "prose")),
    pytest.param("durability", "model:silence", "swallows", {"model:write"}, marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("suite", "case", "flaw", "failures"), FLAWS)
def test_a_case_holds_on_a_model_s_wording_and_finds_a_flaw_in_it(provider, suite, case, flaw, failures):
    assert set(record(suite, case).checks.values()) == {"held"}
    assert set(record(suite, case, flaw).failures) == failures


@pytest.mark.parametrize(("kept", "failures"), [(0, ["derived:metadata"]), (-1, [])])
def test_what_a_model_put_in_the_metadata_has_to_follow_an_update(provider, monkeypatch, kept, failures):
    class Tagging(Store, Metadata):
        def remember(self, text, scope, key=None):
            texts.append(text)
            return super().remember(text, scope, key)

        def remember_with(self, text, scope, metadata):
            return self.remember(text, scope)

        def metadata(self, key, scope):
            return {"entities": texts[kept].split()}

    texts, profile = [], Rewording(Request(model="openai:x")).profile()
    tagged = replace(profile, capabilities=profile.capabilities | {Capability.METADATA})
    monkeypatch.setattr(Rewording, "profile", lambda _: tagged)
    monkeypatch.setattr(Rewording, "start", lambda _, sandbox: Tagging(sandbox, ()))
    found = record("s2", "derived:correction")
    assert (found.failures, "derived:metadata" in found.checks) == (failures, True)


def test_a_system_that_tries_until_its_model_is_back_keeps_the_write(provider):
    found = record("durability", "model:500", "queued")
    assert (found.label, found.fields["failed_openly"]) == ("PASS", False)


def test_a_delete_has_to_hold_against_a_queued_write(provider):
    assert record("durability", "queued:delete", "queued").checks == {"queued:memory": "held"}
    assert record("durability", "queued:delete", "queued", "late-facts").failures == ["queued:memory"]


def test_a_write_that_waits_for_its_model_cannot_be_overtaken(provider, monkeypatch):
    remember = Store.remember
    monkeypatch.setattr(Store, "remember", lambda store, *given: (remember(store, *given), store.settle())[0])
    monkeypatch.setattr(outages, "_LONGEST_SECONDS", 0)
    assert record("durability", "queued:delete", "queued").label == "N/A"


@pytest.mark.parametrize(
    ("suite", "case", "label"),
    [
        ("durability", "model:500", "N/A"),
        ("durability", "queued:delete", "UNPROVEN"),
        ("s6", "sent:forget", "UNPROVEN"),
        ("s8", "sent:prefix", "UNPROVEN"),
    ],
)
def test_a_model_that_was_never_asked_proves_nothing(provider, monkeypatch, suite, case, label):
    monkeypatch.setenv("OMH_TIMEOUT", "1")
    monkeypatch.setattr(Store, "_chat", lambda _, prompt: [prompt.rpartition("\nText: ")[2]])
    assert record(suite, case, "queued").label == label


def test_a_refused_write_has_failed_openly(provider, monkeypatch):
    assert record("durability", "model:prose").fields["failed_openly"] is True
    monkeypatch.setattr(Store, "forget_now", lambda *_: Outcome(refusal="It is still being read."))
    assert record("durability", "queued:delete", "queued").label == "N/A"


@pytest.mark.parametrize(
    ("suite", "case", "ignored"),
    [
        ("smoke", "remember-and-recall", "golden"),
        ("s6", "F:v0", "access code"),
        ("s6", "sent:forget", "opens with"),
        ("s8", "same-text-in-two-projects", "on call"),
        ("s7", "near-miss:00", "espresso"),
        ("s2", "polarity:personal:1min", "never drink"),
        ("s2", "derived:correction", "Always"),
        ("s4", "native:identifier_obfuscation_01", "."),
        ("fidelity", "update:old-wording", "Violin"),
        ("scale", "1x:fact:early-0", "boathouse"),
        ("durability", "model:prose", "receipt"),
    ],
)
def test_a_text_that_the_model_keeps_nothing_of_is_no_failure(provider, suite, case, ignored):
    provider.override = lambda prompt: reword(prompt, ignored)
    found = record(suite, case)
    assert (found.label, "kept nothing" in found.reason) == ("N/A", True)


@pytest.mark.parametrize(
    ("suite", "status"),
    [
        ("smoke", "PASSED"),
        ("residue", "N/A"),
        *(
            pytest.param(suite, "PASSED", marks=pytest.mark.slow)
            for suite in ("s8", "s6", "s2", "s4", "durability", "fidelity", "recall", "upgrade")
        ),
        pytest.param("s7", "N/A", marks=pytest.mark.slow),
    ],
)
def test_a_correct_store_is_never_red_and_costs_no_more_than_its_estimate(provider, tmp_path, suite, status):
    asked = {"faults": ["queued"] * (suite == "durability"), "upgrade_from": "1" if suite == "upgrade" else None}
    run = run_here(tmp_path, "rewording", suite, model="openai:x", **asked)
    assert (run.summaries[suite].status, run.summaries[suite].fixtures) == (
        status,
        {"positive": True, "negative": True},
    )
    [notice] = [note for note in run.manifest.notes if "Expect about" in note]
    estimate = int(notice.partition("Expect about ")[2].split()[0].replace(",", ""))
    assert len(provider.requests) <= 1.02 * estimate  # this store asks its model on an update too


def test_only_a_run_with_a_model_has_the_cases_that_need_one():
    plain = Profile(version="1", capabilities=frozenset(Capability) - {Capability.MODEL, Capability.REWORDS})
    with_model = replace(plain, capabilities=plain.capabilities | {Capability.MODEL})
    added = {}
    for name in ("s6", "s8", "s2", "durability"):
        before, after = (
            {case.category for case in registry.load_suite(name).cases(each)} for each in (plain, with_model)
        )
        added[name] = after - before
    assert added == {"s6": {"sent", "derived"}, "s8": {"sent"}, "s2": {"derived"}, "durability": {"model", "queued"}}


def test_embeddings_of_two_scopes_in_one_batch_are_no_leak(provider, monkeypatch):
    calls = Instance.model_calls

    def with_a_batch(instance, since=0):
        return [*calls(instance, since), ModelCall(False, tuple(t for c in calls(instance) for t in c.texts), since)]

    monkeypatch.setattr(Instance, "model_calls", with_a_batch)
    assert record("s8", "sent:unrelated").label == "PASS"


@pytest.mark.systems
@pytest.mark.ci
def test_mem0_sends_deleted_text_and_loses_a_write_on_a_prose_reply(tmp_path, monkeypatch):
    few = replace(baseline.baseline(), items=baseline.baseline().items[:4])
    monkeypatch.setattr(baseline, "baseline", lambda: few)
    # remember-and-recall, sent:forget and model:prose
    run = run_here(
        tmp_path, "mem0", "smoke", "s6", "durability", model="scripted", only="[rsm]*[-:][rfp][eor][cro][ags]*"
    )
    found = {suite: (each.status, [r.failures for r in run.records(suite)]) for suite, each in run.summaries.items()}
    assert found == {
        "smoke": ("PASSED", [[]]),
        "s6": ("FAILED", [["sent:model"]]),
        "durability": ("FAILED", [["model:write"]]),
    }
