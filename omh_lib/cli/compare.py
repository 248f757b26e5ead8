"""`omh compare`, and `omh run --compare`."""

import logging
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from ..artifacts.comparison import Comparison
from ..artifacts.locations import find_run
from ..artifacts.models import EXIT_CODES
from ..artifacts.reader import Run, open_run
from ..common.files import is_writable
from ..errors import UsageError
from ..reports import wording
from ..reports.compare import facts, selection
from ..reports.compare.page import write_comparison
from ..run.rejudged import with_gaps_of
from .console import say, say_written, shown

_MOST_IDS = 20


def compare(arguments: Namespace) -> int:
    if len(arguments.runs) > 2:
        raise UsageError(f"`omh compare` takes two runs, not {len(arguments.runs)}. Give BASELINE CANDIDATE.")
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


def show_comparison(baseline: Run | None, candidate: Run, results: Path, *, pdf: bool) -> Comparison | None:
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
    folder = candidate.folder
    if not is_writable(folder):
        logging.getLogger("omh").warning("%s is read-only, so the files go into the current folder.", folder)
        folder = Path.cwd()
    # Before any output, which `| head` may cut off.
    written = write_comparison(found, baseline, candidate, folder, pdf=pdf)
    say(found.title, "bold")
    say(f"{shown(baseline.folder)}, then {shown(candidate.folder)}")
    say(f"{found.headline}. {found.lede}", {"bad": "red", "good": "green"}.get(found.tone, ""))
    for line in filter(None, (found.attribution, *_notices(found), *_worse(found))):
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
            more = f", and {len(ids) - _MOST_IDS} more" if ids[_MOST_IDS:] else ""
            lines.append(f"newly failing: {', '.join(ids[:_MOST_IDS])}{more}")
        lines += [measure.remark for measure in found.slower if measure.suite == suite.suite]
        if lines and suite.test_changes:
            lines.append(f"the test changed: {'; '.join(suite.test_changes)}")
        yield from (f"  {suite.suite}: {line}" for line in lines)
