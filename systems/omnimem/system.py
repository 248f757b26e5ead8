"""OmniMem as a system: a published release, or a binary of the user's."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from omh_lib.api import MINILM, Build, Indeterminate, McpClient, Profile, Request, RunError, Sandbox, System, UsageError
from omh_lib.common import files, versions
from omh_lib.common.excerpts import clip
from omh_lib.common.places import system_pin
from omh_lib.common.provider import SCRIPTED, Provider

from . import contract, release, settings
from .connection import Connection
from .driver import OmniMemDriver

_VERSION_SECONDS = 10
_CANNOT_EXECUTE = (126, 127)
_NO_SUCH_SUBCOMMAND = 2


class OmniMem(System):
    """OmniMem 7 from its releases or --binary; 6.x from a launcher script."""

    name = "omnimem"
    pin: release.ReleasePin | None = release.PIN
    known_gaps = Path(__file__).with_name("known-gaps.toml")
    display_name = "OmniMem"
    accepts = frozenset({"--binary", "--config", "--model", "--enrichment"})
    script = Path(__file__).with_name("script.py")
    tokens_of_write = settings.MOST_TOKENS
    known_settings = frozenset(settings.TUNING)
    timing = McpClient.HTTP_TIMING

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        settings.check(request.config)
        # Another embedding model is known only by its name.
        self.repeatable = not any(name.startswith("EMBEDDING_") for name in request.config)
        if request.enrichment:
            self.chat_model = f"anthropic:{request.config.get('FACT_EXTRACTION_MODEL') or settings.DEFAULT_MODEL}"
        if self.chat_model not in (None, SCRIPTED):
            settings.check_for_enrichment(request.config)
        self.command: list[str] = []
        if binary := request.binary:
            files.require_binary(binary, "the omnimem program")
            if not os.access(binary, os.X_OK):
                problem = "it is not executable. Run `chmod +x` on it, or name its system if it isn't OmniMem."
                raise UsageError(problem, field="binary", item=str(binary))
            self.command = [str(binary.absolute())]  # an instance works in a folder of its own

    @classmethod
    def stand_in(cls, version: str) -> tuple[str, str] | None:
        notice = "This is omh's reference server, not OmniMem. The results say nothing about a real release."
        return ("Reference server", notice) if version.endswith("+reference") else None

    @cached_property
    def version(self) -> str:
        if not self.request.binary:
            wanted = self.request.version or system_pin("omnimem", release.PIN).version
            if (number := versions.order(wanted)) and number.major < 7:
                raise UsageError(
                    f"OmniMem {wanted} has no release to download: they begin with 7. "
                    "For 6.x, give --binary a launcher script, as docs/reference/omnimem.md describes.",
                    field="version",
                )
            return wanted
        reported = self._printed_version() or self._served_version()
        if self.request.version:
            _require(self.request.version, reported)
        return reported

    @property
    def is_download(self) -> bool:
        return not self.command

    @property
    def embedder(self) -> str | None:
        return None if "EMBEDDING_MODEL" in self.request.config else MINILM

    def require_key(self) -> None:
        """The key isn't read before `install`, so that a dry run needs none."""
        if self.request.enrichment:
            _ = self.provider("").url

    def provider(self, asked: str) -> Provider:
        if not self.request.enrichment:
            return super().provider(asked)
        # With --enrichment the server chooses its models. One of unknown price counts as free, and can't have a limit.
        return Provider(f"anthropic:{asked}", settings.USD_PER_MILLION.get(asked, (0, 0)), settings.model_access())

    def profile(self) -> Profile:
        promised = contract.profile(self.version, self.request.config, self.chat_model is not None)
        return replace(promised, model_call_usd=settings.model_call_usd(self.request.config))

    def releases(self, first: str, last: str) -> Sequence[str]:
        return release.KNOWN

    def install(self) -> Build:
        self.require_key()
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
        gateway = {"ANTHROPIC_BASE_URL": "<gateway>", "ANTHROPIC_API_KEY": "<gateway-key>"} if self.chat_model else {}
        sandbox.env |= {name: sandbox.places[place] for name, place in gateway.items()}
        _require(self.version, connection.serve(enriched=bool(gateway)))
        return OmniMemDriver(connection)

    def launcher(self, sandbox: Sandbox, withheld: Iterable[str]) -> Path:
        """A program that stands for the binary, for a script that starts its own servers and hands on its environment.

        The script gets `sandbox.env`, and the `withheld` variables on top, which the launcher takes away again.
        """
        settings.apply(sandbox, self.request.config)
        lines = [
            shlex.join(["export", f"{name}={sandbox.env[name]}"] if name in sandbox.env else ["unset", name])
            for name in withheld
        ]
        lines.append(f'exec {shlex.join(self.command)} "$@" >>{shlex.quote(str(sandbox.log))} 2>&1')
        program = sandbox.folder / "omnimem"
        program.write_bytes(os.fsencode("\n".join(["#!/bin/sh", *lines, ""])))
        program.chmod(0o700)
        return program

    @contextmanager
    def _sandbox(self) -> Iterator[Sandbox]:
        with Sandbox() as sandbox:
            settings.apply(sandbox, self.request.config)
            yield sandbox

    def _printed_version(self) -> str | None:
        """The version that --version prints. None for a 6.x launcher, which may refuse it or start serving."""
        try:
            with self._sandbox() as sandbox:
                done = sandbox.run([*self.command, "--version"], timeout=min(_VERSION_SECONDS, sandbox.timeout))
        except Indeterminate:
            return None
        error = UsageError if self.request.binary else RunError
        # The loader names every version that it lacks, in no particular order.
        if lacking := re.findall(r"GLIBC_(\d+(?:\.\d+)+)' not found", done.stderr):
            raise error(
                f"This OmniMem needs glibc {max(lacking, key=Version)} or newer, and this system's is older. "
                "Use Debian 13, Ubuntu 24.04, Fedora 39 or later, or a container of one."
            )
        if done.returncode in _CANNOT_EXECUTE:
            raise error(
                f"{self.command[0]} can't be run: {clip(done.stderr.strip())}. Use a build for this platform. "
                "The Linux releases need glibc, which Alpine lacks."
            )
        match = re.search(r"^omnimem v?(\d\S*)", done.stdout, re.MULTILINE)
        return match[1] if match and done.returncode == 0 else None

    def _served_version(self) -> str:
        with self._sandbox() as sandbox:
            try:
                return Connection(sandbox, self.command).serve()
            finally:
                sandbox.stop()  # politely, so that a launcher can stop its Valkey

    def _fetch_model(self) -> None:
        """Has OmniMem download its model now, before several instances each start to."""
        if contract.release_of(self.version).major < 7:
            return
        with self._sandbox() as sandbox:
            done = sandbox.run([*self.command, "embed", "hello"], timeout=20 * sandbox.timeout)
        if done.returncode not in (0, _NO_SUCH_SUBCOMMAND):
            raise RunError(
                "OmniMem could not load its embedding model. It downloads it once, so check the network, "
                f"HF_ENDPOINT and HF_HUB_OFFLINE. After a bad mirror, delete the .no_exist folders in "
                f"{sandbox.env['HF_HUB_CACHE']}. `omnimem embed` exited with {done.returncode} and said:\n"
                f"{clip(done.stderr.strip())}"
            )


def _require(wanted: str, reported: str) -> None:
    if versions.order(reported) is None or versions.order(reported) != versions.order(wanted):
        raise RunError(
            f"The server reports version {reported}, not {wanted}. Check the version asked for and where it came from."
        )
