"""--source, with the real uv, npm and git, on toy packages that need no registry."""

import json
import os
import shutil
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import Result
from test_environments import index, wheel  # noqa: F401
from test_npm import registry as npm_registry  # noqa: F401

from omh_lib.api import NodeSystem, PackagePin, PythonSystem, Request, RunError, UsageError
from omh_lib.artifacts.reader import open_run
from omh_lib.instances.install.trees import Tree
from omh_lib.instances.packaged import package_in
from omh_lib.run import registry
from omh_systems.yardsticks.in_memory import WordStore
from omh_tools.browse.scoreboard import scoreboard

needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not on the PATH")
# A build backend that needs no package. Like real ones, it litters the tree and may ask git for the version.
BACKEND = """
import os, subprocess, tomllib, zipfile

def build_wheel(output, *_, **__):
    project = tomllib.load(open("pyproject.toml", "rb"))["project"]
    version = project.get("version") or subprocess.check_output(["git", "describe", "--tags"], text=True).strip()
    name = f"toy_store-{version}"
    open("litter", "w").close()
    compile(open("toy_store/__init__.py").read(), "toy_store/__init__.py", "exec")
    with zipfile.ZipFile(f"{output}/{name}-py3-none-any.whl", "w") as wheel:
        for file in os.listdir("toy_store"):
            wheel.write(f"toy_store/{file}")
        needs = "".join(f"Requires-Dist: {each}\\n" for each in project["dependencies"])
        metadata = f"Metadata-Version: 2.1\\nName: toy-store\\nVersion: {version}\\n{needs}"
        wheel.writestr(f"{name}.dist-info/METADATA", metadata)
        wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{name}.dist-info/entry_points.txt", "[console_scripts]\\ntoy = toy_store:__name__.__len__")
        wheel.writestr(f"{name}.dist-info/RECORD", "".join(f"{each},,\\n" for each in wheel.namelist()))
    return f"{name}-py3-none-any.whl"
"""


class Backwards(WordStore):
    def recall(self, *arguments, **options):
        return super().recall(*arguments, **options)[::-1]


class Toy(PythonSystem):
    name = "toy"
    pin = PackagePin(package="toy-store", version="1.0")
    oldest = "0.5"
    accepts = frozenset()

    def said(self):
        return subprocess.check_output([*self.command("python"), "-Ic", "import toy_store"], text=True).strip()

    def start(self, sandbox):
        return Backwards() if self.said() == "broken" else WordStore()


class NodeToy(NodeSystem):
    name = "node-toy"
    pin = PackagePin(package="never-published", version="0")

    def said(self):
        return subprocess.check_output([self.programs / "toy"], text=True).strip()

    def start(self, sandbox):
        return Backwards() if self.said() == "broken" else WordStore()


@pytest.fixture(autouse=True)
def _toys(monkeypatch):
    load, toys = registry.load_system, {"toy": Toy, "node-toy": NodeToy}
    monkeypatch.setattr(registry, "load_system", lambda name, *more: toys.get(name) or load(name, *more))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def project(folder, says="first", version='version = "1.0"', needs="toy-helper<2"):
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    toml = f'[project]\nname = "Toy_Store"\n{version}\ndependencies = ["{needs}"]\n{system}'
    return write(folder, {"pyproject.toml": toml, "backend.py": BACKEND, "toy_store/__init__.py": f"print({says!r})"})


def git(folder, *arguments):
    settings = ["-c", "user.name=Toy", "-c", "user.email=toy@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", *settings, "-C", folder, *arguments], text=True).strip()


def commit(folder, files=None):
    if not (write(folder, files or {}) / ".git").exists():
        git(folder, "init", "-qb", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", f"Change {', '.join(files or ['all'])}")
    return git(folder, "rev-parse", "HEAD")


def state(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_mode) for path in folder.rglob("*")}


def toy(source, version=None):
    return Toy(Request(version, source=source))


def facts(source):
    return toy(source).install().details["source"]


def test_an_edit_is_tested_as_it_is_now_and_only_the_package_is_installed_again(tmp_path, index):  # noqa: F811
    tree = project(tmp_path / "my tree é")
    head = commit(tree, {"toy_store/gone.py": ""})
    before, first = state(tree), toy(tree)
    clean = first.install()
    assert (first.said(), clean.source, state(tree)) == ("first", "source", before)
    assert (clean.details["source"]["commit"], clean.details["source"]["dirty"]) == (head, False)

    for gone in (index / "toy-helper", tmp_path / "uv"):
        shutil.rmtree(gone)
    write(tree, {"toy_store/__init__.py": "from . import new", "toy_store/new.py": "print('untracked')"})
    (tree / "toy_store" / "gone.py").unlink()
    edited = toy(tree)
    assert (edited.said(), first.said(), facts(tree)["dirty"]) == ("untracked", "first", True)
    assert subprocess.run(edited.command("toy"), capture_output=True, text=True).stdout == "untracked\n"
    assert not list(edited.programs.parent.rglob("gone.py"))
    assert facts(tree)["sha256"] != clean.details["source"]["sha256"]

    git(tree, "stash", "-qu")
    assert toy(tree).install() == clean


def test_changed_dependencies_are_installed(tmp_path):
    def helper(needs):
        system = toy(project(tmp_path / "tree", needs=needs))
        return subprocess.check_output([*system.command("python"), "-Ic", "import toy_helper"], text=True).strip()

    Toy(Request()).install()  # the release, which needs no helper
    assert [helper("toy-helper<2"), helper("toy-helper>=2")] == ["1.0", "2.0"]
    with pytest.raises(RunError, match="Can't install the dependencies of"):
        helper("toy-helper>=3")


@pytest.mark.parametrize("with_git", [True, False])
def test_junk_changes_neither_the_checksum_nor_the_dirty_flag(tmp_path, with_git, toy_run, monkeypatch):
    folder = write(project(tmp_path / "tree"), {".gitignore": "*.log"})
    if with_git:
        commit(folder)

    def seen():
        return Tree(folder).contents(ignored=False).digest(), Tree(folder).history()

    before = seen()
    monkeypatch.setenv("OMH_DATA", str(folder / "cache"))
    junk = ["env/pyvenv.cfg", "env/lib/a.py", "node_modules/a/a.js", "toy_store/__pycache__/a.pyc", "cache/a", ".env"]
    junk += ["build/bdist.linux/a", "build/lib/a.py", *(["a.log"] if with_git else [])]
    write(folder, dict.fromkeys(junk, ""))
    shutil.copytree(toy_run.path.parents[2], folder / "out", symlinks=True)
    os.mkfifo(folder / "pipe")
    assert seen() == before
    write(folder, {"toy_store/results/real.py": ""})
    assert seen()[0] != before[0]


def test_a_package_in_a_monorepo_with_links_and_a_version_from_git(tmp_path):
    top = write(tmp_path / "repo", {"shared/near.py": "print('near')"})
    tree = project(top / "libs" / "store", version='dynamic = ["version"]')
    write(tree, {"toy_store/__init__.py": "from . import near, far"})
    (tree / "toy_store" / "near.py").symlink_to("../../../shared/near.py")
    (tree / "toy_store" / "far.py").symlink_to(write(tmp_path, {"far.py": "print('far')"}) / "far.py")
    for name, target in {"loop": "loop", "dangling": "/nowhere", "up": tmp_path}.items():
        (tree / name).symlink_to(target)
    commit(top)
    git(top, "tag", "1.7")
    assert (toy(tree).profile().version, toy(tree).said()) == ("1.7", "near\nfar")
    git(top, "tag", "-d", "1.7")
    git(top, "tag", "1.8")
    write(top, {"shared/near.py": "print('edited')"})
    assert (toy(tree).profile().version, toy(tree).said()) == ("1.8", "edited\nfar")
    assert facts(tree)["dirty"]
    with pytest.raises(UsageError, match=f"Name its folder, {tree}"):
        toy(top)


def test_a_folder_an_sdist_and_a_wheel_are_the_same_source(tmp_path):
    commit(write(tmp_path / "other", {".gitignore": "toy*"}))  # a repository that it merely lies in
    tree = write(project(tmp_path / "other" / "toy_store-1.0"), {"PKG-INFO": "Name: toy-store\nVersion: 1.0\n"})
    with tarfile.open(sdist := tmp_path / "toy_store-1.0.tar.gz", "w:gz") as archive:
        archive.add(tree, tree.name)
    for path in (*tree.rglob("*"), tree):
        path.chmod(path.stat().st_mode & 0o555)
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(facts, [tree, tree])
    [built] = (tmp_path / "data" / "sources").glob("*/*.whl")
    assert toy(tree).script_requirements() == [f"toy-store @ {built.as_uri()}"]
    assert one == other == facts(sdist) == facts(Path(shutil.copy(built, tmp_path)))
    assert (one["commit"], one["dirty"], package_in(sdist)) == (None, None, (PythonSystem, "toy-store"))
    assert (Toy(Request()).script_requirements(), Toy.newest_version("toy-store")) == (["toy-store==1.0"], "2.0")


def test_a_source_that_is_not_the_systems_is_refused_before_anything_is_built(tmp_path, index):  # noqa: F811
    write(tmp_path, {"cut.whl": "PK", "notes.txt": "", "empty/a": "", "bad/pyproject.toml": "[project"})
    for source, version, message in [
        ("absent", None, "no such file or folder"),
        ("cut.whl", None, "can't be read as an archive"),
        ("notes.txt", None, "another kind of file"),
        ("empty", None, "no pyproject.toml or setup.py"),
        ("bad", None, "not valid TOML"),
        (wheel(index, "toy-helper", "1.0"), None, "holds toy_helper, but this system is the package toy-store"),
        (project(tmp_path / "tree"), "2.0", "its version is 1.0, not 2.0"),
        (project(tmp_path / "unset", version='version = "0.0.0"'), None, "placeholder, write --system NAME==VERSION"),
    ]:
        with pytest.raises(UsageError, match=message):
            toy(tmp_path / source, version)
    assert toy(tmp_path / "unset", "2.0").profile().version == "2.0"
    assert not (tmp_path / "data").exists()


def test_a_tree_that_does_not_build_is_an_error_that_quotes_the_build(cli, tmp_path):
    write(project(tmp_path / "tree"), {"toy_store/__init__.py": "def ("})
    result = cli("run", "--system", "toy", "--source", "tree", "--suites", "smoke")
    assert result.code == 4
    assert "SyntaxError" in result.run.json("manifest.json")["error"]


def test_a_run_inside_the_tree_is_told_from_the_release_and_resumes_only_unedited(cli, tmp_path, monkeypatch):
    head = commit(tree := project(tmp_path / "tree"))
    monkeypatch.chdir(tree)

    def run(*options) -> Result:
        return cli("run", "--suites", "smoke", *options)

    folders = [run("--system", system).run.path for system in ("toy==1.0", "toy==2.0")]
    clean = run("--system", "toy", "--source", ".")
    folders.append(clean.run.path)
    assert f"Testing toy 1.0 (commit {head[:7]})" in clean.out
    assert f"source, commit {head[:12]}, content " in clean.run.text("report.html")
    assert run("--resume", folders[-1]).code == 0

    project(tree, "broken")
    refused = run("--resume", folders[-1])
    assert (refused.code, "the source's checksum was" in refused.err) == (2, True)
    assert run("--system", "toy", "--source", ".").code == 1
    assert "toy 1.0 vs 1.0 (source " in cli("compare", "auto", "toy-source", "--no-pdf").out
    assert "toy 1.0 vs 2.0" in cli("compare", "auto", "toy-2.0", "--no-pdf").out
    assert [row.settings for row in scoreboard(map(open_run, folders), "latest").rows] == ["", "from source"]


def bisect(cli, system, tree, first, last):
    return cli("bisect", "--system", system, "--source", tree, "--from", first, "--to", last, "--suites", "smoke")


@pytest.mark.slow
@pytest.mark.ci
def test_bisect_steps_around_a_commit_that_does_not_build_and_into_a_merged_branch(cli, tmp_path):
    project((top := tmp_path / "repo") / "lib")
    code = "lib/toy_store/__init__.py"
    commit(top)
    git(top, "tag", "-am", "One", "v1")
    git(top, "switch", "-qc", "side")
    commit(top, {code: "print('sound')"})
    unbuilt = commit(top, {code: "def ("})
    commit(top, {code: "print('second')"})
    culprit = commit(top, {code: "print('broken')"})
    git(top, "switch", "-q", "main")
    commit(top, {"README": ""})
    git(top, "merge", "-q", "--no-edit", "side")
    write(top, {code: "print('uncommitted')"})
    before = state(top)

    found = bisect(cli, "toy", top / "lib", "v1", "HEAD")
    assert found.out.endswith(f"The first commit with the other result is toy {culprit[:10]}\n"), found.output
    assert (found.code, state(top)) == (0, before)
    assert f"{unbuilt[:10]}: no verdict" in found.out
    at_an_end = bisect(cli, "toy", top / "lib", unbuilt, "HEAD")
    assert (at_an_end.code, "name another commit" in at_an_end.err) == (4, True)
    for first, last, message in [
        ("HEAD", "v1", "Swap the two"),
        ("v1", "v1^{commit}", "the same commit"),
        ("v9", "HEAD", "--from v9 is no commit"),
        ("HEAD^", "side", "They part at"),
    ]:
        assert message in bisect(cli, "toy", top / "lib", first, last).err
    assert "it has no commits" in bisect(cli, "toy", project(tmp_path / "plain"), "a", "b").err


def node_project(folder, says):
    manifest = {"name": "never-published", "version": "0.1.0", "bin": {"toy": "./dist/main.js"}, "files": ["dist"]}
    manifest["scripts"] = {"build": "mkdir -p dist && cp main.ts dist/main.js", "prepare": "exit 1"}
    manifest["dependencies"] = {"@toy/store": "1.0.0"}
    program = f"#!/usr/bin/env node\nrequire('@toy/store/package.json'); console.log('{says}')"
    files = {"package.json": "\ufeff" + json.dumps(manifest), "main.ts": program, ".gitignore": "dist\nnode_modules"}
    return write(folder, files)


@needs_npm
def test_an_npm_folder_is_tested_as_it_was_last_built(tmp_path, npm_registry):  # noqa: F811
    def built(says):
        write(tree, {"dist/main.js": (node_project(tree, says) / "main.ts").read_text()})
        return NodeToy(Request(source=tree))

    commit(tree := node_project(tmp_path / "tree", "first"))
    with pytest.raises(UsageError, match=r"dist/main\.js is missing.*npm run build"):
        NodeToy(Request(source=tree))
    first, before = built("first"), state(tree)
    assert (first.said(), first.profile().notes, first.profile().version) == ("first", (), "0.1.0")
    assert (state(tree), package_in(tree)) == (before, (NodeSystem, "never-published"))

    for gone in (npm_registry, tmp_path / "cache"):
        shutil.rmtree(gone)
    second = built("second")
    assert (second.said(), first.said()) == ("second", "first")
    tarball = Path(second.script_requirements()[0])
    assert NodeToy(Request(source=tarball)).install().sha256 == second.install().sha256
    os.utime(tree / "dist" / "main.js", (0, 0))
    assert "main.ts is newer than the compiled program" in NodeToy(Request(source=tree)).profile().notes[0]
    with pytest.raises(RunError, match="Can't find a release of never-published"):
        NodeToy.newest_version("never-published")


@needs_npm
@pytest.mark.slow
def test_bisect_builds_the_commits_of_an_npm_package(cli, tmp_path):
    tree = tmp_path / "tree"
    commits = [commit(node_project(tree, says), {"n": str(n)}) for n, says in enumerate(["fine", "broken", "broken"])]
    found = bisect(cli, "node-toy", tree, commits[0], "main")
    assert found.out.endswith(f"is node-toy {commits[1][:10]}\n"), found.output


def test_a_campaign_takes_a_source_relative_to_its_file(cli, tmp_path):
    project(tmp_path / "tree", "broken")
    entry = "{name: mine, memory_system_config_file: toy.yaml, benchmark_config_file: smoke.yaml}"
    files = {"runs/run.yaml": f"run_name: one\nexperiments: [{entry}]", "benchmarks/smoke.yaml": "type: smoke"}
    write(tmp_path / "config", files | {"memory_systems/toy.yaml": "backend_config: {type: toy, source: ../../tree}"})
    result = cli("campaign", "--config", "config/runs/run.yaml", "--output-dir", "out")
    assert result.code == 1, result.output
    assert open_run((tmp_path / "out" / "mine" / "latest").resolve()).manifest.subject.source == "source"
