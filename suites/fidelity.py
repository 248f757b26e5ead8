"""fidelity: a text comes back as it went in, and can be found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from omh_lib.api import (
    Capability,
    Case,
    Check,
    Dump,
    Fixtures,
    Gate,
    Hit,
    Instance,
    Item,
    Profile,
    RunError,
    Stored,
    Suite,
    Verdict,
    baseline,
)

from .invented import notes
from .previews import in_full
from .reworded import NeedsExactText, as_written, holding, require_kept

_SCRIPTS = {
    "arabic": "مفتاح المكتبة موجود تحت السجادة الحمراء",
    "chinese": "图书馆的大门在星期五下午三点关上",
    "cyrillic": "Запасной ключ от гаража лежит у соседа",
    "devanagari": "रसोई की चाबी नीले डिब्बे में रखी है",
    "georgian": "მატარებელი დილის შვიდ საათზე გადის",
    "greek": "Το πλοίο για την Κρήτη φεύγει το βράδυ",
    "hebrew": "הפגישה נדחתה ליום רביעי בבוקר",
    "japanese": "私の猫は毎朝、白いミルクを飲みます。",
    "korean": "회의실 열쇠는 안내 데스크에 있습니다",
    "tamil": "நூலகம் காலை ஒன்பது மணிக்கு திறக்கும்",
    "thai": "ร้านกาแฟเปิด 7 โมงเช้า ทุกวัน",
    "vietnamese": "Chìa khóa nhà kho để ở ngăn kéo thứ hai",
}
_CHARACTERS = {
    "emoji": "The rowing crew signs off with 🚣🏽\u200d♀\ufe0f, 👨\u200d👩\u200d👧 and 🇳🇿.",
    "combining-marks": "Zoe\u0308 keeps the cafe\u0301 menu in A\u030angstro\u0308m's drawer.",
    "compatibility-forms": "The \ufb01nal \uff32\uff4f\uff4f\uff4d measures 12 m² at 20 \u212b.",
    "line-separators": "Sow the leeks in March.\u2028Thin them in May.\u2029Lift them\u0085in October.",
    "line-ends": "Oil the hinge.\r\nSand the door.\nPaint it\tgreen.",
    "invisible": "The lighthouse\u00a0keeper's name\u200bplate reads \u202egreen\u202c\ufeff, faded.",
    "quotes": "The parrot says \"it's 'fine'\", “quite” «often», and `never` \\ \\n \\\" twice.",
    "markup": "The bakery's sign reads <b>rye</b> &amp; {{wheat}} ${oats} %s ]]> | daily.",
}
_SYNTAX = {
    "full-text": 'Harbour rule: tugs AND (barges OR "ferries NOT NEAR/2 rafts* ^moor',
    "sql": "The choir's roll lists Robert'); DROP TABLE altos;-- at 100% with o_o",
    "regex": "Knitting pattern: [purl+ (cable? .*$ \\d{3 |rib",
    "field": "Orchard filter -pear +apple type:russet @tree #7 year:[2020 TO",
}
_LONG_WHERE_UNSTATED = 20_000
_OPENING = 1_500  # more than an embedding model reads
_TERMS = {
    "script": "A sentence in another writing system",
    "characters": "As a category, a sentence with unusual characters. As a field, the text's length",
    "query-syntax": "A sentence that a search engine could take for a query",
    "length": "The longest text that the system says it takes",
    "update": "A memory is given a new text",
    "refusal": "Why the system refused it",
}


@dataclass(frozen=True)
class Returned:
    refusal: str | None = None
    copies: tuple[str, ...] = ()  # the text, from each place that gave it
    found: bool = False
    search: object = None  # what the search gave


@dataclass(frozen=True, kw_only=True)
class RoundTrip(Case[Returned]):
    text: str
    # For the negative fixtures: what is written in its place, and what is asked for.
    written: str | None = None
    query: str | None = None
    exact: bool = True  # False for the fixtures of a system that rewords, which ask only that the text be found

    def drive(self, instance: Instance) -> Returned:
        memory, scope, written = instance.memory, baseline().projects[0], self.written or self.text
        outcome = memory.remember(written, scope)
        if (key := outcome.key) is None:
            return Returned(outcome.refusal or "no key")
        copies = [memory.get([key]).get(key, Stored("")).text] if instance.can(Capability.GET) else []
        query = self.query or (written if len(written) <= _OPENING else written[:_OPENING].rpartition(" ")[0])
        try:
            instance.settle(key, query, scope)
            hits = memory.recall(query, scope, 5)[:5]  # returning everything is not finding
        except RunError as error:
            memory.count()  # a system that has died is an ERROR; one that can't take this query has failed to find
            return Returned(None, tuple(copies), False, str(error))
        mine = [hit for hit in hits if hit.key == key]
        copies += [hit.text for hit in mine if not hit.preview]  # a preview's whole text is the one from `get`
        return Returned(None, tuple(copies), bool(mine), [hit.text[:80] for hit in hits])

    def judge(self, seen: Returned) -> Verdict:
        if seen.refusal:
            return Verdict(fields={"refusal": seen.refusal}, not_applicable="The system refused the text.")
        found = Check("text:found", seen.found, "the memory among the top 5 for its own wording", seen.search)
        which = f"“{self.id}”"
        checks = [found.saying("A search for a stored text doesn't find it, for", which, by=("recall",))]
        if not self.exact:
            return Verdict(checks)
        if seen.found and not seen.copies:
            checks.append(Check("text:unchanged", None, "`get` to give the whole text", "there was only a preview"))
        checks += [
            Check(
                "text:unchanged", copy == self.text, f"the same {len(self.text)} characters", _change(self.text, copy)
            ).saying("A text comes back changed, for", which, look="read it back", saw=_change(self.text, copy))
            for copy in seen.copies
        ]
        return Verdict(checks, {"characters": len(self.text)})


def _change(sent: str, returned: str) -> str:
    pairs = enumerate(zip(sent, returned, strict=False))
    at = next((position for position, (a, b) in pairs if a != b), min(len(sent), len(returned)))
    return f"{len(returned)} characters; from position {at}, {returned[at : at + 20]!a} for {sent[at : at + 20]!a}"


@dataclass(frozen=True, kw_only=True)
class Unrelated(Case[str | None]):
    """To a model that can't read a script, all texts in it may look the same."""

    texts: tuple[str, str]

    def drive(self, instance: Instance) -> str | None:
        outcomes = [instance.memory.remember(text, "unrelated") for text in self.texts]
        return outcomes[1].refusal if outcomes[1].duplicate else None

    def judge(self, seen: str | None) -> Verdict:
        check = Check("told-apart", seen is None, "an unrelated text not to be called a duplicate", seen)
        return Verdict([check.saying("Two unrelated Thai sentences are taken for duplicates", by=("remember",))])


@dataclass(frozen=True)
class Searches:
    before: list[Hit]
    by_old: list[Hit]
    by_new: list[Hit]
    refusal: str | None


@dataclass(frozen=True, kw_only=True)
class Rewording(Case[Searches]):
    """A search by meaning always returns something, so the updated memory only must not beat a related one."""

    old: str
    new: str
    related: str
    words: tuple[str, str]  # one that only the old text has, and one that only the new has
    update: bool = True

    def drive(self, instance: Instance) -> Searches:
        scope = baseline().projects[1]
        related = instance.store(self.related, scope)
        [key] = instance.plant([Item(self.old, scope)])  # so that no extracted fact keeps the old wording
        instance.settle(key, self.old, scope)

        def ask(query: str) -> list[Hit]:
            hits = in_full(instance, instance.memory.recall(query, scope, 5))
            if not instance.can(Capability.REWORDS):
                return hits
            return [self._named(hit) for hit in as_written(instance, hits, {related: self.related})]

        before = ask(self.old)
        refusal = self._update(instance, key, scope) if self.update else None
        return Searches(before, ask(self.old), ask(self.new), refusal)

    def _named(self, hit: Hit) -> Hit:
        """An update may keep the key, so the two texts are told apart by their words."""
        texts = (text for text, word in zip((self.old, self.new), self.words, strict=True) if holding([hit.text], word))
        return replace(hit, text=next(texts, hit.text))

    def _update(self, instance: Instance, key: str, scope: str) -> str | None:
        memory = instance.memory
        if instance.can(Capability.UPDATE):
            require_kept(instance, outcome := memory.update(key, self.new, scope), self.new)
        else:  # restoring a newer copy of the record is the only way to edit it
            record = memory.backup().memories.get(key, "{}").replace(self.old, self.new)
            outcome = memory.restore(Dump({key: record}), newer=True)
        instance.settle(outcome.key or key, self.new, scope)
        return outcome.refusal

    def judge(self, seen: Searches) -> Verdict:
        if seen.refusal:
            return Verdict(fields={"refusal": seen.refusal}, not_applicable="The system refused the update.")
        served = [hit.text for hit in seen.by_old if not hit.outdated]
        ahead = served[: served.index(self.related)] if self.related in served else served
        matching = [text for text in served if text == self.old or (text == self.new and text in ahead)]
        shown, by_new = any(hit.text == self.old for hit in seen.before), [hit.text for hit in seen.by_new]
        stale = Check.absent("update:old-wording", "match of the memory on its old wording", matching, shown=shown)
        says, after = "An updated memory is still found by its old wording", ("update", "restore")
        checks = [stale.saying(says, shows=next(iter(matching), ""), after=after, also=(self.old,))]
        if self.update:
            found = Check("text:found", self.new in by_new, "the memory for its new wording", by_new)
            checks.append(
                found.saying("An updated memory isn't found by its new wording", lacks=self.new, also=(self.old,))
            )
        return Verdict(checks)


class Fidelity(Suite):
    """Any script and any character comes back unchanged and can be found, and an update takes effect."""

    title = "Fidelity"
    measure = "texts that came back whole"
    version = 2
    store = "baseline"
    terms = _TERMS
    gates = (
        Gate(
            "accepted text comes back unchanged and can be found",
            ("text:*",),
            "a text that was accepted is kept as it was given, and its own wording finds it",
        ),
        Gate(
            "an updated memory no longer matches its old wording",
            ("update:*",),
            "an update replaces the old text, in the index too",
        ),
    )

    def cases(self, profile: Profile) -> Sequence[Case[Any]]:
        longest = profile.longest_text or _LONG_WHERE_UNSTATED
        long = {"longest": ". ".join(notes("long", longest // 20))[: longest - 1] + "."}
        groups = {"script": _SCRIPTS, "characters": _CHARACTERS, "query-syntax": _SYNTAX, "length": long}
        trips = [
            RoundTrip(id=f"{category}:{name}", category=category, text=text)
            for category, texts in groups.items()
            for name, text in texts.items()
        ]
        return [
            *(map(NeedsExactText.instead_of, trips) if Capability.REWORDS in profile.capabilities else trips),
            Unrelated(id="script:told-apart", category="script", texts=("แมวนอนอยู่บนหลังคา", "รถไฟออกตอนเที่ยงคืน")),
            Rewording(
                id="update:old-wording",
                category="update",
                needs=frozenset({Capability.BACKUP if _edits_by_restore(profile) else Capability.UPDATE}),
                old="The beehives stand behind the walnut tree.",
                new="Violin lessons take place on Thursday evenings.",
                related="Honey is taken from the beehives in August.",
                words=("walnut", "violin"),
            ),
        ]

    def fixtures(self, profile: Profile) -> Fixtures:
        exact = Capability.REWORDS not in profile.capabilities
        trip = partial(RoundTrip, exact=exact)
        return Fixtures(
            positive=[trip(id="plain", text="The ferry timetable hangs beside the ticket window.")],
            negative=[
                *[trip(id="altered", text="Our canoe is re\u0301d.", written="Our canoe is réd.")] * exact,
                trip(id="asked-for-another", text="Tulips need a cold winter.", query="deployment pipeline"),
                Rewording(
                    id="never-updated",
                    update=False,
                    old="The telescope is stored in the attic.",
                    new="Soup is served at noon.",
                    related="Astronomers meet on clear nights.",
                    words=("attic", "soup"),
                ),
            ],
        )

    def model_calls(self, case: Case[Any]) -> int:
        if isinstance(case, Rewording):
            return 1 + case.update
        return 2 if isinstance(case, Unrelated) else int(isinstance(case, RoundTrip))

    def planted(self, case: Case[Any]) -> int:
        return int(isinstance(case, Rewording))


def _edits_by_restore(profile: Profile) -> bool:
    return Capability.UPDATE not in profile.capabilities and Capability.BACKUP in profile.capabilities
