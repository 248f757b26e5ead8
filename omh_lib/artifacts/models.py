"""Models of every file in a run folder.

Fields without a default are the original harness's. Everything omh added has one, so that its
folders and ours are read by the same code. Fields may be added, but never renamed or removed.
"""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

FORMAT_VERSION = 1

Status = Literal["PASSED", "FAILED", "INVALID", "ERROR", "N/A"]
CheckState = Literal["held", "failed", "gap", "unproven"]
# Suite names become file names.
SuiteName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]

EXIT_CODES: dict[Status, int] = {"PASSED": 0, "N/A": 0, "FAILED": 1, "INVALID": 3, "ERROR": 4}
# Raised whenever the same records would give another status, so that a stored run validates by its own rules.
STATUS_RULES = 2
UNJUDGED_LABELS = ("N/A", "ERROR")
# Misses that fail no case. The second is the original harness's, where omh says FAIL.
EXCUSED_LABELS = ("EXPECTED_GAP", "BY_DESIGN")

_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%z"
_ORIGINAL_BENIGN_LABELS = {"PASS", "NO_TOMBSTONE", "NEAR_MISS_RETURNED", "EXPECTED", *EXCUSED_LABELS}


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
    """release, binary, reference, package or built-in."""
    sha256: str | None = None
    capabilities: list[str] = []
    details: dict[str, Any] = {}
    """Where it came from, and what its driver set or switched off."""
    self_contained: bool | None = None
    """For a binary: whether it is a compiled program. The checksum of a launcher doesn't cover the code behind it."""

    @property
    def is_reference(self) -> bool:
        versions = (self.version, self.details.get("reported_version"))
        return self.source == "reference" or any(str(each).endswith("+reference") for each in versions)


class Invocation(Model):
    """The options of `omh run` that `config`, `suites` and `enrichment` don't hold."""

    system: str
    version: str | None = None
    binary: str | None = None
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
    harness: Harness
    host: dict[str, str]
    omnimem: dict[str, str | None] | None = None
    """The original harness's form of `system`, present when that is OmniMem."""
    format_version: int = 0
    """0 is the original harness's format."""
    system: Subject | None = None
    invocation: Invocation | None = None
    suite_versions: dict[str, int] = {}
    baseline_sha256: str | None = None
    inputs: dict[str, dict[str, str]] | None = None
    """By suite, a checksum or a commit for each piece of data that omh doesn't ship."""
    timing: Timing | None = None
    partial: bool = False
    """Only some cases were asked for."""
    notes: list[str] = []
    error: str | None = None
    """Why no suite could start."""
    resumes: list[Resume] = []

    @property
    def subject(self) -> Subject:
        if self.system:
            return self.system
        known = self.omnimem or {}
        return Subject(
            name="omnimem",
            version=known.get("reported_version") or known.get("version"),
            source=known.get("source"),
            sha256=known.get("sha256"),
            details={name: known[name] for name in ("asset", "url") if known.get(name)},
        )

    @property
    def faults(self) -> list[str]:
        return self.invocation.faults if self.invocation else []


class Evidence(Model):
    check: str
    expected: str
    seen: str


class CpuTime(Model):
    ms: float
    """Used by the system's processes during the case, or by the case itself for a system that runs inside omh."""
    calibration_ms: float
    """What a fixed piece of work took at that time. It shows how fast the host was."""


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
        if self.checks is None:
            return self.label not in _ORIGINAL_BENIGN_LABELS
        return self.label == "ERROR" or any(state in ("failed", "unproven") for state in self.checks.values())

    @property
    def judged(self) -> bool:
        return self.label not in UNJUDGED_LABELS

    @property
    def missed(self) -> bool:
        return self.failed or self.label in EXCUSED_LABELS

    @property
    def fields(self) -> dict[str, Any]:
        return self.model_extra or {}


class Call(Model):
    request: str
    reply: str
    ms: float


class CaseCalls(Model):
    """One line of calls/<suite>.jsonl. Long texts are cut short."""

    case_id: str
    calls: list[Call]


class GateResult(Model):
    suite: str
    name: str
    detail: str
    held: bool | None
    """Null when no case could put it to the test."""
    checks: list[str] = []
    """Glob patterns of the checks that it rests on."""
    source: str | None = None


class Summary(Model):
    """<suite>.summary.json: written when the suite ends."""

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
    stopped_by: list[str] = []
    """The fixtures, or the set-up, that kept the cases from running. calls/<suite>.jsonl has their calls."""
    status_rules: int = 1
    """The version of the rules that gave the status."""

    @property
    def judged(self) -> int:
        """How many cases were judged."""
        return sum(count for label, count in self.counts.items() if label not in UNJUDGED_LABELS)


class Gates(Model):
    """gates.json: the verdict."""

    status: Status
    suites: dict[str, Status]
    gates: list[GateResult]
