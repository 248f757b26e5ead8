"""Writes every report of one run into its folder."""

from pathlib import Path

from ..artifacts.reader import Run
from ..common import files
from . import junit, markdown
from .html import run_page

DEFAULT_EXAMPLES = 10


def write_reports(run: Run, *, detailed: bool = False, max_examples: int = DEFAULT_EXAMPLES) -> list[Path]:
    reports = {
        "report.md": markdown.render(run, detailed=detailed, max_examples=max_examples),
        "report.html": run_page.render(run, detailed=detailed, max_examples=max_examples),
        "junit.xml": junit.render(run),
    }
    _keep_original_report(run)
    for name, content in reports.items():
        files.replace(run.folder / name, content)
    return [run.folder / name for name in reports]


def _keep_original_report(run: Run) -> None:
    """The original harness's report can't be made again, so it is never overwritten."""
    report, kept = run.folder / "report.md", run.folder / "report.original.md"
    foreign = run.manifest.format_version == 0 and report.exists() and not report.read_bytes().startswith(b"# omh ")
    if foreign and not kept.exists():
        files.replace(kept, report.read_bytes())
