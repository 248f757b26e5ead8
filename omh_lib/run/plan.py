"""Works out what a run will do. Every kind of bad input is refused here, before anything is written."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..common import versions
from ..common.files import first_problem
from ..common.provider import SCRIPTED
from ..common.secrets import conceal_urls_in_environment
from ..errors import RunError, UsageError, suggestion
from ..instances.deadline import call_timeout
from ..instances.memory import Capability
from ..instances.system import Profile, Request, System
from . import registry, settings
from .gap_files import known_gaps
from .gaps import Gap, own_gaps
from .spec import RunSpec
from .suite import Case, MissingData, Suite

Done = Callable[[str], Collection[str]]  # for a suite, the ids of the cases that needn't run again

log = logging.getLogger("omh")


@dataclass(frozen=True)
class SuitePlan:
    name: str
    suite: Suite
    cases: Sequence[Case[Any] | MissingData] = ()
    gaps: Sequence[Gap] = ()
    partial: bool = False

    def needs(self, case: Case[Any] | MissingData) -> frozenset[Capability]:
        return self.suite.needs if isinstance(case, MissingData) else self.suite.needs | case.needs

    def why_not(self, case: Case[Any] | MissingData, profile: Profile) -> str | None:
        return profile.lacks(self.needs(case)) or (case.reason if isinstance(case, MissingData) else None)

    def runnable(self, profile: Profile, cases: Sequence[Case[Any] | MissingData] | None = None) -> list[Case[Any]]:
        """Those of these cases, by default the suite's own, that the system can run."""
        cases = self.cases if cases is None else cases
        return [case for case in cases if isinstance(case, Case) and not self.why_not(case, profile)]

    def waiting(self, profile: Profile, done: Done) -> list[Case[Any]]:
        over = done(self.name)
        return [case for case in self.runnable(profile) if case.id not in over]

    @property
    def missing_data(self) -> list[str]:
        return list(dict.fromkeys(case.reason for case in self.cases if isinstance(case, MissingData)))


@dataclass(frozen=True)
class Plan:
    spec: RunSpec
    system: System
    profile: Profile
    suites: Sequence[SuitePlan]
    older: System | None = None  # the version that a suite upgrades from

    def suite(self, name: str) -> SuitePlan:
        return {each.name: each for each in self.suites}[name]


def plan(spec: RunSpec, *, dry: bool = False, fetch: bool = True) -> Plan:
    """Raises UsageError for bad input. A dry plan fetches nothing, and doesn't ask what a real run needs."""
    call_timeout()  # refuses a bad OMH_TIMEOUT
    conceal_urls_in_environment()
    if spec.model and spec.enrichment:
        raise UsageError("--enrichment chooses the model too. Keep one of the two.", field="model")
    system, suites = make_system(spec), make_suites(spec)
    profile = system.profile()
    if spec.enrichment and Capability.ENRICHMENT not in profile.capabilities:
        problem = f"omh can't test enrichment on {subject_name(spec)} {profile.version}. Leave it out."
        raise UsageError(problem, field="enrichment")
    if spec.model and Capability.MODEL not in profile.capabilities:
        raise UsageError(f"{subject_name(spec)} {profile.version} calls no model. Leave it out.", field="model")
    if spec.model not in (None, SCRIPTED) and not dry:
        provider = system.provider("")
        _ = provider.url, provider.key, provider.price(1, 1)  # each raises if it isn't known
    if system.embedding_model and not dry:
        _ = system.embedding_model.url, system.embedding_model.key
    applicable = {name: suite for name, suite in suites.items() if not dry and not profile.lacks(suite.needs)}
    for suite in applicable.values():
        suite.require(profile)
    for name, suite in applicable.items():
        if fetch and (suite.samples or system.is_download):  # a benchmark is nothing without its data
            _try_to_fetch(name, suite)
    older = _older_system(spec, suites, profile)
    return Plan(spec, system, profile, plan_suites(spec, suites, profile), older)


def make_system(spec: RunSpec) -> System:
    system = registry.load_system(spec.system, spec.mapping)
    settings.recorded(spec.system, spec.config)  # conceals the values before anything can print them
    settings.check(spec.system, spec.config)
    binary = Path(spec.binary) if spec.binary else None
    source = Path(spec.source) if spec.source else None
    return system(Request(spec.version, binary, spec.config, tuple(spec.faults), spec.enrichment, source, spec.model))


def make_suites(spec: RunSpec) -> dict[str, Suite]:
    """Gives each suite the options that it takes. Each option needs a taker."""
    classes = {name: registry.suite_class(name) for name in spec.suites}
    taken = {option for each in classes.values() for option in each.takes.model_fields}
    for option in sorted(spec.options.keys() - taken):
        remedy = f"{suggestion(option, taken)} They take: {', '.join(sorted(taken))}." if taken else " Leave it out."
        raise UsageError(f"The option {option} has no meaning for {', '.join(spec.suites)}.{remedy}")
    suites = {}
    for name, each in classes.items():
        own = {option: value for option, value in spec.options.items() if option in each.takes.model_fields}
        try:
            options = each.takes.model_validate(own)
        except ValidationError as error:
            raise UsageError(f"The options of {name}: {first_problem(error)}. Give it another value.") from None
        suites[name] = each(options)
    return suites


def subject_name(spec: RunSpec) -> str:
    return registry.load_system(spec.system, spec.mapping).stands_for or spec.system


def _try_to_fetch(name: str, suite: Suite) -> None:
    """Fetches a suite's data. Without it, the suite's cases say what is missing."""
    try:
        suite.fetch()
    except RunError as error:
        log.warning("The data of %s could not be fetched. %s", name, error)


def plan_suites(spec: RunSpec, suites: dict[str, Suite], profile: Profile) -> list[SuitePlan]:
    gaps = known_gaps(spec.system, profile.version, spec.mapping) if profile.has_known_gaps else []
    gaps += own_gaps(spec, profile.version)
    plans: list[SuitePlan] = []
    ids: list[str] = []
    for name, suite in suites.items():
        cases = suite.cases(profile)
        ids += [case.id for case in cases]
        for case_id, count in Counter(case.id for case in cases).items():
            if count > 1:
                raise UsageError(f"Suite {name} has {count} cases with the id {case_id!r}. Give each its own.")
        chosen = [case for case in cases if spec.only in (None, case.id) or fnmatchcase(case.id, spec.only or "")]
        if chosen or spec.only is None:
            plans.append(SuitePlan(name, suite, chosen, [gap for gap in gaps if gap.suite == name], bool(spec.only)))
    if not plans:
        raise UsageError(
            f"{spec.only!r} matches no case of {', '.join(suites)}.{suggestion(spec.only or '', ids)} "
            f"It is a glob over case ids, such as {ids[0] if ids else '*'!r}; "
            f"`omh run --suites {','.join(suites)} --dry-run --only '*'` lists them.",
            field="only",
        )
    return plans


def _older_system(spec: RunSpec, suites: dict[str, Suite], profile: Profile) -> System | None:
    """The older version for an upgrade test, with faults and enrichment off."""
    upgrading = [name for name, suite in suites.items() if suite.upgrades]
    if spec.upgrade_from is None and not upgrading:
        return None
    try:
        if spec.upgrade_from is None:
            raise UsageError(f"The {upgrading[0]} suite needs two versions. Name the older one, or its path.")
        if not upgrading:
            raise UsageError(f"None of {', '.join(suites)} tests an upgrade. Add a suite that does, or leave it out.")
        is_path = Path(spec.upgrade_from).is_absolute()
        if is_path and "--binary" not in registry.load_system(spec.system, spec.mapping).accepts:
            raise UsageError(f"For {spec.system}, it takes a version, not a path. Name one.")
        version, binary = (None, spec.upgrade_from) if is_path else (spec.upgrade_from, None)
        older = make_system(
            spec.but(version=version, binary=binary, source=None, faults=[], enrichment=False, model=None)
        )
        _require_earlier(older.profile(), profile)
    except UsageError as error:
        raise UsageError(error.problem, field="upgrade_from", item=error.item) from None
    return older


def _require_earlier(before: Profile, after: Profile) -> None:
    first, second = versions.order(before.version), versions.order(after.version)
    if first and second and first > second:
        raise UsageError(f"It is {before.version}, which is newer than {after.version}. Swap the two.")
    if Capability.PERSISTENT in after.capabilities - before.capabilities:
        raise UsageError(f"Version {before.version} keeps no store that {after.version} could open. Name a later one.")
