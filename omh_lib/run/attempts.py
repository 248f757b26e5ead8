"""Drives cases on an instance and judges them, one by one or in step."""

import errno
import inspect
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..artifacts.models import Record
from ..errors import NothingKept, OmhError, RunError, Unsettled
from ..instances import cpu
from ..instances.budget import OverBudget
from ..instances.instance import Instance
from ..instances.trace import Trace, ms_since
from .suite import Case, Check, Probe, Steps, Verdict

_RESERVED_FIELDS = Record.model_fields.keys() - {"reason", "cost_usd"}


@dataclass
class Attempt:
    """A case's verdict or its error, with what it took to get there."""

    case: Case[Any]
    verdict: Verdict | None = None
    error: str | None = None
    over_budget: bool = False
    elapsed_ms: float = 0
    cpu_ms: float = 0  # the system's
    calibration_ms: float = 0
    trace: Trace = field(default_factory=Trace)


def explain(error: Exception) -> str:
    if isinstance(error, OmhError):
        return str(error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
        return f"{error}. Free some space, or check that the folder can be written, and resume the run."
    where = "".join(traceback.format_tb(error.__traceback__, limit=-3))
    return f"A suite or a driver crashed with {error!r}. Report it to its authors.\n{where}".rstrip()


def drive(instance: Instance, cases: Sequence[Case[Any]], *, empty_first: bool) -> Iterator[Attempt]:
    """Yields each attempt as it ends, and stops at the first error: the instance can't be trusted after one.

    Cases whose `drive` is a generator move in step, unless each needs an empty store.
    """
    together = [] if empty_first else [case for case in cases if inspect.isgeneratorfunction(case.drive)]
    alone = [case for case in cases if empty_first or not inspect.isgeneratorfunction(case.drive)]
    for group in (*([case] for case in alone), together):
        for attempt in _in_step(instance, group, empty_first):
            yield attempt
            if attempt.error:
                return


def _timed(instance: Instance, attempts: Sequence[Attempt], action: Callable[..., Any], *arguments: Any) -> Any:
    """Runs an action. Its calls go to each of these attempts, and its time is split among them."""
    instance.trace.cost_usd = instance.trace.take().cost_usd  # a system may call its model between cases
    sandbox = instance.sandbox
    calibration, cpu_before, started = cpu.calibration_ms(), cpu.used_ms(sandbox.cpu_seconds()), time.perf_counter()
    try:
        return action(*arguments)
    finally:
        elapsed, trace = ms_since(started), instance.trace.take()
        used = cpu.used_ms(sandbox.cpu_seconds()).since(cpu_before)
        for attempt in attempts:
            attempt.elapsed_ms += elapsed / len(attempts)
            attempt.cpu_ms += used / len(attempts)
            attempt.calibration_ms = calibration
            attempt.trace.calls += trace.calls
            attempt.trace.operations += trace.operations
            attempt.trace.settle_ms += trace.settle_ms
            attempt.trace.cost_usd += trace.cost_usd / len(attempts)
        if instance.gateway:
            instance.gateway.set_mood("normal")
        instance.trace.raise_problem()


def _steps(case: Case[Any], instance: Instance) -> Steps[Any]:
    """Any case as a generator. A plain one ends at its first step."""
    if inspect.isgeneratorfunction(case.drive):
        return (yield from case.drive(instance))
    return case.drive(instance)


def _judge(case: Case[Any], seen: object) -> Verdict:
    verdict = case.judge(seen)
    if taken := sorted(verdict.fields.keys() & _RESERVED_FIELDS):
        raise RunError(f"The verdict of {case.id} has the field {taken[0]!r}, which every record has. Rename it.")
    return verdict


def _unproven(error: Unsettled) -> Verdict:
    return Verdict([Check("settled", None, "the system to finish its work", str(error))])


def _in_step(instance: Instance, cases: Sequence[Case[Any]], empty_first: bool) -> Iterator[Attempt]:
    active: list[tuple[Attempt, Steps[Any], Any]] = [(Attempt(case), _steps(case, instance), None) for case in cases]
    while active:
        waiting: dict[Probe, list[tuple[Attempt, Steps[Any]]]] = {}
        attempt = active[0][0]
        try:
            if empty_first:
                instance.trace.rewind()
                instance.empty()
                empty_first = False
            for attempt, steps, result in active:
                try:
                    probe = _timed(instance, [attempt], steps.send, result)
                except StopIteration as end:
                    attempt.verdict = _judge(attempt.case, end.value)
                    yield attempt
                except NothingKept as error:
                    attempt.verdict = Verdict(not_applicable=str(error))
                    yield attempt
                except Unsettled as error:
                    attempt.verdict = _unproven(error)
                    yield attempt
                else:
                    waiting.setdefault(probe, []).append((attempt, steps))
            active = []
            for probe, sharers in waiting.items():
                attempt, attempts = sharers[0][0], [each for each, _ in sharers]
                try:
                    result = _timed(instance, attempts, probe, instance, [each.case for each in attempts])
                except Unsettled as error:
                    yield from (replace(each, verdict=_unproven(error)) for each in attempts)
                    continue
                active += [(each, steps, result) for each, steps in sharers]
        except Exception as error:
            attempt.error, attempt.over_budget = explain(error), isinstance(error, OverBudget)
            left = instance.trace.take()  # from emptying the store, if that is what failed
            attempt.trace.calls += left.calls
            attempt.trace.operations += left.operations
            attempt.trace.cost_usd += left.cost_usd
            yield attempt
            return
