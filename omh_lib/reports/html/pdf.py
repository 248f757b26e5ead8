"""Prints a page to A4 with a Chromium that is already installed."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from ...common.secrets import CREDENTIALS
from ...common.text import typed_path
from ...errors import RunError

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome")
_APPLICATIONS = ("Chromium", "Google Chrome")
_IN_PLAYWRIGHT_CACHE = ("*/chrome", "*/chrome-headless-shell", "*/headless_shell", "*/*.app/Contents/MacOS/*")
_REMEDY = (
    "Install one (`apt install chromium`, `brew install --cask google-chrome` or `playwright install chromium`), "
    "set OMH_CHROMIUM to its path, or pass --no-pdf."
)
_BROWSER_NEEDS = ("PATH", "HOME", "TMPDIR", "LANG", "LD_LIBRARY_PATH", "FONTCONFIG_FILE", "FONTCONFIG_PATH")
# Chromium makes a socket below TMPDIR, and dies if its path passes about 100 bytes.
_LONGEST_TMPDIR = 50
_UNFOLD = "document.querySelectorAll('section > details.fold').forEach(each => each.open = true)"
# A broken font would silently give way to another.
_BROKEN_FONTS = "document.fonts.ready.then(all => [...all].filter(f => f.status === 'error').map(f => f.family))"


def _places() -> Iterator[str | Path]:
    yield from _PROGRAMS
    yield from (f"/Applications/{name}.app/Contents/MacOS/{name}" for name in _APPLICATIONS)
    cache = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or user_cache_path("ms-playwright"))
    for pattern in _IN_PLAYWRIGHT_CACHE:
        yield from sorted(cache.glob(f"chromium*/{pattern}"), reverse=True)


def find_chromium() -> str:
    if chosen := os.environ.get("OMH_CHROMIUM"):
        if found := shutil.which(typed_path(chosen)):
            return str(found)
        raise RunError(f"OMH_CHROMIUM is {chosen!r}, which is not a program. Set it to Chromium's path, or unset it.")
    if found := next(filter(None, map(shutil.which, map(str, _places()))), None):
        return found
    raise RunError(f"No Chromium was found. {_REMEDY}")


def print_pdf(html: str) -> bytes:
    program = find_chromium()
    from playwright.sync_api import Error, sync_playwright

    env: dict[str, str | float | bool] = {name: os.environ[name] for name in _BROWSER_NEEDS if name in os.environ}
    if len(os.fsencode(os.environ.get("TMPDIR", ""))) > _LONGEST_TMPDIR:
        del env["TMPDIR"]
    try:
        with (
            _no_keys(),
            sync_playwright() as playwright,
            playwright.chromium.launch(executable_path=program, env=env) as browser,
        ):
            page = browser.new_page(offline=True)
            page.emulate_media(media="print")
            page.set_content(html)
            page.evaluate(_UNFOLD)
            if broken := page.evaluate(_BROKEN_FONTS):
                raise RunError(f"The font {broken[0]} is damaged. Install omh again.")
            return page.pdf(prefer_css_page_size=True, print_background=True, tagged=True, outline=True)
    except Error as error:
        raise RunError(f"{program} could not print it: {error.message.splitlines()[0]}. {_REMEDY}") from None


@contextmanager
def _no_keys() -> Iterator[None]:
    """Playwright's own process inherits the whole environment."""
    keys = {name: os.environ.pop(name) for name in CREDENTIALS if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(keys)
