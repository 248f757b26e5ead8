"""The secrets that a child process or a model may be given, and how they are kept out of files and logs."""

import io
import json
import os
import re
from pathlib import Path

from ..errors import UsageError

_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "HF_TOKEN")
_MODEL_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL")
_NAMES_A_VARIABLE = re.compile(rf"[^#=]*?\b({'|'.join(_MODEL_VARIABLES)})\b", re.IGNORECASE)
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
    values = {name: (value or "").strip() for name, value in dotenv_values(stream=io.StringIO(text)).items()}
    # Skipping a mistyped address would send the questions, and the key, to the provider's own server.
    for number, line in enumerate(text.split("\n"), 1):
        if not (named := _NAMES_A_VARIABLE.match(line)):
            continue
        name, alone = named[1].upper(), next(parse_stream(io.StringIO(line)))
        if alone.key != name or ((alone.value or "").strip() and not values.get(name)):
            raise UsageError(
                f"{path}, line {number}, gives no value. Write it as {name}=value, and close any quote above it."
            )
    return {name: values.get(name, "") for name in _MODEL_VARIABLES}


def redact(text: str) -> str:
    for secret in (*(os.environ.get(name, "").strip() for name in _VARIABLES), *_keys_from_file):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, "[redacted]")
    return _URL_LOGIN.sub("[redacted]@", text)
