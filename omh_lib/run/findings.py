"""Groups a suite's failed checks into findings: one for each cause."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import takewhile

from ..artifacts.models import Evidence, Finding, GateResult, Record, Weight
from ..common.text import listed

_WEIGHTS: tuple[Weight, ...] = ("gate", "reported", "gap")
_MOST_PLACES = 5
_SHARED_WORDS = 3


@dataclass
class _Group:
    weight: Weight
    own: Finding | None
    cause: str
    example: tuple[str, Evidence]  # with its case's id
    gates: dict[str, GateResult] = field(default_factory=dict)
    cases: dict[str, None] = field(default_factory=dict)
    evidence: dict[tuple[str, str, str], None] = field(default_factory=dict)  # check, place and excuse

    def finding(self) -> Finding:
        checks, places, excuses = (list(dict.fromkeys(column)) for column in zip(*self.evidence, strict=True))
        case_id, example = self.example
        # A failure that names no place is the general one, of which the others are instances.
        places = places if all(places) else []
        more = [f"{len(places) - _MOST_PLACES + 1} more"] if places[_MOST_PLACES:] else []
        title = sentence(self.cause, [*places[: _MOST_PLACES - len(more)], *more])
        evidence = Evidence(check=example.check, expected=example.expected, seen=example.seen, says=example.says)
        told = self.own or Finding(
            title=title, cases=[], steps=example.steps, decided=example.decided, text=example.text, evidence=evidence
        )
        first = [each for each in told.cases if each in self.cases] or [case_id]
        return told.model_copy(
            update={
                "cases": list(dict.fromkeys([*first, *self.cases])),
                "cause": self.cause,
                "places": places,
                "weight": self.weight,
                "checks": [*filter(None, checks)],
                "gates": {name: gate.source or "" for name, gate in self.gates.items()},
                "excuses": [*filter(None, excuses)],
            }
        )


def sentence(cause: str, places: Sequence[str]) -> str:
    """The cause with its places. An opening of several words that they all share is said once."""
    words = [place.split() for place in places]
    shared = sum(1 for _ in takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False)))
    joined = "or" if all(each[:1] == ["when"] for each in words) else "and"  # any one of those conditions is enough
    if shared >= _SHARED_WORDS and all(each[shared:] for each in words):
        places = [places[0], *(" ".join(each[shared:]) for each in words[1:])]
    return f"{cause} {listed(places, joined)}".rstrip(" ,")


def group(
    records: Iterable[Record], gates: Sequence[GateResult], own: Sequence[Finding] = (), *, samples: bool
) -> list[Finding]:
    """Those that break a gate come first. `own` has the suite's findings, which speak for their cases.

    Among `samples` a miss is a score, and is a finding only if it has a sentence or a gate.
    """
    told = {case_id: number for number, finding in enumerate(own) for case_id in finding.cases}
    groups: dict[object, _Group] = {}
    for record in records:
        for evidence, excused in _failures(record):
            gate = next((each for each in gates if any(fnmatchcase(evidence.check, p) for p in each.checks)), None)
            gate = gate or next((each for each in gates if each.held is False and record.checks is None), None)
            number = told.get(record.case_id)
            if samples and not (gate or evidence.says or number is not None):
                continue
            weight: Weight = "gap" if excused else "gate" if gate else "reported"
            finding = None if number is None else own[number]
            cause = finding.title if finding else evidence.says or _unexplained(evidence.check, record, gate)
            new = _Group(weight, finding, cause, (record.case_id, evidence))
            home = groups.setdefault((weight, cause, number), new)
            if evidence.decided > home.example[1].decided:
                home.example = new.example
            home.cases[record.case_id] = None
            home.evidence[evidence.check, evidence.where, evidence.excuse] = None
            home.gates |= {gate.name: gate} if gate else {}
    # The suite's own keep its order, by which their files are numbered.
    found = [
        each.finding() for each in sorted(groups.values(), key=lambda each: own.index(each.own) if each.own else 0)
    ]
    # A suite may also tell of something that failed no check.
    shown = {id(each.own) for each in groups.values()}
    found += [each for each in own if id(each) not in shown]
    return sorted(found, key=lambda each: _WEIGHTS.index(each.weight))


def _failures(record: Record) -> Iterator[tuple[Evidence, bool]]:
    """The evidence of each failed check, and whether a known gap excuses it."""
    if record.checks is None:  # the original harness gave a label and no checks
        if record.missed and record.judged:
            seen = ", ".join(map(str, record.failures or record.expected_gaps)) or record.label
            yield Evidence(check="", expected="a pass", seen=seen), record.label == "EXPECTED_GAP"
        return
    for evidence in record.evidence:
        if (state := record.checks.get(evidence.check)) in ("failed", "gap"):
            yield evidence, state == "gap"


def _unexplained(check: str, record: Record, gate: GateResult | None) -> str:
    """For a failure to which its suite gives no sentence."""
    if not check:
        return f"Cases are labelled {record.label}"
    return f"The check “{check}” fails" + (f", against the gate “{gate.name}”" if gate else "")
