"""The commits of a working tree, each checked out in a clone. The tree itself is only read."""

import logging
import os
from pathlib import Path

from omh_lib.errors import RunError, UsageError
from omh_lib.instances.install import npm
from omh_lib.instances.install.npm_source import NpmSource
from omh_lib.instances.install.trees import Tree, git
from omh_lib.instances.packaged import NodeSystem
from omh_lib.instances.processes import supervisor
from omh_lib.run import registry
from omh_lib.run.spec import RunSpec

from .history import History

log = logging.getLogger("omh")
_SHORT = "--abbrev=10"


class Commits(History):
    noun = "commit"

    def __init__(self, test: RunSpec, first: str, last: str) -> None:
        tree = Tree(Path(os.path.realpath(str(test.source))))
        if tree.repository is None:
            problem = "it has no commits. Name a folder that git tracks, or leave it out to bisect releases."
            raise UsageError(problem, field="source", item=test.source)
        self._repository, self._package = tree.repository, tree.folder.relative_to(tree.repository)
        super().__init__(test, self._commit("from", first), self._commit("to", last))
        if self.first == self.last:
            raise UsageError(f"--from {first} and --to {last} are the same commit. Name two.")
        if self._is_ancestor(self.last, self.first):
            raise UsageError(
                f"--from {first} is newer than --to {last}. Swap the two: it finds a fix as it does a break."
            )
        if not self._is_ancestor(self.first, self.last):
            base = self._fork(self.first, self.last)
            remedy = (
                f"They part at {base}: try --from {base}."
                if base
                else "In a shallow clone, run `git fetch --unshallow`."
            )
            raise UsageError(f"--to {last} doesn't descend from --from {first}. {remedy}")
        if tree.history()["dirty"]:
            log.warning("Only commits are tested, and not the uncommitted changes in %s.", tree.folder)
        self._clone = supervisor.scratch_folder() / self._repository.name
        self._checked_out: str | None = None

    def between(self) -> list[str]:
        return self._line(self.first, self.last)

    def merged(self, before: str, after: str) -> list[list[str]]:
        parents = [each for each in self._log("%p", "-1", after).split() if each != before]
        return [self._line(base, tip) for tip in parents if (base := self._fork(before, tip)) and base != tip]

    def at(self, point: str) -> RunSpec:
        if point != self._checked_out:
            self._checked_out = None
            _check_out(self._repository, self._clone, point)
            if issubclass(registry.load_system(self.test.system, self.test.mapping), NodeSystem):
                _compile(NpmSource(self._clone / self._package))
            self._checked_out = point
        return self.test.but(source=str(self._clone / self._package))

    def title(self, point: str) -> str:
        return self._log("%s", "-1", point)

    def _line(self, first: str, last: str) -> list[str]:
        """One chain of parents, oldest first. At a merge it keeps to the first parent, if that leads to `first`."""
        rows = map(str.split, self._log("%h %p", "--ancestry-path", f"{first}..{last}").splitlines())
        parents, line = {commit: rest for commit, *rest in rows}, [last]
        while line[-1] != first:
            line.append(next(each for each in parents[line[-1]] if each in parents or each == first))
        return line[::-1]

    def _commit(self, end: str, revision: str) -> str:
        found = git(self._repository, "rev-parse", "--verify", "--quiet", "--end-of-options", revision).stdout.strip()
        if not found.isalnum() or git(self._repository, "cat-file", "-e", f"{found}^{{commit}}").returncode:
            raise UsageError(
                f"--{end} {revision} is no commit of {self._repository}. Name a tag, a branch or a commit; "
                "`git fetch --tags` or `git fetch --unshallow` may bring it."
            )
        return self._log("%h", "-1", found)

    def _is_ancestor(self, older: str, newer: str) -> bool:
        return not git(self._repository, "merge-base", "--is-ancestor", older, newer).returncode

    def _fork(self, one: str, other: str) -> str | None:
        found = git(self._repository, "merge-base", one, other).stdout.strip()
        return self._log("%h", "-1", found) if found else None

    def _log(self, shape: str, *arguments: str) -> str:
        return _git(self._repository, "log", "--no-show-signature", _SHORT, f"--format={shape}", *arguments, "--")


def _git(folder: Path, *arguments: str | Path) -> str:
    if (done := git(folder, "-c", f"core.hooksPath={os.devnull}", *arguments)).returncode:
        raise RunError(f"`git {arguments[0]}` failed. Put right what it reports: {done.stderr.strip()}")
    return done.stdout.strip()


def _check_out(repository: Path, clone: Path, commit: str) -> None:
    if not (clone / ".git").exists():
        _git(repository, "clone", "--quiet", "--shared", "--no-checkout", "--template=", repository, clone)
    _git(clone, "checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit)
    _git(clone, "clean", "-ffdxq", "--exclude=node_modules")
    for entry in _git(clone, "ls-files", "--stage", "-z").split("\0"):
        facts, _, name = entry.partition("\t")
        if facts.startswith("160000 ") and (repository / name / ".git").exists():  # a submodule that the user has
            _check_out(repository / name, clone / name, facts.split()[1])


def _compile(source: NpmSource) -> None:
    """Nobody else can build a commit in the clone, so here its build script is run."""
    try:
        script = source.build_script if source.fits() and source.missing_programs() else None
    except UsageError:  # the plan reports it
        return
    if script:
        cannot = "Can't build this commit:"
        npm.run(cannot, source.path, "install", "--ignore-scripts", "--include=dev", "--no-save", "--no-audit")
        npm.run(cannot, source.path, "run", script)
