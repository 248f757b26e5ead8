"""The settings of --config: which names a system knows, and which values may be written down."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from ..artifacts.models import Manifest
from ..common import secrets
from ..common.near_miss import near_miss
from ..common.text import listed
from ..errors import UsageError

if TYPE_CHECKING:
    from ..instances.configurable import ConfigurableSystem
    from ..instances.system import System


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
    if not config or _configurable(system):  # which checks the names itself
        return
    for name in unknown(system, config):
        if meant := near_miss(name, _known(system)):
            problem = f"there is no such setting, so the default would be tested. Did you mean {meant}?"
            raise UsageError(problem, field="config", item=name)


def unknown(system: str, config: Mapping[str, str], mapping: str | None = None) -> list[str]:
    """The names that the system is not known to read. None for a system that doesn't list its settings."""
    if config and (configurable := _configurable(system, mapping)):
        return [name for name in config if name not in configurable.setting_names()]
    known = _known(system) if config else ()
    return [name for name in config if known and name not in known]


def notices(system: str, config: Mapping[str, str], mapping: str | None = None) -> list[str]:
    return [
        f"{name} is not a setting that omh knows. If the system doesn't know it either, its default was tested."
        for name in unknown(system, config, mapping)
    ]


def _known(system: str) -> Collection[str]:
    found = _load(system)
    return found.known_settings if found else ()


def _configurable(system: str, mapping: str | None = None) -> "type[ConfigurableSystem] | None":
    from ..instances.configurable import ConfigurableSystem

    found = _load(system, mapping)
    return found if found and issubclass(found, ConfigurableSystem) else None


def _load(system: str, mapping: str | None = None) -> "type[System] | None":
    from . import registry  # slow to import, and most runs have no settings

    try:
        return registry.load_system(system, mapping)
    except UsageError:  # a run of a plugin that isn't installed here
        return None
