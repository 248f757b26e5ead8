"""What an enriched run says and does first: the model calls to expect, and the proof that facts are extracted."""

import math
import threading
from collections.abc import Callable, Collection, Sequence

from ..common.text import code, listed, plural
from ..errors import RunError
from ..instances.instance import Instance
from ..instances.memory import Capability
from ..instances.system import Profile, System
from ..instances.trace import clip
from .spec import SuitePlan
from .suite import Estimate

_GUESS = 5  # calls for a case whose suite doesn't say
_STATEMENT = "The Wexcombe observatory has a copper dome. Its telescope was built in Dublin."
_SCOPE = "enrichment-proof"


def notices(plans: Sequence[SuitePlan], profile: Profile) -> list[str]:
    """A notice for an enriched run, and none for another."""
    if Capability.ENRICHMENT not in profile.capabilities:
        return []
    calls = {plan.name: each for plan in plans if (each := _calls(plan, profile, ()))}
    totals = {name: _total(each) for name, each in calls.items()}
    parts = {"the proof": 1, **totals} if totals else {}
    notice = f"Enrichment: on. Expect about {plural(sum(parts.values()), 'model call')} in the whole run"
    shares = ", ".join(f"{count} for {name}" for name, count in parts.items() if count)
    notice += f": {shares}." if shares else "."
    if guessed := [name for name, each in calls.items() if None in each]:
        notice += f" For {listed(guessed)} that is a guess, of {_GUESS} a case."
    return [notice]


def estimate(plans: Sequence[SuitePlan], profile: Profile, done: Callable[[str], Collection[str]]) -> Estimate | None:
    """What the system's own model calls may cost in the cases that have yet to run. Infinite for an unknown price."""
    if Capability.ENRICHMENT not in profile.capabilities:
        return None
    if not (calls := [count for plan in plans for count in _calls(plan, profile, done(plan.name))]):
        return None
    total = 1 + _total(calls)  # with the proof
    if profile.model_call_usd is None:
        return Estimate(math.inf, f"{plural(total, 'call')} to a model whose price omh doesn't know.", metered=False)
    basis = f"{plural(total, 'model call')}, each at its highest price of ${profile.model_call_usd:.4f}."
    return Estimate(total * profile.model_call_usd, basis, metered=False)


def _total(calls: Sequence[int | None]) -> int:
    return sum(_GUESS if count is None else count for count in calls)


def _calls(plan: SuitePlan, profile: Profile, done: Collection[str]) -> list[int | None]:
    if not (cases := plan.runnable(profile, plan.cases)):
        return []
    cases = [case for case in cases if case.id not in done]
    fixtures = plan.suite.fixtures(profile)
    cases += plan.runnable(profile, [*fixtures.positive, *fixtures.negative])
    return [plan.suite.model_calls(case) for case in cases]


class Proof:
    """A server drops a failed job silently, so an empty queue alone would let a bad key pass for enrichment.

    It is made once for a run, on an instance of its own, and every suite waits for it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outcome: list[str] | RunError | None = None

    def objections(self, system: System, profile: Profile) -> list[str]:
        """Why no suite can be trusted, as notes for its summary. Empty if a fact was extracted."""
        with self._lock:
            if self._outcome is None:
                try:
                    self._outcome = _prove(system, profile)
                except RunError as error:
                    self._outcome = error
        if isinstance(self._outcome, RunError):
            raise RunError(str(self._outcome))
        return self._outcome


def _prove(system: System, profile: Profile) -> list[str]:
    with Instance(system, profile) as instance:
        instance.start()
        key = instance.key_of(instance.memory.remember(_STATEMENT, _SCOPE), _STATEMENT)
        if any(hit.source == key for hit in instance.memory.facts(_STATEMENT, _SCOPE)):
            return []
        log = " | ".join(clip(line, 300) for line in instance.sandbox.log_text().splitlines()[-3:])
    return [
        "Enrichment is not working, so no case ran: the queue emptied, but no fact could be recalled from a plain "
        "statement. Check ANTHROPIC_API_KEY, ANTHROPIC_BASE_URL and --config. "
        + (f"The server's log ends: {code(log)}" if log else "The server's log is empty.")
    ]
