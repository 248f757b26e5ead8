"""The workflows' own steps, from a tag to the results branch. Forgejo, Docker and OmniMem are stand-ins."""

import json
import re
from types import SimpleNamespace

import pytest
from harness import ROOT, script
from stand_ins import toy_omnimem
from stand_ins.forge import Forge
from stand_ins.mirror import Mirror
from stand_ins.workflow_runner import JOB_TOKEN, Runner, workflow

from omh_lib.errors import UsageError
from omh_tools.publish.trigger import read_comparison, read_job

API_KEY, PUSH_TOKEN = "not-a-real-key-0123456789", "push-token-0123456789"


def by_tag(tag, **env):
    return read_job({"GITHUB_EVENT_NAME": "push", "GITHUB_REF_NAME": tag, **env})


def by_hand(**inputs):
    env = {f"HARNESS_{name.upper()}": value for name, value in inputs.items()}
    return read_job({"GITHUB_EVENT_NAME": "workflow_dispatch", "GITHUB_REF_NAME": "test-7.0.1+enrich", **env})


@pytest.mark.parametrize(
    ("tag", "name", "version", "enrich"),
    [
        ("test-7.0.8", "test-7.0.8", "7.0.8", False),
        ("test-v7.0.8", "test-7.0.8", "7.0.8", False),
        ("test-7.0.8+rerun", "test-7.0.8-rerun", "7.0.8", False),
        ("test-7.0.8+enrich", "test-7.0.8-enrich", "7.0.8", True),
        ("test-7.1.0-rc.1+a+enrich+2", "test-7.1.0-rc.1-a-enrich-2", "7.1.0-rc.1", True),
        ("test-7.0.8+no-enrich+enriched", "test-7.0.8-no-enrich-enriched", "7.0.8", False),
    ],
)
def test_a_tag_names_the_instance(tag, name, version, enrich):
    job = by_tag(tag, HARNESS_VERSION="7.0.1", HARNESS_ENRICH="true")
    assert (job.name, job.version, job.suites, job.enrich) == (name, version, "core", enrich)


def test_a_run_by_hand_follows_its_inputs_and_not_its_ref():
    job = by_hand(version=" v7.0.9 ", suites="s6, s7", enrich="false")
    assert (job.name, job.version, job.suites, job.enrich) == ("test-7.0.9", "7.0.9", "s6,s7", False)


@pytest.mark.parametrize(
    "tag", ["test-", "test-latest", "7.0.8", "test-7.0.8+", "test-7.0.8++a", "test-7.0.8+a/b", "test-7.0.8+$(id)"]
)
def test_a_bad_tag_is_refused(tag):
    with pytest.raises(UsageError, match="is not test-VERSION"):
        by_tag(tag)


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda: by_tag("test-7.0.8" + "+again" * 20), "over 100 characters"),
        (lambda: by_hand(version=""), "is not a version"),
        (lambda: by_hand(version="7.0.8\nenrich=true"), "is not a version"),
        (lambda: by_hand(version="7.0.8+enrich"), "has a suffix"),
        (lambda: by_hand(version="7.0.8", enrich="yes"), "Give true or false"),
        (lambda: by_hand(version="7.0.8", suites="core --enrichment"), "not a list of names"),
        (lambda: read_comparison({"HARNESS_CANDIDATE": "auto"}), "The candidate 'auto'"),
        (lambda: read_comparison({"HARNESS_CANDIDATE": "a", "HARNESS_BASELINE": "../b"}), "The baseline '../b'"),
    ],
)
def test_a_bad_input_is_refused(read, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        read()


@pytest.fixture
def ci(tmp_path):
    with Mirror() as mirror, Forge(tmp_path / "forge", JOB_TOKEN, PUSH_TOKEN) as forge:
        runner = Runner(tmp_path / "runner", forge)
        runner.settings = {
            "vars.OMH_RELEASE_URL": mirror.url,
            "vars.HARNESS_SUITES": "smoke",
            "secrets.ANTHROPIC_API_KEY": API_KEY,
        }

        def release(version, module="toy_omnimem"):
            mirror.publish(version, program=f"exec {toy_omnimem.command('--reports', version, module=module)}")

        yield SimpleNamespace(runner=runner, forge=forge, branch=forge.repository, release=release)


def holders(job, secret):
    """The containers that were given it. No command line and no log may hold it."""
    assert secret not in job.log + job.argv
    return {step for step, variables in job.containers.items() if secret in variables}


def published(ci, run):
    return sorted(file.removeprefix("results/") for file in ci.branch.files if file.startswith(run))


@pytest.mark.slow
@pytest.mark.ci
def test_a_good_release_then_a_worse_one_then_a_comparison_by_hand(ci):
    ci.release("7.0.8")
    first = ci.runner.push("test-7.0.8")
    assert first.green, first.log
    assert "Nothing to compare" in first.log
    (good,) = ci.branch.runs
    assert first.artifacts == {"test-7.0.8": published(ci, good)}
    assert json.loads(ci.branch.read(f"{good}/manifest.json"))["invocation"]["strict"]
    assert (holders(first, JOB_TOKEN), holders(first, API_KEY)) == ({"publish"}, set())
    assert set(ci.forge.offered) == {JOB_TOKEN}

    ci.release("7.0.9", "backwards_omnimem")
    ci.runner.settings["secrets.HARNESS_PUSH_TOKEN"] = PUSH_TOKEN
    ci.forge.offered.clear()
    second = ci.runner.push("test-7.0.9+rerun")
    assert not second.green
    assert "newly failing: remember-and-recall" in second.log
    _, bad = ci.branch.runs
    assert second.artifacts == {"test-7.0.9-rerun": published(ci, bad)}
    assert json.loads(ci.branch.read(f"{bad}/compare-test-7.0.8.json"))["verdict"] == "worse"
    assert (holders(second, PUSH_TOKEN), set(ci.forge.offered)) == ({"publish"}, {PUSH_TOKEN})

    candidate = good.removeprefix("results/")
    third = ci.runner.dispatch("compare.yml", candidate=candidate, baseline="test-7.0.9-rerun")
    assert (third.green, set(third.containers)) == (True, {"compare"}), third.log
    assert third.artifacts == {"comparison": published(ci, f"{good}/compare-test-7.0.9-rerun.")}
    assert f"{candidate}/compare-test-7.0.9-rerun.html" in third.artifacts["comparison"]
    assert ci.branch.log() == [
        f"Add {candidate}: PASSED",
        f"Add {bad.removeprefix('results/')}: FAILED",
        f"Update {candidate}: PASSED",
    ]


def test_a_release_that_cannot_be_downloaded_is_published_as_an_error(ci):
    job = ci.runner.dispatch("harness.yml", version="7.0.99")
    (run,) = ci.branch.runs
    assert (job.green, job.artifacts) == (False, {"test-7.0.99": published(ci, run)})
    assert json.loads(ci.branch.read(f"{run}/gates.json"))["status"] == "ERROR"
    assert "has no release for this platform" in ci.branch.read(f"{run}/report.md")


def test_a_run_that_cannot_be_pushed_is_still_attached_and_the_job_is_red(ci, shared_run, tmp_path):
    binary = script(tmp_path / "omnimem", f"exec {toy_omnimem.command()}")
    passed = shared_run("toy", "--binary", binary, "--suites", "smoke")
    script(ci.runner.bin / "nox", f'cp -R "{passed.path.parents[1]}" results/')
    ci.forge.tokens.clear()
    job = ci.runner.push("test-7.0.8")
    assert (job.green, ci.branch.refs) == (False, [])
    assert "toy: PASSED" in job.log
    assert "Authentication failed" in job.log
    assert any(file.endswith("/report.md") for file in job.artifacts["test-7.0.8"])


@pytest.mark.parametrize(
    "start",
    [
        lambda runner: runner.push("test-7.0.8+enrich"),
        lambda runner: runner.dispatch("harness.yml", version="7.0.8", enrichment=True),
    ],
)
def test_enrichment_lets_the_key_into_the_test_container_alone(ci, start):
    script(ci.runner.bin / "nox", 'echo "nox $* with a key of ${#ANTHROPIC_API_KEY}"; exit 2')
    job = start(ci.runner)
    assert holders(job, API_KEY) == {"test"}
    options = "--omnimem 7.0.8 --name test-7.0.8-enrich --suites smoke --strict --enrichment"
    assert f"--session core -- {options} with a key of {len(API_KEY)}" in job.log
    assert "There is nothing to publish" in job.log


def test_a_bad_input_stops_the_job_before_anything_runs(ci):
    job = ci.runner.dispatch("harness.yml", version='7.0.8"; echo "$(pwd)')
    assert (job.green, set(job.containers), job.artifacts, ci.branch.refs) == (False, {"plan"}, {}, [])
    assert """'7.0.8"; echo "$(pwd)' is not a version""" in job.log


def test_only_the_containers_that_publish_join_the_named_network(ci):
    ci.runner.settings["vars.HARNESS_NETWORK"] = "forge-net"
    script(ci.runner.bin / "nox", "exit 2")
    for job, step in (
        (ci.runner.push("test-7.0.8"), "publish"),
        (ci.runner.dispatch("compare.yml", candidate="a"), "compare"),
    ):
        assert re.findall(r"--network\0([^\0]*)\0.*?omh-ci-\w+\0(\w+)", job.argv) == [("forge-net", step)]


def test_a_comparison_before_any_run_says_what_to_do(ci):
    job = ci.runner.dispatch("compare.yml", candidate="test-7.0.8")
    assert (job.green, job.artifacts) == (False, {})
    assert "Push a test-* tag first" in job.log


@pytest.mark.parametrize("name", ["harness.yml", "compare.yml"])
def test_what_the_stand_in_runner_does_not_act_on(name):
    (job,) = workflow(name)["jobs"].values()
    assert job["runs-on"] == ["linux", "amd64"]
    assert job["steps"][0]["with"]["persist-credentials"] is False
    assert [step["run"] for step in job["steps"] if "${{" in step.get("run", "")] == []


def test_every_test_tag_starts_a_run_and_cancels_none():
    harness = workflow("harness.yml")
    assert harness[True]["push"] == {"tags": ["test-*"]}
    assert harness["concurrency"]["cancel-in-progress"] is False


def test_the_image_gets_no_login_from_the_checkout():
    assert ".git/config" in (ROOT / ".dockerignore").read_text().splitlines()
