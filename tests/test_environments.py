"""Environments, made by the real uv from wheels that the tests build."""

import os
import shutil
import socket
import subprocess
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from omh_lib.errors import RunError
from omh_lib.instances.install.environments import PackagePin, ensure, releases
from omh_lib.instances.install.package_index import uv_settings

PIN = PackagePin(package="toy-store", version="1.0", requirements=["toy-helper<2"])


def wheel(index, package, version, says=None, needs=""):
    name = package.replace("-", "_")
    (index / package).mkdir(parents=True, exist_ok=True)
    path, info = index / package / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}/__init__.py", f"print({says or version!r})")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")
    return path


def imported(environment):
    return subprocess.check_output([environment.python, "-I", "-B", "-c", "import toy_store"], text=True).strip()


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    """A folder of wheels is all that uv can see, whatever this machine's settings are."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_")):
            monkeypatch.delenv(name)
    index = tmp_path / "my index"
    for package in ("toy-store", "toy-helper"):
        for version in ("1.0", "2.0"):
            wheel(index, package, version)
    settings = {
        "OMH_DATA": tmp_path / "data",
        "UV_CACHE_DIR": tmp_path / "uv",
        "UV_NO_CONFIG": 1,
        "UV_HTTP_RETRIES": 0,
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": 1,
        "PIP_FIND_LINKS": " ".join((index / name).as_uri() for name in ("toy-store", "toy-helper", "not-there")),
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    return index


@pytest.fixture
def served(index, monkeypatch):
    """The address of the same wheels as a package index, which nothing points at yet."""
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.delenv("PIP_FIND_LINKS")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=index)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def unreachable():
    with socket.socket() as held:  # bound and not listening, so that nothing else can answer there
        held.bind(("127.0.0.1", 0))
        yield f"http://me:hunter2@127.0.0.1:{held.getsockname()[1]}/private-team/simple"


def test_each_version_gets_a_compiled_environment_of_its_own():
    old, new = ensure(PIN), ensure(PIN.model_copy(update={"version": "2.0"}))
    assert (imported(old), imported(new)) == ("1.0", "2.0")
    assert list(old.folder.glob("lib/*/site-packages/toy_store/__pycache__/*.pyc"))
    build = old.build(["toy-helper", "absent"], telemetry="off")
    assert build.details == {"packages": {"toy-helper": "1.0"}, "telemetry": "off"}
    assert build.sha256 != new.build([]).sha256


def test_a_full_cache_needs_no_index_even_after_a_move(index, tmp_path, monkeypatch):
    first = ensure(PIN).build([])
    shutil.rmtree(index)
    shutil.rmtree(tmp_path / "uv")
    monkeypatch.setenv("OMH_DATA", str((tmp_path / "data").rename(tmp_path / "moved")))
    again = ensure(PIN)
    assert imported(again) == "1.0"
    assert again.build([]) == first


def test_a_local_build_is_installed_only_when_it_is_asked_for(index):
    for version in ("1.0+pr2", "3.0+pr2"):
        wheel(index, "toy-store", version)
    assert imported(ensure(PIN)) == "1.0"
    assert imported(ensure(PIN.model_copy(update={"version": "1.0+pr2"}))) == "1.0+pr2"
    assert imported(ensure(PIN.model_copy(update={"version": "2.0.0"}))) == "2.0"
    with pytest.raises(RunError, match="no such version"):
        ensure(PIN.model_copy(update={"version": "3.0"}))


def test_a_cached_environment_with_another_version_is_made_again(index):
    wheel(index, "toy-store", "1.0+pr2")
    right, wrong = ensure(PIN), ensure(PIN.model_copy(update={"version": "1.0+pr2"}))
    shutil.rmtree(right.folder)
    wrong.folder.rename(right.folder)
    assert imported(ensure(PIN)) == "1.0"


def test_an_override_of_the_version_is_refused_and_not_cached(tmp_path, monkeypatch):
    (tmp_path / "overrides.txt").write_text("toy-store==2.0")
    monkeypatch.setenv("UV_OVERRIDE", str(tmp_path / "overrides.txt"))
    with pytest.raises(RunError, match=r"Can't install toy-store 1\.0: uv installed 2\.0 in its place"):
        ensure(PIN)
    assert [path for path in (tmp_path / "data" / "systems").iterdir() if path.is_dir()] == []


def test_the_checksum_follows_the_content_and_nothing_else(index, monkeypatch):
    monkeypatch.setenv("UV_NO_CACHE", "1")

    def checksum(says):
        wheel(index, "toy-store", "1.0", says)
        made = ensure(PIN)
        found = made.build([]).sha256
        shutil.rmtree(made.folder)
        return found

    assert checksum("published") == checksum("published") != checksum("patched")


def test_other_requirements_get_another_environment():
    ensure(PIN)
    assert ensure(PIN.model_copy(update={"requirements": ["toy-helper"]})).packages["toy-helper"] == "2.0"


@pytest.mark.parametrize("damage", ["no receipt", "torn receipt", "no python"])
def test_a_half_made_environment_is_made_again(damage):
    made = ensure(PIN)
    shutil.rmtree(made.folder / "lib")
    receipt = made.folder / "omh-receipt.json"
    if damage == "torn receipt":
        receipt.write_text('{"toy')
    else:
        (receipt if damage == "no receipt" else made.python).unlink()
    assert imported(ensure(PIN)) == "1.0"


def test_those_who_ask_at_once_share_one_install(caplog):
    with caplog.at_level("INFO", "omh"), ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: imported(ensure(PIN)), range(3))) == ["1.0"] * 3
    assert caplog.text.count("Installing toy-store 1.0") == 1


def test_an_unknown_version_leaves_nothing_behind(tmp_path):
    with pytest.raises(RunError, match=r"Can't install toy-store 9\.9: .*no such version"):
        ensure(PIN.model_copy(update={"version": "9.9"}))
    assert [path for path in (tmp_path / "data" / "systems").iterdir() if path.is_dir()] == []


def test_a_failed_install_quotes_uv_and_can_be_tried_again(index, monkeypatch):
    monkeypatch.setenv("UV_NO_CACHE", "1")  # or uv would keep the bad wheel
    with zipfile.ZipFile(wheel(index, "toy-store", "1.0"), "a") as archive:
        archive.writestr("toy_store-1.0.data/nowhere/file", "")
    with pytest.raises(RunError, match=r"(?s)the install failed.*uv said:.*nowhere"):
        ensure(PIN)
    wheel(index, "toy-store", "1.0")
    assert imported(ensure(PIN)) == "1.0"


def test_no_network_gives_the_remedy_and_not_the_address(served, unreachable, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", unreachable)
    with pytest.raises(RunError, match=r"can't be reached.*omh fetch") as caught:
        ensure(PIN)
    for private in ("hunter2", "127.0.0.1", "private-team"):
        assert private not in str(caught.value)


def test_the_index_in_pips_variable_is_used_and_not_recorded(served, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", served)
    environment = ensure(PIN)
    assert imported(environment) == "1.0"
    assert "127.0.0.1" not in repr(environment.build(list(environment.packages)))


def test_uvs_own_variable_wins_over_pips(served, unreachable, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", unreachable)
    monkeypatch.setenv("UV_INDEX_URL", served)
    assert imported(ensure(PIN)) == "1.0"


def test_an_extra_index_does_not_hide_the_main_one(served, tmp_path, monkeypatch):
    path = wheel(tmp_path / "extra", "toy-store", "3.0")
    (path.parent / "index.html").write_text(f'<a href="{path.name}">{path.name}</a>')
    monkeypatch.setenv("PIP_INDEX_URL", served)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", (tmp_path / "extra").as_uri())
    assert [imported(ensure(PIN.model_copy(update={"version": each}))) for each in ("1.0", "3.0")] == ["1.0", "3.0"]


def test_pips_files_are_read_in_pips_order(tmp_path, monkeypatch):
    monkeypatch.delenv("PIP_CONFIG_FILE")
    for variable, text in {
        "XDG_CONFIG_DIRS": "[global]\nindex-url = https://shared.invalid\ntrusted-host =\n a.invalid\n b.invalid",
        "XDG_CONFIG_HOME": "[install]\nindex_url = https://own.invalid/%7Eme\n[global]\nindex-url = https://no.invalid",
    }.items():
        (tmp_path / variable / "pip").mkdir(parents=True)
        (tmp_path / variable / "pip" / "pip.conf").write_text(text)
        monkeypatch.setenv(variable, str(tmp_path / variable))
    env, _ = uv_settings()
    assert (env["UV_DEFAULT_INDEX"], env["UV_INSECURE_HOST"]) == ("https://own.invalid/%7Eme", "a.invalid b.invalid")
    monkeypatch.setenv("PIP_INDEX_URL", "https://variable.invalid")
    assert uv_settings()[0]["UV_DEFAULT_INDEX"] == "https://variable.invalid"


def test_a_broken_pip_file_is_named(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text("no section")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    with pytest.raises(RunError, match=r"pip\.conf is not a valid pip configuration"):
        uv_settings()


def test_no_key_reaches_an_install(monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "HF_TOKEN", "UV_PUBLISH_TOKEN", "FORGEJO_TOKEN"):
        monkeypatch.setenv(name, "invented-secret")
    assert "invented-secret" not in uv_settings()[0].values()


PLUGIN = """
from pathlib import Path
from omh_lib.api import PackagePin, PythonSystem
from omh_systems.yardsticks.in_memory import WordStore

class Toy(PythonSystem):
    name = "toy"
    pin = PackagePin(package="toy-store", version="1.0")
    known_gaps = str(Path(__file__).with_name("gaps.toml"))

    def start(self, sandbox):
        said = sandbox.run([*self.command("python"), "-c", "import toy_store"]).stdout
        assert said.strip() == self.pin.version
        return WordStore()
"""


def test_a_plugin_has_its_own_pin_and_gaps_and_needs_no_model(omh, tmp_path):
    (info := tmp_path / "site" / "toy-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: toy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[omh.systems]\ntoy = toy_system:Toy\n")
    (info.parent / "toy_system.py").write_text(PLUGIN)
    gap = {"suite": "smoke", "check": "never-made", "versions": ">=2", "reason": "It is a toy.", "source": "its README"}
    (gaps := info.parent / "gaps.toml").write_text("[[gap]]\n" + "".join(f'{k} = "{v}"\n' for k, v in gap.items()))
    (lock := tmp_path / "pins.lock").write_text('[toy]\nversion = "2.0"')
    omh.env |= {name: value for name, value in os.environ.items() if name.startswith(("PIP_", "UV_", "OMH_DATA"))}
    omh.env |= {
        "PYTHONPATH": str(info.parent),
        "OMH_LOCK": str(lock),
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": str(tmp_path),
    }

    run = omh("run", "--system", "toy", "--suites", "smoke").run
    details = run.json("manifest.json")["system"]["details"]
    assert (run.statuses, details["packages"], list(details["runtime"])) == (
        {"smoke": "PASSED"},
        {"toy-store": "2.0"},
        ["python"],
    )
    assert omh("run", "--system", "mem0", "--suites", "smoke", "--dry-run").code == 0  # the table is no stranger to it
    gaps.write_text(gaps.read_text().replace("smoke", "smok"))
    assert f"{gaps}: Unknown suite 'smok'" in omh("run", "--system", "toy", "--suites", "smoke").err


def test_releases_are_listed_from_every_source_but_for_yanked_and_unreleased_ones(served, index, tmp_path, monkeypatch):
    marks = {"1.1": "data-yanked", "1.2": 'data-requires-python="&gt;=3.99"'}
    published = ("0.9", "1.0", "1.1", "1.2", "1.3rc1", "1.10", "1.10+pr2", "2.0", "3.0")
    links = [f'<a href="{wheel(index, "toy-store", each).name}" {marks.get(each, "")}>file</a>' for each in published]
    (index / "toy-store" / "index.html").write_text("\n".join(links))
    monkeypatch.setenv("PIP_INDEX_URL", served)
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheel(tmp_path / "own", "toy-store", "1.5").parent))
    assert sorted(releases("toy-store", "1.0", "2.0")) == ["1.0", "1.10", "1.2", "1.5", "2.0"]
    assert releases("toy-store", "4", "5") == []


def test_an_index_that_cannot_be_reached_is_not_one_with_no_releases(served, unreachable, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", unreachable)
    with pytest.raises(RunError, match=r"Can't list the releases of toy-store: .*can't be reached") as caught:
        releases("toy-store", "1.0", "2.0")
    assert "hunter2" not in str(caught.value)


def test_a_package_can_be_installed_without_its_own_pins_and_after_a_warning(index, caplog):
    wheel(index, "toy-store", "1.0", needs="Requires-Dist: toy-helper==2.0\nRequires-Dist: toy-giant\n")
    with pytest.raises(RunError, match="Can't install toy-store"):
        ensure(PIN)
    alone = PIN.model_copy(update={"without_dependencies": True, "warning": "It is large."})
    assert ensure(alone).packages == ensure(alone).packages == {"toy-store": "1.0", "toy-helper": "1.0"}
    assert caplog.messages.count("It is large.") == 1
