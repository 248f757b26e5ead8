"""Runs the suites against each fault and against the correct server, and says which faults they catch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from omh_lib.artifacts.models import Record
from omh_lib.artifacts.reader import Run
from omh_lib.artifacts.totals import Tally
from omh_lib.common.provider import SCRIPTED
from omh_lib.instances.system import Request
from omh_lib.reports.compare.facts import compare
from omh_lib.reports.run_reports import write_reports
from omh_lib.run import registry
from omh_lib.run.baseline import BaselineLoader
from omh_lib.run.plan import make_suites, plan_suites
from omh_lib.run.runner import Job, Runner
from omh_lib.run.spec import RunSpec
from omh_lib.run.workers import Workers
from omh_systems.omnimem.reference import Reference
from omh_systems.plain_store.system import PlainStore

from .faults import Mutation, Selection


@dataclass(frozen=True)
class Finding:
    mutation: Mutation
    run: Run
    caught_by: list[str]  # the cases and fixtures that hold on the correct server, and not with this fault
    broken_gates: list[tuple[str, str]]  # suite and name


@dataclass(frozen=True)
class Outcome:
    controls: list[Run]
    findings: list[Finding]


def _spec(name: str, selection: Selection, faults: Sequence[str] = ()) -> RunSpec:
    chosen = selection.model_dump(include={"system", "only", "config", "model", "upgrade_from"})
    suites = registry.expand(selection.suites)
    options = {"shrink_seconds": 0} if "explore" in suites else {}  # a catch is enough
    return RunSpec(name=name, suites=suites, faults=[*faults], options=options, **chosen)


def _controls(selection: Selection, *, whole: bool) -> dict[str, Selection]:
    """For each suite, the run of the correct server that a fault's run is held against."""
    only = None if whole and not (selection.config or selection.model) else selection.only
    same = {"only": only, "slower": False}
    return {
        suite: selection.model_copy(update={"suites": suite, **same}) for suite in registry.expand(selection.suites)
    }


def mutate(
    mutations: Sequence[Mutation],
    results: Path,
    workers: Workers,
    *,
    whole: bool,
    on_control: Callable[[Run], object],
    on_finding: Callable[[Finding], object],
) -> Outcome:
    """With `whole`, the correct server meets every case of every suite."""
    selections = ([Selection()] if whole else []) + [mutation.selection for mutation in mutations]
    wanted = {
        repr(control): control for selection in selections for control in _controls(selection, whole=whole).values()
    }
    specs = {key: _spec(f"correct-{control.system}-{control.suites}", control) for key, control in wanted.items()}
    specs |= {each.name: _spec(each.name, each.selection, [each.name]) for each in mutations}
    correct = Reference(Request())
    profiles = {"reference": correct.profile(), "plain-store": PlainStore(Request()).profile()}
    with_model = Reference(Request(model=SCRIPTED)).profile()
    for spec in specs.values():  # refuses a mistake in the list before anything runs
        plan_suites(spec, make_suites(spec), with_model if spec.model else profiles[spec.system])
    keys = {Job(spec, results): key for key, spec in specs.items()}
    runs: dict[str, Run] = {}
    findings: list[Finding] = []

    def ended(job: Job, run: Run | Exception) -> None:
        """Reports the faults in their order, each as soon as its run and its controls have ended."""
        if isinstance(run, Exception):
            raise run
        runs[keys[job]] = run
        if keys[job] in wanted:
            on_control(run)
        for mutation in mutations[len(findings) :]:
            needed = {suite: repr(each) for suite, each in _controls(mutation.selection, whole=whole).items()}
            if not runs.keys() >= {mutation.name, *needed.values()}:
                return
            findings.append(finding_of(mutation, runs[mutation.name], {s: runs[key] for s, key in needed.items()}))
            on_finding(findings[-1])

    Runner(workers, write_reports, loader=BaselineLoader(shared=True, builder=correct)).run_many(list(keys), ended)
    return Outcome([runs[key] for key in wanted], findings)


def finding_of(mutation: Mutation, run: Run, controls: Mapping[str, Run]) -> Finding:
    caught_by = [name for suite in run.summaries for name in _caught_by(suite, controls[suite], run)]
    if mutation.selection.slower:
        caught_by += [f"{suite} slower" for suite, control in controls.items() if compare(control, run).slower]
    tallies = {suite: Tally(run.records(suite)) for suite in run.summaries}
    broken = [
        (gate.suite, gate.name)
        for gate in run.verdict.gates
        if {"failed", "gap"} & tallies[gate.suite].gate(gate.checks).states.keys()
    ]
    return Finding(mutation, run, caught_by, broken)


def _caught_by(suite: str, control: Run, faulty: Run) -> Iterator[str]:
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
