"""The summary's figures, from the records."""

from collections.abc import Mapping, Sequence
from typing import Any

from omh_lib.api import Digest, Record
from omh_lib.common.statistics import mcnemar, wilson
from omh_lib.common.text import code, plural

from .lines import MODES, RUBRICS, Rubric

_CAVEAT = (
    "These scores can't be compared with official LongMemEval ones: the judge and its rubrics differ, "
    "abstention and preference questions get no rules of their own, and the answerer isn't told the date. "
    "The server has no API key, so it extracts no facts, and turns that it drops as duplicates count as written."
)


def digest(records: Sequence[Record]) -> Digest:
    scored = [record.fields for record in records if "correct" in record.fields]
    earlier = sum(record.fields.get("earlier_cost_usd", 0) for record in records)
    spent = earlier + sum(record.cost_usd or 0 for record in records)
    errors = sum(record.label == "ERROR" and record.category == "question" for record in records)
    if not (scored or errors or spent):
        return Digest()
    extra: dict[str, Any] = {"scored": len(scored), "errors": errors, "cost_usd": round(spent, 6)}
    notes = []
    if scored:
        extra["accuracy"] = accuracy = {rubric: _by_type(scored, rubric) for rubric in RUBRICS}
        for rubric in RUBRICS:
            overall = accuracy[rubric]["overall"]
            notes.append(f"By the {rubric} rubric: {_both(overall)}. {_paired(overall)}")
        notes += [f"{code(name)}, strict: {_both(each)}." for name, each in accuracy["strict"]["by_type"].items()]
        notes += ["Ranges are 95% Wilson intervals.", _CAVEAT]
    if misread := sum(each["misread_verdicts"] for each in scored):
        notes.append(f"{plural(misread, 'verdict')} ended in INCORRECT: CORRECT to the script, but wrong here.")
    if too_long := [turn for each in scored for turn in each.get("too_long_turns", ())]:
        notes.append(f"The server refused {plural(len(too_long), 'turn')} as too long. The script doesn't split them.")
    if errors:
        notes.append(f"Left out of the scores: {plural(errors, 'question')} with an error.")
    retries = f", of which ${earlier:.2f} on failed attempts before a resume" if earlier else ""
    return Digest(extra, [*notes, f"Spent ${spent:.2f} on answers and verdicts{retries}."])


def _by_type(scored: Sequence[Mapping[str, Any]], rubric: Rubric) -> dict[str, Any]:
    types: dict[str, list[Mapping[str, bool]]] = {}
    for each in scored:
        types.setdefault(each["question_type"], []).append(each["correct"][rubric])
    return {
        "overall": _scores([each["correct"][rubric] for each in scored]),
        "by_type": {name: _scores(types[name]) for name in sorted(types)},
    }


def _scores(pairs: Sequence[Mapping[str, bool]]) -> dict[str, Any]:
    right = {mode: sum(pair[mode] for pair in pairs) for mode in MODES}
    both = sum(all(pair.values()) for pair in pairs)
    scores: dict[str, Any] = {
        mode: {"correct": count, "only": count - both, "interval": list(wilson(count, len(pairs)))}
        for mode, count in right.items()
    }
    return scores | {"total": len(pairs), "p_value": mcnemar(right["memory"] - both, right["none"] - both)}


def _both(scores: Mapping[str, Any]) -> str:
    def share(mode: str) -> str:
        right, (low, high) = scores[mode]["correct"], scores[mode]["interval"]
        return f"{right} of {scores['total']} ({right / scores['total']:.0%}, {low:.0%} to {high:.0%})"

    return f"{share('memory')} with memory, {share('none')} without"


def _paired(scores: Mapping[str, Any]) -> str:
    chance = ", so chance could explain the difference" if scores["p_value"] >= 0.05 else ""
    return (
        f"Right only with memory: {scores['memory']['only']}; only without: {scores['none']['only']}. "
        f"McNemar's exact test gives p = {scores['p_value']:.2g}{chance}."
    )
