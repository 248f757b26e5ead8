"""`omh cache`."""

import fcntl
import os
import shutil
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from omh_lib.cli.console import say, table
from omh_lib.common.places import data_folder, vendor_folder
from omh_lib.common.text import plural
from omh_lib.errors import RunError, UsageError, suggestion
from omh_lib.instances.install.cache import LOCK, USED
from omh_lib.instances.install.model import model_cache

_KINDS = ("systems", "sources", "releases", "benchmarks", "embeddings", "stores")
_DAY = 86_400


@dataclass(frozen=True)
class Entry:
    name: str
    path: Path

    def beside(self, suffix: str) -> Path:
        return self.path.with_name(self.path.name + suffix)

    @property
    def idle_days(self) -> float:
        marks = [each for each in (self.path, self.beside(USED)) if each.exists()]
        return (time.time() - max(each.stat().st_mtime for each in marks)) / _DAY


def cache(arguments: Namespace) -> int:
    entries = {each.name: each for each in _entries()}
    for name in arguments.remove or ():
        if name not in entries:
            raise UsageError(f"The cache has no {name!r}.{suggestion(name, entries)} `omh cache` lists the names.")
    if arguments.remove or arguments.unused is not None:
        unused = [name for name, each in entries.items() if each.idle_days >= _days(arguments.unused)]
        chosen = [entries[name] for name in dict.fromkeys([*(arguments.remove or ()), *unused])]
        say(f"Removed {sum(map(_remove, chosen))} of {plural(len(entries), 'item')}.")
        return 0
    rows = [[name, _megabytes(each.path), _ago(each.idle_days)] for name, each in entries.items()]
    if rows:
        table(["Name", "Size", "Last used"], rows)
    say(f"{plural(len(rows), 'item')}, {_megabytes(*(each.path for each in entries.values()))}, in {data_folder()}.")
    say(f"Models take {_megabytes(model_cache())} in {model_cache()}. Other programs may share those, so they stay.")
    say("`omh cache --unused 30` removes what no run has used for 30 days. It is fetched again when it is needed.")
    return 0


def _days(unused: int | None) -> float:
    return float("inf") if unused is None else unused


def _entries() -> Iterator[Entry]:
    for kind in _KINDS:
        yield from _marked(data_folder() / kind, kind)
    yield from _marked(vendor_folder(), "vendor")


def _marked(folder: Path, name: str, *, deeper: bool = True) -> Iterator[Entry]:
    """What omh made has one of its marks beside it. Nothing else is listed, and no link is followed."""
    for path in sorted(folder.iterdir()) if folder.is_dir() and not folder.is_symlink() else ():
        entry = Entry(f"{name}/{path.name}", path)
        # omh's marks are empty, unlike a Gemfile.lock.
        if any(mark.is_file() and not mark.stat().st_size for mark in map(entry.beside, (USED, LOCK))):
            yield from [] if path.is_symlink() else [entry]
        elif deeper:
            yield from _marked(path, entry.name, deeper=False)


def _remove(entry: Entry) -> bool:
    try:
        with ExitStack() as held:
            for suffix in (USED, LOCK):
                fcntl.flock(held.enter_context(entry.beside(suffix).open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Renamed first, so that a removal which is cut off leaves nothing that looks whole.
            doomed = entry.beside(f".{os.getpid()}.removed")
            (mark := doomed.with_name(doomed.name + USED)).touch()
            entry.path.rename(doomed)
            shutil.rmtree(doomed) if doomed.is_dir() else doomed.unlink()
            mark.unlink()
            for suffix in ("-wal", "-shm"):
                entry.beside(suffix).unlink(missing_ok=True)
    except BlockingIOError:
        say(f"Kept {entry.name}, which a running omh uses.")
        return False
    except OSError as error:
        raise RunError(f"Can't remove {entry.path}: {error.strerror}. Check its permissions.") from None
    say(f"Removed {entry.name}.")
    return True


def _megabytes(*paths: Path) -> str:
    """A file that several environments link to counts once."""
    sizes = {}
    for path in paths:
        below = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)  # noqa: PTH118
        for file in (str(path), *below):
            with suppress(OSError):
                found = os.lstat(file)
                sizes[found.st_dev, found.st_ino] = found.st_size
    return f"{sum(sizes.values()) / 2**20:,.0f} MB"


def _ago(days: float) -> str:
    return "today" if days < 1 else f"{plural(int(days), 'day')} ago"
