"""The secrets that a child process or a model may be given, and how they are kept out of files and logs."""

import io
import json
import os
import re
from pathlib import Path

from ..errors import UsageError

_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "HF_TOKEN")
_MODEL_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL")
_URL_LOGIN = re.compile(r"(?<=://)[^/\s@\"'\\]{1,300}@")
# Replacing anything shorter would damage ordinary words.
_SHORTEST = 8
_keys_from_file: set[str] = set()


def model_access() -> dict[str, str]:
    """The variables that --enrichment hands to a server. They never come from .env."""
    given = {name: os.environ.get(name, "").strip() for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")}
    key = given["ANTHROPIC_API_KEY"]
    if key in ("", "your_key_here"):  # the second is from OmniMem's settings template
        raise UsageError("--enrichment needs an API key. Set ANTHROPIC_API_KEY, or leave the flag out.")
    check_key("ANTHROPIC_API_KEY", key)
    return {name: value for name, value in given.items() if value}


def check_key(name: str, key: str) -> None:
    # A server would print such a key escaped or over several lines, and `redact` would miss it.
    if json.dumps(key) != f'"{key}"':
        raise UsageError(
            f"{name} holds a line break, a quotation mark or another character that no key has. "
            "Set it to the key alone."
        )


def model_variables() -> dict[str, str]:
    """The keys and addresses for agents and judges: the shell's, or else those in ./.env.

    The environment isn't changed, so no child process inherits anything from the file.
    """
    from_file = _read_dotenv(Path(".env"))
    _keys_from_file.update(value for name, value in from_file.items() if name in _VARIABLES)
    found = {name: os.environ.get(name, "").strip() or from_file.get(name) for name in _MODEL_VARIABLES}
    return {name: value for name, value in found.items() if value}


def _read_dotenv(path: Path) -> dict[str, str]:
    from dotenv import dotenv_values
    from dotenv.parser import parse_stream

    from .files import read_text  # it brings in pydantic, which `omh --help` can do without

    if not path.exists() or path.is_dir():  # a virtual environment often has that name
        return {}
    text = read_text(path)
    # Skipping a mistyped address would send the questions, and the key, to the provider's own server.
    for line in parse_stream(io.StringIO(text)):
        named = re.match(rf"(\s*)(?:\w+ +)?\W?({'|'.join(_MODEL_VARIABLES)})\b", line.original.string, re.IGNORECASE)
        if named and line.key != named[2].upper() and (line.error or line.key):
            number, name = line.original.line + named[1].count("\n"), named[2].upper()
            raise UsageError(f"{path}, line {number}, can't be read. Write it as {name}=value.")
    values = dotenv_values(stream=io.StringIO(text))
    return {name: (values.get(name) or "").strip() for name in _MODEL_VARIABLES}


def redact(text: str) -> str:
    for secret in (*(os.environ.get(name, "").strip() for name in _VARIABLES), *_keys_from_file):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, "[redacted]")
    return _URL_LOGIN.sub("[redacted]@", text)
