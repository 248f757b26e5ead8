"""A private Postgres cluster for an instance, from the programs that this machine has."""

import ctypes
import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from secrets import token_hex

from omh_lib.api import Build, Sandbox, SetupRequired
from omh_lib.common.excerpts import clip
from omh_lib.common.secrets import conceal

_SERVICE = "postgres"
_DEBIAN = Path("/usr/lib/postgresql")
_LAUNCHER = (sys.executable, "-I", "-S", Path(__file__).with_name("postgres_user.py"))
_INSTALL = (
    "Install Debian's `postgresql` and `postgresql-VERSION-pgvector`, or run "
    "`micromamba create -p FOLDER -c conda-forge postgresql pgvector` and put FOLDER/bin on the PATH."
)
_SETTINGS = (
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "dynamic_shared_memory_type=mmap",  # the default leaves files in /dev/shm after SIGKILL
)
_SET_UP = """\
ALTER ROLE postgres PASSWORD '{password}'
DO $$ BEGIN IF EXISTS (SELECT FROM pg_available_extensions WHERE name = 'vector') THEN CREATE EXTENSION vector; END IF; END $$
SELECT split_part(current_setting('server_version'), ' ', 1) AS postgres
SELECT extversion AS pgvector FROM pg_extension WHERE extname = 'vector'
"""  # noqa: E501 (a line is a statement)
_IPC_RMID = 0
_making = threading.Lock()


@dataclass(frozen=True)
class _Template:
    """An empty cluster, of which each instance gets a copy. It lasts as long as this process."""

    programs: Path
    folder: Path
    password: str
    versions: dict[str, str]
    passed_over: tuple[SetupRequired, ...] = ()


def facts() -> dict[str, str]:
    """The versions, for the manifest. Raises SetupRequired without Postgres or pgvector."""
    template = _template()
    if "pgvector" not in template.versions:
        found = f"Postgres {template.versions['postgres']} in {template.programs}"
        others = "".join(f"\nAnother was passed over: {each}" for each in template.passed_over)
        raise SetupRequired(f"This needs the extension pgvector, which {found} lacks. {_INSTALL}{others}")
    return dict(template.versions)


def described(install: Callable[[], Build]) -> Build:
    """Installs a system that needs pgvector, unless that is missing, and adds the versions to its build."""
    versions, build = facts(), install()
    return replace(build, details={**build.details, "runtime": {**build.details.get("runtime", {}), **versions}})


def start(sandbox: Sandbox) -> str:
    """Starts the instance's cluster, which is made on first use. Returns its URL, for which <postgres> then stands."""
    template, folder = _template(), sandbox.data / "postgres"
    if not folder.exists():
        shutil.copytree(template.folder, folder)
    status = folder / "postmaster.pid"
    status.unlink(missing_ok=True)  # a killed server's
    port = sandbox.port(_SERVICE)
    options = [f"--{each}" for each in (*_SETTINGS, f"port={port}")]
    server = sandbox.spawn([*_LAUNCHER, folder, template.programs / "postgres", *options], service=_SERVICE)
    # It says "ready" only once it holds the port. Root in a container may not look at another user's sockets.
    deadline = time.monotonic() + 4 * sandbox.timeout
    while (lines := _lines(status))[7:8] != ["ready"]:
        if server.exit_code(0.02) is not None:
            raise sandbox.failure("Postgres stopped before it was ready. Its log should say why.")
        if time.monotonic() > deadline:
            raise sandbox.failure("Postgres was not ready in time. Raise OMH_TIMEOUT if it is only slow.")
    # Has its System V memory go with its last process. SIGKILL would leave it behind, and a machine has few.
    ctypes.CDLL(None).shmctl(int(lines[6].split()[1]), _IPC_RMID, None)
    url = sandbox.places["<postgres>"] = f"postgresql://postgres:{template.password}@127.0.0.1:{port}/postgres"
    return url


def _lines(file: Path) -> list[str]:
    try:
        return [line.strip() for line in file.read_text(errors="replace").splitlines()]
    except FileNotFoundError:
        return []


def _template() -> _Template:
    with _making:
        return _best(tuple(dict.fromkeys(_installations())))


def _installations() -> Iterator[Path]:
    """The folders of Postgres's server programs: those on the PATH, and then Debian's, newest first."""
    debian = sorted(_DEBIAN.glob("*/bin"), key=lambda each: each.parent.name.zfill(9), reverse=True)
    for folder in (*os.get_exec_path(), *map(str, debian)):
        if found := shutil.which("postgres", path=folder):
            programs = Path(found).resolve().parent
            if (programs / "initdb").is_file():
                yield programs


@cache
def _best(installations: tuple[Path, ...]) -> _Template:
    """The first installation that works and has pgvector, or else the first that works."""
    working: list[_Template] = []
    problems: list[SetupRequired] = []
    for programs in installations:
        try:
            working.append(_make(programs))
        except SetupRequired as problem:
            problems.append(problem)
        if working and "pgvector" in working[-1].versions:
            return working[-1]
    if not installations:
        raise SetupRequired(f"This needs Postgres, and its programs are not on the PATH. {_INSTALL}")
    if problems and not working:
        raise problems[0]
    return replace(working[0], passed_over=tuple(problems))


def _make(programs: Path) -> _Template:
    sandbox, password = Sandbox(), token_hex(16)
    conceal(password, "the password of Postgres")

    def run(program: str, *arguments: str, stdin: str = "") -> str:
        command: list[str | Path] = [*_LAUNCHER, sandbox.data, programs / program, *arguments]
        done = sandbox.run(command, stdin=stdin, timeout=4 * sandbox.timeout)
        if done.returncode:
            sandbox.close()
            remedy = "Repair that installation, or put another first on the PATH."
            if os.geteuid() == 0:
                remedy += " Under root it runs as the user nobody, so it has to be in a folder that all may read."
            raise SetupRequired(f"{programs / program} failed. {remedy} It said:\n{clip(done.stderr.strip())}")
        return done.stdout

    locale = "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8"
    # Small log segments make a copy and a scan cheap.
    run("initdb", "--username=postgres", "--encoding=UTF8", f"--locale={locale}", "--wal-segsize=1", "--no-sync")
    (sandbox.data / "pg_hba.conf").write_text("host all all 127.0.0.1/32 scram-sha-256\n")
    quick = ("--fsync=off", "--exit_on_error=on", "--password_encryption=scram-sha-256")
    said = run("postgres", "--single", *quick, "postgres", stdin=_SET_UP.format(password=password))
    return _Template(programs, sandbox.data, password, dict(re.findall(r'(postgres|pgvector) = "(.+?)"', said)))
