"""`omh suites` and `omh systems`. One plugin that can't be loaded doesn't hide the others."""

import inspect
from argparse import Namespace

from ..errors import OmhError
from ..running import registry
from ..systems.system import Request
from .console import table


def suites(_: Namespace) -> int:
    table(["Suite", "Also", "Group", "Needs", "Tests"], map(_suite_row, registry.suite_names()))
    return 0


def _suite_row(name: str) -> list[str]:
    word = next((word for word, suite in registry.WORDS.items() if suite == name), "")
    groups = ", ".join(group for group, members in registry.GROUPS.items() if name in members)
    try:
        suite = registry.load_suite(name)
    except OmhError as error:
        return [name, word, groups, "", str(error)]
    return [name, word, groups, ", ".join(sorted(suite.needs)), _first_line(type(suite))]


def systems(_: Namespace) -> int:
    table(["System", "Version", "What it is", "Capabilities"], map(_system_row, registry.system_names()))
    return 0


def _system_row(name: str) -> list[str]:
    try:
        system = registry.load_system(name)
        profile = system(Request()).profile()
    except Exception as error:
        return [name, "", str(error), ""]
    return [name, profile.version, _first_line(system), ", ".join(sorted(profile.capabilities))]


def _first_line(plugin: type) -> str:
    return (inspect.getdoc(plugin) or "").partition("\n")[0]
