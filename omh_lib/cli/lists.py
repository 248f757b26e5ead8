"""`omh suites` and `omh systems`. One plugin that can't be loaded doesn't hide the others."""

import inspect
from argparse import Namespace
from functools import partial

from ..errors import OmhError, unknown
from ..instances.system import Request, System
from ..run import registry
from ..run.conformance import try_system
from ..run.spec import mapping_text
from .console import say, table

_STYLES = {"pass": "green", "failure": "red", "setup-required": "yellow"}


def suites(_: Namespace) -> int:
    table(["Suite", "Also run by", "Needs", "Tests"], map(_suite_row, registry.suite_names()))
    return 0


def _suite_row(name: str) -> list[str]:
    words = ", ".join(word for word, suites in registry.groups().items() if name in suites)
    try:
        suite = registry.load_suite(name)
    except OmhError as error:
        return [name, words, "", str(error)]
    return [name, words, ", ".join(sorted(suite.needs)), _first_line(type(suite))]


def systems(arguments: Namespace) -> int:
    asked = arguments.system or [(name, None) for name in registry.system_names()]
    for name, _ in asked:
        if (text := mapping_text(name)) is not None:
            registry.load_system(name, text)  # a mistake in the file is bad input
        elif name not in registry.system_names():
            raise unknown("system", name, registry.system_names())
    if not arguments.test:
        table(["System", "Version", "What it is", "Capabilities"], (_system_row(*each) for each in asked))
        return 0
    results = []
    for name, version in asked:
        trial = try_system(partial(_make, name, version), say if arguments.system else lambda _: None)
        say(f"{name}: {trial.result}" + (f". {trial.note}" if trial.note else ""), _STYLES[trial.result])
        results.append(trial.result)
    return int("failure" in results)


def _make(name: str, version: str | None) -> System:
    return registry.load_system(name, mapping_text(name))(Request(version))


def _system_row(name: str, version: str | None) -> list[str]:
    try:
        system = _make(name, version)
        profile = system.profile()
    except Exception as error:
        return [name, "", str(error), ""]
    return [name, profile.version, _first_line(type(system)), ", ".join(sorted(profile.capabilities))]


def _first_line(plugin: type) -> str:
    return (inspect.getdoc(plugin) or "").partition("\n")[0]
