"""Getting a text into a system that may turn it away as a duplicate."""

from collections.abc import Sequence

from omh_lib.api import Instance, Item, Outcome


def write_past_filter(instance: Instance, text: str, scope: str) -> Outcome:
    """Remembers the text, or loads it if a duplicate filter keeps it out."""
    outcome = instance.memory.remember(text, scope)
    return instance.memory.load([Item(text, scope)])[0] if outcome.duplicate else outcome


def feed_problem(outcomes: Sequence[Outcome]) -> str | None:
    """Why a paragraph wasn't taken in, or None if each was stored or was known as a duplicate."""
    if not outcomes:
        return "The system stored nothing, and gave no reason."
    return next((outcome.refusal for outcome in outcomes if not (outcome.ok or outcome.duplicate)), None)
