"""Writes every report of one run into its folder."""

from pathlib import Path

from ..artifacts import original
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
    original.keep_report(run.folder, run.manifest)
    for name, content in reports.items():
        files.replace(run.folder / name, content)
    return [run.folder / name for name in reports]
