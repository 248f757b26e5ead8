"""The folder, environment, port and processes of one instance."""

import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from ..common.text import encodable
from ..errors import Indeterminate, RunError
from . import ports
from .cancel import current_token
from .deadline import call_timeout as call_timeout
from .install.model import model_cache
from .processes import Process, ending, run_program, supervisor
from .trace import Trace, clip, tail

_INHERITED = re.compile(
    r"PATH|LD_LIBRARY_PATH|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS"
    r"|(?i:(https?|all|no)_proxy)|HF_.*"
)
_QUIET = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "NO_COLOR": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}
_STOP_SECONDS = 15


def download_environment() -> dict[str, str]:
    """Nothing from the user's shell but what finding programs and downloading need."""
    env = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    unproxied = ",".join(filter(None, [env.get("NO_PROXY") or env.get("no_proxy"), "127.0.0.1,localhost"]))
    return env | _QUIET | {"LANG": "C.UTF-8", "NO_PROXY": unproxied, "no_proxy": unproxied}


class Sandbox:
    """Everything in it is ended and removed by `close`, or by the guardian if the harness dies."""

    def __init__(self, trace: Trace | None = None) -> None:
        self.trace = trace or Trace()
        self.timeout = call_timeout()
        self.token = current_token()  # kept, since a case may call from threads of its own
        self.folder = supervisor.scratch_folder()
        self.data = self.folder / "data"
        self.log = self.folder / "server.log"
        home, temporary = self.folder / "home", self.folder / "tmp"
        for folder in (self.data, home, temporary):
            folder.mkdir()
        self.log.touch()
        self.env = download_environment() | {
            "HOME": str(home),
            "XDG_DATA_HOME": str(home / ".local" / "share"),
            "TMPDIR": str(temporary),
            "HF_HUB_CACHE": str(model_cache()),
        }
        self._lease: ports.Lease | None = None
        self._servers: list[Process] = []
        self._started: list[Process] = []  # also subcommands and earlier servers
        self._at_stop: list[Callable[[], None]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def port(self) -> int:
        self._lease = self._lease or ports.Lease()
        return self._lease.port

    def spawn(
        self, argv: Sequence[str | Path], *, stdio: bool = False, secrets: Mapping[str, str] | None = None
    ) -> Process:
        """Starts a server, which alone gets the `secrets`. With `stdio` its output is a pipe; the rest is logged."""
        env = {**self.env, **(secrets or {})}
        with self.log.open("ab") as log, self.token.in_force():
            server = supervisor.spawn(argv, env, self.folder, subprocess.PIPE if stdio else log, log)
        self._servers.append(server)
        self._started.append(server)
        return server

    def cpu_seconds(self) -> float:
        """User and system time of everything started here so far, ended or not. It never goes down."""
        return sum(process.cpu_seconds() for process in self._started)

    def wait_until(self, ready: Callable[[], bool]) -> None:
        """Waits until the server holds its port and is ready. Nothing is sent to a stranger on that port."""
        server, patience = self._servers[-1], 4 * self.timeout
        deadline = time.monotonic() + patience
        while not (ports.listens(server.keeper, self.port()) and ready()):
            if server.poll() is not None:
                raise self.failure("The server stopped before it was ready. Its log should say why.")
            if time.monotonic() > deadline:
                raise self.failure(
                    f"The server was not ready on port {self.port()} after {patience:g} s. It has to listen "
                    "there itself or through a child process. Raise OMH_TIMEOUT if it is only slow."
                )
            time.sleep(0.05)

    def run(
        self, argv: Sequence[str | Path], *, stdin: str = "", timeout: float | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command beside the server, and keeps it as evidence."""
        request = shlex.join([Path(argv[0]).name, *map(str, argv[1:])]) + (f" <<< {stdin}" if stdin else "")
        started, reply = time.perf_counter(), "(did not finish)"
        try:
            with self.token.in_force():
                done = run_program(argv, self.env, self.folder, timeout or self.timeout, stdin, self._started.append)
            reply = f"exit {done.returncode}\n{done.stdout}{done.stderr}".rstrip()
        finally:
            self.trace.add(f"$ {request}", reply, started)
        return done

    def await_exit(self) -> None:
        """A dying server drops its connections just before its exit code can be read."""
        if self._servers:
            self._servers[-1].exit_code(1)

    def failure(self, problem: str, request: str | None = None, reply: str | None = None) -> RunError:
        """An error that quotes the request, the reply and the end of the server's log."""
        lines = [problem]
        lines += [f"Request: {clip(request, 500)}"] if request is not None else []
        lines += [f"Reply: {clip(reply, 1000) or '(empty)'}"] if reply is not None else []
        if self._servers:
            if (code := self._servers[-1].poll()) is not None:
                lines.append(f"The server {ending(code)}.")
            logged = tail(self.log_text())
            lines += ["End of the server's log:", logged] if logged else ["The server's log is empty."]
        return RunError(encodable("\n".join(lines)))

    def no_answer(self, problem: str, request: str | None = None, reply: str | None = None) -> Indeterminate:
        """Like `failure`, for a call that timed out or was cut off, and so may or may not have taken effect."""
        return Indeterminate(str(self.failure(problem, request, reply)))

    def log_text(self, last_bytes: int = 1_000_000) -> str:
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - last_bytes))
            return log.read(last_bytes).decode(errors="replace")

    def at_stop(self, action: Callable[[], None]) -> None:
        """Runs `action` just before the servers are ended, to close a client or a database."""
        self._at_stop.append(action)

    @property
    def has_server(self) -> bool:
        return bool(self._servers)

    def kill(self) -> None:
        """Sends the servers SIGKILL, also while other threads are calling them."""
        for server in self._servers:
            supervisor.end(server)

    def stop(self, *, kill: bool = False) -> None:
        """Ends the servers, cleanly unless `kill`. The folder and the port stay."""
        if kill:
            self.kill()
        while self._at_stop:
            self._at_stop.pop()()
        while self._servers:
            supervisor.end(self._servers.pop(), min(_STOP_SECONDS, self.timeout))

    def close(self) -> None:
        try:
            self.stop(kill=True)
        finally:
            if self._lease:
                self._lease.release()
            shutil.rmtree(self.folder, ignore_errors=True)
