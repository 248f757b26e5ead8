"""memory-attention-router as a system."""

import contextlib
import hashlib
import platform
import shutil
import sqlite3
from functools import cached_property

from omh_lib.api import Build, Capability, Profile, Request, Sandbox, SetupRequired, System, UsageError
from omh_lib.common.places import system_pin
from omh_lib.common.secrets import public_url

from . import source
from .driver import PLAIN_KIND, PLAIN_ROLE, RouterDriver
from .script import Script

# No scopes: by design, memories of other tasks fill a packet's free places.
_CAPABILITIES = frozenset(
    {
        Capability.ROUTING,
        Capability.QUESTIONS,
        Capability.PERSISTENT,
        Capability.GET,
        Capability.UPDATE,
        Capability.ARCHIVE,
    }
)
# `refresh` with a replacement, and `list`.
_UNDRIVEN = frozenset({Capability.RESOLVE, Capability.EXPORT})
_PROMISES = {Capability.ROUTING: "memory-attention-router, skills/references/TESTING.md"}
_NO_SEARCH = "attention-router has no plain search. Outside `routing`, a recall is a planner's packet: 5 hits at most."
_UNPINNED = "The script or its schema differs from the pinned attention-router, so this is no result for that commit."


class AttentionRouter(System):
    """memory-attention-router at its pinned commit, or the script that --binary names."""

    name = "attention-router"
    pin: source.RouterPin = source.RouterPin(
        version="2026.3.24",
        url="https://raw.githubusercontent.com/kaiqiangh/memory-attention-router",
        commit="b4b2595b9ecb3148f8481b7820cff42697766372",
        files={
            "skills/scripts/memory_router.py": "1710c2f600bac44c665893f506e18965be8d479a16d59ae574d13b1e2053f534",
            "skills/scripts/schema.sql": "f0375c1a5ecb4363d8e1d41a616320a1729ea68cc580275c96947e55a99e2dff",
        },
    )
    accepts = frozenset({"--binary"})
    timing = "one process for each call"

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.pin = system_pin(self.name, self.pin)
        self._own = source.beside(request.binary) if request.binary else None
        self._checksums = source.checksums(self._own) if self._own else self.pin.checksums
        both = self._checksums[source.SCRIPT] + self._checksums[source.SCHEMA]
        self._sha256 = hashlib.sha256(both.encode()).hexdigest()
        # The script can't say its version, so only the checksums can.
        self._pinned = self._checksums == self.pin.checksums
        self._version = self.pin.version if self._pinned else f"unpinned-{self._sha256[:8]}"
        if request.version not in (None, self._version):
            raise UsageError(
                f"attention-router has no releases to choose from: this is {self._version}, not {request.version}. "
                f"Leave the version out. For another commit, give --binary its {source.SCRIPT}.",
                field="version",
            )

    @cached_property
    def _files(self) -> source.Files:
        return self._own or source.fetch(self.pin)

    def profile(self) -> Profile:
        notes = (_NO_SEARCH,) if self._pinned else (_UNPINNED, _NO_SEARCH)
        return Profile(
            version=self._version, capabilities=_CAPABILITIES, undriven=_UNDRIVEN, promises=_PROMISES, notes=notes
        )

    def install(self) -> Build:
        _require_full_text_search()
        url = public_url(self.pin.url, "the address in [attention-router]", path_is_public=True)
        details = {
            "path": str(self._files[source.SCRIPT]),
            "files": self._checksums,
            "python": platform.python_version(),
            "sqlite": sqlite3.sqlite_version,
            "settings": {"memory_type": PLAIN_KIND, "step_role": PLAIN_ROLE},
        }
        details |= {"commit": self.pin.commit} if self._pinned else {}
        details |= {} if self._own else {"url": url}
        return Build(source="binary" if self._own else "release", sha256=self._sha256, details=details)

    def start(self, sandbox: Sandbox) -> RouterDriver:
        # Left to itself, the script keeps its database near its own path, where an installed one has the user's
        # real memories. A copy can't find them.
        folder = sandbox.folder / "scripts"
        folder.mkdir(exist_ok=True)
        for name, path in self._files.items():
            shutil.copyfile(path, folder / name)
        return RouterDriver(Script(sandbox, folder / source.SCRIPT))


def _require_full_text_search() -> None:
    """Checks that omh's own interpreter, which runs the script, has FTS5."""
    try:
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            database.execute("CREATE VIRTUAL TABLE probe USING fts5(text)")
    except sqlite3.OperationalError as error:
        raise SetupRequired(
            "attention-router needs FTS5, which this Python's SQLite lacks. Run omh on one with it, such as Debian's."
        ) from error
