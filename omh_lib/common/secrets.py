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

from ..errors import UsageError

PUSH_TOKENS = ("HARNESS_PUSH_TOKEN", "FORGEJO_TOKEN", "GITHUB_TOKEN")
# The variables that omh itself logs in with, or hands to a child for that.
CREDENTIALS = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "HF_TOKEN"),
    *PUSH_TOKENS,
)
REDACTED = "[redacted]"

_DIGEST = re.compile(r"digest:[0-9a-f]{16}")
_PLAIN = re.compile(r"|[+-]?(\d{1,9}(\.\d{0,9})?|\.\d{1,9})(e[+-]?\d{1,2})?|true|false|yes|no|on|off", re.I | re.A)
_URL = re.compile(
    r"(?P<scheme>\w[\w+.-]*://)(?:(?P<login>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)(?P<rest>.*)", re.S
)
_HOST = re.compile(r"(\[.*\]|[^:]*)(:[0-9]*)?")
_HARMLESS_PATH = re.compile(r"(/api)?(/v[0-9])?/*")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@\"'\\]{1,300}@")
_JSON_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"')
# A shorter value is likely to be part of an ordinary word, so it is hidden only where it stands alone.
DISTINCTIVE = 8
_SHORTEST = 4
_LONGEST_WORD = 15

_concealed: dict[str, str] = {}  # each secret, with what to call it


def without_credentials() -> dict[str, str]:
    """The environment for a child that needs the user's settings, and none of their keys."""
    return {name: value for name, value in os.environ.items() if name not in CREDENTIALS}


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
    # A server may quote one line of it, the token after "Bearer", or the password in a connection string.
    tokens = [each for each in re.split(r"[\s;,=]+", value) if len(each) >= DISTINCTIVE and not each.isalpha()]
    parts = (value, *map(str.strip, value.splitlines()), *tokens, *_url_secrets(value))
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
    if re.search("[^/]@", path) or not _HOST.fullmatch(parts["host"]):
        raise UsageError(f"{name} is not a valid address. Check its port, and percent-encode a /, ? or # in its login.")
    if not (path_is_public or _HARMLESS_PATH.fullmatch(path) or is_digest(path.strip("/"))):  # it may hold a token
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
    return re.compile("|".join(map(_secret_pattern, sorted(secrets, key=len, reverse=True))))


def _secret_pattern(secret: str) -> str:
    """Matches the secret however its punctuation is escaped."""
    body = "".join(each if each.isascii() and each.isalnum() else _spellings(each) for each in secret)
    if secret.isalpha() and len(secret) <= _LONGEST_WORD:
        # It may also be a system's or a category's name, so a name or a path that has it stays whole.
        return rf"(?!\A{body}\Z)(?<![\w/-]){body}(?![\w/-])"
    return body if len(secret) >= DISTINCTIVE else rf"(?<![A-Za-z0-9]){body}(?![A-Za-z0-9])"


def _spellings(character: str) -> str:
    """The character as it is, in JSON or Python nested to any depth, in a URL and in HTML."""
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escapes = (json.dumps(character)[1:-1], ascii(character)[1:-1], "".join(f"\\u{unit}" for unit in units))
    forms = {re.sub(r"(\\\\)+", r"\\\\+", re.escape(each)) for each in (character, f"\\{character}", *escapes)}
    return f"(?i:{'|'.join(sorted(forms))}|{quote(character, safe='', errors='replace')}|&#?\\w{{1,8}};)"


def redact(text: str) -> str:
    """Hides every secret in a text. Not for JSON or HTML, whose own words a concealed value may equal."""
    if secrets := tuple(_known()):
        text = _pattern(secrets).sub(REDACTED, text)
    return _URL_LOGIN.sub(f"{REDACTED}@", text)


def redact_json(text: str) -> str:
    """Hides every secret in the strings of a JSON text, as `redact_data` does, and keeps its layout."""
    return _JSON_STRING.sub(lambda found: f'"{redact(found[1])}"', text)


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
