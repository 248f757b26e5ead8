"""What a cluster's worker is told about a run, and how it makes sure to run the same test."""

import threading
import uuid
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

from ..artifacts.models import CaseCalls, Manifest, Record
from ..errors import RunError
from ..instances.budget import Budget
from . import contents, manifests
from .attempts import explain
from .baseline import BaselineLoader
from .batch import Batch, BatchOutcome, Workbench
from .gaps import Gap
from .plan import prepare
from .spec import order_of

_preparing = threading.Lock()


@dataclass(frozen=True)
class Assignment:
    manifest_json: str
    config: tuple[tuple[str, str], ...] = field(repr=False)  # the manifest has only digests of some values
    code_sha256: str
    gaps: tuple[Gap, ...]  # the run's own, since a worker's might excuse more
    with_data: tuple[str, ...]  # the suites that lack no data where the run began
    attempt: str = field(default_factory=lambda: uuid.uuid4().hex)  # a resumed run must not meet what failed last time

    @classmethod
    def of(cls, bench: Workbench, manifest: Manifest) -> Self:
        plans = [plan for plan in bench.plans.values() if plan.runnable(bench.profile, plan.cases)]
        gaps = tuple(gap for plan in plans for gap in plan.gaps)
        with_data = tuple(plan.name for plan in plans if not plan.missing_data)
        config = tuple(bench.system.request.config.items())
        return cls(manifest.model_dump_json(), config, contents.code_sha256(), gaps, with_data)


def work(assignment: Assignment, batch: Batch, allowance: float) -> BatchOutcome:
    """Runs on a worker."""
    found: list[tuple[Record, CaseCalls]] = []
    try:
        with _preparing:
            bench = _workbench(assignment)
        _require_cases(bench, batch)
    except Exception as error:
        return BatchOutcome(error=f"A worker could not take part. {explain(error)}")
    outcome = bench.run(batch, Budget(allowance), lambda record, calls: found.append((record, calls)))
    outcome.undelivered = found
    return outcome


@lru_cache(maxsize=8)  # a campaign's experiments take turns
def _workbench(assignment: Assignment) -> Workbench:
    """Each worker installs the system for itself, and has to end up with the same one."""
    if assignment.code_sha256 != contents.code_sha256():
        raise RunError("Its omh has other code than yours. Install the same on each machine, and restart the workers.")
    manifest = Manifest.model_validate_json(assignment.manifest_json)
    order = order_of(manifest, dict(assignment.config))
    for name, suite in order.load_suites().items():
        if name in assignment.with_data:
            suite.fetch()
    prepared = prepare(order, jobs=1)
    if prepared.profile is None:
        raise RunError(prepared.manifest.error or "")
    if difference := manifests.difference(manifest, prepared.manifest):
        raise RunError(f"On it, {difference}. Give every machine the same files.")
    plans = [replace(plan, gaps=[gap for gap in assignment.gaps if gap.suite == plan.name]) for plan in prepared.plans]
    return replace(prepared, plans=plans).workbench(prepared.profile, BaselineLoader(shared=True), None)


def _require_cases(bench: Workbench, batch: Batch) -> None:
    plan = bench.plans.get(batch.suite)
    known = {case.id for case in plan.runnable(bench.profile, plan.cases)} if plan else set()
    if unknown := [case_id for case_id in batch.case_ids if case_id not in known]:
        raise RunError(f"Its {batch.suite} has no case {unknown[0]}. Give every machine the same files.")
