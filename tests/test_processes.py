"""No descendant outlives omh, a program's output is bounded, and CPU time is counted."""

import contextlib
import os
import signal
import subprocess
import sys

import psutil
import pytest
from harness import eventually, script
from stand_ins import toy_omnimem

from omh_lib.errors import Indeterminate, RunError
from omh_lib.instances import processes

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs setsid, timeout, and orphans that are adopted")

# Each of these starts `$1`, which is to say its pid, and leaves the launcher's process group.
ESCAPES = {
    "timeout": 'timeout 600 "$1"; true',
    "setsid": 'setsid "$1" & wait',
    "daemon": '(setsid "$1" &)',
    "same session, no environment": '(env -i timeout 600 "$1" &)',
    "daemon, no environment": '(env -i setsid "$1" &)',
}
BURN = "import time\nwhile time.process_time() < 0.1: pass\nprint('burnt', flush=True)\n"


def is_gone(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def said_pids(file, count):
    eventually(lambda: file.exists() and file.read_text().count("\n") >= count)
    return [psutil.Process(int(pid)) for pid in file.read_text().split()]


@linux_only
@pytest.mark.parametrize("grace", [0, 60])
@pytest.mark.parametrize(
    ("escape", "adopt"), [*((name, True) for name in ESCAPES), *((name, False) for name in list(ESCAPES)[:-1])]
)
def test_a_stop_reaches_every_descendant_and_no_one_else(tmp_path, supervisors, escape, adopt, grace):
    body = f"trap 'echo > {tmp_path}/asked; kill -9 $!; exit' TERM\nsleep 600 &\necho $$ > {tmp_path}/pid\nwait"
    argv = ["sh", "-c", ESCAPES[escape], "sh", script(tmp_path / "server", body)]
    supervisor = supervisors[adopt]
    launcher = supervisor.spawn(argv, os.environ, tmp_path, subprocess.PIPE, subprocess.PIPE)
    bystander = supervisor.spawn(["sleep", "600"], os.environ, tmp_path, subprocess.PIPE, subprocess.PIPE)
    [server] = said_pids(tmp_path / "pid", 1)
    family = [server, *server.children()]
    supervisor.end(launcher, grace)
    assert all(map(is_gone, family))
    assert (tmp_path / "asked").exists() is bool(grace)
    assert not is_gone(psutil.Process(bystander.pid))
    supervisor.end(bystander)


@pytest.fixture(scope="module")
def supervisors():
    """By whether it adopts orphans. The one that doesn't works as on macOS."""
    return {True: processes.supervisor, False: processes._Supervisor(adopt=False)}


@linux_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_descendant_outlives_a_signal_to_omh(omh, number):
    pids = omh.cwd / "pids"
    helper = script(omh.cwd / "helper", f"trap '' TERM INT HUP\necho $$ >> {pids}\nexec sleep 600")
    escapes = "".join(f"sh -c '{escape}' sh {helper} &\n" for escape in ESCAPES.values())
    body = f'if [ "$1" = serve ]; then\n{escapes}fi\ntimeout 600 {toy_omnimem.command("--hangs-in", "remember")}'
    with omh.start("run", "--binary", script(omh.cwd / "omnimem", body), "--suites", "smoke") as harness:
        try:
            family = said_pids(pids, len(ESCAPES)) + psutil.Process(harness.pid).children(recursive=True)
        finally:
            harness.send_signal(number)
        harness.communicate()
    if number == signal.SIGKILL:
        eventually(lambda: all(map(is_gone, family)))
    assert all(map(is_gone, family))
    assert omh.leftovers() == []


@linux_only
def test_a_daemon_that_a_subcommand_leaves_is_neither_waited_for_nor_spared(sandbox):
    done = sandbox.run(["sh", "-c", "env -i setsid sleep 600 & echo $!"], timeout=600)
    assert not psutil.pid_exists(int(done.stdout))


def test_a_subcommand_gets_its_input_and_gives_its_output_and_code(sandbox):
    text = "é\n" * 200_000
    done = sandbox.run(["sh", "-c", "cat; echo oh >&2; exit 3"], stdin=text)
    assert (done.stdout == text, done.stderr, done.returncode) == (True, "oh\n", 3)
    assert sandbox.run(["true"], stdin=text).returncode == 0
    assert sandbox.run(["sh", "-c", "kill -TERM $$"]).returncode == -signal.SIGTERM
    assert sandbox.run(["no-such-program"]).returncode == 127
    with pytest.raises(FileNotFoundError):
        processes.run_program(["true"], {}, sandbox.folder / "missing", 60)


@pytest.mark.parametrize("body", ["sleep 600", "exec >&- 2>&-; sleep 600", "while echo more; do sleep 0.01; done"])
def test_a_subcommand_that_does_not_end_times_out(sandbox, body):
    with pytest.raises(Indeterminate, match=r"did not finish in 0.1 s"):
        sandbox.run(["sh", "-c", body], stdin="x" * 2**20, timeout=0.1)
    assert [call.reply for call in sandbox.trace.calls] == ["(did not finish)"]


@pytest.mark.parametrize("body", ["yes", "yes >&2"])
def test_a_subcommand_that_prints_without_end_is_stopped(sandbox, body):
    with pytest.raises(RunError, match="printed more than 64 MB") as caught:
        sandbox.run(["sh", "-c", body])
    assert len(str(caught.value)) < 500


@linux_only
def test_cpu_time_counts_daemons_ended_children_and_subcommands_once_each(sandbox):
    python = f"{sys.executable} -I -S -c"
    readings = [sandbox.cpu_seconds()]
    sandbox.spawn(["sh", "-c", f'{python} "$0"; (setsid {python} "$0time.sleep(600)" &); sleep 600', BURN])
    eventually(lambda: readings.append(sandbox.cpu_seconds()) or sandbox.log_text().count("burnt") == 2)
    readings.append(running := sandbox.cpu_seconds())
    sandbox.run([*python.split(), BURN])
    readings.append(after_subcommand := sandbox.cpu_seconds())
    sandbox.stop(kill=True)
    readings.append(ended := sandbox.cpu_seconds())
    assert readings[0] == 0 and readings == sorted(readings)
    assert running >= 0.18  # a child that was waited for is counted in whole ticks
    assert after_subcommand >= running + 0.1
    assert 0.3 <= ended < 0.45
