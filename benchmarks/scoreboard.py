"""`python -m benchmarks.scoreboard RESULTS` brings docs/results/scoreboard.md up to date with the runs there.

Running every system takes hours, so the page keeps each cell for which there is no new run.
"""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from omh_lib.artifacts.locations import all_runs
from omh_lib.artifacts.reader import Run, Unfinished, open_run
from omh_lib.common.text import code
from omh_lib.reports import markdown, wording
from omh_lib.run import registry
from omh_tools.browse.scoreboard import Result, Row, scoreboard

_PAGE = Path(__file__).parents[1] / "docs/results/scoreboard.md"
_OPENING = """# Scoreboard

Every system by every suite. [Systems](../reference/systems.md) says how each is driven.
[Defects](defects.md) explains the findings, and [Suites](../reference/suites.md) the
checks. The page is generated from run folders, and keeps each cell for which there is no new run:

```sh
omh run --system NAME --suites smoke,core,deep,recall --jobs 1 --results board    # whole, or in parts
python -m benchmarks.scoreboard board
```

A cell gives the status and the clean cases of those that ran, and an empty one was not run. A suite can pass with a
failed case that no gate covers. A suite with no gate, such as `s4` or `recall`, has only a score. N/A means that no
gate could be tested, which is no failure, and a score beside it is only reported. Systems run different cases, so
compare statuses, not counts. A system's section has the promises that it broke, the reasons for N/A, and its settings.

The systems that search by meaning all have the same embedder, all-MiniLM-L6-v2, so those that rank by it alone score
alike on [`recall`](scores.md#recall). What a deletion leaves in a SQLite file depends on the build: with
`secure_delete` off, the deleted row stays in the file's free space too. The reference server is a stand-in, and turns
that on for itself.
[What has run for real](real-runs.md) covers OmniMem and attention-router."""
_NOT_RUN = ""
_VERSIONS = "A suite's new version empties its column. Versions, where recorded: "


@dataclass
class Listed:
    """One system's row and section, in Markdown."""

    cells: dict[str, str] = field(default_factory=dict)  # by suite
    remarks: dict[str, list[str]] = field(default_factory=dict)  # by suite
    settings: list[str] = field(default_factory=list)


def read(text: str) -> dict[str, Listed]:
    """The systems on a page that `write` made."""
    header, _, *rows = [line[2:-2].split(" | ") for line in text.splitlines() if line.startswith("|")] or [[], []]
    found = {
        row[0]: Listed({suite: cell for suite, cell in zip(header[1:], row[1:], strict=True) if cell}) for row in rows
    }
    for section in text.split("\n## ")[1:]:
        name, *lines = section.splitlines()
        for line in (each.removeprefix("- ") for each in lines if each.startswith("- ")):
            if about := re.fullmatch(r"\*\*(.+?):\*\* (.*)", line):
                for suite in about[1].split(", "):
                    found[name].remarks.setdefault(suite, []).append(about[2])
            else:
                found[name].settings.append(line)
    return found


def _versions(text: str) -> dict[str, int]:
    line = text.partition(_VERSIONS)[2].partition("\n")[0]
    return {suite: int(version) for suite, version in re.findall(r"`(.+?)` (\d+)", line)}


def write(systems: Mapping[str, Listed], versions: Mapping[str, int]) -> str:
    order = {
        suite: place
        for place, suite in enumerate(dict.fromkeys([*registry.expand("smoke,core,deep"), *registry.suite_names()]))
    }
    suites = sorted({suite for each in systems.values() for suite in each.cells}, key=lambda each: order.get(each, 99))
    names = sorted(systems, key=str.casefold)
    rows = [
        ["System", *suites],
        *([name, *(systems[name].cells.get(each, _NOT_RUN) for each in suites)] for name in names),
    ]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    parts = [_OPENING, "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])]
    if known := [f"`{suite}` {versions[suite]}" for suite in suites if suite in versions]:
        parts.append(f"{_VERSIONS}{', '.join(known)}.")
    for name in names:
        about: dict[str, list[str]] = {}
        for suite in suites:
            for remark in systems[name].remarks.get(suite, ()):
                about.setdefault(remark, []).append(suite)
        remarks = [
            f"**{', '.join(about[each])}:** {each}" for each in sorted(about, key=lambda each: not each.startswith("“"))
        ]
        parts += [f"## {name}", "\n".join(f"- {line}" for line in (*remarks, *systems[name].settings))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _name(row: Row, cells: Mapping[str, Result]) -> str:
    names = {wording.subject(result.run.manifest) for result in cells.values()}
    if len(names) > 1:
        raise SystemExit(f"One row would mix {' and '.join(sorted(names))}. Keep one version of each in the folder.")
    return markdown.text(", ".join(filter(None, [names.pop(), row.settings])))


def _version(result: Result) -> int:
    return result.run.manifest.suite_versions.get(result.summary.suite, 1)


def _cell(result: Result) -> str:
    share, status = "{}/{}".format(*result.share) if result.share else "", wording.status(result.summary)
    return share if status == wording.SCORED else f"{status} {share}".strip()


def _remarks(result: Result) -> Iterator[str]:
    summary = result.summary
    for gate in (each for each in summary.gates if each.held is False):
        yield f"“{gate.name}” is {gate.detail}. The promise: {gate.source or 'not recorded'}."
    if summary.status == "N/A":
        yield summary.not_applicable or "No gate was tested."
    runtime = result.run.manifest.subject.details.get("runtime", {})
    if summary.suite == "residue" and result.size and "sqlite" in runtime:
        yield f"On SQLite {runtime['sqlite']}, with secure_delete {('off', 'on', 'fast')[runtime['secure_delete']]}."


def _settings(run: Run) -> Iterator[str]:
    details = run.manifest.subject.details
    yield from map(markdown.note, run.manifest.notes)
    if packages := details.get("packages"):
        yield "With " + markdown.text(", ".join(f"{name} {version}" for name, version in packages.items())) + "."
    if off := details.get("switched_off"):
        yield f"Switched off: {markdown.text(', '.join(off))}."
    given = {name: details.get(name) for name in ("settings", "environment", "arguments")}
    yield from (f"{name.capitalize()}: {code(json.dumps(values))}" for name, values in given.items() if values)


def _finished(results: Path) -> Iterator[Run]:
    for folder in all_runs(results):
        try:
            yield open_run(folder)
        except Unfinished:
            print(f"Left out, since it is still going or was cut off: {folder}", file=sys.stderr)


def page(results: Path, old: str = "") -> str:
    systems, versions = read(old), _versions(old)
    rows = scoreboard(_finished(results), "latest").rows
    ran = {(suite, _version(each)) for cells in rows.values() for suite, each in cells.items()}
    for suite, version in sorted(ran, reverse=True):  # the newest first, so that an older one beside it is refused
        if version < versions.get(suite, version):
            raise SystemExit(f"A run has version {version} of {suite}, not {versions[suite]}. Make that run again.")
        if version > versions.get(suite, version):
            for listed in systems.values():
                listed.cells.pop(suite, None)
                listed.remarks.pop(suite, None)
        versions[suite] = version
    for row, cells in rows.items():
        name = _name(row, cells)
        # Another version's cells say nothing about this one.
        system, settings = (re.escape(markdown.text(each)) for each in (row.system, row.settings))
        earlier = re.compile(rf"{system}( [^\s,]+)?" + (f", {settings}" if settings else ""))
        systems = {other: each for other, each in systems.items() if other == name or not earlier.fullmatch(other)}
        listed = systems.setdefault(name, Listed())
        listed.cells |= {suite: _cell(result) for suite, result in cells.items()}
        listed.remarks |= {suite: [*map(markdown.text, _remarks(result))] for suite, result in cells.items()}
        listed.settings = [
            *_settings(max((each.run for each in cells.values()), key=lambda run: run.manifest.started_at))
        ]
    return write(systems, versions)


if __name__ == "__main__":
    if len(sys.argv) != 2 or not all_runs(Path(sys.argv[1])):
        raise SystemExit("Name one folder of runs, as `omh run --results` writes them. The page is unchanged.")
    from .scoreboard_picture import picture

    _PAGE.write_text(text := page(Path(sys.argv[1]), _PAGE.read_text()))
    _PAGE.with_suffix(".svg").write_text(picture({name: each.cells for name, each in read(text).items()}))
