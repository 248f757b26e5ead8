"""`omh run` and `omh fetch`."""

import shlex
from argparse import Namespace
from contextlib import closing
from functools import partial
from pathlib import Path

from ..artifacts.locations import find_run
from ..artifacts.models import EXIT_CODES
from ..artifacts.reader import Run, read_manifest
from ..reports.repeat_command import asked_again
from ..reports.run_reports import write_reports
from ..run import enrichment, registry, settings
from ..run.runner import Runner, costs
from ..run.spec import Order, order_of, plan_suites
from . import consent, orders
from .arguments import jobs, results_folder
from .compare import named_baseline, show_comparison
from .console import say, shown, table
from .progress import RunProgress, show_verdict
from .resuming import resumable


def run(arguments: Namespace) -> int:
    results, _ = results_folder(arguments), consent.max_cost(arguments)
    folder = None if arguments.resume is None else find_run(arguments.resume, results)
    order = order_of(read_manifest(folder), orders.settings(arguments)) if folder else orders.new_order(arguments)
    if folder:
        orders.require_agreement(arguments, order)
    # Before the run, which may move the `latest` that the name points at.
    baseline = None if arguments.compare is None else named_baseline(arguments.compare, results)
    if arguments.dry_run:
        jobs(arguments)
        return _show_plan(order)
    finished = carry_out(order, arguments, folder)
    if arguments.compare is not None:
        say()
        show_comparison(baseline, finished, results, pdf=not arguments.no_pdf)
    return EXIT_CODES[finished.verdict.status]


def carry_out(order: Order, arguments: Namespace, folder: Path | None = None) -> Run:
    """Starts the run, or resumes the one in `folder`, and shows its progress and its verdict."""
    results, limit = results_folder(arguments), consent.max_cost(arguments)
    with closing(orders.workers(arguments)) as workers, RunProgress() as progress:
        runner = Runner(workers, write_reports, progress, consent=partial(consent.consent, limit))
        with resumable(lambda: _way_on(order, progress.folder)):
            finished = runner.resume(folder, order.config) if folder else runner.start(order, results)
    if folder and progress.idle and finished.verdict.status != "ERROR":
        say("Every suite had finished, so nothing was run.")
    show_verdict(finished)
    return finished


def _way_on(order: Order, folder: Path | None) -> str:
    if folder is None:
        return "No case had run."
    command = shlex.join(["omh", "run", "--resume", str(shown(folder))])
    withheld = settings.withheld(settings.recorded(order.invocation.system, order.config))
    return " ".join(
        ["To carry on:", command, *map(asked_again, withheld), *(["--enrichment"] if order.enrichment else [])]
    )


def _show_plan(order: Order) -> int:
    profile = order.system().profile()
    plans = plan_suites(order, profile)
    say(f"Would test {order.invocation.system} {profile.version} as {order.name}. Nothing was written.")
    for notice in (*settings.notices(order.invocation.system, order.config), *enrichment.notices(plans, profile)):
        say(notice)
    consent.show_estimates(costs(plans, profile))
    if order.invocation.only is None:
        ready = {plan.name: len(plan.runnable(profile, plan.cases)) for plan in plans}
        rows = [[plan.name, plan.suite.title, ready[plan.name], len(plan.cases) - ready[plan.name]] for plan in plans]
        table(["Suite", "Title", "Cases", "N/A"], rows)
        for plan in plans:
            for reason in plan.missing_data:
                say(f"{plan.name}: {reason}")
    else:
        rows = [[plan.name, case.id, plan.why_not(case, profile) or ""] for plan in plans for case in plan.cases]
        table(["Suite", "Case", "N/A"], rows)
    return 0


def fetch(arguments: Namespace) -> int:
    """With no option, what a bare `omh run` needs."""
    names = registry.expand(arguments.suites) if arguments.suites is not None else []
    invocation = orders.target(arguments)
    system = Order("fetch", names, invocation).system()
    version = system.profile().version
    system.install()
    say(f"{invocation.system} {version} is ready.")
    for name in names:
        registry.load_suite(name).fetch()
        say(f"{name} is ready.")
    return 0
