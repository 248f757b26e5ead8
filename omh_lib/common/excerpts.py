"""Shortens a program's output for an error or for evidence, with secrets hidden."""

from .secrets import redact
from .text import encodable


def clip(text: str, limit: int = 2000) -> str:
    # Redact first: a cut through a secret would leave a part that no longer matches.
    text = encodable(redact(text))
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text):,} characters in all)"


def tail(log: str) -> str:
    """The last lines of a log, indented."""
    return "\n".join(f"  {clip(line, 300)}" for line in log.splitlines()[-15:])


def ending(code: int) -> str:
    """Says how a process ended, given its exit code."""
    return f"was killed by signal {-code}" if code < 0 else f"exited with {code}"
