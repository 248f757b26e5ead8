"""What is left to do in each experiment, and what it will cost. Nothing is installed or written."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from omh_lib.artifacts.reader import read_manifest
from omh_lib.artifacts.writer import RunWriter
from omh_lib.errors import UsageError
from omh_lib.instances.deadline import call_timeout
from omh_lib.run.attempts import explain
from omh_lib.run.estimates import estimates
from omh_lib.run.options import describe
from omh_lib.run.plan import Plan, plan
from omh_lib.run.spec import RunSpec
from omh_lib.run.suite import Estimate

from .folder import Experiment, Snapshot, run_folder
from .mistakes import Mistakes
from .resume import real_settings
from .sources import Sources


@dataclass
class Step:
    experiment: Experiment
    config: dict[str, str] = field(default_factory=dict, repr=False)  # the real values, which may be secret
    folder: Path | None = None  # of its run, if that has begun
    finished: bool = False
    done: dict[str, set[str]] = field(default_factory=dict)  # by suite, the cases that have a record
    plan: Plan | None = None
    refusal: str | None = None  # why it can't carry on
    predicted_error: str | None = None

    @property
    def spec(self) -> RunSpec:
        asked = self.experiment
        return RunSpec(**asked.invocation.model_dump(), name=asked.name, suites=asked.suites, config=self.config)

    def done_in(self, suite: str) -> set[str]:
        return self.done.get(suite, set())

    @property
    def estimates(self) -> dict[str, Estimate]:
        return estimates(self.plan, self.done_in) if self.plan else {}

    @property
    def starts_its_own_servers(self) -> bool:
        """Such a benchmark may have a fixed port."""
        suites = self.plan.suites if self.plan else ()
        return any(each.suite.samples and each.suite.store == "none" for each in suites)


def plan_steps(
    snapshot: Snapshot, folder: Path | None, sources: Mapping[str, Sources], run_file: Path | None, *, dry: bool
) -> list[Step]:
    """`folder` holds what has run so far. A mistake in `sources` is refused; without them it stops one experiment."""
    call_timeout()  # refuses a bad OMH_TIMEOUT
    steps = [Step(each) for each in snapshot.experiments]
    mistakes = Mistakes()
    captured = partial(_errors_captured, sources, mistakes, set[str]())
    for step in steps:
        with captured(step):
            _read_progress(step, folder)
        if step.finished or step.refusal:
            continue
        if sources:
            step.config = dict(sources[step.experiment.name].settings)
        else:
            step.config = real_settings(step.experiment, run_file or Path(snapshot.source_config_path))
        with captured(step):
            step.plan = plan(step.spec, dry=dry, fetch=False)
    mistakes.refuse()
    # Downloads come second, so that no mistake waits for one. An estimate needs the data.
    for step in steps:
        if not dry and step.plan and any(each.suite.samples for each in step.plan.suites):
            with captured(step):
                step.plan = plan(step.spec)
    mistakes.refuse()
    return steps


@contextmanager
def _errors_captured(sources: Mapping[str, Sources], mistakes: Mistakes, said: set[str], step: Step) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        if place := sources.get(step.experiment.name):
            if error.field or str(error) not in said:  # such as a missing key, which every experiment would repeat
                mistakes.add(place.refusal(error), *place.system_refusals(step.spec))
            said.add(str(error))
        step.plan, step.refusal = None, describe(error)
    except Exception as error:  # the runner will meet it too, and write it into the run
        step.plan, step.predicted_error = None, explain(error)


def _read_progress(step: Step, folder: Path | None) -> None:
    if folder is None or (run := run_folder(folder, step.experiment)) is None:
        return
    with RunWriter(run) as writer:
        manifest, step.folder = read_manifest(run), run
        step.finished = bool(manifest.finished_at) and all(map(writer.finished_summary, manifest.suites))
        waiting = () if step.finished else manifest.suites
        step.done = {suite: {record.case_id for record in writer.standing(suite)} for suite in waiting}
