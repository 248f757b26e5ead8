"""Installs a package from npm into a cached folder of its own, without running its scripts."""

import json
import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from ...common.excerpts import clip
from ...errors import RunError
from ..sandbox import download_environment
from . import interpreters
from .environments import NO_NETWORK, Environment, Installer, PackagePin, installed, run_installer
from .package_index import without_addresses

# Where npm finds its own settings, cache and logins.
_FOR_NPM = re.compile(r"(?i:npm_config_.*)|XDG_.*|HOME")
# The last three undo settings of the user's that would put the packages elsewhere, or leave no list of them.
_INSTALL = "install --ignore-scripts --no-audit --no-fund --global=false --workspaces=false --package-lock"
_UNREACHABLE = re.compile(r"request to \S+ failed|network|timeout|ENOTCACHED", re.IGNORECASE)
_LISTED = TypeAdapter[list[str] | str](list[str] | str)  # npm prints a list of one as a string
_NO_SUCH_VERSION = "the registry has no such version. Check the version asked for."


class _Problem(BaseModel):
    code: str = ""
    summary: str = ""


class _Failure(BaseModel):
    error: _Problem


def ensure(pin: PackagePin) -> Environment:
    """The environment for this pin. Once whole, it needs no npm, network or write."""
    return installed(pin, installer(pin))


def installer(pin: PackagePin) -> Installer:
    return Installer(["npm"], _manifest(pin), "node_modules", partial(install, pin), _versions, partial(_mismatch, pin))


def program(environment: Environment, pin: PackagePin) -> Path:
    """The script that the package installs as its command."""
    manifest = environment.folder / _manifest(pin)
    commands = json.loads(manifest.read_bytes()).get("bin")
    if not commands:
        raise RunError(f"{pin.package} {pin.version} has no command to run. Ask for another version.")
    return manifest.parent / str(commands if isinstance(commands, str) else next(iter(commands.values())))


def releases(package: str) -> list[str]:
    done = run_installer([interpreters.npm(), "view", "--json", "--no-update-notifier", package, "versions"], _env())
    try:
        listed = _LISTED.validate_json(done.stdout)
    except ValueError:
        raise RunError(f"Can't list the releases of {package}: {_explained(done.stdout, done.stderr)}") from None
    return [listed] if isinstance(listed, str) else listed


def newest(package: str) -> str:
    """The release that the registry calls the latest."""
    cannot = f"Can't find a release of {package}:"
    try:
        listed = _LISTED.validate_json(run(cannot, None, "view", "--", package, "version"))
    except ValueError:
        raise RunError(f"{cannot} none is tagged latest. Name a version.") from None
    return listed if isinstance(listed, str) else listed[-1]


def run(cannot: str, folder: Path | None, *arguments: str | Path) -> str:
    """npm's output. `cannot` begins the message if it fails."""
    done = run_installer([interpreters.npm(), "--json", "--no-update-notifier", *arguments], _env(), folder)
    if done.returncode:
        raise RunError(f"{cannot} {_explained(done.stdout, done.stderr)}")
    return done.stdout


def _manifest(pin: PackagePin) -> str:
    return f"node_modules/{pin.package}/package.json"


def _env() -> dict[str, str]:
    env = {name: value for name, value in download_environment().items() if not name.startswith("HF_")}
    return env | {name: value for name, value in os.environ.items() if _FOR_NPM.fullmatch(name)}


def install(pin: PackagePin, folder: Path, wanted: str | None = None) -> None:
    """`wanted` takes the place of the pinned release."""
    folder.mkdir()
    (folder / "package.json").write_text("{}")  # or npm would install into the nearest project above
    cannot = f"Can't install {pin.package} {pin.version}:"
    run(cannot, folder, *_INSTALL.split(), "--", wanted or f"{pin.package}@{pin.version}", *pin.requirements)
    if not (folder / _manifest(pin)).is_file():
        raise RunError(f"{cannot} npm installed nothing. Check its settings, such as dry-run, with `npm config list`.")
    if pin.scripts:
        run(cannot, folder, "rebuild", "--ignore-scripts=false", "--", *pin.scripts)


def _versions(library: Path) -> dict[str, str]:
    """Reads each package's version from its own manifest. The lock file has only what the registry said."""
    listed = json.loads((library.parent / "package-lock.json").read_bytes()).get("packages", {})
    manifests = {path.removeprefix("node_modules/"): library.parent / path / "package.json" for path in listed if path}
    return {name: json.loads(file.read_bytes()).get("version", "") for name, file in manifests.items() if file.exists()}


def _mismatch(pin: PackagePin, packages: Mapping[str, str]) -> str | None:
    """Says what npm installed in place of the pin. It reads 1.2 as a range, and ignores a label such as +mine."""
    found = packages.get(pin.package)
    return None if found == pin.version else f"{_NO_SUCH_VERSION} The nearest is {found}."


def _explained(out: str, err: str) -> str:
    try:
        problem = _Failure.model_validate_json(out).error
    except ValueError:
        problem = _Problem(summary=err.strip())
    if problem.code in ("ETARGET", "E404"):
        return _NO_SUCH_VERSION
    if _UNREACHABLE.search(f"{problem.code} {problem.summary}"):
        # The code alone: npm's text names the registry by its IP address too.
        return f"{NO_NETWORK.format(source='registry', tool='npm')} npm said: {problem.code or 'no code'}"
    said = clip(without_addresses(f"{problem.code} {problem.summary}".strip()))
    return (
        f"the install failed. Put right what npm reports and try again, or ask for another version. npm said:\n{said}"
    )
