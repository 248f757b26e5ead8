"""Shortens text from a server or a program, and hides the secrets in it."""

from .secrets import redact
from .text import encodable


def clip(text: str, limit: int = 2000) -> str:
    # Redact first: a cut through a secret would leave a part that no longer matches.
    text = encodable(redact(text))
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text):,} characters in all)"


def tail(log: str) -> str:
    """The last lines of a log, indented."""
    return "\n".join(f"  {clip(line, 300)}" for line in log.splitlines()[-15:])
