"""The scenarios of memory-attention-router's testing guide, for any system that routes."""

from dataclasses import replace
from typing import Any

from omh_lib.api import Capability, Case, Fixtures, Gate, Profile, Suite

from .payloads import FACT, OTHER_FACT, OVERFLOWS, SET_UP, A, B, C, D, E, F
from .scenarios import CAPS, Delivery, Overflow

_GUIDE = "a system that declares routing promises to pass memory-attention-router's testing guide"
_CLAIMS = {
    "A": "a planner gets a lasting preference",
    "B": "an executor gets a preference and a procedure",
    "C": "a reflection yields a procedure and a pitfall",
    "D": "a replacement retires the old rule",
    "E": "a contradiction demotes only its target",
    "F": "support decides a close call",
}
_TERMS = {
    "packet": "The memories that the role was handed",
    "ranking": "The order of two close memories",
    "ranking_without_edge": "Their order without the supporting link",
}


class Routing(Suite):
    """Each role gets a small packet of the memories that matter to it."""

    title = "Routing"
    measure = "scenarios that held"
    store = "empty-per-case"
    needs = frozenset({Capability.ROUTING})
    terms = _TERMS
    gates = (
        Gate("set-up makes the store", ("setup:*",), f"{_GUIDE}: set-up"),
        *(Gate(claim, (f"{letter}:*",), f"{_GUIDE}: scenario {letter}") for letter, claim in _CLAIMS.items()),
        *(
            Gate(
                f"a packet has at most {cap} {name.replace('selected', 'memories')}",
                (f"cap:{name}",),
                f"{_GUIDE}: compactness",
            )
            for name, cap in CAPS.items()
        ),
    )

    def cases(self, profile: Profile) -> list[Case[Any]]:
        return [SET_UP, A, B, C, D, E, F, *OVERFLOWS]

    def fixtures(self, profile: Profile) -> Fixtures:
        # E and F have none here, as each carries its own control.
        written = Delivery(id="the-only-memory", task=FACT.task, goal=FACT.text, notes=(FACT,))
        return Fixtures(
            positive=[written],
            negative=[
                replace(written, id="never-written", unwritten=(OTHER_FACT,)),
                replace(SET_UP, id="never-set-up", initialise=False),
                replace(D, id="never-replaced", replaces=False),
                Overflow(id="no-room", task=FACT.task, goal=FACT.text, notes=(FACT,), crowded="facts", room=0),
            ],
        )
