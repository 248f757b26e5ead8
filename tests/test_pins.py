"""A file named by OMH_LOCK changes the pins that it names, or is refused."""

import pytest

from omh_lib.api import Request
from omh_lib.errors import UsageError
from omh_lib.running.registry import load_system


@pytest.fixture
def version(tmp_path, monkeypatch):
    def of(system, lock):
        (tmp_path / "pins.lock").write_text(lock)
        monkeypatch.setenv("OMH_LOCK", str(tmp_path / "pins.lock"))
        return load_system(system)(Request()).profile().version

    return of


@pytest.mark.parametrize(("system", "typed"), [("omnimem", "7.0.8"), ("mem0", "1.0.1")])
def test_a_version_works_as_typed(version, system, typed):
    assert version(system, f'[{system}]\nversion = "v{typed}"') == typed


@pytest.mark.parametrize(
    ("lock", "problem"),
    [
        ('[mem0ai]\nversion = "1.0.1"', "table 'mem0ai'. Did you mean 'mem0'"),
        ('[mem0]\nverison = "1.0.1"', "key 'verison'. Did you mean 'version'"),
        ('version = "1.0.1"', "table 'version'"),
        ('[mem0]\nversion = ""', r"pins.lock, table \[mem0\]: version: .*'' is not a version"),
    ],
)
def test_a_slip_never_leaves_the_shipped_version_in_force(version, lock, problem):
    with pytest.raises(UsageError, match=problem):
        version("mem0", lock)
