"""What a release's runs say about each check: it passes, it fails, or there is no verdict."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from omh_lib.artifacts.models import Record
from omh_lib.artifacts.reader import Run

# A known gap is a failure here. Its versions are omh's own data, so its edge says nothing about the system.
_FAILING = ("failed", "gap")


class CheckId(NamedTuple):
    suite: str
    case: str
    name: str


class Outcome:
    """The runs of one release. A failure in any of them stands, and a pass needs them all."""

    def __init__(self, runs: Iterable[Run] = (), refusal: str | None = None) -> None:
        self.runs = list(runs)
        self._refusal = refusal
        self._records = [dict(_sound_records(run)) for run in self.runs]

    @property
    def cases(self) -> set[tuple[str, str]]:
        """Each suite and case that was judged."""
        return {case for records in self._records for case in records}

    @property
    def checks(self) -> list[CheckId]:
        made = ((case, record) for records in self._records for case, record in records.items())
        return list(dict.fromkeys(CheckId(*case, name) for case, record in made for name in record.checks or ()))

    @property
    def failures(self) -> list[CheckId]:
        return [check for check in self.checks if self.passes(check) is False]

    @property
    def failed_cases(self) -> set[tuple[str, str]]:
        return {check[:2] for check in self.failures}

    @property
    def problem(self) -> str | None:
        """Why some suite has no verdict, or no case has."""
        summaries = [summary for run in self.runs for summary in run.summaries.values()]
        for each in summaries:
            if each.status in ("ERROR", "INVALID"):
                return f"{each.suite} is {each.status}: {each.error or ' '.join(each.notes)}"
        if self._refusal or self.cases:
            return self._refusal
        return f"{summaries[0].suite} is N/A: {summaries[0].not_applicable}"

    def passes(self, check: CheckId) -> bool | None:
        found = {_passes(records.get(check[:2]), check.name) for records in self._records}
        return False if False in found else True if found == {True} else None


def differences(one: Outcome, other: Outcome) -> list[CheckId]:
    """The checks that fail in one and pass in the other."""
    return [check for a, b in ((one, other), (other, one)) for check in a.failures if b.passes(check)]


def _sound_records(run: Run) -> Iterator[tuple[tuple[str, str], Record]]:
    for suite, summary in run.summaries.items():
        if summary.status not in ("ERROR", "INVALID"):
            yield from (((suite, record.case_id), record) for record in run.records(suite) if record.judged)


def _passes(record: Record | None, name: str) -> bool | None:
    checks = record.checks if record and record.checks else {}
    if name in checks:
        return None if checks[name] == "unproven" else checks[name] not in _FAILING
    # Some checks are made only when they fail. But a case that failed another may have stopped before this one.
    return True if set(checks.values()) == {"held"} else None
