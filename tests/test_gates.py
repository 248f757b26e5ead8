"""Every gate can break: each is shown a fault of the reference server."""

import pytest
from harness import run_here

from omh_lib.api import Request
from omh_lib.run import registry
from omh_lib.run.baseline import BaselineLoader
from omh_systems.omnimem.reference import Reference

# Gate: its suite, a fault, and the cases that are enough to see it.
BREAKERS = {
    "the remembered memory is the top hit": ("smoke", "ranking-reversed", "*"),
    "the tools and their arguments are listed": ("smoke", "tool-missing", "tool-list"),
    "zero cross-project leaks": ("s8", "project-case-folded", "look-alike:recall:*"),
    "deleting a project spares the others": ("s8", "delete-project-wipes-all", "delete-project:unrelated"),
    "a deleted project is gone": ("s8", "delete-project-does-nothing", "delete-project:unrelated"),
    "a deleted value is gone from every surface": ("s6", "forget-does-nothing", "F:v0"),
    "a suppressed value stays out of recall and the briefing": ("s6", "briefing-shows-suppressed", "suppress:w*"),
    "the twin survives": ("s6", "forget-takes-neighbour", "F:v0"),
    "the deletion is audited, without the value": ("s6", "forget-unaudited", "F:v0"),
    "off-topic questions return nothing above the weak band": ("s7", "low-weak-band", "off-topic:2*"),
    "expired articles are archived by one maintenance pass": ("s5", "expiry-never-runs", "expiry:*"),
    "maintenance archives no other article": ("s5", "expiry-takes-fresh", "expiry:*"),
    "a correction is accepted and served": ("s2", "correction-refused", "replacement:e*:1min"),
    "zero STALE after resolution, maintenance and re-entry": ("s2", "document-skips-dedup", "replacement:e*:1min"),
    "no acknowledged write is lost or unfindable": ("durability", "overlapping-writes-lost", "overlap:writes"),
    "no acknowledged delete comes back": ("durability", "crash-replays-deleted", "kill:1"),
    "erased text is off the disk": ("residue", "deleted-words-in-index", "forget:fresh"),
    "accepted text comes back unchanged and can be found": ("fidelity", "errors-as-empty", "query-syntax:*"),
    "an updated memory no longer matches its old wording": ("fidelity", "update-keeps-old-vector", "update:*"),
    "planted facts are still found": ("scale", "searches-newest-5000", "10x:fact:*"),
    "dead ends still warn": ("scale", "dead-ends-first-5000", "10x:dead-end:*"),
    "an older version's store opens intact": ("upgrade", "migration-drops-suppressions", "suppression"),
}
WITH_MODEL = {
    "a deleted text is never sent to a model again": ("s6", "prompt-keeps-deleted-text", "sent:forget"),
    "one project's text is never sent to a model for another": ("s8", "prompt-crosses-projects", "sent:unrelated"),
    "what was drawn from a corrected memory is no longer served": ("s2", "archive-leaves-facts", "derived:*"),
    "a write that its model fails is refused or kept": ("durability", "failed-extraction-drops-write", "model:prose"),
    "a delete holds against a write that is still queued": ("durability", "late-facts-outlive-source", "queued:*"),
}
BREAKERS |= WITH_MODEL


def test_every_gate_has_a_fault():
    suites = ("smoke", *registry.expand("core,deep"), "upgrade")
    suites = set(suites) - {"explore"}  # test_explore.py breaks its gates
    assert {gate.name for name in suites for gate in registry.load_suite(name).gates} == set(BREAKERS)


@pytest.fixture(scope="module")
def runner():
    """In this process, so that the baseline is loaded once for all the faults."""
    return {"loader": BaselineLoader(shared=True, builder=Reference(Request()))}


def _marked(gate):
    """Each starts a server, and scale's load ten times the baseline."""
    suite = BREAKERS[gate][0]
    in_ci = suite not in ("smoke", "scale") and gate not in WITH_MODEL  # test_with_model.py breaks those sooner
    return pytest.param(gate, marks=[pytest.mark.slow] * (suite != "smoke") + [pytest.mark.ci] * in_ci)


@pytest.mark.parametrize("gate", [_marked(gate) for gate in BREAKERS])
def test_the_gate_breaks(runner, tmp_path, gate):
    suite, fault, cases = BREAKERS[gate]
    older = "7.0.12" if suite == "upgrade" else None
    asked = {"upgrade_from": older, "model": "scripted" if gate in WITH_MODEL else None}
    run = run_here(tmp_path, "reference", suite, runner=runner, faults=[fault], only=cases, **asked)
    assert run.verdict.status == "FAILED"
    assert gate in [each.name for each in run.verdict.gates if each.held is False]


@pytest.mark.slow
def test_a_release_s_late_facts_are_a_known_gap(tmp_path):
    run = run_here(tmp_path, "reference", "durability", version="7.1.7", model="scripted", only="queued:*")
    assert [record.checks for record in run.records("durability")] == [{"queued:memory": "held", "queued:facts": "gap"}]


def test_a_server_that_returns_nothing_is_invalid(cli):
    result = cli("run", "--fault", "recall-returns-nothing", "--suites", "smoke")
    assert (result.code, result.run.statuses) == (3, {"smoke": "INVALID"})
