"""Getting a text into a system that may turn it away as a duplicate."""

from collections.abc import Sequence

from omh_lib.api import Instance, Item, Outcome


def write_past_filter(instance: Instance, text: str, scope: str) -> Outcome:
    """Remembers the text, or loads it if a duplicate filter keeps it out."""
    outcome = instance.memory.remember(text, scope)
    return instance.memory.load([Item(text, scope)])[0] if outcome.duplicate else outcome


def feed_problem(outcomes: Sequence[Outcome]) -> str | None:
    """None if each paragraph was stored, or was turned away as one that the system knows."""
    if not outcomes:
        return "The system stored nothing, and gave no reason."
    return next((outcome.refusal for outcome in outcomes if not (outcome.ok or outcome.duplicate)), None)
