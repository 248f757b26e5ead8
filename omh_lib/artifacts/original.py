"""Reads older folders as today's: the original harness's (format 0), and those of omh's first release.

Neither says all that today's folders do, so this file knows their systems and suites by name. It changes no file.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import ClassVar

from ..common import files
from . import models
from .models import Breakdown, Subject

_CLEAN_LABELS = ("PASS", "NO_TOMBSTONE", "NEAR_MISS_RETURNED", "EXPECTED")
_BY_DESIGN = "BY_DESIGN"  # a miss that fails no case, where omh says FAIL
_TITLES = {
    "s2": "Contradictions",
    "s4": "Forgetting",
    "s5": "Ranking",
    "s6": "Deletion",
    "s7": "Abstention",
    "s8": "Isolation",
    "s9": "Coding agent",
}
_BREAKDOWNS = (
    Breakdown(
        key="by_family",
        fields=["layer", "family"],
        title="Layer and family",
        chart_title="S4 by family",
        chart_note="Cases passed; none is gated. The native layer is omh’s own, and the others are ForgetEval’s.",
    ),
    Breakdown(key="by_category", fields=["layer", "category"], title="Layer and category"),
)


class Manifest(models.Manifest):
    """manifest.json: written first, finished last."""

    omnimem: dict[str, str | None] | None = None
    """The original harness's form of `system`, present when that is OmniMem."""


class Record(models.Record):
    """A record of format 0, which has a label and no checks."""

    @property
    def failed(self) -> bool:
        return self.label not in (*_CLEAN_LABELS, "EXPECTED_GAP", _BY_DESIGN)

    @property
    def missed(self) -> bool:
        return self.label not in _CLEAN_LABELS


class Summary(models.Summary):
    """A summary of format 0, which has no title."""

    miss_labels: ClassVar[tuple[str, ...]] = (_BY_DESIGN,)

    @property
    def shown_title(self) -> str | None:
        return self.title or _TITLES.get(self.suite)


def add_omnimem_key(manifest: Manifest) -> None:
    """Says what was tested in the original harness's way too, since format 1 keeps all of its fields."""
    if (subject := manifest.subject).name == "omnimem":
        known = {"source": subject.source, "version": subject.version, "sha256": subject.sha256, **subject.details}
        manifest.omnimem = {name: value for name, value in known.items() if isinstance(value, str)}


def complete_manifest(manifest: Manifest) -> None:
    """Fills in what a system now says of itself, if the manifest is from before it did."""
    known = manifest.omnimem or {}
    subject = manifest.system = manifest.system or Subject(
        name="omnimem",
        version=known.get("reported_version") or known.get("version"),
        source=known.get("source"),
        sha256=known.get("sha256"),
        details={name: known[name] for name in ("asset", "url") if known.get(name)},
    )
    if subject.title:
        return
    subject.title = "OmniMem" if subject.name == "omnimem" else subject.name
    subject.yardstick = subject.name in ("no-memory", "in-context")
    subject.keeps_nothing = subject.name == "no-memory"
    versions = (subject.version, subject.details.get("reported_version"))
    if subject.source == "reference" or any(str(each).endswith("+reference") for each in versions):
        subject.title = "Reference server"
        subject.stand_in = "This is omh's reference server, not OmniMem. The results say nothing about a real release."


def complete_summary(summary: models.Summary) -> None:
    """Fills in what a suite now declares, if the summary is from before it did. Reports ask the suite for `tables`."""
    if summary.tables is not None:
        return
    summary.breakdowns = [each for each in _BREAKDOWNS if each.key in summary.extra]
    summary.urgent_notes = [note for note in summary.notes if note.startswith(("N/A", "The known gap"))]
    if summary.sampled:
        summary.overall_category = "overall"
        # A benchmark has no layers.
        summary.breakdowns = [each.model_copy(update={"fields": each.fields[1:]}) for each in summary.breakdowns]
    if "supersede_unlinked" in summary.extra:
        summary.pins = {"ForgetEval's cases": str(summary.extra.get("lethe_commit", ""))[:8] or "not fetched"}


def unlisted_passes(summary: models.Summary, other: models.Summary, records: Iterable[models.Record]) -> Iterator[str]:
    """The cases of another run that passed in this one, unless its failing ids, which are all it has, list them.

    A miss by design isn't listed, but each family counts those.
    """
    families, has_records = summary.extra.get("by_family"), False
    for record in records:
        has_records = True
        if "family" in record.fields:
            family = f"{record.fields.get('layer')}/{record.fields['family']}"
            group = families.get(family) if isinstance(families, dict) else None
            if isinstance(group, dict) and not group.get("by_design"):
                yield record.case_id
        elif record.label == "FAIL":
            yield record.case_id
    if not has_records:
        yield from other.failing_ids


def keep_report(folder: Path, manifest: models.Manifest) -> None:
    """Copies the original harness's report before ours replaces it, since it can't be made again."""
    report, kept = folder / "report.md", folder / "report.original.md"
    if manifest.by_omh or kept.exists() or not report.exists():
        return
    if not (content := report.read_bytes()).startswith(b"# omh "):
        files.replace(kept, content)
