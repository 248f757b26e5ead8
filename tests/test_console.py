import os
import pty
import subprocess
from contextlib import suppress

from harness import BIN, ROOT


def test_a_log_gets_plain_lines(toy):
    out = toy().out
    assert "notes: started\nnotes: PASSED, 5 cases in " in out
    assert "\x1b" not in out and "5 of 5" in out


def test_an_ascii_console_survives_other_text(toy, omh):
    omh.env["PYTHONIOENCODING"] = "ascii"
    result = toy(CRASH="note:0> 日本", TEXT="日本")
    assert "The toy broke on <note:0> \\u65e5\\u672c" in result.out


def test_a_terminal_gets_live_bars(toy, omh):
    ours, theirs = pty.openpty()
    env = {name: value for name, value in omh.env.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    command = [BIN / "omh", "run", "--system", "toy", "--suites", "notes"]
    with subprocess.Popen(command, cwd=omh.cwd, env=env, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        screen = b""
        with suppress(OSError):  # Linux ends a terminal's output with EIO
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert process.returncode == 0
    assert all(part in screen.decode() for part in ("━", "5/5", "PASSED"))
    assert b"notes: started" not in screen


def test_invoke_passes_on_options_and_the_exit_code(toy, omh):
    def invoke(*words):
        command = [BIN / "invoke", "--search-root", ROOT, *words]
        return subprocess.run(command, cwd=omh.cwd, env=omh.env, capture_output=True, text=True)

    assert (
        invoke("run", "--system", "toy", "--suites", "notes", "--config", "BLIND=", "--config", "A=1").returncode == 3
    )
    assert "Wrote results/toy/" in invoke("report", "results/toy/latest").stdout
