"""Finds suites, groups of them and systems through their entry points, the built-in ones too."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import TypeVar

from ..errors import UsageError, unknown
from ..instances.system import System
from .suite import Suite

Plugin = TypeVar("Plugin")


@cache
def _points(group: str) -> dict[str, EntryPoint]:
    return {point.name.lower(): point for point in entry_points(group=group)}


def _load(kind: str, name: str, base: type[Plugin]) -> type[Plugin]:
    points = _points(f"omh.{kind}s")
    if (point := points.get(name)) is None:
        raise unknown(kind, name, points)
    try:
        plugin: type[Plugin] = point.load()
        if not issubclass(plugin, base):
            raise TypeError(f"it is not a subclass of {base.__name__}")
    except Exception as error:
        raise UsageError(
            f"{point.name} ({point.value}) can't be loaded: {error!r}. Repair or uninstall its package."
        ) from error
    return plugin


def groups() -> dict[str, tuple[str, ...]]:
    """The words that stand for suites. One with a single suite is that suite's other name."""
    return {name: tuple(point.load()) for name, point in _points("omh.groups").items()}


def suite_names() -> list[str]:
    return list(_points("omh.suites"))


def system_names() -> list[str]:
    return sorted(_points("omh.systems"))


def expand(listing: str) -> list[str]:
    """Suite names from a list of suites, their words and groups, each once and in the order given."""
    names: list[str] = []
    for word in listing.lower().replace(",", " ").split():
        if word not in (known := {*groups(), *suite_names()}):
            raise unknown("suite", word, known)
        names += groups().get(word, [word])
    if not names:
        raise UsageError("The list is empty. Name a suite or a group; `omh suites` lists them.")
    return list(dict.fromkeys(names))


def load_suite(name: str) -> Suite:
    """With its default options."""
    return suite_class(name)()


def suite_class(name: str) -> type[Suite]:
    return _load("suite", name, Suite)  # type: ignore[type-abstract]


def load_system(name: str, mapping: str | None = None) -> type[System]:
    """With the text of a mapping file, `name` is that file's path."""
    if mapping is not None:
        described: type[System] = _points("omh.mappings")["yaml"].load()(Path(name), mapping)
        return described
    return _load("system", name, System)  # type: ignore[type-abstract]
