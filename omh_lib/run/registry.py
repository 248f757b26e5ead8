"""Finds suites and systems through their entry points, the built-in ones too."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TypeVar

from ..errors import UsageError, unknown
from ..instances.system import System
from .suite import Suite

Plugin = TypeVar("Plugin")

_CORE = ("s8", "s6", "s7", "s5", "s2", "s4")
GROUPS = {
    "core": _CORE,
    "deep": ("durability", "residue", "fidelity", "scale"),
    "judged": ("s1",),
    "all": (*_CORE, "s1"),
}
WORDS = {
    "isolation": "s8",
    "deletion": "s6",
    "abstention": "s7",
    "ranking": "s5",
    "contradiction": "s2",
    "forgeteval": "s4",
}


@cache
def _points(group: str) -> dict[str, EntryPoint]:
    return {point.name.lower(): point for point in entry_points(group=group)}


def _load(point: EntryPoint, base: type[Plugin]) -> type[Plugin]:
    try:
        plugin: type[Plugin] = point.load()
        if not issubclass(plugin, base):
            raise TypeError(f"it is not a subclass of {base.__name__}")
    except Exception as error:
        raise UsageError(
            f"{point.name} ({point.value}) can't be loaded: {error!r}. Repair or uninstall its package."
        ) from error
    return plugin


def suite_names() -> list[str]:
    return list(_points("omh.suites"))


def system_names() -> list[str]:
    return sorted(_points("omh.systems"))


def expand(listing: str) -> list[str]:
    """Suite names from a list of suites, their words and groups, each once and in the order given."""
    names: list[str] = []
    for word in listing.lower().replace(",", " ").split():
        if word not in (known := {*GROUPS, *WORDS, *suite_names()}):
            raise unknown("suite", word, known)
        names += GROUPS.get(word) or [WORDS.get(word, word)]
    if not names:
        raise UsageError("--suites is empty. Name a suite or a group, such as core; `omh suites` lists them.")
    return list(dict.fromkeys(names))


def load_suite(name: str) -> Suite:
    """With its default options."""
    return suite_class(name)()


def suite_class(name: str) -> type[Suite]:
    if name not in _points("omh.suites"):
        raise unknown("suite", name, suite_names())
    return _load(_points("omh.suites")[name], Suite)  # type: ignore[type-abstract]


def load_system(name: str) -> type[System]:
    if name not in _points("omh.systems"):
        raise unknown("system", name, system_names())
    return _load(_points("omh.systems")[name], System)  # type: ignore[type-abstract]
