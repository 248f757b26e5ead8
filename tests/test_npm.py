"""Node environments, made by the real npm from a registry that the tests serve."""

import io
import json
import os
import re
import shutil
import socket
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import script

from omh_lib.errors import RunError, SetupRequired
from omh_lib.instances.install import npm
from omh_lib.instances.install.environments import PackagePin

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not on the PATH")
PIN = PackagePin(package="@toy/store", version="1.0.0")


@pytest.fixture(autouse=True)
def registry(tmp_path, monkeypatch):
    """One package, whose install script leaves a mark. It is all that npm can see."""
    root = tmp_path / "registry"
    (root / "@toy").mkdir(parents=True)
    manifest = {"name": PIN.package, "version": "1.0.0", "bin": {"store": "main.js"}}
    manifest["scripts"] = {"postinstall": f"touch {tmp_path}/script-ran"}
    with tarfile.open(root / "store.tgz", "w:gz") as archive:
        for name, text in {"package.json": json.dumps(manifest), "main.js": "console.log('running')"}.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=root)) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        versions = {"1.0.0": manifest | {"dist": {"tarball": f"{address}/store.tgz"}}}
        (root / PIN.package).write_text(json.dumps({"name": PIN.package, "versions": versions}))
        for name in [name for name in os.environ if name.lower().startswith("npm_config_")]:
            monkeypatch.delenv(name)
        settings = {"registry": address, "cache": tmp_path / "cache", "fetch_retries": 0}
        for name, value in (settings | {"userconfig": tmp_path / "own", "globalconfig": tmp_path / "shared"}).items():
            monkeypatch.setenv(f"npm_config_{name}", str(value))
        monkeypatch.setenv("OMH_DATA", str(tmp_path / "data"))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield root
        server.shutdown()


def fake_npm(tmp_path, monkeypatch, body):
    monkeypatch.setenv("PATH", str(tmp_path))
    script(tmp_path / "npm", body)


def environments(tmp_path):
    return [path for path in (tmp_path / "data" / "systems").iterdir() if path.is_dir()]


def test_an_install_runs_no_script_and_is_trusted_only_with_its_receipt(tmp_path, monkeypatch):
    (tmp_path / "package.json").write_text('{"workspaces": ["data/systems/*"]}')
    (tmp_path / "own").write_text("global=true\npackage-lock=false\nignore-scripts=false")
    made = npm.ensure(PIN)
    assert subprocess.check_output(["node", npm.program(made, PIN)], text=True) == "running\n"
    assert made.build([PIN.package]).details == {"packages": {"@toy/store": "1.0.0"}}
    assert not (tmp_path / "script-ran").exists()
    assert not (tmp_path / "node_modules").exists()

    monkeypatch.setenv("PATH", str(tmp_path))  # no npm from here on
    assert npm.ensure(PIN) == made
    (made.folder / "omh-receipt.json").unlink()
    with pytest.raises(SetupRequired, match="needs npm"):
        npm.ensure(PIN)
    assert environments(tmp_path) == []


@pytest.mark.parametrize("version", ["9.9.9", "1.0", "1.0.0+pr2"])
def test_an_unknown_version_or_a_range_leaves_nothing_behind(tmp_path, version):
    with pytest.raises(RunError, match=f"Can't install @toy/store {re.escape(version)}: the registry has no such"):
        npm.ensure(PIN.model_copy(update={"version": version}))
    assert environments(tmp_path) == []


def test_a_cached_package_is_known_by_its_files_and_made_again_if_its_version_is_another():
    made = npm.ensure(PIN)
    published, program = made.build([]).sha256, npm.program(made, PIN)
    program.write_text("console.log('patched')")
    assert npm.ensure(PIN).build([]).sha256 != published
    program.with_name("package.json").write_text('{"version": "1.0.0+pr2"}')
    assert npm.ensure(PIN).build([]).sha256 == published


def test_no_network_gives_the_remedy_and_not_the_address(monkeypatch):
    with socket.socket() as held:  # bound and not listening, so that nothing else can answer there
        held.bind(("127.0.0.1", 0))
        monkeypatch.setenv("npm_config_registry", f"http://me:hunter2@127.0.0.1:{held.getsockname()[1]}/private-team/")
        with pytest.raises(RunError, match=r"can't be reached.*omh fetch.*ECONNREFUSED") as caught:
            npm.ensure(PIN)
    for private in ("hunter2", "127.0.0.1", "private-team"):
        assert private not in str(caught.value)


def test_another_failure_quotes_npm_without_addresses_and_no_key_reaches_it(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "invented-secret")
    fake_npm(tmp_path, monkeypatch, 'echo "403 at https://npm.invalid/x, key ${ANTHROPIC_API_KEY:-unset}" >&2; exit 1')
    with pytest.raises(RunError, match=r"(?s)the install failed.*403 at <index> key unset"):
        npm.ensure(PIN)
    fake_npm(tmp_path, monkeypatch, "exit 0")
    with pytest.raises(RunError, match="npm installed nothing"):
        npm.ensure(PIN)
    assert environments(tmp_path) == []


def test_releases_are_listed_from_the_users_registry(registry):
    def publish(*versions):
        described = {each: {"name": PIN.package, "version": each} for each in versions}
        package = {"name": PIN.package, "dist-tags": {"latest": versions[-1]}, "versions": described}
        (registry / PIN.package).write_text(json.dumps(package))
        os.utime(registry / PIN.package, (0, 10**9 + 10 * len(versions)))  # the server dates a file to the second
        return npm.releases(PIN.package)

    assert publish("1.0.0") == ["1.0.0"]
    assert publish("1.0.0", "1.1.0") == ["1.0.0", "1.1.0"]
    with pytest.raises(RunError, match="Can't list the releases of @toy/other"):
        npm.releases("@toy/other")


def test_only_the_install_scripts_that_a_pin_names_are_run(tmp_path):
    npm.ensure(PIN.model_copy(update={"scripts": ["another"]}))
    assert not (tmp_path / "script-ran").exists()
    npm.ensure(PIN.model_copy(update={"scripts": [PIN.package]}))
    assert (tmp_path / "script-ran").exists()
