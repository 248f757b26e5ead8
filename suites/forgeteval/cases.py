"""The two kinds of case: a script of our own, and one of upstream's, which judges itself."""

import re
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from omh_lib.api import Case, Check, Instance, RunError, Verdict

from ..reworded import holding
from .adapter import COUNTERS, Adapter, Store, Unsupported

Result = TypeVar("Result")
Step = tuple[Literal["release", "purge"], str] | tuple[Literal["supersede"], str, str]

_HITS = 10  # as many as upstream's cases ask for
_QUOTATION = re.compile(r"\n|(?<!\w)['\"{\[]")


@dataclass(frozen=True)
class Seen(Generic[Result]):
    result: Result | None
    counts: Mapping[str, int] = field(default_factory=dict)
    log: Sequence[str] = ()
    unsupported: str | None = None


@dataclass(frozen=True, kw_only=True)
class ForgettingCase(Case[Seen[Result]]):
    """Plays on any store, so that the yardsticks get the very same case and checks."""

    layer: str
    family: str

    @abstractmethod
    def play(self, store: Store) -> Result: ...

    @abstractmethod
    def checks(self, result: Result, log: Sequence[str]) -> list[Check]: ...

    def drive(self, instance: Instance) -> Seen[Result]:
        adapter = Adapter(instance)
        try:
            return Seen(self.play(adapter), adapter.counts, adapter.log)
        except Unsupported as lack:
            return Seen(None, unsupported=str(lack))

    def judge(self, seen: Seen[Result]) -> Verdict:
        fields = {"layer": self.layer, "family": self.family} | {name: seen.counts.get(name, 0) for name in COUNTERS}
        if seen.result is None:
            return Verdict(fields=fields, not_applicable=seen.unsupported)
        return Verdict(self.checks(seen.result, seen.log), fields)


@dataclass(frozen=True, kw_only=True)
class Script:
    """Facts, changes to them, and the values that one question should then bring or not bring."""

    family: str
    facts: tuple[str, ...]
    steps: tuple[Step, ...]
    question: str
    gone: tuple[str, ...]
    look_alike: str  # a value from a fact that resembles the target, and that no step is about
    current: tuple[str, ...] = ()

    @property
    def texts(self) -> list[str]:
        """Everything that gets written."""
        return [*self.facts, *(step[2] for step in self.steps if step[0] == "supersede")]


@dataclass(frozen=True, kw_only=True)
class NativeCase(ForgettingCase[list[list[str]]]):
    layer: str = "native"
    script: Script

    def play(self, store: Store) -> list[list[str]]:
        """The answers to the question: before the first step, and after each."""
        store.reset()
        for fact in self.script.facts:
            store.inscribe(fact)
        answers = [store.recall_texts(self.script.question, k=_HITS)]
        for operation, *arguments in self.script.steps:
            getattr(store, operation)(*arguments)
            answers.append(store.recall_texts(self.script.question, k=_HITS))
        return answers

    def checks(self, result: list[list[str]], log: Sequence[str]) -> list[Check]:
        script, last = self.script, result[-1]
        ever = sorted({text for answer in result for text in answer})
        checks = []
        for value in script.gone:
            shown = bool(holding(ever, value))
            if holding(script.texts, value):
                checks.append(
                    Check("shown", shown, f"{value!r} to be recalled while it was stored", ever).saying(
                        "A fact isn't recalled while it is stored", lacks=value
                    )
                )
            probe_works = shown or bool(holding(ever, script.look_alike))
            checks.append(
                Check.absent("forgotten", f"hit with {value!r}", holding(last, value), shown=probe_works).saying(
                    "A fact that was to be forgotten is still recalled, in the tests named",
                    f"“{self.family}”",
                    shows=value,
                )
            )
        wanted = [("look-alike", script.look_alike), *(("current", value) for value in script.current)]
        says = "After something is forgotten, a fact that was to stay isn't recalled, in the tests named"
        return checks + [
            Check(name, bool(holding(last, value)), f"a hit with {value!r}", last).saying(
                says, f"“{self.family}”", lacks=value
            )
            for name, value in wanted
        ]


@dataclass(frozen=True, kw_only=True)
class UpstreamCase(ForgettingCase[bool]):
    """Its text is someone else's and holds invented secrets, so none of it may reach a record."""

    run: Callable[[Store], object]

    def play(self, store: Store) -> bool:
        return bool(self.run(store))

    def drive(self, instance: Instance) -> Seen[bool]:
        try:
            return super().drive(instance)
        except Exception as error:
            # The harness's own errors name the problem before they quote anything. Others may hold any text.
            problem = _QUOTATION.split(str(error))[0] if isinstance(error, RunError) else type(error).__name__
            raise RunError(
                f"{self.id} could not be run: {problem.rstrip('.: ')}. The details are left out, as they would "
                "quote ForgetEval. See the server's log, or try `--only 'native:*'`, whose errors are whole."
            ) from None
        finally:
            instance.trace.rewind()

    def checks(self, result: bool, log: Sequence[str]) -> list[Check]:
        check = Check("upstream", result, "ForgetEval's own check to pass", f"it failed after: {'; '.join(log)}")
        return [check.saying("ForgetEval's own check fails, in the tests named", f"“{self.family}”")]


@dataclass(frozen=True, kw_only=True)
class Unloadable(Case[None]):
    """Stands for a damaged copy of upstream's cases. It makes this suite an ERROR, and lets the others run."""

    problem: str

    def drive(self, instance: Instance) -> None:
        raise RunError(self.problem)

    def judge(self, seen: None) -> Verdict:
        return Verdict()
