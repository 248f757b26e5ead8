"""The options that say what to run. Flags, Invoke's tasks, campaign keys and repeat commands all come from this table.

It imports only the standard library, since Invoke reads it before anything is installed.
"""

import os
import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from ..common.text import typed_path
from ..errors import UsageError

DEFAULT_SYSTEM, DEFAULT_SUITES = "reference", "core"
# What --agent stands for, besides its model.
PLAIN_AGENT = {
    "instructions": "Answer briefly, from the memories that you are given. If they don't hold the answer, say so.",
    "memory_strategy": "recall_only_deterministic",
}
SETTING_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z0-9_]+)*")


class Option(NamedTuple):
    name: str
    help: str
    metavar: str | None = None  # None for a switch
    # "pairs" repeat as KEY=VALUE. "words" are optional positionals, which Invoke lacks, so they have flags too.
    kind: Literal["option", "repeated", "pairs", "positional", "words"] = "option"
    parse: Callable[[str], Any] = str  # raises UsageError
    show: Callable[[Any], Any] = str  # the text that `parse` takes for a value
    default: str | None = None  # as it would be typed
    field: str | None = None  # of the RunSpec, or options.NAME for a suite's option
    system: str | None = None  # the system that it chooses, unless --system names another
    campaign_key: str | None = None  # in a memory system's file if it begins with backend_config, else in a benchmark's

    @property
    def attribute(self) -> str:
        return self.name.replace("-", "_")


def whole_number(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text.strip()) or int(text) < least:
            raise UsageError(f"{text!r} is not a whole number from {least} up. Give one, such as {least + 1}.")
        return int(text)

    return parse


def _absolute_path(text: str) -> str:
    return str(typed_path(text).absolute())


def _version(text: str) -> str:
    from ..common import versions

    return versions.typed(text)


def _version_or_path(text: str) -> str:
    return _absolute_path(text) if "/" in text or os.path.isfile(typed_path(text)) else _version(text)


def is_mapping(system: str) -> bool:
    """Whether this is the path of a mapping file, and not a system's name."""
    return "/" in system or system.lower().endswith((".yaml", ".yml"))


def system_and_version(text: str) -> tuple[str, str | None]:
    name, equals, version = text.partition("==")
    if is_mapping(name.strip()) and not re.fullmatch(r"@[\w.-]+/[\w.-]+", name.strip()):  # npm's kind of name
        return _absolute_path(name.strip()), _version(version) if equals else None
    if slip := re.fullmatch(r"\s*([\w.-]+)\s*[=@: ]\s*(v?[0-9]\S*)\s*", text):
        raise UsageError(f"{text!r} is not NAME==VERSION. Write {slip[1]}=={slip[2]}.")
    return name.strip().lower(), _version(version) if equals else None


def _model(text: str) -> str:
    provider, colon, name = (part.strip() for part in text.partition(":"))
    if (provider := provider.lower()) == "scripted" and not colon:
        return provider
    if provider not in ("openai", "anthropic") or not re.fullmatch(r"[!-~]{1,200}", name):
        raise UsageError(f"{text!r} is not a model. Write scripted, openai:NAME or anthropic:NAME.")
    return f"{provider}:{name}"


def _suites(text: str) -> list[str]:
    from . import registry

    return registry.expand(text)


SYSTEM = Option(
    "system",
    "another memory system, which `omh systems` lists, or a mapping file",
    "NAME[==VERSION]|FILE",
    parse=system_and_version,
)
# Together with --system, these say which build is tested.
BUILD_OPTIONS = (
    Option(
        "omnimem",
        "an OmniMem release",
        "VERSION",
        parse=_version,
        field="version",
        system="omnimem",
        campaign_key="backend_config.version",
    ),
    Option(
        "binary",
        "your own OmniMem binary or launcher, or the program of a --system",
        "PATH",
        parse=_absolute_path,
        field="binary",
        system="omnimem",
        campaign_key="backend_config.binary",
    ),
    Option(
        "source",
        "with --system: a working tree, wheel, sdist or npm folder in place of the published package",
        "PATH",
        parse=_absolute_path,
        field="source",
        campaign_key="backend_config.source",
    ),
    Option(
        "reference",
        "the reference server, with the bugs that this release had",
        "VERSION",
        parse=_version,
        field="version",
        system="reference",
    ),
    Option(
        "fault",
        "switch on a bug in the reference server, or in --system plain-store; repeats",
        "NAME",
        "repeated",
        field="faults",
        campaign_key="backend_config.faults",
    ),
)
TEST_OPTIONS = (
    Option(
        "config",
        "a setting for the system; repeats",
        "KEY=VALUE",
        "pairs",
        field="config",
        campaign_key="backend_config.settings",
    ),
    Option(
        "model",
        "let the system call a model: a free script, or a real one, which costs money",
        "scripted|PROVIDER:MODEL",
        parse=_model,
        field="model",
        campaign_key="backend_config.model",
    ),
    Option("enrichment", "let OmniMem call Claude with ANTHROPIC_API_KEY; this costs money", field="enrichment"),
    Option("name", "the instance name, under which the run is kept", "NAME", field="name"),
    Option(
        "suites",
        f"suites and groups, separated by commas (default: {DEFAULT_SUITES})",
        "LIST",
        parse=_suites,
        show=",".join,
        field="suites",
    ),
    Option(
        "upgrade-from",
        "the older version or binary, for a suite that tests an upgrade",
        "VERSION|PATH",
        parse=_version_or_path,
        field="upgrade_from",
        campaign_key="backend_config.upgrade_from",
    ),
    Option(
        "limit",
        "how many samples a benchmark takes, or sequences a suite generates",
        "N",
        parse=whole_number(1),
        field="options.limit",
    ),
    Option("seed", "which samples or sequences those are", "N", parse=whole_number(0), field="options.seed"),
    Option(
        "agent",
        "the model that answers the questions",
        "PROVIDER:MODEL",
        parse=lambda text: {"model_id": text.strip(), **PLAIN_AGENT},
        show=lambda agent: agent.get("model_id"),
        field="options.agent",
    ),
    Option(
        "judge",
        "the model that judges the answers (default: the agent's)",
        "PROVIDER:MODEL",
        parse=lambda text: {"judge_model_id": text.strip()},
        show=lambda evaluator: evaluator.get("judge_model_id"),
        field="options.evaluator",
    ),
    Option("option", "any option of a suite, as text or JSON; repeats", "KEY=VALUE", "pairs", field="options"),
    Option(
        "known-gaps",
        "your own accepted failures, as `omh gaps` writes them",
        "FILE",
        parse=_absolute_path,
        field="known_gaps",
    ),
    Option("strict", "make missing data an ERROR instead of N/A", field="strict"),
    Option("only", "run only the cases whose id matches", "GLOB", field="only", campaign_key="only"),
)
TARGET_OPTIONS = (SYSTEM, *BUILD_OPTIONS)
SPEC_OPTIONS = {option.name: option for option in (*TARGET_OPTIONS, *TEST_OPTIONS)}


def describe(error: UsageError) -> str:
    """The error's message for the command line, which names the flag of its field."""
    flags = [option.name for option in SPEC_OPTIONS.values() if option.field and option.field == error.field]
    if len(flags) != 1:
        return str(error)
    return f"--{flags[0]}{f' {error.item}' if error.item else ''}: {error.problem}"
