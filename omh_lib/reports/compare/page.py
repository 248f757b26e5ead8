"""Writes a comparison's files."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from ...artifacts.comparison import CaseChange, Comparison
from ...artifacts.reader import Run
from ...common import files
from ...errors import RunError
from .. import findings, wording
from ..examples import Example, with_evidence
from ..html import pages

# Calls make up most of a page's weight, so beyond this many cases of a suite the page says where they are.
_WITH_CALLS = 40


def versions_page(facts: Comparison, baseline: Run, candidate: Run) -> str:
    return pages.render("compare.html", **contents(facts, baseline, candidate))


def contents(facts: Comparison, baseline: Run, candidate: Run, *, calls: bool = True) -> dict[str, Any]:
    """What compare.html needs. A page that links to its cases needs none of their `calls`."""
    examples = {
        suite.suite: _examples(candidate, suite.suite, suite.newly_failing + suite.new_and_failing, calls)
        | _examples(baseline, suite.suite, suite.newly_fixed, calls)
        for suite in facts.suites
    }
    found, fixed = findings.between(baseline, candidate, facts.baseline.label)
    return {
        "facts": facts,
        "runs": (baseline, candidate),
        "findings": found,
        "fixed": fixed,
        "examples": examples,
        "fail_labels": wording.fail_labels(baseline, candidate),
    }


def write_comparison(page: str, facts: Comparison | None, against: str, folder: Path, *, pdf: bool) -> list[Path]:
    stem = "compare-" + re.sub(r"[^\w.+-]", "-", against)[:100]
    html, printed, data = (folder / f"{stem}.{suffix}" for suffix in ("html", "pdf", "json"))
    files.replace(html, page)
    if facts:
        files.replace(data, json.dumps(facts.model_dump(mode="json"), sort_keys=True, indent=2) + "\n")
    printed.unlink(missing_ok=True)  # it may be of another run with the same name
    if pdf:
        from ..html.pdf import print_pdf

        try:
            files.replace(printed, print_pdf(page))
        except RunError as error:
            logging.getLogger("omh").warning("No PDF was written. %s", error)
    return [path for path in (html, printed, data) if path.exists()]


def _examples(run: Run, suite: str, changes: list[CaseChange], calls: bool) -> dict[str, Example]:
    wanted = {change.case_id for change in changes[:_WITH_CALLS]}
    records = [record for record in run.records(suite) if record.case_id in wanted] if wanted else []
    return {example.record.case_id: example for example in with_evidence(run, suite, records, calls=calls)}
