"""The settings of --config: which names a system knows, and which values may be written down."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches

from ..artifacts.models import Manifest
from ..common import secrets
from ..common.text import listed
from ..errors import UsageError

# One slip of a finger in a name of nine letters. RECALL_MAX_SCORE beside RECALL_MIN_SCORE stays below it.
_NEAR_MISS = 0.88


def recorded(system: str, config: Mapping[str, object]) -> dict[str, str]:
    """The settings as files hold them. A value that isn't known to be harmless is concealed, and becomes a digest."""
    written = {}
    for name, value in ((name, str(value)) for name, value in config.items()):
        if secrets.is_plain(value) or secrets.is_digest(value) or (name in _known(system) and "://" not in value):
            written[name] = value
        else:
            secrets.conceal(value, f"the setting {name}")
            written[name] = secrets.digest(name, value)
    return written


def recorded_in(manifest: Manifest) -> dict[str, str]:
    """A run's settings, safe to show. Earlier releases wrote every value into the manifest."""
    return recorded(manifest.invocation.system if manifest.invocation else manifest.subject.name, manifest.config)


def withheld(config: Mapping[str, object]) -> list[str]:
    """The names whose values are only digests."""
    return [name for name, value in config.items() if secrets.is_digest(str(value))]


def restored(system: str, stored: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """A run's settings with the values that were given again, which have to be those that it began with."""
    before = recorded(system, stored)
    for name, value in recorded(system, given).items():
        if name not in before:
            raise UsageError(f"Can't resume: the run began without --config {name}. Leave it out, or start a new run.")
        if value != before[name]:
            raise UsageError(
                f"Can't resume: the run began with another value of --config {name} ({before[name]}, not {value}). "
                "Give the value that it began with, or start a new run."
            )
    return {**stored, **given}


def check(system: str, config: Mapping[str, str]) -> None:
    """Refuses a value that has to be given again, and a name that is probably misspelt."""
    if names := withheld(config):
        flags = " ".join(f"--config {name}=VALUE" for name in names)
        raise UsageError(f"The run holds only a digest of {listed(names)}. Give each value again: {flags}.")
    for name in unknown(system, config):
        if meant := _meant(name, _known(system)):
            problem = f"there is no such setting, so the default would be tested. Did you mean {meant}?"
            raise UsageError(problem, field="config", item=name)


def unknown(system: str, config: Mapping[str, str]) -> list[str]:
    """The names that the system is not known to read. None for a system that doesn't list its settings."""
    known = _known(system) if config else ()
    return [name for name in config if known and name not in known]


def notices(system: str, config: Mapping[str, str]) -> list[str]:
    return [
        f"{name} is not a setting that omh knows. If the system doesn't know it either, its default was tested."
        for name in unknown(system, config)
    ]


def _known(system: str) -> Collection[str]:
    from . import registry  # slow to import, and most runs have no settings

    try:
        return registry.load_system(system).known_settings
    except UsageError:  # a run of a plugin that isn't installed here
        return ()


def _meant(name: str, known: Collection[str]) -> str | None:
    """The known name that differs by a slip, by capitals, by the order of its words or by one word more or less."""
    by_capitals = {each.upper(): each for each in known}
    if close := get_close_matches(name.upper(), by_capitals, n=1, cutoff=_NEAR_MISS):
        return by_capitals[close[0]]
    words = name.upper().split("_")
    for upper, each in sorted(by_capitals.items()):
        theirs = upper.split("_")
        prefixed = len(words) > 1 and (words[1:] == theirs or words == theirs[1:])
        if prefixed or sorted(words) == sorted(theirs) or "".join(words) == "".join(theirs):
            return each
    return None
