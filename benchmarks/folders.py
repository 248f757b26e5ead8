"""`report`, `compare`, `validate` and the site's export on 100,000 records, against the same on 10,000."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from omh_lib.artifacts import totals
from omh_lib.artifacts.models import Call, CaseCalls, Evidence, Record
from omh_lib.artifacts.writer import RunWriter
from omh_lib.run import manifests
from omh_lib.run.plan import plan
from omh_lib.run.records import summarise
from omh_lib.run.spec import RunSpec

from .measuring import OMH, Cost, Figure, cost_of

_FAILING_EVERY = 20


def _record(number: int, failing: bool) -> Record:
    seen = f"The memory of case {number}, which another one displaced."
    return Record(
        case_id=f"case:{number}",
        category=f"kind-{number % 6}",
        label="FAIL" if failing else "PASS",
        elapsed_ms=10 + number % 50 / 10,
        checks={"top-hit": "failed" if failing else "held"},
        failures=["top-hit"] if failing else [],
        evidence=[Evidence(check="top-hit", expected="the top hit", seen=seen)] if failing else [],
    )


def write_run(results: Path, name: str, size: int, offset: int) -> Path:
    """A smoke run with `size` cases. Two offsets give runs in which other cases fail."""
    prepared = plan(RunSpec(system="in-memory", name=name, suites=["smoke"]))
    records = [_record(number, number % _FAILING_EVERY == offset) for number in range(size)]
    with RunWriter.create(results, manifest := manifests.install(prepared)) as writer:
        for record in records:
            call = Call(request=f'recall {{"query": "{record.case_id}"}}', reply="[]" + " " * 200, ms=5.0)
            writer.add_case("smoke", record, CaseCalls(case_id=record.case_id, calls=[call]))
        fixtures = {"positive": True, "negative": True}
        summary = summarise(prepared.suites[0], None, records, fixtures=fixtures, extra={}, notes=[], error=None)
        summary.planned = size
        writer.write_summary(summary)
        writer.write_verdict(totals.verdict([summary]))
        manifest.finished_at = manifest.started_at
        writer.write_manifest(manifest)
        return writer.folder


def measure(folder: Path) -> Iterator[Figure]:
    # In a child, since a process passes the memory that it holds on to the peak of each one that it starts.
    with ProcessPoolExecutor(2) as pool:
        runs = {n: [pool.submit(write_run, folder, f"{n}-{at}", n, at) for at in (0, 1)] for n in (10_000, 100_000)}
    for command, count, options in (("report", 1, ()), ("compare", 2, ("--no-pdf",)), ("validate", 1, ())):
        small, large = (
            cost_of(OMH, command, *(run.result() for run in pair[:count]), *options) for pair in runs.values()
        )
        yield _growth(command, small, large, "300 MB", large.peak_mb < 300)
    small, large = (
        cost_of(OMH, "browse", pair[0].result(), "--export", folder / f"site-{n}") for n, pair in runs.items()
    )
    megabytes = sum(path.stat().st_blocks for path in (folder / "site-100000").rglob("*")) * 512 / 2**20
    yield _growth(
        "browse --export", small, large, "86 MB on disk", megabytes <= 86, f", and {megabytes:.0f} MB on disk"
    )


def _growth(command: str, small: Cost, large: Cost, limit: str, fits: bool, more: str = "") -> Figure:
    ratio = large.seconds / small.seconds
    found = f"{ratio:.1f}x ({large.seconds:.1f} s against {small.seconds:.1f} s), {large.peak_mb:.0f} MB{more}"
    return Figure(f"{command}, 100,000 records against 10,000", found, f"at most 11x, {limit}", ratio <= 11 and fits)
