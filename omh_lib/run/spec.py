"""Works out what a run will do. Every kind of bad input is refused here, before anything is written."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..artifacts.models import Invocation, Manifest
from ..common import versions
from ..common.files import first_problem
from ..errors import UsageError, suggestion
from ..instances.memory import Capability
from ..instances.system import Profile, Request, System
from . import registry, settings
from .gaps import Gap, known_gaps
from .suite import Case, Estimate, MissingData, Suite


@dataclass(frozen=True)
class Order:
    """What to test and how: everything that the manifest has to remember to resume a run."""

    name: str
    suites: Sequence[str]
    invocation: Invocation
    config: dict[str, str] = field(default_factory=dict, repr=False)  # the real values, which may be secret
    enrichment: bool = False

    def system(self) -> System:
        asked = self.invocation
        settings.recorded(asked.system, self.config)  # conceals the values before anything can print them
        settings.check(asked.system, self.config)
        binary = Path(asked.binary) if asked.binary else None
        request = Request(asked.version, binary, self.config, tuple(asked.faults), enrichment=self.enrichment)
        return registry.load_system(asked.system)(request)

    def load_suites(self) -> dict[str, Suite]:
        """Each suite gets the options that it takes, and each option needs a taker."""
        given, classes = self.invocation.options, {name: registry.suite_class(name) for name in self.suites}
        for option in given:
            if not any(option in each.takes.model_fields for each in classes.values()):
                raise UsageError(f"--{option} has no meaning for {', '.join(self.suites)}. Leave it out.")
        suites = {}
        for name, each in classes.items():
            try:
                options = each.takes.model_validate({k: v for k, v in given.items() if k in each.takes.model_fields})
            except ValidationError as error:
                raise UsageError(f"The options of {name}: {first_problem(error)}. Correct that one.") from None
            suites[name] = each(options)
        return suites

    def older_system(self) -> System | None:
        """It has none of the faults, and makes no model calls."""
        if (older := self.invocation.upgrade_from) is None:
            return None
        request = (
            Request(None, Path(older), self.config) if Path(older).is_absolute() else Request(older, None, self.config)
        )
        system = registry.load_system(self.invocation.system)
        if request.binary and "--binary" not in system.accepts:
            raise UsageError(f"For {self.invocation.system}, --upgrade-from takes a version, not a path. Name one.")
        try:
            return system(request)
        except UsageError as error:
            raise UsageError(str(error).replace("--binary", "--upgrade-from")) from None

    def subject_name(self) -> str:
        return registry.load_system(self.invocation.system).stands_for or self.invocation.system


def order_of(manifest: Manifest, config: Mapping[str, str] | None = None) -> Order:
    """What a run was asked to do. `config` gives the values again that the manifest holds as digests."""
    if manifest.invocation is None:
        raise UsageError(f"The run {manifest.name} was written by the original harness. Start a new run.")
    values = settings.restored(manifest.invocation.system, manifest.config, config or {})
    return Order(manifest.name, manifest.suites, manifest.invocation, values, manifest.enrichment)


@dataclass(frozen=True)
class SuitePlan:
    name: str
    suite: Suite
    cases: Sequence[Case[Any] | MissingData] = ()
    gaps: Sequence[Gap] = ()
    partial: bool = False
    older: System | None = None

    def why_not(self, case: Case[Any] | MissingData, profile: Profile) -> str | None:
        return lacking(self.needs(case), profile) or (case.reason if isinstance(case, MissingData) else None)

    def needs(self, case: Case[Any] | MissingData) -> frozenset[Capability]:
        return self.suite.needs if isinstance(case, MissingData) else self.suite.needs | case.needs

    @property
    def missing_data(self) -> list[str]:
        return list(dict.fromkeys(case.reason for case in self.cases if isinstance(case, MissingData)))

    def runnable(self, profile: Profile, cases: Sequence[Case[Any] | MissingData]) -> list[Case[Any]]:
        return [case for case in cases if isinstance(case, Case) and not self.why_not(case, profile)]


def lacking(needs: frozenset[Capability], profile: Profile) -> str | None:
    """Says what is missing, and whether the system or only its driver lacks it."""
    missing = needs - profile.capabilities
    kinds = {
        "The system lacks": missing - profile.undriven,
        "The system has, but omh's driver doesn't offer": missing & profile.undriven,
    }
    return " ".join(f"{who}: {', '.join(sorted(names))}." for who, names in kinds.items() if names) or None


def plan_suites(order: Order, profile: Profile) -> list[SuitePlan]:
    if order.enrichment and Capability.ENRICHMENT not in profile.capabilities:
        raise UsageError(
            f"omh can't test enrichment on {order.subject_name()} {profile.version}. Leave --enrichment out."
        )
    gaps = known_gaps(order.subject_name(), profile.version) if profile.has_known_gaps else []
    only = order.invocation.only
    older = _older(order, profile)
    plans: list[SuitePlan] = []
    ids: list[str] = []
    for name, suite in order.load_suites().items():
        cases = suite.cases(profile)
        ids += [case.id for case in cases]
        for case_id, count in Counter(case.id for case in cases).items():
            if count > 1:
                raise UsageError(f"Suite {name} has {count} cases with the id {case_id!r}. Give each its own.")
        chosen = [case for case in cases if only is None or case.id == only or fnmatchcase(case.id, only)]
        if chosen or only is None:
            own_gaps = [gap for gap in gaps if gap.suite == name]
            plans.append(SuitePlan(name, suite, chosen, own_gaps, only is not None, older if suite.upgrades else None))
    if not plans:
        raise UsageError(
            f"--only {only!r} matches no case of {', '.join(order.suites)}.{suggestion(only or '', ids)} "
            f"It is a glob over case ids, such as {ids[0] if ids else '*'!r}; "
            f"`omh run --suites {','.join(order.suites)} --dry-run --only '*'` lists them."
        )
    return plans


def estimates(
    plans: Sequence[SuitePlan], profile: Profile, done: Callable[[str], Collection[str]] = lambda _: ()
) -> dict[str, Estimate]:
    """By suite, for the cases that have yet to run."""
    found = {}
    for plan in plans:
        over = set(done(plan.name))
        cases = plan.runnable(profile, [case for case in plan.cases if case.id not in over])
        if cases and (estimate := plan.suite.estimate(cases)):
            found[plan.name] = estimate
    return found


def _older(order: Order, profile: Profile) -> System | None:
    older, upgrading = order.older_system(), [name for name in order.suites if registry.suite_class(name).upgrades]
    if older is None:
        if upgrading:
            raise UsageError(f"The {upgrading[0]} suite needs two versions. Add --upgrade-from VERSION or PATH.")
        return None
    if not upgrading:
        raise UsageError("--upgrade-from is for the upgrade suite. Add `upgrade` to --suites, or leave it out.")
    before = older.profile()
    first, second = versions.order(before.version), versions.order(profile.version)
    if first and second and first > second:
        raise UsageError(f"--upgrade-from is {before.version}, which is newer than {profile.version}. Swap the two.")
    if Capability.PERSISTENT in profile.capabilities - before.capabilities:
        raise UsageError(
            f"Version {before.version} keeps no store that {profile.version} could open. Name a later one."
        )
    return older
