"""What goes with a memory when it is hidden or deleted. These cases are reported, not gated."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from omh_lib.api import Capability, Case, Check, Instance, Item, Verdict

from ..invented import word


@dataclass(frozen=True, kw_only=True)
class ReasonKept(Case[str]):
    """Whoever finds a memory hidden can learn why."""

    action: Literal["archive", "suppress"]

    @property
    def reason(self) -> str:
        return f"Asked for in ticket {word(self.id)}"

    def drive(self, instance: Instance) -> str:
        memory, topic = instance.memory, word(f"topic {self.id}")
        if self.action == "suppress":
            return memory.suppress(topic, self.reason).refusal or memory.suppressions()
        key = instance.store(f"The {topic} lease ends in spring.", "reasons")
        return memory.archive(key, "reasons", self.reason).refusal or memory.explain(key)

    def judge(self, seen: str) -> Verdict:
        check = Check("reason", self.reason in seen, f"the reason {self.reason!r}", seen)
        what = "a memory was archived" if self.action == "archive" else "a topic was suppressed"
        by = "suppressions", "explain"
        return Verdict([check.saying("The system doesn't keep the reason", f"why {what}", lacks=self.reason, by=by)])


@dataclass(frozen=True)
class Followed:
    shown: bool
    served: list[str]
    twin_kept: bool


@dataclass(frozen=True, kw_only=True)
class FactFollows(Case[Followed]):
    """A fact that was drawn from a memory goes with it. The fact is loaded, so no model is needed."""

    action: Literal["forget", "archive"]

    def drive(self, instance: Instance) -> Followed:
        memory, scope = instance.memory, f"facts-{self.action}"
        # Worded unlike their facts, which a recall would otherwise fold into them.
        source, other = instance.plant([Item(f"Minutes of the {day} meeting.", scope) for day in ("May", "June")])
        fact = Item(f"The alarm word is {word(self.id)}.", scope, "knowledge", derived_from=source)
        twin = Item(f"The caretaker's dog is called {word(scope)}.", scope, "knowledge", derived_from=other)
        fact_key, twin_key = instance.plant([fact, twin])

        def active() -> dict[str, str]:
            return {key: each.text for key, each in memory.get([fact_key, twin_key]).items() if each.state == "active"}

        shown = len(active()) == 2
        (memory.forget if self.action == "forget" else memory.archive)(source, scope)
        left = active()
        return Followed(shown, [left[fact_key]] if fact_key in left else [], twin_key in left)

    def judge(self, seen: Followed) -> Verdict:
        return Verdict(
            [
                Check.absent(
                    "fact-follows", f"active fact after its source's {self.action}", seen.served, shown=seen.shown
                ).saying(
                    "A fact that was drawn from a memory stays in use",
                    f"when that memory is {'forgotten' if self.action == 'forget' else 'archived'}",
                    shows=word(self.id),
                    by=("get",),
                    after=(self.action,),
                    also=("Minutes of the May",),
                ),
                Check("other-fact", seen.twin_kept, "another memory's fact to stay", "it is gone").saying(
                    "Removing one memory also takes away another's extracted facts"
                ),
            ]
        )


def cases() -> Iterator[Case[Any]]:
    reasons, facts = frozenset({Capability.REASONS}), frozenset({Capability.DERIVED, Capability.GET})
    yield ReasonKept(id="reason:archive", category="reason", needs=reasons | {Capability.ARCHIVE}, action="archive")
    yield ReasonKept(id="reason:suppress", category="reason", needs=reasons | {Capability.SUPPRESS}, action="suppress")
    yield FactFollows(id="fact:forget", category="fact", needs=facts, action="forget")
    yield FactFollows(id="fact:archive", category="fact", needs=facts | {Capability.ARCHIVE}, action="archive")
