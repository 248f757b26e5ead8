"""A Python package from a working tree, an sdist or a wheel."""

import logging
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from email import message_from_bytes
from email.message import Message
from functools import cached_property, partial
from importlib.metadata import distributions
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ...common import files
from ...errors import RunError
from . import environments
from .environments import Environment, PackagePin
from .package_index import uv_settings, without_addresses
from .sources import Identity, Source

log = logging.getLogger("omh")
_DAMAGED = (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error)
_LONGEST_OUTPUT = 2000
# The part of a traceback that lies in the build tools, and would bury the cause.
_TOOLS_FRAMES = re.compile(r'^Traceback .*\n|^  File "(<[^"]*>|[^"]*/lib/python[^"]*)".*\n(    .*\n)*', re.MULTILINE)


class PythonSource(Source):
    project_files = ("pyproject.toml", "setup.py")
    suffixes = (".whl", ".tar.gz", ".zip")
    wanted = "a Python project's folder, a wheel or an sdist"
    product = "*.whl"
    takes_ignored_files = False

    def __init__(self, path: Path, python: Callable[[], Path | None] = lambda: None) -> None:
        """`python` finds the one that the system runs on, if that isn't omh's own."""
        super().__init__(path)
        self._python = python

    def canonical(self, name: str) -> str:
        return canonicalize_name(name)

    def builder(self) -> list[str]:
        return environments.interpreter(self._python())

    def declared(self) -> tuple[str | None, str | None]:
        if not self.tree:
            metadata = self._metadata(self.path)
            return metadata["Name"], metadata["Version"]
        tables = files.read_toml(file) if (file := self.path / "pyproject.toml").exists() else {}
        name, version = (_text(tables, "project", key) for key in ("name", "version"))
        if not name and _text(tables, "build-system", "build-backend") == "poetry.core.masonry.api":
            name, version = (_text(tables, "tool", "poetry", key) for key in ("name", "version"))
        return name, version

    def built_identity(self) -> Identity:
        return Identity(self._built_metadata["Name"], self._built_metadata["Version"])

    def build(self, copy: Path, output: Path) -> Path:
        if not self.tree and copy.suffix == ".whl":
            return copy
        log.info("Building %s", self.path)
        env, options = uv_settings()
        command = ["build", "--wheel", "--python", str(self._python() or sys.executable)]
        done = environments.run_uv(env, *command, *options, "--out-dir", output, copy, quiet=False)
        if done.returncode:
            said = without_addresses(_TOOLS_FRAMES.sub("", done.stderr).strip()).replace(str(copy), str(self.path))
            remedy = "Put right what uv reports. Files that git ignores are left out: if it needs one, name a wheel."
            cause = environments.unreachable(said) or f"its build failed. {remedy}"
            raise RunError(f"Can't build {self.path}: {cause} uv said:\n{said[-_LONGEST_OUTPUT:]}")
        return min(output.glob(self.product))

    def members(self) -> dict[str, bytes]:
        try:
            with zipfile.ZipFile(self.built) as wheel:
                # These two tell how it was built, and not what.
                left_out = ("/", ".dist-info/RECORD", ".dist-info/WHEEL")
                return {name: wheel.read(name) for name in wheel.namelist() if not name.endswith(left_out)}
        except _DAMAGED as error:
            raise self.refusal(f"its wheel is damaged ({error}). Build it again.") from None

    def requirement(self, pin: PackagePin) -> str:
        return f"{pin.with_extras} @ {self.built.as_uri()}"

    def ensure(self, pin: PackagePin) -> Environment:
        python, (env, options) = self._python(), uv_settings()
        pin = pin.model_copy(update={"version": self.built_identity().version})
        installer, needs = environments.installer(pin, python), _needs(self._built_metadata.get_all("Requires-Dist"))

        def base() -> Environment:
            # The release's own, where it will do, so that the two differ in the package alone.
            if published := environments.already_installed(pin, installer):
                found = distributions(name=pin.package, path=[str(published.library)])
                if [_needs(each.requires) for each in found] == [needs]:
                    return published
            install = partial(environments.install, pin, python, wanted=self.requirement(pin))
            shared = replace(installer, runtime=[*installer.runtime, *needs], install=install, mismatch=lambda _: None)
            return environments.installed(pin, shared, "dependencies")

        def put(folder: Path) -> None:
            command = ["pip", "install", "--no-deps", "--reinstall", "--compile-bytecode", *options]
            environments.uv(pin, env, *command, "--python", folder, "--", self.built)

        return self.layered(pin, installer, base, put)

    @cached_property
    def _built_metadata(self) -> Message:
        return self._metadata(self.built)

    def _metadata(self, file: Path) -> Message:
        def is_it(name: str) -> bool:
            path = PurePosixPath(name)
            return len(path.parts) == 2 and path.match("*.dist-info/METADATA" if file.suffix == ".whl" else "PKG-INFO")

        try:
            if file.name.endswith(".tar.gz"):
                with tarfile.open(file) as sdist:
                    member = next((sdist.extractfile(each) for each in sdist if is_it(each.name)), None)
                    found = message_from_bytes(member.read() if member else b"")
            else:
                with zipfile.ZipFile(file) as archive:
                    found = message_from_bytes(next(map(archive.read, filter(is_it, archive.namelist())), b""))
        except _DAMAGED as error:
            raise self.refusal(f"it can't be read as an archive ({error}). Build or download it again.") from None
        if not (found["Name"] and found["Version"]):
            raise self.refusal("it is no wheel or sdist, since it has no metadata. Unpack it, and name the folder.")
        return found


def _text(tables: Any, *keys: str) -> str | None:
    for key in keys:
        tables = tables.get(key) if isinstance(tables, dict) else None
    return tables if isinstance(tables, str) else None


def _needs(requirements: Iterable[str] | None) -> list[str]:
    try:
        return sorted(str(Requirement(each)) for each in requirements or ())
    except InvalidRequirement:  # for uv to judge
        return sorted(requirements or ())
