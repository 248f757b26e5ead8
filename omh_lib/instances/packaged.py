"""What the systems that come from a package registry have in common."""

import inspect
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from packaging.version import Version

from ..common import versions
from ..common.places import pin
from ..errors import UsageError
from .clients import bridge
from .install import environments, interpreters
from .install.model import fetch_model
from .memory import Capability
from .sandbox import Sandbox
from .system import Build, Profile, Request, System

EMBEDDING_THREADS = 1  # so that times compare


class PackagedSystem(System):
    """Runs the version in manifest.lock, or the one asked for."""

    name: ClassVar[str]  # its table in manifest.lock
    oldest: ClassVar[str]  # that the driver has been tried on
    capabilities: ClassVar[frozenset[Capability]]
    undriven: ClassVar[frozenset[Capability]] = frozenset()
    promises: ClassVar[Mapping[Capability, str]] = {}
    searches: ClassVar[tuple[str, ...]] = ("recall",)
    # For the manifest and the reports.
    notes: tuple[str, ...] = ()
    switched_off: tuple[str, ...] = ()
    key_packages: ClassVar[tuple[str, ...]] = ()
    # All that the system is given beyond its defaults. The manifest lists these very values, in which
    # <data>, <instance> and <model> stand for folders.
    settings: ClassVar[Mapping[str, object]] = {}  # for a library's adapter
    variables: ClassVar[Mapping[str, str]] = {}
    arguments: ClassVar[Mapping[str, Mapping[str, object]]] = {}  # the optional ones that the driver adds, by call

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        pinned = pin(self.name, environments.PackagePin)
        self.pin = pinned.model_copy(update={"version": request.version or pinned.version})
        release = versions.order(self.pin.version)
        if release is None or release < Version(self.oldest):
            problem = f"The driver can't run {self.name} {self.pin.version}. Ask for {self.oldest} or later."
            raise UsageError(problem, field="version")
        self.release = release

    def profile(self) -> Profile:
        return Profile(
            version=self.pin.version,
            capabilities=self.capabilities,
            undriven=self.undriven,
            promises=self.promises,
            searches=self.searches,
            notes=self.notes,
        )

    def describe(self, environment: environments.Environment, runtime: Mapping[str, object]) -> Build:
        return environment.build(
            (self.pin.package, *self.key_packages),
            runtime=dict(runtime),
            settings=dict(self.settings),
            environment=dict(self.variables),
            arguments=dict(self.arguments),
            switched_off=list(self.switched_off),
        )

    def prepare(self, sandbox: Sandbox) -> None:
        # None needs the network, and an unused HTTP client can fail to build on some proxy settings.
        sandbox.env = {name: value for name, value in sandbox.env.items() if not name.lower().endswith("_proxy")}
        sandbox.env |= _with_folders(self.variables, sandbox)


class PythonSystem(PackagedSystem):
    """A Python package that embeds with MiniLM and keeps data in SQLite."""

    timing = bridge.TIMING
    loads_sqlite_extensions: ClassVar[bool] = True

    @cached_property
    def environment(self) -> environments.Environment:
        python = interpreters.python_with_sqlite_extensions() if self.loads_sqlite_extensions else None
        return environments.ensure(self.pin, python)

    def install(self) -> Build:
        runtime = interpreters.python_facts(self.environment.python) | {"embedding_threads": EMBEDDING_THREADS}
        build = self.describe(self.environment, runtime)
        fetch_model()
        return build

    def open_library(self, sandbox: Sandbox) -> bridge.Bridge:
        """Starts the `adapter.py` that lies beside the system's own file, with the system's `settings`."""
        self.prepare(sandbox)
        adapter = Path(inspect.getfile(type(self))).with_name("adapter.py")
        return bridge.Bridge(sandbox, self.environment.python, adapter, **_with_folders(self.settings, sandbox))


def _with_folders(value: Any, sandbox: Sandbox) -> Any:
    if isinstance(value, Mapping):
        return {name: _with_folders(each, sandbox) for name, each in value.items()}
    if value == "<model>":
        return str(fetch_model())
    if isinstance(value, str):
        return value.replace("<data>", str(sandbox.data)).replace("<instance>", str(sandbox.folder))
    return value
