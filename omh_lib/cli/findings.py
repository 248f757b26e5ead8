"""Findings on the console."""

from collections.abc import Sequence
from itertools import groupby

from ..reports.findings import HEADINGS, Shown
from .console import say, shown


def show_findings(findings: Sequence[Shown]) -> None:
    """In full if they break a gate, or else in a line each."""
    for weight, alike in groupby(findings, lambda each: each.finding.weight):
        say(HEADINGS[weight], "bold")
        for each in alike:
            if weight == "gate":
                say(f"\n  {each.finding.title}.", "bold red")
                for line in each.lines(shown(each.run.folder)):
                    say(f"    {line}", highlight=each.finding.text)
            else:
                say(f"  - {each.line}")
        say()
