"""The steps of a sequence, and the file that holds one. A file has no answers in it: the oracle knows those."""

import json
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from omh_lib.api import Capability, Item, Mood

from .pools import crowd, filler

MOST_MEMORIES = 20_000
MOST_ROUNDS = 100
_Threads = Annotated[int, Field(ge=1, le=64)]
_Count = Annotated[int, Field(ge=1, le=MOST_MEMORIES)]
_Name = Annotated[str, Field(pattern=r"^[\w.-]{1,40}$")]
_Seconds = Annotated[float, Field(gt=0, le=86_400)]
# The oracle knows what these do. After any other call, only an `expect` can be judged.
KNOWN_CALLS = ("feed", "import_beside", "archive", "resolve")


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, use_attribute_docstrings=True)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Expect(_Model):
    """What a step of a recorded case has to give, where that is more than the oracle asks."""

    memory: str | None = None
    hides: str | None = None
    """A piece of the memory's text, once the memory is deleted, hidden or replaced, or from another scope."""
    shows: str | None = None
    """A piece of its text, or its key if this is empty, for as long as it is live."""
    within: _Count | None = None
    """How many of the first hits count."""
    part: Literal["memories", "logs"] | None = None
    """Of an export or a backup."""
    accepted: bool = False
    """The call isn't refused."""

    @model_validator(mode="after")
    def _one(self) -> Self:
        asked = [self.hides is not None, self.shows is not None, self.accepted]
        if asked.count(True) != 1 or not (self.accepted or self.memory):
            raise ValueError("give `memory` with one of `hides` and `shows`, or `accepted` alone")
        return self


class _Step(_Model):
    capability: ClassVar[Capability | None] = None
    reads: ClassVar[bool] = False

    do: str
    expect: Expect | None = None

    @property
    def needs(self) -> set[Capability]:
        return {self.capability} if self.capability else set()

    @property
    def uses(self) -> set[str]:
        """The names of the memories that it acts on."""
        return set()

    @property
    def parts(self) -> list["Step"]:
        return []

    @property
    def kind(self) -> str:
        """What it counts as in the table of pairs."""
        return self.do


class _Makes(_Step):
    name: _Name
    """What later steps call its memories."""
    scope: str
    text: str | None = None
    count: _Count | None = None
    """So many made-up texts: near-copies of `text` if there is one, and otherwise unrelated ones."""

    @property
    def texts(self) -> list[str]:
        if self.count is None:
            return [self.text] if self.text is not None else []
        return crowd(self.text, self.count) if self.text else filler(self.name, self.count)

    @model_validator(mode="after")
    def _something(self) -> Self:
        if not (self.text is not None or self.count or getattr(self, "items", None)):
            raise ValueError("give `text` or `count`")
        return self


class Write(_Makes):
    do: Literal["write"] = "write"
    threads: _Threads = 1
    """The texts are dealt out to so many threads, which start together."""
    metadata: dict[str, str] | None = None
    expires_in: _Seconds | None = None
    key: str | None = None
    """The caller's own key."""
    indexed: bool = True
    """False needs a `key`."""

    @property
    def needs(self) -> set[Capability]:
        given = {
            Capability.METADATA: self.metadata is not None,
            Capability.EXPIRY: self.expires_in is not None,
            Capability.CHOSEN_KEYS: self.key is not None,
            Capability.UNINDEXED: not self.indexed,
        }
        return {capability for capability, used in given.items() if used}

    @property
    def kind(self) -> str:
        return "burst" if self.threads > 1 else "write"

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if len(self.needs - {Capability.UNINDEXED}) > 1 or (self.key is None and not self.indexed):
            raise ValueError("give only one of `metadata`, `expires_in` and `key`, and `indexed` only with `key`")
        return self


class Loaded(_Model):
    """A memory with all that a bulk load can give it."""

    text: str
    scope: str | None = None
    kind: Literal["episode", "preference", "knowledge", "article"] = "episode"
    age_days: float = 0
    effort: Annotated[int, Field(ge=1, le=5)] | None = None
    dead_end: str | None = None
    expires_in_days: float | None = None
    derived_from: str | None = None
    """The name of a memory."""


class Load(_Makes):
    do: Literal["load"] = "load"
    items: list[Loaded] | None = None
    """In place of `text` and `count`. One with no scope has the step's."""

    @property
    def uses(self) -> set[str]:
        return {each.derived_from for each in self.items or () if each.derived_from}

    @property
    def texts(self) -> list[str]:
        return [each.text for each in self.items] if self.items else super().texts

    def loaded(self) -> list[Item]:
        items = self.items or [Loaded(text=text) for text in self.texts]
        return [Item(**each.but(scope=each.scope or self.scope or None).model_dump()) for each in items]


class Acts(_Step):
    memory: str
    """The name of an earlier write or load. The step is done to each of its memories."""
    only: list[int] | None = None
    """Their places among those, from 0, or from -1 for the last."""

    @property
    def uses(self) -> set[str]:
        return {self.memory}


class _Changes(Acts):
    scope: str | None = None
    """Another scope than the memory's own, so the memory has to stay as it is."""

    @property
    def needs(self) -> set[Capability]:
        return super().needs | (set() if self.scope is None else {Capability.SCOPE_CHECK})


class Update(_Changes):
    capability = Capability.UPDATE
    do: Literal["update"] = "update"
    text: str
    name: _Name | None = None
    """A name for the new version. The old name then keeps the old key."""


class Delete(_Changes):
    capability = Capability.DELETE
    do: Literal["delete"] = "delete"
    wait: bool = True
    """False doesn't let a system with a queue finish its work first."""

    @property
    def needs(self) -> set[Capability]:
        return super().needs | (set() if self.wait else {Capability.QUEUE})


class Get(Acts):
    capability, reads = Capability.GET, True
    do: Literal["get"] = "get"


class GetMetadata(Acts):
    capability, reads = Capability.METADATA, True
    do: Literal["metadata"] = "metadata"


class Find(Acts):
    """Searches for each memory by its own text."""

    reads = True
    do: Literal["find"] = "find"
    k: _Count = 10

    @property
    def kind(self) -> str:
        return "search"


class Search(_Step):
    reads = True
    do: Literal["search"] = "search"
    text: str
    scope: str
    k: _Count = 10
    via: str = "recall"
    """Another of the searches that the system's profile names."""


class Pages(_Step):
    """Searches once for `size` times `count` hits, and then page by page."""

    capability, reads = Capability.PAGING, True
    do: Literal["pages"] = "pages"
    text: str
    scope: str
    size: _Count
    count: Annotated[int, Field(ge=1, le=200)]


class Count(_Step):
    reads = True
    do: Literal["count"] = "count"


class Export(_Step):
    capability, reads = Capability.EXPORT, True
    do: Literal["export"] = "export"
    scopes: list[str]


class Scan(_Step):
    """Stops the system, looks for the text of its `expect` in every file, and starts it again."""

    capability, reads = Capability.PERSISTENT, True
    do: Literal["scan"] = "scan"
    expect: Expect


class DeleteScope(_Step):
    capability = Capability.DELETE_SCOPE
    do: Literal["delete-scope"] = "delete-scope"
    scope: str


class Maintain(_Step):
    capability = Capability.MAINTENANCE
    do: Literal["maintain"] = "maintain"
    scope: str


class Backup(_Step):
    capability = Capability.BACKUP
    do: Literal["backup"] = "backup"


class Restore(_Step):
    """Restores the latest backup."""

    capability = Capability.BACKUP
    do: Literal["restore"] = "restore"
    fresh: bool = False
    """Into a new, empty store, which then takes the old one's place."""


class Restart(_Step):
    capability = Capability.PERSISTENT
    do: Literal["restart"] = "restart"


class Wait(_Step):
    do: Literal["wait"] = "wait"
    seconds: Annotated[float, Field(gt=0, le=60)]


class Model(_Step):
    """Sets how the system's model answers from now on."""

    capability = Capability.MODEL
    do: Literal["model"] = "model"
    mood: Mood
    """`late` keeps each answer back until the next such step, or for 3 s."""


class Sent(_Step):
    """Reads all that the system has sent to its model, once it has settled."""

    capability, reads = Capability.MODEL, True
    do: Literal["sent"] = "sent"


class Traces(_Step):
    """Reads the logs of model requests, and the caches, that the system serves."""

    capability, reads = Capability.TRACES, True
    do: Literal["traces"] = "traces"
    scope: str


class Call(_Step):
    """Any other method of the memory interface."""

    do: Literal["call"] = "call"
    method: Annotated[str, Field(pattern=r"^[a-z][a-z_]*$")]
    arguments: list[Any] = []
    """Among them, {"memory": NAME} stands for that memory's key."""
    name: _Name | None = None
    """What later steps call the memories that it writes."""

    @property
    def uses(self) -> set[str]:
        flat = (each for given in self.arguments for each in (given if isinstance(given, list) else [given]))
        return {str(each["memory"]) for each in flat if isinstance(each, dict) and "memory" in each}


_Simple = Write | Load | Update | Delete | DeleteScope | Maintain | Get | GetMetadata | Find | Search | Count | Export
Simple = Annotated[_Simple | Call, Field(discriminator="do")]


class Kill(_Step):
    """SIGKILL, and a start on the same store."""

    capability = Capability.PERSISTENT
    do: Literal["kill"] = "kill"
    during: Simple | None = None
    after_ms: Annotated[float, Field(ge=0, le=60_000)] = 0
    """From the start of `during`."""

    @property
    def parts(self) -> list["Step"]:
        return [self.during] if self.during else []


class Burst(_Step):
    do: Literal["burst"] = "burst"
    threads: Annotated[list[list[Simple]], Field(min_length=1, max_length=64)]
    """Each takes its steps in turn, and they all start together."""

    @property
    def parts(self) -> list["Step"]:
        return [step for thread in self.threads for step in thread]


Step = _Simple | Call | Pages | Scan | Backup | Restore | Restart | Wait | Kill | Burst | Model | Sent | Traces


class SequenceFile(_Model):
    """A sequence of operations for `omh replay`."""

    editor_schema: str | None = Field(None, alias="$schema")
    format: Literal["omh-sequence-1"]
    title: str = ""
    found: str = ""
    """Where it first failed."""
    needs: list[Annotated[Capability, Field(strict=False)]] = []
    """Beyond what its steps show, as for the fields of loaded items."""
    rounds: Annotated[int, Field(ge=1, le=MOST_ROUNDS)] = 1
    """How often a race is tried, each time on an empty store."""
    steps: Annotated[list[Annotated[Step, Field(discriminator="do")]], Field(min_length=1, max_length=5000)]

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        known, every = set[str](), list(flat(self.steps))
        for number, step in enumerate(self.steps, 1):
            for part in flat([step]):
                if missing := sorted(used_by(part) - known):
                    raise ValueError(f"step {number} uses the memory {missing[0]!r}, which no earlier step names")
                if (name := name_of(part)) in known:
                    raise ValueError(f"step {number} gives the name {name!r} a second time")
                known |= {name} if name else set()
                if isinstance(part, Restore) and not any(isinstance(each, Backup) for each in self.steps[:number]):
                    raise ValueError(f"step {number} restores, and no earlier step backs up")
            if isinstance(step, Sent | Scan) and step.expect and step.expect.hides is None:
                raise ValueError(f"step {number} is a `{step.do}`, so its `expect` needs `hides`")
            if any(part.expect for part in step.parts):
                raise ValueError(f"step {number} has an `expect` inside it, where only the oracle can judge")
        if not any(step.expect for step in every):
            if calls := [step.method for step in every if isinstance(step, Call) and step.method not in KNOWN_CALLS]:
                raise ValueError(f"the oracle doesn't know what `{calls[0]}` does, so a step needs an `expect`")
            if not any(step.reads for step in every):
                raise ValueError("no step reads anything, so nothing could fail")
        if sum(step.count or 1 for step in every if isinstance(step, _Makes)) > MOST_MEMORIES:
            raise ValueError(f"it writes more than {MOST_MEMORIES:,} memories")
        return self

    @property
    def all_needs(self) -> frozenset[Capability]:
        scoped = {Capability.SCOPES} if len(scopes_of(self.steps)) > 1 else set()
        return frozenset({*self.needs, *scoped, *(need for step in flat(self.steps) for need in step.needs)})

    def data(self) -> dict[str, Any]:
        fields = self.model_dump(mode="json", exclude_defaults=True, exclude={"steps"}, by_alias=True)
        return fields | {"steps": [_data(step) for step in self.steps]}

    def text(self) -> str:
        """JSON with one step on each line."""
        data = self.data()
        steps = ",\n".join(f"    {json.dumps(step, ensure_ascii=False)}" for step in data.pop("steps"))
        fields = "".join(
            f"  {json.dumps(name)}: {json.dumps(each, ensure_ascii=False)},\n" for name, each in data.items()
        )
        return f'{{\n{fields}  "steps": [\n{steps}\n  ]\n}}\n'


def _data(step: Step) -> dict[str, Any]:
    data = {"do": step.do} | step.model_dump(mode="json", exclude_defaults=True, exclude={"expect"})
    if isinstance(step, Burst):
        data["threads"] = [[_data(each) for each in thread] for thread in step.threads]
    if isinstance(step, Kill) and step.during:
        data["during"] = _data(step.during)
    return data | ({"expect": step.expect.model_dump(exclude_defaults=True)} if step.expect else {})


def flat(steps: Iterable[Step]) -> Iterator[Step]:
    """The steps, each followed by those inside it."""
    for step in steps:
        yield step
        yield from step.parts


def name_of(step: Step) -> str | None:
    return getattr(step, "name", None)


def used_by(step: Step) -> set[str]:
    return step.uses | ({step.expect.memory} if step.expect and step.expect.memory else set())


def scopes_of(steps: Iterable[Step]) -> list[str]:
    """In the order of their first use."""
    holders = (each for step in flat(steps) for each in (step, *(getattr(step, "items", None) or ())))
    named = (getattr(each, "scopes", None) or [getattr(each, "scope", None)] for each in holders)
    return list(dict.fromkeys(scope for scopes in named for scope in scopes if scope))


def texts_written(steps: Iterable[Step]) -> int:
    return sum(len(step.texts) if isinstance(step, Write) else isinstance(step, Update) for step in flat(steps))


def texts_loaded(steps: Iterable[Step]) -> int:
    return sum(len(step.texts) for step in flat(steps) if isinstance(step, Load))


def races(steps: Iterable[Step]) -> bool:
    """Whether the outcome may differ from one try to the next."""
    return any(step.kind == "burst" or step.parts for step in steps)
