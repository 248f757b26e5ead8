"""Writes every report of one run into its folder."""

from pathlib import Path

from ..artifacts import original
from ..artifacts.locations import PLACE
from ..artifacts.reader import Run
from ..common import files
from . import junit, markdown
from .compare.selection import auto_baseline
from .compare.sentences import labels
from .findings import Shown, findings_of, shown
from .html import run_page

DEFAULT_EXAMPLES = 10


def findings_in(run: Run, baseline: Run | None = None) -> list[Shown]:
    """The run's findings, held against the baseline or, with none, against the release that `compare` would pick."""
    if baseline is None and any(findings_of(run, suite) for suite in run.summaries) and run.folder.match(f"*/{PLACE}"):
        baseline = auto_baseline(run, run.folder.parents[2], quiet=True)
    return shown(run, baseline, labels(baseline, run)[0] if baseline else None)


def write_reports(
    run: Run, *, detailed: bool = False, max_examples: int = DEFAULT_EXAMPLES, baseline: Run | None = None
) -> list[Path]:
    findings = findings_in(run, baseline)
    reports = {
        "report.md": markdown.render(run, findings, detailed=detailed, max_examples=max_examples),
        "report.html": run_page.render(run, findings, detailed=detailed, max_examples=max_examples),
        "junit.xml": junit.render(run, findings),
    }
    original.keep_report(run.folder, run.manifest)
    for name, content in reports.items():
        files.replace(run.folder / name, content)
    return [run.folder / name for name in reports]
