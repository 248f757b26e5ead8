"""Which releases lie between the two ends."""

import logging
from collections.abc import Sequence

from packaging.version import Version

from omh_lib.common import versions
from omh_lib.errors import RunError, UsageError
from omh_lib.instances.system import System
from omh_lib.run.plan import make_system
from omh_lib.run.spec import RunSpec

from .history import History

log = logging.getLogger("omh")


class Releases(History):
    noun = "release"

    def __init__(self, test: RunSpec, first: str, last: str, named: Sequence[str]) -> None:
        super().__init__(test, _typed("from", first), _typed("to", last))
        check_range(self.first, self.last, named)
        self._named = named

    def between(self) -> list[str]:
        return between(make_system(self.at(self.last)), self.first, self.last, self._named)

    def at(self, point: str) -> RunSpec:
        return self.test.but(version=point)


def _typed(end: str, text: str) -> str:
    try:
        return versions.typed(text)
    except UsageError as error:
        raise UsageError(f"--{end}: {error} For commits, add --source.") from None


def check_range(first: str, last: str, named: Sequence[str]) -> None:
    if _order(first) == _order(last):
        raise UsageError(f"--from {first} and --to {last} are the same release. Name two.")
    if _order(first) > _order(last):
        raise UsageError(f"--from {first} is newer than --to {last}. Swap the two: it finds a fix as it does a break.")
    for version in named:
        if not _order(first) <= _order(version) <= _order(last):
            raise UsageError(f"--versions: {version} is not between {first} and {last}. Leave it out, or move an end.")


def between(system: System, first: str, last: str, named: Sequence[str]) -> list[str]:
    """The ends, the named releases and the system's own, oldest first. A pre-release has to be named."""
    try:
        listed = {order: each for each in system.releases(first, last) if (order := versions.order(each))}
    except RunError as error:
        if not named:
            raise RunError(f"{error}\nOr name the releases with --versions.") from None
        log.warning("Only the releases in --versions are tried. %s", error)
        listed = {}
    # Even the ends are missing, so it would be a guess that nothing lies between them.
    if not listed and not named:
        raise UsageError(
            f"No release from {first} to {last} is listed. Check the two, or name those between with --versions."
        )
    found = {
        order: each
        for order, each in listed.items()
        if _order(first) < order < _order(last) and not order.is_prerelease
    }
    found |= {_order(each): each for each in (*named, first, last)}
    return [found[order] for order in sorted(found)]


def _order(typed: str) -> Version:
    order = versions.order(typed)
    assert order, "it was parsed as a version"
    return order
