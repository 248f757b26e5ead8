"""The two ways a command stops early. A message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches


class OmhError(Exception):
    exit_code: int


class UsageError(OmhError):
    """Bad usage or bad input. Nothing has been changed."""

    exit_code = 2

    def __init__(self, problem: str = "", field: str | None = None, item: str | None = None) -> None:
        """`field` is the part of the run's spec that is wrong, such as "binary", and `item` the value or key in it.

        The command line then names the flag, and a campaign the file and the line.
        """
        super().__init__(f"{item}: {problem}" if item else problem)
        self.problem, self.field, self.item = problem, field, item


class RunError(OmhError):
    """A crash, a timeout, a failed download or an unreadable reply: the status is ERROR."""

    exit_code = 4


class Indeterminate(RunError):
    """A call timed out, or the system died during it, so it may or may not have taken effect."""


class Refused(RunError):
    """The system refused a call. Whoever can take a refusal for an observation catches this."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class NothingKept(RunError):
    """A system's model kept nothing of a text that a case can't do without, so the case doesn't apply."""


class Unsettled(RunError):
    """The system was still at work when the time was up, so the case is unproven."""


class SetupRequired(RunError):
    """This machine lacks something that omh can't install by itself."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    names = sorted(known)
    return UsageError(f"Unknown {kind} {name!r}.{suggestion(name, names)} Choose from: {', '.join(names)}.")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A "Did you mean" to append to a message, or "" if no known name is near."""
    nearest = get_close_matches(name, list(known), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
