"""regressions: the variants of Engram's regression files, put to a system. `omh regress` fills it."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from omh_lib.api import (
    Case,
    Check,
    Digest,
    Estimate,
    Fixtures,
    Gate,
    Instance,
    MissingData,
    Options,
    Profile,
    Record,
    Suite,
    UsageError,
    Verdict,
)
from omh_lib.common.text import plural
from omh_suites.agents.agent import Agent
from omh_suites.agents.settings import AgentSettings

from . import player
from .formats.rules import blaming
from .javascript import stringify
from .reader import Artifact, artifact_of
from .results import judge, variant_ids
from .scenario import Scenario, scenario_of
from .stored import StoredFile, checksum, restore
from .system_findings import ABSENCES, NO_AGENT, assertions_of, case_id

_BATCH = 40  # fewer variants than this aren't worth an instance of their own
_SOURCE = "the regression files"
_STORED = "The boathouse key hangs behind the barometer."


class Files(Options):
    """What the manifest keeps, so that the run can be resumed."""

    regressions: dict[str, StoredFile] = {}  # noqa: RUF012 (by the name that starts its cases' ids)
    agent: AgentSettings | None = None


@dataclass(frozen=True)
class Seen:
    recalled: player.Recalled
    answer: str | None


@dataclass(frozen=True, kw_only=True)
class Variant(Case[Seen]):
    artifact: Artifact
    number: int = 0
    scenario: Scenario
    path: str = ""
    agent: Agent | None = None  # only where an answer is asked for

    def drive(self, instance: Instance) -> Seen:
        recalled = player.play(self.scenario, instance)
        texts = [hit.text for hit in recalled.hits.values()]
        return Seen(recalled, self.agent.answer(instance, self.scenario.question, texts).text if self.agent else None)

    def judge(self, seen: Seen) -> Verdict:
        recalled, answer, variant = seen.recalled, seen.answer or "", variant_ids(self.artifact)[self.number]
        observation = (
            player.version1_observation(recalled, answer)
            if self.artifact["version"] == 1
            else player.version2_observation(recalled, answer, self.scenario, variant)
        )
        checks = [
            Check(each.id, each.passed, f"{each.assertion} {stringify(each.expected)}", each.observed)
            if recalled.shown or each.assertion not in ABSENCES
            else Check.absent(each.id, "forbidden memory", None, shown=False)
            for each in judge(self.artifact, self.number, observation)
            if each.category != "answer" or seen.answer is not None
        ]
        fields: dict[str, object] = {"file": self.path, "observation": observation}
        return Verdict(checks, fields | ({"refusals": recalled.refusals} if recalled.refusals else {}))


class Regressions(Suite):
    """Recorded memory incidents stay fixed. Start it with `omh regress`."""

    title = "Regressions"
    measure = "variants that passed"
    store = "empty-per-case"
    samples = True
    fixed = True
    takes = Files
    options: Files
    gates = (
        Gate("each recall returns what its file demands", ("retrieval.*", "context.*", "lifecycle.*"), _SOURCE),
        Gate("each answer is what its file demands", ("answer.*",), _SOURCE),
    )

    @cached_property
    def _agent(self) -> Agent | None:
        return Agent(self.options.agent) if self.options.agent else None

    @cached_property
    def _contents(self) -> dict[str, object]:
        return {name: restore(file) for name, file in self.options.regressions.items()}

    @classmethod
    def repeat_words(cls, options: Mapping[str, Any], case_id: str) -> list[str] | None:
        file = options.get("regressions", {}).get(unquote(case_id.partition(":")[0]))
        return ["regress", str(file["path"])] if isinstance(file, dict) and "path" in file else None

    def inputs(self) -> Mapping[str, str]:
        return {name: file.sha256 or checksum(file.artifact) for name, file in self.options.regressions.items()}

    def require(self, profile: Profile) -> None:
        if self._agent:
            self._agent.require()

    def cases(self, profile: Profile) -> Sequence[Case[Any] | MissingData]:
        if not self.options.regressions:
            raise UsageError(
                "The regressions suite runs the files that you give it. Use `omh regress FILE_OR_FOLDER` with "
                "--system, --omnimem or --binary, such as `omh regress regressions/ --system reference`."
            )
        cases: list[Case[Any] | MissingData] = []
        for name, file in self.options.regressions.items():
            with blaming(file.path):
                artifact = artifact_of(self._contents[name])
                for number in range(len(variant_ids(artifact))):
                    cases += self._variant(name, file.path, artifact, number, profile)
        return cases

    def _variant(
        self, name: str, path: str, artifact: Artifact, number: int, profile: Profile
    ) -> Iterator[Case[Any] | MissingData]:
        own = case_id(name, variant_ids(artifact)[number])
        scenario = scenario_of(artifact, number, f"regression-{hashlib.sha256(own.encode()).hexdigest()[:12]}")
        asked = {each.category for each in assertions_of(artifact, number)}
        agent = self._agent if "answer" in asked else None
        idle = None if agent or asked - {"answer"} else NO_AGENT if asked else "The file has no assertion."
        if reason := idle or player.obstacle(scenario, profile):
            yield MissingData(id=own, category=name, reason=reason)
            return
        yield Variant(
            id=own,
            category=name,
            needs=scenario.needs,
            artifact=artifact,
            number=number,
            scenario=scenario,
            path=path,
            agent=agent,
        )
        if "answer" in asked and not agent:
            yield MissingData(id=f"{own}:answer", category=name, reason=NO_AGENT)

    def fixtures(self, profile: Profile) -> Fixtures:
        return Fixtures(
            positive=[_fixture("stored-is-required", ["stored"], ["unwritten"])],
            negative=[
                _fixture("unwritten-is-required", ["unwritten"], []),
                _fixture("stored-is-forbidden", [], ["stored"]),
            ],
        )

    def batches(self, cases: Sequence[Case[Any]]) -> Sequence[Sequence[Case[Any]]]:
        return [cases[start : start + _BATCH] for start in range(0, len(cases), _BATCH)]

    def estimate(self, cases: Sequence[Case[Any]]) -> Estimate | None:
        asking = [case.scenario for case in cases if isinstance(case, Variant) and case.agent]
        if not (asking and self._agent):
            return None
        longest = (sorted(len(memory.item.text) for memory in each.memories)[-each.k :] for each in asking)
        usd = sum(
            self._agent.estimate(len(each.question), sum(sizes)) for each, sizes in zip(asking, longest, strict=True)
        )
        return Estimate(usd, f"{plural(len(asking), 'answer')} by {self._agent.model}.")

    def digest(self, records: Sequence[Record]) -> Digest:
        notes = []
        if refused := sum("refusals" in each.fields for each in records):
            notes.append(f"The system refused a write or a change in {plural(refused, 'variant')}; see `refusals`.")
        if any('"type":"score_margin"' in stringify(each) for each in self._contents.values()):
            notes.append("A system scores for itself, so a `score_margin` perturbation changes nothing here.")
        return Digest(notes=notes)


def _fixture(name: str, required: list[str], forbidden: list[str]) -> Variant:
    artifact = artifact_of(
        {
            "kind": "engram.memory-regression",
            "version": 1,
            "id": name,
            "title": name,
            "evidence": {"caveat": "A fixture."},
            "fixture": {"memories": [{"id": "stored", "text": _STORED}], "input": {"userMessage": _STORED}},
            "assertions": {
                "retrieval": {"mustRetrieve": required, "mustNotRetrieve": forbidden},
                "answer": {"contains": [], "notContains": []},
            },
        }
    )
    return Variant(id=name, artifact=artifact, scenario=scenario_of(artifact, 0, name))
