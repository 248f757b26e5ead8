"""One table of options gives the flags, the repeat command and the reference page."""

import shlex

import pytest

from omh_lib.cli.main import _parse
from omh_lib.run.spec import RunSpec, from_flags, to_flags


def spec_of_flags(words):
    return from_flags(vars(_parse(["run", *words])[1]))


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "--reference 7.0.8 --fault b --fault a --strict --name mine",
        "--omnimem v7.0.10 --enrichment --config A=1 --config B=x=y",
        "--binary /bin/sh --suites upgrade --upgrade-from /bin/ls",
        "--system omnimem==7.0.10 --binary /bin/sh",
        "--system mem0==1.0.5 --suites s8,deep --only 'a*'",
        "--suites recall --limit 3 --seed 0 --agent openai:a --judge openai:b --option top_k=9",
        """--suites recall --option 'agent={"model_id": "openai:a", "instructions": "Rhyme."}'""",
    ],
)
def test_a_spec_comes_back_from_its_flags(typed):
    spec = spec_of_flags(shlex.split(typed))
    assert spec_of_flags(to_flags(spec)) == spec


def test_an_option_is_typed_as_its_suite_wants_it():
    spec = spec_of_flags(["--suites", "recall", "--option", "top_k=9", "--option", "limit=3", "--limit", "3"])
    assert spec == RunSpec(system="reference", name="reference", suites=["recall"], options={"top_k": 9, "limit": 3})


def test_options_and_a_seed_reach_the_suite(cli):
    def questions(*flags):
        run = cli("run", "--system", "in-memory", "--suites", "recall", "--limit", 3, *flags).run
        return run.json("manifest.json")["invocation"]["options"], [each["question"] for each in run.records("recall")]

    (options, first), (_, again), (_, other) = (questions("--seed", seed, "--option", "top_k=2") for seed in (1, 1, 2))
    assert (options, sorted(first)) == ({"limit": 3, "seed": 1, "top_k": 2}, sorted(again))
    assert sorted(first) != sorted(other)
    assert "began with seed 2, not 0." in cli("run", "--resume", "in-memory", "--seed", 0).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--option", "topk=5"), "Did you mean 'top_k'?"),
        (("--option", "top_k=many"), "top_k"),
        (("--option", "top_k=0"), "greater than"),
        (("--option", "limit=4", "--limit", "3"), "--option limit: --limit gives this too"),
        (("--option", "top_k"), "--option number 1 is not KEY=VALUE"),
        (("--seed", "-1"), "--seed: '-1' is not a whole number"),
    ],
)
def test_a_bad_option_is_refused(cli, flags, message):
    result = cli("run", "--system", "in-memory", "--suites", "recall", *flags)
    assert (result.code, message in result.err) == (2, True), result.err
