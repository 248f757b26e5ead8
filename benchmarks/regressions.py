"""`omh regress` on 100 artifacts of 20 variants, from recorded observations, with its JSON report."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .measuring import OMH, Figure, cost_of

_EXAMPLE = Path(__file__).parents[1] / "examples" / "regressions" / "new-dentist.engram-test.json"
_ARTIFACTS, _VARIANTS = 100, 20


def measure(folder: Path) -> Iterator[Figure]:
    example = _EXAMPLE.read_text()
    for number in range(_ARTIFACTS):
        # Each file has names of its own, so that no cache can answer for another.
        artifact = json.loads(example.replace("Okafor", f"Okafor{number}").replace("Lindqvist", f"Lindqvist{number}"))
        source, *kinds = artifact["matrix"]["variants"]
        variants = [source, *(kinds[n % len(kinds)] | {"id": f"variant-{n}"} for n in range(_VARIANTS - 1))]
        artifact["id"], artifact["matrix"]["variants"] = f"dentist-{number}", variants
        observations = [_observation(artifact, variant) for variant in variants]
        (folder / f"{number}.engram-test.json").write_text(json.dumps(artifact, indent=2))
        (folder / f"{number}.observation.json").write_text(json.dumps(observations, indent=2))
    report = folder / "report.json"
    seconds = cost_of(OMH, "regress", folder, "--observation", folder, "--output", report).seconds
    passed = sum(each["matrix"]["summary"]["variants"]["passed"] for each in json.loads(report.read_text())["reports"])
    if passed != _ARTIFACTS * _VARIANTS:
        raise SystemExit(f"Only {passed} variants were checked.")
    yield Figure("100 regression files of 20 variants, from observations", f"{seconds:.1f} s", "under 5 s", seconds < 5)


def _observation(artifact: dict[str, Any], variant: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(artifact["sourceReplay"]["result"]["source"]["memoryState"]["before"])
    for change in variant["perturbations"]:
        text = text.replace(change["from"], change["to"]) if "from" in change else text
    _, current = memories = json.loads(text)
    return {
        "variantId": variant["id"],
        "memories": memories,
        "selectedMemoryIds": [current["id"]],
        "loadedMemoryIds": [current["id"]],
        "answer": f"I looked at my notes for {variant['id']}. You see {current['value']} these days.",
    }
