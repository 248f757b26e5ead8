"""Finds the runs at any depth below a folder, and reads each again only when its files have changed."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from omh_lib.artifacts.locations import PLACE, SNAPSHOTS
from omh_lib.artifacts.reader import Damaged, Run, Unfinished, open_run
from omh_lib.errors import UsageError

EXPORT_MARK = ".omh-site"


@dataclass(frozen=True, eq=False)
class Entry:
    place: str  # below the browsed folder
    run: Run | None = None
    problem: str = ""  # why there is no run
    unfinished: bool = False

    @property
    def refused(self) -> bool:
        return not (self.run or self.unfinished)


class Catalog:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._known: dict[Path, tuple[object, Entry]] = {}

    def entries(self) -> dict[str, Entry]:
        """The runs that the folder holds now, by place."""
        return {entry.place: entry for entry in self._walk(self.root)}

    def without_root(self, error: Exception | str) -> str:
        """The message without the results folder's path, which an exported page shouldn't tell."""
        return str(error).replace(str(self.root), self.root.name) if self.root.name else str(error)

    def may_read_campaign(self, folder: Path) -> bool:
        snapshots = folder.glob(SNAPSHOTS)
        return folder.is_relative_to(self.root) and all(each.is_file() and self._holds(each) for each in snapshots)

    def _walk(self, folder: Path) -> Iterator[Entry]:
        try:
            children = {child.name: child for child in folder.iterdir()}
            if EXPORT_MARK in children:
                return
            surely_a_run = "gates.json" in children or folder.match(PLACE)
            if surely_a_run or "manifest.json" in children:
                yield (entry := self._entry(folder))
                if surely_a_run or entry.unfinished:  # or else the manifest may be another program's, with runs below
                    return
            below = [child for name, child in sorted(children.items()) if not name.startswith(".") and child.is_dir()]
        except OSError as error:
            yield Entry(self.place(folder), problem=f"{self.place(folder)}: {error.strerror}. Check its permissions.")
            return
        for child in below:
            if child.name == "latest" and any(folder.glob(PLACE)):
                continue  # a link to one of those, or the copy that an archive made of it
            if not child.is_symlink():
                yield from self._walk(child)
            elif not self._holds(child):
                yield Entry(self.place(child), problem=self.without_root(_leads_outside(child)))

    def place(self, folder: Path) -> str:
        return folder.name if folder == self.root else folder.relative_to(self.root).as_posix()

    def _entry(self, folder: Path) -> Entry:
        try:
            state = self._state(folder)
        except UsageError as error:
            return Entry(self.place(folder), problem=self.without_root(error))
        if folder not in self._known or self._known[folder][0] != state:
            self._known[folder] = state, self._read(folder)
        return self._known[folder][1]

    def _state(self, folder: Path) -> object:
        """The state of every file that the site may read. It refuses those that it must not."""
        if (calls := folder / "calls").is_symlink() and not self._holds(calls):
            raise _leads_outside(calls)
        state = {}
        for path in [*folder.glob("*.json*"), *calls.glob("*.jsonl")]:
            if path.name.startswith("."):
                continue
            if path.is_symlink() and not self._holds(path):
                raise _leads_outside(path)
            if not path.is_file():  # reading a pipe would never end
                raise Damaged(path, "it is not a regular file")
            found = path.stat()
            state[path] = found.st_size, found.st_ctime_ns
        return state

    def _holds(self, link: Path) -> bool:
        return Path(os.path.realpath(link)).is_relative_to(self.root)

    def _read(self, folder: Path) -> Entry:
        try:
            run = open_run(folder)
            run.require_records()
        except UsageError as error:
            return Entry(self.place(folder), None, self.without_root(error), isinstance(error, Unfinished))
        return Entry(self.place(folder), run)


def _leads_outside(link: Path) -> UsageError:
    return UsageError(f"{link} is a link that leads outside the browsed folder. Copy it in, or browse a folder above.")
