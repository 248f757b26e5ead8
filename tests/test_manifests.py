"""What a manifest says about the harness that made it."""

import shutil

import pytest
from harness import ROOT
from stand_ins.forge import git

from omh_lib.common.places import shipped
from omh_lib.run import contents


def test_a_run_from_a_git_hook_names_omh_s_commit_and_not_the_project_s(toy, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this copy of omh is no git checkout")
    git(tmp_path, "init", "-q", "project")
    git(tmp_path / "project", "commit", "-q", "--allow-empty", "-m", "Start")
    ours = git(ROOT, "rev-parse", "HEAD").strip()
    with pytest.MonkeyPatch.context() as hook:
        hook.setenv("GIT_DIR", str(tmp_path / "project" / ".git"))
        assert toy().run.json("manifest.json")["harness"]["commit"] == ours


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("omh_suites/smoke.py", True),
        ("omh_suites/benchmarks/recall.toml", True),
        ("omh_systems/omnimem/known-gaps.toml", True),
        ("omh_systems/mappings/mempalace.yaml", True),
        ("omh_suites/.smoke.py.swp", False),
    ],
)
def test_the_harness_s_checksum_covers_every_file_that_decides_a_result(name, counts, tmp_path, monkeypatch):
    for package in ("omh_suites", "omh_systems"):
        shutil.copytree(shipped(package), tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(contents, "shipped", tmp_path.joinpath)
    before = contents.code_sha256.__wrapped__()
    with (tmp_path / name).open("a") as file:
        file.write("# edited\n")
    assert (contents.code_sha256.__wrapped__() != before) == counts
