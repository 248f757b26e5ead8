"""`omh compare`, and `omh run --compare`."""

import logging
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from ..artifacts.comparison import Comparison
from ..artifacts.locations import find_run
from ..artifacts.models import EXIT_CODES
from ..artifacts.reader import Run, open_run
from ..common.files import is_writable
from ..common.text import first_few
from ..errors import UsageError
from ..reports import findings, wording
from ..reports.compare import facts, selection
from ..reports.compare.page import versions_page, write_comparison
from ..run.rejudged import with_gaps_of
from .commands import SIDE_BY_SIDE
from .console import say, say_written, shown
from .findings import show_findings

_MOST_IDS = 20


def compare(arguments: Namespace) -> int:
    if len(arguments.runs) > 2:
        return _compare_many(arguments)
    asked = {"baseline": arguments.baseline, "candidate": arguments.candidate}
    for role, word in zip(asked, arguments.runs, strict=False):
        if asked[role] is not None:
            raise UsageError(f"The {role} is given twice, as {word!r} and with --{role}. Keep one.")
        asked[role] = word
    results = arguments.results
    baseline = named_baseline("auto" if asked["baseline"] is None else asked["baseline"], results)
    if asked["candidate"] is not None:
        candidate = open_run(find_run(asked["candidate"], results))
    elif newest := selection.newest(results):
        candidate = newest
    else:
        say(f"Nothing to compare: {results} has no finished run.")
        return UsageError.exit_code if arguments.exit_code else 0
    if baseline and baseline.folder == candidate.folder:
        raise UsageError(f"{shown(candidate.folder)} is both the baseline and the candidate. Name two different runs.")
    found = show_comparison(baseline, candidate, results, pdf=not arguments.no_pdf)
    if not arguments.exit_code:
        return 0
    code, why = _exit_code(found)
    if code:
        say(f"Exit code {code}: {why}.", "red")
    return code


def _compare_many(arguments: Namespace) -> int:
    if arguments.baseline or arguments.candidate or arguments.exit_code:
        raise UsageError("--baseline, --candidate and --exit-code are for two runs. Leave them out, or name two.")
    runs = [open_run(find_run(each, arguments.results)) for each in arguments.runs]
    if twice := [run.folder for run in runs if [each.folder for each in runs].count(run.folder) > 1]:
        raise UsageError(f"{shown(twice[0])} is named twice. Name each run once.")
    # The page may quote the user's data, so it goes into a folder that is known to hold that.
    home = next((run for run in reversed(runs) if run.manifest.private), runs[-1])
    page, others = resolve_name(SIDE_BY_SIDE)(runs), "+".join(run.manifest.name for run in runs if run is not home)
    say_written(write_comparison(page, None, others, _writable(home.folder), pdf=not arguments.no_pdf))
    return 0


def _writable(folder: Path) -> Path:
    if is_writable(folder):
        return folder
    logging.getLogger("omh").warning("%s is read-only, so the files go into the current folder.", folder)
    return Path.cwd()


def _exit_code(found: Comparison | None) -> tuple[int, str]:
    if found is None:
        return UsageError.exit_code, "there is no baseline"
    if found.verdict == "worse":
        return 1, "something got worse"
    for status in ("ERROR", "INVALID"):
        for role, side in (("candidate", found.candidate), ("baseline", found.baseline)):
            if side.status == status or any(getattr(suite, role) == status for suite in found.suites):
                return EXIT_CODES[status], f"a result of the {role} is {status}, which may hide what got worse"
    if found.verdict == "nothing shared" or not found.mostly_compared:
        return EXIT_CODES["INVALID"], "too few cases have a result in both runs. Run the same suites in both"
    return 0, ""


def named_baseline(reference: str, results: Path) -> Run | None:
    """Opens the baseline that the user named. None for `auto`, which depends on the candidate."""
    return None if reference.strip().lower() == "auto" else open_run(find_run(reference, results))


def show_comparison(
    baseline: Run | None, candidate: Run, results: Path, *, pdf: bool, brief: bool = False
) -> Comparison | None:
    """`brief` is for a candidate whose findings have just been shown."""
    baseline = baseline or selection.auto_baseline(candidate, results)
    if baseline is None:
        before = "at or before" if wording.from_source(candidate.manifest) else "before"
        say(
            f"Nothing to compare: {results} has no sound run of a version {before} "
            f"{wording.subject(candidate.manifest)} with the same settings and enrichment. "
            "Name a baseline to compare with another run."
        )
        return None
    stored, baseline = baseline, with_gaps_of(candidate, baseline)
    found = facts.compare(baseline, candidate)
    if baseline is not stored:
        found.baseline.notices.append("Its known gaps differed, so it is judged here by those of the other run.")
    write = partial(
        write_comparison, facts=found, against=found.baseline.name, folder=_writable(candidate.folder), pdf=pdf
    )
    if stored.manifest.subject.name != candidate.manifest.subject.name:
        say_written(write(resolve_name(SIDE_BY_SIDE)([stored, candidate])))
        return found
    # Before any output, which `| head` may cut off.
    written = write(versions_page(found, baseline, candidate))
    say(found.title, "bold")
    say(f"{shown(baseline.folder)}, then {shown(candidate.folder)}")
    say(f"{found.headline}. {found.lede}", {"bad": "red", "good": "green"}.get(found.tone, ""))
    for line in filter(None, (found.attribution, *_notices(found))):
        say(line)
    now, fixed = findings.between(baseline, candidate, found.baseline.label)
    worse = [each for each in now if each.standing in ("new", "wider")]
    if brief:
        for each in worse:
            say(f"Worse: {each.line}")
    else:
        show_findings(worse)
    for line in (*(f"Fixed: {each.finding.title} ({each.extent})." for each in fixed), *_worse(found)):
        say(line)
    for measure in found.slower_by_clock:
        say(f"Not counted: {measure.suite} {measure.remark}.")
    say_written(written)
    return found


def _notices(found: Comparison) -> Iterator[str]:
    """Both runs' notices, with those that they share given once."""
    yield from (text for text in found.candidate.notices if text in found.baseline.notices)
    for side, other in ((found.baseline, found.candidate), (found.candidate, found.baseline)):
        yield from (f"{side.label}: {text}" for text in side.notices if text not in other.notices)


def _worse(found: Comparison) -> Iterator[str]:
    for suite in found.suites:
        lines = [f"was {suite.baseline} and is {suite.candidate}"] if suite.direction == "worse" else []
        lines += [
            f"gate {gate.name!r} is {gate.detail}"
            for gate in found.gates
            if gate.suite == suite.suite and gate.direction == "worse"
        ]
        if ids := [change.case_id for change in suite.newly_failing]:
            lines.append(f"newly failing: {first_few(ids, _MOST_IDS)}")
        lines += [measure.remark for measure in found.slower if measure.suite == suite.suite]
        if lines and suite.test_changes:
            lines.append(f"the test changed: {'; '.join(suite.test_changes)}")
        yield from (f"  {suite.suite}: {line}" for line in lines)
