"""Reads the keys and addresses of model providers."""

import json
import os
from pathlib import Path

from ..errors import UsageError
from .dotenv_file import read_dotenv
from .secrets import CREDENTIALS, DISTINCTIVE, conceal, conceal_url

_MODEL_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL")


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
    from_file = read_dotenv(Path(".env"), _MODEL_VARIABLES)
    for name, value in from_file.items():
        if name in CREDENTIALS and len(value) >= DISTINCTIVE:
            conceal(value, name)
        conceal_url(value, name)
    found = {name: os.environ.get(name, "").strip() or from_file.get(name) for name in _MODEL_VARIABLES}
    return {name: value for name, value in found.items() if value}
