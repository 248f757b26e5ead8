"""The reference server, started exactly as a release is."""

import hashlib
import shutil
import sysconfig
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from subprocess import CompletedProcess

from omh_lib.api import Build, Capability, Profile, Request, RunError, Sandbox, UsageError, fetch_model
from omh_lib.common.places import shipped

from .system import OmniMem


def reference_program() -> str:
    program = shutil.which("omh-reference", path=sysconfig.get_path("scripts")) or shutil.which("omh-reference")
    if not program:
        raise RunError("The omh-reference program is missing. Install omh again.")
    return str(Path(program).absolute())  # a sandbox works in a folder of its own


def _ask_version(command: Sequence[str]) -> CompletedProcess[str]:
    with Sandbox() as sandbox:
        return sandbox.run([*command, "--version"])


class Reference(OmniMem):
    """The stand-in for OmniMem 7 that ships with omh, with faults that can be switched on."""

    name = "reference"
    pin = None
    stands_for = "omnimem"
    accepts = frozenset({"--config", "--fault", "--model", "--enrichment"})

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.command = [reference_program()]
        self.command += ["--reference", request.version] if request.version else []
        self.command += [word for fault in request.faults for word in ("--fault", fault)]

    @classmethod
    def stand_in(cls, version: str) -> tuple[str, str] | None:
        return super().stand_in("+reference")  # also in a run that ended before it gave its version

    @cached_property
    def version(self) -> str:
        done = _ask_version(self.command)
        if done.returncode == UsageError.exit_code:  # an unknown version or fault
            raise next(self._refusals(), UsageError(done.stderr.strip()))
        if done.returncode:
            raise RunError(f"omh-reference does not start. Install omh again. It said:\n{done.stderr.strip()}")
        return done.stdout.split()[-1]

    def _refusals(self) -> Iterator[UsageError]:
        """Asks about each part of the request alone, to learn which of them the server refuses."""
        parts = [("version", "--reference", self.request.version)] if self.request.version else []
        for field, flag, value in [*parts, *(("faults", "--fault", fault) for fault in self.request.faults)]:
            if (done := _ask_version([reference_program(), flag, value])).returncode:
                yield UsageError(done.stderr.strip().removeprefix("omh-reference: "), field, value)

    def profile(self) -> Profile:
        contract = super().profile()
        # Unlike OmniMem, it promises that a deleted text leaves the disk.
        capabilities = contract.capabilities | {Capability.ERASURE}
        # Only as a release does it have OmniMem's bugs.
        return replace(contract, capabilities=capabilities, notes=(), has_known_gaps=bool(self.request.version))

    def install(self) -> Build:
        self.require_key()
        fetch_model()
        sources = sorted((shipped("omh_fixtures") / "reference").rglob("*.py"))
        digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
        return Build(source="reference", sha256=digest.hexdigest(), details={"reported_version": self.version})
