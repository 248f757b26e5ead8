"""Reads a working tree without changing it: which files count, their checksum, and what git knows."""

import hashlib
import logging
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from ...common.places import data_folder
from ...common.secrets import without_credentials
from ...errors import UsageError

log = logging.getLogger("omh")
_JUNK = {".git", ".hg", ".svn", ".tox", ".nox", "node_modules", "__pycache__", ".DS_Store", ".env"}
# What marks a folder as a virtual environment, a cache, or a folder of runs or of a campaign.
_MARKS = (
    "pyvenv.cfg",
    "conda-meta",
    "CACHEDIR.TAG",
    "????-??-??/??????/manifest.json",
    "run_config.????????-??????-*.yaml",
)
_MOST_FILES = 200_000


def git(folder: Path, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    # A git hook's variables would point it at another repository.
    env = {
        name: value
        for name, value in without_credentials().items()
        if not name.startswith("GIT_") or "_CONFIG_" in name
    }
    command = ["git", "--no-optional-locks", "--literal-pathspecs", "-C", folder, *arguments]
    try:
        return subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="surrogateescape"
        )
    except OSError as error:
        return subprocess.CompletedProcess(command, 127, "", f"git can't be run: {error.strerror}")


def git_output(folder: Path, *arguments: str | Path) -> str:
    """Empty if git fails."""
    done = git(folder, *arguments)
    return "" if done.returncode else done.stdout.removesuffix("\n")


def _listed(folder: Path, *arguments: str | Path) -> list[Path]:
    return [folder / name for name in git_output(folder, "ls-files", "-z", *arguments).split("\0") if name]


@dataclass(frozen=True)
class Tree:
    folder: Path  # of the package, with no symbolic link in its path

    @cached_property
    def repository(self) -> Path | None:
        """Its top. A folder that merely lies inside one, as an unpacked sdist may, has none."""
        done = git(self.folder, "rev-parse", "--show-toplevel")
        if done.returncode:
            if (self.folder / ".git").exists():
                log.warning("%s is read as a plain folder, with no commit. %s", self.folder, done.stderr.strip())
            return None
        top = Path(done.stdout.removesuffix("\n"))
        return top if top == self.folder or _listed(self.folder) else None

    def history(self) -> dict[str, object]:
        """The commit, and whether the files differ from it. Both are None without one."""
        if not (commit := self.repository and git_output(self.folder, "rev-parse", "--verify", "HEAD")):
            return {"commit": None, "dirty": None}
        changed = git_output(self.folder, "status", "--porcelain", "--untracked-files=no")
        return {"commit": commit, "dirty": bool(changed or _untracked(self.folder))}

    def contents(self, *, ignored: bool) -> "Contents":
        """With `ignored`, the package's folder as it is. Without, what git would take, from the whole repository."""
        if ignored or not self.repository:
            return Contents(self.folder, self.folder, sorted(_walk(self.folder)))
        found = {*_tracked(self.repository), *_untracked(self.folder)}
        # A version may be worked out from the commit and its nearest tag.
        described = git_output(self.folder, "describe", "--tags", "--long", "--always", "--abbrev=40")
        return Contents(self.repository, self.folder, sorted(found), described)


@dataclass(frozen=True)
class Contents:
    root: Path
    package: Path
    paths: list[Path]
    described: str = ""

    def digest(self, copy: Path | None = None) -> str:
        """Hashes the files. With `copy` it also writes those very bytes there, so an edit can't come between."""
        total = hashlib.sha256(os.fsencode(f"{self.described}\0{self.package.relative_to(self.root)}"))
        if copy and self.described:
            git(self.root, "clone", "--quiet", "--shared", "--no-checkout", "--template=", self.root, copy)
            git(copy, "read-tree", "HEAD")
        for path in self._followed():
            name = path.relative_to(self.root)
            try:
                link = path.readlink() if self._stays_a_link(path) else None
                content = os.fsencode(link) if link else path.read_bytes()
                mode = 0 if link else 0o755 if path.stat().st_mode & 0o100 else 0o644
            except FileNotFoundError:
                continue
            except OSError as error:
                problem = f"Can't read {path}: {error.strerror}. Make it readable, or move it out of the tree."
                raise UsageError(problem, field="source") from None
            total.update(os.fsencode(f"\0{name}\0{mode}\0") + hashlib.sha256(content).digest())
            if copy:
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                if link:
                    (copy / name).symlink_to(link)
                else:
                    (copy / name).write_bytes(content)
                    (copy / name).chmod(mode)
        return total.hexdigest()

    def _stays_a_link(self, path: Path) -> bool:
        """Whether it is a link that leads to the same file in a copy."""
        if not path.is_symlink() or path.readlink().is_absolute():
            return False
        hop = Path(os.path.normpath(path.parent.relative_to(self.root) / path.readlink()))
        return ".." not in hop.parts and Path(os.path.realpath(path)).is_relative_to(self.root)

    def _followed(self) -> Iterator[Path]:
        """The paths, with the files behind each link that leaves the tree."""
        links: set[Path] = set()
        for path in self.paths:
            if links and not links.isdisjoint(path.parents):  # git still lists the files of a folder that was here
                continue
            if path.is_symlink():
                links.add(path)
            if self._stays_a_link(path) or os.path.isfile(path):
                yield path
            elif path.is_symlink() and os.path.isdir(path) and not path.parent.is_relative_to(path.resolve()):
                yield from () if _is_junk(path) else filter(os.path.isfile, sorted(_walk(path)))


def _tracked(repository: Path) -> Iterator[Path]:
    for path in _listed(repository):
        if os.path.isdir(path) and not path.is_symlink() and (path / ".git").exists():  # a submodule
            yield from (*_tracked(path), *_untracked(path))
        else:
            yield path


def _untracked(folder: Path) -> list[Path]:
    is_junk, found = cache(_is_junk), []
    for path in _listed(folder, "--others", "--exclude-standard"):
        name = path.relative_to(folder)
        if not any(is_junk(folder / each) for each in (name, *name.parents[:-1])):
            found += _walk(path) if path.is_dir() and not path.is_symlink() else [path]  # a repository of its own
    return found


def _walk(folder: Path) -> list[Path]:
    found: list[Path] = []
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not _is_junk(Path(place, name))]
        found += [Path(place, name) for name in names if name not in _JUNK]
        found += [path for name in folders if (path := Path(place, name)).is_symlink()]
        if len(found) > _MOST_FILES:
            raise UsageError(f"{folder} has over {_MOST_FILES} files. Name the package's own folder.", field="source")
    return found


def _is_junk(path: Path) -> bool:
    if path.name in _JUNK or path == data_folder():
        return True
    if not os.path.isdir(path) or not os.access(path, os.R_OK | os.X_OK):
        return False
    # setuptools would put an earlier build's files in the wheel, even those that were deleted since.
    marks = (*_MARKS, "bdist.*") if path.name == "build" else _MARKS
    return any(any(path.glob(mark)) for mark in marks)
