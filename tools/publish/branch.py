"""The results branch of a remote, seen through a scratch repository so that no checkout is touched."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from omh_lib.cli.console import can_ask
from omh_lib.common.secrets import redact
from omh_lib.errors import RunError, UsageError

from .remote import Remote, Settings, without_tokens

BRANCH = "results"
_REF = f"refs/heads/{BRANCH}"
# Set inside a git hook, where they would aim every command at the user's repository.
_REPOSITORY_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_WORK_TREE",
)
_SETTINGS = [
    ("core.autocrlf", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    # A stalled server is given up on after two minutes.
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "120"),
]
_FALLBACK_IDENTITY = {"user.name": "omh", "user.email": "omh@localhost"}


class Entry(NamedTuple):
    mode: str
    blob: str


REMOVED = Entry("0", "0" * 40)


class GitFailed(RunError):
    pass


class Branch:
    def __init__(self, remote: Remote, scratch: Path) -> None:
        self.remote = remote
        self.tip: str | None = None  # None while the branch doesn't exist
        self._scratch = scratch
        self._env = {name: value for name, value in without_tokens().items() if name not in _REPOSITORY_VARIABLES}
        self._env |= remote.environment | {"GIT_DIR": str(scratch)}
        if not can_ask():
            self._env["GIT_TERMINAL_PROMPT"] = "0"
        self._configure([*_SETTINGS, *remote.settings])
        self._git("init", "--quiet", "--bare", "--template=")

    def fetch(self) -> None:
        """Fetches only the branch's tip, since adding to it needs no history."""
        remedy = "Check the URL, the network and the login; over HTTP, HARNESS_PUSH_TOKEN gives one."
        listed = self._git("ls-remote", "--", self.remote.url, _REF, remedy=remedy)
        self.tip = None
        if _REF in listed.split():
            self._git("fetch", "--quiet", "--no-tags", "--depth=1", "--", self.remote.url, _REF, remedy=remedy)
            self.tip = self._git("rev-parse", "FETCH_HEAD")

    def files(self, folder: str) -> dict[str, Entry]:
        """The files in a folder of the branch, by path from its root."""
        listed = self._git("ls-tree", "-r", "-z", self.tip, "--", folder) if self.tip else ""
        rows = (row.split("\t", 1) for row in listed.split("\0") if row)
        return {path: Entry(facts.split()[0], facts.split()[2]) for facts, path in rows}

    def copy_to(self, folder: Path) -> None:
        if self.tip:
            self._git(f"--work-tree={folder.resolve()}", "read-tree", "--reset", "-u", self.tip)

    def store_files(self, paths: Sequence[Path]) -> list[Entry]:
        """Stores files in git byte for byte, whatever the user's filters and ignore files say."""
        blobs = self._git("hash-object", "-w", "--no-filters", "--", *(str(path.absolute()) for path in paths))
        return [Entry("100644", blob) for blob in blobs.split()]

    def store_link(self, target: str) -> Entry:
        return Entry("120000", self._git("hash-object", "-w", "--stdin", feed=target))

    def commit(self, changes: Mapping[str, Entry], message: str) -> str:
        known = self._git("config", "--list", "--name-only").split()
        self._configure([(key, value) for key, value in _FALLBACK_IDENTITY.items() if key not in known])
        self._git("read-tree", self.tip or "--empty")
        lines = "".join(f"{entry.mode} {entry.blob}\t{path}\0" for path, entry in changes.items())
        self._git("update-index", "-z", "--index-info", feed=lines)
        parent = ["-p", self.tip] if self.tip else []
        return self._git("commit-tree", *parent, self._git("write-tree"), feed=message)

    def push(self, commit: str) -> None:
        """Pushes without force, so it fails if the branch has moved since the fetch."""
        remedy = f"Check that the login may push to the branch {BRANCH}; HARNESS_PUSH_TOKEN gives another."
        self._git("push", "--quiet", "--", self.remote.url, f"{commit}:{_REF}", remedy=remedy)

    def _configure(self, settings: Settings) -> None:
        """Gives git settings through the environment, after any that the caller passed the same way."""
        for key, value in settings:
            count = int(self._env.get("GIT_CONFIG_COUNT") or 0)
            self._env |= {f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value}
            self._env["GIT_CONFIG_COUNT"] = str(count + 1)

    def _git(self, *arguments: str, feed: str = "", remedy: str = "Check git's settings and the free space.") -> str:
        try:
            done = subprocess.run(
                ["git", *arguments], input=os.fsencode(feed), capture_output=True, cwd=self._scratch, env=self._env
            )
        except FileNotFoundError:
            raise UsageError("git is not on the PATH. Install git 2.31 or newer.") from None
        if done.returncode:
            said = " ".join(redact(done.stderr.decode(errors="replace")).split())
            verb = next(word for word in arguments if not word.startswith("-"))
            raise GitFailed(f"`git {verb}` failed for {self.remote.public}: {said[:1000].rstrip('.')}. {remedy}")
        return os.fsdecode(done.stdout).strip()


@contextmanager
def results_branch(remote: Remote) -> Iterator[Branch]:
    with tempfile.TemporaryDirectory(prefix="omh-git-") as scratch:
        yield Branch(remote, Path(scratch))
