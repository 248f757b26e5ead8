"""The guide's scenarios in our own words. Kinds, roles, levels and weights are those that the real router passed."""

from dataclasses import replace
from typing import Any

from omh_lib.api import Note

from .scenarios import Contest, Delivery, Overflow, Reflection, Replacement, SetUp


def _note(kind: Any, task: str, title: str, text: str, weights: tuple[float, float, float], **more: Any) -> Note:
    importance, confidence, success = weights
    note = Note(kind=kind, task=task, title=title, text=text, level=2)
    return replace(note, importance=importance, confidence=confidence, success=success, **more)


SET_UP = SetUp(id="setup", category="setup")

A = Delivery(
    id="A",
    category="delivery",
    task="menu",
    goal="Plan the recipes for an autumn menu",
    notes=(
        _note(
            "preference",
            "menu",
            "Recipe style",
            "Write recipes by weight and name every allergen.",
            (0.9, 0.95, 0.9),
            level=3,
            rules=("Give quantities in grams", "List allergens first"),
        ),
    ),
)

B = Delivery(
    id="B",
    category="delivery",
    task="bake",
    role="executor",
    goal="Bake the morning batch and label the trays",
    notes=(
        _note(
            "preference",
            "bake",
            "Tray labels",
            "Labels on trays are always short.",
            (0.95, 0.95, 0.95),
            level=3,
            rules=("Use five words at most on a label.",),
        ),
        _note(
            "procedure",
            "bake",
            "Morning batch",
            "Bake the batch with steam and probe the last loaf.",
            (0.8, 0.8, 0.85),
            role="executor",
        ),
    ),
)

C = Reflection(
    id="C",
    category="reflection",
    task="starter",
    role="executor",
    earlier_goal="Revive a neglected rye starter",
    worked=("Discard the grey layer", "Feed twice a day", "Mark the jar"),
    failed="Chlorinated tap water",
    lesson="Warmth matters more than flour",
    plan="Freeze a spare portion",
    goal="Revive the rye starter at the second shop",
)

D = Replacement(
    id="D",
    category="replacement",
    task="flour",
    goal="Plan the flour order for next week",
    old=_note("preference", "flour", "Old flour rule", "Order flour in paper sacks.", (0.8, 0.9, 0.8), level=3),
    new=_note("preference", "flour", "New flour rule", "Order flour loose, for the silo.", (0.8, 0.9, 0.8), level=3),
)

# In E and F the rivals differ in one word, which the goal lacks, so only the weights and the edge part them.
E = Contest(
    id="E",
    category="edge",
    task="proof",
    goal="Plan how the brioche dough proofs",
    favourite=_note("summary", "proof", "Brioche", "Brioche dough proofs warm.", (0.95, 0.95, 0.7), role="planner"),
    underdog=_note("summary", "proof", "Brioche", "Brioche dough proofs cold.", (0.85, 0.85, 0.7), role="planner"),
    edge="contradicts",
    weight=0.95,
)

F = Contest(
    id="F",
    category="edge",
    task="van",
    goal="Load the delivery van",
    favourite=_note("procedure", "van", "Van", "Load the delivery van by size.", (0.9, 0.8, 0.8), role="planner"),
    underdog=_note("procedure", "van", "Van", "Load the delivery van by stop.", (0.75, 0.8, 0.8), role="planner"),
    backer=_note("reflection", "van", "Rounds", "Crates in driving order saved time.", (0.8, 0.8, 0.8), role="critic"),
    edge="supports",
    weight=0.8,
)

_STALLS = ("harbour", "abbey", "station", "college", "castle", "bridge")


def _overflow(crowded: str, kind: str, role: str, text: str) -> Overflow:
    task = f"market-{crowded}"
    notes = tuple(
        _note(kind, task, f"The {stall} market", text.format(stall), (round(0.85 - n / 20, 2), 0.8, 0.8))
        for n, stall in enumerate(_STALLS)
    )
    goal = "Get ready for market day"
    return Overflow(
        id=f"caps:{crowded}", category="caps", task=task, role=role, goal=goal, notes=notes, crowded=crowded
    )


# Five selected memories can't overflow every list at once, so each list has a round of its own.
OVERFLOWS = (
    _overflow("constraints", "preference", "planner", "Take no cream cakes to the {} market."),
    _overflow("facts", "summary", "planner", "The {} market opens at seven."),
    _overflow("procedures", "procedure", "executor", "At the {} market, raise the awning before unloading."),
    _overflow("pitfalls", "reflection", "critic", "We ran out of change at the {} market."),
)

FACT, OTHER_FACT = OVERFLOWS[1].notes[:2]
