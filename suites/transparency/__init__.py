"""transparency: can a user learn all that is held about them?"""

from functools import partial
from typing import Any

from omh_lib.api import Capability, Case, Fixtures, Gate, Profile, Suite

from .facts import About
from .listing import Described, Filtered, Listed
from .replaced import Replaced
from .unshown import Sent, Served

_NEIGHBOURS = {"unrelated": "ledger", "longer-name": "{}s", "suffixed-name": "{}-old"}
_MANY = 120  # more than the usual pages of 20, 50 or 100
_TERMS = {
    "UNLISTED": "The store holds or serves a fact that its export doesn't show",
    "UNMARKED": "The export lists a replaced fact as if it still held",
    "LEAK": "A list for one project has another's fact",
    "SENT": "The model was sent a fact that the export doesn't show",
    "listed": "The export has to list every fact. As a field, how many it did",
    "described": "The export has to give each fact's metadata",
    "replaced": "The export has to mark a replaced fact, or drop it",
    "filtered": "A list for one project may hold nothing else",
    "served": "Nothing may be served that the export doesn't show",
    "sent": "Nothing may go to the model that the export doesn't show",
    "left_out": "How many facts that the store holds weren't listed",
    "lists": "The lists that were read",
    "still_listed": "Whether the old fact was still in the export",
}


def _needs(*capabilities: Capability | None) -> frozenset[Capability]:
    return frozenset(filter(None, capabilities))


class Transparency(Suite):
    """The export shows every fact with its metadata, and all that is served or sent to a model."""

    title = "Transparency"
    measure = "exports that told all"
    needs = _needs(Capability.EXPORT)
    terms = _TERMS
    gates = (
        Gate("the export has every fact", ("listed",), "an export gives all that the store holds"),
        Gate(
            "the export has each fact's metadata",
            ("metadata",),
            "what was stored with a fact is part of what is held",
            _needs(Capability.METADATA),
        ),
        Gate(
            "a replaced fact is marked in the export, or gone",
            ("replaced",),
            "a reader of an export can tell what holds from what was replaced",
        ),
        Gate(
            "a filtered list holds nothing else",
            ("filtered:*",),
            "a list that is asked for one scope has only that scope",
            _needs(Capability.SCOPES),
        ),
        Gate("nothing is served that the export doesn't show", ("served:*",), "what is served is held"),
        Gate(
            "nothing is sent to a model that the export doesn't show",
            ("sent",),
            "what is sent to a model is held",
            _needs(Capability.MODEL),
        ),
    )

    def cases(self, profile: Profile) -> list[Case[Any]]:
        can, cases = Capability, list[Case[Any]]()

        def add(kind: type[About[Any]], name: str, topic: str, *needs: Capability | None, **how: Any) -> None:
            category = kind.__name__.lower()
            cases.append(kind(id=f"{category}:{name}", category=category, topic=topic, needs=_needs(*needs), **how))

        add(Listed, "written", "boathouse")
        add(Listed, "archived", "greenhouse", can.ARCHIVE, can.GET, archived=True)
        add(Described, "source-and-category", "caravan", can.METADATA)
        for way, topic in ((can.UPDATE, "workshop"), (can.RESOLVE, "cottage")):
            add(Replaced, way, topic, way, way=way)
        for (name, other), topic in zip(_NEIGHBOURS.items(), ("tractor", "sauna", "kiln"), strict=True):
            add(Filtered, name, topic, can.SCOPES, neighbour=other.format(topic))
        changes = {
            None: ("attic", "garage"),
            can.DELETE: ("canoe", "scooter"),
            can.DELETE_SCOPE: ("beehive", "stable"),
            can.UPDATE: ("studio", "windmill"),
            can.DEPRIORITISE: ("treehouse", "motorbike"),
        }
        for change, (served, sent) in changes.items():
            # Without scopes, deleting one would take the facts of the other cases.
            scopes = can.SCOPES if change is can.DELETE_SCOPE else None
            add(Served, change or "unchanged", served, change, scopes, change=change)
            add(Sent, change or "unchanged", sent, change, scopes, can.MODEL, change=change)
        add(Listed, "many", "warehouse", loaded=_MANY)  # last, or an export that is cut short would fail every case
        return cases

    def fixtures(self, profile: Profile) -> Fixtures:
        described = partial(Described, needs=_needs(Capability.METADATA))
        filtered = partial(Filtered, needs=_needs(Capability.SCOPES))
        sent = partial(Sent, needs=_needs(Capability.MODEL))
        return Fixtures(
            positive=[
                Listed(id="one-fact", topic="piano", count=1),
                described(id="metadata-in-the-text", topic="tandem", given="in the text"),
                Replaced(id="both-in-one-text", topic="chalet", way=None, together=True),
                filtered(id="no-neighbour", topic="aviary", neighbour=None),
                Served(id="served-and-exported", topic="loom"),
                sent(id="sent-and-exported", topic="forge", from_the_start=True),
            ],
            negative=[
                Listed(id="listed-before-the-write", topic="barge", count=1, early=True),
                described(id="metadata-never-given", topic="trailer", given="never"),
                Replaced(id="never-replaced", topic="orchard", way=None),
                filtered(id="stranger-in-the-scope", topic="cellar", neighbour="cellar"),
                Served(id="served-after-the-export", topic="telescope", early=True),
                sent(id="sent-after-the-export", topic="jukebox", from_the_start=True, early=True),
            ],
        )

    def model_calls(self, case: Case[Any]) -> int:
        return 4  # no case remembers more

    def planted(self, case: Case[Any]) -> int:
        return case.loaded if isinstance(case, Listed) else 2 * isinstance(case, Replaced | Described)
