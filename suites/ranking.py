"""s5: scores follow the documented weights, and articles expire."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from omh_lib.api import Capability, Case, Check, Fixtures, Gate, Hit, Instance, Item, Profile, Steps, Suite, Verdict

from .reworded import NeedsExactText

_AGES = (0, 30, 45, 90, 120, 150, 200, 400, 900)
# Similarities come rounded to four places, and a memory ages a little while it is measured.
_TOLERANCE = 0.001
_FACT = "The lighthouse lamp is cleaned with a soft chamois cloth."
_RANKS = frozenset({Capability.RANKING})
_EXPIRES = frozenset({Capability.ARTICLES, Capability.MAINTENANCE, Capability.GET})
# Each with whether it is due. Age alone expires nothing, and nor does a date on what no feed brought.
_ARTICLES = (
    (Item("A new kiln design halves the gas used in firing.", "RSS", "article", 2, expires_in_days=28), False),
    (Item("Beekeepers report a record lavender harvest.", "RSS", "article", 29.9, expires_in_days=0.1), False),
    (Item("A cargo airship finished its first ocean crossing.", "RSS", "article", 30.1, expires_in_days=-0.1), True),
    (Item("Glassblowers are turning to electric furnaces.", "RSS", "article", 45, expires_in_days=-15), True),
    (Item("Tidal turbines now power a whole island.", "RSS", "article", 60, expires_in_days=30), False),
    (Item("Slate roofs last longest with copper nails.", "notes", "knowledge", 45, expires_in_days=-15), False),
)
_TERMS = {
    "recency": "An older memory has to get the documented lower weight",
    "deprioritise": "A memory of lowered priority has to get its documented weight",
    "experience": "A memory that took effort has to get its documented weight",
    "expiry": "Maintenance has to archive expired articles, and no others",
    "expected": "The weight that the system documents",
    "measured": "The hit's score divided by its similarity",
    "state": "The article's state after maintenance",
    "recalled": "Whether a search still gave it",
}


@dataclass(frozen=True, kw_only=True)
class Weight(Case[Hit | None]):
    """Asks for a memory by its own text, so that its score over its similarity is the weight."""

    item: Item
    documented: Callable[[Item, float, bool], float]
    deprioritise: bool = False

    def drive(self, instance: Instance) -> Hit | None:
        scope = self.item.scope or ""
        [key] = instance.plant([self.item])
        instance.settle(key, self.item.text, scope)
        if self.deprioritise:
            instance.memory.deprioritise(key)
        return next((hit for hit in instance.memory.recall(self.item.text, scope, 50) if hit.key == key), None)

    def judge(self, seen: Hit | None) -> Verdict:
        similarity = (seen.similarity if seen else None) or 1.0
        expected = self.documented(self.item, similarity, self.deprioritise) / similarity
        measured = None if seen is None or seen.score is None else seen.score / similarity
        held = measured is not None and abs(measured - expected) <= _TOLERANCE
        return Verdict(
            [
                Check(
                    "weight", held, f"a weight of {expected:.4f}", "no hit" if measured is None else f"{measured:.4f}"
                ).saying(
                    "A hit's score doesn't follow the documented weight for",
                    self.category.replace("deprioritise", "a lowered priority"),
                    by=("recall",),
                    saw=f"gave a weight of {measured or 0:.4f}, and {expected:.4f} is documented",
                )
            ],
            {"expected": round(expected, 4), "measured": None if measured is None else round(measured, 4)},
        )


@dataclass(frozen=True)
class Fate:
    recalled_before: bool
    recalled: bool
    state: str
    no_maintenance: str | None = None


def _one_pass(instance: Instance, cases: Sequence[Case[Any]]) -> str | None:
    return instance.memory.maintain("upkeep").refusal


@dataclass(frozen=True, kw_only=True)
class Expiry(Case[Fate]):
    item: Item
    due: bool
    maintain: bool = True  # the fixtures only write and read

    def drive(self, instance: Instance) -> Steps[Fate]:
        text, scope = self.item.text, self.item.scope or ""
        [key] = instance.plant([self.item])
        before = instance.settle(key, text, scope)
        refusal = (yield _one_pass) if self.maintain else None
        after = any(hit.key == key for hit in instance.memory.recall(text, scope, 10))
        stored = instance.memory.get([key]).get(key)
        return Fate(before, after, stored.state if stored else "deleted", refusal)

    def judge(self, seen: Fate) -> Verdict:
        fields = {"state": seen.state, "recalled": seen.recalled}
        wanted = {"state": "archived", "recalled": False} if self.due else {"state": "active", "recalled": True}
        held = fields == wanted if seen.recalled_before and not seen.no_maintenance else None
        expected = f"{'archived and no longer' if self.due else 'active and still'} recalled"
        check = Check("expiry:due" if self.due else "expiry:fresh", held, expected, seen.no_maintenance or fields)
        says = "Maintenance leaves an expired article in use" if self.due else "Maintenance retires what hasn't expired"
        saw = f"it is {seen.state}, and {'still' if seen.recalled else 'no longer'} recalled"
        return Verdict([check.saying(says, by=("get",), saw=saw)], fields)


class Ranking(Suite):
    """Scores follow the documented weights, and maintenance archives expired articles."""

    title = "Ranking"
    measure = "weights and expiries as documented"
    repeatable = True
    store = "baseline"
    terms = _TERMS
    gates = (
        Gate(
            "expired articles are archived by one maintenance pass",
            ("expiry:due",),
            "what an expiry date means: the article is retired once it has passed",
            _EXPIRES,
        ),
        Gate(
            "maintenance archives no other article",
            ("expiry:fresh",),
            "what an expiry date means: the article stays until then",
            _EXPIRES,
        ),
    )

    def cases(self, profile: Profile) -> list[Case[Any]]:
        def weight(case_id: str, *needs: Capability, deprioritise: bool = False, **traits: Any) -> Case[Any]:
            case = Weight(
                id=case_id,
                category=case_id.partition(":")[0],
                needs=_RANKS.union(needs),
                item=Item(_FACT, case_id.replace(":", "-"), **traits),
                documented=profile.documented_score or _unweighted,
                deprioritise=deprioritise,
            )
            return NeedsExactText.instead_of(case) if Capability.REWORDS in profile.capabilities else case

        return [
            *(weight(f"recency:{age}d", Capability.BACKDATE, age_days=age) for age in _AGES),
            weight("deprioritise", Capability.DEPRIORITISE, deprioritise=True),
            *(weight(f"experience:{effort}", effort=effort) for effort in (3, 5)),
            *(
                Expiry(id=f"expiry:{n}", category="expiry", needs=_EXPIRES, item=item, due=due)
                for n, (item, due) in enumerate(_ARTICLES)
            ),
        ]

    def model_calls(self, case: Case[Any]) -> int:
        return 0  # everything is planted

    def planted(self, case: Case[Any]) -> int:
        return int(isinstance(case, (Weight, Expiry)))

    def fixtures(self, profile: Profile) -> Fixtures:
        def fresh(case_id: str, documented: Callable[[Item, float, bool], float]) -> list[Weight]:
            case = Weight(id=case_id, needs=_RANKS, item=Item(_FACT, case_id), documented=documented)
            return [] if Capability.REWORDS in profile.capabilities else [case]

        def untouched(case_id: str, text: str, *, due: bool) -> Expiry:
            item = Item(text, "RSS", "article", expires_in_days=30)
            return Expiry(id=case_id, needs=_EXPIRES, item=item, due=due, maintain=False)

        return Fixtures(
            positive=[
                *fresh("full-weight", profile.documented_score or _unweighted),
                untouched("fresh-article", "Wool insulation is back in fashion.", due=False),
            ],
            negative=[
                *fresh("half-weight", lambda item, similarity, deprioritised: similarity / 2),
                untouched("never-archived", "A canal lock has reopened to barges.", due=True),
            ],
        )


def _unweighted(item: Item, similarity: float, deprioritised: bool) -> float:
    return similarity
