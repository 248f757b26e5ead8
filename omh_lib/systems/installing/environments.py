"""A third-party system is installed on first use, into a cached environment of its own. These are Python's."""

import hashlib
import json
import logging
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

from packaging.utils import canonicalize_name
from pydantic import BaseModel, TypeAdapter
from uv import find_uv_bin

from ...common import files
from ...common.places import PinnedVersion, data_folder
from ...errors import RunError
from ..processes import run_program, supervisor
from ..sandbox import call_timeout
from ..system import Build
from ..trace import clip
from .download import cache_entry
from .package_index import uv_settings, without_addresses

log = logging.getLogger("omh")
_RECEIPT = "omh-receipt.json"
_PACKAGES = TypeAdapter(dict[str, str])
NO_NETWORK = (
    "the {source} can't be reached. Check the network, any proxy and your {tool} settings, "
    "or run `omh fetch --system NAME` while online and keep its cache."
)
_UNREACHABLE = re.compile(r"Failed to (fetch|download(?! and build))|error sending request|network (was|is) disabled")


class PackagePin(BaseModel):
    """A system's table in manifest.lock."""

    package: str
    version: PinnedVersion
    extras: list[str] = []
    requirements: list[str] = []  # what it needs beside it, or needs held at a version


@dataclass(frozen=True)
class Environment:
    folder: Path
    packages: Mapping[str, str]  # the version of everything in it

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    def build(self, key_packages: Sequence[str], **details: object) -> Build:
        """The checksum covers every package's version, so a run can't be resumed among other ones."""
        shown = {name: self.packages[name] for name in key_packages if name in self.packages}
        return Build(source="package", sha256=_digest(self.packages), details={"packages": shown, **details})


def ensure(pin: PackagePin, python: Path | None = None) -> Environment:
    """The environment for this pin, on omh's own Python or another."""
    interpreter = [str(python.resolve())] if python else [sys.base_prefix, sys.implementation.cache_tag]
    return cached(pin, interpreter, "bin/python", partial(_install, pin, python))


def cached(
    pin: PackagePin, runtime: Sequence[str], vital: str, install: Callable[[Path], dict[str, str]]
) -> Environment:
    """Once whole, an environment needs no network or write. It isn't whole without the file `vital`.

    `install` makes the folder, and gives the version of everything in it.
    """
    recipe = _digest([pin.extras, pin.requirements, *runtime, platform.machine()])
    name = pin.package.removeprefix("@").replace("/", "-")
    folder = data_folder() / "systems" / f"{name}-{pin.version}-{recipe[:12]}"
    if whole := _whole(folder, vital):
        return whole
    with cache_entry(folder):
        return _whole(folder, vital) or _make(folder, pin, install)  # another harness may have made it meanwhile


def run_installer(
    command: Sequence[str | Path], env: Mapping[str, str], folder: Path | None = None
) -> subprocess.CompletedProcess[str]:
    scratch = supervisor.scratch_folder()  # away from any project whose settings would apply
    try:
        return run_program(command, {**env, "TMPDIR": str(scratch)}, folder or scratch, 20 * call_timeout())
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _whole(folder: Path, vital: str) -> Environment | None:
    try:
        environment = Environment(folder, _PACKAGES.validate_json((folder / _RECEIPT).read_bytes()))
    except (OSError, ValueError):
        return None
    return environment if (folder / vital).exists() else None


def _make(folder: Path, pin: PackagePin, install: Callable[[Path], dict[str, str]]) -> Environment:
    log.info("Installing %s %s into %s. This happens once.", pin.package, pin.version, folder)
    (folder / _RECEIPT).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    try:
        packages = install(folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    files.replace(folder / _RECEIPT, json.dumps(packages, indent=2, sort_keys=True))  # last: it vouches for the rest
    return Environment(folder, packages)


def _install(pin: PackagePin, python: Path | None, folder: Path) -> dict[str, str]:
    env, options = uv_settings()
    extras = f"[{','.join(pin.extras)}]" if pin.extras else ""
    wanted = [f"{pin.package}{extras}=={pin.version}", *pin.requirements]
    _uv(pin, env, "venv", "--no-project", "--relocatable", "--python", python or sys.executable, folder)
    # Without bytecode, every instance's first import would take several times as long.
    _uv(pin, env, "pip", "install", "--compile-bytecode", "--python", folder, *options, "--", *wanted)
    found = distributions(path=[str(each) for each in folder.glob("lib/*/site-packages")])
    return {str(canonicalize_name(each.name)): each.version for each in found}


def _uv(pin: PackagePin, env: Mapping[str, str], *arguments: str | Path) -> None:
    done = run_installer([find_uv_bin(), "--quiet", "--color", "never", *arguments], {**env, "UV_NO_WRAP": "1"})
    if done.returncode:
        said = without_addresses(done.stderr.strip())
        raise RunError(f"Can't install {pin.package} {pin.version}: {_remedy(said)} uv said:\n{clip(said)}")


def _remedy(said: str) -> str:
    if _UNREACHABLE.search(said):
        return NO_NETWORK.format(source="package index", tool="pip or uv")
    if "No solution found" in said or "Failed to parse" in said:
        return (
            "the package index has no such version, or none that fits this Python and the pins in manifest.lock. "
            "Check the version asked for."
        )
    return "the install failed. Put right what uv reports and try again, or ask for another version."


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
