"""What is left to do in each experiment, and what it will cost. Nothing is installed or written."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from omh_lib.artifacts.reader import read_manifest
from omh_lib.artifacts.writer import RunWriter
from omh_lib.errors import UsageError
from omh_lib.instances.sandbox import call_timeout
from omh_lib.instances.system import Profile
from omh_lib.run.attempts import explain
from omh_lib.run.plan import try_to_fetch
from omh_lib.run.spec import Order, estimates, plan_suites
from omh_lib.run.suite import Estimate

from .config import Sources, settings_of
from .folder import Experiment, Snapshot, run_folder
from .resume import real_settings


@dataclass
class Step:
    experiment: Experiment
    config: dict[str, str] = field(default_factory=dict, repr=False)  # the real values, which may be secret
    finished: bool = False
    cases: int = 0  # that are still to run
    inapplicable: int = 0
    missing_data: list[str] = field(default_factory=list)
    estimates: dict[str, Estimate] = field(default_factory=dict)
    takes_turns: bool = False  # a benchmark that starts servers by itself may have a fixed port, as s1 has
    refusal: str | None = None  # why it can't carry on
    doubt: str | None = None  # why it will probably end in ERROR

    @property
    def order(self) -> Order:
        asked = self.experiment
        return Order(asked.name, asked.suites, asked.invocation, self.config)


def plan(
    snapshot: Snapshot, folder: Path | None, sources: Mapping[str, Sources], run_file: Path | None, *, dry: bool
) -> list[Step]:
    """`folder` holds what has run so far. A mistake in `sources` is refused; without them it stops one experiment."""
    call_timeout()  # refuses a bad OMH_TIMEOUT
    steps = [Step(each) for each in snapshot.experiments]
    ready = []
    for step in steps:
        done: dict[str, set[str]] = {}
        with _apart(step, sources):
            done = _progress(step, folder)
        if step.finished or step.refusal:
            continue
        if sources:
            step.config = settings_of(sources[step.experiment.name].memory)
        else:
            step.config = real_settings(step.experiment, run_file or Path(snapshot.source_config_path))
        with _apart(step, sources):
            ready.append((step, _profile(step.order, dry=dry), done))
    # Downloads come second, so that no mistake waits for one.
    for step, profile, done in ready:
        with _apart(step, sources):
            if not dry:
                _fetch(step.order)
            _count(step, profile, done)
    return steps


@contextmanager
def _apart(step: Step, sources: Mapping[str, Sources]) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        if sources:
            raise sources[step.experiment.name].refusal(error) from None
        step.refusal = str(error)
    except Exception as error:  # the runner will meet it too, and write it into the run
        step.doubt = explain(error)


def _progress(step: Step, folder: Path | None) -> dict[str, set[str]]:
    if folder is None or (run := run_folder(folder, step.experiment)) is None:
        return {}
    with RunWriter(run) as writer:
        manifest = read_manifest(run)
        step.finished = bool(manifest.finished_at) and all(map(writer.finished_summary, manifest.suites))
        waiting = () if step.finished else manifest.suites
        return {suite: {record.case_id for record in writer.standing(suite)} for suite in waiting}


def _profile(order: Order, *, dry: bool) -> Profile:
    profile = order.system().profile()
    for suite in order.load_suites().values():
        if not dry:
            suite.require(profile)
    return profile


def _fetch(order: Order) -> None:
    for name, suite in order.load_suites().items():
        if suite.samples:  # an estimate needs them
            try_to_fetch(name, suite)


def _count(step: Step, profile: Profile, done: Mapping[str, set[str]]) -> None:
    plans = plan_suites(step.order, profile)
    for each in plans:
        runnable = each.runnable(profile, each.cases)
        step.cases += sum(case.id not in done.get(each.name, ()) for case in runnable)
        step.inapplicable += len(each.cases) - len(runnable)
        step.missing_data += each.missing_data
    step.takes_turns = any(each.suite.samples and each.suite.store == "none" for each in plans)
    step.estimates = estimates(plans, profile, lambda suite: done.get(suite, ()))
