"""The model of compare-<baseline>.json: every fact that the comparison's page shows."""

from typing import Literal

from pydantic import Field

from .models import Breakdown, Evidence, Model, Status, Weight

Direction = Literal["worse", "better", "same", "changed"]
# Of a finding: the other run doesn't have it, has less of it, has it too, or didn't run its cases.
Standing = Literal["new", "wider", "same", "untested"]


class Side(Model):
    """One of the two runs."""

    name: str
    run: str
    """name/date/time."""
    subject: str
    label: str
    """The shortest words that tell it from the other run."""
    status: Status
    enrichment: bool
    scored: list[str] = Field(default_factory=list)
    """The suites whose PASSED rests on no gate, and is shown as a score."""
    gates_held: int
    gates_tested: int
    notices: list[str]
    provenance: dict[str, str]


class CaseChange(Model):
    case_id: str
    baseline: str | None
    """The label, or null where the run has no such case."""
    candidate: str
    checks: list[str]
    """The checks that began, or ceased, to fail."""
    evidence: list[Evidence]
    """From the run in which the case failed."""
    reason: str | None


class Share(Model):
    passed: int
    total: int


class SuiteChange(Model):
    suite: str
    title: str | None
    measure: str
    baseline: Status | None
    """Null where the run doesn't have the suite."""
    candidate: Status | None
    direction: Direction
    baseline_headline: Share | None
    candidate_headline: Share | None
    test_changes: list[str]
    """Why a difference in this suite may not be the system's doing."""
    newly_failing: list[CaseChange]
    newly_fixed: list[CaseChange]
    new_and_failing: list[CaseChange]
    """Failing cases that the baseline didn't run."""
    not_repeated: int
    """Cases that the baseline ran and the candidate has no result for."""
    notes: list[str]
    """The candidate's."""
    chart: Breakdown | None = None
    """What its `families` are."""


class GateChange(Model):
    suite: str
    name: str
    baseline: Literal["held", "broken", "N/A"] | None
    candidate: Literal["held", "broken", "N/A"] | None
    direction: Direction
    detail: str
    excused: list[Literal["baseline", "candidate"]] = Field(default_factory=list)
    """The runs in which it holds only by a known gap."""


class FindingChange(Model):
    suite: str
    title: str
    weight: Weight
    cases: int
    standing: Standing | Literal["fixed"]
    """A fixed one is the baseline's."""


class FamilyChange(Model):
    suite: str
    family: str
    baseline: Share | None
    candidate: Share | None


class Measure(Model):
    suite: str
    name: str
    baseline: float | None
    candidate: float | None
    direction: Direction
    remark: str = ""


class Comparison(Model):
    """compare-<baseline>.json, in the candidate's folder."""

    title: str
    verdict: Literal["worse", "not worse", "nothing shared"]
    lede: str
    attribution: str
    """Whether the system changed, the test, or both."""
    baseline: Side
    candidate: Side
    suites: list[SuiteChange]
    gates: list[GateChange]
    families: list[FamilyChange]
    measures: list[Measure]
    slower: list[Measure]
    """Suites in which the system used more CPU time than the host's speed explains."""
    slower_by_clock: list[Measure] = Field(default_factory=list)
    """Suites that only took longer, as they would on a busy host. They don't count as worse."""
    findings: list[FindingChange] = Field(default_factory=list)
    cases_compared: int | None = None
    """Cases that have a result in both runs."""
    cases_in_all: int | None = None
    """Cases that have a result in either."""

    @property
    def mostly_compared(self) -> bool:
        return 2 * (self.cases_compared or 0) > (self.cases_in_all or 0) or not self.cases_in_all

    @property
    def headline(self) -> str:
        if self.verdict == "not worse" and not self.mostly_compared:
            return f"Only {self.cases_compared} of {self.cases_in_all} cases compared"
        headlines = {"worse": "Something got worse", "not worse": "Nothing got worse"}
        return headlines.get(self.verdict, "Nothing to compare")

    @property
    def tone(self) -> Literal["bad", "good", "none"]:
        if self.verdict == "worse":
            return "bad"
        return "good" if self.verdict == "not worse" and self.mostly_compared else "none"
