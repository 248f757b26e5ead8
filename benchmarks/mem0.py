"""`core` and one case on mem0, against omh's first release. Caches are warm on both sides."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path

from uv import find_uv_bin

from omh_lib.common.places import data_folder
from omh_systems.mem0.system import Mem0

from .measuring import OMH, Figure, labels_of

_RELEASE = "703c32a"
_ROOT = Path(__file__).parents[1]
_ONE_CASE = ("--suites", "s6", "--only", "F:v0")


def _quietly(*argv: str | Path) -> None:
    subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)


def _first_release(folder: Path) -> Path | None:
    tree, archive = folder / _RELEASE, folder / "release.tar"
    if subprocess.run(["git", "-C", _ROOT, "archive", "--output", archive, _RELEASE]).returncode:
        return None
    tree.mkdir()
    _quietly("tar", "-xf", archive, "-C", tree)
    _quietly(find_uv_bin(), "venv", "--quiet", "--python", sys.executable, tree / ".venv")
    _quietly(find_uv_bin(), "pip", "install", "--quiet", "--compile-bytecode", "--python", tree / ".venv", tree)
    return tree / ".venv" / "bin" / "omh"


def _new_build(folder: Path) -> Path:
    """mem0's installed files as a working tree, with an edit that no cache has seen."""
    pin, tree = Mem0.pin, folder / "tree"
    _quietly(find_uv_bin(), "pip", "install", "-q", "--no-deps", "--target", tree, f"{pin.package}=={pin.version}")
    wanted = next(iter(distributions(path=[str(tree)]))).requires or []
    wanted = [each for each in wanted if "extra" not in each]
    (tree / "pyproject.toml").write_text(
        f'[project]\nname = "{pin.package}"\nversion = "{pin.version}"\ndependencies = {wanted}\n'
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
        '[tool.hatch.build.targets.wheel]\npackages = ["mem0"]\n'
    )
    return tree


def measure(folder: Path) -> Iterator[Figure]:
    if (old := _first_release(folder)) is None:
        yield Figure("mem0, against the first release", f"not measured: this clone lacks the commit {_RELEASE}")
        return

    def seconds(omh: Path, name: str, *options: str | Path) -> float:
        started, env = time.perf_counter(), os.environ | {"OMH_DATA": str(data_folder())}
        argv = [omh, "run", "--system", "mem0", "--jobs", "2", "--name", name, "--results", folder, *options]
        if subprocess.run(argv, env=env, stdout=subprocess.DEVNULL).returncode not in (0, 1):
            raise SystemExit(f"The run {name} on mem0 gave no verdict.")
        return time.perf_counter() - started

    def edited() -> Path:
        (tree / "mem0" / "edit.py").write_text(f"# {time.time()}\n")
        return tree

    tree = _new_build(folder)
    seconds(old, "warming", "--suites", "smoke")
    seconds(OMH, "warming")
    seconds(OMH, "warming", "--suites", "smoke", "--source", edited())
    before, ours = seconds(old, "old"), seconds(OMH, "warm")
    yield _faster("core on mem0", before, ours, 2)
    yield _faster("one case on mem0", seconds(old, "one", *_ONE_CASE), seconds(OMH, "one", *_ONE_CASE), 3)
    yield _faster("core on a new --source build of mem0", before, seconds(OMH, "source", "--source", edited()), 1)
    if labels_of(folder / "warm") != labels_of(folder / "source"):
        raise SystemExit("A kept store and a new one gave different labels.")


def _faster(what: str, before: float, now: float, times: float) -> Figure:
    found = f"{before / now:.1f}x ({now:.1f} s against {before:.1f} s)"
    return Figure(f"{what}, against {_RELEASE}", found, f"{times}x faster", before >= times * now)
