"""Fetches Lethe's repository at its pin, and loads ForgetEval's cases from that copy."""

import importlib
import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from pydantic import BaseModel, Field

from omh_lib.api import RunError
from omh_lib.common.places import pin, vendor_folder
from omh_lib.common.secrets import redact
from omh_lib.systems.download import cache_entry
from omh_lib.systems.processes import TimedOut, run_program
from omh_lib.systems.sandbox import call_timeout, download_environment

from .cases import UpstreamCase

log = logging.getLogger("omh")

LAYERS = ("smoke", "adversarial")
FETCH_COMMAND = "omh fetch --suites s4"
# Not the whole environment: inside a git hook, GIT_DIR would aim these commands at the user's repository.
_GIT_VARIABLES = ("HOME", "XDG_CONFIG_HOME", "SSH_AUTH_SOCK", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH")


class Lethe(BaseModel):
    """The [forgeteval] table of manifest.lock."""

    url: str = Field(min_length=1)
    commit: str = Field(pattern=r"^[0-9a-f]{40}$")  # only a whole id makes git vouch for the content
    smoke_cases: int
    adversarial_cases: int

    @property
    def folder(self) -> Path:
        return vendor_folder() / f"lethe-{self.commit}"


def pinned() -> Lethe:
    return pin("forgeteval", Lethe)


def fetch(lethe: Lethe) -> None:
    """The folder appears only once its cases have loaded. A damaged one is replaced."""
    if _usable(lethe):  # before the lock, so that a read-only cache will do
        return
    draft = lethe.folder.with_name(f"{lethe.folder.name}.part")
    with cache_entry(lethe.folder):
        if _usable(lethe):
            return
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            _check_out(lethe, draft)
            load(lethe, draft, "Check the [forgeteval] pin.")
            shutil.rmtree(lethe.folder, ignore_errors=True)
            draft.rename(lethe.folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _usable(lethe: Lethe) -> bool:
    try:
        return lethe.folder.is_dir() and bool(load(lethe, lethe.folder, ""))
    except RunError:
        return False


def _check_out(lethe: Lethe, folder: Path) -> None:
    url = redact(lethe.url)
    if not shutil.which("git"):
        raise RunError(f"ForgetEval is fetched with git, which is not on PATH. Install it, then run `{FETCH_COMMAND}`.")
    log.info("Fetching ForgetEval from %s", url)
    _require(_git(folder, "init", "--quiet"), f"git can't make a repository in {folder}", "Check that folder.")
    unreachable = f"Can't fetch {url}", "Check the network and any proxy, or name a mirror in OMH_LOCK."
    _require(_git(folder, "ls-remote", "--", lethe.url, "HEAD"), *unreachable)
    if _git(folder, "fetch", "--quiet", "--depth=1", "--", lethe.url, lethe.commit).returncode:
        # Some hosts serve branches only, not a commit by its id.
        _require(_git(folder, "fetch", "--quiet", "--", lethe.url, "+refs/heads/*:refs/remotes/all/*"), *unreachable)
    if _git(folder, "cat-file", "-t", lethe.commit).stdout.strip() != "commit":
        raise RunError(f"{url} has no commit {lethe.commit}. Check the [forgeteval] pin, or the mirror.")
    done = _git(folder, "checkout", "--quiet", "--detach", lethe.commit)
    _require(done, f"git can't check out {lethe.commit}", "Free some space and try again.")
    shutil.rmtree(folder / ".git")


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    env = download_environment() | {name: os.environ[name] for name in _GIT_VARIABLES if name in os.environ}
    try:
        return run_program(["git", *arguments], env | {"GIT_TERMINAL_PROMPT": "0"}, folder, 20 * call_timeout())
    except TimedOut as error:
        raise RunError(redact(str(error))) from None


def _require(done: subprocess.CompletedProcess[str], problem: str, remedy: str) -> None:
    if done.returncode:
        said = done.stderr.strip().partition("\n")[0] or f"exit code {done.returncode}"
        raise RunError(f"{problem} ({redact(said)}). {remedy}")


def load(lethe: Lethe, folder: Path, remedy: str) -> list[UpstreamCase]:
    try:
        with _bench_package(folder):
            smoke = importlib.import_module("bench.forgeteval.tests")
            adversarial = importlib.import_module("bench.forgeteval.adversarial")
            found = [("smoke", "plain", case) for case in smoke.ALL_TESTS] + [
                ("adversarial", adversarial.case_to_attack_category(case.id), case)
                for case in adversarial.ADVERSARIAL_TESTS
            ]
        cases = [
            UpstreamCase(id=f"{layer}:{case.id}", category=category, layer=layer, family=case.family, run=case.run)
            for layer, category, case in found
        ]
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
        raise RunError(f"ForgetEval at {lethe.commit} can't be loaded ({problem}). {remedy}") from None
    # Upstream carries on with a third of its cases when one of its modules is missing.
    for layer, expected in zip(LAYERS, (lethe.smoke_cases, lethe.adversarial_cases), strict=True):
        if (count := sum(case.layer == layer for case in cases)) != expected:
            raise RunError(f"ForgetEval at {lethe.commit} has {count} {layer} cases, not {expected}. {remedy}")
    return cases


@contextmanager
def _bench_package(folder: Path) -> Iterator[None]:
    """Makes `bench` mean this copy for a while. On sys.path, any other package of that name would win."""

    def take_out() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "bench"}

    others = take_out()
    sys.modules["bench"] = package = ModuleType("bench")
    package.__path__ = [str(folder / "bench")]
    importlib.invalidate_caches()
    try:
        yield
    finally:
        take_out()
        sys.modules.update(others)
