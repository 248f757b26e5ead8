"""Findings about a system's hits, which may come with no answer, and the reports of a run made from its records."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from omh_lib.artifacts.models import Record

from .matcher import Finding
from .reader import Artifact
from .results import Json, judge, report, variant_ids

NO_AGENT = "An answer assertion needs an agent. Add --agent PROVIDER:MODEL."
ABSENCES = ("mustNotRetrieve", "maxLoaded", "mustNotSelect", "mustNotLoad")
_NOTHING = {
    "memories": [],
    "answer": "",
    **{f"{stage}MemoryIds": [] for stage in ("retrieved", "selected", "loaded")},
}


def case_id(name: str, variant: str) -> str:
    return ":".join(part.replace("%", "%25").replace(":", "%3A") for part in (name, variant))


def assertions_of(artifact: Artifact, number: int) -> list[Finding]:
    """What a variant asks. Only their `passed` and `observed` mean nothing."""
    return judge(artifact, number, _NOTHING)


def run_reports(artifacts: Mapping[str, Artifact], records: Iterable[Record]) -> dict[str, Json]:
    """Each file's report, by name. A variant that ended in an error, or never ran, is missing."""
    by_id, reports = {each.case_id: each for each in records if each.label != "ERROR"}, {}
    for name, artifact in artifacts.items():
        findings: dict[str, list[Finding]] = {}
        observations: list[Any] = []
        for number, variant in enumerate(variant_ids(artifact)):
            if record := by_id.get(case_id(name, variant)):
                observation = record.fields.get("observation")
                observations += [observation] if observation else []
                findings[variant] = [
                    _as_recorded(each, record) for each in judge(artifact, number, observation or _NOTHING)
                ]
        if findings:
            observed = observations if artifact["version"] == 2 else next(iter(observations), None)
            reports[name] = report(artifact, findings, observed)
    return reports


def _as_recorded(finding: Finding, record: Record) -> Finding:
    state = (record.checks or {}).get(finding.id)
    if state is None:
        return replace(finding, passed=None, observed=None, message=record.reason or NO_AGENT)
    if state == "unproven":
        return replace(finding, passed=False, message="Not proven: the system's search found nothing at all.")
    if finding.passed != (held := state == "held"):  # the record's observation is redacted
        return replace(finding, passed=held, message="Judged on text that is redacted here.")
    return finding
