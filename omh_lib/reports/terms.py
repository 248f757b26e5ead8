"""What the labels, fields and categories in a report mean."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

from ..artifacts.models import Summary
from ..errors import UsageError

STATUSES = {
    "PASSED": "Every gate that could be tested held",
    "SCORED": "Cases were scored, and there is no gate to break",
    "FAILED": "A gate broke",
    "INVALID": "A check couldn’t show that it works, so the result proves nothing",
    "ERROR": "A crash, a timeout or a failed download",
    "N/A": "No gate could be tested",
}
_LABELS = {
    "PASS": "Every check held",
    "FAIL": "A check failed",
    "EXPECTED_GAP": "A check failed, and a known gap excuses it",
    "UNPROVEN": "A probe couldn’t show that it works, so the case proves nothing",
    "ERROR": "The case couldn’t be finished",
    "N/A": "The case doesn’t apply to this system",
    "BY_DESIGN": "A miss that the system’s design explains",
}


def terms(summary: Summary) -> Mapping[str, str]:
    """The suite's own words and omh's. A folder from before they were stored takes the installed suite's."""
    own = summary.terms
    if own is None:
        from ..run import registry  # slow to import

        try:
            own = dict(registry.suite_class(summary.suite).terms)
        except UsageError:  # it isn't installed here
            own = {}
    return _LABELS | own


def labels(summary: Summary) -> dict[str, str]:
    """The meaning of each label that the suite counts. A plugin may have given none."""
    known = terms(summary)
    return {label: known.get(label, "") for label in sorted(summary.counts)}


def explained(summary: Summary, names: Iterable[str]) -> dict[str, str]:
    """Those of the names that have a meaning. Names that share one by a pattern are given together."""
    known, alike = terms(summary), dict[str, list[str]]()
    for name in dict.fromkeys(names):
        if key := name if name in known else next((each for each in known if fnmatchcase(name, each)), None):
            alike.setdefault(key, []).append(name)
    return {", ".join(each): known[key] for key, each in alike.items()}
