"""Keeps secrets out of files and logs.

No list of secret names is ever whole. So a value that isn't known to be harmless is written as a digest, and is
concealed: `redact` takes it out of whatever a server or a program says.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote, unquote

PUSH_TOKENS = ("HARNESS_PUSH_TOKEN", "FORGEJO_TOKEN", "GITHUB_TOKEN")
# The variables that omh itself logs in with, or hands to a child for that.
CREDENTIALS = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "HF_TOKEN"),
    *PUSH_TOKENS,
)
REDACTED = "[redacted]"

_DIGEST = re.compile(r"digest:[0-9a-f]{16}")
_PLAIN = re.compile(r"|[+-]?(\d{1,9}(\.\d{0,9})?|\.\d{1,9})(e[+-]?\d{1,2})?|true|false|yes|no|on|off", re.I | re.A)
_URL = re.compile(r"(?P<scheme>\w[\w+.-]*://)(?:(?P<login>[^/]*)@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)(?P<rest>.*)", re.S)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@\"'\\]{1,300}@")
# A shorter value is likely to be part of an ordinary word, so it is hidden only where it stands alone.
DISTINCTIVE = 8
_SHORTEST = 4

_concealed: dict[str, str] = {}  # each secret, with what to call it


def is_plain(value: str) -> bool:
    """Whether it is a plain number or a switch."""
    return bool(_PLAIN.fullmatch(value))


def is_digest(value: str) -> bool:
    return bool(_DIGEST.fullmatch(value))


@cache
def digest(name: str, value: str) -> str:
    """Tells one value from another without showing it. The hash is slow, to make guessing a password costly."""
    hashed = hashlib.scrypt(os.fsencode(value), salt=f"omh {name}".encode(), n=2**14, r=8, p=1, dklen=8)
    return f"digest:{hashed.hex()}"


def conceal(value: str, name: str = "a secret") -> None:
    """From now on, `redact` hides the value. Of a URL it also hides the login and the query's values."""
    parts = (value, *map(str.strip, value.splitlines()), *_url_secrets(value))  # logs are quoted line by line
    _concealed.update({each: name for each in parts if len(each) >= _SHORTEST})


def conceal_url(url: str, name: str) -> None:
    """Conceals the login and the query's values, and leaves the rest of the address to be shown."""
    for secret in _url_secrets(url):
        conceal(secret, name)


def conceal_urls_in_environment() -> None:
    """Children inherit addresses of proxies, mirrors and model servers, and quote them in errors."""
    for name, value in os.environ.items():
        for secret in _url_secrets(value):
            if len(secret) >= DISTINCTIVE:
                conceal(secret, name)


def public_url(url: str, name: str, *, path_is_public: bool = False) -> str:
    """The address to write down for one that a user gave: without its login and query, which are concealed."""
    if not (parts := _URL.fullmatch(url)):
        return url
    conceal_url(url, name)
    path = parts["path"]
    if path.strip("/") and not (path_is_public or is_digest(path.strip("/"))):  # some hosts take a token there
        conceal(parts["host"] + path.rstrip("/"), name)
        for segment in path.split("/"):
            if len(segment) >= DISTINCTIVE and not segment.isalpha():
                conceal(segment, name)
        path = f"/{digest(name, path)}"
    return parts["scheme"] + parts["host"] + path


def _url_secrets(url: str) -> Iterator[str]:
    if parts := _URL.fullmatch(url):
        user, _, password = (parts["login"] or "").partition(":")
        values = [pair.partition("=")[2] or pair for pair in re.split("[?&#]", parts["rest"])]
        for secret in (password or user, *values):
            if not is_plain(secret) or len(secret) >= DISTINCTIVE:
                yield from (secret, unquote(secret))


def _known() -> dict[str, str]:
    """Every secret that this process knows of, with what to call it."""
    given = {os.environ.get(name, "").strip(): name for name in CREDENTIALS}
    return _concealed | {value: name for value, name in given.items() if len(value) >= DISTINCTIVE}


@lru_cache(maxsize=32)
def _pattern(secrets: tuple[str, ...]) -> re.Pattern[str]:
    """Matches each secret as it is, and as JSON and URLs spell it."""
    spellings = {
        spelling
        for secret in secrets
        for spelling in (secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace"))
    }
    choices = [
        re.escape(each) if len(each) >= DISTINCTIVE else rf"(?<![A-Za-z0-9]){re.escape(each)}(?![A-Za-z0-9])"
        for each in sorted(spellings, key=len, reverse=True)
    ]
    return re.compile("|".join(choices))


def redact(text: str) -> str:
    """Hides every secret in a text. Not for JSON or HTML, whose own words a concealed value may equal."""
    if secrets := tuple(_known()):
        text = _pattern(secrets).sub(REDACTED, text)
    return _URL_LOGIN.sub(f"{REDACTED}@", text)


def found_in(text: str) -> str | None:
    """What to call a secret that the text holds. A short one can't be told from an ordinary word."""
    distinctive = {secret: name for secret, name in _known().items() if len(secret) >= DISTINCTIVE}
    return next((name for secret, name in distinctive.items() if _pattern((secret,)).search(text)), None)


def redact_data(data: Any) -> Any:
    """Hides every secret in the texts of JSON data. Keys stay as they are."""
    if isinstance(data, dict):
        return {key: redact_data(value) for key, value in data.items()}
    if isinstance(data, list):
        return [redact_data(each) for each in data]
    return redact(data) if isinstance(data, str) else data
