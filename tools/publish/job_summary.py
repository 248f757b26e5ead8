"""A run as a job's summary and its annotations, within GitHub's limits."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from omh_lib.artifacts.reader import Run
from omh_lib.common.secrets import redact
from omh_lib.common.text import inert, plural
from omh_lib.reports import markdown, wording
from omh_lib.reports.run_reports import findings_in

_MOST_ANNOTATIONS = 10  # of each level in a step; GitHub drops the rest without a word
_LONGEST_MESSAGE = 3000
_LARGEST_SUMMARY = 1_000_000  # bytes; GitHub shows none of a summary over 1 MiB
_MOST_LISTED = 50


class Remark(NamedTuple):
    level: Literal["error", "warning"]
    title: str
    message: str


def remarks(run: Run) -> list[Remark]:
    """What turns the job red, then the known gaps that can go."""
    found = [
        Remark("error", f"{each.suite}: {each.finding.title}", "\n".join(each.lines()))
        for each in findings_in(run)
        if each.finding.weight == "gate"
    ]
    return found + _troubles(run, explained=bool(found))


def _troubles(run: Run, *, explained: bool) -> list[Remark]:
    """The remarks that aren't findings."""
    found = [Remark("error", "ERROR", cause) for cause in wording.errors(run)]
    for suite, summary in run.summaries.items():
        if summary.status == "INVALID":
            found.append(Remark("error", f"{suite}: INVALID", "\n".join(summary.notes)))
    if run.verdict.status == "ERROR" and not (found or explained):
        found.append(Remark("error", "ERROR", "No case could run. Choose suites that apply to the system."))
    stale = ((suite, note) for suite, summary in run.summaries.items() for note in summary.stale_gaps)
    return found + [Remark("warning", f"{suite}: a known gap needs a look", note) for suite, note in stale]


def annotations(found: Sequence[Remark]) -> Iterator[str]:
    for level in ("error", "warning"):
        alike = [each for each in found if each.level == level]
        if len(alike) > _MOST_ANNOTATIONS:
            rest = alike[_MOST_ANNOTATIONS - 1 :]
            titles = "\n".join(each.title for each in rest)
            alike[_MOST_ANNOTATIONS - 1 :] = [rest[0]._replace(title=f"{len(rest)} more", message=titles)]
        for each in alike:
            title = _escaped(each.title[:200]).replace(":", "%3A").replace(",", "%2C")
            yield f"::{level} title={title}::{_escaped(each.message[:_LONGEST_MESSAGE])}"


def _escaped(text: str) -> str:
    return inert(redact(text)).replace("%", "%25").replace("\n", "%0A")


def listing(heading: str, found: Sequence[Remark], level: int = 1) -> str:
    parts = [f"{'#' * level} {markdown.text(heading)}"]
    for each in found[:_MOST_LISTED]:
        parts += [f"**{markdown.text(each.title[:200])}**", markdown.block(redact(each.message)[:_LONGEST_MESSAGE])]
    if more := found[_MOST_LISTED:]:
        parts.append(f"The attached run has {len(more)} more.")
    return "\n\n".join(parts) + "\n\n"


def _size(text: str) -> int:
    return len(text.encode(errors="backslashreplace"))


def page(run: Run) -> str:
    """The findings and the other remarks, then as much of report.md as fits."""
    findings = findings_in(run)
    heading = f"# {markdown.text(wording.subject(run.manifest))}: {markdown.text(wording.result(run))}"
    for most in (_MOST_LISTED, 5, 0):
        opening = "\n\n".join([heading, *markdown.opening(run, findings[:most])]) + "\n\n"
        if _size(opening) <= _LARGEST_SUMMARY // 3:
            break
    if findings[most:]:
        opening += f"The attached run has {plural(len(findings) - most, 'more finding')}.\n\n"
    if troubles := _troubles(run, explained=bool(findings)):
        opening += listing("What else needs a look", troubles, level=2)
    for examples in (3, 0):
        report = markdown.render(run, [], detailed=False, max_examples=examples)
        whole = f"{opening}<details><summary>The report</summary>\n\n{report}\n</details>\n"
        if _size(whole) <= _LARGEST_SUMMARY:
            return whole
    return f"{opening}The report is too long for this page. It is in the attached run.\n"
