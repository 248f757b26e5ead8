"""The two ways a command stops early. A message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class OmhError(Exception):
    exit_code: int


class UsageError(OmhError):
    """Bad usage or bad input. Nothing has been changed."""

    exit_code = 2


class RunError(OmhError):
    """A crash, a timeout, a failed download or an unreadable reply: the status is ERROR."""

    exit_code = 4


class SetupRequired(RunError):
    """This machine lacks something that omh can't install by itself."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    names = sorted(known)
    return UsageError(f"Unknown {kind} {name!r}.{suggestion(name, names)} Choose from: {', '.join(names)}.")


def suggestion(name: str, known: Iterable[str]) -> str:
    nearest = get_close_matches(name, list(known), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
