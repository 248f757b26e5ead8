import pytest
from harness import ROOT

from omh_lib.artifacts.reader import open_run
from omh_lib.run import registry
from omh_tools.mutate.faults import Mutation, Selection, mutations
from omh_tools.mutate.runs import finding_of


def test_every_fault_has_a_sentence_a_source_a_place_to_look_and_a_row_in_the_docs():
    catalogue, page = mutations(), (ROOT / "docs/results/faults.md").read_text()
    assert f"{len(catalogue)} of {len(catalogue)} bugs" in (ROOT / "README.md").read_text()
    for fault in catalogue:
        assert fault.description.endswith(".") and fault.source
        assert fault.selection != Selection() and registry.expand(fault.selection.suites)
        assert page.count(f"| {fault.name} |") == 2, "run `omh mutate`, and copy its table"


@pytest.mark.slow
@pytest.mark.ci
def test_a_caught_fault_is_tabled_with_its_gate(cli, tmp_path):
    result = cli("mutate", "--fault", "ranking-reversed")
    assert (result.code, result.out.splitlines()[-1]) == (0, "1 of 1 faults caught")
    row = "| ranking-reversed | smoke remember-and-recall | FAILED | X |"
    assert row in (tmp_path / "results" / "mutate" / "faults.md").read_text()


@pytest.mark.parametrize(
    ("on_control", "on_fault", "caught_by"),
    [
        ({}, {"KEEP": "note:2"}, ["notes note:2"]),
        ({}, {"BLIND": ""}, ["notes negative fixture", "notes positive fixture"]),
        ({}, {"CRASH": "note:2"}, []),
        ({"KEEP": "note:2"}, {"KEEP": "note:2"}, []),
    ],
)
def test_a_catch_is_a_check_that_held_and_no_longer_does(toy, toy_run, on_control, on_fault, caught_by):
    control = toy(**on_control).run if on_control else toy_run
    found = finding_of(
        Mutation("toy", "", "", Selection()), open_run(toy(**on_fault).run.path), {"notes": open_run(control.path)}
    )
    assert sorted(found.caught_by) == caught_by
