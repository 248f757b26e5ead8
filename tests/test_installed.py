"""omh outside its checkout: the last commit, installed as a wheel and from a git URL."""

import os
import shutil
import subprocess
import sys

import pytest
from harness import BIN, ROOT

pytestmark = [pytest.mark.slow, pytest.mark.ci]


def call(*argv, cwd, env=None):
    done = subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def from_a_wheel(folder):
    call("git", "clone", "--quiet", ROOT, "source", cwd=folder)
    call(BIN / "uv", "build", "--wheel", "--out-dir", "dist", "source", cwd=folder)
    [wheel] = folder.glob("dist/*.whl")
    return wheel


def from_git(folder):
    return f"git+{ROOT.as_uri()}@{call('git', 'rev-parse', 'HEAD', cwd=ROOT).strip()}"


@pytest.mark.parametrize("source", [from_a_wheel, from_git])
def test_it_runs_and_compares(tmp_path, source):
    call(BIN / "uv", "venv", "--no-project", "--python", sys.executable, "env", cwd=tmp_path)
    pins = ("--constraints", ROOT / "requirements" / "run.txt")
    call(BIN / "uv", "pip", "install", "--python", "env", *pins, source(tmp_path), cwd=tmp_path)
    unset = ("OMH_DATA", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
    env = {name: value for name, value in os.environ.items() if name not in unset}
    env |= {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    omh, home = tmp_path / "env" / "bin" / "omh", tmp_path / "home"
    home.mkdir()

    assert "can't be loaded" not in call(omh, "suites", cwd=home, env=env) + call(omh, "systems", cwd=home, env=env)
    assert call(omh, "run", cwd=home, env=env).splitlines()[-1].startswith("PASSED")
    call(omh, "run", "--system", "in-memory", "--suites", "smoke", cwd=home, env=env)
    call(omh, "run", "--system", "in-memory", "--suites", "explore", "--limit", "4", "--name", "x", cwd=home, env=env)
    if shutil.which("npm"):  # a built-in mapping
        call(omh, "run", "--system", "server-memory", "--suites", "smoke", cwd=home, env=env)
    call(omh, "compare", "in-memory", "reference", "--no-pdf", cwd=home, env=env)
    assert "font-face" in (home / "results" / "reference" / "latest" / "compare-in-memory.html").read_text()
    names = {path.name for path in (tmp_path / "env").glob("lib/*/site-packages/*")}
    assert not names & {"suites", "systems", "tools", "fixtures", "schemas", "data", "tests", "benchmarks"}
