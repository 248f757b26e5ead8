"""Reads what to test from the options of `run` and `fetch`."""

import re
from argparse import Namespace

from ..artifacts.locations import check_name
from ..artifacts.models import PLAIN_AGENT, Invocation
from ..common import versions
from ..common.files import typed_path
from ..errors import UsageError
from ..instances.system import SETTING_NAME
from ..run import registry
from ..run.spec import Order
from ..run.workers import Workers
from .arguments import jobs, number
from .commands import TARGET_FLAGS


def named_system(text: str) -> tuple[str, str | None]:
    name, equals, version = text.partition("==")
    if slip := re.fullmatch(r"\s*([\w.-]+)\s*[=@: ]\s*(v?[0-9]\S*)\s*", text):
        raise UsageError(f"--system {text!r} is not NAME==VERSION. Write {slip[1]}=={slip[2]}.")
    return name.strip().lower(), versions.typed(version) if equals else None


def target(arguments: Namespace) -> Invocation:
    given = {flag: value for flag in TARGET_FLAGS if (value := getattr(arguments, flag, None)) is not None}
    for flag, value in given.items():
        if not value or (isinstance(value, str) and not value.strip()):
            raise UsageError(f"--{flag} is empty. Give it a value, or leave it out.")
    chosen = [flag for flag in ("omnimem", "system", "reference") if flag in given]
    if len(chosen) > 1 or ("binary" in given and chosen not in ([], ["system"])):
        clash = " and ".join(f"--{flag}" for flag in given if flag != "fault")
        raise UsageError(f"{clash} each say what to test. Keep one.")
    if "system" in given:
        name, version = named_system(given["system"])
    else:
        name = "omnimem" if given.keys() & {"omnimem", "binary"} else "reference"
        version = given.get(name)
    return Invocation(
        system=name,
        version=None if version is None else versions.typed(version),
        binary=str(typed_path(given["binary"]).absolute()) if "binary" in given else None,
        faults=sorted(set(given.get("fault", []))),
    )


def new_order(arguments: Namespace) -> Order:
    asked = {"only": arguments.only, "strict": arguments.strict, "upgrade_from": _older(arguments.upgrade_from)}
    invocation = target(arguments).model_copy(update=asked | {"options": _suite_options(arguments)})
    registry.load_system(invocation.system)
    name = _default_name(invocation) if arguments.name is None else arguments.name
    suites = registry.expand("core" if arguments.suites is None else arguments.suites)
    order = Order(name, suites, invocation, settings(arguments), arguments.enrichment)
    check_name(name)
    return order


def workers(arguments: Namespace) -> Workers:
    if arguments.scheduler is None:
        return Workers(jobs(arguments))
    if arguments.jobs is not None:
        raise UsageError("With --scheduler, the cluster's threads decide how much runs at once. Leave --jobs out.")
    from ..run.cluster import Cluster

    return Cluster(arguments.scheduler.strip())


def _suite_options(arguments: Namespace) -> dict[str, object]:
    options: dict[str, object] = {}
    if arguments.limit is not None:
        options["limit"] = number(arguments.limit, "--limit", default=60, least=1)
    if arguments.agent is not None:
        options["agent"] = {"model_id": arguments.agent.strip(), **PLAIN_AGENT}
    if arguments.judge is not None:
        options["evaluator"] = {"judge_model_id": arguments.judge.strip()}
    return options


def _older(text: str | None) -> str | None:
    """A version, unless it names a file or looks like a path."""
    if text is None:
        return None
    path = typed_path(text)
    return str(path.absolute()) if "/" in text or path.is_file() else versions.typed(text)


def _default_name(asked: Invocation) -> str:
    """A partial run gets a name of its own, so that repeating one case doesn't move `latest`."""
    parts = [asked.system, asked.version, "binary" if asked.binary else None, *asked.faults]
    name = "-".join(filter(None, [*parts, None if asked.only is None else "only"]))
    return re.sub(r"[^\w.+-]", "-", name)[:100]


def require_agreement(arguments: Namespace, stored: Order) -> None:
    """A resumed run takes its options from its manifest. Any that are given again have to be the same."""
    if stored.enrichment and not arguments.enrichment:  # a manifest is no consent to spend money
        raise UsageError("Can't resume: the run is enriched, so it makes model calls. Add --enrichment to allow them.")
    aims = ("system", "version", "binary", "faults")
    pairs: dict[str, tuple[object, object]] = {}
    if any(getattr(arguments, flag) is not None for flag in TARGET_FLAGS):
        pairs |= {aim: (getattr(target(arguments), aim), getattr(stored.invocation, aim)) for aim in aims}
    if arguments.suites is not None:
        # A partial run keeps only the suites that had a matching case.
        asked = registry.expand(arguments.suites)
        pairs["--suites"] = (
            [each for each in asked if each in stored.suites or not stored.invocation.only],
            stored.suites,
        )
    if arguments.name is not None:
        pairs["--name"] = arguments.name, stored.name
    if arguments.only is not None:
        pairs["--only"] = arguments.only, stored.invocation.only
    if arguments.upgrade_from is not None:
        pairs["--upgrade-from"] = _older(arguments.upgrade_from), stored.invocation.upgrade_from
    for name, value in _suite_options(arguments).items():
        pairs[f"the {name}"] = value, stored.invocation.options.get(name)
    if arguments.enrichment:
        pairs["--enrichment"] = True, stored.enrichment
    if arguments.strict:
        pairs["--strict"] = True, stored.invocation.strict
    for what, (given, kept) in pairs.items():
        if given != kept:
            raise UsageError(
                f"Can't resume: the run began with {what} {kept or 'unset'}, not {given or 'unset'}. "
                "Give --resume alone, or start a new run."
            )


def settings(arguments: Namespace) -> dict[str, str]:
    """Reads --config. A message never quotes a value, which may be a secret."""
    found: dict[str, str] = {}
    for position, pair in enumerate(arguments.config or (), 1):
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or not SETTING_NAME.fullmatch(name):
            raise UsageError(
                f"--config number {position} is not KEY=VALUE. Write it like --config RECALL_WEAK_SCORE=0.35."
            )
        if found.setdefault(name, value) != value:
            raise UsageError(f"--config gives {name} twice, with different values. Keep one.")
    return found
