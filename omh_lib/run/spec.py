"""What to run, whether that came from flags, a campaign or a manifest."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from ..artifacts.locations import check_name
from ..artifacts.models import Invocation, Manifest
from ..common import files
from ..common.provider import SCRIPTED
from ..common.secrets import redact
from ..errors import UsageError
from . import settings
from .options import BUILD_OPTIONS, DEFAULT_SUITES, DEFAULT_SYSTEM, SPEC_OPTIONS, TARGET_OPTIONS, TEST_OPTIONS, Option

Flags = Mapping[str, Any]  # parsed values, by `Option.attribute`


class RunSpec(Invocation):
    """An invocation, with the four fields that a manifest keeps beside it."""

    name: str
    suites: list[str]
    config: dict[str, str] = Field(default_factory=dict, repr=False)  # the real values, which may be secret
    enrichment: bool = False

    @property
    def invocation(self) -> Invocation:
        return Invocation(**self.model_dump(exclude={"name", "suites", "config", "enrichment"}))

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


def spec_of(manifest: Manifest, config: Mapping[str, str] | None = None) -> RunSpec:
    """What a run was asked to do. `config` gives the values again that the manifest holds as digests."""
    asked = manifest.invocation or Invocation(system=manifest.subject.name, version=manifest.subject.version)
    values = settings.restored(asked.system, {key: str(each) for key, each in manifest.config.items()}, config or {})
    flag = manifest.enrichment and not asked.model and manifest.model != SCRIPTED
    return RunSpec(**asked.model_dump(), name=manifest.name, suites=manifest.suites, config=values, enrichment=flag)


def from_flags(flags: Flags) -> RunSpec:
    fields: dict[str, Any] = {"system": DEFAULT_SYSTEM, "name": ""} | _given(flags)
    spec = RunSpec(**fields | {"suites": fields.get("suites") or SPEC_OPTIONS["suites"].parse(DEFAULT_SUITES)})
    spec = spec.but(mapping=mapping_text(spec.system), gap_entries=_gap_entries(spec.known_gaps))
    spec = spec.but(name=spec.name or _default_name(spec), options=_suite_options(spec, flags))
    check_name(spec.name)
    return spec


def mapping_text(system: str) -> str | None:
    return files.read_text(Path(system)) if Path(system).is_absolute() else None


def _gap_entries(path: str | None) -> list[dict[str, Any]]:
    if path is None:
        return []
    from .gap_files import read_gaps  # slow to import

    entries = [gap.model_dump(mode="json", exclude_defaults=True) for gap in read_gaps(Path(path))]
    return [each | {key: redact(each[key]) for key in ("reason", "source") if key in each} for each in entries]


def resumed(manifest: Manifest, flags: Flags) -> RunSpec:
    """The spec of a run that is carried on. A flag that is given again has to say the same."""
    if not manifest.by_omh:
        raise UsageError(f"The run {manifest.name} was written by the original harness. Start a new run.")
    given = _given(flags)
    spec = spec_of(manifest, given.pop("config", None))
    if spec.enrichment and "enrichment" not in given:  # a manifest is no consent to spend money
        raise UsageError("Can't resume: the run is enriched, so it makes model calls. Add --enrichment to allow them.")
    if "suites" in given and spec.only:  # a partial run keeps only the suites that had a matching case
        given["suites"] = [suite for suite in given["suites"] if suite in spec.suites]
    pairs = {name: (value, getattr(spec, name)) for name, value in given.items()}
    pairs |= {name: (value, spec.options.get(name)) for name, value in _suite_options(spec, flags).items()}
    for name, (value, kept) in pairs.items():
        if value != kept:
            was, now = ("unset" if each in (None, [], {}) else each for each in (kept, value))
            raise UsageError(
                f"Can't resume: the run began with {name} {was}, not {now}. Give --resume alone, or start a new run."
            )
    if "known_gaps" in given and _gap_entries(spec.known_gaps) != spec.gap_entries:
        raise UsageError(
            f"Can't resume: {spec.known_gaps} has changed since the run began. "
            "Give --resume alone to keep the entries that it had, or start a new run."
        )
    return spec


def _value(flags: Flags, option: Option) -> Any:
    value = flags.get(option.attribute)
    return None if value is False else value


def _given(flags: Flags) -> dict[str, Any]:
    """The fields that the flags set, but for the suites' options."""
    return _target(flags) | {
        option.field: value
        for option in TEST_OPTIONS
        if option.field in RunSpec.model_fields.keys() - {"options"} and (value := _value(flags, option)) is not None
    }


def _target(flags: Flags) -> dict[str, Any]:
    """The system and its build. One of their flags decides them all."""
    if not (given := [option for option in TARGET_OPTIONS if _value(flags, option) is not None]):
        return {}
    choosing = [option for option in given if option.system or option.name == "system"]
    if len(choosing) > 1 and {option.name for option in choosing} != {"system", "binary"}:
        raise UsageError(f"{' and '.join(f'--{option.name}' for option in choosing)} each say what to test. Keep one.")
    implied = next((option.system for option in choosing if option.system), DEFAULT_SYSTEM)
    system, version = flags.get("system") or (implied, None)
    build = {option.field: flags[option.attribute] for option in given if option.field}
    asked = Invocation.model_validate({"system": system, "version": version} | build)
    asked.faults = sorted(set(asked.faults))
    return asked.model_dump(include={"system", *(option.field for option in BUILD_OPTIONS if option.field)})


def _suite_options(spec: RunSpec, flags: Flags) -> dict[str, Any]:
    options = {name: _typed(spec, name, text) for name, text in (flags.get("option") or {}).items()}
    for name, option in _suite_flags().items():
        if (value := _value(flags, option)) is not None and options.setdefault(name, value) != value:
            raise UsageError(f"--{option.name} gives this too. Keep one.", field="options", item=name)
    return options


def _suite_flags() -> dict[str, Option]:
    """The options that have a flag of their own, by the name under which suites take them."""
    return {name: option for option in TEST_OPTIONS if (name := (option.field or "").partition(".")[2])}


def _typed(spec: RunSpec, name: str, text: str) -> object:
    """The text as JSON, unless it is no JSON or a suite wants text there."""
    from . import registry  # slow to import, and reports need this module too

    if redact(text) != text:
        raise UsageError("A secret would end up in the run folder. Keep it in the environment.", "options", name)
    with suppress(ValueError, RecursionError):
        value = json.loads(text, parse_constant=str)
        takers = [registry.suite_class(suite).takes for suite in spec.suites]
        if not any(each.refuses(name, value) and not each.refuses(name, text) for each in takers):
            return value
    return text


def _default_name(spec: RunSpec) -> str:
    """A partial run gets a name of its own, so that repeating one case doesn't move `latest`."""
    system = spec.system
    if spec.mapping is not None:
        from . import registry  # slow to import

        system = registry.load_system(spec.system, spec.mapping).stands_for or system
    build = "binary" if spec.binary else "source" if spec.source else None
    parts = [system, spec.version, build, spec.model, *spec.faults, "only" if spec.only else None]
    return re.sub(r"[^\w.+-]", "-", "-".join(filter(None, parts)))[:100]


def to_flags(spec: RunSpec) -> list[str]:
    """The words from which `from_flags` makes this spec again. An empty field is left to its default."""
    words = list(_target_flags(spec))
    for option in TEST_OPTIONS:
        if option.field == "options":
            words += [word for name, value in spec.options.items() for word in _suite_option_flag(name, value)]
        elif option.field in RunSpec.model_fields:
            words += _flag(option, getattr(spec, str(option.field)))
    return words


def _target_flags(spec: RunSpec) -> Iterator[str]:
    own = next((each for each in BUILD_OPTIONS if (each.field, each.system) == ("version", spec.system)), None)
    others = [each for each in BUILD_OPTIONS if each.field != "version" and getattr(spec, str(each.field))]
    implied = next((each.system for each in others if each.system), DEFAULT_SYSTEM)
    if own and spec.version and not spec.binary:
        yield from _flag(own, spec.version)
    elif spec.version or spec.system != implied:
        yield from ("--system", spec.system + (f"=={spec.version}" if spec.version else ""))
    for option in others:
        yield from _flag(option, getattr(spec, str(option.field)))


def _flag(option: Option, value: Any) -> list[str]:
    if not value or option.metavar is None:
        return [f"--{option.name}"] if value else []
    if option.kind == "pairs":
        texts = [f"{name}={each}" for name, each in value.items()]
    else:
        texts = [option.show(each) for each in (value if option.kind == "repeated" else [value])]
    return [word for text in texts for word in (f"--{option.name}", text)]


def _suite_option_flag(name: str, value: object) -> list[str]:
    if option := _suite_flags().get(name):
        with suppress(AttributeError, UsageError):  # a campaign can give more than the flag can
            if option.parse(text := option.show(value)) == value:
                return [f"--{option.name}", text]
    return ["--option", f"{name}={json.dumps(value, ensure_ascii=False)}"]
