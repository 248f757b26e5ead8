"""Each gate of `transparency` can break, and its judges go by marker words."""

import json

import pytest
from harness import run_here

from omh_lib.api import Capability
from omh_suites.transparency import Transparency
from omh_suites.transparency.replaced import Exports, Replaced

# A check of each gate: a system, its fault, and the cases that are enough to see it.
BREAKERS = {
    "listed": ("reference", "export-first-page", "listed:many"),
    "metadata": ("plain-store", "export-drops-metadata", "described:*"),
    "replaced": ("reference", "export-drops-verdicts", "replaced:*"),
    "filtered:*": ("plain-store", "export-by-prefix", "filtered:*"),
    "served:*": ("reference", "export-only-active", "served:deprioritise"),
    "sent": ("reference", "prompt-keeps-deleted-text", "sent:delete"),
}


def _marked(gate):
    [check] = gate.checks
    return pytest.param(gate, id=check, marks=[pytest.mark.slow] * (BREAKERS[check][0] == "reference"))


@pytest.mark.parametrize("gate", [_marked(gate) for gate in Transparency.gates])
def test_the_gate_breaks(tmp_path, gate):
    system, fault, cases = BREAKERS[gate.checks[0]]
    model = "scripted" if Capability.MODEL in gate.needs else None
    run = run_here(tmp_path, system, "transparency", faults=[fault], only=cases, model=model)
    assert run.verdict.status == "FAILED"
    assert [each.name for each in run.verdict.gates if each.held is False] == [gate.name]


@pytest.mark.parametrize(
    ("system", "model", "held"),
    [
        ("plain-store", None, [True] * 5 + [None]),
        ("in-memory", None, [None] * 6),
        pytest.param("reference", "scripted", [True, None, True, True, True, True], marks=pytest.mark.slow),
        pytest.param("mem0", "scripted", [True] * 5 + [False], marks=pytest.mark.systems),
    ],
)
def test_a_system_meets_the_gates_that_it_has_the_features_for(tmp_path, system, model, held):
    assert [each.held for each in run_here(tmp_path, system, "transparency", model=model).verdict.gates] == held


@pytest.mark.parametrize(
    ("change", "bystander_change", "held"),
    [
        ({}, {}, False),
        ({"updated_at": 2, "access_count": 1}, {}, False),
        ({"pending": False}, {"pending": False}, False),
        ({"valid_until": 2}, {}, True),
        ({"state": {"latest": False}}, {}, True),
        ({"text": "Nothing is known."}, {}, True),
        ({"text": "Nothing is known."}, {"text": "Nor here."}, None),
    ],
)
def test_a_mark_is_any_change_but_bookkeeping_and_what_changes_anyway(change, bystander_change, held):
    case = Replaced(id="case", topic="shed", way=Capability.UPDATE)
    old, _, bystander = (
        {"text": f"User knows {fact.marker.title()}", "updated_at": 1, "pending": True, "valid_until": None}
        for fact in case.facts
    )
    before, after = [old, bystander], [old | change, bystander | bystander_change]
    [check] = case.judge(Exports([*map(json.dumps, before)], [*map(json.dumps, after)])).checks
    assert check.held is held
