"""Fetches, checks and unpacks an OmniMem release."""

import gzip
import os
import platform
import re
import shutil
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from omh_lib.api import RunError, cached, download, download_text
from omh_lib.common import files
from omh_lib.common.places import PinnedVersion, data_folder, system_pin
from omh_lib.common.secrets import public_url

_PLATFORMS = {
    ("Linux", "x86_64"): "linux-amd64",
    ("Linux", "aarch64"): "linux-arm64",
    ("Darwin", "arm64"): "macos-arm64",
}
_LARGEST_UNPACKED_BYTES = 2**30
_MOST_ENTRIES = 1000


class ReleasePin(BaseModel):
    version: PinnedVersion
    releases: str


PIN = ReleasePin(version="7.0.10", releases="https://code.squarecows.com/ric/omnimem/releases/download")
# From OmniMem's changelog. 7.0.11 and 7.1.0 to 7.1.6 were never released by themselves.
KNOWN = ("7.0.3", "7.0.4", "7.0.5", "7.0.6", "7.0.7", "7.0.8", "7.0.9", "7.0.10", "7.0.12", "7.1.7")


class _Receipt(BaseModel):
    url: str
    sha256: str
    binary: str  # its checksum


@dataclass(frozen=True)
class Release:
    binary: Path
    asset: str
    url: str
    sha256: str  # of the tarball


class _Source:
    """Where one file of a release is served."""

    def __init__(self, base: str, file: str) -> None:
        self.file = file
        self._base, self._mark, self._query = base.partition("?")
        self.public = public_url(base, "OMH_RELEASE_URL", path_is_public=base == PIN.releases).rstrip("/") + file

    def url(self, suffix: str = "") -> str:
        return f"{self._base.rstrip('/')}{self.file}{suffix}{self._mark}{self._query}"


def asset_name(version: str) -> str:
    host = (platform.system(), platform.machine())
    if host not in _PLATFORMS:
        raise RunError(f"OmniMem publishes no tarball for {' '.join(host)}. Build it and pass --binary.")
    return f"omnimem-{version}-{_PLATFORMS[host]}.tar.gz"


def fetch(version: str) -> Release:
    asset = asset_name(version)
    mirror = os.environ.get("OMH_RELEASE_URL", "").strip()
    source = _Source(mirror or system_pin("omnimem", PIN).releases, f"/v{version}/{asset}")
    folder = data_folder() / "releases" / asset.removesuffix(".tar.gz")
    binary, receipt = folder / "omnimem", folder / "receipt.json"
    known = cached(folder, lambda: _found(binary, receipt), lambda: _fill(source, version, binary, receipt))
    # A receipt of an earlier release may hold a mirror's whole address.
    return Release(binary, asset, _Source(known.url.removesuffix(source.file), source.file).public, known.sha256)


def _fill(source: _Source, version: str, binary: Path, receipt: Path) -> _Receipt:
    sha256 = _published_checksum(source, version)
    binary.parent.mkdir(exist_ok=True)
    tarball = binary.with_name(source.file.rpartition("/")[2])
    try:
        download(source.url(), tarball, sha256)
        unpack(tarball, binary)
    finally:
        tarball.unlink(missing_ok=True)
    known = _Receipt(url=source.public, sha256=sha256, binary=files.sha256(binary))
    files.replace(receipt, known.model_dump_json())
    return known


def evict(release: Release) -> None:
    shutil.rmtree(release.binary.parent, ignore_errors=True)


def _found(binary: Path, receipt: Path) -> _Receipt | None:
    """The receipt, or None if it is missing or the binary no longer has its checksum."""
    try:
        known = _Receipt.model_validate_json(receipt.read_bytes())
        if known.binary != files.sha256(binary):
            return None
        if not os.access(binary, os.X_OK):  # a cache that travelled in a zip file has lost its modes
            binary.chmod(0o755)
        return known
    except (OSError, ValueError):
        return None


def _published_checksum(source: _Source, version: str) -> str:
    url = source.public
    if (line := download_text(source.url(".sha256"))) is None:
        where = "the mirror in OMH_RELEASE_URL" if os.environ.get("OMH_RELEASE_URL") else "OmniMem's releases page"
        raise RunError(
            f"OmniMem {version} has no release for this platform: {url}.sha256 does not exist. "
            f"Check the version against {where}."
        )
    if not (match := re.match(r"([0-9a-fA-F]{64})\b", line.strip())):
        raise RunError(f"{url}.sha256 holds no checksum, but {line[:80]!r}. Check the mirror or the proxy.")
    return match[1].lower()


def unpack(tarball: Path, binary: Path) -> None:
    """Copies out the one file named `omnimem`, wherever it sits. Nothing else is ever extracted."""
    try:
        with tarfile.open(tarball, "r:gz") as archive:
            found = [member for member in _safe_members(archive) if PurePosixPath(member.name).name == "omnimem"]
            if len(found) != 1:
                raise tarfile.TarError(f"it holds {len(found)} files named omnimem, not one")
            source = archive.extractfile(found[0])
            assert source
            binary.unlink(missing_ok=True)
            with binary.open("wb") as target:
                shutil.copyfileobj(source, target)
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise RunError(f"Refusing {tarball.name}: {error}. Report it to whoever published it.") from error
    binary.chmod(0o755)


def _safe_members(archive: tarfile.TarFile) -> list[tarfile.TarInfo]:
    regular, size = [], 0
    for number, member in enumerate(archive, 1):
        path = PurePosixPath(member.name)
        if path.is_absolute() or ".." in path.parts:
            raise tarfile.TarError(f"{member.name!r} points outside the archive")
        if not (member.isfile() or member.isdir()):
            raise tarfile.TarError(f"{member.name!r} is a link or a device")
        size += member.size
        if size > _LARGEST_UNPACKED_BYTES or number > _MOST_ENTRIES:
            raise tarfile.TarError(f"it holds more than 1 GB or {_MOST_ENTRIES} entries")
        if member.isfile():
            regular.append(member)
    return regular
