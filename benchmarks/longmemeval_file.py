"""Measures omh's peak memory on an invented file of LongMemEval's format and size.

    python -m benchmarks.longmemeval_file [options of omh run]

The file goes to a temporary folder, and is removed.
"""

import hashlib
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

QUESTIONS, SESSIONS, ROUNDS = 500, 48, 5
USER_CHARS, ASSISTANT_CHARS = 280, 1946  # which makes 277 MB
TYPES = ("multi-session", "temporal-reasoning", "knowledge-update", "single-session-user")


def items() -> Iterator[dict[str, object]]:
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefghijklmnopqrstuvwxyz", k=draw.randint(2, 9))) for _ in range(20_000)]
    prose = " ".join(draw.choices(words, k=500_000))

    def turn(role: str, chars: int) -> dict[str, object]:
        start = draw.randrange(len(prose) - chars)
        return {"role": role, "content": prose[start : start + chars]}

    for number in range(QUESTIONS):
        roles = [("user", USER_CHARS), ("assistant", ASSISTANT_CHARS)] * ROUNDS
        sessions = [[turn(*role) for role in roles] for _ in range(SESSIONS)]
        evidence = sessions[number % SESSIONS][0]
        # One emoji makes Python keep the whole text around it at four bytes a character.
        evidence |= {"content": f"{evidence['content']} \N{LLAMA}", "has_answer": True}
        yield {
            "question_id": f"{number:08x}",
            "question_type": TYPES[number % len(TYPES)],
            "question": str(evidence["content"])[:80],
            "answer": number,
            "question_date": "2023/05/30 (Tue) 23:17",
            "haystack_session_ids": [f"session_{n}" for n in range(SESSIONS)],
            "haystack_dates": [f"2023/05/20 (Sat) 02:{n:02}" for n in range(SESSIONS)],
            "haystack_sessions": sessions,
            "answer_session_ids": [f"session_{number % SESSIONS}"],
        }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with (draft := folder / "draft.json").open("w+b") as file:
            for number, item in enumerate(items()):
                file.write((b"," if number else b"[") + json.dumps(item, ensure_ascii=False).encode())
            file.write(b"]")
            size = file.tell()
            file.seek(0)
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        (folder / "benchmarks").mkdir()
        draft.rename(folder / "benchmarks" / f"longmemeval-{sha256[:12]}.json")
        (lock := folder / "manifest.lock").write_text(f'[longmemeval]\nbytes = {size}\nsha256 = "{sha256}"\n')
        command = ["run", "--suites", "longmemeval", "--system", "in-memory", "--results", scratch, *sys.argv[1:]]
        env = os.environ | {"OMH_DATA": scratch, "OMH_LOCK": str(lock)}
        subprocess.run([sys.executable, "-m", "omh_lib", *command], env=env, check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"file {size / 1e6:.0f} MB, peak memory {peak / 1e6:.0f} MB, {used.ru_utime + used.ru_stime:.0f} CPU-seconds")


if __name__ == "__main__":
    main()
