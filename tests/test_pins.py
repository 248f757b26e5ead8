"""A file named by OMH_LOCK changes the pins that it names, or is refused."""

import pytest

from omh_lib.api import Request
from omh_lib.errors import UsageError
from omh_lib.run.gap_files import read_gaps
from omh_lib.run.registry import load_system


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
        ('[reference]\nversion = "7.0.8"', "table 'reference'"),
        ('version = "1.0.1"', "table 'version'"),
        ('[mem0]\nversion = ""', r"pins.lock, table \[mem0\]: version: .*'' is not a version"),
    ],
)
def test_a_slip_never_leaves_the_shipped_version_in_force(version, lock, problem):
    with pytest.raises(UsageError, match=problem):
        version("mem0", lock)


@pytest.mark.parametrize(
    ("lock", "problem"),
    [
        (".".join(["a"] * 30_000) + " = 1", "more than 32 dotted parts"),
        ("[" + " . ".join(["'a.'", '"\\""'] * 15_000) + "]", "more than 32 dotted parts"),
        ("[mem0]\nversion = " + "9" * 5_000, "thousands of digits"),
        ("[mem0]\nversion = 0x" + "f" * 5_000, "thousands of digits"),
        (f'[mem0]\nversion = "1.0.{"9" * 5_000}"', r"table \[mem0\]: version"),
        ("a = " + "[" * 30_000, "nested too deeply"),
        ("#" * 2**21, "larger than 1 MiB"),
        ("[mem0]\n" + "\0".join('version = "1.0.1"'), "Save it as UTF-8"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_that_would_overwhelm_the_parser_is_refused(version, lock, problem):
    with pytest.raises(UsageError, match=f"pins.lock.*{problem}"):
        version("mem0", lock)


def test_a_known_gap_s_endless_version_is_refused_as_it_is_read(tmp_path):
    keys = {"suite": "s6", "check": "a", "versions": f"<{'9' * 5_000}", "reason": "b", "source": "c"}
    (path := tmp_path / "gaps.toml").write_text("[[gap]]\n" + "".join(f'{k} = "{v}"\n' for k, v in keys.items()))
    with pytest.raises(UsageError, match=r"gap\.0\.versions"):
        read_gaps(path)
