"""Models of every file in a run folder.

Fields without a default are the original harness's. Everything omh added has one, so that its
folders and ours are read by the same code. Fields may be added, but never renamed or removed.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, WithJsonSchema, model_validator

FORMAT_VERSION = 1

Status = Literal["PASSED", "FAILED", "INVALID", "ERROR", "N/A"]
CheckState = Literal["held", "failed", "gap", "unproven"]
# A finding breaks a gate, is only reported, or is excused by a known gap.
Weight = Literal["gate", "reported", "gap"]
# A table's cell: a text, a number, or a text with its mark.
Cell = str | int | float | tuple[str, Literal["good", "bad", "gap", "noted", "none"]]
# What was done, and what came of it. Its schema has no lengths, which would make validating every record slow.
Step = Annotated[tuple[str, str], WithJsonSchema({"type": "array", "items": {"type": "string"}})]
# Suite names become file names.
SuiteName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]

EXIT_CODES: dict[Status, int] = {"PASSED": 0, "N/A": 0, "FAILED": 1, "INVALID": 3, "ERROR": 4}
# Raised whenever the same records would give another status, so that a stored run validates by its own rules.
STATUS_RULES = 2
UNJUDGED_LABELS = ("N/A", "ERROR")

_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%z"


def now() -> str:
    return datetime.now(UTC).strftime(_TIME_FORMAT)


def moment(timestamp: str) -> datetime:
    return datetime.strptime(timestamp, _TIME_FORMAT)


def _checked_timestamp(timestamp: str) -> str:
    moment(timestamp)
    return timestamp


Timestamp = Annotated[str, AfterValidator(_checked_timestamp)]


class Model(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Subject(Model):
    """The system under test."""

    name: str
    version: str | None = None
    """Absent only if the run ended before the version was known."""
    source: str | None = None
    """release, binary, reference, package, source, command or built-in."""
    sha256: str | None = None
    capabilities: list[str] = []
    details: dict[str, Any] = {}
    """Where it came from, and what its driver set or switched off."""
    self_contained: bool | None = None
    """For a binary: whether it is a compiled program. The checksum of a launcher doesn't cover the code behind it."""
    title: str | None = None
    """What reports call it."""
    stand_in: str | None = None
    """The warning that reports give, if the build only imitates the system."""
    yardstick: bool = False
    """It is there to be compared with."""
    keeps_nothing: bool = False
    embedder: str | None = None
    """The model by which it searches, if omh knows it."""


class Invocation(Model):
    """The options of `omh run` that `config`, `suites` and `enrichment` don't hold."""

    system: str
    """A name, or the absolute path of a mapping file."""
    mapping: str | None = None
    """That file's text, which a resumed run and a cluster's workers use."""
    version: str | None = None
    binary: str | None = None
    source: str | None = None
    """The absolute path of a working tree or a package file."""
    known_gaps: str | None = None
    """The absolute path of the user's own file of known gaps."""
    gap_entries: list[dict[str, Any]] = []
    """That file's entries when the run began. The file isn't read again."""
    model: str | None = None
    """scripted, or PROVIDER:MODEL."""
    faults: list[str] = []
    only: str | None = None
    strict: bool = False
    upgrade_from: str | None = None
    """A version, or the absolute path of a binary."""
    options: dict[str, Any] = {}
    """For the suites that take them, such as `limit`."""
    campaign: str | None = None
    """The run_id of the campaign that made the run."""


class Timing(Model):
    method: str
    jobs: int
    """Above 1, suites shared the cores while they were timed."""


class Harness(Model):
    commit: str
    dirty: bool
    version: str | None = None
    code_sha256: str | None = None
    """Of omh's own code, and of the suites' modules."""


class Resume(Model):
    at: Timestamp
    errors: dict[str, str]
    """By suite, the error that was tried again. Empty if the run was only cut off."""


class Manifest(Model):
    """manifest.json: written first, finished last."""

    name: str
    started_at: Timestamp
    finished_at: Timestamp | None = None
    """Absent while the run is going, and after it was cut off."""
    suites: list[SuiteName]
    """In running order."""
    config: dict[str, Any]
    """A value that isn't known to be harmless is a digest, such as digest:0123456789abcdef."""
    enrichment: bool
    """Whether the system had a model."""
    harness: Harness
    host: dict[str, str]
    format_version: int = 0
    """0 is the original harness's format."""
    system: Subject | None = None
    invocation: Invocation | None = None
    model: str | None = None
    """The model that the system called through omh: scripted, or PROVIDER:MODEL."""
    suite_versions: dict[str, int] = {}
    baseline_sha256: str | None = None
    inputs: dict[str, dict[str, str]] | None = None
    """By suite, a checksum or a commit for each piece of data that omh doesn't ship."""
    private: list[str] = []
    """The suites whose records hold the user's own data."""
    timing: Timing | None = None
    partial: bool = False
    """Only some cases were asked for."""
    notes: list[str] = []
    error: str | None = None
    """Why no suite could start."""
    resumes: list[Resume] = []

    @property
    def subject(self) -> Subject:
        assert self.system, "`read_manifest` fills it in"
        return self.system

    @property
    def by_omh(self) -> bool:
        return self.format_version > 0

    @property
    def faults(self) -> list[str]:
        return self.invocation.faults if self.invocation else []


class Evidence(Model):
    check: str
    expected: str
    seen: str
    says: str = ""
    """What is wrong, in the suite's words. Failures with the same sentence are one finding."""
    where: str = ""
    """The end of that sentence, in which such failures differ."""
    text: str = ""
    """What was seen where it shouldn't be, or was missing."""
    steps: list[Step] = []
    """The operations that matter, and what came of each. Only a case's first failure with each sentence has them."""
    decided: bool = False
    """The last of the steps is the one that shows the fault."""
    excuse: str = ""
    """The reason of the known gap that excuses it."""


class CpuTime(Model):
    ms: float
    """Used by the system's processes during the case, or by the case itself for a system that runs inside omh."""
    calibration_ms: float
    """What a fixed piece of work took at that time. It shows how fast the host was."""


class Defect(Model):
    """What a generated case found, in terms that hold for any case that finds it."""

    kind: str
    needs: list[str]
    """What it takes to show it."""
    exact: bool
    """False if `needs` may list more than it takes."""
    intermittent: bool = False


def defect_in(fields: Mapping[str, Any]) -> Defect | None:
    """A suite's field `defect`, if it has that shape."""
    try:
        return Defect.model_validate(fields["defect"]) if "defect" in fields else None
    except ValidationError:
        return None


class Record(Model):
    """One line of <suite>.jsonl. A suite's own fields sit beside these."""

    case_id: str
    label: str
    category: str | None = None
    elapsed_ms: float | None = None
    """Absent for a case that didn't run."""
    system_cpu: CpuTime | None = None
    checks: dict[str, CheckState] | None = None
    """Every check that the judge made. Absent in the original format."""
    evidence: list[Evidence] = []
    """For each check that didn't hold."""
    failures: list[Any] = []
    expected_gaps: list[Any] = []
    """The failed checks that a known gap excuses."""
    reason: str | None = None
    """Why the case is N/A or ERROR."""
    settle_ms: list[float] = []
    """Waits until a write was searchable."""
    cost_usd: float | None = None
    """What the case paid for models, also if it ended in an error."""

    @property
    def failed(self) -> bool:
        return self.label == "ERROR" or any(state in ("failed", "unproven") for state in (self.checks or {}).values())

    @property
    def judged(self) -> bool:
        return self.label not in UNJUDGED_LABELS

    @property
    def missed(self) -> bool:
        return self.failed or self.label == "EXPECTED_GAP"

    @property
    def defect(self) -> Defect | None:
        return defect_in(self.fields)

    @property
    def fields(self) -> dict[str, Any]:
        return self.model_extra or {}


class Call(Model):
    request: str
    reply: str
    ms: float


class StoredOperation(Model):
    """Long texts and lists are cut short, and then end with their full size."""

    number: int
    """Its place among the case's operations, from 0, in the order that they ended. The earliest may be left out."""
    method: str
    arguments: list[Any]
    keywords: dict[str, Any]
    """The arguments that can only be given by name."""
    status: Literal["ok", "refused", "indeterminate", "error"]
    """Indeterminate is a timeout or the system's death, so the operation may or may not have taken effect."""
    result: Any
    error: str | None
    instance: int
    """0, unless the case started further instances."""
    thread: int
    """Threads are numbered from 0."""
    start_ms: float
    """From the start of the case's first operation."""
    end_ms: float
    calls: list[int]
    """The places of its wire calls in this line's `calls`."""


class CaseCalls(Model):
    """One line of calls/<suite>.jsonl. Long texts are cut short."""

    case_id: str
    calls: list[Call]
    operations: list[StoredOperation] = []
    """Only for a case that didn't pass, and a fixture that stopped its suite."""


class GateResult(Model):
    suite: str
    name: str
    detail: str
    held: bool | None
    """Null when no case could put it to the test."""
    checks: list[str] = []
    """Glob patterns of the checks that it rests on."""
    source: str | None = None


class Table(Model):
    """A table in a suite's section of the reports. One with marked cells is drawn only on the HTML pages."""

    header: list[str]
    rows: list[list[Cell]]
    caption: str = ""
    spans: list[tuple[str, int]] = []
    """For a table with marks: headings above the columns after the first, and how many each covers."""
    replaces: list[str] = []
    """The fields of a record that it shows whole, which a case's page then doesn't repeat."""

    @model_validator(mode="after")
    def _rectangular(self) -> Self:
        if any(len(row) != len(self.header) for row in self.rows):
            raise ValueError(f"each row needs {len(self.header)} cells, as the header has")
        return self

    @property
    def marked(self) -> bool:
        return any(isinstance(cell, tuple) for row in self.rows for cell in row)


class Breakdown(Model):
    """Passes and totals for each value of some fields of the records."""

    key: str
    """Where the summary's `extra` has them. `extra.yardsticks` may give trivial stores' passes: store, key, group."""
    fields: list[str]
    title: str
    chart_title: str | None = None
    """Comparisons and trends follow a suite's first breakdown that has one."""
    chart_note: str = ""


class Finding(Model):
    """One defect, with the cases that show it."""

    title: str
    cases: list[str]
    steps: list[Step] = []
    """Each operation that leads to it, and what came of that."""
    note: str = ""
    sequence: str | None = None
    """The file for `omh replay`. This and the script are names in files/<suite>/."""
    script: str | None = None
    decided: bool = True
    """The last of the steps is the one that shows the fault."""
    text: str = ""
    """To be highlighted in the steps."""
    # omh fills in the rest.
    cause: str = ""
    """The title is this sentence, and then the places."""
    places: list[str] = []
    weight: Weight = "reported"
    checks: list[str] = []
    gates: dict[str, str] = {}
    """The gates that those checks belong to, each with the promise that it rests on."""
    excuses: list[str] = []
    evidence: Evidence | None = None
    """Of the first of the cases, unless the suite told the finding itself."""


class Summary(Model):
    """<suite>.summary.json: written when the suite ends."""

    # The labels of misses that fail no case, though no known gap excuses them.
    miss_labels: ClassVar[tuple[str, ...]] = ()

    suite: SuiteName
    status: Status
    counts: dict[str, int]
    failing_ids: list[str]
    fixtures: dict[str, bool]
    """True means that the fixture gave the right answer, the negative one too."""
    gates: list[GateResult]
    notes: list[str]
    latency_ms: dict[str, int | float]
    settle_ms: dict[str, int | float]
    extra: dict[str, Any]
    title: str | None = None
    measure: str | None = None
    """What the share of clean cases means in this suite."""
    fail_labels: list[str] = ["FAIL", "STALE", "ON_DISK"]
    """The labels of the cases in which a check failed."""
    planned: int | None = None
    """How many cases were to run."""
    sampled: bool = False
    """Its cases are a benchmark's samples, so its shares get intervals."""
    options: list[str] | None = None
    """Which of the invocation's options this suite took, `upgrade_from` among them."""
    not_applicable: str | None = None
    """Why none of the suite's gates could be tested, or no case could run."""
    error: str | None = None
    spent_usd: float | None = None
    """On models, by the cases, the fixtures and setting up."""
    stopped_by: list[str] = []
    """The fixtures, or the set-up, that kept the cases from running. calls/<suite>.jsonl has their calls."""
    status_rules: int = 1
    """The version of the rules that gave the status."""
    urgent_notes: list[str] = []
    """Those of the notes that the console shows too."""
    stale_gaps: list[str] = []
    """Those of the notes that point out a known gap which no longer fails, or matches nothing."""
    tables: list[Table] | None = None
    """Absent in a folder from before suites declared their tables, breakdowns and pins."""
    breakdowns: list[Breakdown] = []
    findings: list[Finding] = []
    terms: dict[str, str] | None = None
    """What the suite's labels, fields and categories mean. Absent in a folder from before every finding was stored."""
    pins: dict[str, str] = {}
    """By what a comparison calls it, the version of something that decides the results."""
    overall_category: str | None = None
    """The category of cases that judge the samples together, and aren't among them."""

    @property
    def shown_title(self) -> str | None:
        return self.title

    @property
    def chart(self) -> Breakdown | None:
        return next((each for each in self.breakdowns if each.chart_title and each.key in self.extra), None)

    @property
    def ran_cases(self) -> bool:
        """Whether it ran any case. The original harness's paid suite has none, and counts other things."""
        return bool(self.latency_ms)

    @property
    def bad_labels(self) -> tuple[str, ...]:
        return *self.fail_labels, *self.miss_labels

    @property
    def misses(self) -> int:
        """How many cases have one of the `miss_labels`."""
        return sum(self.counts.get(label, 0) for label in self.miss_labels)

    @property
    def judged(self) -> int:
        """How many cases were judged."""
        return sum(count for label, count in self.counts.items() if label not in UNJUDGED_LABELS)


class Gates(Model):
    """gates.json: the verdict."""

    status: Status
    suites: dict[str, Status]
    gates: list[GateResult]
