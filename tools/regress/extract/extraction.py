"""Finds a failed case in its run, runs it again, and makes the smallest file that fails as it does."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from omh_lib.artifacts.models import Manifest, moment
from omh_lib.artifacts.reader import Run
from omh_lib.errors import RunError, UsageError, suggestion
from omh_lib.instances.instance import Instance
from omh_lib.instances.memory import Capability
from omh_lib.reports import wording
from omh_lib.run import manifests, registry
from omh_lib.run.baseline import BaselineLoader
from omh_lib.run.plan import Plan, plan
from omh_lib.run.spec import spec_of
from omh_lib.run.suite import Case, Check

from ..formats.rules import Broken
from ..results import Json
from . import Inexpressible
from .artifact import Origin
from .causes import Cause, CauseFinder
from .shrinker import LARGEST_START, Shrinker
from .tape import Playback, Recording

_MOST_CAUSES = 5

log = logging.getLogger("omh")


@dataclass(frozen=True)
class Extract:
    artifact: Json
    check: str
    memories_before: int
    trials: int


def extract(run: Run, case_id: str, config: Mapping[str, str]) -> Extract:
    """Makes a regression file from a failed case. `config` gives again the settings that the run holds as digests."""
    suite, checks = _failure(run, case_id)
    prepared, manifest = _prepare(run.manifest, suite, case_id, config)
    [planned] = prepared.suites
    cases = [each for each in planned.runnable(prepared.profile) if each.id == case_id]
    if not cases:
        raise UsageError(f"The case {case_id} can't run any more. Fetch the data of {suite}, or make a new run.")
    if (estimate := planned.suite.estimate(cases)) and estimate.usd:
        raise Inexpressible("it is judged by a model")
    if planned.suite.store == "none" or Capability.ROUTING in planned.suite.needs:
        raise Inexpressible("it doesn't rest on storing and recalling")
    now, started = datetime.now(UTC).replace(microsecond=0), moment(run.manifest.started_at).astimezone(UTC)
    origin = Origin(wording.subject(manifest), suite, case_id, run.manifest.name, started, now)
    log.info("Running %s again on %s.", case_id, origin.system)
    with Recording(prepared.system, prepared.profile) as recording:
        causes = _causes(recording, cases[0], checks, with_baseline=planned.suite.store == "baseline")
    with Instance(prepared.system, prepared.profile) as instance:
        instance.start()
        return _shrink(instance, causes, origin)


def _failure(run: Run, case_id: str) -> tuple[str, list[str]]:
    """The suite, and the checks that failed."""
    if not run.manifest.by_omh:
        raise UsageError(f"The run {run.manifest.name} was written by the original harness. Start a new run.")
    found = [(suite, each) for suite in run.summaries for each in run.records(suite) if each.case_id == case_id]
    for suite, record in found:
        if checks := [*record.failures, *record.expected_gaps]:
            return suite, checks
    failing = [each for summary in run.summaries.values() for each in summary.failing_ids if each != case_id]
    others = f"Name one that did, such as {failing[0]!r}." if failing else "No other case did, so name another run."
    if found:
        raise UsageError(f"The case {case_id} is {found[0][1].label} in that run: it failed no check. {others}")
    raise UsageError(f"No case {case_id!r} failed in {run.folder}.{suggestion(case_id, failing)} {others}")


def _prepare(manifest: Manifest, suite: str, case_id: str, config: Mapping[str, str]) -> tuple[Plan, Manifest]:
    spec, kind = spec_of(manifest, config), registry.suite_class(suite)
    if spec.enrichment:
        raise Inexpressible("its run is enriched, and a file can't hold the facts that a model extracts")
    if kind.upgrades:
        raise Inexpressible("it needs two versions of the system")
    options = {name: value for name, value in spec.options.items() if name in kind.takes.model_fields}
    if options.get("agent"):
        raise Inexpressible("a model answered in its run, and would have to be paid for every trial")
    prepared = plan(spec.but(suites=[suite], only=case_id, options=options, upgrade_from=None))
    now = manifests.install(prepared)
    then = manifest.model_copy(update={"suite_versions": {suite: manifest.suite_versions.get(suite)}})
    if changed := manifests.difference(then, now):
        log.warning("Since that run, something has changed: %s.", changed)
    return prepared, now


def _causes(recording: Recording, case: Case[Any], names: list[str], *, with_baseline: bool) -> list[Cause]:
    if with_baseline:
        BaselineLoader(shared=False).start(recording)
    else:
        recording.start()
    start, attempt = len(recording.tape), recording.attempt(case)
    if attempt.verdict is None:
        raise RunError(f"Run again by itself, {case.id} ended in an error. {attempt.error}")
    failed: list[Check] = [each for each in attempt.verdict.checks if each.held is False and each.name in names]
    if not failed:
        raise UsageError(f"Run again by itself, {case.id} no longer fails {', '.join(names)}. Make a new run.")
    with Playback(recording, case, start) as playback:
        finder = CauseFinder(playback)
        causes = list(islice((cause for check in failed for cause in finder.causes(check)), _MOST_CAUSES))
    if not causes:
        raise Inexpressible(
            f"its check {failed[0].name} doesn't come down to a recall that misses a stored memory, or that returns "
            "a deleted, archived, replaced, foreign or unrelated one"
        )
    return causes


def _shrink(instance: Instance, causes: list[Cause], origin: Origin) -> Extract:
    trials = 0
    for cause in causes:
        shrinker = Shrinker(instance, cause, origin)
        try:
            artifact = shrinker.smallest()
        except Broken as broken:
            raise Inexpressible(f"the file would not be valid ({broken})") from None
        trials += len(shrinker.trials)
        if artifact:
            return Extract(artifact, cause.check.name, len(cause.scenario.memories), trials)
    large = len(causes[0].scenario.memories) > LARGEST_START
    needs = (f"more than {LARGEST_START:,} memories, or " if large else "") + "a step that a file can't hold"
    raise Inexpressible(
        f"its check {causes[0].check.name} holds when the memories are only stored, so it needs {needs}"
    )
