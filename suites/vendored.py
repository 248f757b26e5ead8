"""Fetches someone else's git repository at its pin."""

import logging
import os
import shutil
import subprocess
from abc import abstractmethod
from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel, Field

from omh_lib.api import RunError, Sandbox, cached
from omh_lib.common.secrets import public_url, redact

log = logging.getLogger("omh")

# Not the whole environment: inside a git hook, GIT_DIR would aim these commands at the user's repository.
_GIT_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "SSH_AUTH_SOCK", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH")


class Repository(BaseModel):
    """A table of manifest.lock."""

    title: ClassVar[str]
    table: ClassVar[str]
    command: ClassVar[str]  # the one that fetches it
    part: ClassVar[str] = "."  # the folder of it that is kept

    url: str = Field(min_length=1)
    commit: str = Field(pattern=r"^[0-9a-f]{40}$")  # only a whole id makes git vouch for the content

    @property
    @abstractmethod
    def folder(self) -> Path: ...

    @abstractmethod
    def check(self, folder: Path, remedy: str) -> None:
        """Raises RunError, ending in `remedy`, if the copy in this folder can't be used."""

    def fetch(self) -> None:
        """Checks the commit out, unless a sound copy is there. The folder appears only once it has passed `check`."""
        cached(self.folder, self._usable, self._fill)

    def _fill(self) -> None:
        draft = self.folder.with_name(f"{self.folder.name}.part")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            self._check_out(draft)
            self.check(draft, f"Check the [{self.table}] pin.")
            shutil.rmtree(self.folder, ignore_errors=True)
            draft.rename(self.folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _usable(self) -> bool:
        if not self.folder.is_dir():
            return False
        try:
            self.check(self.folder, "")
        except RunError:
            return False
        return True

    def _check_out(self, folder: Path) -> None:
        url = public_url(self.url, f"the address in [{self.table}]", path_is_public=True)
        if not shutil.which("git"):
            raise RunError(
                f"{self.title} is fetched with git, which is not on PATH. Install it, then run `{self.command}`."
            )
        log.info("Fetching %s from %s", self.title, url)
        _require(_git(folder, "init", "--quiet"), f"git can't make a repository in {folder}", "Check that folder.")
        unreachable = f"Can't fetch {url}", "Check the network and any proxy, or name a mirror in OMH_LOCK."
        _require(_git(folder, "ls-remote", "--", self.url, "HEAD"), *unreachable)
        if _git(folder, "fetch", "--quiet", "--depth=1", "--", self.url, self.commit).returncode:
            # Some hosts serve branches only, not a commit by its id.
            _require(_git(folder, "fetch", "--quiet", "--", self.url, "+refs/heads/*:refs/remotes/all/*"), *unreachable)
        if _git(folder, "cat-file", "-t", self.commit).stdout.strip() != "commit":
            raise RunError(f"{url} has no commit {self.commit}. Check the [{self.table}] pin, or the mirror.")
        done = _git(folder, "checkout", "--quiet", self.commit, "--", self.part)
        _require(done, f"git can't check out {self.commit}", f"Check the [{self.table}] pin and the free space.")
        shutil.rmtree(folder / ".git")


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    env = {name: os.environ[name] for name in _GIT_VARIABLES if name in os.environ} | {"GIT_TERMINAL_PROMPT": "0"}
    with Sandbox() as sandbox:
        return sandbox.run(["git", "-C", folder, *arguments], timeout=20 * sandbox.timeout, secrets=env)


def _require(done: subprocess.CompletedProcess[str], problem: str, remedy: str) -> None:
    if done.returncode:
        said = done.stderr.strip().partition("\n")[0] or f"exit code {done.returncode}"
        raise RunError(f"{problem} ({redact(said)}). {remedy}")
