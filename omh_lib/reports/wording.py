"""How every report describes a run, so that they all say the same."""

from collections.abc import Mapping
from textwrap import shorten
from typing import Literal

from ..artifacts.comparison import CaseChange
from ..artifacts.locations import PLACE, campaign_of
from ..artifacts.models import GateResult, Manifest, Record, Resume, Summary, moment
from ..artifacts.reader import Run
from ..common.provider import SCRIPTED
from ..common.text import listed, plural
from ..run import settings

SCORED = "SCORED"
_LONGEST_CAUSE = 500


def system_name(manifest: Manifest) -> str:
    return manifest.subject.title or manifest.subject.name


def from_source(manifest: Manifest) -> bool:
    return bool(manifest.invocation and manifest.invocation.source)


def _source_facts(manifest: Manifest) -> dict[str, object]:
    facts = manifest.subject.details.get("source")
    return facts if from_source(manifest) and isinstance(facts, dict) else {}


def version(manifest: Manifest) -> str:
    """The version, without the build label by which a stand-in is known. A source is told from the release."""
    full = manifest.subject.version or "of unknown version"
    if from_source(manifest):
        facts = _source_facts(manifest)
        kind, key = ("commit", "commit") if facts.get("commit") and not facts.get("dirty") else ("source", "sha256")
        return f"{full} ({kind} {str(facts[key])[:7]})" if key in facts else f"{full} (source)"
    return full.partition("+")[0] if manifest.subject.stand_in else full


def subject(manifest: Manifest) -> str:
    """The system and its version, unless it is part of omh and has only ever had one."""
    unnumbered = (manifest.subject.source, manifest.subject.version) == ("built-in", "1")
    return system_name(manifest) + ("" if unnumbered else f" {version(manifest)}")


def status(*summaries: Summary, stored: str | None = None) -> str:
    """The status to show for a suite, or for several whose joint status is `stored`. A pass needs a gate that held."""
    stored = stored or summaries[0].status
    return SCORED if stored == "PASSED" and not any(gate.held for each in summaries for gate in each.gates) else stored


def run_status(run: Run) -> str:
    return status(*run.summaries.values(), stored=run.verdict.status)


def result(run: Run) -> str:
    """A run's status, with its score if that is all there is, and with what qualifies it."""
    return run_status(run) + qualifiers(run)


def qualifiers(run: Run) -> str:
    shares = [share for summary in run.summaries.values() if (share := headline(summary))]
    passed, total = (sum(share[side] for share in shares) for side in (0, 1))
    score = {SCORED: f" {passed} of {total}", "N/A": f", scored {passed} of {total}"} if shares else {}
    marks = {"partial": run.manifest.partial, "resumed": run.manifest.resumes}
    marked = ", ".join(name for name, applies in marks.items() if applies)
    return score.get(run_status(run), "") + (f" ({marked})" if marked else "")


def suite_name(suite: str, title: str | None) -> str:
    """Its name and title, unless they say the same."""
    return suite if not title or title.lower() == suite.lower() else f"{suite} {title}"


def remarks(summary: Summary) -> list[str]:
    untested = summary.status == "N/A" and summary.not_applicable
    return ([f"N/A: {summary.not_applicable}"] if untested else []) + summary.notes


def outcome(run: Run) -> str:
    held = [gate.held for gate in run.verdict.gates if gate.held is not None]
    untested = len(run.verdict.gates) - len(held)
    sentence = f"{sum(held)} of {plural(len(held), 'gate')} held" if held else "No gate was tested"
    sentence += f", and {untested} more could not be tested." if held and untested else "."
    for word, meaning in (("ERROR", "ended in an error"), ("INVALID", "could not show that the checks work")):
        if suites := [suite for suite, each in run.verdict.suites.items() if each == word]:
            sentence += f" {listed(suites)} {meaning}."
    return sentence


def sampling(run: Run) -> str:
    sampled = [suite for suite, summary in run.summaries.items() if summary.sampled]
    if not sampled:
        return "The cases are fixed, not sampled, so the figures are counts and ids rather than intervals."
    rest = " The other suites get counts and ids." if len(sampled) < len(run.summaries) else ""
    return f"The cases of {listed(sampled)} are samples, so their shares have 95% Wilson intervals.{rest}"


def run_reference(run: Run) -> str:
    """Its path below the results folder, which for a campaign's run begins with the campaign's folder."""
    if not run.folder.match(PLACE):
        return run.folder.name
    return "/".join(run.folder.parts[-4 if campaign_of(run.folder) else -3 :])


def when(timestamp: str) -> str:
    return moment(timestamp).strftime("%Y-%m-%d %H:%M:%S %Z")


def enrichment(manifest: Manifest) -> str:
    """Whether the system had a model, and which."""
    model = "a scripted model" if manifest.model == SCRIPTED else manifest.model
    return f"on, with {model}" if model else "on" if manifest.enrichment else "off"


def model_kind(manifest: Manifest) -> str | None:
    """What an enriched run has in common with its like. Runs with --enrichment are alike, named model or not."""
    asked = manifest.model == SCRIPTED or (manifest.invocation and manifest.invocation.model)
    return f"{manifest.model} model" if asked else "enriched" if manifest.enrichment else None


def spending(run: Run) -> str | None:
    usd = sum(summary.spent_usd or 0 for summary in run.summaries.values())
    return f"${usd:,.4f} on models" if usd else None


def provenance(run: Run) -> dict[str, str]:
    manifest, harness = run.manifest, run.manifest.harness
    source = [manifest.subject.source or "not installed", manifest.subject.details.get("asset")]
    if commit := (facts := _source_facts(manifest)).get("commit"):
        source.append(f"commit {str(commit)[:12]}{' with local changes' if facts.get('dirty') else ''}")
    if "sha256" in facts:
        source.append(f"content {str(facts['sha256'])[:12]}")
    made_by = f"omh {harness.version}" if manifest.by_omh else "the original harness"
    return {
        "Run": run_reference(run),
        "System": subject(manifest) + (f" with {', '.join(manifest.faults)}" if manifest.faults else ""),
        "Source": ", ".join(str(part) for part in source if part),
        "SHA-256": manifest.subject.sha256 or "none",
        "Enrichment": enrichment(manifest),
        **({"Spent": spent} if (spent := spending(run)) else {}),
        "Settings": config(manifest),
        "Started": when(manifest.started_at),
        "Suites": ", ".join(manifest.suites) + (" (partial)" if manifest.partial else ""),
        "Harness": f"{made_by}, commit {harness.commit[:12]}{' with local changes' if harness.dirty else ''}",
        "Timing": timing(manifest),
        "Host": ", ".join(f"{name} {value}" for name, value in sorted(manifest.host.items())),
    }


def notices(manifest: Manifest) -> list[str]:
    """What a reader has to know before trusting the verdict."""
    found = [manifest.subject.stand_in] if manifest.subject.stand_in else []
    if manifest.faults:
        found.append(f"Faults switched on: {', '.join(manifest.faults)}.")
    if manifest.partial and manifest.invocation:
        found.append(f"This run is partial: only the cases matching {manifest.invocation.only} were run.")
    return found + [_resumed(each) for each in manifest.resumes] + manifest.notes


def _by_cause(causes: Mapping[str, str | None]) -> list[tuple[str, str]]:
    """Given each suite's cause of stopping: the suites that share one, and that cause."""
    stopped: dict[str, list[str]] = {}
    for suite, cause in causes.items():
        if cause:
            stopped.setdefault(_short(cause), []).append(suite)
    return [(listed(suites), cause) for cause, suites in stopped.items()]


def _short(cause: str) -> str:
    return shorten(cause, _LONGEST_CAUSE, placeholder=" …")


def _resumed(resume: Resume) -> str:
    causes = [f"{suites} had stopped with: {cause}" for suites, cause in _by_cause(resume.errors)]
    after = f"after an error. {' '.join(causes)}" if causes else "after it was cut off."
    return f"This run was resumed on {when(resume.at)}, {after}"


def errors(run: Run) -> list[str]:
    causes = {suite: summary.error or run.manifest.error for suite, summary in run.summaries.items()}
    return [f"{suites} ended in an error. {cause}" for suites, cause in _by_cause(causes)]


def doubts(run: Run) -> list[str]:
    """Why each suite that is INVALID proves nothing."""
    return [
        f"{suite} is INVALID. {_short(each.notes[0]) if each.notes else ''}"
        for suite, each in run.summaries.items()
        if each.status == "INVALID"
    ]


def config(manifest: Manifest) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.recorded_in(manifest).items()) or "defaults"


def timing(manifest: Manifest) -> str:
    if manifest.timing is None:
        return "as the original harness took it"
    shared = f"; {manifest.timing.jobs} suites at a time shared the cores" if manifest.timing.jobs > 1 else ""
    return manifest.timing.method + shared


def held(value: bool | None) -> str:
    return "N/A" if value is None else "yes" if value else "NO"


def gate_state(gate: GateResult | None) -> Literal["held", "broken", "N/A"] | None:
    return None if gate is None else "N/A" if gate.held is None else "held" if gate.held else "broken"


def gate_shown(gate: GateResult | None) -> str | None:
    """Its state for a reader. One that holds only by a known gap is no plain pass."""
    return "excused" if gate and gate.held and "with a known gap" in gate.detail else gate_state(gate)


def fixtures(summary: Summary) -> str:
    return ", ".join(f"{name} {'ok' if right else 'WRONG'}" for name, right in sorted(summary.fixtures.items()))


def other_labels(summary: Summary) -> str:
    """The labels that the Passed and Failed columns don't count."""
    counted = ("PASS", *summary.fail_labels)
    return ", ".join(f"{label} {count}" for label, count in sorted(summary.counts.items()) if label not in counted)


def fail_labels(*runs: Run) -> set[str]:
    return {label for run in runs for summary in run.summaries.values() for label in summary.bad_labels}


def failed_count(summary: Summary) -> int:
    return len(summary.failing_ids) - summary.counts.get("ERROR", 0) - summary.counts.get("UNPROVEN", 0)


def headline(summary: Summary) -> tuple[int, int] | None:
    """Clean cases, of those judged. A known gap isn't clean, and nor is any other miss."""
    total = summary.judged
    if not total or not summary.ran_cases or summary.status == "INVALID":
        return None
    unclean = len(summary.failing_ids) - summary.counts.get("ERROR", 0)
    return total - unclean - summary.counts.get("EXPECTED_GAP", 0) - summary.misses, total


def gist(finding: Record | CaseChange) -> str:
    """What went wrong, in a line. A failed check comes before a known gap."""
    failures = finding.failures if isinstance(finding, Record) else []
    first = min(finding.evidence, key=lambda each: each.check not in failures, default=None)
    if first is None:
        return finding.reason or ""
    return f"{first.says} {first.where}".rstrip() or f"Expected {first.expected}"
