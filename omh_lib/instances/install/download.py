"""Downloads that are checked before anything can use them."""

import logging
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TransferSpeedColumn

from ...common import files
from ...common.certificates import trusted_certificates
from ...errors import RunError
from ..deadline import Deadline, call_timeout

log = logging.getLogger("omh")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_SMALL_FILE_BYTES = 65_536
_RETRY_SECONDS = (0.5, 1, 2, 4)
_PASSING_TROUBLE = {408, 429, *range(500, 600)} - {501}  # 501 is how some hosts refuse a range


class HostRefused(RunError):
    """The host answered, but not with the file."""


class _NotFound(HostRefused):
    """The host answered, and has no such file."""


class WrongChecksum(RunError):
    """The host sent another file than the pinned one."""


def _client(url: str) -> httpx.Client:
    try:
        trusted = trusted_certificates()
        direct = httpx.HTTPTransport(trusted) if httpx.URL(url).host in _LOOPBACK else None
        headers = {"Accept-Encoding": "identity"}
        return httpx.Client(verify=trusted, transport=direct, headers=headers, follow_redirects=True)
    except (OSError, ValueError, ImportError) as error:
        raise RunError(f"Can't download {url}: {error}. Check SSL_CERT_FILE and the proxy variables.") from error


@contextmanager
def _get(url: str, headers: Mapping[str, str], whole: Deadline) -> Iterator[tuple[httpx.Response, Deadline]]:
    """Asks again while the host is busy. The connection is cut unless the deadline that it gives is renewed."""
    step = Deadline(2 * call_timeout())
    try:
        with _client(url) as client:
            for usual_wait in (*_RETRY_SECONDS, None):
                step.renew()
                # httpx drops the Authorization header at a redirect to another origin.
                with step.enforced() as cut, client.stream("GET", url, headers=headers, extensions=cut) as response:
                    if response.status_code in (200, 206):
                        yield response, step
                        return
                wait = _wait(response, usual_wait)
                if wait is None or wait > min(step.seconds, whole.left):
                    raise _refusal(url, response.status_code)
                log.info("%s answered HTTP %s. Trying again in %g s.", url, response.status_code, wait)
                time.sleep(wait)
    except (TimeoutError, httpx.TimeoutException):
        raise RunError(
            f"Can't download {url}: the host is too slow. Try again to carry on, or raise OMH_TIMEOUT."
        ) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise RunError(
            f"Can't download {url}: {error}. Check the network and any proxy, "
            "or run `omh fetch` while online and keep its cache."
        ) from error


def _wait(response: httpx.Response, usual: float | None) -> float | None:
    """Seconds until the next try, or None if there is to be none."""
    if usual is None or response.status_code not in _PASSING_TROUBLE:
        return None
    asked = response.headers.get("retry-after", "")
    return float(asked) if asked.isdecimal() else usual


def _refusal(url: str, status: int) -> HostRefused:
    if status == 404:
        return _NotFound(f"{url} does not exist (HTTP 404). Check the pin or the mirror.")
    remedy = "Check any login or token" if status in (401, 403) else "Try again"
    return HostRefused(f"{url} answered HTTP {status}. {remedy}, or use a mirror.")


def download_text(url: str) -> str | None:
    """The start of a small text file, or None if the host has no such file."""
    with suppress(_NotFound), _get(url, {}, Deadline(20 * call_timeout())) as (response, _):
        return next(response.iter_bytes(_SMALL_FILE_BYTES), b"").decode(errors="replace")
    return None


def download(url: str, target: Path, sha256: str, *, token: str = "") -> None:
    """Downloads a file, carrying on an attempt that broke off. `target` appears only once it has the checksum."""
    login, whole = {"Authorization": f"Bearer {token}"} if token else {}, Deadline(20 * call_timeout())
    draft = target.with_name(f"{target.name}.part")
    try:
        if not _resumed(url, draft, sha256, login, whole):
            log.info("Downloading %s", url)
            _fill(url, draft, 0, login, whole)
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


def _resumed(url: str, draft: Path, sha256: str, login: dict[str, str], whole: Deadline) -> bool:
    """Tries to finish a draft. Only the checksum decides, since the draft or the part sent may be of another file."""
    if not (start := _size(draft)):
        return False
    log.info("Resuming %s after %s bytes", url, f"{start:,}")
    with suppress(HostRefused):  # as it is for a draft that is already whole, and by some hosts for any range
        _fill(url, draft, start, login, whole)
    return files.sha256(draft) == sha256


def _fill(url: str, draft: Path, start: int, login: dict[str, str], whole: Deadline) -> None:
    name = draft.name.removesuffix(".part")
    columns = (TextColumn(name, markup=False), BarColumn(), DownloadColumn(), TransferSpeedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    with _get(url, login | ({"Range": f"bytes={start}-"} if start else {}), whole) as (response, step):
        kept = start if response.status_code == 206 else 0  # a host that ignores Range sends everything
        size = response.headers.get("content-length", "")
        task = bar.add_task("", total=kept + int(size) if size.isdecimal() else None, completed=kept)
        # Some hosts label a .gz file as gzip-encoded, and unpacking it would change its checksum.
        # The end of a packed stream can't be unpacked at all.
        chunks = response.iter_raw if kept or name.endswith(".gz") else response.iter_bytes
        with draft.open("ab" if kept else "wb") as file, bar:
            for chunk in chunks(1 << 18):
                file.write(chunk)
                bar.advance(task, len(chunk))
                if step.passed or whole.passed:
                    raise TimeoutError
                step.renew()


def _size(draft: Path) -> int:
    return draft.stat().st_size if draft.exists() else 0
