"""Base classes for systems that are installed from PyPI or npm."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from packaging.version import Version

from ..common import versions
from ..common.places import system_pin
from ..errors import UsageError
from .clients.bridge import Bridge
from .configurable import ConfigurableSystem, with_folders
from .install import environments, interpreters, npm
from .install.environments import Environment, PackagePin
from .install.model import fetch_model
from .memory import Capability
from .sandbox import Sandbox
from .system import Allowances, Build, Profile, Request


class PackagedSystem(ConfigurableSystem):
    """Installs and runs the version in `pin`, or the one asked for."""

    name: ClassVar[str]  # in messages, and as its table in OMH_LOCK
    pin: PackagePin
    oldest: ClassVar[str] = "0.dev0"  # that the driver can run
    capabilities: frozenset[Capability] = frozenset()
    undriven: frozenset[Capability] = frozenset()
    promises: ClassVar[Mapping[Capability, str]] = {}
    allowances: Allowances = Allowances()
    searches: ClassVar[tuple[str, ...]] = ("recall",)
    # For the manifest and the reports.
    notes: tuple[str, ...] = ()
    switched_off: tuple[str, ...] = ()
    key_packages: ClassVar[tuple[str, ...]] = ()
    arguments: ClassVar[Mapping[str, Mapping[str, object]]] = {}  # the optional ones that the driver adds, by call

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        pinned = system_pin(self.name, self.pin)
        self.pin = pinned.model_copy(update={"version": request.version or pinned.version})
        release = versions.order(self.pin.version)
        if release is None or release < Version(self.oldest):
            problem = f"The driver can't run {self.name} {self.pin.version}. Ask for {self.oldest} or later."
            raise UsageError(problem, field="version")
        self.release = release

    def profile(self) -> Profile:
        return Profile(
            version=self.pin.version,
            capabilities=frozenset(self.capabilities),
            undriven=self.undriven,
            promises=self.promises,
            allowances=self.allowances,
            searches=self.searches,
            notes=self.notes,
        )

    def install(self) -> Build:
        return self._environment.build(
            (self.pin.package, *self.key_packages),
            runtime=self._runtime(),
            settings=self.chosen_settings,
            environment=self.chosen_variables,
            arguments=dict(self.arguments),
            switched_off=list(self.switched_off),
        )

    @property
    @abstractmethod
    def _environment(self) -> Environment: ...

    @abstractmethod
    def _runtime(self) -> dict[str, object]: ...


class NodeSystem(PackagedSystem):
    """A package from npm."""

    def command(self) -> list[Path]:
        """The command line of the package's own program."""
        return [self._node[0], npm.program(self._environment, self.pin)]

    def releases(self, first: str, last: str) -> Sequence[str]:
        return npm.releases(self.pin.package)

    @cached_property
    def _node(self) -> tuple[Path, str]:
        return interpreters.node()

    @cached_property
    def _environment(self) -> Environment:
        _ = self._node  # first, so that a machine without Node is told so
        return npm.ensure(self.pin)

    def _runtime(self) -> dict[str, object]:
        return {"node": self._node[1]}


class PythonSystem(PackagedSystem):
    """A package from PyPI."""

    timing = "library calls in a child process, as JSON lines over a pipe"
    uses_sqlite: ClassVar[bool] = False  # then the manifest describes the SQLite build
    loads_sqlite_extensions: ClassVar[bool] = False  # then it runs on a Python that can
    oldest_python: ClassVar[str | None] = None  # if it needs a later one than omh does
    uses_model: ClassVar[bool] = False  # then `install` fetches the embedding model
    embedding_threads: ClassVar[int] = 1  # what a driver should give the model, so that times compare

    def install(self) -> Build:
        build = super().install()
        if self.uses_model:
            fetch_model()
        return build

    def releases(self, first: str, last: str) -> Sequence[str]:
        return environments.releases(self.pin.package, first, last)

    def command(self, program: str) -> list[Path]:
        """The command line of a program in the package's environment: one of its scripts, or `python`."""
        return [self._environment.python.with_name(program)]

    def open_library(self, sandbox: Sandbox, adapter: Path) -> Bridge:
        """Prepares the sandbox, and starts the file's class `Adapter` with the system's `settings`."""
        self.prepare(sandbox)
        return Bridge(sandbox, self._environment.python, adapter, **with_folders(self.chosen_settings, sandbox))

    @cached_property
    def _environment(self) -> Environment:
        particular = self.loads_sqlite_extensions or self.oldest_python
        extensions = self.loads_sqlite_extensions
        python = interpreters.python(self.oldest_python or "3.11", extensions=extensions) if particular else None
        return environments.ensure(self.pin, python)

    def _runtime(self) -> dict[str, object]:
        facts = interpreters.python_facts(self._environment.python, sqlite=self.uses_sqlite)
        return facts | ({"embedding_threads": self.embedding_threads} if self.uses_model else {})
