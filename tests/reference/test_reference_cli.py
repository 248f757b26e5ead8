"""The subcommands that need no server."""

import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from reference_process import Reference


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    reference = Reference(tmp_path_factory.mktemp("cli"))
    dead_end = {"content": "A trial.", "project": "kiln", "abandoned_approaches": '[{"name": "kiln-rs"}]'}
    file = reference.backup_file({"mem:episodic:a": dead_end, "other:key": {"a": "b"}})
    counts = json.loads(reference.run("import", "--create", "--no-embed", file).stdout)
    assert (counts["memories"], counts["skipped_invalid"], counts["not_embedded"]) == (1, 1, 1)
    return reference


def test_version(cli):
    assert cli.run("--version").stdout == "omnimem 7.1.7+reference\n"
    assert cli.run("--reference", "7.1.1-dev", "--version").stdout == "omnimem 7.1.1-dev+reference\n"


@pytest.mark.parametrize(
    ("option", "value", "advice"),
    [
        ("--reference", "7.0.2", "7.0.3"),
        ("--reference", "8.0.0", "7.x"),
        ("--fault", "hook-silnt", "hook-silent"),
    ],
)
def test_a_bad_release_or_fault_is_one_line(cli, option, value, advice):
    done = cli.run(option, value, "--version")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert advice in done.stderr


def test_the_catalogue(cli):
    faults = {fault["name"]: fault for fault in json.loads(cli.run("faults", "--json").stdout)}
    assert all(fault["description"] and fault["source"] for fault in faults.values())
    assert (faults["low-weak-band"]["last_in"], faults["hook-silent"]["last_in"]) == ("7.0.8", None)


def test_the_hook_denies_a_write_in_the_same_project(cli):
    decision = json.loads(cli.hook("cargo add kiln_rs", "kiln"))["hookSpecificOutput"]
    assert decision["permissionDecision"] == "deny"
    assert "\n- Abandoned approach: kiln-rs" in decision["permissionDecisionReason"]
    assert cli.hook("pip install kiln-rs", "kiln") == cli.hook("cargo add kiln-rs", "other") == ""


def test_a_release_has_its_faults_until_they_were_fixed(cli):
    assert cli.hook("cargo add kiln-rs", "other", "--reference", "7.0.5")
    assert not cli.hook("cargo add kiln-rs", "other", "--reference", "7.0.6")


def test_a_missing_database_fails_everything_but_the_hook(cli, tmp_path):
    hook, stats = (cli.run(name, "--db", tmp_path / "none.db") for name in ("hook", "stats"))
    assert (hook.returncode, hook.stdout, stats.returncode) == (0, "", 1)
    assert hook.stderr.startswith("omnimem hook: ")


def test_another_programs_database_is_left_alone(cli, tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE precious (x)")
    before = (tmp_path / "other.db").read_bytes()
    assert cli.run("--db", tmp_path / "other.db", "import", "--create", cli.backup_file({})).returncode == 1
    assert (tmp_path / "other.db").read_bytes() == before


def test_export_is_light_and_never_overwrites(cli, tmp_path):
    imports = cli.run("export", tmp_path / "out.json", PYTHONPROFILEIMPORTTIME="1").stderr.split()
    assert "sqlite3" in imports
    assert not {"numpy", "mcp", "onnxruntime", "pydantic", "httpx"} & set(imports)
    assert json.loads((tmp_path / "out.json").read_text())["data"]["mem:episodic:a"]["licence"] == "own"
    assert cli.run("export", tmp_path / "out.json").returncode == 1


def test_the_settings_file_yields_to_real_variables(cli, tmp_path):
    file = tmp_path / "omnimem.env"
    assert cli.run("stats", OMNIMEM_ENV_FILE=str(file)).returncode == 1
    file.write_text('OMNIMEM_DB=none.db\nRECALL_MIN_SCORE="lots"\nDEPRIORITISED_WEIGHT=3\n')
    done = cli.run("stats", OMNIMEM_ENV_FILE=str(file))
    assert done.stdout.splitlines()[1].split() == ["episodic", "1", "0"]
    assert "using 0.15" in done.stderr
    assert "using 1.0" in done.stderr


def test_a_download_with_the_wrong_checksum_is_not_kept(cli, tmp_path):
    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"not the model")

    with HTTPServer(("127.0.0.1", 0), Mirror) as mirror:
        threading.Thread(target=mirror.handle_request, daemon=True).start()
        endpoint = f"http://127.0.0.1:{mirror.server_port}"
        done = cli.run("embed", "hello", HF_HUB_CACHE=str(tmp_path), HF_ENDPOINT=endpoint)
    assert (done.returncode, "sha256" in done.stderr) == (1, True)
    assert [file for file in tmp_path.rglob("*") if file.is_file() and file.suffix != ".lock"] == []
