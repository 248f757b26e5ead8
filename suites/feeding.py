"""Feeding a source in again proves something only if the system really took it."""

from collections.abc import Sequence

from omh_lib.api import Outcome


def feed_problem(outcomes: Sequence[Outcome]) -> str | None:
    """None if each paragraph was stored, or was turned away as one that the system knows."""
    if not outcomes:
        return "The system stored nothing, and gave no reason."
    return next((outcome.refusal for outcome in outcomes if not (outcome.ok or outcome.duplicate)), None)
