"""Which runs to compare when the user doesn't say."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from packaging.version import Version

from ...artifacts.locations import all_runs
from ...artifacts.models import moment
from ...artifacts.reader import Run, Unfinished, open_run
from ...common import versions
from ...errors import UsageError
from ...run import settings
from .. import wording

log = logging.getLogger("omh")


def _finished(folders: Iterable[Path], level: int = logging.WARNING) -> Iterator[Run]:
    for folder in folders:
        try:
            yield open_run(folder.resolve())
        except Unfinished:
            continue
        except UsageError as error:
            log.log(level, "Passing over a run. %s", error)


def newest(results: Path) -> Run | None:
    """The finished run that began last. Of runs that began in the same second, the one that ended last."""
    return max(_finished(all_runs(results)), key=_age, default=None)


def _age(run: Run) -> tuple[object, ...]:
    return moment(run.manifest.started_at), (run.folder / "manifest.json").stat().st_mtime_ns


def _version(run: Run) -> Version | None:
    return versions.order(run.manifest.subject.version or "")


def _conditions(run: Run) -> tuple[object, ...]:
    manifest, subject = run.manifest, run.manifest.subject
    return subject.name, bool(subject.stand_in), wording.model_kind(manifest), settings.recorded_in(manifest)


def auto_baseline(candidate: Run, results: Path, *, quiet: bool = False) -> Run | None:
    level = logging.DEBUG if quiet else logging.WARNING
    return release_before(candidate, _finished(all_runs(results), level), partial(_whole, level=level))


def release_before(candidate: Run, runs: Iterable[Run], whole: Callable[[Run], bool] = bool) -> Run | None:
    """The highest earlier release that was tested soundly under the same conditions.

    A source usually keeps the number of the release that it grew from, so that release counts as earlier.
    """
    if (ceiling := _version(candidate)) is None:
        return None

    def preference(run: Run) -> tuple[object, ...]:
        shared = len(run.summaries.keys() & candidate.summaries.keys())
        return shared > 0, _version(run), shared, _age(run)

    fit = [
        run
        for run in runs
        if (version := _version(run)) is not None
        and (version <= ceiling if wording.from_source(candidate.manifest) else version < ceiling)
        and not wording.from_source(run.manifest)
        and _conditions(run) == _conditions(candidate)
        and not (run.verdict.status == "ERROR" or run.manifest.partial or run.manifest.faults)
    ]
    return next(filter(whole, sorted(fit, key=preference, reverse=True)), None)


def _whole(run: Run, level: int) -> bool:
    try:
        run.require_records()
    except UsageError as error:
        log.log(level, "Passing over a run. %s", error)
        return False
    return True
