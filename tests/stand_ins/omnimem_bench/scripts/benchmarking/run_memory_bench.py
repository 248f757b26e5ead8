"""A stand-in for OmniMem's script: its documented flags, output and bad habits, written without its source.

~/troubles.json may name another `port`, and say what the `script` does at a question's id.
"""

import argparse
import importlib.util
import json
import os
import platform
import sys
import time
from pathlib import Path

import answerer
import corpus
import instances
import judge
import metrics

TROUBLES = json.loads((Path.home() / "troubles.json").read_text())


def options():
    parser = argparse.ArgumentParser()
    parser.add_argument("--version", required=True, choices=["v6", "v7"])
    for flag, default in {"size": 60, "seed": 7, "top-k": 20, "progress-every": 250}.items():
        parser.add_argument(f"--{flag}", type=int, default=default)
    parser.add_argument("--granularity", default="turn", choices=["turn", "session"])
    parser.add_argument("--modes", default="memory,none")
    parser.add_argument("--rubrics", default="strict,lenient")
    parser.add_argument("--out", type=Path)
    data = os.environ.get("OMNIMEM_BENCH_DATA") or Path(__file__).parents[2] / "data" / "benchmarks"
    parser.add_argument("--data-dir", type=Path, default=data)
    for switch in ("resume", "dry-run", "no-openai-judge", "force-ingest"):
        parser.add_argument(f"--{switch}", action="store_true")
    given = parser.parse_args()
    given.modes = [mode for mode in given.modes.split(",") if mode in ("memory", "none", "full_context")]
    given.rubrics = given.rubrics.split(",")
    second = TROUBLES.get("second_judge") or (os.environ.get("OPENAI_API_KEY") and not given.no_openai_judge)
    given.judges = ["claude-cli", "openai"] if second else ["claude-cli"]
    given.out = given.out or Path(f"results/{given.version}-longmemeval-{given.size}.jsonl")
    return given


def plan(given, questions):
    answers = len(questions) * len(given.modes)
    verdicts = answers * len(given.rubrics) * len(given.judges)
    sessions = [len(each["haystack_sessions"]) for each in questions]
    return {
        "plan": {
            "questions": len(questions),
            "memories_to_ingest": sum(len(corpus.texts(each, given.granularity)) for each in questions),
            "answer_calls": answers,
            "judge_calls": verdicts,
            "llm_calls_total": answers + verdicts,
            "estimated_usd": round((answers + verdicts) * 0.033, 2),
            "note": "A stand-in's plan.",
        },
        "corpus": {
            "questions": len(questions),
            "categories": sorted({each["question_type"] for each in questions}),
            "sessions_per_question": {"min": min(sessions), "max": max(sessions)},
        },
    }


def ask(given, server, question):
    client = server.restart()
    version = client.call("version")[0]["version"]
    health = client.call("health")[0]
    if sum((health.get("records") or health.get("memories") or {}).values()):
        sys.exit("The store is not empty.")
    texts, where = corpus.texts(question, given.granularity), {"project": "omnimem-bench", "namespace": "episodic"}
    writes = [metrics.timed(client.call, "remember", content=text, force=given.force_ingest, **where) for text in texts]
    (_, queue_error), wait_ms = metrics.timed(client.call, "queue_status")
    top_k = min(given.top_k, 50)
    (found, error), recall_ms = metrics.timed(client.call, "recall", query=question["question"], top_k=top_k)
    hits = found["results"] if isinstance(found, dict) else found or []
    notes = {"memory": [hit["content"] for hit in hits], "none": None, "full_context": texts}
    answers = {mode: answerer.answer(question["question"], mode, notes[mode]) for mode in given.modes}
    for answer in answers.values():  # also one that failed
        answer["judgements"] = {r: [judge.judge(question, answer["text"], r)] for r in given.rubrics}
    return {
        "qid": question["question_id"],
        "category": question["question_type"],
        "question": question["question"],
        "gold": str(question["answer"]),
        "question_date": question["question_date"],
        "omnimem_version": version,
        "sessions": len(question["haystack_sessions"]),
        "ingest": {
            "memories": len(texts),
            "failures": sum(bool(failure) for (_, failure), _ in writes),
            "wall_ms": sum(ms for _, ms in writes),
            "latency": {"count": len(writes)},
        },
        "settle": {"settled": True, "wait_ms": wait_ms} | ({"note": queue_error} if queue_error else {}),
        "retrieval": {
            "top_k": top_k,
            "latency_ms": recall_ms,
            "returned": len(hits),
            "error": error,
            "context_tokens": sum(map(len, notes["memory"])) // 4,
            "hits": [{"key": hit["key"], "score": hit.get("score"), "content": hit["content"][:300]} for hit in hits],
        },
        "answers": answers,
    }


def main():
    assert importlib.util.find_spec("httpx"), "the real script imports httpx"
    given = options()
    questions = corpus.sample(given.data_dir, given.size, given.seed)
    print(json.dumps(plan(given, questions), indent=2))
    if given.dry_run:
        return
    lines = given.out.read_text().splitlines() if given.resume and given.out.exists() else []
    records = [json.loads(line) for line in lines]  # a torn line crashes it, and a failed one counts as done
    server = instances.Server(TROUBLES.get("port", 8766))
    with given.out.open("a") as out:
        for question in questions:
            if (qid := question["question_id"]) in {record["qid"] for record in records}:
                continue
            trouble = TROUBLES.get("script", {}).get(qid)
            if trouble == "hangs":
                server.restart()
                (Path.home() / "hanging").touch()
                time.sleep(600)
            record = ask(given, server, question)
            text = json.dumps(record | (trouble if isinstance(trouble, dict) else {})) + "\n"
            out.write(text[:100] if trouble == "tears" else text)
            out.flush()
            if trouble == "tears":
                raise ConnectionError("the connection broke")  # and the server stays
            records.append(record)
    server.stop()
    summary = {
        "metadata": {"schema_version": 1, "host": {"node": platform.node()}},
        "summary": metrics.summary(records),
    }
    given.out.with_suffix(".summary.json").write_text(json.dumps(summary))


main()
