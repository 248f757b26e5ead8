"""`omh bisect`."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import closing

from omh_lib.artifacts.models import EXIT_CODES
from omh_lib.cli.console import say
from omh_lib.cli.run import make_workers, resumable
from omh_lib.common.text import listed, plural
from omh_lib.errors import RunError, UsageError
from omh_lib.reports.run_reports import write_reports
from omh_lib.run.plan import subject_name
from omh_lib.run.runner import Runner
from omh_lib.run.spec import Flags, RunSpec, from_flags
from omh_tools.replay.command import replay_spec

from .commits import Commits
from .history import History
from .outcome import CheckId, Outcome, differences
from .releases import Releases
from .runs import folder_of
from .search import boundary
from .spending import Spending
from .trials import Trials, check_plan

_RUNS_FOR_A_RACE = 3  # one lucky pass would send the search the wrong way
_MOST_CHECKS_SHOWN = 5
_Span = tuple[str, ...]  # the last point with the old result, those with no verdict, and the first with the new one


def bisect(arguments: Namespace) -> int:
    flags = vars(arguments)
    test, ends = _test(flags), (flags["from"], flags["to"])
    history = Commits(test, *ends) if test.source else Releases(test, *ends, arguments.versions or [])
    first, last, system = history.first, history.last, subject_name(test)
    for end in (first, last):
        check_plan(history, end)
    line = history.between()
    say(f"Bisecting {plural(len(line), history.noun)} of {system}, from {first} to {last}", "bold")
    racy = any(each.get("rounds", 1) > 1 for each in test.options["sequences"].values()) if arguments.replay else False
    runs, spending = arguments.runs or (_RUNS_FOR_A_RACE if racy else 1), Spending(arguments.max_cost)
    with closing(make_workers(arguments.jobs)) as workers, resumable(lambda: "To carry on, run the same command."):
        runner = Runner(workers, write_reports, spending.consent)
        trials = Trials(history, runs, folder_of(test, arguments.results), runner, spending)
        changes: dict[_Span, list[CheckId]] = {}
        found = sorted((*_change(trials, line, check), n, check) for n, check in enumerate(_differing(trials)))
        for _, span, _, check in found:
            changes.setdefault(span, []).append(check)
    say()
    _show_changes(changes, trials.outcome(last))
    if racy or runs > 1:
        say(f"A pass means that the fault didn't show in {plural(runs, 'run')}. A rarer one needs more --runs.")
    return _conclude(system, history, [*changes])


def _test(flags: Flags) -> RunSpec:
    """What each release or commit is given."""
    if not (flags["system"] and flags["from"] and flags["to"]):
        if flags["source"]:
            raise UsageError(
                "Name the system and two commits: `omh bisect --system NAME --source . --from REV --to REV`."
            )
        raise UsageError("Name the system and two releases: `omh bisect --system NAME --from VERSION --to VERSION`.")
    if flags["source"] and flags["versions"]:
        raise UsageError("--versions names releases, and --source walks commits. Keep one.")
    if flags["system"][1] and not flags["source"]:
        raise UsageError(f"--from and --to give the versions. Write --system {flags['system'][0]}.")
    if not flags["replay"]:
        return from_flags(flags)
    for name in ("suites", "option", "limit", "seed", "agent", "judge"):
        if flags[name] is not None:
            raise UsageError(f"--replay takes the place of suites, so --{name} has no meaning. Keep one.")
    return replay_spec(flags, flags["replay"])


def _differing(trials: Trials) -> list[CheckId]:
    first, last, noun = trials.history.first, trials.history.last, trials.history.noun
    for end in (first, last):
        if problem := trials.outcome(end).problem:
            raise RunError(
                f"{subject_name(trials.history.test)} {end} can't be judged, so it can't be an end. Put that right, "
                f"name another {noun}, or choose other cases with --only. {problem}"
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
        + f"Name other {noun}s or other cases."
    )


def _change(trials: Trials, line: Sequence[str], check: CheckId) -> tuple[list[int], _Span]:
    """Where the check's result changed, after what sorts that among other changes."""
    at_first = trials.outcome(line[0]).passes(check)

    def changed(point: str) -> bool | None:
        passes = trials.outcome(point).passes(check)
        return None if passes is None else passes != at_first

    low, high = boundary(len(line), lambda place: changed(line[place]))
    for branch in trials.history.merged(line[low], line[high]) if high == low + 1 else ():
        # Otherwise the merge itself made the change, as when two sound branches don't fit together.
        if changed(branch[-1]) and changed(branch[0]) is False:
            places, span = _change(trials, branch, check)
            return [low, high, *places], span
    return [low, high], tuple(line[low : high + 1])


def _show_changes(changes: Mapping[_Span, Sequence[CheckId]], newest: Outcome) -> None:
    for (before, *between, after), checks in changes.items():
        skipped = f", with no verdict on {listed(between)}" if between else ""
        say(f"Between {before} and {after}{skipped}:")
        for check in checks[:_MOST_CHECKS_SHOWN]:
            say(f"    {'fixed' if newest.passes(check) else 'broken'}: {check.suite} {check.case}, check {check.name}")
        if more := checks[_MOST_CHECKS_SHOWN:]:
            say(f"    and {plural(len(more), 'more check')}")


def _conclude(system: str, history: History, spans: Sequence[_Span]) -> int:
    """Names the point of the earliest change, or those that it may be in."""
    suspects = spans[0][1:]
    # A change that is known to lie among the skipped points bounds the earliest.
    end = min(suspects.index(span[-1]) for span in spans if span[-1] in suspects)
    *skipped, changed = suspects[: end + 1]
    if skipped:
        among = f"{', '.join(skipped)} or {changed}"
        say(f"Skipped {history.noun}s hide the first with the other result: it is {system} {among}", "bold yellow")
        return EXIT_CODES["INVALID"]
    if title := history.title(changed):
        say(f"{changed} is: {title}")
    say(f"The first {history.noun} with the other result is {system} {changed}", "bold")
    return 0
