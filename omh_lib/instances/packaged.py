"""Base classes for systems that are installed from PyPI or npm."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from packaging.version import Version

from ..common import versions
from ..common.places import system_pin
from ..errors import UsageError
from .clients.bridge import Bridge
from .configurable import ConfigurableSystem
from .install import environments, interpreters, npm
from .install.environments import Environment, PackagePin
from .install.model import fetch_model
from .install.npm_source import NpmSource
from .install.python_source import PythonSource
from .install.sources import Source
from .memory import Capability
from .sandbox import Sandbox
from .system import MINILM, Allowances, Build, Profile, Request


class PackagedSystem(ConfigurableSystem):
    """Installs and runs the version in `pin`, or the version or the source that was asked for."""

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

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.accepts |= {"--source"}  # whatever else a subclass says that it accepts

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        pinned = system_pin(self.name, self.pin)
        self._source = self._source_at(request.source) if request.source else None
        version = self._version_of(self._source, pinned.package) if self._source else request.version
        self.pin = pinned.model_copy(update={"version": version or pinned.version})
        if (release := self._runnable(self.pin.version)) is None:
            problem = f"The driver can't run {self.name} {self.pin.version}. Ask for {self.oldest} or later."
            raise UsageError(problem, field="version")
        self.release = release

    def _runnable(self, version: str) -> Version | None:
        release = versions.order(version)
        return release if release and release >= Version(self.oldest) else None

    def _version_of(self, source: Source, package: str) -> str:
        """The source's own. Only a placeholder, which some projects keep until they publish, gives way."""
        own, asked = source.check(package).version, self.request.version
        if release := self._runnable(own):
            if asked and versions.order(asked) != release:
                raise source.refusal(f"its version is {own}, not {asked}. Leave the version out.")
            return own
        if not asked:
            raise source.refusal(
                f"its version is {own}, and the driver runs {self.oldest} or later. If the version comes from git, run "
                f"`git fetch --tags --unshallow`. If it is a placeholder, write --system NAME==VERSION."
            )
        return asked

    def profile(self) -> Profile:
        return Profile(
            version=self.pin.version,
            capabilities=frozenset(self.capabilities),
            undriven=self.undriven,
            promises=self.promises,
            allowances=self.allowances,
            searches=self.searches,
            notes=(*self.notes, *(self._source.warnings() if self._source else ())),
        )

    def install(self) -> Build:
        build = self._environment.build(
            (self.pin.package, *self.key_packages),
            runtime=self._runtime(),
            settings=self.chosen_settings,
            environment=self.chosen_variables,
            arguments=dict(self.arguments),
            switched_off=list(self.switched_off),
        )
        if self._source:
            return replace(build, source="source", details={**build.details, "source": self._source.details()})
        return build

    def script_requirements(self) -> list[str]:
        """What pip or npm has to install, for a script that runs this build without omh. The package comes first."""
        return [self._source.requirement(self.pin) if self._source else self._published(), *self.pin.requirements]

    @staticmethod
    @abstractmethod
    def newest_version(package: str) -> str:
        """Asks the registry. Raises RunError."""

    @property
    @abstractmethod
    def programs(self) -> Path:
        """The folder of the environment's commands."""

    @abstractmethod
    def _published(self) -> str: ...

    @abstractmethod
    def _source_at(self, path: Path) -> Source: ...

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

    @staticmethod
    def newest_version(package: str) -> str:
        return npm.newest(package)

    @property
    def programs(self) -> Path:
        return self._environment.library / ".bin"

    def _published(self) -> str:
        return f"{self.pin.package}@{self.pin.version}"

    def _source_at(self, path: Path) -> Source:
        return NpmSource(path)

    @cached_property
    def _node(self) -> tuple[Path, str]:
        return interpreters.node()

    @cached_property
    def _environment(self) -> Environment:
        _ = self._node  # first, so that a machine without Node is told so
        return self._source.ensure(self.pin) if self._source else npm.ensure(self.pin)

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

    @staticmethod
    def newest_version(package: str) -> str:
        return environments.newest(package)

    @property
    def programs(self) -> Path:
        return self._environment.python.parent

    def command(self, program: str) -> list[Path]:
        """The command line of a program in the package's environment: one of its scripts, or `python`."""
        return [self.programs / program]

    @property
    def embedder(self) -> str | None:
        return MINILM if self.uses_model and not self.embedding_model else super().embedder

    def open_library(self, sandbox: Sandbox, adapter: Path) -> Bridge:
        """Prepares the sandbox, and starts the file's class `Adapter` with the system's `settings`."""
        self.prepare(sandbox)
        return Bridge(sandbox, self._environment.python, adapter, **self.settings_for(sandbox))

    def _published(self) -> str:
        return f"{self.pin.with_extras}=={self.pin.version}"

    def _source_at(self, path: Path) -> Source:
        return PythonSource(path, self._python)

    def _python(self) -> Path | None:
        particular = self.loads_sqlite_extensions or self.oldest_python
        extensions = self.loads_sqlite_extensions
        return interpreters.python(self.oldest_python or "3.11", extensions=extensions) if particular else None

    @cached_property
    def _environment(self) -> Environment:
        return self._source.ensure(self.pin) if self._source else environments.ensure(self.pin, self._python())

    def _runtime(self) -> dict[str, object]:
        facts = interpreters.python_facts(self._environment.python, sqlite=self.uses_sqlite)
        return facts | ({"embedding_threads": self.embedding_threads} if self.uses_model else {})


def package_in(path: Path) -> tuple[type[PythonSystem] | type[NodeSystem], str]:
    """The base class for a --source, and the name of its package. Raises UsageError."""
    python, node = PythonSource(path), NpmSource(path)
    # A project in one language may have the other's file for its tools.
    if node.fits() and not (
        python.fits() and (not python.tree or python.declared()[0] or (path / "setup.py").exists())
    ):
        return NodeSystem, node.identity.name
    if python.fits():
        return PythonSystem, python.declared()[0] or python.identity.name
    raise python.refusal(f"no package is there. Name {python.wanted}, or {node.wanted}.")
