"""report.md: the findings, and then the original harness's sections with the evidence for failed cases."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ..artifacts.models import Call, Summary
from ..artifacts.reader import Run
from ..common.text import first_few, printable
from . import terms, wording
from .examples import Example, examples, stops
from .findings import HEADINGS, Shown, file_lines, pieces
from .tables import tables

# An underscore inside a word is no markup, so names such as recall_index stay readable.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]")
_CODE_SPAN = re.compile(r"(?<!`)((`+)(?!`).+?(?<!`)\2)(?!`)")
_MOST_IDS = 200
_EMPTY = "–"


def text(value: object) -> str:
    """Whatever a server or a user wrote, as inert text on one line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(str(value)).split()))


def note(value: str) -> str:
    """A suite's remark: its code spans are kept, and the rest is text."""
    parts = _CODE_SPAN.split(printable(value))
    del parts[2::3]  # each span's fence
    return "".join(part if index % 2 else _spaced_text(part) for index, part in enumerate(parts))


def _spaced_text(part: str) -> str:
    return (" " if part.startswith(" ") else "") + text(part) + (" " if part.endswith(" ") else "")


def block(content: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
    return f"{fence}{language}\n{printable(content)}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [[text(cell) or _EMPTY for cell in row] for row in [header, *rows]]
    head, *body = [f"| {' | '.join(line)} |" for line in lines]
    return "\n".join([head, "|---" * len(header) + "|", *body])


def render(run: Run, findings: Sequence[Shown], *, detailed: bool, max_examples: int) -> str:
    verdict = f"**{text(wording.subject(run.manifest))}: {text(wording.result(run))}**"
    sections = [f"# omh run: {text(run.manifest.name)}", verdict, *opening(run, findings)]
    sections += [*_facts(run), _suite_table(run), "## Gates", _gate_table(run)]
    for suite in sorted(run.summaries):
        if body := list(_suite_section(run, run.summaries[suite], detailed, max_examples)):
            title = run.summaries[suite].title
            sections += [f"## {text(suite)}" + (f": {text(title)}" if title else ""), *body]
    return "\n\n".join(sections) + "\n"


def opening(run: Run, findings: Sequence[Shown]) -> Iterator[str]:
    """The verdict, and then the findings: in full if they break a gate, or else in a line each."""
    yield text(wording.outcome(run))
    yield from (f"> {note(notice)}" for notice in wording.notices(run.manifest))
    yield from map(note, wording.doubts(run))
    for weight, heading in HEADINGS.items():
        if alike := [each for each in findings if each.finding.weight == weight]:
            yield f"## {heading}"
            if weight == "gate":
                yield from (part for each in alike for part in _finding(each))
            else:
                yield "\n".join(f"- {text(each.line)}" for each in alike)


def _finding(shown: Shown) -> Iterator[str]:
    finding = shown.finding

    def marked(line: str) -> str:
        parts = map(_spaced_text, pieces(line, finding.text))
        return "".join(f"<b>{part}</b>" if index % 2 else part for index, part in enumerate(parts))

    yield f"### {text(finding.title)}"
    yield f"{text(shown.extent)}. {text(shown.novelty)}."
    steps = [f"{marked(did)}{f' → {text(came)}' if came else ''}" for did, came in finding.steps]
    if finding.decided and steps:
        steps[-1] = f"{text(finding.steps[-1][0])} → **wrong:** {marked(finding.steps[-1][1])}"
    lines = [f"- **{heading}:** {text(remark)}" for heading, remark in shown.remarks()]
    lines += [f"- {text(line)}" for line in file_lines(finding, Path("files", shown.suite))]
    yield from filter(None, ["\n".join(f"{n}. {step}" for n, step in enumerate(steps, 1)), "\n".join(lines)])
    script = shown.script_command() and f"# For a script without omh:\n{shown.script_command()}"
    if commands := "\n".join(filter(None, [shown.command, script])):
        yield block(commands, "sh")


def _facts(run: Run) -> Iterator[str]:
    manifest = run.manifest
    yield "## The run"
    facts = {
        "Result": wording.result(run),
        "System": f"{wording.subject(manifest)} ({manifest.subject.source or 'not installed'})",
        "Started": manifest.started_at,
        "Finished": manifest.finished_at,
        "Suites": ", ".join(manifest.suites),
        "Config": wording.config(manifest),
        "Enrichment": wording.enrichment(manifest),
        **({"Spent": spent} if (spent := wording.spending(run)) else {}),
        "Timing": wording.timing(manifest),
    }
    yield "\n".join(f"- **{name}:** {text(value)}" for name, value in facts.items())
    if manifest.error:
        yield block(manifest.error)
    yield text(wording.sampling(run))


def _suite_table(run: Run) -> str:
    return table(
        ["Suite", "Status", "Passed", "Failed", "Other", "Fixtures", "Settle p50 ms"],
        [
            [
                suite,
                wording.status(summary) + _score(summary),
                summary.counts.get("PASS", 0),
                wording.failed_count(summary),
                wording.other_labels(summary),
                wording.fixtures(summary),
                f"{summary.settle_ms['p50']:.0f}" if "p50" in summary.settle_ms else "",
            ]
            for suite, summary in sorted(run.summaries.items())
        ],
    )


def _score(summary: Summary) -> str:
    share = wording.headline(summary) if wording.status(summary) in (wording.SCORED, "N/A") else None
    return " ({} of {})".format(*share) if share else ""


def _gate_table(run: Run) -> str:
    rows = [
        [gate.suite, gate.name, wording.held(gate.held), gate.detail, gate.source or ""] for gate in run.verdict.gates
    ]
    return table(["Suite", "Gate", "Held", "Detail", "Source"], rows) if rows else "These suites have no gates."


def _suite_section(run: Run, summary: Summary, detailed: bool, max_examples: int) -> Iterator[str]:
    meanings = terms.labels(summary).items()
    bullets = [f"{text(label)}: {text(meaning)}." for label, meaning in meanings if meaning and label != "PASS"]
    bullets += [note(remark) for remark in wording.remarks(summary)]
    if summary.failing_ids:
        bullets.append(f"Failing cases: {text(first_few(summary.failing_ids, _MOST_IDS))}")
    if bullets:
        yield "\n".join(f"- {bullet}" for bullet in bullets)
    if summary.error and summary.error != run.manifest.error:
        yield block(summary.error)
    for stop in stops(run, summary):
        yield f"### The calls of the {text(stop.case_id)}"
        yield _calls(stop.calls, 400)
    for each in tables(run, summary):
        if not each.marked:
            yield from filter(None, [text(each.caption), table(each.header, each.rows)])
    for example in examples(run, summary.suite, max_examples):
        yield from _example(example, terms.explained(summary, [example.record.category or ""]))
    if detailed and run.has_records(summary.suite):
        yield "### Every case"
        cases = ([each.case_id, each.label, each.elapsed_ms or ""] for each in run.records(summary.suite))
        yield table(["Case", "Label", "ms"], cases)


def _example(example: Example, category: Mapping[str, str]) -> Iterator[str]:
    record, sampled = example.record, "question" in example.record.fields
    yield f"### {text(record.label)}: {text(record.case_id)}"
    yield from (f"{text(name)}: {text(meaning)}." for name, meaning in category.items())
    yield from [f"**Question:** {text(record.fields['question'])}"] if sampled else []
    if example.hits is not None:
        hits = [f"{n}. {text(hit)}{' (wanted)' if wanted else ''}" for n, (hit, wanted) in enumerate(example.hits, 1)]
        wanted = [f"- {text(each)} ({f'hit {text(rank)}' if rank else 'not found'})" for each, rank in example.wanted]
        yield from ("**The search gave:**", "\n".join(hits) or "Nothing.", "**Wanted:**", "\n".join(wanted))
    for name, value in example.details.items() if sampled else ():
        yield f"**{text(name)}:**\n\n{block(value)}" if "\n" in value else f"**{text(name)}:** {text(value)}"
    if record.evidence:
        yield table(
            ["Check", "Expected", "Seen"],
            [[each.check, each.expected, each.seen] for each in record.evidence],
        )
        yield from dict.fromkeys(f"A known gap: {note(each.excuse)}" for each in record.evidence if each.excuse)
    elif not (record.reason or sampled):
        yield block(json.dumps(record.fields, ensure_ascii=False), "json")
    if record.reason:
        yield block(record.reason)
    yield block(example.command, "sh")
    if example.calls:
        yield _calls(example.calls, None if sampled else 400)


def _calls(calls: Sequence[Call], longest: int | None) -> str:
    lines = "\n".join(f"> {call.request}\n< {call.reply[:longest]}" for call in calls)
    return f"<details><summary>{len(calls)} calls</summary>\n\n{block(lines)}\n\n</details>"
