import logging
import os
import pty
import signal
import subprocess
from contextlib import suppress
from unittest.mock import Mock

from harness import BIN, ROOT
from rich.console import Console

from omh_lib.cli import console, main
from omh_lib.common.text import inert
from omh_lib.errors import RunError

TOY_RUN = ("run", "--system", "toy", "--suites", "notes")


def test_a_log_gets_plain_lines(toy_plugin, omh):
    out = omh(*TOY_RUN).out
    assert "notes: started\nnotes: PASSED, 5 cases in " in out
    assert "\x1b" not in out and "5 of 5" in out


def test_an_ascii_console_survives_other_text(toy_plugin, omh):
    omh.env["PYTHONIOENCODING"] = "ascii"
    result = omh(*TOY_RUN, env={"TOY_CRASH": "note:0> 日本", "TOY_TEXT": "日本"})
    assert "The toy broke on <note:0> \\u65e5\\u672c" in result.out


def test_a_terminal_gets_live_bars(toy_plugin, omh):
    ours, theirs = pty.openpty()
    env = {name: value for name, value in omh.env.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    command = [BIN / "omh", *TOY_RUN]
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


def test_invoke_passes_on_options_and_the_exit_code(toy_plugin, omh):
    def invoke(*words):
        command = [BIN / "invoke", "--search-root", ROOT, *words]
        return subprocess.run(command, cwd=omh.cwd, env=omh.env, capture_output=True, text=True)

    assert invoke(*TOY_RUN, "--config", "BLIND=", "--config", "A=1").returncode == 3
    assert "Wrote results/toy/" in invoke("report", "results/toy/latest").stdout


COMMANDS = "a\n::error::b\n \t::add-mask::c\r::stop-commands::d\u2028\u200b::error::e ##[error]f ##vso[task.complete]"


def obeyed(output):
    lines = [line.lstrip().lstrip("\u200b") for line in output.splitlines()]
    return [line for line in lines if line.startswith("::") or "##[" in line or "##vso[" in line]


def test_a_servers_text_gives_no_ci_runner_an_order(toy):
    output = toy(CRASH="note:0>", TEXT=COMMANDS).output
    assert ":\\:error::b" in output and obeyed(output) == []


def test_no_way_of_printing_gives_a_ci_runner_an_order(capsys, monkeypatch):
    monkeypatch.setattr(console, "console", Console(width=20))
    console.say(COMMANDS)
    console.say_status("ERROR", COMMANDS)
    console.table([COMMANDS], [[COMMANDS], *([f"{'x' * length} ::error::folded"] for length in range(20))])
    for error in (RunError(COMMANDS), ValueError(COMMANDS)):
        monkeypatch.setattr(main, "_dispatch", Mock(side_effect=error))
        monkeypatch.setattr(signal, "signal", Mock())
        assert main.main([]) == 4
    console._Handler().handle(logging.makeLogRecord({"msg": COMMANDS, "levelno": logging.INFO}))
    output = "".join(capsys.readouterr())
    assert output.count("##vso\\[") >= 5 and obeyed(output) == []


def test_ordinary_text_is_printed_as_it_is():
    ordinary = "## Heading [1]\nlistening on [::1]:80, in std::io\n: ok"
    assert inert(ordinary) == ordinary
    assert inert(inert(COMMANDS)) == inert(COMMANDS)
