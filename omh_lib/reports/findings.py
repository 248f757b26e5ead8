"""A run's findings as every report shows them, and how they stand to another run's."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..artifacts.comparison import Standing
from ..artifacts.models import Finding, Weight
from ..artifacts.reader import Run, file_path
from ..common.text import listed, plural
from ..run.findings import group, sentence
from . import wording
from .repeat_command import repeat_command

HEADINGS: dict[Weight, str] = {
    "gate": "What broke a gate",
    "reported": "Only reported, since no gate rests on them",
    "gap": "Known gaps, which fail and are excused",
}
_LONGEST_SCRIPT = 200_000


@dataclass(frozen=True)
class Shown:
    run: Run
    suite: str
    number: int  # among its suite's findings, from 1
    finding: Finding
    standing: Standing | None = None  # None if there is no other run
    other: str = ""  # what that run is called

    @property
    def anchor(self) -> str:
        return f"finding-{self.suite}-{self.number}"

    @property
    def against_gaps(self) -> bool:
        """Whether the user's own known gaps show it to be new."""
        invocation = self.run.manifest.invocation
        return bool(invocation and invocation.known_gaps and self.finding.weight == "gate")

    @property
    def novelty(self) -> str:
        if self.standing is None:
            return "New: not among the known gaps" if self.against_gaps else "No earlier version to compare with"
        words = {"new": "New since", "wider": "Worse than in", "same": "Also in", "untested": "Not tested in"}
        return f"{words[self.standing]} {self.other}"

    @property
    def extent(self) -> str:
        title = self.run.summaries[self.suite].shown_title
        return f"{plural(len(self.finding.cases), 'case')} in {wording.suite_name(self.suite, title)}"

    @property
    def line(self) -> str:
        """All that is said of it where it isn't shown in full."""
        novelty, excuses = [f"{self.novelty}."] if self.standing else [], self.finding.excuses
        return " ".join([f"{self.finding.title} ({self.extent}).", *novelty, *(excuses if len(excuses) == 1 else ())])

    @property
    def promise(self) -> str:
        gates = [f"“{name}”{f' ({source})' if source else ''}" for name, source in self.finding.gates.items()]
        return listed(gates)

    @property
    def command(self) -> str | None:
        if not self.finding.cases:
            return None
        return repeat_command(self.run.manifest, self.suite, self.finding.cases[0], self.run.summaries[self.suite])

    def script_command(self, folder: Path | str = "") -> str | None:
        """For a finding that has no standalone script yet, the command that makes one."""
        finding = self.finding
        if finding.script or finding.sequence or not (finding.evidence and finding.decided):
            return None
        words = [str(folder or wording.run_reference(self.run)), "--case", finding.cases[0]]
        return shlex.join(
            ["omh", "shrink", *words, "--check", finding.evidence.check, "--output", f"{self.anchor}.json"]
        )

    @property
    def script(self) -> str | None:
        path = file_path(self.run.folder, self.suite, self.finding.script or "none")
        inside = path.is_file() and path.resolve().is_relative_to(self.run.folder.resolve())
        return path.read_text("utf-8", "replace") if inside and path.stat().st_size < _LONGEST_SCRIPT else None

    def remarks(self) -> Iterator[tuple[str, str]]:
        """What follows the steps, each with its heading."""
        finding = self.finding
        if finding.evidence and not finding.decided:
            yield from (("Expected", finding.evidence.expected), ("Seen", finding.evidence.seen))
        yield from [("Note", finding.note)] if finding.note else []
        yield from (("Excused because", each) for each in finding.excuses)
        yield from [("The promise", self.promise)] if self.promise else []

    def lines(self, folder: Path | str = "") -> Iterator[str]:
        """All but the title, as plain text. `folder` is the run's, as the reader would type it."""
        yield f"{self.extent}. {self.novelty}."
        yield from step_lines(self.finding)
        yield from (f"{heading}: {text}" for heading, text in self.remarks())
        yield from [f"To repeat it: {self.command}"] if self.command else []
        yield from file_lines(self.finding, Path(folder, "files", self.suite))
        yield from [f"For a script without omh: {command}"] if (command := self.script_command(folder)) else []


def step_lines(finding: Finding) -> Iterator[str]:
    for number, (did, came) in enumerate(finding.steps, 1):
        if finding.decided and number == len(finding.steps):
            yield from (f"{number}. {did}", f"   WRONG: {came}")
        else:
            yield f"{number}. {did}{f'  ->  {came}' if came else ''}"


def file_lines(finding: Finding, folder: Path) -> Iterator[str]:
    files = {"To replay": finding.sequence, "Without omh": finding.script}
    return (f"{use}: {folder / name}" for use, name in files.items() if name)


def pieces(line: str, text: str) -> list[str]:
    """The line, cut so that every second piece is the text."""
    return re.split(f"({re.escape(text)})", line, flags=re.IGNORECASE) if text else [line]


def findings_of(run: Run, suite: str) -> list[Finding]:
    summary = run.summaries[suite]
    if summary.terms is not None:
        return summary.findings
    if not summary.failing_ids and "EXPECTED_GAP" not in summary.counts:
        return []
    # The folder is from before findings were stored.
    return group(run.records(suite), summary.gates, summary.findings, samples=summary.sampled)


def shown(run: Run, other: Run | None = None, name: str | None = None, *, suites: Sequence[str] = ()) -> list[Shown]:
    """Every finding of the run, by weight. `other` is the run to hold them against, and `name` what to call it."""
    found = []
    for suite in suites or run.summaries:
        findings = findings_of(run, suite)
        states = _standings(findings, other, suite) if other else [None] * len(findings)
        called = name or (wording.version(other.manifest) if other else "")
        found += [Shown(run, suite, n + 1, *pair, called) for n, pair in enumerate(zip(findings, states, strict=True))]
    return sorted(found, key=lambda each: list(HEADINGS).index(each.finding.weight))


def between(
    baseline: Run, candidate: Run, name: str | None = None, *, suites: Sequence[str] = ()
) -> tuple[list[Shown], list[Shown]]:
    """The candidate's findings, held against the baseline, and those of the baseline that it has fixed."""
    now = shown(candidate, baseline, name, suites=suites)
    then = shown(baseline, candidate, suites=suites)
    return now, [fixed for each in then if (fixed := _fixed_part(each, now, candidate))]


def _fixed_part(then: Shown, now: Sequence[Shown], candidate: Run) -> Shown | None:
    """The finding as far as its cases were run again, without the places in which it still shows."""
    finding, suite = then.finding, then.suite
    if then.standing not in ("new", "wider"):
        return None
    alike = [each.finding for each in now if (each.suite, each.finding.cause) == (suite, finding.cause)]
    retested = _judged(candidate, suite).intersection(finding.cases)
    if then.standing == "new" and (len(retested) == len(finding.cases) or not finding.places):
        return replace(
            then, finding=finding.model_copy(update={"cases": [*filter(retested.__contains__, finding.cases)]})
        )
    left = {place for each in alike for place in each.places}
    gone = [
        (record.case_id, each.where)
        for record in then.run.records(suite)
        for each in (record.evidence if record.case_id in retested else ())
        if each.says == finding.cause and each.where in set(finding.places) - left
    ]
    if not gone or not all(each.places for each in alike):
        return None
    cases, places = (list(dict.fromkeys(column)) for column in zip(*gone, strict=True))
    return replace(then, finding=Finding(title=sentence(finding.cause, places), cases=cases, weight=finding.weight))


def _judged(run: Run, suite: str) -> set[str]:
    """The cases that ran, and proved all that they checked."""
    return {
        each.case_id for each in run.records(suite) if each.judged and "unproven" not in (each.checks or {}).values()
    }


def _is_same(ours: Finding, theirs: Finding) -> bool:
    """By their sentences if the suite gave both one, or else by a case and a check that they share."""
    if (theirs.cause or theirs.title) == (ours.cause or ours.title):
        return True
    if all(each.evidence and each.evidence.says for each in (ours, theirs)):
        return False
    checks = set(ours.checks).intersection(theirs.checks) or not (ours.checks and theirs.checks)
    return bool(checks and set(ours.cases).intersection(theirs.cases))


def _standings(findings: Sequence[Finding], other: Run, suite: str) -> Sequence[Standing]:
    if not findings or suite not in other.summaries:
        return ["untested"] * len(findings)
    theirs = findings_of(other, suite)
    judged = _judged(other, suite)

    def standing(ours: Finding) -> Standing:
        cases, checks = set(ours.cases), set(ours.checks)
        alike = [each for each in theirs if _is_same(ours, each)]
        if not alike:
            return "new" if cases & judged else "untested"
        known_cases = {case_id for each in alike for case_id in each.cases}
        known_checks = {check for each in alike for check in each.checks}
        spread = (cases & judged) - known_cases or (known_checks and checks - known_checks)
        return "wider" if spread and all(each.title != ours.title for each in alike) else "same"

    return [*map(standing, findings)]
