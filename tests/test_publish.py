"""`omh publish`, to bare repositories in a temporary folder and on loopback."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import omh_here, script
from stand_ins import toy_omnimem
from stand_ins.forge import PLAIN_GIT, Bare, Forge, git

from omh_lib.common.secrets import PUSH_TOKENS
from omh_tools.publish import publisher
from omh_tools.publish.branch import Branch
from omh_tools.publish.remote import find_remote

SLOT = "2026-10-05/120000"
PLACE = f"results/toy/{SLOT}"
OWN, JOB = "own-token-0123456789", "job-token-0123456789"


@pytest.fixture(scope="module")
def smoke_run(shared_run, tmp_path_factory):
    binary = script(tmp_path_factory.mktemp("toy") / "omnimem", f"exec {toy_omnimem.command()}")
    return shared_run("toy", "--binary", binary, "--suites", "smoke").path


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    """The user's folder, on a machine with no git settings and no tokens."""
    for name in list(os.environ):
        if name.startswith(("GIT_", "GITHUB_", "FORGEJO_", "HARNESS_")):
            monkeypatch.delenv(name)
    for name, value in (PLAIN_GIT | {"GIT_CEILING_DIRECTORIES": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def new_run(smoke_run, work):
    def copy(place=PLACE, **manifest):
        folder = shutil.copytree(smoke_run, work / place)
        (folder / "manifest.json").write_text(json.dumps(json.loads((folder / "manifest.json").read_text()) | manifest))
        return folder

    return copy


@pytest.fixture
def bare(tmp_path):
    return Bare(tmp_path / "remote.git")


@pytest.fixture
def forge(tmp_path):
    with Forge(tmp_path / "forge", OWN, JOB) as forge:
        yield forge


@pytest.fixture
def publish(capsys):
    """In this process, which is quicker. Gives the exit code and all that was printed."""

    def run(*words):
        done = omh_here(capsys, "publish", *words)
        return done.code, done.output

    return run


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_makes_the_branch_on_origin_and_leaves_the_checkout_alone(omh, work, bare, new_run):
    folder = new_run()
    (folder / "report.md").write_bytes(b"Windows\r\nlines\r\n")
    (folder / ".report.md.1.tmp").write_text("a draft")
    git(work, "init", "--initial-branch=results")
    git(work, "remote", "add", "origin", "../remote.git")
    (work / ".gitignore").write_text("results/\n*.log\n")
    git(work, "add", ".gitignore")
    before = snapshot(work)

    omh.cwd = work / "results"
    # As in a git hook, whose variables point at the user's repository.
    hook = {"GIT_DIR": work / ".git", "GIT_WORK_TREE": work, "GIT_INDEX_FILE": work / ".git" / "index"}
    result = omh("publish", "toy", env=hook)

    assert (result.code, snapshot(work)) == (0, before), result.output
    assert f"Published {PLACE} to the branch results" in result.out
    assert bare.refs == ["refs/heads/results"]
    assert bare.log("%an %s") == [f"omh Add toy/{SLOT}: PASSED"]
    git(work, "clone", "--branch=results", bare.path, "clone")
    cloned = work / "clone" / "results" / "toy" / "latest"
    assert {path.relative_to(cloned): content for path, content in snapshot(cloned).items()} == {
        path.relative_to(folder): content for path, content in snapshot(folder).items() if path.suffix != ".tmp"
    }


def test_a_named_remote_uses_the_identity_of_the_checkout(publish, work, bare, new_run):
    git(work, "init")
    git(work, "remote", "add", "archive", bare.path)
    git(work, "config", "user.name", "Release team")
    assert publish(new_run(), "--remote", "archive")[0] == 0
    assert bare.log("%an") == ["Release team"]


def test_publishing_again_adds_only_what_is_new(publish, bare, new_run):
    folder = new_run()
    publish(folder, "--remote", bare.path)
    assert "is already on the branch" in publish(folder, "--remote", bare.path)[1]
    for name in ("compare-a.html", "compare-a.pdf", "compare-b.html", "compare-b.pdf"):
        (folder / name).write_text("first")
    publish(folder, "--remote", bare.path)
    for path in folder.glob("compare-*"):
        path.unlink()
    (folder / "compare-b.html").write_text("second, with no PDF")
    publish(folder, "--remote", bare.path)

    assert bare.log() == [f"Add toy/{SLOT}: PASSED", *[f"Update toy/{SLOT}: PASSED"] * 2]
    comparisons = [file.removeprefix(f"{PLACE}/") for file in bare.files if "compare-" in file]
    assert comparisons == ["compare-a.html", "compare-a.pdf", "compare-b.html"]
    assert bare.read(f"{PLACE}/compare-b.html") == "second, with no PDF"


def test_another_run_of_the_same_second_takes_the_next_one(publish, bare, new_run):
    first, second = new_run(), new_run(f"elsewhere/toy/{SLOT}", notes=["the second"])
    for folder in (first, second, second, first):
        assert publish(folder, "--remote", bare.path)[0] == 0
    assert bare.runs == [PLACE, "results/toy/2026-10-05/120001"]
    assert len(bare.log()) == 2
    assert "the second" not in bare.read(f"{PLACE}/manifest.json")


def test_a_moved_folder_goes_where_its_manifest_says(publish, bare, new_run):
    publish(new_run("downloaded", started_at="2026-10-05T14:00:00+0200"), "--remote", bare.path)
    assert bare.runs == [PLACE]


def test_a_run_of_the_original_harness_is_published(publish, bare, original_run):
    assert publish(original_run.path, "--remote", bare.path)[0] == 0
    assert bare.runs[0].startswith("results/test-7.0.10-pairs10/2026-11-09/")


@pytest.mark.parametrize("branch_exists", [False, True])
def test_a_publisher_that_is_overtaken_lands_too(publish, bare, new_run, monkeypatch, branch_exists):
    if branch_exists:
        publish(new_run("results/toy/2026-10-01/120000"), "--remote", bare.path)
    newer, push = new_run("results/toy/2026-10-06/120000"), Branch.push

    def overtaken(branch, commit):
        monkeypatch.setattr(Branch, "push", push)
        publisher.publish(newer, branch.remote)
        push(branch, commit)

    monkeypatch.setattr(Branch, "push", overtaken)
    assert publish(new_run(), "--remote", bare.path)[0] == 0
    assert bare.log()[branch_exists:] == ["Add toy/2026-10-06/120000: PASSED", f"Add toy/{SLOT}: PASSED"]
    assert bare.read("results/toy/latest") == "2026-10-06/120000"


def test_many_publishers_at_once_all_land(bare, new_run):
    places = [f"results/toy/2026-10-0{day}/120000" for day in range(2, 6)]
    folders, remote = [new_run(place) for place in places], find_remote(str(bare.path))
    with ThreadPoolExecutor(len(folders)) as pool:
        list(pool.map(lambda folder: publisher.publish(folder, remote), folders))
    assert (bare.runs, len(bare.log())) == (places, 4)
    assert bare.read("results/toy/latest") == SLOT


def test_a_refused_push_is_given_up_with_the_remotes_reason(publish, bare, new_run):
    (bare.path / "hooks").mkdir()
    script(bare.path / "hooks" / "pre-receive", "echo the branch is protected; exit 1")
    code, output = publish(new_run(), "--remote", bare.path)
    assert (code, bare.refs) == (4, [])
    assert "the branch is protected" in output
    assert "may push to the branch results" in output


BAD_FOLDERS = {
    "has no finished_at": lambda new_run: new_run(finished_at=None),
    "is not an instance name": lambda new_run: new_run(name="../up"),
    "manifest.json: name: Field required": lambda new_run: (new_run() / "manifest.json").write_text("{}"),
    "it has no manifest.json": lambda new_run: (new_run() / "manifest.json").unlink(),
    "smoke.jsonl, line 1": lambda new_run: (new_run() / "smoke.jsonl").write_text("{"),
    "notes.txt is a link": lambda new_run: (new_run() / "notes.txt").symlink_to("report.md"),
    "holds the value of HARNESS_PUSH_TOKEN": lambda new_run: (new_run() / "notes.txt").write_text(f"key={OWN}"),
}


@pytest.mark.parametrize("message", BAD_FOLDERS)
def test_a_bad_folder_is_refused(publish, bare, new_run, monkeypatch, message):
    monkeypatch.setenv("HARNESS_PUSH_TOKEN", OWN)
    BAD_FOLDERS[message](new_run)
    code, output = publish(PLACE, "--remote", bare.path)
    assert (code, bare.refs, output.count("\n")) == (2, [], 1)
    assert message in output
    assert OWN not in output


@pytest.mark.parametrize(
    ("options", "expected", "message"),
    [
        ([], 2, "Name the repository with --remote"),
        (["--remote", " "], 2, "--remote is empty"),
        (["--remote", "orign"], 2, "no remote of this checkout and no folder"),
        (["--remote", "."], 4, "`git ls-remote` failed"),
    ],
)
def test_a_bad_remote_is_refused(publish, new_run, options, expected, message):
    code, output = publish(new_run(), *options)
    assert (code, output.count("\n")) == (expected, 1)
    assert message in output


@pytest.mark.parametrize("source", [*PUSH_TOKENS, "the URL"])
def test_a_token_reaches_the_server_and_nothing_else(publish, tmp_path, work, forge, new_run, monkeypatch, source):
    monkeypatch.setenv("GITHUB_SERVER_URL", forge.url)
    monkeypatch.setenv("GITHUB_TOKEN", JOB)
    token, url = (JOB if source == "GITHUB_TOKEN" else OWN), forge.remote
    if source == "the URL":
        url = url.replace("//", f"//someone:{token}@")
    else:
        monkeypatch.setenv(source, token)
    git(work, "init")
    git(work, "remote", "add", "origin", url)
    git(work, "config", "credential.helper", f"store --file={tmp_path}/stored")
    git(work, "config", f"http.{forge.url}/.extraheader", "Authorization: Basic eDpzYXZlZA==")
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "argv"))

    code, output = publish(new_run())

    assert (code, set(forge.offered)) == (0, {token}), output
    assert not (tmp_path / "stored").exists()
    commands = (tmp_path / "argv").read_text()
    assert "git push" in commands
    assert token not in commands + output + git(forge.repository.path, "log", "--patch", "--format=raw", "results")


def test_the_token_of_a_job_goes_to_no_other_server(publish, forge, new_run, monkeypatch):
    monkeypatch.setenv("GITHUB_SERVER_URL", forge.url[:-1])  # a prefix of the remote's URL, but another port
    monkeypatch.setenv("GITHUB_TOKEN", JOB)
    code, output = publish(new_run(), "--remote", forge.remote)
    assert (code, forge.offered) == (4, [])
    assert "HARNESS_PUSH_TOKEN gives one" in output


def test_a_wrong_token_is_not_shown(publish, forge, new_run):
    code, output = publish(new_run(), "--remote", forge.remote.replace("//", "//someone:expired-token@"))
    assert (code, set(forge.offered)) == (4, {"expired-token"})
    assert "Authentication failed" in output
    assert "expired-token" not in output
