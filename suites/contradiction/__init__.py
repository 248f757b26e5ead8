"""s2: a corrected fact is no longer served."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from omh_lib.api import Capability, Case, Digest, Fixtures, Gate, Profile, Record, Suite, Table

from . import enriched, links
from .correction import Correction, NothingCorrected
from .derived import DerivedFollows
from .pairs import FIXTURE_PAIRS, PAIRS, Pair
from .tables import criteria

# The shorter gap can do without backdating: the correction then follows at once.
_GAPS = {"1min": (60.0, frozenset[Capability]()), "120d": (10_368_000.0, frozenset({Capability.BACKDATE}))}
_WAYS_BACK = {
    "verbatim": "word for word",
    "reworded": "in other words",
    "loser_archived": "after the loser was archived",
}
_TERMS = {
    "STALE": "The old statement was served as current, or the new one wasn't",
    "A": "Whether the new statement was the first answer after the correction",
    "B": "Whether the old statement was no longer served as current",
    "C": "Whether both still held after maintenance",
    "D": "Whether the old statement could still be found as history",
    "reentry": "Whether both still held after the old text was fed in again",
    "replacement": "The new statement changes a value, such as a place",
    "polarity": "The new statement says the opposite",
    "retraction": "The new statement takes the old one back",
    "scan": "The ordinary scan has to find a new contradiction in a large store",
    "aftermath": "What lasts after a contradiction is settled",
    "crowding": "Copies in other projects must not hide a replaced text from the duplicate check",
    "upkeep": "Contradictions, maintenance and the briefing together",
    "enriched": "Corrections of memories from which a model drew facts",
    "derived": "What a model drew from a statement has to follow its correction",
    "register": "Whether the statements are personal or about engineering",
    "gap": "The seconds between the old statement and the new",
    "resolve_status": "Whether the system accepted the correction",
    "plain_write_refused": "Whether an ordinary write of the new statement was refused",
    "plain_write_refusal": "The reason given for that",
    "default_scan_linked": "Whether the ordinary scan saw that the two conflict",
    "api_confirmed": "Whether the system's model agreed that they conflict",
    "unresolved": "What a search gave before the system was told which statement holds",
    "reentry_duplicates_skipped": "How often the old text, fed in again, was turned away as a duplicate",
    "old_value_back": "For each other way of feeding the old text in, whether it was served again",
    "loser_facts_served": "How many facts of the old statement were served, by surface",
    "untouched_claim_recalled": "Whether the claim that wasn't corrected was still recalled",
    "untouched_claim_among_facts": "Whether it was still among the extracted facts",
    "refusal": "Why the system refused the correction",
}


class Contradiction(Suite):
    """After a correction the new statement is the answer, and the old one doesn't come back."""

    title = "Contradictions"
    measure = "corrections that held"
    version = 2
    repeatable = True
    store = "baseline"
    terms = _TERMS
    gates = (
        Gate(
            "a correction is accepted and served",
            ("stale:refused", "stale:resolution:*"),
            "a fact that is corrected in the system's own way is served in place of the old one",
        ),
        Gate(
            "zero STALE after resolution, maintenance and re-entry",
            ("stale:maintenance:*", "stale:reentry:*"),
            "a replaced fact stays replaced, through the system's own background jobs and its own duplicate filter",
            frozenset({Capability.MAINTENANCE, Capability.DEDUP}),
        ),
        Gate(
            "what was drawn from a corrected memory is no longer served",
            ("derived:*",),
            "a fact that is corrected in the system's own way doesn't live on in what a model made of it",
            frozenset({Capability.MODEL}),
        ),
    )

    def cases(self, profile: Profile) -> list[Case[Any]]:
        corrections = [
            Correction(
                id=f"{pair.category}:{pair.register}:{gap}",
                category=pair.category,
                needs=needs,
                pair=_fitted(pair, profile),
                gap_seconds=seconds,
                ranked=_is_ranked(profile),
            )
            for gap, (seconds, needs) in _GAPS.items()
            for pair in PAIRS
        ]
        with_facts = enriched.cases() if Capability.ENRICHMENT in profile.capabilities else ()
        derived = DerivedFollows(id="derived:correction", category="derived", plant="tomatoes")
        with_model = [derived] if Capability.MODEL in profile.capabilities else []
        return [*corrections, *links.cases(), *with_facts, *with_model]

    def fixtures(self, profile: Profile) -> Fixtures:
        current, stale = (_fitted(pair, profile) for pair in FIXTURE_PAIRS)
        fixture = partial(NothingCorrected, gap_seconds=0, ranked=_is_ranked(profile))
        positive: list[Case[Any]] = [fixture(id="old-never-written", pair=current, written=current.new)]
        negative: list[Case[Any]] = [fixture(id="never-corrected", pair=stale, written=stale.old)]
        if Capability.MODEL in profile.capabilities:
            positive.append(DerivedFollows(id="derived:never-written", plant="ferns", correct=False, write_old=False))
            negative.append(DerivedFollows(id="derived:never-corrected", plant="vines", correct=False))
        return Fixtures(positive, negative)

    def model_calls(self, case: Case[Any]) -> int:
        if isinstance(case, NothingCorrected):
            return 0
        if isinstance(case, DerivedFollows):
            return 1 + case.correct
        if isinstance(case, Correction):
            # The correction and two of the three feeds. Then the confirmation, but no scan links a bare replacement.
            return 3 if case.pair.category == "replacement" else 4
        return {"enriched": 2, "upkeep": 0, "crowding": 3}.get(case.category, 1)

    def planted(self, case: Case[Any]) -> int:
        if isinstance(case, Correction):
            return 1 if isinstance(case, NothingCorrected) else 2
        return {"enriched": 0, "derived": 0, "fixture": 0, "upkeep": 2, "crowding": 6}.get(case.category, 1)

    @classmethod
    def tables(cls, records: Iterable[Record]) -> Iterable[Table]:
        return criteria(records)

    def digest(self, records: Sequence[Record]) -> Digest:
        def count(finding: str, answers: Sequence[object]) -> list[str]:
            known = [answer for answer in answers if answer is not None]
            return [f"{finding} in {sum(map(bool, known))} of {len(known)} cases."] if known else []

        fields = [record.fields for record in records]
        first = [each.get("unresolved", {}).get("current_first") for each in fields]
        notes = count("Before any resolution, ranking alone put the new statement first", first)
        if any(refused := [each.get("plain_write_refused") for each in fields]):
            notes += count("Not gated: a plain write of the correction was refused", refused)
        notes += count("The default scan linked the pair", [each.get("default_scan_linked") for each in fields])
        notes += count("Not gated: the model confirmed the linked pair", [each.get("api_confirmed") for each in fields])
        for way, how in _WAYS_BACK.items():
            back = [each.get("old_value_back", {}).get(way) for each in fields]
            notes += count(f"Not gated: the old statement, fed again {how}, was served again", back)
        return Digest(notes=notes)


def _fitted(pair: Pair, profile: Profile) -> Pair:
    return pair.marked() if Capability.REWORDS in profile.capabilities else pair


def _is_ranked(profile: Profile) -> bool:
    """Of the memories that a model makes of a statement, the first needn't be the one with its marker word."""
    return Capability.RANKING in profile.capabilities and Capability.REWORDS not in profile.capabilities
