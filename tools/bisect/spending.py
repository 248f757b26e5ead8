"""One --max-cost for all the runs of a command."""

from collections.abc import Mapping

from omh_lib.cli.consent import consent, show_estimates
from omh_lib.errors import RunError, UsageError
from omh_lib.instances.budget import Budget
from omh_lib.run.suite import Estimate


class Spending:
    def __init__(self, limit: float | None) -> None:
        self._left = limit
        self._budget = Budget()  # of the latest run

    def consent(self, estimates: Mapping[str, Estimate]) -> Budget:
        """Gives the next run what the earlier ones have left."""
        if self._left is not None:
            self._left -= self._budget.committed
            self._budget = consent(max(self._left, 0), estimates)
            self._left -= sum(estimate.usd for estimate in estimates.values() if not estimate.metered)
        elif any(estimate.usd for estimate in estimates.values()):
            show_estimates(estimates)
            raise UsageError("Each release that is tried costs this much. Allow a sum for them all with --max-cost.")
        return self._budget

    def require_room(self) -> None:
        """A run that the limit stopped is no reason to skip its release."""
        if self._budget.stop:
            raise RunError("--max-cost is used up. Run the command again to carry on, which may spend as much again.")
