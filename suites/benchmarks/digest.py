"""A benchmark's totals, from its records alone. Errors and N/A stay out of every denominator."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from omh_lib.api import Digest, Record
from omh_lib.common.statistics import distribution, wilson
from omh_lib.common.text import code, plural

from .cases import Examiners

_NAMED = 3  # of the questions with one quirk
_TOKENS = ("input_tokens", "output_tokens", "judge_input_tokens", "judge_output_tokens")


def digest(records: Sequence[Record], top_k: int, examiners: Examiners | None) -> Digest:
    # In one order, so that sums of floats don't depend on which batch ended first.
    records = sorted(records, key=lambda record: record.case_id)
    scored = [record for record in records if record.judged]
    types = sorted({record.category or "" for record in scored})
    extra: dict[str, Any] = {
        "top_k": top_k,
        "score": _score(scored),
        "errors": sum(record.label == "ERROR" for record in records),
        "not_applicable": sum(record.label == "N/A" for record in records),
        "by_type": {name: _score([each for each in scored if each.category == name]) for name in types},
        "retrieval": _retrieval(scored),
        "latency_ms": distribution(_values(scored, "latency_ms")),
        "recall_ms": distribution(_values(scored, "recall_ms")),
        "cost_usd": round(sum(record.cost_usd or 0 for record in records), 6),
    }
    if scored:
        extra["mean_of_types"] = round(fmean(each["rate"] for each in extra["by_type"].values()), 4)
    if examiners:
        extra |= {name: sum(_values(scored, name)) for name in _TOKENS}
        extra |= {"agent": examiners.agent.model.id, "judge": examiners.judge.model.id}
        extra["memory_strategy"] = examiners.agent.settings.memory_strategy
        extra["answerable"] = _score([each for each in scored if not each.fields.get("unanswerable")])
        extra["unanswerable"] = _score([each for each in scored if each.fields.get("unanswerable")])
    if official := _values(scored, "official_score"):
        extra["official_score"] = round(fmean(official), 4)
    return Digest(extra, [*_notes(extra, scored), *_quirks(records)])


def _values(records: Sequence[Record], name: str) -> list[Any]:
    return [record.fields[name] for record in records if name in record.fields]


def _score(records: Sequence[Record]) -> dict[str, Any]:
    return _share(sum(record.label == "PASS" for record in records), len(records))


def _share(passed: int, total: int) -> dict[str, Any]:
    rate = round(passed / total, 4) if total else None
    return {"passed": passed, "total": total, "rate": rate, "interval": [round(x, 4) for x in wilson(passed, total)]}


def _retrieval(records: Sequence[Record]) -> dict[str, dict[str, Any]]:
    values = defaultdict(list)
    for measures in _values(records, "retrieval"):
        for name, value in measures.items():
            values[name].append(value)
    return {
        name: {"mean": round(fmean(each), 4), "total": len(each)}
        if "ndcg" in name
        else _share(each.count(1), len(each))
        for name, each in values.items()
    }


def _said(share: dict[str, Any]) -> str:
    low, high = share["interval"]
    return f"{share['passed']} of {share['total']} ({share['rate']:.0%}; {low:.0%} to {high:.0%})"


def _quirks(records: Sequence[Record]) -> Iterator[str]:
    cases = defaultdict(list)
    for record in records:
        for quirk in record.fields.get("quirks", ()):
            cases[quirk].append(code(record.case_id))
    for quirk, ids in sorted(cases.items()):
        more = ", and others with `quirks` in their records" if len(ids) > _NAMED else ""
        yield f"{quirk}: {plural(len(ids), 'question')} ({', '.join(ids[:_NAMED])}{more})."


def _notes(extra: dict[str, Any], scored: Sequence[Record]) -> Iterator[str]:
    k, retrieval, judged = extra["top_k"], extra["retrieval"], "agent" in extra
    if scored:
        what = "Right answers" if judged else f"All evidence in the top {k}"
        yield f"{what}, with the 95% Wilson interval: {_said(extra['score'])}."
        yield "By type: " + ", ".join(f"{name} {_said(each)}" for name, each in extra["by_type"].items()) + "."
    if judged and extra["answerable"]["total"] and extra["unanswerable"]["total"]:
        yield f"With an answer: {_said(extra['answerable'])}. Without one: {_said(extra['unanswerable'])}."
    if "official_score" in extra:
        yield f"The benchmark's own score, which needs no judge: {extra['official_score']:.3f}."
    if retrieval:
        yield (
            f"Retrieval of turns at {k}: `recall_any` {_said(retrieval[f'recall_any@{k}'])}, "
            f"`recall_all` {_said(retrieval[f'recall_all@{k}'])}, `ndcg_any` {retrieval[f'ndcg_any@{k}']['mean']:.3f}. "
            f"Median recall: {extra['recall_ms']['p50']:.1f} ms."
        )
    if retrieval and not judged and (misled := retrieval[f"recall_all@{k}"]["passed"] - extra["score"]["passed"]):
        yield f"Found, but failed since an outdated statement came first: {plural(misled, 'question')}."
    if judged and scored:
        yield (
            f"{code(extra['agent'])} with `{extra['memory_strategy']}` read {extra['input_tokens']:,} tokens and wrote "
            f"{extra['output_tokens']:,}. Median answer: {extra['latency_ms']['p50']:.0f} ms. With the judge, "
            f"{code(extra['judge'])}, the questions cost ${extra['cost_usd']:.4f}."
        )
    if extra["errors"]:
        yield f"Left out of these figures: {plural(extra['errors'], 'error')}. Resuming the run tries each again."
    if refused := _values(scored, "refused_evidence"):
        yield (
            f"The system refused turns, as duplicates or otherwise, in the history of "
            f"{plural(len(refused), 'question')}. For {sum(map(bool, refused))} of them, that included evidence."
        )
    if judged and extra["memory_strategy"].endswith("tool_use"):
        turns = _values(scored, "transcript")
        if unaided := sum(all(entry["role"] != "tool" for entry in each) for each in turns):
            yield (
                f"The agent called no tool in {unaided} of {plural(len(turns), 'question')}. "
                "A server whose model can't use tools may drop them without a word."
            )
    if cut := sum(_values(scored, "context_truncated")):
        yield f"The memories were cut to fit the agent's input in {plural(cut, 'question')}."
