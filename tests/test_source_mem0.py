"""--source on the real mem0."""

import shutil
from importlib.metadata import distributions

import pytest

from omh_lib.instances.system import Request
from omh_systems.mem0.system import Mem0

pytestmark = [pytest.mark.systems, pytest.mark.ci]
DELETE = "self.vector_store.delete(vector_id=memory_id)"
PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "mem0ai"
version = "{version}"
dependencies = {dependencies}
[project.optional-dependencies]
{extras}
[tool.hatch.build]
include = ["mem0"]
"""


def published_tree(folder):
    """The release's files as a project. uv, which alone knows the user's index, can't download an sdist."""
    system = Mem0(Request())
    [library] = system.programs.parent.glob("lib/*/site-packages")
    shutil.copytree(library / "mem0", folder / "mem0")
    [found] = distributions(name="mem0ai", path=[str(library)])
    groups = {}
    for each in found.requires:
        requirement, _, extra = each.partition("; extra == ")
        groups.setdefault(extra.strip("'\""), []).append(requirement)
    dependencies = groups.pop("")
    extras = "\n".join(f"{name} = {listed}" for name, listed in groups.items())
    (folder / "pyproject.toml").write_text(
        PROJECT.format(version=found.version, dependencies=dependencies, extras=extras)
    )
    return folder


def test_a_broken_delete_fails_until_it_is_restored(omh, tmp_path):
    code = published_tree(tmp_path / "tree") / "mem0" / "memory" / "main.py"
    sound, seen = code.read_text(), []
    for text in (sound.replace(DELETE, "pass"), sound):
        code.write_text(text)
        run = omh("run", "--system", "mem0", "--source", "tree", "--suites", "s6", "--only", "F:v0", "--jobs", "1")
        seen.append(run.run.statuses["s6"])
    assert seen == ["FAILED", "PASSED"]
