"""A report as text, in Engram's `pretty` and `github` formats."""

from collections.abc import Iterator

from omh_lib.common.secrets import redact
from omh_lib.common.text import inert

from .javascript import stringify
from .results import Json, counts

_WORDS = {True: "PASS", False: "FAIL", None: "N/A"}
_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_TITLE = _IN_MESSAGE | {":": "%3A", ",": "%2C"}


def text(report: Json, style: str) -> str:
    suffix = " (Memory Regression v2)" if "matrix" in report else ""
    lines = [
        line(f"{_WORDS[report['pass']]}  {report['artifact']['title']}{suffix}"),
        *(_annotations(report) if style == "github" else map(line, _pretty(report))),
        f"Summary: {_summary(report)}",
        line(f"Evidence limit: {report['caveat']}"),
    ]
    return "\n".join(lines)


def line(words: str) -> str:
    """The text on one line, which no CI runner takes for a command."""
    return inert(redact(words).replace("\n", "\\n"))


def annotation(title: str, message: str) -> str:
    title, message = (
        redact(title).translate(str.maketrans(_IN_TITLE)),
        redact(message).translate(str.maketrans(_IN_MESSAGE)),
    )
    return f"::error title=Engram {inert(title)}::{inert(message)}"


def _summary(report: Json) -> str:
    if "matrix" in report:
        variants, findings = (report["matrix"]["summary"][key] for key in ("variants", "findings"))
        said = f"{variants['passed']}/{variants['total']} variants passed; "
    else:
        said, findings = "", counts([each["pass"] for each in report["findings"]])
    said += f"{findings['passed']}/{findings['total']} assertions passed"
    return said + (f"; {findings['notApplicable']} N/A" if "notApplicable" in findings else "")


def _pretty(report: Json) -> Iterator[str]:
    if "matrix" not in report:
        for finding in report["findings"]:
            yield from _finding(finding, finding["label"], "")
        return
    for variant in report["matrix"]["variants"]:
        missing = variant["status"] == "missing"
        yield f"{'MISSING' if missing else _WORDS[variant['pass']]}  [variant.{variant['id']}] {variant['label']}"
        if missing:
            yield "        expected: one observation for this matrix variant"
            yield "        observed: no observation"
        for finding in variant["findings"]:
            yield from _finding(finding, finding["message"], "  ")


def _finding(finding: Json, message: str, indent: str) -> Iterator[str]:
    yield f"{indent}{_WORDS[finding['pass']]}  [{finding['category']}.{finding['assertion']}] {message}"
    if finding["pass"] is False:
        yield from (f"{indent}      {key}: {stringify(finding[key])}" for key in ("expected", "observed"))


def _annotations(report: Json) -> Iterator[str]:
    labels = {each["id"]: each["label"] for each in report.get("matrix", {}).get("variants", ())}
    for finding in (each for each in report["findings"] if each["pass"] is False):
        variant, kind = finding.get("variantId"), f"{finding['category']}.{finding['assertion']}"
        values = f"Expected {stringify(finding['expected'])}; observed {stringify(finding['observed'])}."
        if variant is None:
            yield annotation(kind, f"{finding['label']}. {values}")
        elif finding["category"] == "matrix":
            yield annotation(f"variant {variant}", f'Missing observation for matrix variant "{labels[variant]}".')
        else:
            yield annotation(f"{variant} {kind}", f"{finding['label']} {values}")
