"""A system: something to test. It says what it can do, installs itself and starts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Literal, TypeVar

from pydantic import BaseModel

from ..common.provider import SCRIPTED, Provider
from ..errors import RunError, UsageError
from .memory import Capability, Item, Memory
from .sandbox import Sandbox

T = TypeVar("T")
MINILM = "all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    version: str | None = None
    binary: Path | None = None
    config: Mapping[str, str] = field(default_factory=dict)
    faults: tuple[str, ...] = ()
    enrichment: bool = False
    source: Path | None = None
    model: str | None = None  # "scripted", or PROVIDER:MODEL


@dataclass(frozen=True)
class Documented(Generic[T]):
    """A value of `Allowances`, with the place where the system's docs state it."""

    value: T
    source: str  # where the system's own docs say so


@dataclass(frozen=True, kw_only=True)
class Allowances:
    """Documented behaviour that would be a fault in any other system."""

    # A text like one that the same scope, or the whole store, holds is refused or merged with it.
    duplicate_filter: Documented[Literal["scope", "store"]] | None = None
    tombstones: Documented[bool] | None = None  # a text that was deleted is refused
    relevance_floor: Documented[float] | None = None  # a hit's least similarity or, without one, score
    largest_k: Documented[int] | None = None
    # Whether the name that a call gives reaches a scope of another name, as by folding case or as a wildcard.
    reaches: Documented[Callable[[str, str], bool]] | None = None
    stepwise_update: Documented[bool] | None = None  # an update takes several calls, so it isn't atomic


@dataclass(frozen=True, kw_only=True)
class Profile:
    """What a system promises at this version. It never depends on what happens to answer."""

    version: str
    capabilities: frozenset[Capability] = frozenset()
    # What the system has and its driver doesn't offer, so that reports don't say that the system lacks it.
    undriven: frozenset[Capability] = frozenset()
    # Where the system's own docs promise a capability. A gate that needs that capability cites this.
    promises: Mapping[Capability, str] = field(default_factory=dict)
    allowances: Allowances = field(default_factory=Allowances)
    # Driver methods shaped like `recall` that keep to their scope, and those that cross scopes by design.
    searches: tuple[str, ...] = ("recall",)
    shared_searches: tuple[str, ...] = ()
    # False if the system can't count its memories. Then no check rests on `count`, but 0 still means empty.
    counts: bool = True
    # How long a write may take to become searchable.
    settle_seconds: float = 0
    # The most characters that one memory may have, if the system states a limit.
    longest_text: int | None = None
    # The score for an item at a similarity, when it is active (False) or deprioritised (True).
    documented_score: Callable[[Item, float, bool], float] | None = None
    # With --enrichment, the most that one of the system's own model calls costs, in US dollars, if that is known.
    model_call_usd: float | None = None
    # A yardstick is there to be compared with, so it is scored without the suites' fixtures.
    yardstick: bool = False
    keeps_nothing: bool = False
    has_known_gaps: bool = True  # False for a stand-in that has none of its original's bugs
    # Remarks for every report, such as a feature that is switched off.
    notes: tuple[str, ...] = ()

    def lacks(self, needs: frozenset[Capability]) -> str | None:
        """Says which of these are missing, and whether the system or only its driver lacks them."""
        missing = needs - self.capabilities
        kinds = {
            "The system lacks": missing - self.undriven,
            "The system has, but omh's driver doesn't offer": missing & self.undriven,
        }
        return " ".join(f"{who}: {', '.join(sorted(names))}." for who, names in kinds.items() if names) or None


@dataclass(frozen=True, kw_only=True)
class Build:
    """Exactly what was installed, for the manifest. A resumed run has to find the same."""

    source: str  # release, binary, reference, package, source, command or built-in
    sha256: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)


class System(ABC):
    """Something to test: what it can do, and how it is installed and started."""

    # What it fetches. The table of its `name` in OMH_LOCK can change that.
    pin: BaseModel | None = None
    # A TOML file of the checks that are known to fail on some of its versions, or the tables of such a file.
    known_gaps: ClassVar[Path | str | Sequence[Mapping[str, str]] | None] = None
    # The name that manifests and known gaps use, if it isn't the entry point's.
    stands_for: ClassVar[str | None] = None
    # What reports call it, if not its name.
    display_name: ClassVar[str | None] = None
    # Whether the system has a use for --binary, --source, --config, --fault, --model and --enrichment.
    accepts: ClassVar[frozenset[str]] = frozenset()
    # The names that --config is known to set. Their values are harmless, and are written to the run folder.
    known_settings: ClassVar[frozenset[str]] = frozenset()
    # With --model: a file whose function `answer(prompt)` gives a text, JSON data, or None for an unknown prompt.
    # It may import only the standard library, since standalone scripts embed it.
    script: ClassVar[Path | None] = None
    needs_model: ClassVar[bool] = False  # then it is scripted unless --model names another
    embeds_by_gateway: ClassVar[bool] = False  # also when it has no model
    # For estimates: the most tokens that one write sends and is answered, over all of its calls.
    tokens_of_write: ClassVar[tuple[int, int]] = (4000, 1000)
    loads_by_model: ClassVar[bool] = False  # `load` costs as many calls as writing does
    # Without a model, all that a loaded instance knows is in `sandbox.data`, and the same load gives the same store.
    # Then a store with the baseline is kept for the next run.
    repeatable: bool = False
    # How calls reach the system. Times are comparable only between runs with the same method.
    timing: ClassVar[str] = "in process"
    chat_model: str | None = None  # scripted, or PROVIDER:MODEL
    # The real model to which the gateway passes embeddings, in MiniLM's place. It needs a `chat_model`.
    embedding_model: Provider | None = None

    def __init__(self, request: Request) -> None:
        """Checks the request and changes nothing. Raises UsageError for one that can't be met."""
        flags = {"binary": "--binary", "config": "--config", "faults": "--fault", "enrichment": "--enrichment"}
        flags |= {"source": "--source", "model": "--model"}
        for name, flag in flags.items():
            if getattr(request, name) and flag not in self.accepts:
                system = getattr(self, "name", type(self).__name__)
                raise UsageError(f"It has no meaning for {system}. Leave it out.", field=name)
        self.request = request
        self.chat_model = request.model or (SCRIPTED if self.needs_model else None)

    @property
    def uses_gateway(self) -> bool:
        """Then `sandbox.places` has its address as <gateway>, and its key as <gateway-key>."""
        return self.chat_model is not None or self.embeds_by_gateway

    @property
    def embedder(self) -> str | None:
        """The model by which it searches, if that is known. Systems that share one score much alike."""
        return self.embedding_model.name if self.embedding_model else MINILM if self.embeds_by_gateway else None

    def model_name(self, default: str) -> str:
        """What to tell the system that its model is called."""
        return (self.chat_model or "").partition(":")[2] or default

    def model_script(self) -> str:
        if not self.script:
            raise RunError(f"{type(self).__name__} has no `script` for a scripted model. Name a real --model.")
        return self.script.read_text()

    def provider(self, asked: str) -> Provider:
        """The real model that answers when the system asks for the one of this name."""
        return self._provider

    @cached_property
    def _provider(self) -> Provider:
        return Provider(str(self.chat_model))

    @classmethod
    def stand_in(cls, version: str) -> tuple[str, str] | None:
        """The name in reports and their warning, for a build whose version shows that it only imitates the system."""
        return None

    @property
    def is_download(self) -> bool:
        """Whether a run goes online for this build anyway, and so fetches its suites' data unasked."""
        return False

    @abstractmethod
    def profile(self) -> Profile:
        """Says what this version can do, without using the network."""

    def releases(self, first: str, last: str) -> Sequence[str]:
        """The published versions from `first` to `last`, in any order, for `omh bisect`. Raises RunError.

        Pre-releases and versions outside that range may be among them, but none that was withdrawn.
        """
        return ()

    def own_id(self, key: str) -> str:
        """What the system's own calls and replies hold, for a key to which the driver has added something."""
        return key

    def round_trip(self, say: Callable[[str], None]) -> list[str] | None:
        """A fuller trial for `omh systems --test`, if it has one. Tells what it sees, and returns what went wrong."""
        return None

    def install(self) -> Build:
        """Fetches whatever `start` needs; with a full cache it needs no network. Raises RunError."""
        return Build(source="built-in")

    @abstractmethod
    def start(self, sandbox: Sandbox) -> Memory:
        """Starts one copy on the store in `sandbox.data`. The sandbox stops what it spawned."""
