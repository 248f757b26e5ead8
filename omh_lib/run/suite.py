"""What a suite is made of."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from ..artifacts.models import Breakdown, Finding, Record, Table
from ..instances.instance import Instance
from ..instances.memory import Capability
from ..instances.system import Profile

Observation = TypeVar("Observation")

# A `drive` that is a generator moves in step with the suite's other such cases. Whenever they all
# yield a probe, it runs once, with all of them, and each is sent the result. That shares a slow probe.
Probe = Callable[[Instance, Sequence[Any]], Any]
Steps = Generator[Probe, Any, Observation]


@dataclass(frozen=True)
class Symptom:
    """What a failed check means. From `shows` on, the fields pick the steps that reports show for it."""

    says: str  # one plain sentence with no full stop, the same for every failure of that cause
    where: str = ""  # the end of the sentence, if such failures differ in it. A finding lists them all
    shows: str = ""  # the text that an answer held, and shouldn't have
    lacks: str = ""  # or the text that was missing from it
    by: tuple[str, ...] | None = None  # the methods that may have given that answer. With a text, `recall` by default
    after: tuple[str, ...] = ()  # it is the first such answer after one of these methods. With none, it is the last
    also: tuple[str, ...] = ()  # other texts whose writes matter
    given: str = ""  # a first step, for what was there before the case
    look: str = ""  # the deciding step in words, which is needed if it was no operation
    saw: str = ""  # what came of that step, if its answer doesn't say it well

    @property
    def text(self) -> str:
        return self.shows or self.lacks

    @property
    def texts(self) -> list[str]:
        return [*filter(None, (self.text, *self.also))]


@dataclass(frozen=True)
class Check:
    """One thing that a judge asked of an observation. Gates and known gaps refer to its name."""

    name: str
    held: bool | None  # None: nothing can be said, which makes the suite INVALID
    expected: str
    seen: object
    symptom: Symptom | None = None

    @classmethod
    def absent(cls, name: str, what: str, found: object, *, shown: bool) -> Self:
        """A check that nothing was found. It is unproven unless the same probe has `shown` that it can find it."""
        if found or shown:
            return cls(name, not found, f"no {what}", found)
        return cls(name, None, f"a probe that can show {what}", "it showed nothing where it should have")

    def saying(self, says: str, where: str = "", **steps: Any) -> Self:
        """The check with a `Symptom`, which takes these arguments."""
        return replace(self, symptom=Symptom(says, where, **steps))


@dataclass(frozen=True)
class Verdict:
    """What a case's `judge` returns: its checks, and the fields of its record."""

    checks: Sequence[Check] = ()
    fields: Mapping[str, Any] = field(default_factory=dict)  # go into the record, beside its own such as `label`
    pass_label: str = "PASS"
    fail_label: str = "FAIL"
    not_applicable: str | None = None  # why nothing could be checked


@dataclass(frozen=True, kw_only=True)
class Case(ABC, Generic[Observation]):
    """One test of a system. It may run after any others, or by itself."""

    id: str
    category: str = "fixture"
    needs: frozenset[Capability] = frozenset()
    tests_judge: bool = False  # a fixture that asks nothing of the system, so that it runs for a yardstick too

    @abstractmethod
    def drive(self, instance: Instance) -> Observation | Steps[Observation]:
        """Acts on the instance, and says what it saw."""

    @abstractmethod
    def judge(self, seen: Observation) -> Verdict:
        """Checks what `drive` saw, as a pure function of the case and the observation."""


@dataclass(frozen=True, kw_only=True)
class MissingData:
    """Stands for cases whose data hasn't been fetched: N/A, or ERROR under --strict."""

    id: str
    category: str
    reason: str


@dataclass(frozen=True)
class Gate:
    """Holds when none of the checks that match these glob patterns fails."""

    name: str
    checks: tuple[str, ...]
    source: str  # what the operation means to anyone. `Profile.promises` adds the system's own words
    needs: frozenset[Capability] = frozenset()


@dataclass(frozen=True)
class Fixtures:
    """Cases that test the check, not the feature: the positive ones must hold, and each negative one must fail."""

    positive: Sequence[Case[Any]]
    negative: Sequence[Case[Any]]


@dataclass(frozen=True)
class Digest:
    """A suite's additions to its summary."""

    extra: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    pins: Mapping[str, str] = field(default_factory=dict)  # a comparison says that the test changed if one differs
    findings: Sequence[Finding] = ()
    files: Mapping[str, str] = field(default_factory=dict)  # texts to keep in files/<suite>/, by name


@dataclass(frozen=True)
class Estimate:
    """What a suite expects to spend on models."""

    usd: float
    basis: str  # what it pays for, as the end of a sentence
    metered: bool = True  # spent through `Instance.paying`, so that omh can stop it at a limit
    allowed: bool = False  # a flag has allowed it already, so nobody is asked, and it has to fit --max-cost whole


class Options(BaseModel):
    """What a user can set for a suite, by a flag or in a campaign. The manifest keeps it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @classmethod
    def refuses(cls, name: str, value: object) -> bool:
        """Whether it has this option, and the value doesn't fit."""
        try:
            cls.model_validate({name: value} if name in cls.model_fields else {})
        except ValidationError as error:
            return name in cls.model_fields and any(each["loc"] == (name,) for each in error.errors())
        return False


class Suite(ABC):
    """Cases, fixtures and gates, named by an entry point. It asks for capabilities, never for a system by name."""

    title: ClassVar[str]
    measure: ClassVar[str] = "cases that held"  # the headline: what its share of clean cases means
    version: ClassVar[int] = 1  # raised whenever old and new results stop being comparable
    gates: ClassVar[tuple[Gate, ...]] = ()
    needs: ClassVar[frozenset[Capability]] = frozenset()
    # "baseline": loaded with the baseline. "empty-per-case": emptied before every case. "none": not started.
    store: ClassVar[Literal["empty", "baseline", "empty-per-case", "none"]] = "empty"
    upgrades: ClassVar[bool] = False  # it needs --upgrade-from, and finds that version in `Instance.older`
    # Its cases are a benchmark's samples: its data is fetched unasked, and one sample's error doesn't stop the rest.
    samples: ClassVar[bool] = False
    private: ClassVar[bool] = False  # its records hold the user's own data, so sharing them has to be confirmed
    fixed: ClassVar[bool] = False  # its samples are all the cases that there are, so they get no intervals
    # Its texts are invented and the same in each run, and it tests neither races nor speed, so embeddings are cached.
    repeatable: ClassVar[bool] = False
    overall_category: ClassVar[str | None] = None  # of cases that judge the samples together, and aren't scored
    breakdowns: ClassVar[tuple[Breakdown, ...]] = ()
    # What its labels, categories and fields mean, each in a phrase. A name may be a glob pattern.
    terms: ClassVar[Mapping[str, str]] = {}
    takes: ClassVar[type[Options]] = Options

    def __init__(self, options: Options | None = None) -> None:
        """`options` is an instance of `takes`."""
        self.options = options or self.takes()

    @abstractmethod
    def cases(self, profile: Profile) -> Sequence[Case[Any] | MissingData]: ...

    @abstractmethod
    def fixtures(self, profile: Profile) -> Fixtures: ...

    def require(self, profile: Profile) -> None:  # noqa: B027
        """Raises UsageError if this machine lacks what a real run needs. A dry run doesn't ask."""

    def estimate(self, cases: Sequence[Case[Any]]) -> Estimate | None:
        """What these cases will spend through `Instance.paying`, if anything."""
        return None

    def batches(self, cases: Sequence[Case[Any]]) -> Sequence[Sequence[Case[Any]]]:
        """Groups of cases that may run at once, each on an instance of its own."""
        return [cases]

    def model_calls(self, case: Case[Any]) -> int | None:
        """What a case or fixture costs with a model: one call for each text that it remembers or feeds.

        Planting costs none. None leaves the estimate to guess, and to say so.
        """
        return None

    def planted(self, case: Case[Any]) -> int:
        """How many texts a case or fixture loads, for a system that has no way past its model."""
        return 0

    def digest(self, records: Sequence[Record]) -> Digest:
        return Digest()

    @classmethod
    def tables(cls, records: Iterable[Record]) -> Iterable[Table]:
        """Tables for the suite's section of the reports. A case's page asks for those of its one record."""
        return ()

    @classmethod
    def repeat_words(cls, options: Mapping[str, Any], case_id: str) -> list[str] | None:
        """The words after `omh` that repeat a case, for a suite that has a command of its own."""
        return None

    def inputs(self) -> Mapping[str, str]:
        """A checksum or a commit for each piece of data that the cases come from and that omh doesn't ship.

        A resume needs the same ones, and a comparison names those that differ. Missing data is left out.
        """
        return {}

    def fetch(self) -> None:  # noqa: B027
        """Downloads the suite's data, if it has any. Raises RunError."""
