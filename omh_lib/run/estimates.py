"""What a plan will cost in model calls: those of its suites, and those of an enriched system."""

import math
from collections.abc import Sequence

from ..common.text import listed, plural
from ..instances.memory import Capability
from .plan import Done, Plan, SuitePlan
from .suite import Estimate

_GUESS = 5  # calls for a case whose suite doesn't say


def estimates(plan: Plan, done: Done = lambda _: ()) -> dict[str, Estimate]:
    """Everything that the cases still to run will spend: by suite, and on enrichment."""
    found = {
        suite.name: estimate
        for suite in plan.suites
        if (cases := suite.waiting(plan.profile, done)) and (estimate := suite.suite.estimate(cases))
    }
    if not (calls := [count for suite in plan.suites for count in _enrichment_calls(plan, suite, done)]):
        return found
    total, price = 1 + _total(calls), plan.profile.model_call_usd  # with the proof
    if price is None:
        usd, basis = math.inf, f"{plural(total, 'call')} to a model whose price omh doesn't know."
    else:
        usd, basis = total * price, f"{plural(total, 'model call')}, each at its highest price of ${price:.4f}."
    return found | {"Enrichment": Estimate(usd, basis, metered=False)}


def enrichment_notices(plan: Plan) -> list[str]:
    """A notice for an enriched run, and none for another."""
    if Capability.ENRICHMENT not in plan.profile.capabilities:
        return []
    calls = {suite.name: each for suite in plan.suites if (each := _enrichment_calls(plan, suite, lambda _: ()))}
    parts = {"the proof": 1, **{name: _total(each) for name, each in calls.items()}} if calls else {}
    notice = f"Enrichment: on. Expect about {plural(sum(parts.values()), 'model call')} in the whole run"
    shares = ", ".join(f"{count} for {name}" for name, count in parts.items() if count)
    notice += f": {shares}." if shares else "."
    if guessed := [name for name, each in calls.items() if None in each]:
        notice += f" For {listed(guessed)} that is a guess, of {_GUESS} a case."
    return [notice]


def _enrichment_calls(plan: Plan, suite: SuitePlan, done: Done) -> list[int | None]:
    """For each case and fixture that will run. None where the suite doesn't say."""
    profile = plan.profile
    if Capability.ENRICHMENT not in profile.capabilities or not suite.runnable(profile):
        return []
    fixtures = suite.suite.fixtures(profile)
    cases = suite.waiting(profile, done) + suite.runnable(profile, [*fixtures.positive, *fixtures.negative])
    return [suite.suite.model_calls(case) for case in cases]


def _total(calls: Sequence[int | None]) -> int:
    return sum(_GUESS if count is None else count for count in calls)
