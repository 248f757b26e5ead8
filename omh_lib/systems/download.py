"""Downloads that are checked before anything can use them."""

import hashlib
import logging
import os
import ssl
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import httpx
from filelock import FileLock
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TransferSpeedColumn

from ..errors import RunError

log = logging.getLogger("omh")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_SMALL_FILE_BYTES = 65_536


class NotFound(RunError):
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
def _get(url: str) -> Iterator[httpx.Response]:
    try:
        with _client(url) as client, client.stream("GET", url) as response:
            if response.status_code == 404:
                raise NotFound(f"{url} does not exist (HTTP 404). Check the pin or the mirror.")
            if response.status_code != 200:
                raise RunError(f"{url} answered HTTP {response.status_code}. Try again, or use a mirror.")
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
    """`target` appears only when it is whole and has the expected checksum."""
    draft = target.with_name(f"{target.name}.part")
    digest = hashlib.sha256()
    log.info("Downloading %s", url)
    columns = (TextColumn(target.name, markup=False), BarColumn(), DownloadColumn(), TransferSpeedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    try:
        with _get(url) as response, draft.open("wb") as file, bar:
            size = response.headers.get("content-length", "")
            task = bar.add_task("", total=int(size) if size.isdigit() else None)
            # Some hosts label a .gz file as gzip-encoded, and unpacking it would change its checksum.
            chunks = response.iter_raw if target.suffix == ".gz" else response.iter_bytes
            for chunk in chunks(1 << 18):
                file.write(chunk)
                digest.update(chunk)
                bar.advance(task, len(chunk))
        if digest.hexdigest() != sha256:
            raise WrongChecksum(
                f"Wrong checksum for {url}: expected {sha256}, got {digest.hexdigest()}. "
                "The download was discarded. Try again; if it repeats, don't trust this host."
            )
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
