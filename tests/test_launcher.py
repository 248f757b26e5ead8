"""What the launcher says when it can't install. pip is a stand-in that fails, and the platform is pretended."""

import shutil
import subprocess
import sys
import tomllib

import pytest
from harness import ROOT, script
from packaging.requirements import Requirement

LINUX = {"python_version": "3.14.1", "system": "Linux", "machine": "x86_64", "libc_ver": ("glibc", "2.28")}


def mac(version, machine):
    return {"system": "Darwin", "machine": machine, "mac_ver": (version, (), machine)}


def launch(folder, venv, **platform):
    (folder / "omh_lib" / "cli").mkdir(parents=True)
    for name in ("omh", "pyproject.toml", "omh_lib/cli/checkout.py"):
        shutil.copy(ROOT / name, folder / name)
    (folder / "requirements").symlink_to(ROOT / "requirements")
    (folder / "venv.py").write_text(venv)
    (folder / ".venv" / "bin").mkdir(parents=True)
    script(folder / ".venv" / "bin" / "python", "exit 1")
    pretence = "".join(f"platform.{name} = lambda: {value!r}; " for name, value in (LINUX | platform).items())
    code = f"import platform, runpy; {pretence}runpy.run_path('omh', run_name='__main__')"
    done = subprocess.run([sys.executable, "-S", "-c", code], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("omh: ")) == (4, 1), done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("platform", "cause"),
    [
        ({"python_version": "3.15.0rc1"}, "aren't built for CPython 3.15.0rc1"),
        ({"python_implementation": "PyPy"}, "aren't built for PyPy"),
        (mac("15.1", "x86_64"), "macOS 15.1 on x86_64"),
        (mac("13.6.1", "arm64"), "macOS 13.6.1 on arm64"),
        ({"libc_ver": ("", "")}, "Linux without glibc"),
        ({"libc_ver": ("glibc", "2.17")}, "Linux with glibc 2.17"),
        ({"machine": "riscv64"}, "on riscv64"),
    ],
)
def test_an_unsupported_platform_is_named(tmp_path, platform, cause):
    said = launch(tmp_path, "", **platform)
    assert cause in said and "network" not in said


@pytest.mark.parametrize("platform", [{}, mac("14.0", "arm64")])
def test_on_a_supported_one_it_may_be_the_network(tmp_path, platform):
    assert "Check the network" in launch(tmp_path, "", **platform)


def test_a_python_without_venv_is_named(tmp_path):
    assert "python3-venv" in launch(tmp_path, "raise SystemExit(1)")


def test_every_dependency_has_a_floor_that_its_pin_meets():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = (ROOT / "requirements" / "dev.txt").read_text().splitlines()
    pins = dict(line.split()[0].split("==") for line in lines if "==" in line)
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for wanted in map(Requirement, group):
            assert ">=" in str(wanted.specifier) and pins[wanted.name] in wanted.specifier, wanted
