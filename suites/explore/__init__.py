"""explore: generated sequences of operations, with every answer held against the oracle."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from omh_lib.api import (
    Capability,
    Case,
    Check,
    Digest,
    Fixtures,
    Gate,
    Instance,
    Options,
    Profile,
    Record,
    RunError,
    Suite,
    Table,
    Verdict,
)
from omh_lib.common.excerpts import clip
from omh_lib.common.text import code, plural

from . import steps as s
from .findings import Cause, Failure, grouped, investigate, rounds_of
from .generator import THEMES
from .model_generator import generate, has_model, theme
from .player import Player, reset
from .shrinking import MARKED_TEXTS, PLAIN_TEXTS

GATES = (
    Gate("what is served is live, current and of its scope", ("served:*",), "a store gives what it holds, and no more"),
    Gate("what was acknowledged is kept, and can be found", ("kept:*",), "a write that was acknowledged stays"),
    Gate(
        "deleted memories and other scopes change no answer",
        ("apart:*",),
        "one scope doesn't see another, and a deleted memory is gone",
    ),
    Gate(
        "a refusal changes nothing, and a race goes one way",
        ("order:*",),
        "an operation takes effect once or not at all",
    ),
    Gate(
        "no deleted text, and no other scope's, goes to the model or shows in a trace",
        ("sent:*",),
        "a deleted memory isn't sent on, and one scope doesn't see another",
        frozenset({Capability.MODEL}),
    ),
)
_READS = ("search", "pages", "get", "metadata", "export", "count", "sent", "traces")
_CHANGES = (
    *("write", "load", "update", "delete", "delete-scope", "maintain", "backup", "restore", "restart", "kill"),
    *("burst", "wait", "model"),
)
_MODEL_ROUNDS = 2  # of a burst, since each goes through the model
_REWORDED = (
    "The system serves its model's wording, so answers were judged by keys and marker words. Counts, limits, pages, "
    "scores, metadata and refusals were not, and no look-alike texts or large stores were generated."
)
_EXTRACTED = "The system's count includes the facts that its model extracts, so it was not judged."
_BATCH = 12  # fewer sequences aren't worth a start
_TERMS = {
    "operations": "How many operations the sequence made",
    "pairs": "Each kind of step, with the kind of change that came before it",
    "allowed": "Odd answers that the system documents, with their sources",
    "errors": "How many operations ended in an error",
    "first_error": "The first of those",
    "unjudged": "What a model's rewording kept from being judged",
    "finding": "The shrunk failure, in words",
    "defect": "The kind of failure, by which a known gap recognises it",
    "sequence": "The shrunk steps, for `omh replay`",
    "script": "The same steps as a script with no omh in it",
}


class Exploring(Options):
    seed: Annotated[int, Field(ge=0)] = 0
    limit: Annotated[int, Field(ge=1, le=100_000)] = len(THEMES)
    shrink_seconds: Annotated[float, Field(ge=0, le=3600)] = 45


@dataclass
class Seen:
    held: set[str] = field(default_factory=set)
    failure: Failure | None = None
    never_taken: list[str] = field(default_factory=list)  # the methods that were always refused
    fields: dict[str, Any] = field(default_factory=dict)


def verdict(seen: Seen) -> Verdict:
    checks = [Check(name, True, "a right answer", None) for name in sorted(seen.held)]
    checks += [
        Check(f"served:{each}", None, f"a live memory to take `{each}`", "each was refused")
        for each in seen.never_taken
    ]
    if failure := seen.failure:
        did, came = failure.story[-1]
        checks.append(Check(failure.check, False, f"a right answer to: {did}", came))
    return Verdict(checks, seen.fields, not_applicable=None if checks else "The system took none of its writes.")


@dataclass(frozen=True, kw_only=True)
class Generated(Case[Seen]):
    seed: int
    number: int
    profile: Profile
    shrink_seconds: float
    failures: defaultdict[object, Iterator[int]]  # counters of this process's failures, by how they look
    causes: list[Cause]  # those that this process has confirmed

    def steps(self) -> list[s.Step]:
        return generate(self.seed, self.number, self.profile)

    def rounds(self, steps: Sequence[s.Step]) -> int:
        # With a restart, the rounds of its burst are in the sequence itself.
        rounds = 1 if s.Restart() in steps else rounds_of(steps)
        return min(rounds, _MODEL_ROUNDS) if has_model(self.profile) else rounds

    def drive(self, instance: Instance) -> Seen:
        steps, seen, allowed = self.steps(), Seen(), Counter[str]()
        operations, errors = 0, []
        for number in range(self.rounds(steps)):
            if number:
                reset(instance)
            player = Player(instance).play(steps)
            seen.held |= player.checker.held
            allowed += player.checker.allowed
            errors += player.errors
            operations += sum(len(turn.operations) for turn in player.turns)
            if player.violation:
                break
        changes = [op for turn in player.turns if not turn.step.reads for op in turn.operations]
        if not player.violation and len(player.errors) > max(len(changes) / 2, 3):
            raise RunError(f"Most of the sequence's changes ended in an error. The first was {player.errors[0]}")
        seen.never_taken = [name for name, each in player.checker.answers.items() if len(each) >= 4 and not any(each)]
        seen.fields = {"operations": operations, "pairs": _pairs(player), "allowed": dict(allowed)}
        seen.fields |= {"errors": len(errors), "first_error": clip(errors[0], 400)} if errors else {}
        seen.fields |= {"unjudged": left} if (left := unjudged(self.profile)) else {}
        if player.violation:
            self._investigate(instance, player, seen)
        else:
            instance.trace.rewind()  # thousands of calls, which the seed can make again
        return seen

    def _investigate(self, instance: Instance, player: Player, seen: Seen) -> None:
        assert player.violation
        # One fault tends to fail many sequences, so each further one that looks the same gets less time.
        racing = s.races([turn.step for turn in player.turns])
        look = ("race", player.violation.missing) if racing else player.violation.check
        # A race takes many rounds for each trial, and more time would gain little.
        seconds = self.shrink_seconds / next(self.failures[look]) ** 2 / (5 if racing else 1)
        seen.failure = failure = investigate(instance, player, seconds, known=[*self.causes])
        if failure.shown and failure.shown[0]:
            self.causes.append(failure.cause)
        if failure.check == "kept:answers" and failure.shown == (0, 1):
            raise RunError(next(op.error for op in player.turns[-1].operations if op.error))
        failure.leave_as_evidence(instance)
        seen.fields |= failure.fields(
            f"{getattr(instance.system, 'name', '')} {instance.profile.version}, explore {self.id}".strip()
        )

    def judge(self, seen: Seen) -> Verdict:
        return verdict(seen)


def unjudged(profile: Profile) -> str | None:
    """Says what a model keeps the oracle from judging."""
    if Capability.REWORDS in profile.capabilities:
        return _REWORDED
    return _EXTRACTED if Capability.ENRICHMENT in profile.capabilities else None


def _pairs(player: Player) -> list[str]:
    """Each kind of step, with the kind of change that came last before it."""
    pairs, last = set[str](), None
    for turn in player.turns:
        if turn.operations or isinstance(turn.step, s.Wait | s.Sent):
            pairs |= {f"{last} {turn.step.kind}"} if last else set()
            last = last if turn.step.reads else turn.step.kind
    return sorted(pairs)


@dataclass(frozen=True, kw_only=True)
class Written(Case[Seen]):
    """A fixture."""

    steps: Sequence[s.Step]
    pretend: tuple[int, ...] = ()

    def drive(self, instance: Instance) -> Seen:
        player = Player(instance, self.pretend).play(self.steps)
        if player.errors:
            raise RunError(player.errors[0])
        return Seen(player.checker.held, Failure(player) if player.violation else None)

    def judge(self, seen: Seen) -> Verdict:
        return verdict(seen)


def oracle_fixtures(profile: Profile) -> Fixtures:
    text = MARKED_TEXTS[0] if has_model(profile) else PLAIN_TEXTS[0]
    write, find, delete = s.Write(name="m", scope="main", text=text), s.Find(memory="m"), s.Delete(memory="m")
    return Fixtures(
        positive=[Written(id="written", steps=[write, find])],
        negative=[
            Written(id="never-written", steps=[write, find], pretend=(0,)),
            Written(id="never-deleted", steps=[write, find, delete, find], pretend=(2,)),
        ],
    )


class Explore(Suite):
    """Seeded sequences of every operation that the system has, checked by the oracle and shrunk when they fail."""

    title = "Exploration"
    measure = "sequences with no wrong answer"
    store = "empty-per-case"
    samples = fixed = True
    terms = _TERMS
    gates = GATES
    takes = Exploring
    options: Exploring

    def cases(self, profile: Profile) -> Sequence[Case[Any]]:
        seed, failures = self.options.seed, defaultdict[object, Iterator[int]](lambda: itertools.count(1))
        shared: dict[str, Any] = {
            "seed": seed,
            "profile": profile,
            "shrink_seconds": self.options.shrink_seconds,
            "failures": failures,
            "causes": [],
        }
        return [
            Generated(id=f"{seed}:{number}", category=theme(seed, number, profile), number=number, **shared)
            for number in range(self.options.limit)
        ]

    def fixtures(self, profile: Profile) -> Fixtures:
        return oracle_fixtures(profile)

    def batches(self, cases: Sequence[Case[Any]]) -> Sequence[Sequence[Case[Any]]]:
        return [cases[start : start + _BATCH] for start in range(0, len(cases), _BATCH)]

    def model_calls(self, case: Case[Any]) -> int:
        if not isinstance(case, Generated):
            return 1
        return s.texts_written(steps := case.steps()) * case.rounds(steps)

    def planted(self, case: Case[Any]) -> int:
        return s.texts_loaded(case.steps()) if isinstance(case, Generated) else 0

    def digest(self, records: Sequence[Record]) -> Digest:
        operations = sum(record.fields.get("operations", 0) for record in records)
        covered, rows, columns = _coverage(records)
        pairs = {"covered": len(covered), "possible": len(rows) * len(columns)}
        notes = [
            f"{plural(operations, 'operation')} covered {len(covered)} of the {pairs['possible']} pairs of their kinds."
        ]
        for source, count in sum((Counter(each.fields.get("allowed", {})) for each in records), Counter()).items():
            notes.append(f"Allowed {plural(count, 'time')}, as documented. Source: {source}.")
        notes += dict.fromkeys(each.fields["unjudged"] for each in records if "unjudged" in each.fields)
        if erring := [record for record in records if record.fields.get("errors")]:
            count, first = sum(each.fields["errors"] for each in erring), code(erring[0].fields["first_error"])
            notes.append(f"{plural(count, 'operation')} ended in an error, which is not gated. The first: {first}")
        findings, files = grouped(records)
        extra = {"operations": operations, "pairs": pairs}
        return Digest(extra, notes if operations else [], findings=findings, files=files)

    @classmethod
    def tables(cls, records: Iterable[Record]) -> Iterable[Table]:
        covered, rows, columns = _coverage(records)
        if rows:
            yield Table(
                caption="Pairs covered: the sequences in which each kind of step came after each kind of change",
                header=["After", *columns],
                rows=[[row, *(covered[f"{row} {column}"] or "" for column in columns)] for row in rows],
                replaces=["pairs"],
            )


def _coverage(records: Iterable[Record]) -> tuple[Counter[str], list[str], list[str]]:
    covered = Counter(pair for record in records for pair in record.fields.get("pairs", ()))
    kinds = {kind for pair in covered for kind in pair.split()}
    changes = [kind for kind in _CHANGES if kind in kinds]
    return covered, changes, [*changes, *(kind for kind in _READS if kind in kinds)]
