"""OmniMem as a system: a published release, or a binary of the user's."""

import os
import re
from functools import cached_property
from subprocess import CompletedProcess

from ...common import files, versions
from ...common.places import pin
from ...errors import RunError, UsageError
from ..mcp_http import TIMING
from ..processes import TimedOut
from ..sandbox import Sandbox, call_timeout
from ..system import Build, Profile, Request, System
from ..trace import clip
from . import contract, release, settings
from .connection import Connection
from .driver import OmniMemDriver

_VERSION_SECONDS = 10
_CANNOT_EXECUTE = (126, 127)
_NO_SUCH_SUBCOMMAND = 2


class OmniMem(System):
    """OmniMem 7 from its releases or --binary; 6.x from a launcher script."""

    accepts = frozenset({"--binary", "--config"})
    timing = TIMING

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        settings.check(request.config)
        self.command: list[str] = []
        if binary := request.binary:
            if not binary.is_file():
                raise UsageError(f"--binary {binary}: there is no such file. Give the path of the omnimem program.")
            if not os.access(binary, os.X_OK):
                raise UsageError(f"--binary {binary} is not executable. Run `chmod +x` on it.")
            self.command = [str(binary)]

    @cached_property
    def version(self) -> str:
        if not self.request.binary:
            return self.request.version or pin("omnimem", release.ReleasePin).version
        reported = self._printed_version() or self._served_version()
        _require(self.request.version or reported, reported)
        return reported

    def profile(self) -> Profile:
        return contract.profile(self.version, self.request.config)

    def install(self) -> Build:
        if binary := self.request.binary:
            self._fetch_model()
            details = {"reported_version": self.version, "path": str(binary)}
            return Build(source="binary", sha256=files.sha256(binary), details=details)
        fetched = release.fetch(self.version)
        self.command = [str(fetched.binary)]
        reported = self._printed_version() or self._served_version()
        try:
            _require(self.version, reported)
        except RunError:
            release.evict(fetched)  # so that a corrected upload is fetched next time
            raise
        self._fetch_model()
        details = {"reported_version": reported, "asset": fetched.asset, "url": fetched.url}
        return Build(source="release", sha256=fetched.sha256, details=details)

    def start(self, sandbox: Sandbox) -> OmniMemDriver:
        settings.apply(sandbox, self.request.config)
        connection = Connection(sandbox, self.command)
        _require(self.version, connection.serve())
        return OmniMemDriver(connection)

    def _run(self, *arguments: str, timeout: float) -> CompletedProcess[str]:
        with Sandbox() as sandbox:
            settings.apply(sandbox, self.request.config)
            return sandbox.run([*self.command, *arguments], timeout=timeout)

    def _printed_version(self) -> str | None:
        """None for a 6.x launcher, which may refuse --version or simply start serving."""
        try:
            done = self._run("--version", timeout=min(_VERSION_SECONDS, call_timeout()))
        except TimedOut:
            return None
        if needed := re.search(r"GLIBC_([\d.]+)' not found", done.stderr):
            raise RunError(
                f"This OmniMem needs glibc {needed[1]} or newer, and this system's is older. Use Debian 13, "
                "Ubuntu 24.04, Fedora 39 or later, or the image in ci/Dockerfile."
            )
        if done.returncode in _CANNOT_EXECUTE:
            error = UsageError if self.request.binary else RunError
            raise error(f"{self.command[0]} can't be run: {done.stderr.strip()}. Use a build for this platform.")
        match = re.fullmatch(r"omnimem v?(\S+).*", done.stdout.strip())
        return match[1] if match and done.returncode == 0 else None

    def _served_version(self) -> str:
        with Sandbox() as sandbox:
            settings.apply(sandbox, self.request.config)
            try:
                return Connection(sandbox, self.command).serve()
            finally:
                sandbox.stop()  # politely, so that a launcher can stop its Valkey

    def _fetch_model(self) -> None:
        """Once, before instances that would each start the same download."""
        if contract.release_of(self.version).major < 7:
            return
        done = self._run("embed", "hello", timeout=20 * call_timeout())
        if done.returncode not in (0, _NO_SUCH_SUBCOMMAND):
            raise RunError(
                "OmniMem could not load its embedding model. It downloads it once, so check the network, "
                f"HF_ENDPOINT and HF_HUB_OFFLINE. `omnimem embed` exited with {done.returncode} and said:\n"
                f"{clip(done.stderr.strip())}"
            )


def _require(wanted: str, reported: str) -> None:
    if versions.order(reported) is None or versions.order(reported) != versions.order(wanted):
        raise RunError(
            f"The server reports version {reported}, not {wanted}. Check the version asked for and where it came from."
        )
