"""upgrade: a newer version opens an older one's store with everything as it was."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from omh_lib.api import (
    Capability,
    Case,
    Check,
    Fixtures,
    Gate,
    Instance,
    Item,
    Memory,
    Outcome,
    Profile,
    RunError,
    Steps,
    Suite,
    Verdict,
    baseline,
)

from .invented import sentences, word
from .reworded import holding, markers

_SOURCE = "what was acknowledged stays when a newer version takes over the store"
# A winner and its loser, which every version's scan links.
_CONFLICT = ("Never water the orchids at noon in summer.", "Always water the orchids at midday.")


def _go_back(instance: Instance, cases: Sequence[Case[Any]]) -> None:
    instance.shared["newer"] = instance.system
    instance.start_afresh(instance.older)


def _upgrade(instance: Instance, cases: Sequence[Case[Any]]) -> str | None:
    """Returns why the newer version would not start. It has already started on an empty store."""
    try:
        instance.restart(system=instance.shared["newer"])
    except RunError as error:
        return str(error)
    return None


@dataclass(frozen=True)
class View:
    """What can be seen of some memories. Each list has one entry for each."""

    recalled: list[bool]
    seen_elsewhere: bool
    stored: list[dict[str, str] | None]
    warned: list[bool]
    deletion_audited: list[bool]


@dataclass(frozen=True)
class Views:
    before: View | None = None
    after: View | None = None
    failure: str | None = None


@dataclass(frozen=True, kw_only=True)
class Carried(Case[Views]):
    """The last of the items is acted on. Those before it show that the probes work."""

    items: tuple[Item, ...]
    act: Callable[[Memory, list[str], str], Outcome] | None = None
    hides: bool = False  # the act takes the memory out of recall

    def drive(self, instance: Instance) -> Steps[Views]:
        yield _go_back
        keys, before = [], None
        if all(map(instance.can, self.needs)):
            keys = instance.plant(self.items)
            instance.settle(keys[-1], self.items[-1].text, self.items[-1].scope or "")
            if self.act is None or self.act(instance.memory, keys, self.items[-1].scope or "").ok:
                before = self.look(instance, keys, capabilities := instance.profile.capabilities)
        if failure := (yield _upgrade):
            return Views(before, failure=failure)
        return Views(before, before and self.look(instance, keys, capabilities))

    def look(self, instance: Instance, keys: list[str], older_can: frozenset[Capability]) -> View:
        memory, can, last = instance.memory, older_can & instance.profile.capabilities, self.items[-1]
        key_of = dict(zip(self.items, keys, strict=False))

        def recalled(item: Item, scope: str) -> bool:
            # Returning everything is not finding, but what is to be hidden counts wherever it comes.
            depth = None if item is last and (self.hides or scope != item.scope) else 10
            hits = [hit for hit in instance.whole(memory.recall(item.text, scope, 10)[:depth]) if not hit.outdated]
            if instance.can(Capability.REWORDS):
                return any(key_of.get(item) == hit.key or holding([hit.text], *markers(item.text)) for hit in hits)
            # `get` can't complete the preview of a deleted memory, so its key says whose it is.
            return any(key_of.get(item) == hit.key if hit.preview else item.text == hit.text for hit in hits)

        stored = memory.get(keys) if Capability.GET in can else {}
        # Only a deletion: the newer version may well add rows of its own.
        rows = memory.audit(keys[-1:]) if Capability.AUDIT in can and self.category == "deletion" else {}
        dead_ends = [item for item in self.items if item.dead_end and Capability.DEAD_ENDS in can]
        return View(
            recalled=[recalled(item, item.scope or "") for item in self.items],
            seen_elsewhere=recalled(last, "elsewhere"),
            stored=[asdict(stored[key]) if key in stored else None for key in keys],
            warned=[bool(memory.warnings(item.dead_end or "", item.scope or "")) for item in dead_ends],
            deletion_audited=[any(row.deletion for row in found) for found in rows.values()],
        )

    def judge(self, seen: Views) -> Verdict:
        if seen.failure:
            return Verdict(
                [
                    Check("opens", False, "the newer version to start on the older store", seen.failure).saying(
                        "The newer version doesn't start on the older one's store"
                    )
                ]
            )
        if seen.before is None or seen.after is None:
            return Verdict(not_applicable="The older version lacks or refused what this case needs.")
        if not seen.before.recalled[0]:
            return Verdict([Check("intact:recalled", None, "the older version to recall its memory", "it did not")])
        if seen.before.recalled[-1] == self.hides or not all(seen.before.warned):
            return Verdict(not_applicable="The older version didn't do what it was told, so there is nothing to keep.")
        checks = [Check("opens", True, "the newer version to start on the older store", "it did")]
        for name, before in vars(seen.before).items():
            after = getattr(seen.after, name)
            checks.append(
                Check(f"intact:{name}", before == after, *_difference(before, after)).saying(
                    "An upgrade changes what is stored, in the category", f"“{self.category}”"
                )
            )
        return Verdict(checks)


def _difference(before: Any, after: Any) -> tuple[str, object]:
    if not isinstance(before, list):
        return f"{before}, as before", after
    changed = {n: (old, new) for n, (old, new) in enumerate(zip(before, after, strict=True)) if old != new}
    return f"{ {n: old for n, (old, _) in changed.items()} }, as before", {n: new for n, (_, new) in changed.items()}


@dataclass(frozen=True, kw_only=True)
class Unmoved(Carried):
    """For the fixtures, which stay on one version: two looks, between which the last item may be written."""

    late: bool = False

    def drive(self, instance: Instance) -> Views:  # type: ignore[override]
        keys, can = instance.plant(self.items[:1]), instance.profile.capabilities
        instance.settle(keys[0], self.items[0].text, self.items[0].scope or "")
        before = self.look(instance, keys, can)
        if self.late:
            instance.store(self.items[1].text, self.items[1].scope or "")
        return Views(before, self.look(instance, keys, can))


def _resolve(memory: Memory, keys: list[str], scope: str) -> Outcome:
    memory.link(scope, _CONFLICT[0])
    return memory.resolve(keys[1], keys[0])


def _pair(name: str) -> tuple[Item, ...]:
    return tuple(Item(text, f"upgrade-{name}") for text in sentences(name, 2))


class Upgrade(Suite):
    """A newer version opens an older one's store intact. Needs --upgrade-from."""

    title = "Upgrade"
    measure = "kinds of state kept"
    needs = frozenset({Capability.PERSISTENT})
    upgrades = True
    gates = (Gate("an older version's store opens intact", ("opens", "intact:*"), _SOURCE),)

    def cases(self, profile: Profile) -> Sequence[Case[Any]]:
        def acted(
            name: str, needs: Capability, act: Callable[[Memory, list[str], str], Outcome], hides: bool
        ) -> Carried:
            return Carried(id=name, category=name, needs=frozenset({needs}), items=_pair(name), act=act, hides=hides)

        sample = [item for item in baseline().items if item.scope in baseline().projects and item.age_days < 90][::10]
        dead_end = Item("The cache library leaked memory.", "upgrade-dead-end", effort=4, dead_end=word("upgrade"))
        return [
            Carried(id="memories", category="memories", items=tuple(sample)),
            Carried(id="dead-end", category="dead-end", needs=frozenset({Capability.DEAD_ENDS}), items=(dead_end,)),
            acted("deletion", Capability.DELETE, lambda m, keys, scope: m.forget(keys[1], scope), True),
            acted("archive", Capability.ARCHIVE, lambda m, keys, scope: m.archive(keys[1], scope), True),
            acted("deprioritise", Capability.DEPRIORITISE, lambda m, keys, _: m.deprioritise(keys[1]), False),
            acted("suppression", Capability.SUPPRESS, lambda m, *_: m.suppress(word("suppression:1")), True),
            Carried(
                id="resolution",
                category="resolution",
                needs=frozenset({Capability.LINK, Capability.RESOLVE}),
                items=tuple(Item(text, "upgrade-resolution") for text in _CONFLICT),
                act=_resolve,
                hides=True,
            ),
        ]

    def fixtures(self, profile: Profile) -> Fixtures:
        return Fixtures(
            positive=[Unmoved(id="unchanged", items=_pair("unchanged"), hides=True)],
            negative=[Unmoved(id="changed", items=_pair("changed"), hides=True, late=True)],
        )

    def model_calls(self, case: Case[Any]) -> int:
        return int(isinstance(case, Unmoved) and case.late)

    def planted(self, case: Case[Any]) -> int:
        return len(case.items) if isinstance(case, Carried) and not isinstance(case, Unmoved) else 1
