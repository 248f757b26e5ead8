"""`omh run` and `omh fetch`."""

import os
import shlex
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from ..artifacts.locations import find_run
from ..artifacts.models import EXIT_CODES
from ..artifacts.reader import Run, read_manifest
from ..errors import RunError, UsageError
from ..reports.repeat_command import asked_again
from ..reports.run_reports import write_reports
from ..run import manifests, registry, settings
from ..run.estimates import estimates
from ..run.plan import make_system, plan
from ..run.runner import Job, Runner
from ..run.spec import RunSpec, from_flags, resumed
from ..run.workers import Workers
from .compare import named_baseline, show_comparison
from .consent import consent, show_estimates
from .console import say, shown, table
from .progress import RunProgress, show_verdict

_MOST_DEFAULT_JOBS = 4


def run(arguments: Namespace) -> int:
    folder = None if arguments.resume is None else find_run(arguments.resume, arguments.results)
    spec = resumed(read_manifest(folder), vars(arguments)) if folder else from_flags(vars(arguments))
    # Before the run, which may move the `latest` that the name points at.
    baseline = None if arguments.compare is None else named_baseline(arguments.compare, arguments.results)
    if arguments.dry_run:
        return _show_plan(spec)
    finished = run_and_show(spec, arguments, folder, baseline)
    if arguments.compare is not None:
        say()
        show_comparison(baseline, finished, arguments.results, pdf=not arguments.no_pdf, brief=True)
    return EXIT_CODES[finished.verdict.status]


def run_and_show(spec: RunSpec, arguments: Namespace, folder: Path | None = None, baseline: Run | None = None) -> Run:
    """Starts the run, or resumes the one in `folder`, and shows its progress and its verdict."""
    with closing(make_workers(arguments.jobs, arguments.scheduler)) as workers, RunProgress() as progress:
        reports = partial(write_reports, baseline=baseline)
        runner = Runner(workers, reports, partial(consent, getattr(arguments, "max_cost", None)))
        with resumable(lambda: _resume_hint(spec, progress.folder)):
            finished = runner.run(Job(spec, arguments.results, folder, progress))
    if folder and progress.idle and finished.verdict.status != "ERROR":
        say("Every suite had finished, so nothing was run.")
    show_verdict(finished, baseline)
    return finished


def make_workers(jobs: int | None, scheduler: str | None = None) -> Workers:
    if scheduler is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return Workers(jobs or min(cores, _MOST_DEFAULT_JOBS))
    if jobs is not None:
        raise UsageError("With --scheduler, the cluster's threads decide how much runs at once. Leave --jobs out.")
    from ..run.cluster import Cluster

    return Cluster(scheduler)


@contextmanager
def resumable(hint: Callable[[], str]) -> Iterator[None]:
    """Adds how to carry on to a Ctrl-C, and to a folder that can't be written."""
    try:
        yield
    except KeyboardInterrupt:
        raise KeyboardInterrupt(hint()) from None
    except OSError as error:
        raise RunError(f"{error}. Check the free space and the permissions. {hint()}") from None


def _resume_hint(spec: RunSpec, folder: Path | None) -> str:
    if folder is None:
        return "No case had run."
    command = shlex.join(["omh", "run", "--resume", str(shown(folder)), *(["--enrichment"] if spec.enrichment else [])])
    withheld = settings.withheld(settings.recorded(spec.system, spec.config))
    return " ".join(["To carry on:", command, *map(asked_again, withheld)])


def _show_plan(spec: RunSpec) -> int:
    planned = plan(spec, dry=True)
    profile, suites = planned.profile, planned.suites
    say(f"Would test {spec.system} {profile.version} as {spec.name}. Nothing was written.")
    for notice in manifests.notices(planned):
        say(notice)
    show_estimates(estimates(planned))
    if spec.only is None:
        ready = {each.name: len(each.runnable(profile)) for each in suites}
        rows = [[each.name, each.suite.title, ready[each.name], len(each.cases) - ready[each.name]] for each in suites]
        table(["Suite", "Title", "Cases", "N/A"], rows)
        for suite in suites:
            for reason in suite.missing_data:
                say(f"{suite.name}: {reason}")
    else:
        rows = [[each.name, case.id, each.why_not(case, profile) or ""] for each in suites for case in each.cases]
        table(["Suite", "Case", "N/A"], rows)
    return 0


def fetch(arguments: Namespace) -> int:
    """With no option, fetches what a bare `omh run` needs."""
    system = make_system(spec := from_flags(vars(arguments)))
    version = system.profile().version
    system.install()
    say(f"{spec.system} {version} is ready.")
    for name in arguments.suites or ():
        registry.load_suite(name).fetch()
        say(f"{name} is ready.")
    return 0
