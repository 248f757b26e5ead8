"""Fetching a release from a loopback mirror, and taking a binary of the user's."""

import tarfile

import pytest
from harness import script
from stand_ins import toy_omnimem
from stand_ins.loopback import Loopback, Reply, closed_port
from stand_ins.mirror import Mirror, member, tarball

from omh_lib.errors import RunError, UsageError
from omh_lib.instances.system import Request
from omh_systems.omnimem import release
from omh_systems.omnimem.system import OmniMem

OLD_GLIBC = """
for needed in 2.34 2.38 2.9; do
    echo "omnimem: /lib/libc.so.6: version \\`GLIBC_$needed' not found (required by omnimem)" >&2
done
exit 1
"""


def printing(version):
    return f"echo omnimem {version}"


@pytest.fixture(autouse=True)
def mirror(omh, monkeypatch):
    """Every test here, in this process or another, has the mirror and an empty cache."""
    with Mirror() as mirror:
        for name, value in {"OMH_RELEASE_URL": mirror.url, "OMH_DATA": omh.cwd / "data", "HF_HUB_OFFLINE": 1}.items():
            monkeypatch.setenv(name, str(value))
            omh.env[name] = str(value)
        yield mirror


def smoke(run, *options, env=None):
    return run("run", "--suites", "smoke", *options, env=env)


def install(version="7.0.8"):
    return OmniMem(Request(version)).install()


def cached(omh):
    return sorted(path.name for path in omh.cwd.glob("data/releases/*/*"))


def test_a_release_is_downloaded_checked_and_run(omh, mirror):
    path = mirror.publish("7.0.8")
    result = smoke(omh, "--omnimem", "v7.0.8")
    assert result.code == 0, result.output
    assert [request.path for request in mirror.requests] == [f"{path}.sha256", path]
    assert mirror.files[f"{path}.sha256"].decode().split()[0] in result.run.text("manifest.json")
    assert cached(omh) == ["omnimem", "receipt.json"]


def test_a_fetched_release_runs_with_no_network_and_a_newer_one_gets_a_note(cli, mirror):
    mirror.publish("7.2.0", layout="macos", program=f"exec {toy_omnimem.command('--reports', '7.2.0')}")
    assert cli("fetch", "--omnimem", "7.2.0").code == 0
    with closed_port() as nowhere:
        result = smoke(cli, "--omnimem", "7.2.0", env={"OMH_RELEASE_URL": nowhere})
    assert result.code == 0, result.output
    assert "7.2.0 is newer than 7.1.7" in result.run.text("report.md")


def test_a_failed_download_leaves_an_error_run_with_its_reports(omh, cli, mirror):
    mirror.files[mirror.publish("7.0.8")] += b"tampered"
    result = smoke(cli, "--omnimem", "7.0.8")
    assert result.code == 4
    assert result.output.count("Wrong checksum") == 1
    assert result.run.statuses == {"smoke": "ERROR"}
    assert all("Wrong checksum" in result.run.text(name) for name in ("report.md", "junit.xml"))
    assert cached(omh) == []


def test_an_unknown_version():
    with pytest.raises(RunError, match=r"OmniMem 7\.0\.11 has no release"):
        install("7.0.11")


def test_6x_is_not_looked_for_among_the_releases(mirror):
    with pytest.raises(UsageError, match="launcher script"):
        install("6.6.0")
    assert mirror.requests == []


def test_no_network(monkeypatch):
    with closed_port() as nowhere:
        monkeypatch.setenv("OMH_RELEASE_URL", nowhere)
        with pytest.raises(RunError, match=r"Can't download .*Check the network"):
            install()


def test_a_missing_certificate_file_is_not_blamed_on_the_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(RunError, match="Check SSL_CERT_FILE"):
        install()


def test_a_login_page_in_place_of_the_checksum(mirror):
    mirror.files[f"{mirror.publish('7.0.8')}.sha256"] = b"<html>Sign in</html>"
    with pytest.raises(RunError, match="holds no checksum"):
        install()


def test_a_small_download_that_breaks_off_leaves_nothing(omh, mirror):
    path, whole = mirror.publish("7.0.8"), mirror.answer
    cut = Reply(mirror.files[path][:50], 200, {"Content-Length": len(mirror.files[path])})
    mirror.answer = lambda request: cut if request.path == path else whole(request)
    with pytest.raises(RunError, match="Can't download"):
        install()
    assert cached(omh) == []


def test_a_host_may_redirect_and_call_the_tarball_gzip_encoded(mirror):
    path, plain = mirror.publish("7.0.8", program=printing("7.0.8")), mirror.answer
    moves = {
        path: Reply(b"", 302, {"Location": "/attachment"}),
        "/attachment": Reply(mirror.files[path], 200, {"Content-Encoding": "gzip"}),
    }
    mirror.answer = lambda request: moves.get(request.path) or plain(request)
    assert install().details["reported_version"] == "7.0.8"


def test_a_loopback_mirror_is_reached_without_the_proxy_and_its_login_is_not_kept(mirror, monkeypatch):
    mirror.publish("7.0.8", program=printing("7.0.8"))
    monkeypatch.setenv("OMH_RELEASE_URL", mirror.url.replace("//", "//ci:hunter2@"))
    with Loopback(lambda request: Reply(b"", 502)) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        build = install()
    assert proxy.requests == []
    assert "hunter2" not in build.details["url"]
    assert build == install()


def test_a_release_that_reports_another_version_is_not_kept(omh, mirror):
    mirror.publish("7.0.8", program=printing("7.0.9"))
    with pytest.raises(RunError, match=r"reports version 7\.0\.9, not 7\.0\.8"):
        install()
    assert cached(omh) == []


@pytest.mark.parametrize(("name", "damage"), [("omnimem", "cut off"), ("receipt.json", "[]"), ("receipt.json", "")])
def test_a_damaged_cache_is_fetched_again(mirror, name, damage):
    mirror.publish("7.0.8", program=printing("7.0.8"))
    release.fetch("7.0.8").binary.with_name(name).write_text(damage)
    assert install().details["reported_version"] == "7.0.8"
    assert len(mirror.requests) == 4


def test_a_full_cache_needs_no_lock_file_and_no_file_modes(omh, mirror):
    mirror.publish("7.0.8", program=printing("7.0.8"))
    binary = release.fetch("7.0.8").binary
    binary.chmod(0o644)
    lock = binary.parent.with_name(f"{binary.parent.name}.lock")
    lock.unlink(missing_ok=True)
    lock.mkdir()  # stands for a read-only cache, which root could write to anyway
    assert install().details["reported_version"] == "7.0.8"
    assert len(mirror.requests) == 2


@pytest.mark.parametrize(
    ("extra", "problem"),
    [
        (member("../escaped"), "points outside"),
        (member("/escaped"), "points outside"),
        (member("link", kind=tarfile.SYMTYPE, target="LICENSE"), "is a link"),
        (member("link", kind=tarfile.LNKTYPE, target="LICENSE"), "is a link"),
        (member("second/omnimem"), "2 files named omnimem"),
    ],
)
def test_a_suspect_archive_is_refused(omh, mirror, extra, problem):
    mirror.publish("7.0.8", extra=[extra])
    with pytest.raises(RunError, match=f"Refusing .*{problem}"):
        install()
    assert cached(omh) == []


@pytest.mark.parametrize(
    "content",
    [b"no tarball", tarball([member("LICENSE")]), tarball([member("omnimem", "x")])[:40]],
    ids=["not an archive", "no program", "cut short"],
)
def test_an_archive_without_a_whole_program_is_refused(omh, mirror, content):
    mirror.upload("7.0.8", content)
    with pytest.raises(RunError, match="Refusing"):
        install()
    assert cached(omh) == []


@pytest.mark.parametrize(
    ("system", "machine", "suffix"),
    [("Linux", "x86_64", "linux-amd64"), ("Linux", "aarch64", "linux-arm64"), ("Darwin", "arm64", "macos-arm64")],
)
def test_asset_names(monkeypatch, system, machine, suffix):
    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setattr("platform.machine", lambda: machine)
    assert release.asset_name("7.0.10") == f"omnimem-7.0.10-{suffix}.tar.gz"


def test_a_platform_without_a_release(monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "riscv64")
    with pytest.raises(RunError, match="Build it and pass --binary"):
        install()


def test_too_old_a_glibc_names_the_newest_one_needed(mirror, tmp_path):
    mirror.publish("7.0.8", program=OLD_GLIBC)
    with pytest.raises(RunError, match=r"needs glibc 2\.38 or newer"):
        install()
    with pytest.raises(UsageError, match=r"needs glibc 2\.38 or newer"):
        OmniMem(Request(binary=script(tmp_path / "omnimem", OLD_GLIBC))).profile()


def test_a_model_that_cannot_be_loaded(mirror):
    mirror.publish("7.0.8", program=f'[ "$1" = embed ] && echo "no snapshot" >&2 && exit 1; {printing("7.0.8")}')
    with pytest.raises(RunError, match=r"could not load its embedding model[\s\S]*no snapshot"):
        install()


@pytest.mark.parametrize(
    ("content", "mode", "problem"),
    [(None, 0, "no such file"), (b"#!/bin/sh\n", 0o644, "chmod"), (b"#!/no/such/loader\n", 0o755, "can't be run")],
)
def test_a_binary_that_cannot_be_run(tmp_path, content, mode, problem):
    binary = tmp_path / "omnimem"
    if content:
        binary.write_bytes(content)
        binary.chmod(mode)
    with pytest.raises(UsageError, match=problem):
        OmniMem(Request(binary=binary)).profile()


def test_a_binary_for_another_platform_is_bad_input_and_nothing_is_written(cli, tmp_path):
    (binary := tmp_path / "omnimem").write_bytes(b"\x7fELF\x02\x01\x01" + bytes(200))
    binary.chmod(0o755)
    result = smoke(cli, "--binary", "omnimem")
    assert result.code == 2
    assert result.err.count("\n") == 1
    assert "Use a build for this platform" in result.err
    assert not (tmp_path / "results").exists()


def test_a_binarys_version_is_the_one_it_prints_and_has_to_be_the_one_asked_for(tmp_path):
    binary = script(tmp_path / "omnimem", "echo 'omnimem 7.1.1-dev'; echo 'commit abc123'")
    assert OmniMem(Request(binary=binary)).profile().version == "7.1.1-dev"
    with pytest.raises(RunError, match=r"reports version 7\.1\.1-dev, not 7\.0\.8"):
        OmniMem(Request("7.0.8", binary)).profile()
