"""The folder, environment, ports and processes of one instance."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import TypeAdapter, ValidationError

from ..common.excerpts import clip, ending, tail
from ..common.files import first_problem
from ..common.places import data_folder
from ..common.text import encodable
from ..errors import Indeterminate, RunError
from . import ports
from .cancel import current_token
from .deadline import call_timeout
from .install.cache import mark_used
from .install.model import model_cache, model_identity
from .processes import Process, run_program, supervisor
from .trace import Trace, Wire

T = TypeVar("T")
Shape = type[T] | TypeAdapter[T]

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
_MINILM = Path(__file__).with_name("clients") / "bridge_minilm.py"
_STOP_SECONDS = 15
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)  # making one is slow


def download_environment() -> dict[str, str]:
    """Nothing from the user's shell but what finding programs and downloading need."""
    env = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
    unproxied = ",".join(filter(None, [env.get("NO_PROXY") or env.get("no_proxy"), "127.0.0.1,localhost"]))
    return env | _QUIET | {"LANG": "C.UTF-8", "NO_PROXY": unproxied, "no_proxy": unproxied}


class Sandbox:
    """Holds the files and processes of one instance, until `close` or the death of the harness.

    A `service` is a name for a further server, such as a database, with a port and a log of its own.
    """

    def __init__(self, trace: Trace | None = None) -> None:
        self.trace = trace or Trace()
        self.timeout = call_timeout()
        self.token = current_token()  # kept, since a case may call from threads of its own
        self.folder = supervisor.scratch_folder()
        self.data = self.folder / "data"
        self.cwd = self.folder  # of the programs that it starts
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
        # What each placeholder in a system's settings stands for. A service may add its address.
        self.places = {"<data>": str(self.data), "<instance>": str(self.folder)}
        self.embedding_cache: dict[str, str] = {}  # the variables that tell the bridge where it is
        self._leases: dict[str, ports.Lease] = {}
        self._services: dict[str, Process] = {}  # the newest server of each, with "" for the main one
        self._servers: list[Process] = []
        self._started: list[Process] = []  # also subcommands and earlier servers
        self._at_stop: list[Callable[[], None]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def port(self, service: str = "", *, fixed: int | None = None) -> int:
        """A loopback port, the same one each time. `fixed` asks for one number, for a program that takes no other."""
        if service not in self._leases:
            self._leases[service] = ports.Lease(fixed)
        return self._leases[service].port

    def spawn(
        self,
        argv: Sequence[str | Path],
        *,
        stdio: bool = False,
        secrets: Mapping[str, str] | None = None,
        service: str = "",
    ) -> Process:
        """Starts a server, which alone gets the `secrets`. With `stdio` its output is a pipe; the rest is logged."""
        env = {**self.env, **(secrets or {})}
        if self.trace.wired:
            inherited = download_environment()
            own = {name: value for name, value in self.env.items() if inherited.get(name) != value} | _QUIET
            started = {"argv": [*map(str, argv)], "env": own, "stdio": stdio, "files": [*self.folder.rglob("*")]}
            started |= {"ports": [each.port for each in self._leases.values()], "secrets": [*(secrets or ())]}
            started |= {"cwd": str(self.cwd), "service": service}
            self.trace.add_wire(Wire("spawn", str(self.folder), started))
        with self._log_of(service).open("ab") as log, self.token.in_force():
            server = supervisor.spawn(argv, env, self.cwd, subprocess.PIPE if stdio else log, log)
        self._services[service] = server
        self._servers.append(server)
        self._started.append(server)
        return server

    def cpu_seconds(self) -> float:
        """User and system time of all that was started here, with what a cache spared it. It never goes down."""
        return sum(process.cpu_seconds() for process in self._started) + self.spared_seconds()

    def cache_embeddings(self) -> None:
        """Lets the embedders that omh supplies to a library keep their vectors for later runs."""
        name = hashlib.sha256(model_identity().encode() + _MINILM.read_bytes()).hexdigest()[:16]
        with suppress(OSError):
            (file := data_folder() / "embeddings" / f"minilm-{name}").parent.mkdir(parents=True, exist_ok=True)
            mark_used(file)
            self.embedding_cache = {"OMH_EMBEDDINGS": str(file), "OMH_SPARED": str(self.folder / "spared")}

    def spared_seconds(self) -> float:
        spared = self.embedding_cache.get("OMH_SPARED")
        return os.stat(spared).st_size / 1000 if spared and os.path.exists(spared) else 0  # noqa: PTH116

    def wait_until(self, ready: Callable[[], bool], *, service: str = "") -> None:
        """Waits until the server holds its port and is ready. Nothing is sent to a stranger on that port.

        A name that was given to `port` alone stands for a further port of the main server.
        """
        server, port, patience = self._server(service), self.port(service), 4 * self.timeout
        deadline = time.monotonic() + patience
        while not (ports.listens(server.keeper, port) and ready()):
            if server.poll() is not None:
                raise self.failure(f"{_title(service)} stopped before it was ready. Its log should say why.")
            if any(other.poll() for other in self._services.values() if other is not server):
                raise self.failure(f"{_title(service)} was not ready when another one failed. See that one's log.")
            if time.monotonic() > deadline:
                raise self.failure(
                    f"{_title(service)} was not ready on port {port} after {patience:g} s. It has to listen "
                    "there itself or through a child process. Raise OMH_TIMEOUT if it is only slow."
                )
            time.sleep(0.05)

    def run(
        self,
        argv: Sequence[str | Path],
        *,
        stdin: str = "",
        timeout: float | None = None,
        secrets: Mapping[str, str] | None = None,
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command beside the server, and keeps it as evidence. Raises Indeterminate if it times out."""
        request = shlex.join([Path(argv[0]).name, *map(str, argv[1:])]) + (f" <<< {stdin}" if stdin else "")
        env, started, reply = {**self.env, **(secrets or {})}, time.perf_counter(), "(did not finish)"
        wire = self.trace.add_wire(Wire("command", str(argv[0]), ([*map(str, argv)], stdin)))
        try:
            with self.token.in_force():
                done = run_program(argv, env, self.cwd, timeout or self.timeout, stdin, self._started.append)
            wire.reply = done.stdout
            reply = f"exit {done.returncode}\n{done.stdout}{done.stderr}".rstrip()
        finally:
            self.trace.add(f"$ {request}", reply, started)
        return done

    def write(self, path: Path, text: str) -> None:
        """Hands the system a file, in a way that a standalone script can repeat."""
        self.trace.add_wire(Wire("write", str(path), text))
        path.write_bytes(text.encode())

    def read(self, path: Path) -> str:
        """Reads a file that the system wrote as its answer, in a way that a standalone script can repeat."""
        text = path.read_bytes().decode()
        self.trace.add_wire(Wire("read", str(path), reply=text))
        return text

    def await_exit(self, service: str = "") -> bool:
        """Whether a server has ended. It waits a moment, as one drops its connections just before it exits."""
        return bool(self._services) and self._server(service).exit_code(1) is not None

    def parse(self, shape: Shape[T], reply: str, request: str) -> T:
        """Reads a reply in JSON as a type that pydantic can check. Raises a `failure` if it doesn't fit."""
        adapter: TypeAdapter[T] = shape if isinstance(shape, TypeAdapter) else _adapter(shape)
        try:
            return adapter.validate_python(json.loads(reply))  # pydantic's own parser turns down a lone surrogate
        except (ValueError, RecursionError) as error:
            why = first_problem(error) if isinstance(error, ValidationError) else "it is not JSON"
            problem = f"The driver can't read this reply ({why}). This version may need a new driver."
            raise self.failure(problem, request, reply) from None

    def failure(self, problem: str, request: str | None = None, reply: str | None = None) -> RunError:
        """An error that quotes the request, the reply and the end of each server's log."""
        lines = [problem]
        lines += [f"Request: {clip(request, 500)}"] if request is not None else []
        lines += [f"Reply: {clip(reply, 1000) or '(empty)'}"] if reply is not None else []
        for service, server in list(self._services.items()):
            if (code := server.poll()) is not None:
                lines.append(f"{_title(service)} {ending(code)}.")
            logged, whose = tail(self.log_text(service=service)), f"{service} server's".lstrip()
            lines += [f"End of the {whose} log:", logged] if logged else [f"The {whose} log is empty."]
        return RunError(encodable("\n".join(lines)))

    def no_answer(self, problem: str, request: str | None = None, reply: str | None = None) -> Indeterminate:
        """Like `failure`, for a call that timed out or was cut off, and so may or may not have taken effect."""
        return Indeterminate(str(self.failure(problem, request, reply)))

    def log_text(self, last_bytes: int = 1_000_000, *, service: str = "") -> str:
        with self._log_of(service).open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - last_bytes))
            return log.read(last_bytes).decode(errors="replace")

    def at_stop(self, action: Callable[[], None]) -> None:
        """Runs `action` just before the servers are ended, to close a client or a database."""
        self._at_stop.append(action)

    @property
    def has_server(self) -> bool:
        return bool(self._servers)

    def kill(self) -> None:
        """Sends the servers SIGKILL, also while other threads are calling them."""
        for server in self._servers[::-1]:  # or one would live to report that its database has gone
            supervisor.end(server)

    def stop(self, *, kill: bool = False) -> None:
        """Ends the servers, cleanly unless `kill`. The folder and the ports stay."""
        if kill:
            self.kill()
        while self._at_stop:
            self._at_stop.pop()()
        while self._servers:
            supervisor.end(self._servers.pop(), min(_STOP_SECONDS, self.timeout))
        self._services.clear()

    def close(self) -> None:
        try:
            self.stop(kill=True)
        finally:
            for lease in self._leases.values():
                lease.release()
            shutil.rmtree(self.folder, ignore_errors=True)

    def _server(self, service: str) -> Process:
        if not self._servers:
            raise RunError("The driver waits for a server, but has started none. Call `sandbox.spawn` first.")
        return self._services.get(service) or self._services.get("") or self._servers[-1]

    def _log_of(self, service: str) -> Path:
        return self.folder / f"{service}.server.log" if service else self.log


def _title(service: str) -> str:
    return f"The {service} server" if service else "The server"
