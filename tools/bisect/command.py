"""`omh bisect`."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import closing

from omh_lib.artifacts.models import EXIT_CODES
from omh_lib.cli.console import say
from omh_lib.cli.run import make_workers, resumable
from omh_lib.common.text import listed, plural
from omh_lib.common.versions import typed
from omh_lib.errors import RunError, UsageError
from omh_lib.reports.run_reports import write_reports
from omh_lib.run.plan import make_system
from omh_lib.run.runner import Runner
from omh_lib.run.spec import Flags, RunSpec, from_flags
from omh_tools.replay.command import replay_spec

from . import releases
from .outcome import CheckId, Outcome, differences
from .runs import folder_of
from .search import boundary
from .spending import Spending
from .trials import Trials, check_plan

_RUNS_FOR_A_RACE = 3  # one lucky pass would send the search the wrong way
_MOST_CHECKS_SHOWN = 5
_Changes = Mapping[tuple[int, int], Sequence[CheckId]]  # by the places of the releases on either side


def bisect(arguments: Namespace) -> int:
    flags = vars(arguments)
    test, named = _test(flags), arguments.versions or []
    first, last = (typed(flags[end]) for end in ("from", "to"))
    releases.check_range(first, last, named)
    for end in (first, last):
        check_plan(test, end)
    versions = releases.between(make_system(test.but(version=last)), first, last, named)
    say(f"Bisecting {plural(len(versions), 'release')} of {test.system}, from {first} to {last}", "bold")
    racy = any(each.get("rounds", 1) > 1 for each in test.options["sequences"].values()) if arguments.replay else False
    runs, spending = arguments.runs or (_RUNS_FOR_A_RACE if racy else 1), Spending(arguments.max_cost)
    with closing(make_workers(arguments.jobs)) as workers, resumable(lambda: "To carry on, run the same command."):
        runner = Runner(workers, write_reports, spending.consent)
        trials = Trials(test, runs, folder_of(test, arguments.results), runner, spending)
        changes: dict[tuple[int, int], list[CheckId]] = {}
        for check in _differing(trials, first, last):
            changes.setdefault(_boundary(trials, versions, check), []).append(check)
    say()
    _show_changes(changes, versions, trials.outcome(last))
    if racy or runs > 1:
        say(f"A pass means that the fault didn't show in {plural(runs, 'run')}. A rarer one needs more --runs.")
    return _conclude(test.system, changes, versions)


def _test(flags: Flags) -> RunSpec:
    """What each release is given."""
    if not (flags["system"] and flags["from"] and flags["to"]):
        raise UsageError("Name the system and two releases: `omh bisect --system NAME --from VERSION --to VERSION`.")
    if flags["system"][1]:
        raise UsageError(f"--from and --to give the versions. Write --system {flags['system'][0]}.")
    if not flags["replay"]:
        return from_flags(flags)
    for name in ("suites", "option", "limit", "seed", "agent", "judge"):
        if flags[name] is not None:
            raise UsageError(f"--replay takes the place of suites, so --{name} has no meaning. Keep one.")
    return replay_spec(flags, flags["replay"])


def _differing(trials: Trials, first: str, last: str) -> list[CheckId]:
    for end in (first, last):
        if problem := trials.outcome(end).problem:
            raise RunError(
                f"{trials.test.system} {end} can't be judged, so it can't be an end. Put that right, "
                f"name another release, or choose other cases with --only. {problem}"
            )
    older, newer = trials.outcome(first), trials.outcome(last)
    if checks := differences(older, newer):
        return checks
    shared, failing = older.cases & newer.cases, older.failed_cases | newer.failed_cases
    alone = len(older.cases ^ newer.cases)
    raise UsageError(
        f"{first} and {last} don't differ: of {plural(len(shared), 'case')} judged at both, "
        f"{len(shared - failing)} passed at both and {len(shared & failing)} failed at both. "
        + (f"Only one of them could judge {plural(alone, 'more case')}. " if alone else "")
        + "Name other releases or other cases."
    )


def _boundary(trials: Trials, versions: Sequence[str], check: CheckId) -> tuple[int, int]:
    at_first = trials.outcome(versions[0]).passes(check)

    def changed(place: int) -> bool | None:
        passes = trials.outcome(versions[place]).passes(check)
        return None if passes is None else passes != at_first

    return boundary(len(versions), changed)


def _show_changes(changes: _Changes, versions: Sequence[str], newest: Outcome) -> None:
    for (low, high), checks in sorted(changes.items()):
        skipped = f", with no verdict on {listed(versions[low + 1 : high])}" if high > low + 1 else ""
        say(f"Between {versions[low]} and {versions[high]}{skipped}:")
        for check in checks[:_MOST_CHECKS_SHOWN]:
            say(f"    {'fixed' if newest.passes(check) else 'broken'}: {check.suite} {check.case}, check {check.name}")
        if more := checks[_MOST_CHECKS_SHOWN:]:
            say(f"    and {plural(len(more), 'more check')}")


def _conclude(system: str, changes: _Changes, versions: Sequence[str]) -> int:
    """Names the release of the earliest change, or those that it may be in."""
    lows, highs = zip(*changes, strict=True)
    *skipped, changed = versions[min(lows) + 1 : min(highs) + 1]
    if skipped:
        among = f"{', '.join(skipped)} or {changed}"
        say(f"Skipped releases hide the first with the other result: it is {system} {among}", "bold yellow")
        return EXIT_CODES["INVALID"]
    say(f"The first release with the other result is {system} {changed}", "bold")
    return 0
