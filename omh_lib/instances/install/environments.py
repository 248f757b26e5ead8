"""Installs a package into a cached environment of its own: what uv and npm share, and uv's part."""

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

from packaging.utils import canonicalize_name, canonicalize_version
from packaging.version import Version
from pydantic import BaseModel, TypeAdapter
from uv import find_uv_bin

from ...common import files, versions
from ...common.excerpts import clip
from ...common.places import PinnedVersion, data_folder
from ...errors import RunError
from ..deadline import call_timeout
from ..processes import run_program, supervisor
from ..system import Build
from .cache import RECEIPT, cached
from .package_index import uv_settings, without_addresses

log = logging.getLogger("omh")
_PACKAGES = TypeAdapter(dict[str, str])
NO_NETWORK = (
    "the {source} can't be reached. Check the network, any proxy and your {tool} settings, "
    "or run `omh fetch --system NAME` while online and keep its cache."
)
_UNREACHABLE = re.compile(r"Failed to (fetch|download(?! and build))|error sending request|network (was|is) disabled")


class PackagePin(BaseModel):
    """The release of a package that a system runs, unless the user asks for another."""

    package: str
    version: PinnedVersion
    extras: list[str] = []
    requirements: list[str] = []  # what it needs beside it, or needs held at a version
    scripts: list[str] = []  # the npm packages whose install scripts may run
    without_dependencies: bool = False  # then `requirements` takes the place of all that a Python package asks for
    warning: str = ""  # said before it is installed, such as how large the download is

    @property
    def with_extras(self) -> str:
        return f"{self.package}[{','.join(self.extras)}]" if self.extras else self.package


@dataclass(frozen=True)
class Installer:
    """How one kind of environment is made and read."""

    runtime: Sequence[str]  # what else tells two environments of one pin apart
    required_file: str  # a file without which it isn't whole
    library: str  # a pattern for the folder of its packages
    install: Callable[[Path], None]  # makes the folder
    versions: Callable[[Path], dict[str, str]]  # of everything in the library, by name
    mismatch: Callable[[Mapping[str, str]], str | None]  # what was installed in place of the pin, if anything


@dataclass(frozen=True)
class Environment:
    folder: Path
    library: Path
    packages: Mapping[str, str]  # the version of everything in it

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    def build(self, key_packages: Sequence[str], **details: object) -> Build:
        """Describes the build. Its checksum covers the files as they are now, since two builds may share a version."""
        shown = {name: self.packages[name] for name in key_packages if name in self.packages}
        return Build(
            source="package",
            sha256=files.folder_digest(self.library, _is_content),
            details={"packages": shown, **details},
        )


def _is_content(file: Path) -> bool:
    """False for an installer's own notes on when and from where it installed."""
    return file.name == "METADATA" if file.parent.suffix == ".dist-info" else file.name != ".package-lock.json"


def ensure(pin: PackagePin, python: Path | None = None) -> Environment:
    """The environment for this pin, on omh's own Python or another."""
    return installed(pin, installer(pin, python))


def interpreter(python: Path | None) -> list[str]:
    return [str(python.resolve())] if python else [sys.base_prefix, sys.implementation.cache_tag]


def installer(pin: PackagePin, python: Path | None) -> Installer:
    return Installer(
        interpreter(python),
        "bin/python",
        "lib/*/site-packages",
        partial(install, pin, python),
        _versions,
        partial(_mismatch, pin),
    )


def newest(package: str) -> str:
    """The newest release or, if there is none, pre-release."""
    found, done = _resolved(package)
    if not found:
        raise _failure(f"Can't find a release of {package}", done)
    return str(max(found, key=Version))


def releases(package: str, first: str, last: str) -> list[str]:
    """The releases in a range, but for yanked ones and pre-releases.

    uv can't list them, but only it knows all of the user's indexes and logins. So it is asked for the newest, over and
    over, each time without those that it has named.
    """
    found: list[str] = []
    while True:
        wanted = f"{package}>={versions.order(first)},<={versions.order(last)}{''.join(f',!={v}' for v in found)}"
        named, done = _resolved(wanted, "--prerelease=disallow")
        if done.returncode and "No solution found" not in done.stderr:
            raise _failure(f"Can't list the releases of {package}", done)
        if not (new := named - {*found}):
            return [each for each in found if "+" not in each]  # a local build is no release
        found += new


def _resolved(requirement: str, *more: str) -> tuple[set[str], subprocess.CompletedProcess[str]]:
    """The versions that uv picks. With --universal, it also names those that need another Python or platform."""
    env, options = uv_settings()
    command = ["pip", "compile", "-", "--no-deps", "--universal", *more, "--python", sys.executable, *options]
    done = run_uv(env, *command, stdin=requirement)
    return set(re.findall(r"^[\w.-]+==(\S+)", done.stdout, re.MULTILINE)), done


def installed(pin: PackagePin, installer: Installer, label: str | None = None) -> Environment:
    """Finds or makes the environment. One that is incomplete or holds another version is made again.

    A `label` takes the place of the version, for an environment that holds no release.
    """
    folder, what = (
        _place(pin, installer, label),
        f"{pin.package}'s {label}" if label else f"{pin.package} {pin.version}",
    )

    def make() -> Environment:
        log.info("Installing %s into %s. This happens once.", what, folder)
        if pin.warning:
            log.warning(pin.warning)
        return _make(folder, pin, installer)

    return cached(folder, lambda: _whole(folder, installer), make)


def already_installed(pin: PackagePin, installer: Installer) -> Environment | None:
    return _whole(_place(pin, installer), installer)


def _place(pin: PackagePin, installer: Installer, label: str | None = None) -> Path:
    alone = ["without dependencies"] if pin.without_dependencies else []
    recipe = json.dumps([pin.extras, pin.requirements, *installer.runtime, platform.machine(), *pin.scripts, *alone])
    name = pin.package.removeprefix("@").replace("/", "-")
    digest = hashlib.sha256(recipe.encode()).hexdigest()[:12]
    return data_folder() / "systems" / f"{name}-{label or pin.version}-{digest}"


def run_installer(
    command: Sequence[str | Path], env: Mapping[str, str], folder: Path | None = None, stdin: str = ""
) -> subprocess.CompletedProcess[str]:
    scratch = supervisor.scratch_folder()  # away from any project whose settings would apply
    try:
        return run_program(command, {**env, "TMPDIR": str(scratch)}, folder or scratch, 20 * call_timeout(), stdin)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _read(folder: Path, installer: Installer) -> Environment:
    library = min(folder.glob(installer.library))
    return Environment(folder, library, installer.versions(library))


def _whole(folder: Path, installer: Installer) -> Environment | None:
    try:
        _PACKAGES.validate_json((folder / RECEIPT).read_bytes())
        found = _read(folder, installer)
    except (OSError, ValueError):
        return None
    return found if (folder / installer.required_file).exists() and not installer.mismatch(found.packages) else None


def _make(folder: Path, pin: PackagePin, installer: Installer) -> Environment:
    (folder / RECEIPT).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    try:
        installer.install(folder)
        made = _read(folder, installer)
        if problem := installer.mismatch(made.packages):
            raise RunError(f"Can't install {pin.package} {pin.version}: {problem}")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    files.replace(folder / RECEIPT, json.dumps(made.packages, indent=2, sort_keys=True))
    return made


def install(pin: PackagePin, python: Path | None, folder: Path, wanted: str | None = None) -> None:
    """`wanted` takes the place of the pinned release."""
    env, options = uv_settings()
    # With ==, a local build such as 2.2.1+mine would be taken for 2.2.1, and be preferred to it.
    packages = [wanted or f"{pin.with_extras}==={pin.version}", *pin.requirements]
    uv(pin, env, "venv", "--no-project", "--relocatable", "--python", python or sys.executable, folder)
    # Without bytecode, every instance's first import would take several times as long.
    command: list[str | Path] = ["pip", "install", "--compile-bytecode", "--python", folder, *options]
    if pin.without_dependencies:
        uv(pin, env, *command, "--no-deps", "--", packages.pop(0))
    if packages:
        uv(pin, env, *command, "--", *packages)


def _versions(library: Path) -> dict[str, str]:
    described = (each.metadata for each in distributions(path=[str(library)]))
    return {str(canonicalize_name(each["Name"])): each["Version"] for each in described if "Name" in each}


def _mismatch(pin: PackagePin, packages: Mapping[str, str]) -> str | None:
    found = packages.get(canonicalize_name(pin.package), "nothing")
    if canonicalize_version(found) == canonicalize_version(pin.version):
        return None
    return f"uv installed {found} in its place. Ask for that version, or drop the uv setting that overrides this one."


def uv(pin: PackagePin, env: Mapping[str, str], *arguments: str | Path) -> None:
    if (done := run_uv(env, *arguments)).returncode:
        raise _failure(f"Can't install {pin.package} {pin.version}", done)


def run_uv(
    env: Mapping[str, str], *arguments: str | Path, stdin: str = "", quiet: bool = True
) -> subprocess.CompletedProcess[str]:
    command = [find_uv_bin(), *(["--quiet"] if quiet else []), "--color", "never", *arguments]
    return run_installer(command, {**env, "UV_NO_WRAP": "1"}, stdin=stdin)


def _failure(cannot: str, done: subprocess.CompletedProcess[str]) -> RunError:
    said = without_addresses(done.stderr.strip())
    return RunError(f"{cannot}: {_remedy(said)} uv said:\n{clip(said)}")


def unreachable(said: str) -> str | None:
    return NO_NETWORK.format(source="package index", tool="pip or uv") if _UNREACHABLE.search(said) else None


def _remedy(said: str) -> str:
    if remedy := unreachable(said):
        return remedy
    if "No solution found" in said or "Failed to parse" in said:
        return (
            "the package index has no such version, or none that fits this Python and the pinned requirements. "
            "Check the version asked for."
        )
    return "the install failed. Put right what uv reports and try again, or ask for another version."
