import json
import os
import subprocess
from pathlib import Path

MODEL = "claude-haiku-4-5-20251001"


def claude(prompt):
    """The reply's text, and the fields that answers and verdicts share."""
    argv = ["claude", "-p", prompt, "--output-format", "json", "--model", MODEL]
    argv += ["--strict-mcp-config", "--mcp-config", '{"mcpServers":{}}']
    folder = Path(os.environ["OMNIMEM_BENCH_TMP"]) / "cli-sandbox"
    done = subprocess.run(argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180)
    reply = {} if done.returncode else json.loads(done.stdout)
    tokens = {name: reply.get("usage", {}).get(name, 0) for name in ("input_tokens", "output_tokens")}
    error = done.stderr.strip() if done.returncode else None
    return reply.get("result", ""), {
        "model": MODEL,
        "cost_usd": reply.get("total_cost_usd", 0),
        "error": error,
        **tokens,
    }


def answer(question, mode, notes):
    context = "".join(f"{number}. {note}\n" for number, note in enumerate(notes or [], 1))
    text, fields = claude(("" if notes is None else f"NOTES:\n{context}") + f"QUESTION: {question}")
    unmeasured = dict.fromkeys(("latency_ms", "cache_read_tokens", "cache_creation_tokens", "f1", "bleu1"), 0)
    return {"text": text, "mode": mode, "context_tokens": len(context) // 4, **unmeasured, **fields}
