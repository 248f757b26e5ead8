"""Runs the suites against each fault and against the correct server, and says which faults they catch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from omh_lib.artifacts.models import Invocation, Record
from omh_lib.artifacts.reader import Run
from omh_lib.artifacts.totals import Tally
from omh_lib.instances.system import Request
from omh_lib.run import registry
from omh_lib.run.baseline import BaselineLoader
from omh_lib.run.runner import Runner
from omh_lib.run.spec import Order, plan_suites
from omh_lib.run.workers import Workers, side_by_side
from omh_systems.omnimem.reference import Reference

from .faults import Hunt, Mutation


@dataclass(frozen=True)
class Finding:
    mutation: Mutation
    run: Run
    witnesses: list[str]  # the cases and fixtures that hold on the correct server, and not with this fault
    broken_gates: list[tuple[str, str]]  # suite and name


@dataclass(frozen=True)
class Outcome:
    controls: list[Run]
    findings: list[Finding]


def _order(name: str, hunt: Hunt, faults: Sequence[str] = ()) -> Order:
    invocation = Invocation(system="reference", faults=list(faults), only=hunt.only, upgrade_from=hunt.upgrade_from)
    return Order(name, registry.expand(hunt.suites), invocation, hunt.config)


def _controls(hunt: Hunt, *, whole: bool) -> dict[str, Hunt]:
    """For each suite, the run of the correct server that a fault's run is held against."""
    only = None if whole and not hunt.config else hunt.only
    same = {"only": only, "slower": False}
    return {suite: hunt.model_copy(update={"suites": suite, **same}) for suite in registry.expand(hunt.suites)}


def mutate(
    mutations: Sequence[Mutation],
    results: Path,
    write_reports: Callable[[Run], object],
    is_slower: Callable[[Run, Run], bool],
    *,
    jobs: int,
    whole: bool,
    on_control: Callable[[Run], object],
    on_finding: Callable[[Finding], object],
) -> Outcome:
    """With `whole`, the correct server meets every case of every suite. `is_slower` takes a control first."""
    hunts = [Hunt()] * whole + [mutation.hunt for mutation in mutations]
    wanted = {repr(control): control for hunt in hunts for control in _controls(hunt, whole=whole).values()}
    orders = {key: _order(f"correct-{control.suites}", control) for key, control in wanted.items()}
    orders |= {each.name: _order(each.name, each.hunt, [each.name]) for each in mutations}
    correct = Reference(Request())
    profile = correct.profile()
    for order in orders.values():  # refuses a mistake in the list before anything runs
        plan_suites(order, profile)
    loader = BaselineLoader(shared=True, builder=correct)

    def run(order: Order) -> Run:
        return Runner(Workers(1), write_reports, loader=loader).start(order, results)

    findings = []
    with side_by_side(jobs) as pool:
        runs = {key: pool.submit(run, order) for key, order in orders.items()}
        controls = {key: runs[key].result() for key in wanted}
        for control in controls.values():
            on_control(control)
        for mutation in mutations:
            against = {suite: controls[repr(each)] for suite, each in _controls(mutation.hunt, whole=whole).items()}
            faulty = runs[mutation.name].result()
            findings.append(finding_of(mutation, faulty, against))
            if mutation.hunt.slower:
                findings[-1].witnesses.extend(
                    f"{suite} slower" for suite in against if is_slower(against[suite], faulty)
                )
            on_finding(findings[-1])
    return Outcome(list(controls.values()), findings)


def finding_of(mutation: Mutation, run: Run, controls: Mapping[str, Run]) -> Finding:
    witnesses = [name for suite in run.summaries for name in _witnesses(suite, controls[suite], run)]
    tallies = {suite: Tally(run.records(suite)) for suite in run.summaries}
    broken = [
        (gate.suite, gate.name)
        for gate in run.verdict.gates
        if {"failed", "gap"} & tallies[gate.suite].gate(gate.checks).states.keys()
    ]
    return Finding(mutation, run, witnesses, broken)


def _witnesses(suite: str, control: Run, faulty: Run) -> Iterator[str]:
    for kind, right in faulty.summaries[suite].fixtures.items():
        if not right and control.summaries[suite].fixtures.get(kind):
            yield f"{suite} {kind} fixture"
    held = {record.case_id for record in control.records(suite) if _states(record) == {"held"}}
    for record in faulty.records(suite):
        # An ERROR has no checks, so a crash or a timeout is no catch. A known gap excuses nothing here.
        if record.case_id in held and _states(record) - {"held"}:
            yield f"{suite} {record.case_id}"


def _states(record: Record) -> set[str]:
    return set((record.checks or {}).values())
