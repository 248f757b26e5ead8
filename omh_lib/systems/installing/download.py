"""Downloads that are checked before anything can use them."""

import logging
import os
import ssl
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import httpx
from filelock import FileLock
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TransferSpeedColumn

from ...common import files
from ...errors import RunError

log = logging.getLogger("omh")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_SMALL_FILE_BYTES = 65_536


class Refused(RunError):
    """The host answered, but not with the file."""


class NotFound(Refused):
    """The host answered, and has no such file."""


class WrongChecksum(RunError):
    pass


@contextmanager
def cache_entry(path: Path) -> Iterator[None]:
    """Lets one harness at a time fill `path`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f"{path.name}.lock")):
            yield
    except OSError as error:
        raise RunError(
            f"Can't write {path}: {error.strerror}. Free some space, or point OMH_DATA at a writable folder."
        ) from error


@cache
def _certificates(file: str | None, folder: str | None) -> ssl.SSLContext:
    """Slow to load, so kept for as long as the variables that steer it are the same."""
    trusted = httpx.create_ssl_context()
    trusted.load_default_certs()  # httpx alone wouldn't know a private CA in the system's store
    return trusted


def _client(url: str) -> httpx.Client:
    try:
        trusted = _certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
        direct = httpx.HTTPTransport(trusted) if httpx.URL(url).host in _LOOPBACK else None
        headers = {"Accept-Encoding": "identity"}
        return httpx.Client(verify=trusted, transport=direct, headers=headers, follow_redirects=True, timeout=60)
    except (OSError, ValueError, ImportError) as error:
        raise RunError(f"Can't download {url}: {error}. Check SSL_CERT_FILE and the proxy variables.") from error


@contextmanager
def _get(url: str, start: int = 0) -> Iterator[httpx.Response]:
    headers = {"Range": f"bytes={start}-"} if start else {}
    try:
        with _client(url) as client, client.stream("GET", url, headers=headers) as response:
            if response.status_code == 404:
                raise NotFound(f"{url} does not exist (HTTP 404). Check the pin or the mirror.")
            if response.status_code not in (200, 206):
                raise Refused(f"{url} answered HTTP {response.status_code}. Try again, or use a mirror.")
            yield response
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise RunError(
            f"Can't download {url}: {error}. Check the network and any proxy, "
            "or run `omh fetch` while online and keep its cache."
        ) from error


def download_text(url: str) -> str:
    with _get(url) as response:
        return next(response.iter_bytes(_SMALL_FILE_BYTES), b"").decode(errors="replace")


def download(url: str, target: Path, sha256: str) -> None:
    """`target` appears only when it is whole and has the expected checksum. One that broke off is carried on."""
    draft = target.with_name(f"{target.name}.part")
    try:
        if not _resumed(url, draft, sha256):
            log.info("Downloading %s", url)
            _fill(url, draft, 0)
            if (found := files.sha256(draft)) != sha256:
                draft.unlink()
                raise WrongChecksum(
                    f"Wrong checksum for {url}: expected {sha256}, got {found}. "
                    "The download was discarded. Try again; if it repeats, don't trust this host."
                )
        draft.replace(target)
    finally:
        if not _size(draft):
            draft.unlink(missing_ok=True)


def _resumed(url: str, draft: Path, sha256: str) -> bool:
    """The checksum alone decides: the draft may be of another file, and the host may send another part."""
    if not (start := _size(draft)):
        return False
    log.info("Resuming %s after %s bytes", url, f"{start:,}")
    with suppress(Refused):  # as it is for a draft that is already whole, and by some hosts for any range
        _fill(url, draft, start)
    return files.sha256(draft) == sha256


def _fill(url: str, draft: Path, start: int) -> None:
    name = draft.name.removesuffix(".part")
    columns = (TextColumn(name, markup=False), BarColumn(), DownloadColumn(), TransferSpeedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    with _get(url, start) as response:
        kept = start if response.status_code == 206 else 0  # a host that ignores Range sends everything
        size = response.headers.get("content-length", "")
        task = bar.add_task("", total=kept + int(size) if size.isdigit() else None, completed=kept)
        # Some hosts label a .gz file as gzip-encoded, and unpacking it would change its checksum.
        # The end of a packed stream can't be unpacked at all.
        chunks = response.iter_raw if kept or name.endswith(".gz") else response.iter_bytes
        with draft.open("ab" if kept else "wb") as file, bar:
            for chunk in chunks(1 << 18):
                file.write(chunk)
                bar.advance(task, len(chunk))


def _size(draft: Path) -> int:
    return draft.stat().st_size if draft.exists() else 0
