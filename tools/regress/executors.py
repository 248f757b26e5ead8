"""Gets observations from a user's executor, of any of Engram's three kinds."""

from pathlib import Path
from typing import Any, Self

from omh_lib.errors import RunError, UsageError

from .executor_process import ExecutorProcess
from .formats import version1, version2
from .formats.decision_run import DecisionRun, with_embedded
from .formats.replay import ReplayResult, ValidResult
from .formats.rules import Open, String, blaming, checked, inside, require
from .perturbations import rewritten, variant_source
from .reader import Artifact, Observed

_EXPORTS = {1: ("default", "run"), 2: ("executor", "default", "run")}


class _SideEffects(Open):
    defaultMode: String


class _Manifest(Open):
    id: String
    executorVersion: String
    sideEffects: _SideEffects


class Executor:
    """One process serves all files, as in Engram. After a fault, the next file gets a new one."""

    def __init__(self, file: Path) -> None:
        if not file.is_file():
            raise UsageError(f"The executor {file} is not a file. Name a JavaScript module or a .py file.")
        self._file = file
        self._process: ExecutorProcess | None = None
        self._manifests: dict[str, Any] = {}  # by export; None for a function
        self._unloadable: RunError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._stop(kill=error is not None)

    def observe(self, artifact: Artifact) -> Observed:
        """Runs the executor. Raises Broken for the artifact's faults, and RunError for the executor's."""
        if artifact["version"] == 1:
            return self._version1(artifact)
        sources = [variant_source(artifact, number) for number in range(len(artifact["matrix"]["variants"]))]
        name = self._export(2)
        observe = self._call if self._manifests[name] is None else self._replay
        return [observe(name, artifact, number, source) for number, source in enumerate(sources)]

    def _version1(self, artifact: version1.Artifact) -> version1.Observation:
        name = self._export(1)
        with blaming(f"What {self._file} returned", RunError):
            returned = self._ask(f"The call to {self._file}", "call", name, artifact.get("fixture"))
            observation: version1.Observation = checked(version1.Observation, returned)
        return observation

    def _call(self, name: str, artifact: version2.Artifact, number: int, source: DecisionRun) -> version2.Observation:
        variant = artifact["matrix"]["variants"][number]
        given, which = {"artifact": artifact, "variant": variant, "source": source}, f"variant {variant['id']!r}"
        with blaming(f"What {self._file} returned for {which}", RunError):
            returned = self._ask(f"The call to {self._file} for {which}", "call", name, given)
            observation: version2.Observation = checked(version2.ValidObservation, returned)
            require(observation["variantId"] == variant["id"], f"must be {variant['id']!r}", "variantId")
        return observation

    def _replay(self, name: str, artifact: version2.Artifact, number: int, source: DecisionRun) -> version2.Observation:
        recorded, variant = artifact["sourceReplay"]["result"], artifact["matrix"]["variants"][number]["id"]
        options = {"sideEffectMode": self._manifest(name, recorded)["sideEffects"]["defaultMode"]}
        fix = recorded["intervention"]
        aim = {"id": f"{fix['id']}-{variant}", "targetRunId": source["id"], "createdAt": source["completedAt"]}
        request = {"baseline": source, "intervention": {**fix, **aim}}
        if assertion := recorded["verification"].get("assertion"):
            request["answerAssertion"] = rewritten(assertion, artifact, number)
        with blaming(f"What {self._file} returned for variant {variant!r}", RunError):
            returned = self._ask(f"The replay by {self._file} of variant {variant!r}", "replay", name, request, options)
            result: ReplayResult = checked(ValidResult, returned)
            rule = "must be true: a replay proves nothing unless it first repeats the incident"
            require(result["reproduction"]["reproduced"], rule, "reproduction", "reproduced")
            with inside("treatment"):
                return _observation_of(result["treatment"], variant)

    def _manifest(self, name: str, recorded: ReplayResult) -> _Manifest:
        with blaming(self._file, RunError), inside("manifest"):
            manifest: _Manifest = checked(_Manifest, self._manifests[name])
            for key, due in (("id", recorded["executor"]["id"]), ("executorVersion", recorded["executor"]["version"])):
                require(
                    manifest.get(key) == due, f"is {manifest.get(key)!r}, but the artifact was made by {due!r}", key
                )
        return manifest

    def _export(self, version: int) -> str:
        self._load()
        usable = [name for name in _EXPORTS[version] if name in self._manifests]
        if usable and (version == 2 or self._manifests[usable[0]] is None):
            return usable[0]
        replays = any(each is not None for each in self._manifests.values())
        problem = "is a replay executor, which can't run" if replays else "has nothing to call for"
        raise RunError(
            f"{self._file} {problem} version {version}. Export a function named {' or '.join(_EXPORTS[version])}."
        )

    def _load(self) -> None:
        if self._process is None and self._unloadable is None:
            try:
                self._process = ExecutorProcess(self._file)
                with blaming(self._file, RunError), inside("manifest"):
                    self._manifests = self._ask(
                        f"Loading {self._file}", "load", str(self._file.absolute()), _EXPORTS[2]
                    )
            except RunError as error:
                self._unloadable = error
        if self._unloadable:
            raise RunError(str(self._unloadable))

    def _ask(self, what: str, method: str, *args: object) -> Any:
        assert self._process
        try:
            return self._process.ask(what, method, *args)
        except RunError:
            self._stop(kill=True)
            raise

    def _stop(self, *, kill: bool) -> None:
        if process := self._process:
            self._process = None
            process.close(kill=kill)


def _observation_of(run: DecisionRun, variant: str) -> version2.Observation:
    seen = {
        "variantId": variant,
        "memories": with_embedded(run, "after"),
        "selectedMemoryIds": run["retrieval"]["selectedIds"],
        "loadedMemoryIds": run["context"]["loadedIds"],
        "forcedMemoryIds": run["context"]["forcedIds"],
        "answer": run["answer"]["content"],
    }
    observation: version2.Observation = checked(version2.ValidObservation, seen)
    return observation
