"""The secrets that a child process may be given, and how they are kept out of files and logs."""

import json
import os
import re

from ..errors import UsageError

_VARIABLES = ("ANTHROPIC_API_KEY", "HF_TOKEN")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@\"'\\]{1,300}@")
# Replacing anything shorter would damage ordinary words.
_SHORTEST = 8


def model_access() -> dict[str, str]:
    """The variables that --enrichment hands to a server."""
    given = {name: os.environ.get(name, "").strip() for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")}
    key = given["ANTHROPIC_API_KEY"]
    if key in ("", "your_key_here"):  # the second is from OmniMem's settings template
        raise UsageError("--enrichment needs an API key. Set ANTHROPIC_API_KEY, or leave the flag out.")
    # A server would print such a key escaped or over several lines, and `redact` would miss it.
    if json.dumps(key) != f'"{key}"':
        raise UsageError(
            "ANTHROPIC_API_KEY holds a line break, a quotation mark or another character that no key has. "
            "Set it to the key alone."
        )
    return {name: value for name, value in given.items() if value}


def redact(text: str) -> str:
    for name in _VARIABLES:
        if len(secret := os.environ.get(name, "").strip()) >= _SHORTEST:
            text = text.replace(secret, "[redacted]")
    return _URL_LOGIN.sub("[redacted]@", text)
