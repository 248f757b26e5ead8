"""A program that was written for omh 0.1.0 keeps working."""

import json
import tomllib

import public_surface
import pytest
from harness import ROOT

PLUGIN = ROOT / "tests" / "released" / "plugin"
THEN = json.loads((ROOT / "tests" / "released" / "surface.json").read_text())


def test_the_commands_of_the_documented_plugin(omh, tmp_path):
    """Its conformance test is beside it, where pytest finds it."""
    project = tomllib.loads((PLUGIN / "pyproject.toml").read_text())["project"]
    (info := tmp_path / "site" / "omh_notebook-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    with (info / "entry_points.txt").open("w") as file:
        for group, points in project["entry-points"].items():
            print(f"[{group}]", *(f"{name} = {target}" for name, target in points.items()), sep="\n", file=file)
    omh.env["PYTHONPATH"] = f"{PLUGIN}:{info.parent}"

    tried = omh("systems", "--test", "--system", "notebook")
    assert (tried.code, "pass" in tried.out) == (0, True)
    result = omh("run", "--system", "notebook", "--suites", "smoke,s6,repeats")
    assert (result.code, result.run.statuses) == (1, {"smoke": "PASSED", "s6": "PASSED", "repeats": "FAILED"})
    assert result.run.labels("repeats") == {"stored:1": "PASS", "stored:2": "FAIL"}


def takes_the_same_calls(then, now):
    """Both are lists of parameters, as `public_surface.parameters` writes them."""
    old, new = ({each.strip("*="): each for each in listing.split()} for listing in (then, now))
    old_order, new_order = ([name for name, each in found.items() if each[0] != "*"] for found in (old, new))
    required = {name for name, each in new.items() if not each.endswith("=")}
    return (
        old.keys() <= new.keys()
        and new_order[: len(old_order)] == old_order
        and all(name in old and not old[name].endswith("=") for name in required)
    )


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        ("a b= *c=", True),
        ("a= b= c= d= *e=", True),
        ("a b=", False),
        ("a b *c=", False),
        ("a d= b= *c=", False),
        ("a *b= *c=", False),
        ("a b= *c= *d", False),
    ],
)
def test_only_optional_parameters_may_be_added(now, fits):
    assert takes_the_same_calls("a b= *c=", now) == fits


def test_every_name_and_member_is_there_and_takes_the_same_calls():
    now = public_surface.python_names()
    assert sorted(THEN["python"].keys() - now.keys()) == []
    changed = {
        name: (then, now[name])
        for name, then in THEN["python"].items()
        if then is not None and (now[name] is None or not takes_the_same_calls(then, now[name]))
    }
    assert changed == {}


def test_a_subclass_has_no_more_methods_to_write():
    assert set(public_surface.abstract_methods()) <= set(THEN["abstract"])


def test_every_capability_keeps_its_value():
    assert THEN["capabilities"].items() <= public_surface.capabilities().items()


def test_every_entry_point_is_there():
    assert set(THEN["entry_points"]) <= set(public_surface.entry_points())


@pytest.mark.parametrize("command", THEN["flags"])
def test_a_command_keeps_its_flags(command):
    assert set(THEN["flags"][command].split()) <= set(public_surface.flags(*command.split()))
