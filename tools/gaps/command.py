"""`omh gaps RUN --output FILE`."""

import os
from argparse import Namespace
from collections.abc import Iterator

from omh_lib.artifacts.locations import find_run
from omh_lib.artifacts.models import EXIT_CODES, Status
from omh_lib.artifacts.reader import Run, open_run
from omh_lib.artifacts.totals import Tally, worst
from omh_lib.cli.console import say
from omh_lib.common.text import plural
from omh_lib.errors import UsageError
from omh_lib.run import gap_notes
from omh_lib.run.gap_files import read_gaps

from . import file
from .entries import entries, failures


def gaps(arguments: Namespace) -> int:
    run, path = open_run(find_run(arguments.run, arguments.results)), arguments.output
    if not run.manifest.by_omh:
        raise UsageError(f"The run {run.manifest.name} is the original harness's, and names no checks. Make a new run.")
    run.require_records()
    exists = os.path.exists(path)
    kept = [gap for gap in (read_gaps(path) if exists else ()) if gap.applies_to(run.manifest.subject.version)]
    found = list(failures(run))
    new = [each for each in found if each.gated and not each.excuse(kept)]
    added = entries(run, new)
    if added or not exists:
        file.append(path, added)
    if added:
        say(f"Added {plural(len(added), 'known gap')} to {path}, for {plural(len(new), 'failed check')}.")
    else:
        say(f"No failure had to be added to {path}.")
    if ungated := sum(not each.gated for each in found):
        say(f"Left out {plural(ungated, 'failed check')} that no gate rests on: those turn no run red.")
    for suite, summary in run.summaries.items():
        records, own = list(run.records(suite)), [gap for gap in kept if gap.suite == suite]
        whole = len(records) == summary.planned and not run.manifest.partial
        for note in gap_notes.stale(own, records, whole=whole, sampled=summary.sampled or bool(summary.options)):
            say(f"{suite}: {note}")
    broken = dict(_inexcusable(run))
    for suite, status in broken.items():
        say(f"{suite}: an {status} can't be excused, so the run stays red. Its report has the cause.", "red")
    return EXIT_CODES[worst(broken.values())]


def _inexcusable(run: Run) -> Iterator[tuple[str, Status]]:
    for suite, summary in run.summaries.items():
        if summary.status in ("ERROR", "INVALID"):
            yield suite, summary.status
        elif Tally(run.records(suite)).unproven:  # its failures hide this, until they are excused
            yield suite, "INVALID"
    if run.verdict.status == "ERROR" and "ERROR" not in run.verdict.suites.values():
        yield "No case could run", "ERROR"
