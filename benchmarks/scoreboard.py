"""`python -m benchmarks.scoreboard RESULTS` writes docs/scoreboard.md from the run folders there."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from omh_lib.artifacts.locating import all_runs
from omh_lib.artifacts.reading import open_run
from omh_lib.reports import markdown, wording
from omh_lib.reports.scoreboard import Result, scoreboard

_PAGE = Path(__file__).parents[1] / "docs" / "scoreboard.md"
_OPENING = """# Scoreboard

Every system by every suite. [Systems](systems.md) explains the findings, and [Suites](suites.md) the checks.
This page is generated from run folders, with the latest run for each cell:

```sh
omh run --system NAME --suites smoke,core,deep,recall --jobs 1 --results board    # for each system
python -m benchmarks.scoreboard board
```

A cell gives the status and the clean cases of those that ran. A suite can pass with a failed case that no gate covers,
and `s4` and `recall` have no gate at all. N/A means that the system doesn't claim what the suite's gates need, which is
no failure; a count beside it is only reported. Systems run different cases, so compare statuses, not counts.

The reference server is a stand-in. OmniMem and attention-router have
[not been run](architecture.md#what-has-run-for-real), and `routing` is N/A for every system here."""


def _cell(result: Result | None) -> str:
    if result is None:
        return "not run"
    summary = result.summary
    if summary.status == "N/A" and result.size:
        return f"N/A ({result.size - wording.failed_count(summary)}/{result.size})"
    share = "{}/{}".format(*result.share) if result.share else ""
    return share if summary.status == "PASSED" and not summary.gates else f"{summary.status} {share}"


def _settings(cells: Mapping[str, Result]) -> Iterator[str]:
    manifest = next(iter(cells.values())).run.manifest
    details = manifest.subject.details
    yield f"### {markdown.text(wording.subject(manifest))}"
    facts = [markdown.note(note) for note in manifest.notes]
    if packages := details.get("packages"):
        facts.append(
            "With " + markdown.text(", ".join(f"{name} {version}" for name, version in packages.items())) + "."
        )
    if off := details.get("switched_off"):
        facts.append(f"Switched off: {markdown.text(', '.join(off))}.")
    for suite, result in cells.items():
        broken = [gate for gate in result.summary.gates if gate.held is False]
        facts += [markdown.text(f"{suite}: “{gate.name}” is {gate.detail}.") for gate in broken]
    yield "\n".join(f"- {fact}" for fact in facts) or "Default settings."


def page(results: Path) -> str:
    board = scoreboard(map(open_run, all_runs(results)), "latest")
    names = [wording.subject(next(iter(cells.values())).run.manifest) for cells in board.rows.values()]
    rows = [
        [f"{suite} {title}" if title and title.lower() != suite else suite]
        + [_cell(cells.get(suite)) for cells in board.rows.values()]
        for suite, title in board.suites.items()
    ]
    settings = [part for cells in board.rows.values() for part in _settings(cells)]
    return "\n\n".join([_OPENING, markdown.table(["Suite", *names], rows), "## Settings and broken gates", *settings])


if __name__ == "__main__":
    if len(sys.argv) != 2 or not all_runs(Path(sys.argv[1])):
        raise SystemExit("Name one folder of runs, as `omh run --results` writes them. The page is unchanged.")
    _PAGE.write_text(page(Path(sys.argv[1])) + "\n")
