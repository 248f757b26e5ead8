"""The shortest suite, and the one to copy."""

from dataclasses import dataclass
from typing import Any

from omh_lib.api import Capability, Case, Check, Fixtures, Gate, Hit, Instance, Profile, Suite, ToolList, Verdict

from .reworded import as_written

FACT = "The staging cluster is rebuilt every night from the golden image."
QUESTION = "How is the staging cluster rebuilt?"
OTHERS = ("The staging database is restored from a masked dump.", "The build cluster runs on spot machines.")
LISTS = frozenset({Capability.TOOL_LIST})


@dataclass(frozen=True, kw_only=True)
class TopHit(Case[list[Hit]]):
    written: tuple[str, ...]
    query: str = QUESTION
    wanted: str = FACT

    def drive(self, instance: Instance) -> list[Hit]:
        written = {instance.store(text, "smoke"): text for text in self.written}
        hits = instance.memory.recall(instance.wording(self.query, "staging cluster"), "smoke", 5)
        return as_written(instance, instance.whole(hits), written)

    def judge(self, seen: list[Hit]) -> Verdict:
        top = next((hit.text for hit in seen if not hit.source), None)  # an extracted fact is not the memory
        check = Check("top-hit", top == self.wanted, f"the top hit {self.wanted!r}", top)
        says = "A memory that was just stored is not the top hit for a question about it"
        return Verdict([check.saying(says, by=("recall",))])


class ToolsListed(Case[dict[str, list[str]]]):
    def drive(self, instance: Instance) -> dict[str, list[str]]:
        return instance.memory_as(ToolList).tool_problems()

    def judge(self, seen: dict[str, list[str]]) -> Verdict:
        return Verdict([Check(f"tools:{mcp}", not found, "a complete list", found) for mcp, found in seen.items()])


class Smoke(Suite):
    """A memory that was just stored is the top hit for a question about it, and a client can find the tools."""

    title = "Smoke"
    measure = "first checks that held"
    version = 2
    store = "empty-per-case"
    gates = (
        Gate("the remembered memory is the top hit", ("top-hit",), "what remembering and recalling mean"),
        Gate("the tools and their arguments are listed", ("tools:*",), "MCP: a client calls what is listed", LISTS),
    )

    def cases(self, profile: Profile) -> list[Case[Any]]:
        # It is written between two others, so that neither the oldest nor the newest wins by default.
        top_hit = TopHit(id="remember-and-recall", category="smoke", written=(OTHERS[0], FACT, OTHERS[1]))
        tools = ToolsListed(id="tool-list", category="smoke", needs=LISTS)
        return [top_hit, tools] if profile.capabilities >= LISTS else [top_hit]

    def model_calls(self, case: Case[Any]) -> int:
        return len(case.written) if isinstance(case, TopHit) else 0

    def fixtures(self, profile: Profile) -> Fixtures:
        return Fixtures(
            positive=[TopHit(id="the-only-memory", written=(FACT,), query=FACT)],
            negative=[TopHit(id="never-written", written=OTHERS[:1], query=FACT)],
        )
