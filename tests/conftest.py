import os
import shutil
import zlib
from functools import partial
from pathlib import Path

import pytest
from filelock import FileLock
from harness import ROOT, Omh, RunFolder, omh_here
from playwright.sync_api import sync_playwright

from omh_lib.errors import RunError
from omh_lib.instances.install.model import fetch_model, model_cache
from omh_lib.instances.sandbox import Sandbox
from omh_lib.reports.html.pdf import find_chromium
from omh_lib.run import registry

TOY_PLUGIN = {"PYTHONPATH": str(ROOT / "tests" / "stand_ins" / "plugin")}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Runs of whole suites on the reference server take minutes, which the ordinary test run can't spare."""
    for item in items:
        if {"good_release", "bad_release"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
            item.add_marker(pytest.mark.ci)


@pytest.fixture(scope="session", autouse=True)
def _model():
    """One download for all tests, also for those that give omh an empty cache."""
    fetch_model()
    os.environ["HF_HUB_CACHE"] = str(model_cache())


@pytest.fixture
def omh(tmp_path):
    return Omh(tmp_path)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Like `omh`, but in this process."""
    monkeypatch.chdir(tmp_path)
    return partial(omh_here, capsys)


@pytest.fixture
def sandbox():
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def toy_plugin(omh, monkeypatch):
    """Installs the toy plugin, for `omh` and for `cli`."""
    omh.env |= TOY_PLUGIN
    monkeypatch.syspath_prepend(TOY_PLUGIN["PYTHONPATH"])
    registry._points.cache_clear()
    yield
    registry._points.cache_clear()


@pytest.fixture
def toy(toy_plugin, cli):
    """`toy(*options, KEEP="note:2")` runs the plugin's notes suite in this process, steered by TOY_ variables."""

    def run(*options, **steering):
        env = {f"TOY_{name}": value for name, value in steering.items()}
        return cli("run", "--system", "toy", "--suites", "notes", *options, env=env)

    return run


@pytest.fixture(scope="session")
def samples():
    """Recorded output of other people's programs, which is not part of this repository."""
    if not os.environ.get("OMH_SAMPLES"):
        pytest.skip("OMH_SAMPLES does not name the folder of recorded samples")
    return Path(os.environ["OMH_SAMPLES"]).resolve()


@pytest.fixture(scope="session")
def shared_run(tmp_path_factory):
    """`shared_run(name, *options)` is `omh run` made once for all tests and workers. Copy it to change it."""
    home = tmp_path_factory.getbasetemp()
    home = (home.parent if os.environ.get("PYTEST_XDIST_WORKER") else home) / "shared-runs"
    home.mkdir(exist_ok=True)

    def run(name, *options):
        folder = home / f"{name}-{zlib.crc32(repr(options).encode())}"
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                folder.mkdir()
                # Without a cache of its own, the result would depend on what this machine has fetched.
                Omh(folder)("run", "--name", name, *options, env={"OMH_DATA": home / "data", **TOY_PLUGIN})
        return RunFolder(folder / "results" / name / "latest")

    return run


@pytest.fixture(scope="session")
def toy_run(shared_run):
    return shared_run("toy", "--system", "toy", "--suites", "notes")


@pytest.fixture(scope="session")
def good_release(shared_run):
    return shared_run("reference-7.0.10", "--reference", "7.0.10")


@pytest.fixture(scope="session")
def bad_release(shared_run):
    """Only the suites that 7.0.8's bugs reach, to keep the tests quick."""
    return shared_run("reference-7.0.8", "--reference", "7.0.8", "--suites", "s6,s7,s2")


@pytest.fixture
def original_run(samples, tmp_path):
    """A writable copy of the run that the original harness published."""
    copy = shutil.copytree(samples / "omnimem-7.0.10-run", tmp_path / "original", copy_function=shutil.copyfile)
    copy.chmod(0o755)
    return RunFolder(copy)


@pytest.fixture(scope="session")
def browser():
    try:
        program = find_chromium()
    except RunError as error:
        pytest.skip(str(error))
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as chromium:
        yield chromium
