"""Makes a System of a mapping file."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

from omh_lib.api import (
    MINILM,
    Build,
    ConfigurableSystem,
    McpClient,
    NodeSystem,
    PackagePin,
    Profile,
    PythonSystem,
    Request,
    Sandbox,
    System,
    UsageError,
    fetch_model,
)
from omh_lib.common import files

from .. import postgres
from . import launch, mistakes, templates, traits
from .driver import MappedDriver
from .format import Install, MappingFile, words
from .ledger import Ledger
from .round_trip import round_trip
from .templates import fill_text

_SDKS = ("mcp", "fastmcp", "@modelcontextprotocol/sdk", "onnxruntime", "tokenizers")
_UNHASHED: Any = dict.fromkeys(("known_gaps", "description", "notes", "version"), True) | {"install": {"version"}}
_SCRIPT = """
def answer(prompt):
    text = "\\n".join([prompt.schema or "", *(said for _, said in prompt.messages)])
    fitting = ((re.search(when, text, re.DOTALL), template) for when, template in RULES)
    return next((fill(template, found.groupdict()) for found, template in fitting if found), None)

"""


class Mapped(ConfigurableSystem):
    """With no `install`, the command names a program that is already on this machine."""

    mapping: ClassVar[MappingFile]
    path: ClassVar[Path]
    digest: ClassVar[str]

    def __init__(self, request: Request) -> None:
        install = self.mapping.install
        if request.version and not install:
            raise UsageError(f"{self.path} has no `install`, so it has no other version to run.", field="version")
        if install and install.source and not (request.source or request.version):
            request = replace(request, source=Path(os.path.normpath(self.path.parent / install.source)))
        super().__init__(request)
        self._env = self.mapping.start.env | (self.mapping.model.env if self.mapping.model and self.chat_model else {})
        self._needed = launch.placeholders(self.mapping, self._env)
        shown = {name: fill_text(value, _Shown()) for name, value in self._env.items()}
        self.chosen_variables = shown | {
            name: self.chosen_variables[name] for name in request.config.keys() & self.chosen_variables
        }

    def profile(self) -> Profile:
        version = super().profile().version if self.mapping.install else self.mapping.version  # type: ignore[safe-super]
        return traits.profile(self.mapping, version or "0", with_model=self.chat_model is not None)

    def install(self) -> Build:
        database = {"postgres": postgres.facts()} if "postgres" in self._needed else {}
        build = super().install() if self.mapping.install else self._program()
        if "model" in self._needed:
            fetch_model(whole=True)
        own = {"command": words(self.mapping.start.command), "mapping_sha256": self.digest}
        return replace(build, details={**build.details, **database, **own})

    def start(self, sandbox: Sandbox) -> MappedDriver:
        inherited, model = sandbox.env, self.mapping.model
        self.prepare(sandbox)
        if not ("model" in self._needed or self.uses_gateway):  # it may have to download a model, through a proxy
            sandbox.env = inherited | sandbox.env
        connection = launch.launch(
            sandbox,
            self.mapping,
            self.path.parent,
            getattr(self, "programs", None),
            settings=self.settings_for(sandbox) | {"model_name": self.model_name(model.name if model else "")},
            env=self._env,
            variables={name: sandbox.env[name] for name in self.chosen_variables if name in self.request.config},
            http=traits.over_http(self.mapping),
        )
        return MappedDriver(self.mapping, connection, Ledger(sandbox.data / "ledger"))

    @property
    def embedder(self) -> str | None:
        return MINILM if "model" in self._needed else super().embedder

    def model_script(self) -> str:
        rules = [(each.when, each.answer) for each in self.mapping.model.script] if self.mapping.model else []
        return "\n".join([Path(templates.__file__).read_text(), _SCRIPT, f"RULES = {rules!r}\n"])

    def own_id(self, key: str) -> str:
        return str(traits.KeyForm(self.mapping).split(key)[1])

    def round_trip(self, say: Callable[[str], None]) -> list[str]:
        return round_trip(self, self.mapping, say)

    def _program(self) -> Build:
        """The checksum covers the files that the command names, and not what those load."""
        values = _Shown(self.chosen_settings, here=str(self.path.parent))
        first, *rest = launch.resolved(
            [fill_text(each, values) for each in words(self.mapping.start.command)], self.path.parent, None
        )
        named = [Path(each) for each in (first, *filter(launch.is_script, rest)) if os.path.isfile(each)]
        sums = {each.name: files.sha256(each) for each in named}
        return Build(
            source="command",
            sha256=hashlib.sha256(json.dumps(sums).encode()).hexdigest(),
            details={
                "settings": self.chosen_settings,
                "environment": self.chosen_variables,
                "switched_off": self.mapping.switched_off,
            },
        )


class _Shown(dict[str, Any]):
    """Placeholders as manifests show them."""

    def __missing__(self, name: str) -> str:
        return f"<{name}>"


@lru_cache(maxsize=64)
def described(path: Path, text: str) -> type[System]:
    """Raises UsageError with all of the file's mistakes. Nothing is run."""
    mapping = mistakes.load(path, text)
    env = mapping.start.env | (mapping.model.env if mapping.model else {})
    attributes = {
        "__doc__": mapping.description or f"The server that {path.name} describes.",
        "__module__": __name__,
        "mapping": mapping,
        "path": path,
        "digest": hashlib.sha256(
            mapping.model_dump_json(exclude_defaults=True, exclude=_UNHASHED).encode()
        ).hexdigest(),
        "name": mapping.name,
        "stands_for": mapping.name,
        "timing": McpClient.HTTP_TIMING if traits.over_http(mapping) else McpClient.STDIO_TIMING,
        "settings": mapping.settings,
        "tunable": {name: type(default) for name, default in mapping.settings.items()},
        "variables": {name: fill_text(value, _Shown()) for name, value in env.items()},
        "accepts": frozenset({"--model"} if mapping.model else ()),
        "needs_model": bool(mapping.model and mapping.model.required),
        "embeds_by_gateway": "gateway" in templates.names(mapping.start.model_dump()),
        "loads_by_model": mapping.load is None,
        "switched_off": tuple(mapping.switched_off),
        "known_gaps": [gap.model_dump(exclude_unset=True) for gap in mapping.known_gaps],
    }
    if not (install := mapping.install):
        return type("MappedProgram", (Mapped,), attributes)
    return type(
        "MappedPackage", (Mapped, PythonSystem if install.pypi else NodeSystem), attributes | _packaging(install)
    )


def _packaging(install: Install) -> dict[str, object]:
    held = (re.split(r"(?<=.)[^\w./-]", each)[0] for each in install.requirements)
    return {
        "pin": PackagePin(
            package=str(install.pypi or install.npm),
            version=install.version or "0",
            extras=install.extras,
            requirements=install.requirements,
            scripts=install.scripts,
        ),
        "oldest": install.oldest or "0.dev0",
        "key_packages": (*held, *_SDKS),
        "oldest_python": install.python,
        "uses_sqlite": bool(install.pypi),
        "loads_sqlite_extensions": install.sqlite_extensions,
    }
