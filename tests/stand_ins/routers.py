"""Three ways to put something in the place of memory-attention-router's script."""

import contextlib
import io
import json
import shutil
import traceback
from pathlib import Path
from subprocess import CompletedProcess

from .router import memory_router

SCRIPT = Path(memory_router.__file__)


def copy(folder, fault=None):
    """The stand-in's two files, to run as a real process."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(SCRIPT.with_name("schema.sql"), folder)
    (folder / SCRIPT.name).write_text(SCRIPT.read_text().replace("FAULT = None", f"FAULT = {fault!r}"))
    return folder / SCRIPT.name


def call(arguments, env):
    """The stand-in in this process, at a small part of the cost."""
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        try:
            code = memory_router.main(arguments, env)
        except SystemExit as stop:
            code = stop.code
        except Exception:
            traceback.print_exc()
            code = 1
    return CompletedProcess(arguments, code, out.getvalue(), err.getvalue())


def arguments_of(exchange):
    given = exchange["input"]
    as_json = [] if given is None else ["--input-json", given if isinstance(given, str) else json.dumps(given)]
    return [exchange["command"], *exchange["args"], *as_json]


class Replay:
    """Answers with recorded replies in their order, and holds each request against the recorded one."""

    def __init__(self, exchanges, *, check_requests=True):
        self.waiting = list(exchanges)
        self.check_requests = check_requests

    def __call__(self, arguments, env):
        exchange = self.waiting.pop(0)
        if self.check_requests:
            assert arguments[0] == exchange["command"]
            if exchange["input"]:
                # A Router has no keywords, tags or references, and one name for a task and its session.
                unsent = {"keywords", "tags", "source_refs", "session_id"}
                sent, recorded = (
                    {name: value for name, value in fields.items() if name not in unsent}
                    for fields in (json.loads(arguments[2]), exchange["input"])
                )
                assert sent == recorded
            elif arguments[0] != "list":  # whose limit differs
                assert arguments == arguments_of(exchange)
        out = "" if exchange["reply"] is None else json.dumps(exchange["reply"], indent=2)
        return CompletedProcess(arguments, exchange["exit_code"], out, exchange.get("stderr_last_line", ""))
