"""Nothing spends money before its estimate is shown and allowed."""

import math
from collections.abc import Mapping

from ..errors import UsageError
from ..instances.budget import Budget
from ..run.suite import Estimate
from .console import agrees, can_ask, say

_HEADROOM = 1.5
_NO_LIMIT = 1e6  # finite, so that a cluster can divide it


def amount(usd: float) -> str:
    if math.isinf(usd):
        return "an unknown amount"
    return "nothing" if not usd else "less than $0.01" if usd < 0.01 else f"about ${usd:.2f}"


def show_estimates(estimates: Mapping[str, Estimate]) -> None:
    for name, estimate in estimates.items():
        say(f"{name} will cost {amount(estimate.usd)}: {estimate.basis}")


def consent(limit: float | None, estimates: Mapping[str, Estimate]) -> Budget:
    show_estimates(estimates)
    allowed = sum(each.usd for each in estimates.values() if each.allowed or not each.metered)
    if limit is not None and allowed > limit:
        remedy = (
            "Leave --max-cost out to allow it"
            if math.isinf(allowed)
            else f"Allow it with --max-cost {math.ceil(allowed * 100) / 100:.2f}, or run fewer suites"
        )
        raise UsageError(f"Enrichment may cost more than --max-cost {limit:g}, so nothing was started. {remedy}.")
    total = sum(each.usd for each in estimates.values() if each.metered and not each.allowed)
    if limit is not None:
        if total > limit - allowed:
            say(f"--max-cost is below the estimate, so expect a stop at ${limit - allowed:.2f}.", "yellow")
        return Budget(limit - sum(each.usd for each in estimates.values() if not each.metered))
    if not total:
        return Budget(_NO_LIMIT if allowed else 0)
    limit = math.ceil(
        (total + sum(each.usd for each in estimates.values() if each.allowed and math.isfinite(each.usd))) * _HEADROOM
    )
    if not can_ask():
        raise UsageError(f"This costs money, and there is no terminal to ask on. Allow it with --max-cost {limit}.")
    if not agrees(f"Spend up to ${limit}?"):
        raise UsageError(
            "Nothing was spent or written. Use --limit for a smaller run, or --max-cost for another limit."
        )
    return Budget(limit)
