"""Keeps the secrets that a child process may have been given out of files and logs."""

import os
import re

_VARIABLES = ("ANTHROPIC_API_KEY", "HF_TOKEN")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@\"'\\]{1,300}@")
# Replacing anything shorter would damage ordinary words.
_SHORTEST = 8


def redact(text: str) -> str:
    for name in _VARIABLES:
        if len(secret := os.environ.get(name, "").strip()) >= _SHORTEST:
            text = text.replace(secret, "[redacted]")
    return _URL_LOGIN.sub("[redacted]@", text)
