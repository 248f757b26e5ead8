"""Runs OmniMem's run_memory_bench.py, unchanged, where its habits can do no harm."""

import os
import re
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, cast

from pydantic import BaseModel, ValidationError

from omh_lib.api import Instance, RunError, Sandbox
from omh_lib.common.excerpts import ending, tail

from ..benchmarks import files
from . import meter, source
from .lines import CALLS_PER_QUESTION, MODES, RUBRICS

PORT = 8766  # the script has no flag for it
_PATIENCE = 120  # call timeouts for one question: an hour, which is beyond the sum of the script's own limits
_LOGIN = re.compile(r"(ANTHROPIC|CLAUDE|XDG)_\w+|USER|LOGNAME|DBUS_SESSION_BUS_ADDRESS", re.ASCII)


class OutOfMoney(RunError):
    pass


class Launchable(Protocol):
    def launcher(self, sandbox: Sandbox, withheld: list[str]) -> Path: ...


class _Plan(BaseModel):
    questions: int
    llm_calls_total: int


class _DryRun(BaseModel):
    plan: _Plan


def flags(limit: int) -> list[str]:
    """The script's flags, all spelt out, so that another pin's defaults change nothing."""
    return [
        *("--version", "v7", "--size", str(limit), "--seed", "7", "--granularity", "turn", "--top-k", "20"),
        *("--modes", ",".join(MODES), "--rubrics", ",".join(RUBRICS), "--no-openai-judge"),
    ]


def check_machine() -> None:
    """Checks for `claude` and a free port. The script would notice neither until it had begun to write."""
    folders = [folder for folder in os.get_exec_path() if Path(folder).is_absolute()]  # it works in another folder
    if not shutil.which("claude", path=os.pathsep.join(folders)):
        raise RunError(
            "s1 answers and judges with Claude Code, and `claude` is not on PATH. "
            "Install it and log in, or set ANTHROPIC_API_KEY for it. --dry-run needs neither."
        )
    with Sandbox() as sandbox:
        _hold_port(sandbox)


def _hold_port(sandbox: Sandbox) -> None:
    try:
        sandbox.port("script", fixed=PORT)
    except RunError as error:
        raise RunError(f"s1 needs port {PORT}, which is fixed in OmniMem's script. {error}") from None


def _login() -> dict[str, str]:
    """What `claude` needs to act as the user."""
    home = Path.home()
    usual = {"HOME": str(home), "XDG_DATA_HOME": str(home / ".local" / "share"), "DISABLE_AUTOUPDATER": "1"}
    return usual | {name: value for name, value in os.environ.items() if _LOGIN.fullmatch(name)}


class Script:
    def __init__(self, instance: Instance, limit: int) -> None:
        source.require_fetched()
        self._sandbox = sandbox = instance.sandbox
        self._poll: Callable[[], int | None] | None = None
        # Its summary goes beside this, and is not kept: it scores failed answers, and names the host.
        self._out = sandbox.folder / "answers.jsonl"
        self._read_bytes = 0
        data = sandbox.folder / "data-set"
        data.mkdir()
        (data / "longmemeval_s_cleaned.json").symlink_to(files.data_file(source.DATA))
        self._argv: list[str | Path] = [source.pinned().program, *flags(limit)]
        self._argv += ["--data-dir", data, "--out", self._out]
        login = _login()
        self._own_env = login | {
            "OMNIMEM_V7_BIN": str(cast(Launchable, instance.system).launcher(sandbox, list(login))),
            "OMNIMEM_BENCH_TMP": str(sandbox.folder / "deleted-before-each-question"),
        }

    def planned_questions(self) -> int:
        """Counts the questions by the script's dry run, which costs nothing."""
        sandbox = self._sandbox
        done = sandbox.run(
            [sys.executable, "-B", *self._argv, "--dry-run"], timeout=20 * sandbox.timeout, secrets=self._own_env
        )
        try:
            plan = _DryRun.model_validate_json(done.stdout).plan
        except ValidationError:
            raise RunError(
                f"The script's dry run gave no plan, and exited with {done.returncode}. "
                f"Check the [{source.Scripts.table}] pin. It said:\n{tail(done.stdout + done.stderr)}"
            ) from None
        if not 0 < plan.llm_calls_total == plan.questions * CALLS_PER_QUESTION:
            raise RunError(
                f"The script plans {plan.llm_calls_total} model calls for {plan.questions} questions, but the estimate "
                f"is for {CALLS_PER_QUESTION} each, so nothing was spent. Check the [{source.Scripts.table}] pin."
            )
        return plan.questions

    def start(self, done: str, allowed_usd: float, least_usd_per_call: float) -> meter.Ledger:
        """Starts the script, which skips the questions whose lines are in `done`. Its servers end with it."""
        _hold_port(self._sandbox)
        self._read_bytes = self._out.write_bytes(done.encode())
        ledger = meter.Ledger(self._sandbox.folder / "costs", least_usd_per_call)
        ledger.path.write_text("")
        metered = [meter.__file__, str(ledger.path), str(allowed_usd), str(least_usd_per_call)]
        argv = [sys.executable, "-B", "-P", "-u", *metered, *self._argv, "--resume"]
        self._poll = self._sandbox.spawn(argv, secrets=self._own_env).poll
        return ledger

    def next_line(self) -> str:
        """Waits for the next whole line of answers."""
        assert self._poll
        patience = _PATIENCE * self._sandbox.timeout
        deadline = time.monotonic() + patience
        with self._out.open("rb") as out:
            while True:
                code = self._poll()  # before the read, so that its last line isn't missed
                out.seek(self._read_bytes)
                if (line := out.readline()).endswith(b"\n"):
                    self._read_bytes += len(line)
                    return line.decode(errors="replace").rstrip()
                if code == meter.OUT_OF_MONEY:
                    raise OutOfMoney("The limit had no room for this question's next call. Resume with --max-cost.")
                if code is not None:
                    raise self._failure(
                        f"The script {ending(code)} before it finished this question. Resume to ask it again."
                    )
                if time.monotonic() > deadline:
                    raise self._failure(
                        f"The script finished no question in {patience:g} s. "
                        "Resume, with a higher OMH_TIMEOUT if it is only slow."
                    )
                time.sleep(0.05)

    def _failure(self, problem: str) -> RunError:
        return RunError(f"{problem}\nEnd of its log and its server's:\n{tail(self._sandbox.log_text(20_000))}")
