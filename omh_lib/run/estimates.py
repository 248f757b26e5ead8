"""What a plan will cost in model calls: those of its suites, and those of an enriched system."""

import math
from collections.abc import Sequence

from ..common.provider import SCRIPTED
from ..common.text import listed, plural
from ..instances.memory import Capability
from .baseline import baseline
from .plan import Done, Plan, SuitePlan
from .suite import Estimate

_SCRIPTED = (
    "The model was scripted: a few rules answered its prompts faithfully to the text. That shows what the system does "
    "around its model, and nothing about the quality of extraction."
)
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
    system, asked = plan.system, plan.spec.enrichment
    total, price = _proof(plan) + _total(calls) + _loads(plan), plan.profile.model_call_usd
    if system.chat_model == SCRIPTED and not system.embedding_model:
        return found
    if not asked:
        price = 0 if system.chat_model == SCRIPTED else system.provider("").price(*system.tokens_of_write)
        price += system.embedding_model.price(sum(system.tokens_of_write), 0) if system.embedding_model else 0
    if price is None:
        usd, basis = math.inf, f"{plural(total, 'call')} to a model whose price omh doesn't know."
    else:
        usd, basis = total * price, f"{plural(total, 'model call')}, each at its highest price of ${price:.4f}."
    # A plugin's system may take the key itself.
    estimate = Estimate(usd, basis, metered=system.chat_model is not None, allowed=asked)
    return found | {"Enrichment" if asked else "The system's model": estimate}


def _has_model(plan: Plan) -> bool:
    return bool(plan.profile.capabilities & {Capability.ENRICHMENT, Capability.MODEL})


def _proof(plan: Plan) -> int:
    return int(Capability.ENRICHMENT in plan.profile.capabilities)


def _loads(plan: Plan) -> int:
    """The baseline, if a suite needs it and the system has no way past its model."""
    loaded = any(each.suite.store == "baseline" and each.runnable(plan.profile) for each in plan.suites)
    return len(baseline().items) if loaded and plan.system.loads_by_model else 0


def enrichment_notices(plan: Plan) -> list[str]:
    """A notice for an enriched run, and none for another."""
    if not _has_model(plan):
        return []
    if plan.system.chat_model == SCRIPTED:
        return [_SCRIPTED]
    calls = {suite.name: each for suite in plan.suites if (each := _enrichment_calls(plan, suite, lambda _: ()))}
    parts = {"the proof": _proof(plan), "the baseline": _loads(plan)} if calls else {}
    parts |= {name: _total(each) for name, each in calls.items()}
    notice = f"Enrichment: on. Expect about {plural(sum(parts.values()), 'model call')} in the whole run"
    shares = ", ".join(f"{count} for {name}" for name, count in parts.items() if count)
    notice += f": {shares}." if shares else "."
    if guessed := [name for name, each in calls.items() if None in each]:
        notice += f" For {listed(guessed)} that is a guess, of {_GUESS} a case."
    return [notice]


def _enrichment_calls(plan: Plan, suite: SuitePlan, done: Done) -> list[int | None]:
    """For each case and fixture that will run. None where the suite doesn't say."""
    profile = plan.profile
    if not _has_model(plan) or not suite.runnable(profile):
        return []
    fixtures = suite.suite.fixtures(profile)
    cases = suite.waiting(profile, done) + suite.runnable(profile, [*fixtures.positive, *fixtures.negative])
    planted = sum(map(suite.suite.planted, cases)) if plan.system.loads_by_model else 0
    return [*(suite.suite.model_calls(case) for case in cases), planted]


def _total(calls: Sequence[int | None]) -> int:
    return sum(_GUESS if count is None else count for count in calls)
