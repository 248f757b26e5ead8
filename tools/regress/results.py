"""The JSON report, in Engram's shape. A finding that couldn't be checked has `pass: null`."""

from collections.abc import Mapping, Sequence
from typing import Any

from .formats import version1, version2
from .matcher import Finding, judge_version1, judge_version2
from .perturbations import variant_assertions
from .reader import Artifact, Observed

Json = dict[str, Any]
SOURCE = "source"  # also the name of version 1's only run
_STATUS = {True: "passed", False: "failed", None: "not-applicable"}


def judge(artifact: Artifact, number: int, observation: Any) -> list[Finding]:
    """The findings of one variant."""
    if artifact["version"] == 1:
        return list(judge_version1(artifact["assertions"], observation))
    return list(judge_version2(variant_assertions(artifact, number), observation))


def variant_ids(artifact: Artifact) -> list[str]:
    return [SOURCE] if artifact["version"] == 1 else [each["id"] for each in artifact["matrix"]["variants"]]


def check(artifact: Artifact, observed: Observed) -> Json:
    """Checks observations against the artifact. Raises Broken."""
    seen: Mapping[str, object]
    seen = {each["variantId"]: each for each in observed} if isinstance(observed, list) else {SOURCE: observed}
    ids = enumerate(variant_ids(artifact))
    return report(artifact, {name: judge(artifact, n, seen[name]) for n, name in ids if name in seen}, observed)


def report(artifact: Artifact, findings: Mapping[str, Sequence[Finding]], observed: object) -> Json:
    """Builds the report. `findings` is by variant, and leaves out the missing ones."""
    if artifact["version"] == 1:
        return _version1(artifact, findings[SOURCE], observed)
    return _version2(artifact, findings, observed)


def suite_report(reports: Sequence[Json], errors: Sequence[Json], *, passed: bool) -> Json:
    document = {"format": "engram.regression-suite", "version": 1, "pass": passed, "reports": reports}
    return document | ({"errors": errors} if errors else {})


def _all(verdicts: Sequence[bool | None]) -> bool | None:
    """What couldn't be checked fails nothing, but never passes by itself."""
    return None if set(verdicts) == {None} else False not in verdicts


def counts(verdicts: Sequence[bool | None]) -> Json:
    found = {"total": len(verdicts), "passed": verdicts.count(True), "failed": verdicts.count(False)}
    return found | ({"notApplicable": verdicts.count(None)} if None in verdicts else {})


def _facts(finding: Finding) -> Json:
    return {"pass": finding.passed, "expected": finding.expected, "observed": finding.observed}


def _flat(finding: Finding) -> Json:
    kind = {"category": finding.category, "assertion": finding.assertion}
    return {"label": finding.message, "pass": finding.passed} | kind | _facts(finding)


def _nested(finding: Finding) -> Json:
    kind = {"category": finding.category, "assertion": finding.assertion}
    return {"id": finding.id} | kind | _facts(finding) | {"message": finding.message}


def _version1(artifact: version1.Artifact, findings: Sequence[Finding], observed: object) -> Json:
    return {
        "artifact": {"id": artifact["id"], "title": artifact["title"]},
        "pass": _all([each.passed for each in findings]),
        "findings": list(map(_flat, findings)),
        "observation": observed,
        "caveat": artifact["evidence"]["caveat"],
    }


def _version2(artifact: version2.Artifact, findings: Mapping[str, Sequence[Finding]], observed: object) -> Json:
    name, declared = {"id": artifact["id"], "title": artifact["title"], "version": 2}, artifact["matrix"]["variants"]
    variants = [_variant(each, findings.get(each["id"])) for each in declared]
    verdicts = [each["pass"] for each in variants]
    summary = {
        "variants": counts(verdicts) | {"missing": len(declared) - len(findings)},
        "findings": counts([each.passed for found in findings.values() for each in found]),
    }
    passed = _all(verdicts)
    return {
        "artifact": name,
        "pass": passed,
        "findings": [
            _flat(each) | {"variantId": variant["id"]}
            for variant in declared
            for each in findings.get(variant["id"], [_missing(variant)])
        ],
        "observation": observed,
        "caveat": " ".join(artifact["sourceReplay"]["fidelity"]["caveats"]),
        "matrix": {
            "artifact": name,
            "pass": passed,
            "status": _STATUS[passed],
            "variants": variants,
            "summary": summary,
        },
    }


def _variant(variant: version2.Variant, findings: Sequence[Finding] | None) -> Json:
    verdicts = [each.passed for each in findings or ()]
    passed = findings is not None and _all(verdicts)
    return {
        "id": variant["id"],
        "label": variant["label"],
        "status": "missing" if findings is None else _STATUS[passed],
        "pass": passed,
        "findings": list(map(_nested, findings or ())),
        "summary": counts(verdicts),
    }


def _missing(variant: version2.Variant) -> Finding:
    message = f'missing observation for variant "{variant["label"]}"'
    return Finding("matrix", "variantPresent", 0, False, variant["id"], None, message)
