"""What a suite's summary says about its known gaps: those that showed, and those that no longer do."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from ..artifacts.models import Record
from ..common.text import code, first_few, plural
from .gaps import Gap

_MOST_IDS = 5
_ESCAPED = re.compile(r"\[[*?[]\]")


def shown(gaps: Sequence[Gap], records: Sequence[Record]) -> list[str]:
    cases: defaultdict[str, set[str]] = defaultdict(set)
    for gap in gaps:
        said = f"{_quoted(gap.name)}: {gap.explanation}"
        for record in records:
            if any(gap.excuses(record.case_id, check, record.defect) for check in record.expected_gaps):
                cases[said].add(record.case_id)
    return [f"Known gap in {plural(len(ids), 'case')}, {said}" for said, ids in cases.items()]


def stale(gaps: Sequence[Gap], records: Sequence[Record], *, whole: bool, sampled: bool) -> list[str]:
    """`whole` says that every case has a record, and `sampled` that other options would give other cases."""
    notes: list[str] = []
    for gap in gaps:
        if not gap.intermittent:
            notes += _of_defect(gap, records, whole) if gap.defect else _of_check(gap, records, whole, sampled)
    return list(dict.fromkeys(notes))


def _of_defect(gap: Gap, records: Sequence[Record], whole: bool) -> Iterator[str]:
    failed = ((each, check) for each in records for check in (*each.failures, *each.expected_gaps))
    if any(gap.excuses(each.case_id, check, each.defect) for each, check in failed):
        return
    witnesses = [each for each in records if gap.seen_in in (None, each.case_id)]
    if witnesses and (whole or gap.seen_in) and all(each.judged and not each.missed for each in witnesses):
        yield f"The known gap {_quoted(gap.name)} no longer fails. {_remedy(gap)}"


def _of_check(gap: Gap, records: Sequence[Record], whole: bool, sampled: bool) -> Iterator[str]:
    fixed, unmatched = [], []
    for pattern in gap.patterns:
        matching = [each for each in records if fnmatchcase(each.case_id, pattern)]
        states = {(each.checks or {}).get(str(gap.check)) for each in matching} - {None}
        names_one = not re.search(r"[*?[]", _ESCAPED.sub("", pattern))
        # A generated case ends at its first wrong answer, so its later checks weren't made.
        cut_short = any(each.label == "ERROR" or each.defect for each in matching)
        if cut_short or not (whole or (names_one and matching)):
            continue
        if states == {"held"}:
            fixed.append(pattern)
        elif not states and all(each.judged for each in matching) and (matching or not sampled):
            unmatched.append(pattern)
    name = _quoted(gap.name)
    if len(fixed) == len(gap.patterns):
        yield f"The known gap {name} no longer fails{_among(fixed)}. {_remedy(gap)}"
    elif fixed:
        yield f"The known gap {name} no longer fails{_among(fixed)}. Shorten its list of cases."
    if unmatched:
        yield f"The known gap {name} matches no check that was made{_among(unmatched)}. Is it spelt right?"


def _among(patterns: Sequence[str]) -> str:
    return "" if patterns == ["*"] else f" in {first_few([*map(_quoted, patterns)], _MOST_IDS)}"


def _remedy(gap: Gap) -> str:
    return f"Narrow its versions ({gap.versions})." if gap.versions else "Remove the entry."


def _quoted(name: str) -> str:
    return code(name) if "`" in name or "\n" in name else f"`{name}`"
