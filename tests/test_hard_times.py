"""A full disk, a folder that can't be written, a second harness, a proxy, and paths as people name them."""

import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from harness import BIN, RunFolder, script
from stand_ins import toy_omnimem

from omh_lib.artifacts.locations import runs_of
from omh_lib.artifacts.reader import read_manifest
from omh_lib.artifacts.writer import RunWriter
from omh_lib.common.files import read_toml
from omh_lib.errors import UsageError

TOY = "--system toy --suites notes"


@pytest.fixture
def mounted(toy_plugin, omh, tmp_path):
    """Runs shell commands where results/ is a file system that no other process sees."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("this user can't make a private mount")
    (tmp_path / "results").mkdir()

    def run(options, commands):
        line = f"PATH={shlex.quote(str(BIN))}:$PATH; mount -t tmpfs -o {options} none results || exit 77; {commands}"
        done = subprocess.run(
            ["unshare", "-rm", "sh", "-c", line], cwd=tmp_path, env=omh.env, capture_output=True, text=True
        )
        if done.returncode == 77:
            pytest.skip("this user can't mount a tmpfs")
        assert "Traceback" not in done.stderr and omh.leftovers() == []
        return done

    return run


def test_a_full_disk_loses_nothing_and_the_run_resumes(mounted, omh, tmp_path):
    omh.env["TOY_CASES"] = "300"
    again = (
        "mount -o remount,size=20m results; omh run --resume toy; omh validate toy && cp -rL results/toy/latest kept"
    )
    done = mounted("size=48k", f"omh run {TOY}; echo code $?; {again}")
    assert "code 4" in done.stdout and "No space left" in done.stderr and "--resume" in done.stderr
    assert [each["case_id"] for each in RunFolder(tmp_path / "kept").records("notes")] == [
        f"note:{n}" for n in range(300)
    ]


def test_a_read_only_results_folder_is_refused(mounted):
    done = mounted("ro", f"omh run {TOY}")
    assert done.returncode == 2 and "Read-only file system" in done.stderr and "--results" in done.stderr


def test_two_harnesses_at_once_share_a_results_folder_and_no_proxy_is_used(omh, tmp_path):
    (home := tmp_path / "mes données").mkdir()
    binary = script(home / "omni mém", f"exec {toy_omnimem.command()}")
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        env = dict.fromkeys(("HTTP_PROXY", "http_proxy", "ALL_PROXY"), address) | {"NO_PROXY": "", "no_proxy": ""}
        options = ("--binary", binary, "--suites", "smoke", "--name", "été", "--results", home / "ré sultats")
        harnesses = [omh.start("run", *options, env=env) for _ in range(2)]
        outputs = [each.communicate() for each in harnesses]
        assert [each.returncode for each in harnesses] == [0, 0], outputs
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    runs = runs_of(home / "ré sultats" / "été")
    assert [RunFolder(each).statuses for each in runs] == [{"smoke": "PASSED"}] * 2
    assert (runs[0].parents[1] / "latest").resolve() == runs[1].resolve() and omh.leftovers() == []


def test_two_runs_that_begin_in_one_second_each_get_a_folder(toy_run, tmp_path):
    manifest, folders = read_manifest(toy_run.path), []
    for _ in range(2):
        with RunWriter.create(tmp_path, manifest) as writer:
            folders.append(writer.folder)
    assert runs_of(tmp_path / manifest.name) == folders


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"#" * (2**24 + 1), "larger than 1 MiB"), (b"a = " + b"[" * 5000, "nested too deeply")],
    ids=["size", "nesting"],
)
def test_a_settings_file_past_the_limits_is_refused(tmp_path, content, message):
    (path := tmp_path / "big.toml").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        read_toml(path)


def test_an_endless_settings_file_is_refused():
    with pytest.raises(UsageError, match="larger than 1 MiB"):
        read_toml(Path("/dev/zero"))


def test_an_endless_record_is_refused(toy_run, omh, tmp_path):
    run = shutil.copytree(toy_run.path, tmp_path / "run")
    (run / "notes.jsonl").unlink()
    (run / "notes.jsonl").symlink_to("/dev/zero")
    result = omh("validate", run)
    assert result.code == 2 and "notes.jsonl, line 1: it is longer than 64 MB" in result.err
