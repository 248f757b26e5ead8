"""A system that is started with settings and variables, which --config can change and the manifest lists."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, ClassVar, Self

from pydantic import ConfigDict, TypeAdapter, ValidationError

from ..common import secrets
from ..common.near_miss import near_miss
from ..errors import UsageError, suggestion
from . import isolation
from .install.model import fetch_model
from .sandbox import Sandbox
from .system import Request, System


class _Withheld(str):
    """A value that isn't known to be harmless. It reads as its digest, and only `with_folders` opens it."""

    value: object

    @classmethod
    def of(cls, name: str, text: str, value: object) -> Self:
        secrets.conceal(text, f"the setting {name}")
        withheld = cls(secrets.digest(name, text))
        withheld.value = value
        return withheld


class ConfigurableSystem(System):
    """With --config, a name in capitals is a variable. Any other is a setting, and dots reach a nested one."""

    # All that the system is given beyond its defaults. The manifest lists these very values, in which placeholders
    # such as <data>, <instance> and <model> stand for places. --config can't change a value that has one.
    settings: ClassVar[Mapping[str, object]] = {}  # for a library's adapter
    variables: ClassVar[Mapping[str, str]] = {}
    # Further names for --config, each with a type that pydantic can check. Their values are harmless, and are recorded.
    tunable: ClassVar[Mapping[str, Any]] = {}
    # Patterns of names that --config can't set, each with the reason. `isolation.py` has those of every system.
    protected: ClassVar[Mapping[str, str]] = {}
    # The entry of `settings` in which names begin, if that one holds the system's own configuration.
    settings_root: ClassVar[str | None] = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.accepts |= {"--config"}
        cls.known_settings = cls.known_settings.union(cls.tunable)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        # These are safe to write down. `prepare` and `settings_for` give the real values.
        self.chosen_settings: dict[str, Any] = _copied(self.settings)
        self.chosen_variables = dict(self.variables)
        for name, text in request.config.items():
            self._choose(name, text)

    @classmethod
    def setting_names(cls) -> set[str]:
        """The names that the system is known to read."""
        return {*cls.known_settings, *cls._defaults()}

    def prepare(self, sandbox: Sandbox) -> None:
        """Puts the system's `variables` in the sandbox's environment, and takes the proxies out."""
        # An unused HTTP client can fail to build on some proxy settings.
        sandbox.env = {name: value for name, value in sandbox.env.items() if not name.lower().endswith("_proxy")}
        sandbox.env |= with_folders(self.chosen_variables, sandbox)

    def settings_for(self, sandbox: Sandbox) -> dict[str, Any]:
        """The settings as this instance gets them."""
        return dict(with_folders(self.chosen_settings, sandbox))

    @classmethod
    def _defaults(cls) -> dict[str, object]:
        return dict(_leaves(cls.settings[cls.settings_root] if cls.settings_root else cls.settings)) | {**cls.variables}

    def _choose(self, name: str, text: str) -> None:
        is_variable = name in self.variables or (name.isupper() and "." not in name and name not in self._defaults())
        if why := self._why_protected(name):
            raise UsageError(f"it can't be set, since {why}. Leave it out.", "config", name)
        self._require_known(name, is_variable)
        if isolation.names_a_place(text):
            problem = "its value looks like a path or an address, and omh chooses those to isolate the instance."
            raise UsageError(f"{problem} Leave it out.", "config", name)
        default = self._defaults().get(name)
        value = _typed(name, text, self.tunable.get(name, Any if default is None else type(default)))
        if is_variable:
            value = json.dumps(value) if isinstance(value, bool) and name in self.tunable else text
        if name not in self.known_settings and not secrets.is_plain(text):
            value = _Withheld.of(name, text, value)
        settings = self.chosen_settings[self.settings_root] if self.settings_root else self.chosen_settings
        place: Any = self.chosen_variables if is_variable else settings
        *parents, last = [name] if is_variable else name.split(".")
        for parent in parents:
            place = place.setdefault(parent, {})
        place[last] = value

    def _why_protected(self, name: str) -> str | None:
        if isolation.PLACEHOLDER.search(str(self._defaults().get(name))):
            return "omh sets it to isolate the instance"
        if name in self.tunable:
            return None
        own = (why for pattern, why in self.protected.items() if fnmatchcase(name.upper(), pattern.upper()))
        return next(own, None) or isolation.risk_of_name(name)

    def _require_known(self, name: str, is_variable: bool) -> None:
        """Refuses an unknown setting. A program may read any variable, so of those it refuses only a near miss."""
        if name in (known := self.setting_names()):
            return
        if is_variable:
            if not (meant := near_miss(name, known)):
                return
            remedy = f" Did you mean {meant}?"
        else:
            free = sorted(each for each in known if not self._why_protected(each))
            remedy = suggestion(name, free) + (f" Choose from: {', '.join(free)}." if free else "")
            remedy += " Write an environment variable in capitals."
        raise UsageError(f"there is no such setting, so the default would be tested.{remedy}", "config", name)


def _typed(name: str, text: str, kind: Any) -> object:
    """The text as that type: as it stands if it fits, or else read as JSON."""
    adapter: TypeAdapter[Any] = TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False))
    if kind is Any and (text in ("true", "false", "null") or text.startswith(("[", "{")) or secrets.is_plain(text)):
        with suppress(ValidationError):
            return adapter.validate_json(text)
    try:
        return adapter.validate_python(text)
    except ValidationError as error:
        with suppress(ValidationError):
            return adapter.validate_json(text)
        wanted = error.errors()[0]["msg"].replace("Input", "its value", 1).partition(", unable")[0]
        raise UsageError(f"{wanted}. Give it one.", "config", name) from None


def _leaves(value: object, *path: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, Mapping):
        for name, each in value.items():
            yield from _leaves(each, *path, name)
    else:
        yield ".".join(path), value


def _copied(value: Any) -> Any:
    return {name: _copied(each) for name, each in value.items()} if isinstance(value, Mapping) else value


def with_folders(value: Any, sandbox: Sandbox) -> Any:
    """The value as the system gets it: with this instance's places, and with what the manifest withholds."""
    if isinstance(value, Mapping):
        return {name: with_folders(each, sandbox) for name, each in value.items()}
    if isinstance(value, _Withheld):
        return value.value
    if value == "<model>":
        return str(fetch_model())
    if isinstance(value, str):
        for placeholder, place in sandbox.places.items():
            value = value.replace(placeholder, place)
    return value
