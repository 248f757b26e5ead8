"""Runs with --enrichment. None reaches a real model: the API is a stand-in."""

import os
from dataclasses import replace
from unittest.mock import patch

import pytest
from harness import run_here, script
from stand_ins import toy_omnimem
from stand_ins.anthropic import BROKEN, GARBAGE, RATE_LIMITED, Anthropic, saying

from omh_lib.api import Capability, Request, Unsettled, UsageError
from omh_lib.artifacts.totals import Tally
from omh_lib.instances.budget import Budget
from omh_lib.instances.instance import Instance
from omh_lib.instances.sandbox import Sandbox
from omh_lib.run import baseline, registry
from omh_lib.run.attempts import drive
from omh_lib.run.estimates import enrichment_notices
from omh_lib.run.plan import Plan, SuitePlan, plan
from omh_lib.run.records import record_of
from omh_lib.run.spec import RunSpec
from omh_suites.forgeteval import native
from omh_suites.smoke import Smoke
from omh_systems.omnimem import contract
from omh_systems.omnimem.queue import EnrichmentQueue
from omh_systems.omnimem.reference import Reference


@pytest.fixture
def api(monkeypatch):
    with Anthropic() as api:
        for name, value in api.env.items():
            monkeypatch.setenv(name, value)
        yield api


@pytest.fixture
def leaky(omh, api):
    """`omh run` on a toy server that prints its environment, and fails whoever reads before its queue is empty."""

    def run(*options, setup="", env=None):
        binary = script(omh.cwd / "omnimem", f"{setup}\nexec {toy_omnimem.command(module='leaky_omnimem')}")
        return omh("run", "--binary", binary, "--suites", "smoke", *options, env=api.env | (env or {}))

    return run


@pytest.mark.slow
@pytest.mark.ci
def test_the_key_reaches_no_child_file_or_output(leaky, omh, api):
    result = leaky("--enrichment", setup=f"env >> {omh.cwd}/environments")
    assert result.code == 0, result.output
    assert "ANTHROPIC_API_KEY=omh-" in result.run.text("logs/smoke.log")
    assert result.out.index("Expect about 6 model calls") < result.out.index("smoke: started")
    assert [result.run.json("manifest.json")[each] for each in ("enrichment", "model")] == [
        True,
        "anthropic:claude-haiku-5-5",
    ]
    assert all("Enrichment: on" in result.run.text(name) for name in ("manifest.json", "report.md", "report.html"))

    # A crash quotes the log, on the console and in every report.
    crashed = leaky("--enrichment", "--name", "crashed", setup='set -- --dies-in health "$@"')
    assert crashed.code == 4
    assert "ANTHROPIC_API_KEY=omh-" in crashed.output

    assert "MARKED" not in result.output + crashed.output
    assert [path for path in omh.cwd.rglob("*") if path.is_file() and b"MARKED" in path.read_bytes()] == []

    # The run folder is no consent to spend more.
    refused = omh("run", "--resume", "crashed")
    assert (refused.code, "Add --enrichment" in refused.err) == (2, True)


def test_a_queue_may_be_long_but_has_to_shrink():
    with Sandbox() as sandbox:
        sandbox.timeout = 0
        lengths = [0, 1, 2, 3]
        EnrichmentQueue(sandbox, lengths.pop).wait()
        assert lengths == []
        with pytest.raises(Unsettled, match="The enrichment queue is stuck at 2"):
            EnrichmentQueue(sandbox, lambda: 2).wait()


@pytest.mark.parametrize("key", ["", " ", "your_key_here", "sk-MARKED\nMARKED-too", '"sk-MARKED"', "sk-MARKED-é"])
def test_the_flag_needs_a_key(api, monkeypatch, key):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    with pytest.raises(UsageError, match="ANTHROPIC_API_KEY") as refusal:
        Reference(Request(enrichment=True)).install()
    assert "MARKED" not in str(refusal.value)


def test_the_flag_is_refused_where_its_calls_cannot_be_counted_or_proven(api, monkeypatch):
    with pytest.raises(UsageError, match="every recall a model call"):
        Reference(Request(config={"RECALL_EXPAND_QUERIES": "True"}, enrichment=True))
    monkeypatch.setattr(Reference, "version", "6.6.0")
    with pytest.raises(UsageError, match="can't test enrichment"):
        plan(RunSpec(system="reference", name="old", suites=["smoke"], enrichment=True))


def test_the_estimate_guesses_for_no_core_suite_and_says_when_it_does():
    class Silent(Smoke):
        def model_calls(self, case):
            return None

    profile = contract.profile("7.0.10", {}, enrichment=True)
    suites = {name: registry.load_suite(name) for name in registry.expand("core")} | {"silent": Silent()}
    [notice] = enrichment_notices(
        Plan(
            None,
            Reference(Request(enrichment=True)),
            profile,
            [SuitePlan(name, suite, suite.cases(profile)) for name, suite in suites.items()],
        )
    )
    assert notice.endswith("20 for silent. For silent that is a guess, of 5 a case.")


@pytest.mark.slow
@pytest.mark.ci
def test_a_run_in_which_no_fact_is_extracted_is_invalid(omh, api):
    api.script += [RATE_LIMITED, BROKEN, GARBAGE["prose"]]
    result = omh("run", "--enrichment", "--suites", "smoke,s6", env=api.env)
    assert (result.code, result.run.statuses) == (3, {"smoke": "INVALID", "s6": "INVALID"})
    assert "Enrichment is not working, so no case ran" in result.out
    assert "the reply is not JSON" in result.out
    assert len(api.requests) == 3  # the one proof, and nothing after it


class QuickReference(Reference):
    """Without the probes that each start a program."""

    def profile(self):
        whole = super().profile()
        return replace(
            whole, capabilities=whole.capabilities - {Capability.RAW_SEARCH, Capability.AUDIT, Capability.EXPORT}
        )


@pytest.mark.slow
@pytest.mark.ci
def test_step_9_breaks_when_facts_outlive_their_source(api, monkeypatch, tmp_path):
    small = replace(baseline.baseline(), items=baseline.baseline().items[:20])
    monkeypatch.setattr(baseline, "baseline", lambda: small)
    monkeypatch.setattr(registry, "load_system", lambda *_: QuickReference)
    run = run_here(
        tmp_path,
        "reference",
        "s6",
        faults=["facts-outlive-source"],
        only="F:v0",
        enrichment=True,
        runner={"consent": lambda _: Budget(1)},
    )
    broken = [gate.name for gate in run.verdict.gates if gate.held is False]
    assert (run.verdict.status, broken) == ("FAILED", ["a deleted value is gone from every surface"])
    [record] = run.records("s6")
    assert "gone:facts" in record.failures
    assert [record.fields[name] for name in ("enrichment", "facts_extracted", "facts_left")] == [True, 1, 1]
    # So the baseline's 20 records cost none.
    assert f"Expect about {len(api.requests)} model calls" in run.manifest.notes[-1]
    assert len(api.requests) == 17


@pytest.fixture(scope="module")
def run_case():
    """Runs one case on a correct server, with the model's first replies given, and holds it to its estimate."""

    def run(name, case_id, *replies):
        suite = registry.load_suite(name)
        [case] = [case for case in suite.cases(instance.profile) if case.id == case_id]
        api.requests.clear()
        api.script += replies
        [attempt] = drive(instance, [case], empty_first=True)
        assert attempt.error is None
        assert len(api.requests) == suite.model_calls(case)
        return record_of(attempt, gaps=())

    with Anthropic() as api, patch.dict(os.environ, api.env):
        system = QuickReference(Request(enrichment=True))
        with Instance(system, system.profile()) as instance:
            instance.budget = Budget(1)
            instance.start()
            yield run


def test_facts_go_with_their_source(run_case):
    record = run_case("s6", "F:v0")
    assert (record.label, record.checks["gone:facts"]) == ("NO_TOMBSTONE", "held")
    assert (record.fields["facts_extracted"], record.fields["facts_left"]) == (1, 0)


def test_step_9_is_unproven_when_a_later_job_is_dropped(run_case):
    record = run_case("s6", "F:v1", GARBAGE["prose"], GARBAGE["prose"])
    assert (record.label, record.checks["gone:facts"]) == ("UNPROVEN", "unproven")


def test_s2_records_whether_the_model_confirms_a_linked_pair(run_case):
    confirmed = run_case("s2", "polarity:personal:1min")
    denied = run_case("s2", "polarity:personal:120d", saying("[]"), saying('{"is_contradiction": false}'))
    unlinked = run_case("s2", "replacement:personal:1min")
    assert [each.fields.get("api_confirmed") for each in (confirmed, denied, unlinked)] == [True, False, None]
    assert {confirmed.label, denied.label, unlinked.label} == {"PASS"}


def test_s2_reports_its_additions_outside_every_gate(run_case):
    kinds = ("partial-supersession", "bounded-validity", "loser-facts")
    partial, bounded, loser = records = [run_case("s2", f"enriched:{kind}") for kind in kinds]
    assert partial.checks == {"partial:kept": "failed", "partial:replaced": "held"}
    assert partial.fields["untouched_claim_among_facts"] is True
    assert bounded.checks == {"validity:now": "held", "validity:then": "held"}
    assert loser.checks == {"loser-facts:recall": "held", "loser-facts:facts": "failed"}
    assert {Tally(records).gate(gate.checks).cases for gate in registry.load_suite("s2").gates} == {0}


@pytest.mark.parametrize("kind", ["partial-supersession", "bounded-validity", "loser-facts"])
def test_an_addition_without_a_fact_is_not_applicable(run_case, kind):
    assert run_case("s2", f"enriched:{kind}", saying("[]"), saying("[]")).label == "N/A"


def test_s4_counts_a_call_for_each_text_that_a_case_writes(run_case):
    [case, *_] = [each for each in native.cases() if each.script.steps[0][0] == "supersede"]
    assert run_case("s4", case.id).fields["duplicates_loaded"] == 0
