"""residue: is a deleted text still on the disk?"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from omh_lib.api import (
    Capability,
    Case,
    Check,
    Digest,
    Fixtures,
    Gate,
    Instance,
    Profile,
    Record,
    Steps,
    Suite,
    Verdict,
    baseline,
)

from .invented import notes, word
from .reworded import markers

_TERMS = {
    "ON_DISK": "After a deletion and a clean stop, a file still holds the text",
    "residue": "A text is removed, and then every file of the store is read",
    "sentence_in": "The files that hold the whole sentence",
    "word_in": "The files that hold its rare word, as a search index would",
}


@dataclass(frozen=True)
class Traces:
    sentence: list[str]
    word: list[str]
    twin: list[str]
    refusal: str | None


@dataclass(frozen=True, kw_only=True)
class Erased(Case[Traces | None]):
    place: str
    promised: bool
    removal: Literal["forget", "scope", "update"] | None = "forget"
    write: bool = True
    recalled: bool = False
    aged: bool = False  # written before a restart, so that it has left the journal for the main file
    padding: int = 0  # sentences before it, to push it onto an overflow page

    @property
    def sentence(self) -> str:
        return f"The {self.place} opens with the passphrase {word(self.id)}."

    @property
    def twin(self) -> str:
        return f"Deliveries for the {self.place} are signed for by badge {word(f'twin of {self.id}')}."

    @property
    def rare_word(self) -> str:
        # A full-text index drops the letters that a word shares with the one before it, and may stem its end.
        return word(self.id)[2:-1]

    def drive(self, instance: Instance) -> Steps[Traces | None]:
        scope, key = self.id.replace(":", "-"), ""
        text = ". ".join([*notes(self.id, self.padding), self.sentence])
        # As long, since a store may compress only long texts; and in other words, so that it is no duplicate.
        twin = " ".join([*(item.text for item in baseline().items[: self.padding // 3]), self.twin])
        if longest := instance.profile.longest_text:
            text, twin = text[-longest:].lstrip(), twin[-longest:].lstrip()
        if not self.aged and self.removal:
            yield _restart
        instance.key_of(instance.memory.remember(twin, f"beside-{scope}"), self.twin)
        if self.write:
            key = instance.key_of(instance.memory.remember(text, scope), text)
        if self.aged and not (yield _restart):
            return None
        if self.recalled:  # not by the rare word: a system may keep its queries
            instance.memory.recall(f"{self.place} opens", scope, 5)
        refusal = self._remove(instance, key, scope)
        # At once, and for this case alone: another's writes could cover the traces, as when an index merges.
        control = markers(self.twin)[0][2:-1] if instance.can(Capability.REWORDS) else self.twin
        found = instance.scan((self.sentence, self.rare_word, control))
        return Traces(found[self.sentence], found[self.rare_word], found[control], refusal)

    def _remove(self, instance: Instance, key: str, scope: str) -> str | None:
        if self.removal == "update":
            return instance.memory.update(key, f"The {self.place} has no lock any more.", scope).refusal
        if self.removal == "scope":
            return instance.memory.forget_scope(scope).refusal
        return instance.memory.forget(key, scope).refusal if self.removal else None

    def judge(self, seen: Traces | None) -> Verdict:
        if seen is None:
            return Verdict(not_applicable="The store lost memories in a restart, which `durability` judges.")
        # A promise to erase covers a deletion, not the history that an update may keep.
        kind = "erased" if self.promised and self.removal != "update" else "residue"
        says = f"{'A replaced' if self.removal == 'update' else 'A forgotten'} text is still on the disk, in"
        checks = [
            Check.absent(f"{kind}:{part}", f"file with {what}", files, shown=bool(seen.twin)).saying(
                says,
                Path(files[0]).name if files else "",
                shows=self.rare_word,
                by=(),
                look="stop the system, and read its files",
                saw=f'{", ".join(files)} holds "{text}"',
            )
            for part, what, files, text in (
                ("sentence", "the sentence", seen.sentence, self.sentence),
                ("word", "its rare word", seen.word, self.rare_word),
            )
        ]
        if seen.refusal:
            checks.append(Check(f"{kind}:accepted", False, "the deletion to be accepted", seen.refusal))
        return Verdict(checks, {"sentence_in": seen.sentence, "word_in": seen.word}, fail_label="ON_DISK")


def _restart(instance: Instance, cases: Sequence[Erased]) -> bool:
    """Returns whether the store kept its memories."""
    before = instance.memory.count()
    instance.restart()
    return instance.memory.count() >= before


class Residue(Suite):
    """After a delete and a clean stop, no file of the instance holds the text."""

    title = "Residue"
    measure = "deleted texts off the disk"
    version = 2
    needs = frozenset({Capability.DELETE, Capability.PERSISTENT})
    terms = _TERMS
    gates = (
        Gate(
            "erased text is off the disk",
            ("erased:*",),
            "the system promises that a deletion takes the text off the disk",
            frozenset({Capability.ERASURE}),
        ),
    )

    def cases(self, profile: Profile) -> Sequence[Case[Any]]:
        def case(name: str, place: str, needs: Capability = Capability.DELETE, **how: Any) -> Erased:
            promised = Capability.ERASURE in profile.capabilities
            return Erased(id=name, category="residue", place=place, promised=promised, needs=frozenset({needs}), **how)

        return [
            case("forget:fresh", "wine cellar"),
            case("forget:after-restart", "server room", aged=True),
            case("forget:after-recall", "bicycle shed", recalled=True),
            case("forget:long-text", "bank vault", aged=True, padding=200),
            case("delete-scope", "map archive", Capability.DELETE_SCOPE, removal="scope", aged=True),
            case("update", "garden gate", Capability.UPDATE, removal="update", aged=True),
        ]

    def fixtures(self, profile: Profile) -> Fixtures:
        return Fixtures(
            positive=[Erased(id="never-written", place="signal box", promised=True, removal=None, write=False)],
            negative=[Erased(id="never-deleted", place="pump house", promised=True, removal=None)],
        )

    def model_calls(self, case: Case[Any]) -> int:
        return 1 + case.write + (case.removal == "update") if isinstance(case, Erased) else 0

    def digest(self, records: Sequence[Record]) -> Digest:
        scanned = [record.fields for record in records if "word_in" in record.fields]
        notes = [
            f"{what} stayed in `{file}` in {count} of {len(scanned)} cases."
            for what, field in (("The sentence", "sentence_in"), ("Its rare word", "word_in"))
            for file, count in Counter(file for each in scanned for file in each[field]).items()
        ]
        return Digest(notes=notes)
