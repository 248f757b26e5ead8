"""junit.xml, for CI pages. Gates decide a run, so only a failure that breaks a gate is a failure here."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from xml.sax.saxutils import escape, quoteattr

from ..artifacts.models import Record, Summary
from ..artifacts.reader import Run
from ..common.text import printable
from . import wording
from .findings import HEADINGS, Shown
from .repeat_command import repeat_command

Test = tuple[str, float, str | None, str, str]  # its name, seconds, outcome, message and body


def render(run: Run, findings: Sequence[Shown]) -> str:
    suites = [_suite("findings", map(_finding, findings), [])] if findings else []
    suites += [_suite(name, _tests(run, each), _facts(run, each)) for name, each in run.summaries.items()]
    root = f"<testsuites name={_quoted(run.manifest.name)}>\n{''.join(suites)}</testsuites>"
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{root}\n'


def _finding(shown: Shown) -> Test:
    title, weight = shown.finding.title, shown.finding.weight
    outcome, message = ("failure", title) if weight == "gate" else ("skipped", HEADINGS[weight])
    return f"{shown.suite}: {title}", 0, outcome, message, "\n".join(shown.lines())


def _facts(run: Run, summary: Summary) -> list[tuple[str, str]]:
    facts = [("status", summary.status), ("system", wording.subject(run.manifest))]
    if wording.status(summary) != summary.status and (share := wording.headline(summary)):
        facts.append(("score", "{} of {}, with no gate".format(*share)))
    return facts + [("notice", notice) for notice in wording.notices(run.manifest)]


def _quoted(value: object) -> str:
    return quoteattr(printable(str(value)))


def _suite(suite: str, tests: Iterable[Test], facts: Sequence[tuple[str, str]]) -> str:
    lines, counts = [], dict.fromkeys(("failure", "error", "skipped"), 0)
    for name, seconds, outcome, message, body in tests:
        inner = escape(printable(body))
        if outcome:
            counts[outcome] += 1
            inner = f"<{outcome} message={_quoted(message)}>{inner}</{outcome}>"
        elif inner:
            inner = f"<system-out>{inner}</system-out>"
        attributes = f'classname={_quoted(suite)} name={_quoted(name)} time="{seconds:.3f}"'
        lines.append(f"<testcase {attributes}>{inner}</testcase>\n")
    properties = "".join(f'<property name="{name}" value={_quoted(value)}/>' for name, value in facts)
    return (
        f'<testsuite name={_quoted(suite)} tests="{len(lines)}" failures="{counts["failure"]}" '
        f'errors="{counts["error"]}" skipped="{counts["skipped"]}">\n'
        f"<properties>{properties}</properties>\n{''.join(lines)}</testsuite>\n"
    )


def _tests(run: Run, summary: Summary) -> Iterator[Test]:
    if summary.error and "ERROR" not in summary.counts:
        yield "start", 0, "error", summary.error.partition("\n")[0], summary.error
    for name, right in summary.fixtures.items():
        remarks = "" if right else "\n".join(summary.notes)
        yield f"fixture: {name}", 0, None if right else "error", "The fixture gave the wrong answer.", remarks
    for gate in summary.gates:
        yield (
            f"gate: {gate.name}",
            0,
            {True: None, False: "failure", None: "skipped"}[gate.held],
            gate.detail,
            "",
        )
    gated = [pattern for gate in summary.gates for pattern in gate.checks]
    for record in run.records(summary.suite):
        lines = [f"{each.check}: expected {each.expected}; saw {each.seen}" for each in record.evidence]
        lines += [record.reason] if record.reason else []
        lines += [repeat_command(run.manifest, summary.suite, record.case_id, summary)] if record.failed else []
        outcome, message = _outcome(record, gated)
        yield record.case_id, (record.elapsed_ms or 0) / 1000, outcome, message, "\n".join(lines)


def _outcome(record: Record, gated: list[str]) -> tuple[str | None, str]:
    if record.label in ("ERROR", "UNPROVEN"):
        return "error", record.label
    if any(fnmatchcase(str(check), pattern) for check in record.failures for pattern in gated):
        return "failure", record.label
    if record.failed:
        return "skipped", f"{record.label}, reported but not gated"
    if record.missed or not record.judged:
        return "skipped", record.label
    return None, ""
