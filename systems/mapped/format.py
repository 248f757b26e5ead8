"""The keys of a mapping file. Their docstrings are what an editor shows, through the JSON Schema."""

import re
import shlex
from typing import Annotated, Any, Generic, Literal, TypeVar

import jmespath
from jmespath.exceptions import JMESPathError
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from omh_lib.api import Capability, Gap
from omh_lib.common import versions

T = TypeVar("T")
Kind = Literal["ok", "empty", "not-found", "refused", "duplicate", "pending", "error"]


def _path(text: str) -> str:
    try:
        jmespath.compile(text)
    except (JMESPathError, RecursionError) as error:
        why = " ".join(str(error).splitlines()[:1]).removesuffix(", for expression:").rstrip(":")
        raise ValueError(f'Not a JMESPath ({why}). Write one such as results[0].id, with odd names in ""') from None
    return text


def _regex(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"Not a regular expression ({error}). Name a group as (?P<id>...)") from None
    return text


def words(command: str | list[str]) -> list[str]:
    return shlex.split(command) if isinstance(command, str) else command


def _command(command: str | list[str]) -> str | list[str]:
    try:
        if words(command):
            return command
    except ValueError as error:
        raise ValueError(f"{error}. Close the quote, or write the words as a list") from None
    raise ValueError("It is empty. Name the program")


def _request(text: str) -> str:
    if not re.fullmatch(r"(GET|POST|PUT|PATCH|DELETE) +/[^\s#]*", text):
        raise ValueError("Write a method in capitals and a path, such as POST /api/search. omh supplies the host")
    return text


def _url_path(text: str) -> str:
    if not re.fullmatch(r"/[^\s#]*", text):
        raise ValueError("Write a path, such as /health. omh supplies the host")
    return text


def _version(text: str) -> str:
    if versions.order(text := text.removeprefix("v")) is None:
        raise ValueError(f"{text!r} is not a version. Write one such as 1.4.0")
    return text


def _python(text: str) -> str:
    try:
        SpecifierSet(f">={text}")
    except InvalidSpecifier:
        text = ""
    if not re.fullmatch(r"3\.\d+", text):
        raise ValueError("Write a version of Python, such as 3.12")
    return text


Text = Annotated[str, StringConstraints(min_length=1)]
Path = Annotated[str, AfterValidator(_path)]
Regex = Annotated[str, AfterValidator(_regex)]
Command = Annotated[str | list[str], AfterValidator(_command)]
UrlPath = Annotated[str, AfterValidator(_url_path)]
Version = Annotated[str, AfterValidator(_version)]
NpmName = Annotated[str, StringConstraints(pattern=r"^(@[\w.-]+/)?\w[\w.-]*$")]
Positive = Annotated[int, Field(ge=1)]


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class Install(Keys):
    """Where the server comes from. Give `pypi` or `npm`."""

    pypi: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][\w.-]*$")] | None = None
    npm: NpmName | None = None
    version: Version | None = None
    """The release to test, unless --system FILE==VERSION or --source names another."""
    source: Text | None = None
    """A working tree or a package file, relative to this file, in place of a release."""
    oldest: Version | None = None
    """The oldest release that this mapping fits."""
    extras: list[Text] = []
    requirements: list[Text] = []
    """Packages that it needs beside it, or needs held at a version."""
    python: Annotated[str, AfterValidator(_python)] | None = None
    """The oldest Python that it runs on, if that is later than 3.11."""
    sqlite_extensions: bool = False
    """It needs a Python whose SQLite can load extensions, such as sqlite-vec."""
    scripts: list[NpmName] = []
    """The npm packages whose install scripts may run. No other's do."""


class Start(Keys):
    """How the server is started."""

    command: Command
    """Run without a shell. The installed package's programs come first on the PATH."""
    setup: list[Command] = []
    """Commands that run once for each new store, before the server starts."""
    env: dict[str, str] = {}
    folders: list[Text] = []
    """Folders to make first."""
    links: dict[str, str] = {}
    """Symbolic links to lay first, each with its target."""
    files: dict[str, str] = {}
    """Files to write first, each with its text."""
    mcp: UrlPath | None = None
    """The path of MCP over HTTP, which may hold {scope}. Without it, tools are called on standard input."""
    ready: UrlPath | None = None
    """A path that answers a GET with a status below 500 once the server is ready."""
    headers: dict[str, str] = {}
    """For every HTTP request."""
    outside: list[Text] = []
    """Addresses and paths in `command` and `env` that lead out of the instance, and hold no memories."""


class Rule(Keys):
    """Sorts a reply. All of its conditions have to hold."""

    kind: Kind = Field(alias="is")
    status: int | list[int] | None = None
    """The HTTP status, or one of several."""
    error: bool | None = None
    """Whether the reply is marked as an error: by isError, as a JSON-RPC error, or by a status outside 2xx."""
    path: Path | None = None
    """A JMESPath whose value is not false, null or empty."""
    matches: Regex | None = None
    """Found in the value at `path` or, without one, in the reply's text."""


class Step(Keys):
    """One call. Give `tool` or `request`."""

    tool: Text | None = None
    arguments: dict[str, Any] = {}
    request: Annotated[str, AfterValidator(_request)] | None = None
    """A method and a path, with any query string."""
    body: Any = None
    """Sent as JSON."""
    headers: dict[str, str] = {}
    read: Literal["json", "embedded", "text", "blocks", "structured"] = "json"
    """What paths are applied to: the text as JSON, the JSON within its prose, the text as it is, a list of its blocks,
    or structuredContent."""
    file: Text | None = None
    """A file that the server wrote, which is read in place of an `ok` reply."""
    replies: list[Rule] = []
    """The first rule that fits decides."""
    keep: dict[str, Path] = {}
    """Values of this reply, as placeholders for the later steps."""


class Operation(Step):
    before: list[Step] = []
    """Calls that come first. One that isn't `ok` ends the operation with that result."""
    after: list[Step] = []
    """Calls that follow, such as one that is repeated while it is `pending`."""

    @property
    def steps(self) -> list[Step]:
        return [*self.before, self, *self.after]


class Write(Operation):
    id: Path | None = None
    """Where the reply has the memory's id."""
    pattern: Regex | None = None
    """For a reply in prose, with a group named id."""


class Load(Operation):
    id: Path | None = None
    """Where the reply has the list of ids, in order."""
    each: Any = None
    """What {items} holds for each memory."""
    size: Positive = 100
    """The most memories in one call."""


class Count(Operation):
    total: Path = "@"
    pattern: Regex | None = None
    """For a reply in prose, with a group named total."""


class Rows(Operation):
    rows: Path = "@"
    """Where the reply has the list of memories. An object of equally long lists is read as columns."""
    pattern: Regex | None = None
    """Finds the rows in a text, or reads each text of a list. Its named groups are the row's fields."""
    id: Path | None = None
    """Where a row has the id. Without one, a memory is known by its text."""
    text: Path | None = None
    """Where a row has the text. With only an id, it is read by `get`."""
    preview: Positive | Literal[True] | None = None
    """The length from which a text may be cut short, or true if any may be. The whole is then read by `get`."""


class Search(Rows):
    score: Path | None = None
    """Higher is better."""
    distance: Path | None = None
    """Lower is better. It becomes the score 1 / (1 + distance)."""
    outdated: Path | None = None
    """True in a row that the server marks as replaced."""


class Recall(Search):
    finds: Literal["questions", "phrases"] = "questions"
    """Whether it finds a memory from a question, or only from a piece of its text."""


class Get(Rows):
    metadata: Path | None = None
    """Where a row has what was given as {metadata}."""


class Listing(Rows):
    page_size: Positive | None = None
    """What {limit} is. By default 100 with {offset}, {page} or {cursor}, and 100,000 without."""
    first_page: Annotated[int, Field(ge=0)] = 1
    cursor: Path | None = None
    """Where the reply has the next {cursor}."""
    partial: bool = False
    """The list may be cut short, so it shows no absence and gives no count."""


class Answer(Keys):
    when: Regex
    """Found in the prompt: the name of its schema, and then its messages, each on a new line."""
    answer: Any
    """A text or JSON data, in which the named groups of `when` are placeholders."""


class Model(Keys):
    """For a server that can call a model. It is given {gateway}, {gateway_key} and {model_name}."""

    env: dict[str, str] = {}
    """Takes the place of these variables of `start` when it has a model."""
    name: Text = "gpt-4o-mini"
    """{model_name}, when the model is scripted."""
    required: bool = False
    """It can't work without one, so it is scripted unless --model names another."""
    rewords: bool = True
    """What it serves is the model's wording. Every row's `id` then has to be that of the write that it came from."""
    script: list[Answer] = []
    """The scripted model's answers. The first that fits is given, and a prompt that none fits is an ERROR."""


class Limit(Keys, Generic[T]):
    value: T
    source: Text
    """Where the system's own docs say so."""


class Limits(Keys):
    """Documented behaviour that would be a fault in any other system."""

    longest_text: Limit[Positive] | None = None
    longest_query: Limit[Positive] | None = None
    largest_k: Limit[Positive] | None = None
    relevance_floor: Limit[float] | None = None
    duplicate_filter: Limit[Literal["scope", "store"]] | None = None
    tombstones: Limit[Literal[True]] | None = None
    scope_names: Limit[Regex] | None = None
    """Matches the whole of every legal name. Another is never sent."""
    scopes_ignore_case: Limit[Literal[True]] | None = None
    wildcard_scope: Limit[Text] | None = None
    """The name that stands for every scope."""
    calls_a_minute: Limit[Positive] | None = None


class MappingFile(Keys):
    """How omh installs, starts, calls and reads a memory server."""

    name: Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9._-]{0,59}$")]
    """In reports and run folders: small letters, digits and ._-"""
    description: str = ""
    version: Version | None = None
    """For a server without `install`."""
    install: Install | None = None
    start: Start
    settings: dict[str, str | int | float | bool] = {}
    """Further placeholders, with the defaults that --config changes."""
    remember: Write
    recall: Recall
    get: Get | None = None
    update: Write | None = None
    forget: Operation | None = None
    listing: Listing | None = Field(None, alias="list")
    count: Count | None = None
    create_scope: Operation | None = None
    """Called before the first write to a scope. It may answer `duplicate`."""
    forget_scope: Operation | None = None
    load: Load | None = None
    """Stores many memories of one scope in one call."""
    history: Rows | None = None
    maintain: Operation | None = None
    settle: Operation | None = None
    """For a server that works in the background: asked after a change, and again while it is `pending`."""
    traces: dict[str, Operation] = {}
    """Logs of model requests, or caches, that the server serves, by name. The whole reply is searched."""
    model: Model | None = None
    searches: dict[Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")], Search] = {}
    """Further ways to search, by name."""
    persistent: bool = True
    """False for a server that keeps its memories only while it runs."""
    settle_seconds: Annotated[float, Field(ge=0, le=600)] = 0
    """How long a change may take to show in searches."""
    promises: dict[Capability, Text] = {}
    """Where the system's own docs promise a capability. Naming erasure or scope-check turns their gates on."""
    limits: Limits = Limits()
    unmapped: list[Capability] = []
    """What the server has and this file doesn't describe, so that reports don't say that it lacks it."""
    notes: list[Text] = []
    """Remarks for every report."""
    switched_off: list[Text] = []
    known_gaps: list[Gap] = []
