"""A package from the user's own files, in place of the published one: what Python's and npm's share."""

import hashlib
import json
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

from ...common import files
from ...common.places import data_folder
from ...errors import RunError, SetupRequired, UsageError
from ..processes import supervisor
from .cache import RECEIPT, cached, mark_used
from .environments import Environment, Installer, PackagePin, installed
from .trees import Tree


class Identity(NamedTuple):
    name: str
    version: str


class Source(ABC):
    """A folder or a package file. It is read once, so an edit during a run doesn't reach that run."""

    project_files: ClassVar[tuple[str, ...]]  # a folder has one of these
    suffixes: ClassVar[tuple[str, ...]]  # and a file one of these
    wanted: ClassVar[str]
    product: ClassVar[str]  # a pattern for the file that is built
    takes_ignored_files: ClassVar[bool]

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        self.tree = Tree(self.path) if os.path.isdir(path) else None

    def check(self, package: str) -> Identity:
        """Raises UsageError unless this is that package's source."""
        if not os.path.exists(self.path):
            raise self.refusal(f"there is no such file or folder. Name {self.wanted}.")
        if not self.fits():
            problem = f"it has no {' or '.join(self.project_files)}" if self.tree else "it is another kind of file"
            raise self.refusal(f"{problem}. {self._nearby(package) or f'Name {self.wanted}.'}")
        name = self.declared()[0] or self.identity.name
        if self.canonical(name) != self.canonical(package):
            remedy = self._nearby(package) or "Name that package's source, or another --system."
            raise self.refusal(f"it holds {name}, but this system is the package {package}. {remedy}")
        return self.identity

    def fits(self) -> bool:
        if self.tree:
            return any(os.path.isfile(self.path / name) for name in self.project_files)
        return os.path.isfile(self.path) and self.path.name.endswith(self.suffixes)

    def refusal(self, problem: str) -> UsageError:
        return UsageError(problem, field="source", item=str(self.path))

    @cached_property
    def identity(self) -> Identity:
        """Builds the package only if its files don't say."""
        name, version = self.declared()
        return Identity(name, version) if name and version else self.built_identity()

    @cached_property
    def built(self) -> Path:
        """The package file, in the cache."""
        contents = self.tree.contents(ignored=self.takes_ignored_files) if self.tree else None
        self._history = self.tree.history() if self.tree else {"commit": None, "dirty": None}
        if found := self._product(self._place(contents.digest() if contents else files.sha256(self.path))):
            mark_used(found.parent)
            return found
        scratch = supervisor.scratch_folder()
        try:
            if contents:
                place = self._place(contents.digest(scratch / "tree"))
                copy = scratch / "tree" / self.path.relative_to(contents.root)
            else:
                place = self._place(files.sha256(copy := Path(shutil.copyfile(self.path, scratch / self.path.name))))

            def fill() -> Path:
                (output := scratch / "built").mkdir()
                made = self.build(copy, output)
                place.mkdir(exist_ok=True)
                files.replace(place / made.name, made.read_bytes())
                return place / made.name

            return cached(place, lambda: self._product(place), fill)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    @cached_property
    def sha256(self) -> str:
        """Of the files in the package, so that it is the same from a tree, an sdist or a wheel."""
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in self.members().items()}
        return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()

    def details(self) -> dict[str, object]:
        return {"sha256": self.sha256, **self._history}

    def warnings(self) -> tuple[str, ...]:
        return ()

    def layered(
        self, pin: PackagePin, installer: Installer, base: Callable[[], Environment], put: Callable[[Path], None]
    ) -> Environment:
        """Links the files of an environment that has the dependencies, and then `put`s the package over them."""

        def install(folder: Path) -> None:
            try:
                dependencies = base().folder
            except SetupRequired:
                raise
            except RunError as error:
                note = "They come from the registry, even those in the same repository."
                raise RunError(f"Can't install the dependencies of {self.path}. {note} {error}") from None
            skip = shutil.ignore_patterns(RECEIPT, ".lock")
            shutil.copytree(dependencies, folder, symlinks=True, ignore=skip, copy_function=_link)
            put(folder)

        own = replace(installer, runtime=[*installer.runtime, self.sha256], install=install)
        return installed(pin, own, "source")

    def _place(self, digest: str) -> Path:
        key = json.dumps([digest, None if self.tree else self.path.name, self.product, self.builder()])
        return data_folder() / "sources" / hashlib.sha256(key.encode()).hexdigest()[:24]

    def _product(self, place: Path) -> Path | None:
        return min(place.glob(self.product), default=None)

    def _nearby(self, package: str) -> str | None:
        """Points to the package in a monorepo."""
        for pattern in ("*", "*/*", "*/*/*") if self.tree else ():
            for file in sorted(self.path.glob(f"{pattern}/{self.project_files[0]}")):
                with suppress(UsageError):
                    name = type(self)(file.parent).declared()[0] or ""
                    if self.canonical(name) == self.canonical(package) and "node_modules" not in file.parts:
                        return f"Name its folder, {file.parent}."
        return None

    def canonical(self, name: str) -> str:
        return name

    def builder(self) -> list[str]:
        """What else decides the result of a build."""
        return []

    @abstractmethod
    def declared(self) -> tuple[str | None, str | None]:
        """The name and the version, where they can be read without a build."""

    @abstractmethod
    def built_identity(self) -> Identity: ...

    @abstractmethod
    def build(self, copy: Path, output: Path) -> Path:
        """Makes the package file from a copy of the source, which it may change."""

    @abstractmethod
    def members(self) -> Mapping[str, bytes]: ...

    @abstractmethod
    def requirement(self, pin: PackagePin) -> str:
        """What names the built file to the installer."""

    @abstractmethod
    def ensure(self, pin: PackagePin) -> Environment: ...


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
