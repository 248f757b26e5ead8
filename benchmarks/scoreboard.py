"""`python -m benchmarks.scoreboard RESULTS [PAGE]` writes docs/scoreboard.md, or PAGE, from the run folders there."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from omh_lib.artifacts.locations import all_runs
from omh_lib.artifacts.models import Summary
from omh_lib.artifacts.reader import Run, Unfinished, open_run
from omh_lib.common.text import code
from omh_lib.reports import markdown, wording
from omh_tools.browse.scoreboard import Result, scoreboard

_PAGE = Path(__file__).parents[1] / "docs" / "scoreboard.md"
_OPENING = """# Scoreboard

Systems by suites, on [one page](scoreboard.md) and [a second](scoreboard-2.md). [Systems](systems.md) and
[Mapped systems](mapped-systems.md) explain the findings, and [Suites](suites.md) the checks. Each page is generated
from run folders, with the latest run for each cell:

```sh
omh run --system NAME --suites smoke,core,deep,recall --jobs 1 --results board    # for each system, whole or in parts
python -m benchmarks.scoreboard board PAGE
```

A cell gives the status and the clean cases of those that ran. A suite can pass with a failed case that no gate covers.
A suite with no gate, such as `s4` or `recall`, has only a score. N/A means that no gate could be tested, which is no
failure: its number leads to [the reason](#why-not-applicable), and a score beside it is only reported. Each FAILED has
[the promise that it breaks](#broken-promises). Systems run different cases, so compare statuses, not counts.

The reference server is a stand-in. [What has run for real](architecture.md#what-has-run-for-real) covers OmniMem and
attention-router."""
_RESIDUE = """What a deletion leaves in a SQLite file depends on the SQLite build: with `secure_delete` off, the
deleted row stays in the file's free space too. The `residue` row holds for these builds. The reference server turns
`secure_delete` on for itself."""

Cells = Mapping[str, Result]  # one system's, by suite


def _name(cells: Cells) -> str:
    names = {wording.subject(result.run.manifest) for result in cells.values()}
    if len(names) > 1:
        raise SystemExit(f"One column would mix {' and '.join(sorted(names))}. Keep one version of each in the folder.")
    return names.pop()


def _cell(result: Result | None, reasons: Sequence[str]) -> str:
    if result is None:
        return "not run"
    summary, status = result.summary, wording.status(result.summary)
    share = "{}/{}".format(*result.share) if result.share else ""
    if status == "N/A":
        return f"N/A ({reasons.index(_reason(summary)) + 1}) {share}".strip()
    return share if status == wording.SCORED else f"{status} {share}".strip()


def _reason(summary: Summary) -> str:
    return summary.not_applicable or "No gate was tested."


def _broken(cells: Cells) -> Iterator[list[str]]:
    for suite, result in cells.items():
        for gate in result.summary.gates:
            if gate.held is False:
                yield [_name(cells), suite, f"“{gate.name}” is {gate.detail}", gate.source or "not recorded"]


def _sqlite(cells: Cells) -> Iterator[list[str]]:
    if (result := cells.get("residue")) and result.size:
        runtime = result.run.manifest.subject.details.get("runtime", {})
        if "sqlite" in runtime:
            yield [_name(cells), runtime["sqlite"], ("off", "on", "fast")[runtime["secure_delete"]]]


def _settings(cells: Cells) -> Iterator[str]:
    manifest = next(iter(cells.values())).run.manifest
    details = manifest.subject.details
    yield f"### {markdown.text(_name(cells))}"
    facts = [markdown.note(note) for note in manifest.notes]
    if packages := details.get("packages"):
        facts.append(
            "With " + markdown.text(", ".join(f"{name} {version}" for name, version in packages.items())) + "."
        )
    if off := details.get("switched_off"):
        facts.append(f"Switched off: {markdown.text(', '.join(off))}.")
    given = {name: details.get(name) for name in ("settings", "environment", "arguments")}
    facts += [f"{name.capitalize()}: {code(json.dumps(values))}" for name, values in given.items() if values]
    yield "\n".join(f"- {fact}" for fact in facts) or "Default settings."


def _finished(results: Path) -> Iterator[Run]:
    for folder in all_runs(results):
        try:
            yield open_run(folder)
        except Unfinished:
            print(f"Left out, since it is still going or was cut off: {folder}", file=sys.stderr)


def page(results: Path) -> str:
    board = scoreboard(_finished(results), "latest")
    systems = list(board.rows.values())
    summaries = [cells[suite].summary for suite in board.suites for cells in systems if suite in cells]
    reasons = list(dict.fromkeys(_reason(summary) for summary in summaries if summary.status == "N/A"))
    rows = [
        [f"{suite} {title}" if title and title.lower() != suite else suite]
        + [_cell(cells.get(suite), reasons) for cells in systems]
        for suite, title in board.suites.items()
    ]
    return "\n\n".join(
        [
            _OPENING,
            markdown.table(["Suite", *map(_name, systems)], rows),
            "## Broken promises",
            markdown.table(["System", "Suite", "Gate", "Promise"], [row for each in systems for row in _broken(each)]),
            "## Why not applicable",
            "\n".join(f"{number}. {markdown.text(reason)}" for number, reason in enumerate(reasons, start=1)),
            "## Residue and the SQLite build",
            _RESIDUE,
            markdown.table(["System", "SQLite", "secure_delete"], [row for each in systems for row in _sqlite(each)]),
            "## Settings",
            *(part for cells in systems for part in _settings(cells)),
        ]
    )


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3) or not all_runs(Path(sys.argv[1])):
        raise SystemExit("Name one folder of runs, as `omh run --results` writes them. The page is unchanged.")
    Path(sys.argv[2] if sys.argv[2:] else _PAGE).write_text(page(Path(sys.argv[1])) + "\n")
