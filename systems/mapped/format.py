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


def _variables(env: dict[str, str]) -> dict[str, str]:
    for name in env:
        if not name or "=" in name:
            raise ValueError(f"{name!r} can't be a variable's name. Write NAME: VALUE")
    return env


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name in headers:
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ValueError(f"{name!r} can't be a header's name. Write one such as X-User")
    return headers


Text = Annotated[str, StringConstraints(min_length=1)]
Path = Annotated[str, AfterValidator(_path)]
Regex = Annotated[str, AfterValidator(_regex)]
Command = Annotated[str | list[str], AfterValidator(_command)]
UrlPath = Annotated[str, AfterValidator(_url_path)]
Version = Annotated[str, AfterValidator(_version)]
NpmName = Annotated[str, StringConstraints(pattern=r"^(@[\w.-]+/)?\w[\w.-]*$")]
Positive = Annotated[int, Field(ge=1)]
Variables = Annotated[dict[str, str], AfterValidator(_variables)]
Headers = Annotated[dict[str, str], AfterValidator(_headers)]


class Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class Install(Keys):
    """Where the server comes from. Give `pypi` or `npm`."""

    pypi: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][\w.-]*$")] | None = None
    """The package's name on PyPI."""
    npm: NpmName | None = None
    """The package's name on npm."""
    version: Version | None = None
    """The release to test, unless `--system FILE==VERSION` or --source names another."""
    source: Text | None = None
    """A working tree or a package file, relative to this file, in place of a release."""
    oldest: Version | None = None
    """The oldest release that this mapping fits."""
    extras: list[Text] = []
    """The package's extras."""
    requirements: list[Text] = []
    """Further packages that it needs, or pins for its dependencies."""
    python: Annotated[str, AfterValidator(_python)] | None = None
    """The oldest Python that it runs on, if that is later than 3.11."""
    sqlite_extensions: bool = False
    """It needs a Python whose SQLite can load extensions, such as sqlite-vec."""
    scripts: list[NpmName] = []
    """The only npm packages whose install scripts may run, such as better-sqlite3."""


class Start(Keys):
    """How the server is started."""

    command: Command
    """A text or a list of words, run without a shell. The installed package's programs come first on the PATH. A
    program or a script may be named relative to this file."""
    setup: list[Command] = []
    """Commands that run once for each new store, before the server starts."""
    env: Variables = {}
    """The server's variables. Of your shell's, it gets only those that downloads need. `--config NAME=VALUE` adds
    one."""
    folders: list[Text] = []
    """Folders to make first."""
    links: dict[str, str] = {}
    """Symbolic links to make first, each with its target."""
    files: dict[str, str] = {}
    """Files to write first, each with its text."""
    mcp: UrlPath | None = None
    """The path of MCP over HTTP. With {scope} in it, each scope has a session of its own. Without this key, tools are
    called on standard input."""
    ready: UrlPath | None = None
    """A path that answers a GET with a status below 500 once the server is ready."""
    headers: Headers = {}
    """Headers for every HTTP request."""
    outside: list[Text] = []
    """The addresses and absolute paths in `command` and `env` that you vouch for. Any other is refused, since it might
    be a store in use."""


class Rule(Keys):
    """Sorts a reply. All of its conditions have to hold."""

    kind: Kind = Field(alias="is")
    """What a reply that fits this rule means."""
    status: int | list[int] | None = None
    """The HTTP status, or one of several."""
    error: bool | None = None
    """Whether the reply is marked as an error: by isError, as a JSON-RPC error, or by a status outside 2xx."""
    path: Path | None = None
    """A JMESPath whose value is not false, null or empty. Without `matches`, it may not be 0 either."""
    matches: Regex | None = None
    """A regular expression that is found in the value at `path` or, without one, in the reply's text."""


class Step(Keys):
    """One call. Give `tool` or `request`."""

    tool: Text | None = None
    """The MCP tool to call."""
    arguments: dict[str, Any] = {}
    """The tool's arguments."""
    request: Annotated[str, AfterValidator(_request)] | None = None
    """For REST: a method and a path with any query string, such as `GET /notes/{id}?user={scope}`."""
    body: Any = None
    """The request's body, sent as JSON."""
    headers: Headers = {}
    """The request's own headers."""
    read: Literal["json", "embedded", "text", "blocks", "structured"] = "json"
    """What paths are applied to: `json` (a text that is no JSON stays a text), `embedded` (the JSON within prose or a
    code fence), `text`, `blocks` (a list of the text blocks) or `structured` (structuredContent)."""
    file: Text | None = None
    """A file that the server wrote, which is read in place of an `ok` reply."""
    replies: list[Rule] = []
    """Rules that sort the reply. The first that fits decides."""
    keep: dict[str, Path] = {}
    """Values of this reply, as placeholders for the later calls: `keep: {old: PATH}` makes {old}."""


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
    """For a reply in prose: a regular expression with a group named id."""


class Load(Operation):
    id: Path | None = None
    """Where the reply has the list of ids, in order."""
    each: Any = None
    """What {items} holds for each memory."""
    size: Positive = 100
    """The most memories in one call."""


class Count(Operation):
    total: Path = "@"
    """Where the reply has the count."""
    pattern: Regex | None = None
    """For a reply in prose: a regular expression with a group named total."""


class Rows(Operation):
    rows: Path = "@"
    """Where the reply has the list of memories. An object of equally long lists is read as columns: `{id: ids[0], text:
    documents[0]}`."""
    pattern: Regex | None = None
    """A regular expression whose dot spans lines. It finds the rows in a text, or reads each text of a list. Groups
    named id, text, score and distance fill those fields. A text with no match is an ERROR, unless a rule calls it
    `empty`."""
    id: Path | None = None
    """Where a row has the id. Without one, a memory is known by its text."""
    text: Path | None = None
    """Where a row has the text. With only an id, it is read by `get`."""
    preview: Positive | Literal[True] | None = None
    """The length from which a text may be cut short, or true if any may be. The whole is then read by `get`."""


class Search(Rows):
    score: Path | None = None
    """Where a row has its score. Higher is better."""
    distance: Path | None = None
    """Where a row has its distance, which becomes the score 1 / (1 + distance)."""
    outdated: Path | None = None
    """A path that is true in a row that the server marks as replaced."""


class Recall(Search):
    finds: Literal["questions", "phrases"] = "questions"
    """`questions` if it finds a memory from a question, or `phrases` if only from a piece of its text."""


class Get(Rows):
    metadata: Path | None = None
    """Where a row has what was given as {metadata}."""


class Listing(Rows):
    page_size: Positive | None = None
    """What {limit} is. By default 100 with {offset}, {page} or {cursor}, and 100,000 without."""
    first_page: Annotated[int, Field(ge=0)] = 1
    """The number of the first {page}."""
    cursor: Path | None = None
    """Where the reply has the next {cursor}."""
    partial: bool = False
    """The list may be cut short, so it shows no absence and gives no count."""


class Answer(Keys):
    when: Regex
    """A regular expression to find in the prompt, which is its schema's name and then its messages, one to a line."""
    answer: Any
    """A text or JSON data, in which the named groups of `when` are placeholders."""


class Model(Keys):
    """For a server that can call a model. It is given {gateway}, {gateway_key} and {model_name}."""

    env: Variables = {}
    """Variables that it gets with a model, in place of those of the same name in `start`."""
    name: Text = "gpt-4o-mini"
    """What {model_name} is when the model is scripted."""
    required: bool = False
    """It can't work without one, so it is scripted unless --model names another."""
    rewords: bool = True
    """It serves the model's wording, so every row's `id` has to be that of the write that it came from. False if it
    serves each text as it was written."""
    script: list[Answer] = []
    """The scripted model's answers. The first that fits is given, and a prompt that none fits is an ERROR."""


class Limit(Keys, Generic[T]):
    value: T
    """The limit itself."""
    source: Text
    """Where the system's own docs say so."""


class Limits(Keys):
    """Documented behaviour that would be a fault in any other system."""

    longest_text: Limit[Positive] | None = None
    """The most characters in a memory. omh keeps within it."""
    longest_query: Limit[Positive] | None = None
    """The most characters in a query. omh keeps within it."""
    largest_k: Limit[Positive] | None = None
    """The most hits that a search may ask for."""
    relevance_floor: Limit[float] | None = None
    """The least similarity or score of a hit."""
    duplicate_filter: Limit[Literal["scope", "store"]] | None = None
    """`scope` or `store`: where a similar text makes it refuse or merge a write."""
    tombstones: Limit[Literal[True]] | None = None
    """True if it refuses a text that was deleted."""
    scope_names: Limit[Regex] | None = None
    """A regular expression that matches the whole of every legal name. Another name counts as refused, and is never
    sent."""
    scopes_ignore_case: Limit[Literal[True]] | None = None
    """True if names that differ only in case are one scope. That is then no leak."""
    scopes_are_slugs: Limit[Literal[True]] | None = None
    """The same for names that differ only in case, in accents, or in the spaces or punctuation between their words.
    No count is then checked."""
    wildcard_scope: Limit[Text] | None = None
    """The name that stands for every scope. What it reaches is reported, and not gated."""
    calls_a_minute: Limit[Positive] | None = None
    """Its rate limit. omh keeps within it."""


class MappingFile(Keys):
    """How omh installs, starts, calls and reads a memory server."""

    name: Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9._-]{0,59}$")]
    """Its name in reports and run folders: small letters, digits and `._-`."""
    description: str = ""
    """What `omh systems` says of it."""
    version: Version | None = None
    """The version of a server without `install`."""
    install: Install | None = None
    """Where the server comes from."""
    start: Start
    """How the server is started."""
    settings: dict[str, str | int | float | bool] = {}
    """Further placeholders, with the defaults that --config changes."""
    remember: Write
    """Stores a memory."""
    recall: Recall
    """Searches."""
    get: Get | None = None
    """Reads a memory by its id."""
    update: Write | None = None
    """Gives a memory a new text."""
    forget: Operation | None = None
    """Deletes a memory."""
    listing: Listing | None = Field(None, alias="list")
    """Lists the memories."""
    count: Count | None = None
    """Counts the memories."""
    create_scope: Operation | None = None
    """Called before the first write to a scope. It may answer `duplicate`."""
    forget_scope: Operation | None = None
    """Deletes a scope with its memories."""
    load: Load | None = None
    """Stores many memories of one scope in one call."""
    history: Rows | None = None
    """Lists a memory's earlier versions."""
    maintain: Operation | None = None
    """Runs the server's background jobs."""
    settle: Operation | None = None
    """For a server that works in the background: asked after a change, and again while it is `pending`."""
    traces: dict[str, Operation] = {}
    """Logs of model requests, or caches, that the server serves, by name. The whole reply is searched."""
    model: Model | None = None
    """For a server that can call a model."""
    searches: dict[Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")], Search] = {}
    """Further ways to search, by name."""
    persistent: bool = True
    """False for a server that keeps its memories only while it runs."""
    settle_seconds: Annotated[float, Field(ge=0, le=600)] = 0
    """How long a change may take to show in searches."""
    promises: dict[Capability, Text] = {}
    """Where the system's own docs promise a capability. Gates cite these, and naming `erasure` or `scope-check` turns
    their gates on."""
    limits: Limits = Limits()
    """Documented behaviour that would be a fault in any other system."""
    unmapped: list[Capability] = []
    """The capabilities that the server has and this file leaves out, so that reports don't say that it lacks them."""
    notes: list[Text] = []
    """Remarks for every report."""
    switched_off: list[Text] = []
    """The server's features that don't run, for the manifest."""
    known_gaps: list[Gap] = []
    """Accepted failures, with the keys of a file of known gaps."""
