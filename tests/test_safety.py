"""What keeps a run away from the user's own memory server, keys and processes."""

import contextlib
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from harness import eventually, script
from stand_ins import toy_omnimem
from stand_ins.loopback import Loopback, Reply

from omh_lib.api import McpClient
from omh_lib.common.secrets import CREDENTIALS
from omh_lib.errors import RunError, UsageError
from omh_lib.instances import ports
from omh_lib.instances.deadline import call_timeout
from omh_lib.instances.instance import Instance
from omh_lib.instances.sandbox import Sandbox
from omh_lib.instances.system import Request
from omh_systems.omnimem import settings
from omh_systems.omnimem.system import OmniMem

SECRETS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GITHUB_TOKEN", "FORGEJO_TOKEN", "CI_JOB_TOKEN", "MCP_AUTH_TOKEN")


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_no_secret_or_setting_of_the_shell_reaches_a_program_or_the_run_folder(omh):
    seen = omh.cwd / "environments"
    binary = script(omh.cwd / "omnimem", f"env >> {seen}\nexec {toy_omnimem.command()}")
    shell = dict.fromkeys((*SECRETS, "OMNIMEM_DB", "BACKUP_DIR", "RECALL_MIN_SCORE"), "from-the-shell")
    config = ["--config", "RECALL_WEAK_SCORE=0.3", "--config", "COLOUR=0.3"]
    result = omh("run", "--binary", binary, "--suites", "smoke", *config, env=shell)
    assert result.code == 0, result.output
    assert "from-the-shell" not in seen.read_text()
    assert not any(b"from-the-shell" in path.read_bytes() for path in result.run.path.rglob("*") if path.is_file())

    env = dict(line.split("=", 1) for line in seen.read_text().splitlines() if "=" in line)
    for name in ("HOME", "XDG_DATA_HOME", "OMNIMEM_DB", "OMNIMEM_ENV_FILE", "BACKUP_DIR", "FEEDS_CONFIG_PATH"):
        assert Path(env[name]).is_relative_to(omh.scratch.resolve())
    assert int(env["MCP_PORT"]) in ports.PORTS
    assert (env["MCP_HOST"], env["UPDATE_CHECK"], env["HUMAN_APPROVAL"]) == ("127.0.0.1", "false", "agent")
    assert env["RECALL_WEAK_SCORE"] == "0.3"


def test_config_cannot_override_anything_that_the_harness_sets():
    with Sandbox() as sandbox:
        settings.apply(sandbox, {})
        assert Path(sandbox.env["OMNIMEM_ENV_FILE"]).read_text() == ""
        assert Path(sandbox.env["FEEDS_CONFIG_PATH"]).read_text() == "feeds: []\n"
        names = [*sandbox.env, *CREDENTIALS, "OMNIMEM_PROJECT", "VALKEY_HOST", "fastmcp_port", "mcp_host"]
    for name in names:
        with pytest.raises(UsageError) as caught:
            OmniMem(Request(config={name: "x"}))
        assert (caught.value.field, caught.value.item) == ("config", name)


@pytest.mark.parametrize("text", ["0", "-1", "soon", "nan", "1e9"])
def test_a_bad_timeout_is_refused(monkeypatch, text):
    monkeypatch.setenv("OMH_TIMEOUT", text)
    with pytest.raises(UsageError, match="OMH_TIMEOUT"):
        call_timeout()


def test_nothing_survives_sigkill_of_the_harness(omh):
    # Without `exec`, the server and its helper are grandchildren.
    body = f'[ "$1" = serve ] && sleep 600 &\n{toy_omnimem.command("--hangs-in", "remember")}'
    with omh.start("run", "--binary", script(omh.cwd / "omnimem", body), "--suites", "smoke") as harness:
        try:
            eventually(lambda: any("INFO remember" in text for text in logs(omh)))
            family = [child.pid for child in psutil.Process(harness.pid).children(recursive=True)]
        finally:
            harness.kill()
    assert len(family) >= 4  # with the guardian and the script
    eventually(lambda: all(map(is_gone, family)))
    assert omh.leftovers() == []


def logs(omh):
    with contextlib.suppress(FileNotFoundError):  # the folders of short commands come and go
        return [log.read_text() for log in omh.scratch.glob("omh-*/*/server.log")]
    return []


@pytest.mark.parametrize("leaves_group", [False, True])
def test_the_server_behind_a_launcher_gets_to_stop_cleanly(tmp_path, leaves_group):
    (server := tmp_path / "server.py").write_text(
        "import os, signal, subprocess\n"
        f"{'os.setsid()' if leaves_group else ''}\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])\n"
        "print('ready')\n"
        "signal.sigwait([signal.SIGTERM])\n"
        "subprocess.run(['sh', '-c', 'echo flushed'])\n"
    )
    with Sandbox() as sandbox:
        sandbox.spawn([script(tmp_path / "launcher", f"{sys.executable} -u {server}\ntrue")])
        eventually(lambda: "ready" in sandbox.log_text())
        sandbox.stop()
        assert "flushed" in sandbox.log_text()


def test_a_helper_that_cannot_be_inspected_does_not_hide_the_server(tmp_path, monkeypatch):
    inspect = psutil.Process.net_connections

    def guarded(process, kind):
        if process.name() == "sleep":
            raise psutil.AccessDenied(process.pid)
        return inspect(process, kind)

    monkeypatch.setattr(psutil.Process, "net_connections", guarded)
    body = f'[ "$1" = serve ] || exec {toy_omnimem.command()}\n{toy_omnimem.command()} &\nexec sleep 600'
    system = OmniMem(Request(binary=script(tmp_path / "omnimem", body)))
    with Instance(system, system.profile()) as instance:
        instance.start()
        assert instance.memory.count() == 0


def test_the_range_leaves_out_the_ports_of_a_production_memory():
    assert not set(ports.PORTS) & {6399, 8080, 8765, 8766, 8767}


@pytest.fixture
def two_ports(monkeypatch):
    """Narrows the range to ports that no other run on this machine wants."""
    with socket.socket() as first, socket.socket() as second:
        for probe in (first, second):
            probe.bind(("127.0.0.1", 0))
        chosen = [probe.getsockname()[1] for probe in (first, second)]
    monkeypatch.setattr(ports, "PORTS", chosen)
    return chosen


def test_two_harnesses_never_share_a_port_even_before_a_server_listens(two_ports):
    other = f"from omh_lib.instances import ports; ports.PORTS = {two_ports}; a = ports.Lease(); print(a.port); input()"
    with subprocess.Popen([sys.executable, "-uc", other], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as harness:
        theirs = int(harness.stdout.readline())
        with Sandbox() as ours, Sandbox() as third:
            assert [theirs, ours.port()] == two_ports
            with pytest.raises(RunError, match="No free port"):
                third.port()
            harness.kill()
            harness.wait()
            assert third.port() == theirs


def test_a_port_in_use_is_passed_over_and_never_contacted(two_ports):
    with Loopback(lambda request: Reply(b""), two_ports[0]) as stranger, Sandbox() as sandbox:
        assert sandbox.port() == two_ports[1]
    assert stranger.requests == []


def test_a_stranger_who_takes_the_port_first_is_never_contacted(two_ports):
    with Sandbox() as sandbox, Loopback(lambda request: Reply(b""), sandbox.port()) as stranger:
        sandbox.timeout = 0.05
        sandbox.spawn(["sleep", "600"])
        with pytest.raises(RunError, match="has to listen there itself"):
            McpClient.http(sandbox, "/mcp", health="/healthz")
    assert stranger.requests == []
